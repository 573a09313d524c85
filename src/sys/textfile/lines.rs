//! The numbered lines of a text, read in place.

use std::fmt::Display;
use std::io::{Chain, Cursor, Read};
use std::ops::Range;

use anyhow::Result;
use memchr::memchr2;

use super::{CHUNK, check_line, error_at};

/// Of what `open` yields.
pub struct Lines<R> {
    text: R,
    origin: String,
    buffer: Vec<u8>,
    line: Range<usize>,
    next: usize,
    number: u64,
    /// CR ends lines too, until the file shows an LF. After that a CR alone is data, as in a job's name.
    other_end: u8,
    /// Where `rewind` returns to in the buffer, and the number of the line before that.
    mark: Option<(usize, u64)>,
}

impl<R: Read> Lines<R> {
    /// `origin` names the text in messages.
    pub fn new(text: R, origin: &str) -> Self {
        let origin = origin.to_owned();
        Self { text, origin, buffer: Vec::new(), line: 0..0, next: 0, number: 0, other_end: b'\r', mark: None }
    }

    /// The start of the text, before any line is read.
    pub fn opening(&mut self) -> Result<&[u8]> {
        let read = self.text.by_ref().take(CHUNK as u64).read_to_end(&mut self.buffer);
        read.map_err(|cause| error_at(&self.origin, 1, cause))?;
        Ok(&self.buffer)
    }

    /// Makes the current line the next one.
    pub fn step_back(&mut self) {
        (self.next, self.number) = (self.line.start, self.number - 1);
    }

    /// Keeps the lines from the next one on in memory, until `rewind` returns to them. A pipe cannot be read twice.
    pub fn mark(&mut self) {
        self.mark = Some((self.next, self.number));
    }

    pub fn bytes_since_mark(&self) -> usize {
        self.mark.map_or(0, |(start, _)| self.next - start)
    }

    pub fn rewind(&mut self) {
        (self.next, self.number) = self.mark.take().unwrap_or((self.next, self.number));
    }

    /// The text from the next line on.
    pub fn into_rest(mut self) -> Chain<Cursor<Vec<u8>>, R> {
        Cursor::new(self.buffer.split_off(self.next)).chain(self.text)
    }

    /// Moves to the next line that is not blank, if there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.number += 1;
            let length = match self.measure(0) {
                Some(length) => length,
                None => self.read_on()?,
            };
            let (start, mut line) = (self.next, &self.buffer[self.next..][..length]);
            self.next += length;
            while let [rest @ .., b'\n' | b'\r'] = line {
                line = rest;
            }
            let end = start + line.len();
            // Files that were joined with `cat` have a byte order mark at each seam.
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            self.line = end - line.len()..end;
            if length == 0 || !line.trim_ascii_end().is_empty() {
                return Ok(length > 0);
            }
        }
    }

    /// The next line's length with its end, if that is in the buffer and not among its first `searched` bytes.
    #[inline]
    fn measure(&mut self, searched: usize) -> Option<usize> {
        let rest = &self.buffer[self.next..];
        let at = searched + memchr2(b'\n', self.other_end, &rest[searched..])?;
        let length = match rest[at..] {
            [b'\r'] => return None,
            [b'\r', b'\n', ..] => at + 2,
            [b'\r', ..] => return Some(at + 1),
            _ => at + 1,
        };
        self.other_end = b'\n';
        Some(length)
    }

    /// Reads until the next line is whole or the text ends, and gives the line's length.
    #[inline(never)]
    fn read_on(&mut self) -> Result<usize> {
        if self.mark.is_none() {
            self.buffer.drain(..self.next);
            (self.line, self.next) = (0..0, 0);
        }
        loop {
            let searched = (self.buffer.len() - self.next).saturating_sub(1);
            let read =
                check_line(searched).and_then(|()| self.text.by_ref().take(CHUNK as u64).read_to_end(&mut self.buffer));
            if read.map_err(|cause| self.error(cause))? == 0 {
                return Ok(self.buffer.len() - self.next);
            } else if let Some(length) = self.measure(searched) {
                return Ok(length);
            }
        }
    }

    /// Without its end, but with any spaces and tabs.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.line.clone()]
    }

    pub fn text(&self) -> &str {
        str::from_utf8(self.bytes()).unwrap_or("\u{fffd}")
    }

    /// Whether the text stops within this line, as a log does that is still being written.
    pub fn is_torn(&self) -> bool {
        self.next == self.line.end
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn error(&self, cause: impl Display) -> anyhow::Error {
        error_at(&self.origin, self.number, cause)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn numbered(text: &str) -> Vec<(u64, String)> {
        let mut lines = Lines::new(text.as_bytes(), "file");
        std::iter::from_fn(|| lines.advance().unwrap().then(|| (lines.number(), lines.text().to_owned()))).collect()
    }

    #[test]
    fn a_carriage_return_is_data_once_lines_end_in_a_line_feed() {
        assert_eq!(numbered("a\n\u{feff}b\rc\t\r\n"), [(1, "a".into()), (2, "b\rc\t".into())]);
    }

    #[test]
    fn carriage_returns_that_are_data_do_not_lift_the_limit_on_a_line() {
        let mut lines = Lines::new(b"a\n".chain(std::io::repeat(b'\r')), "file");
        assert!(lines.advance().unwrap());
        assert_eq!(lines.advance().unwrap_err().to_string(), "file:2: a line is longer than the limit of 16 MiB");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn lines_are_the_same_whatever_ends_them_and_wherever_a_chunk_ends(
            mut lines in prop::collection::vec("[aé \t]{0,3}", 1..8),
            end in "\n|\r\n|\r",
            has_last_end: bool,
            short_of_a_chunk in 0..12_usize,
        ) {
            lines[0] += &"x".repeat(CHUNK - short_of_a_chunk);
            let text = lines.join(&end) + if has_last_end { &end } else { "" };
            let expected: Vec<_> = (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty()).collect();
            prop_assert!(numbered(&text) == expected);
        }
    }
}
