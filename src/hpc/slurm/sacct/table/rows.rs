//! Makes rows of lines. A cell may hold line breaks, which sacct prints as they are and a spreadsheet quotes.

use std::io::Read;
use std::ops::Range;

use anyhow::Result;

use crate::hpc::slurm::sacct::faults::{Fault, Faults};
use crate::hpc::slurm::sacct::header::{Column, Header, Search};
use crate::hpc::slurm::sacct::row::Row;
use crate::hpc::slurm::{JobRef, State};
use crate::sys::textfile::{Lines, excerpt};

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
    /// The text before it was split; empty unless further lines were looked at.
    joined: String,
    /// The number of the first line that was passed over after the row, and how many were.
    strays: (u64, u64),
}

/// A row to return to.
pub struct Place(Header, String, Vec<Range<usize>>, u64, (u64, u64));

/// The job and the step of `7.batch`.
fn split_id(id: &str) -> Option<(&str, Option<&str>)> {
    let (job, step) = match id.split_once('.') {
        Some((job, step)) if !job.contains('[') && !step.contains("E+") => (job, Some(step)),
        _ => (id, None),
    };
    JobRef::is_valid(job).then_some((job, step))
}

/// A prompt, or the command that printed the table.
fn is_of_shell(line: &str) -> bool {
    line.contains("sacct ") || line.contains("sacct:") || line.trim_end().ends_with(['$', '#'])
}

impl<R: Read> Rows<R> {
    pub fn new(lines: Lines<R>, header: Header) -> Self {
        let (search, text, joined, cells) = Default::default();
        Self { lines, header, search, text, cells, number: 0, line_count: 0, joined, strays: (0, 0) }
    }

