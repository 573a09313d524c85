//! `launch`.

use anyhow::Result;
use clap::Args;

use super::Interrupts;
use super::setup::{Setup, bring_up};
use crate::cli::output;
use crate::model::RunName;
use crate::store::Home;

/// Bring a pool up, and return when it is ready
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt launch -n testrun -p plans/local.yaml --speed 60")]
pub struct Options {
    /// The run's name
    #[arg(short, long, value_name = "RUN")]
    name: RunName,
    #[command(flatten)]
    setup: Setup,
}

impl Options {
    pub async fn run(self) -> Result<()> {
        let (home, mut interrupts) = (Home::locate()?, Interrupts::watch()?);
        let existing = home.find(&self.name)?;
        let is_new = existing.is_none();
        let (rig, _lock) = match existing {
            Some(folder) => self.setup.reopen(folder).await?,
            None => self.setup.create(&home, &self.name, &self.setup.read_plan()?).await?,
        };
        bring_up(&rig, is_new, &mut interrupts).await?;
        output::line(format_args!("Run `{0}` is up. End it with `epumgmt killrun -n {0}`.", self.name))
    }
}
