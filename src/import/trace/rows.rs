//! The rows of a CSV file, each of bounded length and with the number of its first line.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, Read};

use anyhow::Result;
use csv::{Reader, ReaderBuilder, StringRecord, Terminator};

use crate::sys::textfile::{Lines, error_at};

const LONGEST_ROW_MIB: usize = 1;
/// Above a table's headings.
pub const MOST_TITLE_LINES: usize = 30;

pub struct Rows<R>(Reader<Feed<R>>);
type TextRows<'a> = Rows<&'a [u8]>;

/// Hands over one line at a time, so that the parser never reads beyond the row that it is asked for.
struct Feed<R> {
    lines: Lines<R>,
    unread: VecDeque<u8>,
    /// Of the current row.
    first_line: u64,
    length: usize,
}

/// The rows of a text whose headings are not known, and its delimiter. Absent if it is empty.
pub fn of_text<'a>(text: &'a str, origin: &str) -> Result<Option<(TextRows<'a>, char)>> {
    let has_data = |line: &&str| line.contains(|c: char| c.is_ascii_digit()) && !line.starts_with('#');
    let first: Vec<&str> = text.split(['\n', '\r']).filter(has_data).take(2 * MOST_TITLE_LINES).collect();
    let is_common = |mark: &char| 2 * first.iter().filter(|line| line.contains(*mark)).count() >= first.len();
    let delimiter = ['\t', ';', ',', '|'].into_iter().find(is_common).unwrap_or(' ');
    let mut lines = Lines::new(text.as_bytes(), origin);
    Ok(lines.advance()?.then(|| (Rows::new(lines, delimiter as u8), delimiter)))
}

impl<R: Read> Rows<R> {
    /// The first row starts at the current line.
    pub fn new(lines: Lines<R>, delimiter: u8) -> Self {
        let unread: VecDeque<u8> = [lines.bytes(), b"\n"].concat().into();
        let feed = Feed { first_line: lines.number(), length: unread.len(), lines, unread };
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).terminator(Terminator::Any(b'\n')).has_headers(false).flexible(true);
        Self(builder.from_reader(feed))
    }

    pub fn read(&mut self, row: &mut StringRecord) -> Result<bool> {
        let found = self.0.read_record(row)?;
        self.0.get_mut().length = 0;
        Ok(found)
    }

    pub fn line(&self) -> u64 {
        self.0.get_ref().first_line
    }

    pub fn error(&self, cause: impl Display) -> anyhow::Error {
        self.0.get_ref().error(cause)
    }
}

impl<R: Read> Feed<R> {
    fn error(&self, cause: impl Display) -> anyhow::Error {
        error_at(self.lines.origin(), self.first_line, cause)
    }

    fn take_line(&mut self) -> Result<()> {
        let is_in_quotes = self.length > 0;
        if !self.lines.advance()? {
            return if is_in_quotes { Err(self.error("a quote is not closed")) } else { Ok(()) };
        }
        if !is_in_quotes {
            self.first_line = self.lines.number();
        }
        self.length += self.lines.bytes().len() + 1;
        if self.length > LONGEST_ROW_MIB << 20 {
            let hint = if is_in_quotes { "; a quote is not closed" } else { "" };
            return Err(self.error(format!("this row is longer than the limit of {LONGEST_ROW_MIB} MiB{hint}")));
        }
        self.unread.extend(self.lines.bytes());
        self.unread.push_back(b'\n');
        Ok(())
    }
}

impl<R: Read> Read for Feed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            self.take_line().map_err(|cause| io::Error::other(format!("{cause:#}")))?;
        }
        self.unread.read(buffer)
    }
}
