//! What a run has sent to its batch system, and which of its workers each node has been. Every process of the run
//! appends to the one file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::labels::ArrayName;
use super::system::Array;
use crate::engine::model::format::Format;
use crate::engine::model::{JobId, Time, WorkerId};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Written before the batch system is asked.
    Sending {
        replay: u32,
        first: JobId,
        count: u32,
        at: Time,
    },
    Accepted {
        replay: u32,
        first: JobId,
        number: u64,
    },
    Joined {
        node: String,
        worker: WorkerId,
        since: Time,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Sent {
    pub count: u32,
    pub at: Time,
    /// The batch system's id, once it is known to have accepted the jobs.
    pub number: Option<u64>,
}

pub struct SubmitLog {
    path: PathBuf,
    bytes_read: u64,
    sent: BTreeMap<(u32, JobId), Sent>,
    /// For each node, in order.
    workers: BTreeMap<String, Vec<(Time, WorkerId)>>,
}

impl SubmitLog {
    pub fn at(path: PathBuf) -> Self {
        Self { path, bytes_read: 0, sent: BTreeMap::new(), workers: BTreeMap::new() }
    }

    fn open(&self) -> io::Result<File> {
        File::options().create(true).append(true).read(true).open(&self.path)
    }

    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        // The first newline ends whatever a failed write has left.
        let line = [&b"\n"[..], &serde_json::to_vec(&Format::SubmitLog.stamp(entry))?, b"\n"].concat();
        let written = self.open().and_then(|mut file| file.write_all(&line));
        written.with_context(|| format!("cannot write {}", self.path.display()))?;
        self.catch_up()
    }

    pub fn catch_up(&mut self) -> Result<()> {
        let mut added = Vec::new();
        let read = self.open().and_then(|mut file| {
            file.seek(SeekFrom::Start(self.bytes_read))?;
            file.read_to_end(&mut added)
        });
        read.with_context(|| format!("cannot read {}", self.path.display()))?;
        for line in added.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            self.bytes_read += line.len() as u64;
            Format::SubmitLog.check_json(line, self.path.display())?;
            match Format::SubmitLog.read(line) {
                Some(Entry::Sending { replay, first, count, at }) => {
                    self.sent.entry((replay, first)).or_insert(Sent { count, at, number: None });
                }
                Some(Entry::Accepted { replay, first, number }) => {
                    self.sent.entry((replay, first)).and_modify(|sent| sent.number = sent.number.or(Some(number)));
                }
                Some(Entry::Joined { node, worker, since }) => {
                    self.workers.entry(node).or_default().push((since, worker))
                }
                None => {}
            }
        }
        Ok(())
    }

    pub fn sent(&self, name: &ArrayName) -> Option<Sent> {
        self.sent.get(&(name.replay, name.first)).copied()
    }

    pub fn all_sent(&self) -> impl Iterator<Item = &Sent> {
        self.sent.values()
    }

    /// Each with the time at which it was first sent.
    pub fn accepted(&self, run: &str) -> Vec<(Array, Time)> {
        let array = |(&(replay, first), sent): (&(u32, JobId), &Sent)| {
            let name = ArrayName { run: run.to_owned(), replay, first };
            Some((Array { name, count: sent.count, number: sent.number? }, sent.at))
        };
        self.sent.iter().filter_map(array).collect()
    }

    /// The workers that the node has been, in order, and since when.
    pub fn workers(&self, node: &str) -> &[(Time, WorkerId)] {
        self.workers.get(node).map_or(&[], Vec::as_slice)
    }
}
