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
}

#[derive(Parser)]
#[command(name = "--generate", no_binary_name = true, disable_help_flag = true)]
struct Generate {
    #[command(flatten)]
    flags: Flags,
}

/// The value of `--generate`.
pub struct RandomWorkload {
    flags: String,
    pub recipe: Recipe,
}

impl RandomWorkload {
    pub fn parse(flags: &str) -> Result<Self> {
        let refuse =
            |cause: &str| Exit::Usage.because(format!("in --generate: {}", cause.trim_start_matches("error: ")));
        let words = shlex::split(flags).ok_or_else(|| refuse("a quote is not closed"))?;
        let parsed = Generate::try_parse_from(words).map_err(|error| refuse(error.to_string().trim_end()))?;
        Ok(Self {
            flags: flags.replace("\\\n", "").split_whitespace().collect::<Vec<_>>().join(" "),
            recipe: parsed.flags.recipe()?,
        })
    }

    /// Its first line says where it came from.
    pub fn draw(&self, seed: u64) -> Result<WorkloadFile> {
        let (mut text, workload) = self.recipe.workload(seed)?;
        text.insert_str(0, &format!("# epumgmt generate-workload-definition {} --seed {seed}\n", self.flags));
        Ok(WorkloadFile { text, workload })
    }
}
