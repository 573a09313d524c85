//! Commands that read stored runs.

mod files;

use anyhow::Result;
use clap::Subcommand;
pub use files::write_figure;

use super::output;
use crate::analysis::Summary;
use crate::render;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {}
    }
}

pub fn print_summary(summary: &Summary, json: bool) -> Result<()> {
    if json { output::json(summary) } else { output::line(render::summary::text(summary)) }
}
