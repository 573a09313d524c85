//! The one way to read a user's text file: plain or gzipped, within limits, whole or line by line.

pub mod dates;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Chain, Cursor, Read, Take};
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use memchr::{memchr2, memrchr2};

use super::exit::Exit;
use crate::engine::model::wording::{printable, shortened};

/// For a file that is streamed.
const LARGEST_FILE_MIB: u64 = 64 << 10;
const LONGEST_LINE_MIB: usize = 16;
/// Logs and traces unpack to some tens of times their size at most; gzip can reach a thousand.
const MOST_EXPANSION: u64 = 200;
/// Up to this size, a file may expand as much as it likes.
const HARMLESS_BYTES: u64 = 32 << 20;
/// A message quotes the file's text, of which there may be any amount.
const LONGEST_MESSAGE: usize = 1000;
const CHUNK: usize = 1 << 16;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// What messages call the file.
pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".to_owned() } else { path.display().to_string() }
}

/// Yields valid UTF-8, and an error once a limit is passed. `-` is standard input.
pub fn open(path: &Path) -> Result<impl BufRead + use<>> {
    open_within(path, LARGEST_FILE_MIB).map(BufReader::new).map_err(|cause| cannot_read(path, &cause))
}

/// The whole file, refused if it is longer than `limit_mib`.
pub fn read(path: &Path, limit_mib: u64) -> Result<String> {
    open_within(path, limit_mib).and_then(io::read_to_string).map_err(|cause| cannot_read(path, &cause))
}

pub fn lines(path: &Path) -> Result<Lines<impl Read + use<>>> {
    Ok(Lines::new(open(path)?, &name(path)))
}

/// Bad input at a line of a file.
pub fn error_at(origin: &str, line: u64, cause: impl Display) -> anyhow::Error {
    Exit::Input.because(format!("{origin}:{line}: {}", excerpt(&cause.to_string(), LONGEST_MESSAGE)))
}

/// The start of a user's text, fit for a message.
pub fn excerpt(text: &str, most_chars: usize) -> String {
    printable(&shortened(text, most_chars))
}

fn cannot_read(path: &Path, cause: &io::Error) -> anyhow::Error {
    Exit::Input.because(format!("cannot read {}: {cause}", name(path)))
}

fn open_within(path: &Path, limit_mib: u64) -> io::Result<impl Read + use<>> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        check_size(file.metadata()?.len(), limit_mib)?;
        Box::new(file)
    };
    let mut bytes = BufReader::with_capacity(CHUNK, source);
    let is_packed = bytes.fill_buf()?.starts_with(&GZIP_MAGIC);
    let bytes: Box<dyn Read> = if is_packed { Box::new(Unpacked::new(bytes)) } else { Box::new(bytes) };
    Ok(Bounded { text: decode(bytes), limit_mib, size: 0, open_line: 0, is_json: false })
}

/// Drops a byte order mark, and reads UTF-16 that has one. Bytes that are not text become U+FFFD.
pub fn decode(bytes: impl Read) -> impl BufRead {
    let mut builder = DecodeReaderBytesBuilder::new();
    BufReader::new(builder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes))
}

fn check_size(bytes: u64, limit_mib: u64) -> io::Result<()> {
    if bytes <= limit_mib << 20 {
        return Ok(());
    }
    let limit = if limit_mib < 1024 { format!("{limit_mib} MiB") } else { format!("{} GiB", limit_mib >> 10) };
    Err(io::Error::other(format!("it is larger than the limit of {limit}")))
}

fn check_line(bytes: usize) -> io::Result<()> {
    if bytes <= LONGEST_LINE_MIB << 20 {
        return Ok(());
    }
    Err(io::Error::other(format!("a line is longer than the limit of {LONGEST_LINE_MIB} MiB")))
}

/// An object, or a list of them. A shell's prompt may start with a bracket too.
pub fn starts_as_json(opening: &[u8]) -> bool {
    let opening = opening.trim_ascii_start();
    opening.strip_prefix(b"[").map_or(opening, <[u8]>::trim_ascii_start).starts_with(b"{")
}

struct Unpacked<R> {
    /// `Take` counts the packed bytes.
    decoder: MultiGzDecoder<Take<R>>,
    size: u64,
}

impl<R: BufRead> Unpacked<R> {
    fn new(packed: R) -> Self {
        Self { decoder: MultiGzDecoder::new(packed.take(u64::MAX)), size: 0 }
    }
}

impl<R: BufRead> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.decoder.read(buffer);
        let length =
            read.map_err(|cause| io::Error::new(cause.kind(), format!("cannot unpack it as gzip: {cause}")))?;
        self.size += length as u64;
        let packed_size = u64::MAX - self.decoder.get_ref().limit();
        if self.size > HARMLESS_BYTES.max(packed_size * MOST_EXPANSION) {
            let cause =
                format!("it unpacks to more than the limit of {MOST_EXPANSION} times its size; gunzip it first");
            return Err(io::Error::other(cause));
        }
        Ok(length)
    }
}

/// Counts as it goes, because a pipe or a packed file has no length to ask for.
struct Bounded<R> {
    text: R,
    limit_mib: u64,
    size: u64,
    /// The bytes since the last line end.
    open_line: usize,
    /// A document of any size may be one line.
    is_json: bool,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        self.is_json |= self.size == 0 && starts_as_json(&buffer[..length]);
        self.size += length as u64;
        check_size(self.size, self.limit_mib)?;
        if self.is_json {
            return Ok(length);
        }
        let last_end = memrchr2(b'\n', b'\r', &buffer[..length]);
        self.open_line = last_end.map_or(self.open_line + length, |at| length - at - 1);
        check_line(self.open_line).map(|()| length)
    }
}

/// The numbered lines of what `open` yields, read in place.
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
        let mut lines = Lines::new(b"a\n".chain(io::repeat(b'\r')), "file");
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
