//! The flag `--junit`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::cli::output;
use crate::engine::analysis::Summary;
use crate::report;
use crate::report::junit::Suite;

#[derive(Args)]
pub struct Junit {
    /// Also write the verdict as JUnit XML, for a CI system to show
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(file))]
    junit: Option<PathBuf>,
}

fn file(path: PathBuf) -> Result<PathBuf, &'static str> {
    if output::is_stdout(&path) || path.is_dir() { Err("name a file") } else { Ok(path) }
}

impl Junit {
    pub fn write(&self, suite: &Suite) -> Result<()> {
        self.junit.as_ref().map_or(Ok(()), |path| output::to_path(path, &suite.xml()?))
    }

    pub fn write_checks(&self, summary: &Summary) -> Result<()> {
        self.write(&report::summary::junit(summary))
    }
}