    pub fn advance(&mut self) -> Result<bool> {
        if !self.lines.advance()? {
            return Ok(false);
        }
        (self.number, self.line_count, self.strays) = (self.lines.number(), 1, (0, 0));
        self.joined.clear();
        self.lines.text().clone_into(&mut self.text);
        let in_quotes = self.header.layout.ends_in_quotes(&self.text);
        self.header.layout.split(&mut self.text, &mut self.cells);
        if in_quotes || self.lacks_cells() || self.header.last_prose.is_some() {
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

    /// Adds the lines that belong to the row: those up to the last that could end it, short of the next row.
    fn join(&mut self, mut in_quotes: bool) -> Result<()> {
        let Some(delimiter) = self.header.layout.delimiter() else { return Ok(()) };
        let needed = self.header.width - usize::from(self.header.trailing_delimiter);
        let mut missing = if self.lacks_cells() { needed - self.cells.len() } else { 0 };
        // A spreadsheet would have quoted a line break.
        let is_raw = !in_quotes && !matches!(delimiter, "," | ";" | "\t");
        let prose = self.header.last_prose.filter(|_| is_raw && (missing > 0 || self.has_prose()));
        // Where the id follows the line break, a row's last line looks like a whole row, and its first like none.
        let id_place = self.header.place(Column::JobId).unwrap_or_default();
        let awaits_id = self.cells.len() <= id_place && (in_quotes || prose.is_some_and(|place| place < id_place));
        let may_go_on = prose.is_some_and(|place| place > id_place);
        let mut is_unfinished = in_quotes || missing > 0;
        if !is_unfinished && !may_go_on {
            return Ok(());
        }
        self.lines.text().clone_into(&mut self.joined);
        let mut kept = self.joined.len();
        while (is_unfinished || may_go_on) && self.lines.advance()? {
            let line = self.lines.text();
            let is_other =
                Search::default().notices(line) || !awaits_id && self.starts_a_row(line, delimiter, is_unfinished);
            if is_other || self.joined.len() > LONGEST_ROW {
                self.lines.step_back();
                break;
            }
            self.joined.extend(["\n", line]);
            let delimiters = line.matches(delimiter).count();
            let could_end = prose.is_none_or(|place| place + delimiters + 1 >= needed);
            if is_unfinished || could_end {
                self.line_count += 1 + std::mem::take(&mut self.strays.1);
                kept = self.joined.len();
            } else if line.contains(char::is_alphanumeric) {
                self.strays = (if self.strays.1 == 0 { self.lines.number() } else { self.strays.0 }, self.strays.1 + 1);
            }
            if !in_quotes {
                missing = missing.saturating_sub(delimiters);
            } else if line.contains('"') {
                (in_quotes, missing) = (self.header.layout.ends_in_quotes(&format!("\"{line}")), 0);
            }
            is_unfinished = in_quotes || missing > 0 || awaits_id && !could_end;
        }
        self.joined.truncate(kept);
        if self.line_count > 1 {
            self.text.clone_from(&self.joined);
            self.header.layout.split(&mut self.text, &mut self.cells);
        }
        Ok(())
    }

    /// Whether the text is a row, with something in a column that may hold several lines.
    fn has_prose(&self) -> bool {
        let is_filled = |place: &usize| self.cells.get(*place).is_some_and(|cell| !cell.is_empty());
        self.header.last_prose.iter().any(is_filled) && self.row().is_some()
    }

    /// Unless the row before it `is_unfinished`, a row that is damaged or cut short counts too.
    fn starts_a_row(&self, line: &str, delimiter: &str, is_unfinished: bool) -> bool {
        let mut cells = line.split(delimiter).map(|cell| cell.trim_matches([' ', '"']));
        let count = cells.clone().count();
        let is_whole = count + usize::from(self.header.trailing_delimiter) >= self.header.width;
        let has_id = cells.nth(self.header.place(Column::JobId).unwrap_or_default()).and_then(split_id).is_some();
        if is_unfinished { has_id && is_whole } else { is_whole || has_id && count > 1 }
    }

    /// For the lines after a row that are neither part of it nor rows of their own.
    pub fn report_strays(&self, faults: &mut Faults) {
        let (first, count) = self.strays;
        (0..count).for_each(|_| faults.add(Fault::Line, first, || "it has too few cells".to_owned()));
    }

    /// Whether text that is no row may be what is left of a job's, and not a step's, a title or a shell's prompt.
    fn may_be_of_job(&self) -> bool {
        let cells = || self.cells.iter().filter_map(|cell| self.text.get(cell.clone())).map(str::trim);
        let id = cells().nth(self.header.place(Column::JobId).unwrap_or_default()).unwrap_or_default();
        match split_id(id) {
            // The end of a step's row may have been lost with the start of the next.
            Some((_, step)) => step.is_none() || self.cells.len() > self.header.width || self.line_count > 1,
            None if id.starts_with(|c: char| c.is_ascii_digit()) && (id.ends_with('+') || id.contains("E+")) => {
                !id.contains('.') || id.contains("E+")
            }
            None => {
                let mut words = self.text.split(|c: char| !c.is_ascii_alphabetic() && c != '_');
                let is_clock = |text: &[u8]| text[0].is_ascii_digit() && text[1] == b':' && text[2].is_ascii_digit();
                let signs = [
                    words.any(|word| State::names().any(|name| name == word)),
                    self.text.as_bytes().windows(3).any(is_clock),
                    self.header.layout.delimiter().is_some() && cells().filter(|cell| !cell.is_empty()).count() > 2,
                ];
                signs.into_iter().filter(|sign| *sign).count() > 1 && !is_of_shell(&self.text)
            }
        }
    }

    /// Text that is no row, if it can be the next line of a JobName in the last column.
    pub fn more_of_name(&self) -> Option<&str> {
        let Header { layout, width, trailing_delimiter, .. } = &self.header;
        let delimiter = layout.delimiter()?;
        let is_last = self.header.place(Column::JobName)? + 1 + usize::from(*trailing_delimiter) == *width;
        let is_other = || {
            let has_id = self.text.split(delimiter).next().and_then(split_id).is_some();
            has_id || self.may_be_of_job() || is_of_shell(&self.text) || Search::default().notices(&self.text)
        };
        (is_last && !is_other()).then(|| self.text.strip_suffix(delimiter).unwrap_or(&self.text))
    }

    /// For text that is no row. It may be a new header.
    pub fn report_unreadable(&mut self, faults: &mut Faults) {
        let line = if self.joined.is_empty() { self.lines.text() } else { &self.joined };
        if let Some(header) = self.search.offer(line) {
            self.header = header;
        } else if !self.search.awaits_ruler() && self.text.contains(char::is_alphanumeric) {
            if self.may_be_of_job() {
                faults.lose_job(self.number);
            }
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
        Place(self.header.clone(), self.text.clone(), self.cells.clone(), self.number, self.strays)
    }

    pub fn rewind(&mut self, place: Place) {
        self.lines.rewind();
        Place(self.header, self.text, self.cells, self.number, self.strays) = place;
    }
}
