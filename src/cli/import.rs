//! Makes a run from logs.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args, Subcommand};
use jiff::tz::TimeZone;

use super::output;
use super::results::print_summary;
use crate::engine::model::RunName;
use crate::hpc::slurm::sacct::COMMAND;
use crate::import::logs;
use crate::store::Home;
use crate::sys::textfile::dates::DateFlag;

#[derive(Subcommand)]
pub enum Command {
    /// Make a run from the logs of Slurm, Torque, PBS or the original epumgmt
    #[command(after_help = format!("Examples:
  epumgmt import -n testrun --legacy var/epumgmt
  epumgmt import -n march --torque-log server_logs/202403* --zone America/Denver
  {COMMAND} > jobs.txt
  epumgmt import -n month --sacct jobs.txt"))]
    Import(Options),
}

#[derive(Args)]
#[command(group(ArgGroup::new("logs").required(true)))]
#[command(mut_arg("dates", |dates| dates.conflicts_with_all(["legacy", "torque_log", "torque_accounting"])))]
pub struct Options {
    /// The new run's name; with --legacy, also its name in that folder
    #[arg(short, long, value_name = "RUN")]
    name: RunName,
    /// The original epumgmt's var/epumgmt folder
    #[arg(long, value_name = "DIR", group = "logs")]
    legacy: Option<PathBuf>,
    /// The run's name in the --legacy folder, if -n gives it another
    #[arg(long, value_name = "NAME", conflicts_with_all = ["torque_log", "torque_accounting", "sacct"])]
    legacy_name: Option<String>,
    /// Torque's server logs: files, or folders of them
    #[arg(long, value_name = "PATH", num_args = 1.., group = "logs")]
    torque_log: Vec<PathBuf>,
    /// The accounting logs of Torque or PBS: files, or folders of them
    #[arg(long, visible_alias = "pbs-accounting", value_name = "PATH", num_args = 1.., group = "logs")]
    torque_accounting: Vec<PathBuf>,
    /// Saved output of sacct, with -P or --json; - is standard input
    #[arg(long, value_name = "FILE", group = "logs")]
    sacct: Option<PathBuf>,
    /// The zone of times that name none, such as America/Denver or -07:00 [default: what the logs imply, or this
    /// machine's]
    #[arg(long, value_name = "TZ", value_parser = crate::plan::hpc::parse_zone, allow_hyphen_values = true)]
    zone: Option<TimeZone>,
    #[command(flatten)]
    dates: DateFlag,
    /// Print the summary as one JSON document
    #[arg(long)]
    json: bool,
}

impl Command {
    pub fn run(self) -> Result<()> {
        let Self::Import(options) = self;
        let (home, name, zone) = (Home::locate()?, &options.name, options.zone.as_ref());
        home.refuse_taken(name)?;
        let import = if let Some(dir) = &options.legacy {
            logs::read_legacy(dir, options.legacy_name.as_deref().unwrap_or(name.as_str()), zone)?
        } else if let Some(file) = &options.sacct {
            logs::read_sacct(file, zone, options.dates.dates)?
        } else if options.torque_log.is_empty() {
            logs::read_accounting(&options.torque_accounting, zone)?
        } else {
            logs::read_server_logs(&options.torque_log, zone)?
        };
        print_summary(&import.keep(&home, name)?, options.json)?;
        output::note(format_args!("Stored the run. For its graphs: epumgmt report -n {name}"));
        Ok(())
    }
}
