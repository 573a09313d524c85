//! Makes rows of lines. A cell may hold line breaks, which sacct prints as they are and a spreadsheet quotes.

use std::io::Read;
use std::ops::Range;

use anyhow::Result;

use crate::slurm::JobRef;
use crate::slurm::sacct::faults::{Fault, Faults};
use crate::slurm::sacct::header::{Column, Header, Search};
use crate::slurm::sacct::row::Row;
use crate::textfile::{Lines, excerpt};

/// Slurm's usual limit on a submission's command line.
const LONGEST_ROW: usize = 1 << 20;

pub struct Rows<R> {
    pub lines: Lines<R>,
    pub header: Header,
    /// Joined files repeat the header, perhaps with other columns.
    search: Search,
    text: String,
    cells: Vec<Range<usize>>,
    /// That of the row's first line.
    pub number: u64,
    line_count: u64,
    /// The text before it was split, if further lines were looked at.
    joined: Option<String>,
}

/// A row to return to.
pub struct Place(Header, String, Vec<Range<usize>>, u64);

/// The job and the step of `7.batch`.
fn split_id(id: &str) -> Option<(&str, Option<&str>)> {
    let (job, step) = match id.split_once('.') {
        Some((job, step)) if !job.contains('[') && !step.contains("E+") => (job, Some(step)),
        _ => (id, None),
    };
    JobRef::is_valid(job).then_some((job, step))
}

impl<R: Read> Rows<R> {
    pub fn new(lines: Lines<R>, header: Header) -> Self {
        let search = Search::default();
        Self { lines, header, search, text: String::new(), cells: Vec::new(), number: 0, line_count: 0, joined: None }
    }

    pub fn advance(&mut self) -> Result<bool> {
        if !self.lines.advance()? {
            return Ok(false);
        }
        (self.number, self.line_count, self.joined) = (self.lines.number(), 1, None);
        self.lines.text().clone_into(&mut self.text);
        let in_quotes = self.header.layout.ends_in_quotes(&self.text);
        self.header.layout.split(&mut self.text, &mut self.cells);
        if in_quotes || self.lacks_cells() || self.header.ends_in_prose {
            self.join(in_quotes)?;
        }
        Ok(true)
    }

    /// The row, its job and its step, unless the text is no row.
    pub fn row(&self) -> Option<(Row<'_>, &str, Option<&str>)> {
        let row = Row::new(&self.header, &self.text, &self.cells)?;
        let (job, step) = split_id(row.text(Column::JobId))?;
        Some((row, job, step))
    }

    /// Whether the text stops short within a column that may hold a line break.
    fn lacks_cells(&self) -> bool {
        let needed = self.header.width - usize::from(self.header.trailing_delimiter);
        if self.cells.len() >= needed {
            return false;
        }
        let place = self.header.place(Column::JobId).unwrap_or_default();
        let id = self.cells.get(place).filter(|_| self.header.free_text.iter().all(|free| *free > place));
        self.header.free_text.iter().any(|place| *place < self.cells.len())
            && id.is_none_or(|id| split_id(self.text[id.clone()].trim_matches([' ', '"'])).is_some())
    }

    /// Adds the lines that belong to the row. A line that starts a row of its own never does.
    fn join(&mut self, mut in_quotes: bool) -> Result<()> {
        let Some(delimiter) = self.header.layout.delimiter().map(str::to_owned) else { return Ok(()) };
        let has_prose = self.header.ends_in_prose && self.cells.iter().rev().take(2).any(|cell| !cell.is_empty());
        let mut missing = if self.lacks_cells() { self.header.width - self.cells.len() } else { 0 };
        // A spreadsheet would have quoted the line break.
        let is_plain = !in_quotes && !matches!(&*delimiter, "," | ";" | "\t");
        let has_prose = has_prose && is_plain && (missing > 0 || self.row().is_some());
        let mut joined = self.lines.text().to_owned();
        while (in_quotes || missing > 0 || has_prose) && joined.len() < LONGEST_ROW && self.lines.advance()? {
            let line = self.lines.text();
            if self.starts_a_row(line, &delimiter, in_quotes || missing > 0) {
                self.lines.step_back();
                break;
            }
            joined.extend(["\n", line]);
            self.line_count += 1;
            if !in_quotes {
                missing = missing.saturating_sub(line.matches(&delimiter).count());
            } else if line.contains('"') {
                (in_quotes, missing) = (self.header.layout.ends_in_quotes(&format!("\"{line}")), 0);
            }
        }
        if self.line_count > 1 {
            self.text.clone_from(&joined);
            self.header.layout.split(&mut self.text, &mut self.cells);
        }
        self.joined = Some(joined);
        Ok(())
    }

    /// Unless the row before it `is_unfinished`, a row that is cut short counts too.
    fn starts_a_row(&self, line: &str, delimiter: &str, is_unfinished: bool) -> bool {
        let mut cells = line.split(delimiter).map(|cell| cell.trim_matches([' ', '"']));
        let count = cells.clone().count();
        let is_whole = count + usize::from(self.header.trailing_delimiter) >= self.header.width;
        let place = self.header.place(Column::JobId).unwrap_or_default();
        let is_shifted = self.header.free_text.iter().any(|free| *free < place);
        let has_id = cells.clone().nth(place).and_then(split_id).is_some();
        has_id && (is_whole || count > 1 && !is_unfinished)
            || is_whole && is_shifted && !is_unfinished
            || cells.any(|cell| cell.eq_ignore_ascii_case("JobID") || cell.eq_ignore_ascii_case("JobIDRaw"))
    }

    /// For text that is no row. It may be a new header.
    pub fn report_unreadable(&mut self, faults: &mut Faults) {
        let line = self.joined.as_deref().unwrap_or(self.lines.text());
        if let Some(header) = self.search.offer(line) {
            self.header = header;
        } else if !self.search.awaits_ruler() && self.text.contains(char::is_alphanumeric) {
            let id = Row::new(&self.header, &self.text, &self.cells).map(|row| excerpt(row.text(Column::JobId), 40));
            for _ in 0..self.line_count {
                faults.add(Fault::Line, self.number, || match &id {
                    Some(id) if id.ends_with('+') => format!("the id `{id}` is cut short; use sacct -P"),
                    Some(id) if id.contains("E+") => format!("a spreadsheet rounded the id `{id}`; save it as text"),
                    Some(id) => format!("`{id}` is not a job id"),
                    None => format!("{} cells where the header has {}", self.cells.len(), self.header.width),
                });
            }
        }
    }

    pub fn mark(&mut self) -> Place {
        self.lines.mark();
        Place(self.header.clone(), self.text.clone(), self.cells.clone(), self.number)
    }

    pub fn rewind(&mut self, place: Place) {
        self.lines.rewind();
        Place(self.header, self.text, self.cells, self.number) = place;
    }
}
