//! The one way to read a user's text file: plain or gzipped, within limits, whole or line by line.

pub mod dates;
mod lines;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::Path;

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use memchr::memrchr2;

pub use self::lines::Lines;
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

/// The same in pieces, each of whole lines.
pub fn read_in_pieces(path: &Path, limit_mib: u64, mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let fail = |cause: io::Error| cannot_read(path, &cause);
    let (mut text, mut buffer) = (open_within(path, limit_mib).map_err(fail)?, Vec::new());
    loop {
        let searched = buffer.len().saturating_sub(1);
        let is_over = text.by_ref().take(CHUNK as u64).read_to_end(&mut buffer).map_err(fail)? == 0;
        // A CR that comes last may be half of a CRLF.
        let fresh = &buffer[searched..];
        let last_end = memrchr2(b'\n', b'\r', fresh.strip_suffix(b"\r").unwrap_or(fresh));
        let length = if is_over { buffer.len() } else { last_end.map_or(0, |at| searched + at + 1) };
        take(str::from_utf8(&buffer[..length])?)?;
        buffer.drain(..length);
        if is_over {
            return Ok(());
        }
    }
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
