//! Reads job traces: SWF, CSV and sacct, gzipped or not.

mod column;
mod fields;
mod intake;
mod rows;
mod sacct;
mod swf;
mod table;
#[cfg(test)]
mod tests;

use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use jiff::tz::TimeZone;

use self::intake::Intake;
use crate::exit::{Exit, OrExit};
use crate::model::Span;
use crate::model::cluster::Unit;
use crate::model::trace::Trace;
use crate::slurm;
use crate::textfile::{self, Lines};

/// The format is told from this many bytes of text.
const OPENING: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Swf,
    Csv,
    Sacct,
    /// One run time on each line.
    #[value(skip)]
    Column,
}

/// What the caller will do with the trace, which decides what a record must have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// Give whole nodes to jobs with time limits. Jobs wider than the machine are dropped.
    #[default]
    Batch,
    /// The same, but the requests will be replaced, so a record needs none.
    BatchWithNewRequests,
    /// Place tasks, which have resources and no time limit.
    Tasks,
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
    /// What `nodes` and an sacct job's width count.
    pub unit: Unit,
    /// A job that is wider than the machine gets all of it, for as much longer as keeps its work the same.
    pub narrow: bool,
    /// For sacct's dates; the system's zone if absent.
    pub zone: Option<TimeZone>,
}

/// The trace has at least one job. Ids are distinct, and walltimes and widths are positive.
pub fn read(path: &Path, options: &Options) -> Result<Trace> {
    parse(textfile::open(path)?, &textfile::name(path), options).or_exit(Exit::Input)
}

fn parse(mut text: impl Read, origin: &str, options: &Options) -> Result<Trace> {
    let mut opening = Vec::new();
    text.by_ref().take(OPENING).read_to_end(&mut opening).with_context(|| format!("cannot read {origin}"))?;
    if opening.contains(&0) {
        bail!("{origin} is not text; a trace is SWF, CSV or sacct output, plain or gzipped");
    }
    let format = options.format.unwrap_or_else(|| recognize(&String::from_utf8_lossy(&opening), options.purpose));
    let text = Cursor::new(opening).chain(text);
    let mut intake = Intake::new(options);
    if options.zone.is_some() && format != Format::Sacct {
        intake.trace.notes.push("--zone is ignored; only sacct output has dates".into());
    }
    match format {
        Format::Swf => swf::read(Lines::new(text, origin), &mut intake),
        Format::Csv => table::read(Lines::new(text, origin), &mut intake),
        Format::Column => column::read(Lines::new(text, origin), &mut intake),
        Format::Sacct => sacct::read(text, origin, &mut intake),
    }?;
    intake.finish(origin)
}

fn recognize(opening: &str, purpose: Purpose) -> Format {
    let lines = || opening.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let first_lines = || lines().take(table::MOST_TITLE_LINES);
    // The sacct reader knows what to say about `sacct --json`.
    if first_lines().any(sacct::is_header) || opening.starts_with('{') {
        Format::Sacct
    } else if first_lines().any(table::is_header) {
        Format::Csv
    } else if first_lines().any(swf::is_typical) {
        Format::Swf
    } else if purpose == Purpose::RunTimes {
        Format::Column
    } else {
        Format::Csv
    }
}

/// Seconds, units, or a clock's `01:30:00`. `1:30` is refused, as it may be hours and minutes or minutes and seconds.
fn duration(cell: &str) -> Result<Span, String> {
    let on_clock = || slurm::duration(cell).filter(|time| cell.matches(':').count() == 2 && *time <= Span::LONGEST);
    cell.parse().or_else(|cause| on_clock().ok_or(cause))
}
