//! Writes event logs: JSON Lines, one writer to a file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::model::event::{Event, EventSink};
use crate::model::{FORMAT, Time};

/// One line of a log. `source` and `seq` identify it, so a reader can drop copies.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record<'a> {
    pub format: u32,
    #[serde(borrow)]
    pub source: Cow<'a, str>,
    pub seq: u64,
    pub at: Time,
    /// Absent for events of the pool, which outlives replays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<u32>,
    pub event: Event,
}

fn create(dir: &Path, source: &str) -> Result<(File, PathBuf)> {
    let path = dir.join(format!("{source}.jsonl"));
    let file = File::options().append(true).create_new(true).open(&path);
    Ok((file.with_context(|| format!("cannot write {}", path.display()))?, path))
}

/// A live process's log. Every event reaches the operating system at once, and so survives SIGKILL.
pub struct EventLog {
    source: String,
    path: PathBuf,
    state: Mutex<LogState>,
}

struct LogState {
    file: File,
    next_seq: u64,
    /// A failed write may have left half a line, which the next must not join.
    torn: bool,
}

impl EventLog {
    /// `source` must be new to the run.
    pub fn create(dir: &Path, source: String) -> Result<Self> {
        let (file, path) = create(dir, &source)?;
        Ok(Self { source, path, state: Mutex::new(LogState { file, next_seq: 0, torn: false }) })
    }

    /// Returns the line that it wrote.
    pub fn append(&self, at: Time, replay: Option<u32>, event: Event) -> Result<Vec<u8>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let record =
            Record { format: FORMAT, source: Cow::Borrowed(&self.source), seq: state.next_seq, at, replay, event };
        let mut line = serde_json::to_vec(&record)?;
        line.push(b'\n');
        state.next_seq += 1;
        self.write(&mut state, &line)?;
        Ok(line)
    }

    /// Keeps whole lines of other processes' logs as they are.
    pub fn append_copies(&self, lines: &[u8]) -> Result<()> {
        self.write(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner), lines)
    }

    fn write(&self, state: &mut LogState, lines: &[u8]) -> Result<()> {
        let start = if state.torn { &b"\n"[..] } else { &[] };
        let written = state.file.write_all(start).and_then(|()| state.file.write_all(lines));
        state.torn = written.is_err();
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Makes what was written survive a power cut too.
    pub fn sync(&self) -> Result<()> {
        let file = self.state.lock().unwrap_or_else(PoisonError::into_inner).file.try_clone()?;
        file.sync_data().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// A buffered log, for a run that is produced in one go.
pub struct EventFile {
    source: String,
    path: PathBuf,
    file: BufWriter<File>,
    next_seq: u64,
    first_error: Option<io::Error>,
}

impl EventFile {
    pub(super) fn create(dir: &Path, source: &str) -> Result<Self> {
        let (file, path) = create(dir, source)?;
        let file = BufWriter::with_capacity(1 << 16, file);
        Ok(Self { source: source.to_owned(), path, file, next_seq: 0, first_error: None })
    }

    pub(super) fn finish(mut self) -> Result<()> {
        let written = self.first_error.take().map_or_else(|| self.file.flush(), Err);
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl EventSink for EventFile {
    fn record(&mut self, at: Time, event: Event) {
        if self.first_error.is_some() {
            return;
        }
        let record =
            Record { format: FORMAT, source: Cow::Borrowed(&self.source), seq: self.next_seq, at, replay: None, event };
        self.next_seq += 1;
        let written = serde_json::to_writer(&mut self.file, &record).map_err(io::Error::from);
        self.first_error = written.and_then(|()| self.file.write_all(b"\n")).err();
    }
}
