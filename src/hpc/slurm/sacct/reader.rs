//! Streams attempts from either form of sacct's output, each attempt once.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::attempt::Attempt;
use super::faults::{Fault, Faults};
use super::header::{Column, Header, Search};
use super::json::Document;
use super::table::Table;
use crate::engine::model::Span;
use crate::sys::exit::Exit;
use crate::sys::textfile;
use crate::sys::textfile::dates::Dates;
use crate::sys::textfile::{Lines, excerpt, starts_as_json};

const MOST_LINES_ABOVE_HEADER: u64 = 100;
const NO_RULER: &str = "only spaces divide its columns, and no line of dashes gives their widths; run sacct with -P";
/// By how they start.
const OTHER_FORMS: [(&str, &str); 2] = [
    ("%YAML", "it is YAML; run sacct with -P or --json in place of --yaml"),
    ("PK\u{3}\u{4}", "it is a workbook or a zip file; save it as CSV"),
];

enum Source<R> {
    Table(Box<Table<R>>),
    Json(Box<Document<R>>),
}

/// Fingerprints, by ranges of job ids. Neighbouring rows then use one small set, which stays in the processor's cache.
#[derive(Default)]
struct Seen(FxHashMap<u32, FxHashSet<u64>>);

impl Seen {
    const IDS_IN_A_RANGE: u32 = 1536;

    fn insert(&mut self, attempt: &Attempt) -> bool {
        let range = attempt.id.base().parse::<u32>().unwrap_or_default() / Self::IDS_IN_A_RANGE;
        self.0.entry(range).or_default().insert(attempt.fingerprint())
    }
}

/// Yields each attempt once, in the order of the input. Ask for `warnings` once it is exhausted.
pub struct Reader<R> {
    source: Source<R>,
    origin: String,
    seen: Seen,
    faults: Faults,
    has_failed: bool,
    saw_zero_usage: bool,
    saw_usage: bool,
}

impl Reader<Box<dyn Read>> {
    pub fn open(path: &Path, dates: impl Into<Dates>) -> Result<Self> {
        Self::new(Box::new(textfile::open(path)?), &textfile::name(path), dates)
    }
}

/// `None` if JSON starts at the next line.
fn find_header(lines: &mut Lines<impl Read>) -> Result<Option<Header>> {
    if starts_as_json(lines.opening()?) {
        return Ok(None);
    }
    let (mut search, mut cause) = (Search::default(), "it is empty");
    while lines.number() < MOST_LINES_ABOVE_HEADER && lines.advance()? {
        if let Some((_, form)) = OTHER_FORMS.iter().find(|(start, _)| lines.text().starts_with(start)) {
            cause = form;
            break;
        } else if starts_as_json(lines.bytes()) {
            lines.step_back();
            return Ok(None);
        } else if let Some(header) = search.offer(lines.text()) {
            return Ok(Some(header));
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
    pub fn new(input: R, origin: &str, dates: impl Into<Dates>) -> Result<Self> {
        let mut lines = Lines::new(input, origin);
        let source = match find_header(&mut lines)? {
            Some(header) => Source::Table(Box::new(Table::new(lines, header, dates.into()))),
            None => Source::Json(Box::new(Document::new(lines))),
        };
        Ok(Self {
            source,
            origin: origin.to_owned(),
            seen: Seen::default(),
            faults: Faults::default(),
            has_failed: false,
            saw_zero_usage: false,
            saw_usage: false,
        })
    }

    /// Dates whose order of day and month is not settled then count as unknown, with a warning, and stop nothing.
    pub fn do_without_doubtful_dates(&mut self) {
        if let Source::Table(table) = &mut self.source {
            table.needs_dates = false;
        }
    }

    /// Fills `Attempt::asked`, which costs time.
    pub fn keep_requests(&mut self) {
        if let Source::Table(table) = &mut self.source {
            table.keeps_requests = true;
        }
    }

    pub fn has(&self, column: Column) -> bool {
        match &self.source {
            Source::Table(table) => table.has(column),
            Source::Json(_) => true,
        }
    }

    /// Before 25.11, sacct's tables show an exit code from 128 up as 128 less. Its JSON never did.
    pub fn is_table(&self) -> bool {
        matches!(self.source, Source::Table(_))
    }

    pub fn skipped_lines(&self) -> bool {
        self.faults.has(Fault::Line) || self.faults.has(Fault::Record)
    }

    pub fn has_unreadable_cells(&self) -> bool {
        self.faults.has(Fault::Cell)
    }

    /// Says so if a row that may be a job's was skipped.
    pub fn damage(&self) -> Option<String> {
        self.faults.damage(&self.origin)
    }

    /// Whether finished jobs ran, yet none has any CPU time or memory, as after `sacct -X`.
    pub fn usage_is_empty(&self) -> bool {
        self.saw_zero_usage && !self.saw_usage
    }

    /// One sentence for each kind of fault met so far.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.faults.sentences(&self.origin);
        if let Source::Table(table) = &self.source {
            warnings.extend(table.doubt().map(|cause| format!("{}: its dates are left out, as {cause}", self.origin)));
        }
        warnings
    }

    fn read(&mut self) -> Result<Option<Attempt>> {
        loop {
            let found = match &mut self.source {
                Source::Table(table) => table.next(&mut self.faults)?,
                Source::Json(document) => document.next(&mut self.faults)?,
            };
            let Some((mut attempt, line)) = found else { return Ok(None) };
            if !self.seen.insert(&attempt) {
                self.faults.add(Fault::Repeat, line, || format!("job {}", excerpt(attempt.id.as_str(), 40)));
                continue;
            }
            attempt.settle_usage();
            let finished = attempt.state.as_ref().is_none_or(|state| state.has_ended());
            self.saw_usage |= attempt.cpu_used > Some(Span::ZERO) || attempt.steps.peak_memory > Some(0);
            self.saw_zero_usage |=
                finished && attempt.cpu_used == Some(Span::ZERO) && attempt.cpu_allocated > Some(Span::ZERO);
            return Ok(Some(attempt));
        }
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Attempt>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        self.read().inspect_err(|_| self.has_failed = true).transpose()
    }
}
