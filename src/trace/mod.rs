//! Reads job traces: SWF, CSV and sacct, gzipped or not.

mod column;
mod fields;
mod intake;
mod lines;
mod sacct;
mod swf;
mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use flate2::bufread::MultiGzDecoder;
use jiff::tz::TimeZone;

use self::intake::Intake;
use self::lines::Lines;
use crate::exit::{Exit, OrExit};
use crate::model::trace::Trace;
use crate::textfile;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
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

/// What an sacct job's width counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Width {
    #[default]
    Nodes,
    Cpus,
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
    pub width: Width,
    /// For sacct's dates; the system's zone if absent.
    pub zone: Option<TimeZone>,
}

/// The trace has at least one job. Ids are distinct, and walltimes and widths are positive.
pub fn read(path: &Path, options: &Options) -> Result<Trace> {
    let origin = path.display().to_string();
    let unpack = || -> std::io::Result<Box<dyn Read>> {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        let packed = file.fill_buf()?.starts_with(&GZIP_MAGIC);
        Ok(if packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
    };
    let bytes = unpack().with_context(|| format!("cannot read {origin}"));
    bytes.and_then(|bytes| parse(textfile::decode(bytes), &origin, options)).or_exit(Exit::Input)
}

fn parse(mut text: impl BufRead, origin: &str, options: &Options) -> Result<Trace> {
    let mut opening = Vec::new();
    text.by_ref().take(OPENING).read_to_end(&mut opening).with_context(|| format!("cannot read {origin}"))?;
    if opening.contains(&0) {
        bail!("{origin} is not text; a trace is SWF, CSV or sacct output, plain or gzipped");
    }
    let format = options.format.unwrap_or_else(|| recognize(&String::from_utf8_lossy(&opening), options.purpose));
    let text = Cursor::new(opening).chain(text);
    let mut intake = Intake::new(options);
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
    if first_lines().any(sacct::is_header) {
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
