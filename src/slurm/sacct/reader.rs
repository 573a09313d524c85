//! Streams lines and joins steps to their allocations.

use std::collections::VecDeque;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use jiff::tz::TimeZone;
use rustc_hash::FxHashSet;

use super::attempt::{Attempt, Steps};
use super::faults::{Fault, Faults};
use super::header::{Column, Header, Search};
use super::row::Row;
use crate::exit::Exit;
use crate::model::Span;
use crate::slurm::JobRef;
use crate::textfile::{self, Lines, excerpt};

const MOST_LINES_ABOVE_HEADER: u64 = 100;
/// sacct prints a job's steps right after it. This much slack lets a sorted or edited file read the same.
const WINDOW: usize = 256;
const NO_RULER: &str = "only spaces divide its columns, and no line of dashes gives their widths; run sacct with -P";
/// By how they start. The keys of sacct's JSON and YAML change with each release of Slurm.
const OTHER_FORMS: [(&str, &str); 3] = [
    ("{", "it is JSON; run sacct with -P in place of --json"),
    ("%YAML", "it is YAML; run sacct with -P in place of --yaml"),
    ("PK\u{3}\u{4}", "it is a workbook or a zip file; save it as CSV"),
];

/// Yields each attempt once, in the order of the input. Ask for `warnings` once it is exhausted.
pub struct Reader<R> {
    lines: Lines<R>,
    header: Header,
    /// Joined files repeat the header, perhaps with other columns.
    search: Search,
    zone: TimeZone,
    line: String,
    cells: Vec<Range<usize>>,
    /// With whether each is new. A repeat stays for a while too, to take up its own steps.
    recent: VecDeque<(Attempt, bool)>,
    seen: FxHashSet<u64>,
    /// Steps that came before their allocation, with their line numbers.
    early: VecDeque<(JobRef, Steps, u64)>,
    ended: bool,
    faults: Faults,
    saw_zero_usage: bool,
    saw_usage: bool,
}

impl Reader<Box<dyn Read>> {
    /// `zone` is that of times without an offset.
    pub fn open(path: &Path, zone: TimeZone) -> Result<Self> {
        Self::new(Box::new(textfile::open(path)?), &textfile::name(path), zone)
    }
}

fn find_header(lines: &mut Lines<impl Read>) -> Result<Header> {
    let (mut search, mut cause) = (Search::default(), "it is empty");
    while lines.number() < MOST_LINES_ABOVE_HEADER && lines.advance()? {
        if let Some((_, form)) = OTHER_FORMS.iter().find(|(start, _)| lines.text().starts_with(start)) {
            cause = form;
            break;
        } else if let Some(header) = search.offer(lines.text()) {
            return Ok(header);
        } else if search.awaits_ruler() {
            cause = NO_RULER;
        } else if cause != NO_RULER {
            cause = "it has no header line with a JobID column; run sacct with -o JobID,… and without --noheader";
        }
    }
    Err(Exit::Input.because(format!("cannot read {} as sacct output: {cause}", lines.origin())))
}

impl<R: Read> Reader<R> {
    /// `origin` names the input in messages.
    pub fn new(input: R, origin: &str, zone: TimeZone) -> Result<Self> {
        let mut lines = Lines::new(input, origin);
        Ok(Self {
            header: find_header(&mut lines)?,
            search: Search::default(),
            lines,
            zone,
            line: String::new(),
            cells: Vec::new(),
            recent: VecDeque::new(),
            seen: FxHashSet::default(),
            early: VecDeque::new(),
            ended: false,
            faults: Faults::default(),
            saw_zero_usage: false,
            saw_usage: false,
        })
    }

    pub fn has(&self, column: Column) -> bool {
        self.header.place(column).is_some()
    }

    pub fn skipped_lines(&self) -> bool {
        self.faults.has(Fault::Line)
    }

    /// Whether finished jobs ran, yet there is no step and no CPU time at all, as after `sacct -X`.
    pub fn usage_is_empty(&self) -> bool {
        self.saw_zero_usage && !self.saw_usage
    }

    /// One sentence for each kind of fault met so far.
    pub fn warnings(&self) -> Vec<String> {
        self.faults.sentences(self.lines.origin())
    }

    fn take_line(&mut self) {
        let number = self.lines.number();
        self.lines.text().clone_into(&mut self.line);
        self.header.layout.split(&mut self.line, &mut self.cells);
        let row = Row::new(&self.header, &self.line, &self.cells);
        let id = row.as_ref().map(|row| row.text(Column::JobId));
        let (job, step) = id.map_or(("", None), |id| match id.split_once('.') {
            Some((job, step)) if !job.contains('[') => (job, Some(step)),
            _ => (id, None),
        });
        let (Some(mut row), Some(job)) = (row, JobRef::parse(job)) else {
            if let Some(header) = self.search.offer(self.lines.text()) {
                self.header = header;
            } else if !self.search.awaits_ruler() && self.line.contains(char::is_alphanumeric) {
                self.faults.add(Fault::Line, number, || match id {
                    Some(id) if id.ends_with('+') => format!("the id `{}` is cut short; use sacct -P", excerpt(id, 40)),
                    Some(id) => format!("`{}` is not a job id", excerpt(id, 40)),
                    None => format!("{} cells where the header has {}", self.cells.len(), self.header.width),
                });
            }
            return;
        };
        // A spreadsheet takes the step `7.0` for a number, and saves it as `7`.
        let is_step_zero = || self.recent.back().is_some_and(|(last, _)| last.id == job && row.could_be_step_of(last));
        if let Some(name) = step.or_else(|| is_step_zero().then_some("0")) {
            self.saw_usage = true;
            let step = row.step(name);
            match self.recent.iter_mut().rev().find(|(attempt, _)| attempt.id == job) {
                Some((attempt, _)) => attempt.steps.add(step),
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
            let is_new = self.seen.insert(attempt.fingerprint());
            if !is_new {
                self.faults.add(Fault::Repeat, number, || format!("job {}", excerpt(attempt.id.as_str(), 40)));
            }
            self.recent.push_back((attempt, is_new));
        }
        for (fault, column) in row.faults(step.is_some()) {
            self.faults.add(fault, number, || {
                let is_time = matches!(column, Column::Submit | Column::Start | Column::End);
                let hint = "; write times as 2024-03-01T08:00:00, as sacct does without SLURM_TIME_FORMAT";
                format!("{} is `{}`{}", column.name(), excerpt(row.text(column), 40), if is_time { hint } else { "" })
            });
        }
    }

    fn fill_window(&mut self) -> Result<()> {
        while !self.ended && self.recent.len() <= WINDOW {
            self.ended = !self.lines.advance()?;
            if !self.ended {
                self.take_line();
            }
            while self.early.len() > if self.ended { 0 } else { WINDOW }
                && let Some((job, _, line)) = self.early.pop_front()
            {
                self.faults.add(Fault::StrayStep, line, || format!("job {}", excerpt(job.as_str(), 40)));
            }
        }
        Ok(())
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Attempt>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Err(error) = self.fill_window() {
                self.ended = true;
                return Some(Err(error));
            } else if let (attempt, true) = self.recent.pop_front()? {
                return Some(Ok(attempt));
            }
        }
    }
}
