//! Numbered lines of bounded length, and errors that point at them.

use std::fmt::Display;
use std::io::{Cursor, Read};
use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use memchr::{memchr, memchr2};

use crate::spelling::printable;

const LONGEST_LINE: usize = 1 << 20;
/// A message quotes the file's text, of which there may be any amount.
const LONGEST_MESSAGE: usize = 1000;

/// Lines are read in place, from chunks of this many bytes.
const CHUNK: u64 = 1 << 16;

pub struct Lines<'a, R> {
    text: R,
    origin: &'a str,
    buffer: Vec<u8>,
    /// The current line in the buffer, without the white space at its end.
    line: Range<usize>,
    next: usize,
    number: u64,
}

impl<'a, R: Read> Lines<'a, R> {
    pub fn new(text: R, origin: &'a str) -> Self {
        Self { text, origin, buffer: Vec::new(), line: 0..0, next: 0, number: 0 }
    }

    /// Moves to the next line that is not blank, if there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.number += 1;
            let rest = &self.buffer[self.next..];
            let length = match memchr2(b'\n', b'\r', rest).map(|at| (at, &rest[at..])) {
                Some((at, [b'\n', ..])) => at + 1,
                Some((at, [b'\r', b'\n', ..])) => at + 2,
                _ => self.measure_unusual_line()?,
            };
            let start = self.next;
            self.next += length;
            self.line = start..start + self.buffer[start..self.next].trim_ascii_end().len();
            if length == 0 || !self.line.is_empty() {
                return Ok(length > 0);
            }
        }
    }

    /// For a line that is not yet whole in the buffer, is the last, or has a stray carriage return.
    #[inline(never)]
    fn measure_unusual_line(&mut self) -> Result<usize> {
        let length = loop {
            if let Some(end) = memchr(b'\n', &self.buffer[self.next..]) {
                break end + 1;
            }
            self.buffer.drain(..self.next);
            self.next = 0;
            let read = self.text.by_ref().take(CHUNK).read_to_end(&mut self.buffer);
            if read.with_context(|| format!("cannot read {}", self.origin))? == 0 || self.buffer.len() > LONGEST_LINE {
                break memchr(b'\n', &self.buffer).map_or(self.buffer.len(), |end| end + 1);
            }
        };
        if self.buffer[self.next..][..length].trim_ascii_end().contains(&b'\r') {
            Err(self.error("lines end in a bare carriage return; save the file with LF or CRLF"))
        } else if length > LONGEST_LINE {
            Err(self.error("this line is longer than the limit of 1 MiB"))
        } else {
            Ok(length)
        }
    }

    pub fn line(&self) -> &[u8] {
        &self.buffer[self.line.clone()]
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn error(&self, cause: impl Display) -> anyhow::Error {
        error_at(self.origin, self.number, cause)
    }

    /// The text from the start of the current line, and its name.
    pub fn into_rest(mut self) -> (impl Read, &'a str) {
        (Cursor::new(self.buffer.split_off(self.line.start)).chain(self.text), self.origin)
    }
}

pub fn error_at(origin: &str, line: u64, cause: impl Display) -> anyhow::Error {
    anyhow!("{origin}:{line}: {}", printable(&cause.to_string().chars().take(LONGEST_MESSAGE).collect::<String>()))
}
