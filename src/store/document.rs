//! Small JSON files that carry a format number and are replaced in one step.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::exit::Exit;
use crate::model::FORMAT;

/// Puts `format` before the fields of `content`.
#[derive(Serialize)]
pub struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

impl<T> Versioned<T> {
    pub fn new(content: T) -> Self {
        Self { format: FORMAT, content }
    }
}

#[derive(Deserialize)]
struct Header {
    format: u32,
}

/// Fails for JSON that a later release wrote, whatever else is in it.
pub fn refuse_newer(json: &[u8], origin: &Path, newest: u32) -> Result<()> {
    match serde_json::from_slice::<Header>(json) {
        Ok(Header { format }) if format > newest => Err(Exit::Input.because(format!(
            "{} has format {format}, and this epumgmt reads formats up to {newest}; upgrade epumgmt",
            origin.display()
        ))),
        _ => Ok(()),
    }
}

/// Readable by its owner alone, and either whole or absent after a crash.
pub fn write_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write<T: Serialize>(path: &Path, content: &T) -> Result<()> {
    write_bytes(path, &serde_json::to_vec_pretty(&Versioned::new(content))?)
}

/// `None` if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_up_to(path, FORMAT)
}

pub fn read_up_to<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<Option<T>> {
    let json = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    refuse_newer(&json, path, newest)?;
    serde_json::from_slice(&json)
        .map(Some)
        .map_err(|error| Exit::Input.because(format!("{} is damaged: {error}", path.display())))
}
