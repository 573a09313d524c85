//! How commands that only read choose their run.

use anyhow::Result;
use clap::Args;

use super::output;
use crate::engine::model::RunName;
use crate::store::{Home, Results, RunFolder};

#[derive(Args)]
pub struct RunChoice {
    /// The run [default: the latest]
    #[arg(short, long, value_name = "RUN")]
    name: Option<RunName>,
    /// The same without -n, as `compare` takes it
    #[arg(value_name = "RUN", conflicts_with = "name", hide = true)]
    bare_name: Option<RunName>,
}

impl RunChoice {
    pub fn open(&self) -> Result<RunFolder> {
        let home = Home::locate()?;
        match self.name.as_ref().or(self.bare_name.as_ref()) {
            Some(name) => home.open(name),
            None => home.latest().inspect(|run| output::note(format_args!("Using the latest run, `{}`.", run.name()))),
        }
    }
}

#[derive(Args)]
pub struct ReplayChoice {
    #[command(flatten)]
    run: RunChoice,
    /// Which of the run's workloads, counted from 1 [default: the latest]
    #[arg(long, value_name = "N")]
    replay: Option<u32>,
}

impl ReplayChoice {
    pub fn load(&self) -> Result<(RunFolder, Results)> {
        let folder = self.run.open()?;
        let results = Results::load(&folder, self.replay)?;
        Ok((folder, results))
    }
}
