//! Streams lines, joins steps to their allocations, and counts what could not be read.

use std::collections::VecDeque;
use std::io::{BufRead, Read};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;

use super::attempt::{Attempt, Steps};
use super::header::{Column, Header};
use super::row::Row;
use crate::exit::{Exit, OrExit};
use crate::model::Span;
use crate::slurm::JobRef;
use crate::spelling::printable;
use crate::textfile;

const LONGEST_LINE: u64 = 4 << 20;
const MOST_LINES_ABOVE_HEADER: u64 = 100;
/// sacct prints a job's steps right after it. This much slack lets a sorted or edited file read the same.
const WINDOW: usize = 256;

/// Faults of one kind, of which the first is described.
#[derive(Debug, Default)]
struct Faults {
    count: u64,
    first: String,
}

impl Faults {
    fn add(&mut self, line: u64, cause: impl FnOnce() -> String) {
        if self.count == 0 {
            self.first = format!("line {line}: {}", cause());
        }
        self.count += 1;
    }
}

fn excerpt(text: &str) -> String {
    printable(&text.chars().take(40).collect::<String>())
}

struct Lines<R> {
    input: R,
    origin: String,
    number: u64,
    text: String,
}

impl<R: BufRead> Lines<R> {
    fn advance(&mut self) -> Result<bool> {
        let mut bytes = std::mem::take(&mut self.text).into_bytes();
        bytes.clear();
        self.number += 1;
        let read = (&mut self.input).take(LONGEST_LINE).read_until(b'\n', &mut bytes);
        let length = read.with_context(|| format!("cannot read {}", self.origin)).or_exit(Exit::Input)?;
        if length as u64 == LONGEST_LINE {
            let Self { origin, number, .. } = self;
            return Err(Exit::Input.because(format!("{origin}: line {number} is longer than the limit of 4 MiB")));
        }
        while bytes.pop_if(|byte| matches!(byte, b'\n' | b'\r')).is_some() {}
        self.text = String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned());
        Ok(length > 0)
    }

    fn header(&mut self) -> Result<Header> {
        let mut cause = "it is empty";
        while self.number < MOST_LINES_ABOVE_HEADER && self.advance()? {
            if self.text.trim_end().contains('\r') {
                cause = "its lines end in a carriage return alone; save it with Unix or Windows line ends";
                break;
            } else if let Some(header) = Header::parse(&self.text) {
                return Ok(header);
            } else if self.text.split_whitespace().any(|word| word.eq_ignore_ascii_case("JobID")) {
                cause = "its columns are padded with spaces, which cuts values short; run sacct with -P";
                break;
            } else if !self.text.trim().is_empty() {
                cause = "it has no header line with a JobID column; run sacct with -P and without --noheader";
            }
        }
        Err(Exit::Input.because(format!("cannot read {} as sacct output: {cause}", self.origin)))
    }
}

/// Yields attempts in the order of the input. Ask for `warnings` once it is exhausted.
pub struct Reader<R> {
    lines: Lines<R>,
    header: Header,
    zone: TimeZone,
    cells: Vec<Range<usize>>,
    recent: VecDeque<Attempt>,
    /// Steps that came before their allocation, with their line numbers.
    early: VecDeque<(JobRef, Steps, u64)>,
    ended: bool,
    bad_lines: Faults,
    bad_cells: Faults,
    stray_steps: Faults,
    saw_zero_usage: bool,
    saw_usage: bool,
}

impl Reader<Box<dyn BufRead>> {
    /// `-` is standard input. `zone` is that of times without an offset.
    pub fn open(path: &Path, zone: TimeZone) -> Result<Self> {
        Self::new(Box::new(textfile::open(path)?), &textfile::name(path), zone)
    }
}

impl<R: BufRead> Reader<R> {
    /// `origin` names the input in messages.
    pub fn new(input: R, origin: &str, zone: TimeZone) -> Result<Self> {
        let mut lines = Lines { input, origin: origin.to_owned(), number: 0, text: String::new() };
        Ok(Self {
            header: lines.header()?,
            lines,
            zone,
            cells: Vec::new(),
            recent: VecDeque::new(),
            early: VecDeque::new(),
            ended: false,
            bad_lines: Faults::default(),
            bad_cells: Faults::default(),
            stray_steps: Faults::default(),
            saw_zero_usage: false,
            saw_usage: false,
        })
    }

