//! The length and checksum of each event log. Numbering shows a line that is missing, but not a tail or an altered line.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::CrcReader;
use serde::{Deserialize, Serialize};

use super::document;
use crate::engine::model::format::TooNew;

const FILE: &str = "seal.json";

#[derive(Default, Serialize, Deserialize)]
struct Seal {
    /// By their paths in the run's folder.
    files: BTreeMap<String, Digest>,
}

/// Of a log's first bytes. Logs only grow, so it holds from then on.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Digest {
    pub bytes: u64,
    pub crc32: u32,
}

impl Digest {
    fn of(log: &Path, most: u64) -> Result<Self> {
        let read = || {
            let mut reader = CrcReader::new(File::open(log)?.take(most));
            let bytes = io::copy(&mut io::BufReader::with_capacity(1 << 16, &mut reader), &mut io::sink())?;
            io::Result::Ok(Self { bytes, crc32: reader.crc().sum() })
        };
        match read() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            other => other.with_context(|| format!("cannot read {}", log.display())),
        }
    }
}

pub fn begin(folder: &Path) -> Result<()> {
    document::write(&folder.join(FILE), &Seal::default())
}

/// Sealing again hides nothing: a file that no longer matches keeps its old entry, and a seal that is gone stays so.
pub fn extend(folder: &Path, is_required: bool) -> Result<()> {
    let lock = File::create(folder.join("seal.lock"))?;
    lock.lock()?;
    let Some(mut seal) = document::read(&folder.join(FILE))?.or_else(|| (!is_required).then(Seal::default)) else {
        return Ok(());
    };
    for name in evidence(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let (path, known) = (folder.join(&name), seal.files.get(&name).copied().unwrap_or_default());
        let length = path.metadata()?.len();
        if length > known.bytes && Digest::of(&path, known.bytes)? == known {
            seal.files.insert(name, Digest::of(&path, length)?);
        }
    }
    document::write(&folder.join(FILE), &seal)
}

/// The logs, and the second 0 that their times are counted from.
fn evidence(folder: &Path) -> io::Result<Vec<String>> {
    let logs = fs::read_dir(folder.join("events"))?.map(|log| Ok(format!("events/{}", log?.file_name().display())));
    let mut files = logs.collect::<io::Result<Vec<String>>>()?;
    files.retain(|name| name.ends_with(".jsonl"));
    files.extend(
        (1..).map(|number| format!("replays/{number}/replay.json")).take_while(|name| folder.join(name).exists()),
    );
    Ok(files)
}

/// What has happened to the logs since they were sealed. `known` has those that were just read.
pub(super) fn breaches(folder: &Path, is_required: bool, known: &BTreeMap<PathBuf, Digest>) -> Result<Vec<String>> {
    let seal = match document::read::<Seal>(&folder.join(FILE)) {
        Ok(Some(seal)) => seal,
        Ok(None) => return Ok(Vec::from_iter(is_required.then(|| format!("{FILE} is missing")))),
        Err(error) if error.is::<TooNew>() => return Err(error),
        Err(_) => return Ok(vec![format!("{FILE} cannot be read")]),
    };
    let mut breaches = Vec::new();
    for (name, sealed) in seal.files {
        let log = folder.join(&name);
        if known.get(&log) == Some(&sealed) {
            continue;
        }
        match Digest::of(&log, sealed.bytes)? {
            now if now == sealed => {}
            now if now.bytes < sealed.bytes => {
                breaches.push(format!("{name} has {} of the {} bytes that it had", now.bytes, sealed.bytes));
            }
            _ => breaches.push(format!("{name} has been altered")),
        }
    }
    Ok(breaches)
}
