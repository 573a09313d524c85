//! `--generate`, which takes the generator's flags as one value.

use anyhow::Result;
use clap::Parser;

use super::{Flags, Recipe};
use crate::cli::inputs::WorkloadFile;
use crate::sys::exit::Exit;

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
        let mut text = format!("# epumgmt generate-workload-definition {} --seed {seed}\n", self.flags);
        let workload = self.recipe.workload(seed, |line| text.push_str(line))?;
        Ok(WorkloadFile { text, workload })
    }
}
