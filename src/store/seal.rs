//! The length and checksum of each event log. Numbering shows a line that is missing, but not a tail or an altered line.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::CrcReader;
use serde::{Deserialize, Serialize};

use super::document;
use crate::engine::model::format::TooNew;

const FILE: &str = "seal.json";

#[derive(Default, Serialize, Deserialize)]
struct Seal {
    logs: BTreeMap<String, Digest>,
}

/// Of a log's first bytes. Logs only grow, so it holds from then on.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Digest {
    bytes: u64,
    crc32: u32,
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

/// A log that no longer matches keeps its old entry, so that sealing again hides nothing.
pub fn extend(folder: &Path, events: &Path) -> Result<()> {
    let lock = File::create(folder.join("seal.lock"))?;
    lock.lock()?;
    let mut seal: Seal = document::read(&folder.join(FILE))?.unwrap_or_default();
    for entry in fs::read_dir(events).with_context(|| format!("cannot read {}", events.display()))? {
        let entry = entry?;
        let (name, length) = (entry.file_name().to_string_lossy().into_owned(), entry.metadata()?.len());
        let known = seal.logs.get(&name).copied().unwrap_or_default();
        if name.ends_with(".jsonl") && length > known.bytes && Digest::of(&entry.path(), known.bytes)? == known {
            seal.logs.insert(name, Digest::of(&entry.path(), length)?);
        }
    }
    document::write(&folder.join(FILE), &seal)
}

/// What has happened to the logs since they were sealed.
pub fn breaches(folder: &Path, events: &Path, is_required: bool) -> Result<Vec<String>> {
    let seal = match document::read::<Seal>(&folder.join(FILE)) {
        Ok(Some(seal)) => seal,
        Ok(None) => return Ok(Vec::from_iter(is_required.then(|| format!("{FILE} is missing")))),
        Err(error) if error.is::<TooNew>() => return Err(error),
        Err(_) => return Ok(vec![format!("{FILE} cannot be read")]),
    };
    let mut breaches = Vec::new();
    for (name, sealed) in seal.logs {
        match Digest::of(&events.join(&name), sealed.bytes)? {
            now if now == sealed => {}
            now if now.bytes < sealed.bytes => {
                breaches.push(format!("events/{name} has {} of the {} bytes that it had", now.bytes, sealed.bytes));
            }
            _ => breaches.push(format!("events/{name} has been altered")),
        }
    }
    Ok(breaches)
}
