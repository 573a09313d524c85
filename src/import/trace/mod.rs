//! Reads what was recorded of a real load: job traces, curves of metrics, and histograms of run times.

mod cells;
mod cleaner;
mod column;
pub mod curve;
mod fields;
pub mod histogram;
mod log;
mod pbs;
mod rows;
mod run;
mod sacct;
mod size;
mod swf;
mod table;
mod tally;
#[cfg(test)]
mod tests;

use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use jiff::tz::TimeZone;

use self::cleaner::Cleaner;
use crate::engine::analysis::History;
use crate::engine::model::cluster::Unit;
use crate::engine::model::run::Source;
use crate::engine::model::trace::Trace;
use crate::hpc::slurm;
use crate::sys::exit::Exit;
use crate::sys::textfile;
use crate::sys::textfile::Lines;
use crate::sys::textfile::dates::{Dates, Order};

/// The format is told from this many bytes of text.
const OPENING: u64 = 1 << 16;
/// A smaller number of seconds counts from the start of its file, and not from 1970.
const EARLIEST_UNIX_TIME: f64 = 1e8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Swf,
    Csv,
    Sacct,
    #[value(alias = "torque")]
    Pbs,
    /// One run time on each line.
    #[value(skip)]
    Column,
}

/// What the caller will do with the trace, which decides what a record must have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// Give whole nodes to jobs with time limits. A job without one asks for its run time.
    #[default]
    Schedule,
    /// The same, but the requests will be replaced, so a record needs none.
    ScheduleWithNewRequests,
    /// Place tasks, which have resources and no time limit.
    Tasks,
    /// Make a workload, whose jobs take one slot each.
    Workload,
    /// Only learn how long jobs run. A job that asked for no limit has a request of zero.
    RunTimes,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub purpose: Purpose,
    /// Told from the content if absent.
    pub format: Option<Format>,
    /// The machine's size, in place of the one in the file.
    pub nodes: Option<u32>,
    /// What `nodes` and the jobs' widths count.
    pub unit: Unit,
    /// The machine is a cluster file's, whose nodes have resources for tasks to ask for.
    pub has_cluster: bool,
    /// A job that states no time limit is dropped.
    pub only_stated_requests: bool,
    /// A job that is wider than the machine gets all of it, for as much longer as keeps its work the same.
    pub narrow: bool,
    /// For dates that name none; the system's zone if absent.
    pub zone: Option<TimeZone>,
    /// Told from the dates if absent.
    pub dates: Option<Order>,
    /// The seconds in the unit of a column's or a histogram's plain numbers, in place of what the file names.
    pub time_unit: Option<f64>,
}

impl Options {
    pub fn zone(&self) -> TimeZone {
        self.zone.clone().unwrap_or_else(TimeZone::system)
    }

    pub fn dates(&self) -> Dates {
        Dates::new(self.zone(), self.dates)
    }
}

/// The trace has at least one job. Ids are distinct, and widths are positive unless only run times are wanted.
pub fn read(path: &Path, options: &Options) -> Result<Trace> {
    parse(textfile::open(path)?, &textfile::name(path), options).map_err(as_bad_input)
}

/// `origin` names the run in messages.
pub fn of_run(history: &History, source: Source, origin: &str, options: &Options) -> Result<Trace> {
    run::read(history, source, origin, options).map_err(as_bad_input)
}

/// Whatever stops a reader is the input's fault, but for a want of memory.
fn as_bad_input(error: anyhow::Error) -> anyhow::Error {
    let is_of_memory =
        Exit::of(&error) == Exit::Environment && !error.chain().any(|cause| cause.is::<std::io::Error>());
    if is_of_memory { error } else { Exit::Input.because(error) }
}

fn parse(mut text: impl Read, origin: &str, options: &Options) -> Result<Trace> {
    let mut opening = Vec::new();
    text.by_ref().take(OPENING).read_to_end(&mut opening).with_context(|| format!("cannot read {origin}"))?;
    if opening.contains(&0) {
        bail!("{origin} is not text; a trace is SWF, CSV, sacct's output or PBS accounting, plain or gzipped");
    }
    let format = match options.format {
        Some(format) => format,
        None => {
            recognize(&String::from_utf8_lossy(&opening), options.purpose).map_err(|kind| anyhow!("{origin} {kind}"))?
        }
    };
    ensure!(
        options.time_unit.is_none() || format == Format::Column,
        "{origin} is a trace, whose format or headings give its units; only buckets and a lone column take `@UNIT`"
    );
    let text = Cursor::new(opening).chain(text);
    let mut cleaner = Cleaner::new(options);
    match format {
        Format::Swf => swf::read(Lines::new(text, origin), &mut cleaner),
        Format::Csv => table::read(Lines::new(text, origin), &mut cleaner),
        Format::Column => column::read(Lines::new(text, origin), &mut cleaner),
        Format::Sacct => sacct::read(text, origin, &mut cleaner),
        Format::Pbs => pbs::read(text, origin, &mut cleaner),
    }?;
    cleaner.finish(origin)
}

/// Fails with what the text is, if that is something else that we know.
fn recognize(opening: &str, purpose: Purpose) -> Result<Format, &'static str> {
    let lines = || opening.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let first_lines = || lines().take(rows::MOST_TITLE_LINES);
    let mut above_records = first_lines().take_while(|line| !swf::is_whole_record(line));
    let is_swf = lines().filter(|line| !line.starts_with(';')).take(rows::MOST_TITLE_LINES).any(swf::is_whole_record);
    Ok(if slurm::sacct::is_json(opening) {
        Format::Sacct
    } else if opening.trim_start().starts_with('{') {
        return Err(
            "is JSON, but not sacct's; a curve of load goes to the generator's --arrivals, as rates:FILE or counts:FILE",
        );
    } else if is_swf && above_records.all(|line| line.starts_with("; ") || table::fits_swf(line)) {
        Format::Swf
    } else if first_lines().any(pbs::is_record) {
        Format::Pbs
    } else if first_lines().any(sacct::is_header) {
        Format::Sacct
    } else if first_lines().any(table::is_header) {
        Format::Csv
    } else if first_lines().any(swf::is_typical) {
        Format::Swf
    } else if purpose == Purpose::RunTimes {
        Format::Column
    } else {
        Format::Csv
    })
}
