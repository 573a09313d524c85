//! The workload, and the changes to a plan, that live and simulated runs both take.

use std::path::Path;

use anyhow::Result;
use clap::{Args, Parser};

use super::simulation::generate::{Flags, Recipe};
use crate::exit::Exit;
use crate::plan::settings::Assignment;
use crate::textfile;
use crate::workload::{MAX_SIZE_MIB, Workload};

#[derive(Args)]
pub struct PlanChanges {
    /// Give a key of the plan another value
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<Assignment>,
}

pub struct WorkloadFile {
    pub text: String,
    pub workload: Workload,
}

impl WorkloadFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(textfile::read(path, MAX_SIZE_MIB)?, &path.display().to_string())
    }

    pub fn parse(text: String, origin: &str) -> Result<Self> {
        Ok(Self { workload: Workload::parse(&text, origin)?, text })
    }

    pub fn draw(recipe: &Recipe, seed: u64) -> Result<Self> {
        recipe.workload(seed).map(|(text, workload)| Self { text, workload })
    }
}

#[derive(Parser)]
#[command(name = "--generate", no_binary_name = true, disable_help_flag = true)]
struct Generate {
    #[command(flatten)]
    flags: Flags,
}

/// Reads the value of `--generate`.
pub fn parse_recipe(flags: &str) -> Result<Recipe> {
    let refuse = |cause: &str| Exit::Usage.because(format!("in --generate: {}", cause.trim_start_matches("error: ")));
    let words = shlex::split(flags).ok_or_else(|| refuse("a quote is not closed"))?;
    Generate::try_parse_from(words).map_err(|error| refuse(error.to_string().trim_end()))?.flags.recipe()
}
