//! `pools`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::{names, output};
use crate::engine::model::wording::printable;
use crate::engine::sched::sharing::guarantees::Strategy;
use crate::plan::cluster::ClusterFile;
use crate::report::sharing::guarantees;
use crate::study::guarantees::run_pass;

#[derive(Args)]
pub struct Arguments {
    /// A YAML file of nodes, users' guarantees, and running and waiting jobs
    #[arg(short, long, value_name = "STATE")]
    file: PathBuf,
    /// Who goes next [default: the file's, or classic]
    #[arg(long, ignore_case = true, value_parser = names::of::<Strategy>())]
    strategy: Option<Strategy>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let mut file = ClusterFile::read(&self.file)?;
        let strategy = self.strategy.unwrap_or(file.setup.strategy);
        file.setup.strategy = strategy;
        let outcome = run_pass(&file)?;
        if self.json {
            output::json(&guarantees::document(&outcome, strategy))?;
        } else {
            output::line(guarantees::text(&outcome, strategy))?;
        }
        for (&job, cause) in &outcome.invalid {
            output::warn(printable(&format!("job {} is invalid: {cause}", outcome.jobs[job].id)));
        }
        Ok(())
    }
}
