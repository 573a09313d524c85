//! The command line. All printing happens here.

mod import;
mod inputs;
mod live;
mod manual;
mod monitoring;
mod names;
mod original;
mod output;
mod results;
mod scheduling;
mod selection;
mod sharing;
pub mod simulation;

use std::future::Future;
use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::sys::exit::Exit;
use crate::sys::secret::mask_url_passwords;

/// Will this pool of workers get my jobs done, on time and at what cost, when machines and its controller die?
#[derive(Parser)]
#[command(name = "epumgmt", version, arg_required_else_help = true, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Live(live::Command),
    #[command(flatten)]
    Results(results::Command),
    #[command(flatten)]
    Import(import::Command),
    #[command(flatten)]
    Simulation(simulation::Command),
    #[command(flatten)]
    Scheduling(scheduling::Command),
    #[command(flatten)]
    Sharing(sharing::Command),
    #[command(flatten)]
    Monitoring(monitoring::Command),
    #[command(flatten)]
    Manual(manual::Command),
}

pub fn main() -> ExitCode {
    start_logging();
    let exit = match std::panic::catch_unwind(parse_and_run) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => {
            let exit = Exit::of(&error);
            // The summary has given the verdict already.
            if exit != Exit::Verdict {
                output::note(mask_url_passwords(&format!("error: {error:#}")));
            }
            exit
        }
        Err(_) => Exit::Internal,
    };
    ExitCode::from(exit as u8)
}

fn parse_and_run() -> Result<()> {
    let grammar = manual::group_commands(original::accept_flags(Arguments::command()));
    let words = original::action_first(&grammar, std::env::args_os().collect());
    let matches = grammar.get_matches_from(words);
    original::ignored_flags(&matches).iter().for_each(output::note);
    match Arguments::from_arg_matches(&matches)?.command {
        Command::Live(command) => command.run(),
        Command::Results(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Simulation(command) => command.run(),
        Command::Scheduling(command) => command.run(),
        Command::Sharing(command) => command.run(),
        Command::Monitoring(command) => command.run(),
        Command::Manual(command) => command.run(Arguments::command()),
    }
}

fn start_logging() {
    // Libraries stay silent unless asked for: their messages may quote URLs that hold passwords.
    let asked = std::env::var("EPUMGMT_LOG").ok().and_then(|filter| filter.parse().ok());
    let filter = asked.unwrap_or_else(|| Targets::new().with_target("epumgmt", LevelFilter::INFO));
    let format = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let format = format.with_ansi(std::io::stderr().is_terminal()).with_target(false).without_time();
    tracing_subscriber::registry().with(format).with(filter).init();
}

/// Commands that only compute start no runtime. One thread is enough for the others, which mostly wait.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, work);
    runtime.shutdown_background();
    result
}