    pub fn has(&self, column: Column) -> bool {
        self.header.place(column).is_some()
    }

    pub fn bad_lines(&self) -> u64 {
        self.bad_lines.count
    }

    /// Whether finished jobs ran, yet there is no step and no CPU time at all, as after `sacct -X`.
    pub fn usage_is_empty(&self) -> bool {
        self.saw_zero_usage && !self.saw_usage
    }

    /// One sentence for each kind of fault met so far.
    pub fn warnings(&self) -> Vec<String> {
        let kinds = [
            (&self.bad_lines, "unreadable line", "skipped"),
            (&self.bad_cells, "unreadable cell", "taken as unknown"),
            (&self.stray_steps, "step", "skipped for want of a job's own row nearby"),
        ];
        let describe = |(Faults { count, first }, what, outcome): (&Faults, &str, &str)| match count {
            0 => None,
            1 => Some(format!("{}: 1 {what} {outcome} ({first})", self.lines.origin)),
            _ => Some(format!("{}: {count} {what}s {outcome} (the first at {first})", self.lines.origin)),
        };
        kinds.into_iter().filter_map(describe).collect()
    }

    fn take_line(&mut self) {
        let number = self.lines.number;
        self.header.split(&mut self.lines.text, &mut self.cells);
        let line = &self.lines.text;
        let row = Row::new(&self.header, line, &self.cells);
        let id = row.as_ref().map(|row| row.text(Column::JobId));
        let (job, step) = id.map_or(("", None), |id| match id.split_once('.') {
            Some((job, step)) if !job.contains('[') => (job, Some(step)),
            _ => (id, None),
        });
        let (Some(mut row), Some(job)) = (row, JobRef::parse(job)) else {
            // Joined files repeat the header, perhaps with other columns.
            if let Some(header) = Header::parse(line) {
                self.header = header;
            } else if line.contains(char::is_alphanumeric) {
                self.bad_lines.add(number, || match id {
                    Some(id) => format!("`{}` is not a job id", excerpt(id)),
                    None => format!("{} cells where the header has {}", self.cells.len(), self.header.width),
                });
            }
            return;
        };
        if let Some(name) = step {
            self.saw_usage = true;
            let step = row.step(name);
            match self.recent.iter_mut().rev().find(|attempt| attempt.id == job) {
                Some(attempt) => attempt.steps.add(step),
                None => self.early.push_back((job, step, number)),
            }
        } else {
            let mut attempt = row.attempt(job, &self.zone);
            self.early.retain(|(job, step, _)| {
                if *job == attempt.id {
                    attempt.steps.add(*step);
                }
                *job != attempt.id
            });
            let finished = attempt.state.as_ref().is_none_or(|state| state.has_ended());
            self.saw_usage |= attempt.cpu_used > Some(Span::ZERO);
            self.saw_zero_usage |=
                finished && attempt.cpu_used == Some(Span::ZERO) && attempt.cpu_allocated > Some(Span::ZERO);
            self.recent.push_back(attempt);
        }
        for &column in &row.unreadable {
            self.bad_cells.add(number, || {
                let is_time = matches!(column, Column::Submit | Column::Start | Column::End);
                let hint = if is_time { "; write times as 2024-03-01T08:00:00" } else { "" };
                format!("{} is `{}`{hint}", column.name(), excerpt(row.text(column)))
            });
        }
    }

    fn drop_early_steps(&mut self, keep: usize) {
        for (job, _, line) in self.early.drain(..self.early.len().saturating_sub(keep)) {
            self.stray_steps.add(line, || format!("job {job}"));
        }
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Attempt>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.ended && self.recent.len() <= WINDOW {
            match self.lines.advance() {
                Ok(true) => self.take_line(),
                Ok(false) => self.ended = true,
                Err(error) => {
                    self.ended = true;
                    return Some(Err(error));
                }
            }
            if !self.early.is_empty() {
                self.drop_early_steps(if self.ended { 0 } else { WINDOW });
            }
        }
        self.recent.pop_front().map(Ok)
    }
}
