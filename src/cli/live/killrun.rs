//! `killrun`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Interrupts;
use super::by_name::Search;
use crate::cli::output;
use crate::engine::model::RunName;
use crate::engine::model::wording::counted;
use crate::live::OpenRun;
use crate::live::run::LiveRun;
use crate::live::teardown::{Teardown, is_proven_down, tear_down};
use crate::store::{Home, RunFolder};
use crate::sys::exit::Exit;
use crate::sys::secret::mask_url_passwords;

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
    pub async fn run(mut self) -> Result<()> {
        let (home, mut interrupts) = (Home::locate()?, Interrupts::watch()?);
        if let Some(plan) = &self.plan {
            let is_usable =
                |folder: &RunFolder| !is_proven_down(folder) && LiveRun::open(folder.clone(), "killrun").is_ok();
            let stored = home.find(&self.name).ok().flatten();
            // While a folder has the name, the name means that run, and not that of a colleague with our login name.
            self.run_id = self.run_id.take().or(stored.as_ref().map(|folder| folder.manifest.id.clone()));
            if stored.filter(is_usable).is_none_or(|folder| self.run_id.as_ref() != Some(&folder.manifest.id)) {
                let search = Search { name: &self.name, run_id: self.run_id.as_deref(), is_confirmed: self.yes };
                return interrupts.allow(search.end(&home, plan)).await;
            }
        }
        let lost = "if its folder is gone, add `-p PLAN --yes` to find its machines by name";
        let folder = home.open(&self.name).map_err(|error| Exit::of(&error).because(format!("{error:#}; {lost}")))?;
        let open = OpenRun::open(folder, "killrun").await?;
        let teardown = require_nothing_left(&self.name, interrupts.allow(tear_down(&open, !self.no_fetch)).await)?;
        let ended = counted(teardown.workers_ended as u64, "worker");
        output::line(match open.owns_pool() {
            true => format!("Run `{}` is down: {ended} ended, and nothing is left.", self.name),
            false => format!("Run `{}` is down. Its pool is someone else's, and was left alone.", self.name),
        })
    }
}

/// Prints the teardown's warnings, and fails unless it proved that nothing is left.
pub fn require_nothing_left(name: &RunName, teardown: Result<Teardown>) -> Result<Teardown> {
    let again = format!(
        "Run `epumgmt killrun -n {name}` again. If they are out of reach for good, `epumgmt remove -n {name} \
         --abandon` deletes the run all the same."
    );
    let teardown =
        teardown.map_err(|error| Exit::of(&error).because(format!("teardown is not proven: {error:#}\n{again}")))?;
    teardown.warnings.iter().for_each(|warning| output::note(mask_url_passwords(&format!("warning: {warning}"))));
    if teardown.survivors.is_empty() {
        return Ok(teardown);
    }
    let survivors = teardown.survivors.join("\n  ");
    Err(Exit::Execution
        .because(format!("run `{name}` is not down; these are, or may be, left:\n  {survivors}\n{again}")))
}
