//! Writes event logs: JSON Lines, one writer to a file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::engine::model::Time;
use crate::engine::model::event::{Event, EventSink};

/// Follows a worker's name in that of the log of what its output said, which is on the same clock.
pub const TRANSCRIPT_SUFFIX: &str = "-output";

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

impl<'a> Record<'a> {
    pub fn new(source: &'a str, seq: u64, at: Time, replay: Option<u32>, event: Event) -> Self {
        Self { format: event.format(), source: Cow::Borrowed(source), seq, at, replay, event }
    }

    pub fn to_line(&self) -> Result<Vec<u8>> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        Ok(line)
    }
}

fn create(path: &Path) -> io::Result<File> {
    File::options().append(true).create_new(true).open(path)
}

/// A live process's log. Every event reaches the operating system at once, and so survives SIGKILL.
pub struct EventLog {
    source: String,
    path: PathBuf,
    state: Mutex<LogState>,
}

#[derive(Default)]
struct LogState {
    /// Made for the first event, so that a command that only looks leaves nothing behind.
    file: Option<File>,
    next_seq: u64,
    /// A failed write may have left half a line, which the next must not join.
    torn: bool,
}

impl EventLog {
    /// `source` must be new to the run.
    pub fn new(dir: &Path, source: String) -> Self {
        Self { path: dir.join(format!("{source}.jsonl")), source, state: Mutex::default() }
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn append(&self, at: Time, replay: Option<u32>, event: Event) -> Result<()> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let line = self.number(&mut state, at, replay, event)?;
        self.write(&mut state, &line)
    }

    /// The next line of this log, for `append_lines`. Readers skip one that is written twice.
    pub fn line(&self, at: Time, replay: Option<u32>, event: Event) -> Result<Vec<u8>> {
        self.number(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner), at, replay, event)
    }

    fn number(&self, state: &mut LogState, at: Time, replay: Option<u32>, event: Event) -> Result<Vec<u8>> {
        state.next_seq += 1;
        Record::new(&self.source, state.next_seq - 1, at, replay, event).to_line()
    }

    /// For whole lines that were numbered elsewhere.
    pub fn append_lines(&self, lines: &[u8]) -> Result<()> {
        self.write(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner), lines)
    }

    fn write(&self, state: &mut LogState, lines: &[u8]) -> Result<()> {
        let mut write = || {
            let file = match &mut state.file {
                Some(file) => file,
                none => none.insert(create(&self.path)?),
            };
            file.write_all(if state.torn { b"\n" } else { b"" })?;
            file.write_all(lines)
        };
        let written = write();
        state.torn = written.is_err();
        written.with_context(|| format!("cannot write {}", self.path.display()))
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
        let path = dir.join(format!("{source}.jsonl"));
        let file = create(&path).with_context(|| format!("cannot write {}", path.display()))?;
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
        let record = Record::new(&self.source, self.next_seq, at, None, event);
        self.next_seq += 1;
        let written = serde_json::to_writer(&mut self.file, &record).map_err(io::Error::from);
        self.first_error = written.and_then(|()| self.file.write_all(b"\n")).err();
    }
}
