//! `killrun`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::setup::announce;
use super::{Interrupts, by_name};
use crate::cli::output;
use crate::engine::model::RunName;
use crate::engine::model::wording::counted;
use crate::live::OpenRun;
use crate::live::by_name::is_stored;
use crate::live::life::Milestone;
use crate::live::teardown::{require_nothing_left, tear_down};
use crate::store::Home;
use crate::sys::exit::Exit;

/// Tear a run down, and prove that nothing is left; its results are kept
#[derive(Args)]
#[command(after_help = "Examples:\n  epumgmt killrun -n testrun\n  epumgmt killrun -n testrun -p plans/ec2.yaml --yes")]
pub struct Options {
    /// The run
    #[arg(short, long, value_name = "RUN")]
    name: RunName,
    /// Do not fetch logs first
    #[arg(long)]
    no_fetch: bool,
    /// For a run whose folder is gone: look for it by name where this plan's machines are
    #[arg(short, long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// End what -p finds; without this it is only listed
    #[arg(long, requires = "plan")]
    yes: bool,
    /// Which run of that name is meant; needed for one that was not launched from this EPUMGMT_HOME
    #[arg(long, value_name = "ID", requires = "plan")]
    run_id: Option<String>,
}

impl Options {
    pub async fn run(self) -> Result<()> {
        let (home, mut interrupts) = (Home::locate()?, Interrupts::watch()?);
        if let Some(plan) = self.plan.filter(|_| !is_stored(&home, &self.name, self.run_id.as_deref())) {
            return interrupts.allow(by_name::end(&home, &self.name, self.run_id, &plan, self.yes)).await;
        }
        let lost = "if its folder is gone, add `-p PLAN --yes` to find its machines by name";
        let folder = home.open(&self.name).map_err(|error| Exit::of(&error).because(format!("{error:#}; {lost}")))?;
        let open = OpenRun::open(folder, "killrun").await?;
        let teardown = interrupts.allow(tear_down(&open, !self.no_fetch)).await;
        let teardown =
            require_nothing_left(&self.name, teardown, |warning| announce(Milestone::TeardownWarning(warning)))?;
        let ended = counted(teardown.workers_ended as u64, "worker");
        output::line(match open.owns_pool() {
            true => format!("Run `{}` is down: {ended} ended, and nothing is left.", self.name),
            false if open.sees_pool() => format!("Run `{}` is down, and its pool is as it was found.", self.name),
            false => format!("Run `{}` is down. Its pool is someone else's, and was left alone.", self.name),
        })
    }
}
