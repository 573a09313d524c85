//! Numbered lines of bounded length, and errors that point at them.

use std::fmt::Display;
use std::io::{BufRead, Read};

use anyhow::{Context, Result, anyhow};

use crate::render::table::printable;

const LONGEST_LINE: u64 = 1 << 20;

pub struct Lines<'a, R> {
    text: R,
    origin: &'a str,
    line: Vec<u8>,
    number: u64,
}

impl<'a, R: BufRead> Lines<'a, R> {
    pub fn new(text: R, origin: &'a str) -> Self {
        Self { text, origin, line: Vec::new(), number: 0 }
    }

    /// Moves to the next line that is not blank, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.line.clear();
            self.number += 1;
            let read = self.text.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut self.line);
            match read.with_context(|| format!("cannot read {}", self.origin))? as u64 {
                0 => return Ok(false),
                LONGEST_LINE => return Err(self.error("this line is longer than the limit of 1 MiB")),
                _ if self.line().contains(&b'\r') => {
                    return Err(self.error("lines end in a bare carriage return; save the file with LF or CRLF"));
                }
                _ if self.line().is_empty() => {}
                _ => return Ok(true),
            }
        }
    }

    /// Without its line ending.
    pub fn line(&self) -> &[u8] {
        self.line.trim_ascii_end()
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn error(&self, cause: impl Display) -> anyhow::Error {
        error_at(self.origin, self.number, cause)
    }

    /// The text from the start of the current line, and its name.
    pub fn into_rest(self) -> (impl Read, &'a str) {
        (std::io::Cursor::new(self.line).chain(self.text), self.origin)
    }
}

pub fn error_at(origin: &str, line: u64, cause: impl Display) -> anyhow::Error {
    anyhow!("{origin}:{line}: {}", printable(&cause.to_string()))
}
