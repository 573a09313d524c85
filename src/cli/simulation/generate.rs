//! `generate-workload-definition`.

use anyhow::Result;
use clap::Args;

use crate::cli::output;
use crate::exit::{Exit, OrExit};
use crate::model::Span;
use crate::workload::Workload;
use crate::workload::lists::Lists;

/// Print a workload
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt generate-workload-definition --kill-seconds=60 --kill-counts=1 \\\n      \
                        --submit-seconds=0,120 --submit-counts=5,5 --submit-sleep=300,600 > workload.def")]
pub struct Arguments {
    /// Seconds at which to kill the controller
    #[arg(long, value_delimiter = ',', value_name = "SECONDS")]
    kill_controller: Vec<Span>,
    /// Seconds at which to kill workers
    #[arg(long, value_delimiter = ',', value_name = "SECONDS")]
    kill_seconds: Vec<Span>,
    /// How many workers to kill at each
    #[arg(long, value_delimiter = ',', value_name = "COUNTS")]
    kill_counts: Vec<u32>,
    /// Seconds at which to submit jobs
    #[arg(long, value_delimiter = ',', value_name = "SECONDS")]
    submit_seconds: Vec<Span>,
    /// How many jobs to submit at each
    #[arg(long, value_delimiter = ',', value_name = "COUNTS")]
    submit_counts: Vec<u32>,
    /// How long the jobs of each take
    #[arg(long, value_delimiter = ',', value_name = "SECONDS")]
    submit_sleep: Vec<Span>,
    /// The first job's id
    #[arg(long, default_value_t = 0, value_name = "ID")]
    first_batchid: u64,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { kill_controller, kill_seconds, kill_counts, submit_seconds, submit_counts, submit_sleep, .. } =
        arguments;
    let first_id = arguments.first_batchid;
    let lists =
        Lists { kill_controller, kill_seconds, kill_counts, submit_seconds, submit_counts, submit_sleep, first_id };
    let text: String = lists.steps().or_exit(Exit::Input)?.iter().map(|step| format!("{step}\n")).collect();
    if text.is_empty() {
        return Err(Exit::Input.because("no events were asked for; see --help"));
    }
    Workload::parse(&text, "the generated workload")?;
    output::write(|out| out.write_all(text.as_bytes()))
}
