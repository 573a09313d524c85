//! Reads a folder of event logs, and then what has been added since. Each event is seen once.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::CrcReader;
use rustc_hash::{FxHashMap, FxHashSet};

use super::event_log::Record;
use super::seal::Digest;
use super::usual_lines;
use crate::engine::model::format::Format;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::counted;

/// The sequence numbers seen from one source: all below `next`, and a few that came early.
#[derive(Default)]
struct Seen {
    next: u64,
    early: FxHashSet<u64>,
    /// Whether its own log is here, and not only what a broker passed on.
    has_own_log: bool,
}

impl Seen {
    fn is_new(&mut self, seq: u64) -> bool {
        if seq != self.next {
            return seq > self.next && self.early.insert(seq);
        }
        self.next += 1;
        while !self.early.is_empty() && self.early.remove(&self.next) {
            self.next += 1;
        }
        true
    }

    /// Someone else's worker may be older than the run, which then never heard its first events.
    fn missing(&self) -> u64 {
        let (Some(&first), Some(&last)) = (self.early.iter().min(), self.early.iter().max()) else { return 0 };
        let from = if self.next == 0 && !self.has_own_log { first } else { self.next };
        (last - from) - (self.early.len() as u64 - 1)
    }
}

pub struct LogReader {
    dir: PathBuf,
    bytes_read: BTreeMap<PathBuf, u64>,
    digests: BTreeMap<PathBuf, Digest>,
    sources: FxHashMap<String, Seen>,
    damaged_lines: u64,
    is_torn: bool,
}

impl LogReader {
    pub fn new(dir: PathBuf) -> Self {
        let (bytes_read, digests, sources) = Default::default();
        Self { dir, bytes_read, digests, sources, damaged_lines: 0, is_torn: false }
    }

    /// Of each log as it was first read, which spares a check of the seal another reading.
    pub(super) fn digests(&self) -> &BTreeMap<PathBuf, Digest> {
        &self.digests
    }

    /// Whole lines that were not events. A last line without its newline is normal after a kill, and is not counted.
    pub fn damaged_lines(&self) -> u64 {
        self.damaged_lines
    }

    /// What shows that the logs lack events. `may_be_torn` is for those whose writers can be killed.
    pub fn damage(&self, may_be_torn: bool) -> Vec<String> {
        let gaps = self.sources.iter().map(|(source, seen)| (source, seen.missing())).filter(|(_, count)| *count > 0);
        let mut damage: Vec<String> =
            gaps.map(|(source, count)| format!("the log of {source} lacks {}", counted(count, "event"))).collect();
        damage.shared_sort();
        let damaged = self.damaged_lines + u64::from(self.is_torn && !may_be_torn);
        damage.extend((damaged > 0).then(|| format!("the event logs have {}", counted(damaged, "damaged line"))));
        damage
    }

    pub fn read_new(&mut self, mut visit: impl FnMut(Record<'_>)) -> Result<()> {
        let mut grown = Vec::new();
        for entry in fs::read_dir(&self.dir).with_context(|| format!("cannot read {}", self.dir.display()))? {
            let entry = entry?;
            let path = entry.path();
            let known = self.bytes_read.get(&path).copied().unwrap_or(0);
            if path.extension().is_some_and(|extension| extension == "jsonl") && entry.metadata()?.len() > known {
                grown.push((path, known));
            }
        }
        grown.shared_sort();
        for (path, known) in grown {
            let added =
                self.read_from(&path, known, &mut visit).with_context(|| format!("cannot read {}", path.display()))?;
            self.bytes_read.insert(path, known + added);
        }
        Ok(())
    }

    fn read_from(&mut self, path: &Path, start: u64, visit: &mut impl FnMut(Record<'_>)) -> Result<u64> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start))?;
        let mut file = BufReader::with_capacity(1 << 16, CrcReader::new(file));
        let (mut line, mut added) = (Vec::new(), 0);
        loop {
            let usual = usual_lines::read(file.buffer()).filter(|(record, _)| record.format <= Format::Event.newest());
            if let Some((record, length)) = usual {
                if self.is_new(&record, path) {
                    visit(record);
                }
                file.consume(length);
                added += length as u64;
                continue;
            }
            if file.read_until(b'\n', &mut line)? == 0 || !line.ends_with(b"\n") {
                break;
            }
            added += line.len() as u64;
            // Checking the text once is faster than letting the JSON parser check each string.
            match str::from_utf8(&line).ok().and_then(|line| serde_json::from_str::<Record<'_>>(line).ok()) {
                Some(record) if record.format <= Format::Event.newest() => {
                    if self.is_new(&record, path) {
                        visit(record);
                    }
                }
                _ => {
                    Format::Event.check_json(&line, path.display())?;
                    self.damaged_lines += u64::from(!line.trim_ascii().is_empty());
                }
            }
            line.clear();
        }
        self.is_torn |= !line.is_empty();
        if start == 0 {
            let digest = Digest { bytes: added + line.len() as u64, crc32: file.get_ref().crc().sum() };
            self.digests.insert(path.to_owned(), digest);
        }
        Ok(added)
    }

    fn is_new(&mut self, record: &Record<'_>, path: &Path) -> bool {
        let seen = match self.sources.get_mut(&*record.source) {
            Some(seen) => seen,
            None => self.sources.entry(record.source.to_string()).or_default(),
        };
        if seen.next == 0 {
            seen.has_own_log |= path.file_stem().is_some_and(|stem| *stem == *record.source);
        }
        seen.is_new(record.seq)
    }
}
