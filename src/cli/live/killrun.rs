//! `killrun`.

use anyhow::Result;
use clap::Args;

use super::Interrupts;
use crate::cli::output;
use crate::exit::Exit;
use crate::live::Rig;
use crate::live::teardown::{Teardown, tear_down};
use crate::model::RunName;
use crate::render::summary::counted;
use crate::secret::mask_url_passwords;
use crate::store::Home;

/// Tear a run down, and prove that nothing is left; its results are kept
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt killrun -n testrun")]
pub struct Options {
    /// The run
    #[arg(short, long, value_name = "RUN")]
    name: RunName,
    /// Do not fetch logs first
    #[arg(long)]
    no_fetch: bool,
}

impl Options {
    pub async fn run(self) -> Result<()> {
        let rig = Rig::open(Home::locate()?.open(&self.name)?, "killrun").await?;
        let mut interrupts = Interrupts::watch()?;
        let teardown = require_nothing_left(&self.name, interrupts.allow(tear_down(&rig, !self.no_fetch)).await)?;
        output::line(match teardown.survivors {
            Some(_) => format!(
                "Run `{}` is down: {} ended, and nothing is left.",
                self.name,
                counted(teardown.workers_ended as u64, "worker")
            ),
            None => format!("Run `{}` is down. Its pool is someone else's, and was left alone.", self.name),
        })
    }
}

/// Prints the teardown's warnings, and fails unless it proved that nothing is left.
pub fn require_nothing_left(name: &RunName, teardown: Result<Teardown>) -> Result<Teardown> {
    let again = format!("run `epumgmt killrun -n {name}` again");
    let teardown =
        teardown.map_err(|error| Exit::of(&error).because(format!("teardown is not proven: {error:#}; {again}")))?;
    teardown.warnings.iter().for_each(|warning| output::note(mask_url_passwords(&format!("warning: {warning}"))));
    match teardown.survivors.as_deref() {
        Some(survivors @ [_, ..]) => {
            Err(Exit::Execution.because(format!("these survived; {again}:\n  {}", survivors.join("\n  "))))
        }
        _ => Ok(teardown),
    }
}
