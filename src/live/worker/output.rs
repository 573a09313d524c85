//! Keeps what jobs and workers print, within limits. What is beyond them is read and dropped, so no writer notices.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::Path;

use crate::sys::detached::room::{HEAD_BYTES, has_room};

const TAIL_BYTES: usize = 1 << 20;
/// Of all the attempts that share a folder.
const TOTAL_BYTES: u64 = 1 << 30;
const BLOCK: u64 = 4096;
/// Has a byte for each block that was asked for. Appending needs no lock, which a paused job could keep.
const TALLY_FILE: &str = ".blocks";

pub const CUT_NOTICE: &str = "job output was cut: an attempt keeps its first 15 MiB and its last 1 MiB, a machine \
                              1 GiB in all, and a nearly full disk nothing";

pub struct CappedLog {
    /// Absent if not even a note could be kept.
    file: Option<File>,
    tally: Option<File>,
    written: u64,
    granted: u64,
    tail: VecDeque<u8>,
    /// The bytes that came after the head.
    beyond: u64,
    is_finished: bool,
}

impl CappedLog {
    pub fn new(file: File) -> Self {
        Self { file: Some(file), ..Self::nowhere() }
    }

    fn nowhere() -> Self {
        Self { file: None, tally: None, written: 0, granted: 0, tail: VecDeque::new(), beyond: 0, is_finished: false }
    }

    /// A new file, which counts towards the total of `folder`.
    pub fn create(folder: &Path, name: &Path) -> Self {
        let create = || -> io::Result<Self> {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let tally = File::options().create(true).append(true).open(folder.join(TALLY_FILE))?;
            let mut log = Self { tally: Some(tally), ..Self::nowhere() };
            // Even an empty file takes room.
            log.reserve(1)?;
            Ok(Self { file: Some(File::create(path)?), ..log })
        };
        create().unwrap_or_else(|_| Self::nowhere())
    }

    fn reserve(&mut self, length: u64) -> io::Result<()> {
        let blocks = (self.written + length).saturating_sub(self.granted).div_ceil(BLOCK);
        if blocks == 0 {
            return Ok(());
        }
        let mut fits = self.tally.as_ref().or(self.file.as_ref()).is_some_and(has_room);
        if let Some(tally) = self.tally.as_mut().filter(|_| fits) {
            fits = tally.metadata()?.len() * BLOCK < TOTAL_BYTES && {
                tally.write_all(&vec![b'.'; blocks as usize])?;
                tally.stream_position()? * BLOCK <= TOTAL_BYTES
            };
        }
        fits.then(|| self.granted += blocks * BLOCK).ok_or(io::ErrorKind::QuotaExceeded.into())
    }

    fn store(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
        self.reserve(bytes.len() as u64)?;
        self.written += bytes.len() as u64;
        self.file.iter().try_for_each(|mut file| file.write_all(bytes))
    }

    fn note(&self, text: &str) {
        self.file.iter().for_each(|mut file| _ = file.write_all(format!("\n[epumgmt: {text}]\n").as_bytes()));
    }

    pub fn write(&mut self, mut bytes: &[u8]) {
        if self.beyond == 0 {
            let (head, rest) = bytes.split_at(bytes.len().min((HEAD_BYTES - self.written) as usize));
            if self.store(head).is_ok() {
                bytes = rest;
            }
            if !bytes.is_empty() {
                // At once, as this process may be killed before it can add the tail.
                self.note("the output is cut here");
            }
        }
        self.beyond += bytes.len() as u64;
        if !self.is_finished {
            self.tail.extend(bytes);
            self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        }
    }

    /// Adds the tail, and says whether the output was cut.
    pub fn finish(&mut self) -> bool {
        if self.beyond > 0 && !std::mem::replace(&mut self.is_finished, true) {
            let tail = Vec::from(std::mem::take(&mut self.tail));
            let kept = if self.reserve(tail.len() as u64).is_ok() { &tail[..] } else { &[] };
            self.note(&format!("{} bytes are left out", self.beyond - kept.len() as u64));
            _ = self.store(kept);
        }
        self.beyond > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_attempts_of_a_folder_share_its_total() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(TALLY_FILE), vec![b'.'; (TOTAL_BYTES / BLOCK - 2) as usize]).unwrap();
        let attempt = |name: &str, chunks: usize| {
            let mut log = CappedLog::create(folder.path(), name.as_ref());
            (0..chunks).for_each(|_| log.write(&[b'x'; BLOCK as usize]));
            (log.finish(), fs::read_to_string(folder.path().join(name)).ok())
        };
        let block = "x".repeat(BLOCK as usize);
        assert_eq!(attempt("whole", 1), (false, Some(block.clone())));
        let notes = "\n[epumgmt: the output is cut here]\n\n[epumgmt: 8192 bytes are left out]\n";
        assert_eq!(attempt("cut", 3), (true, Some(block + notes)));
        assert_eq!(attempt("none", 1), (true, None));
        assert_eq!(attempt("silent", 0), (false, None));
    }
}
