//! Small JSON files that carry a format number and are replaced in one step.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::engine::model::format::Format;
use crate::sys::exit::Exit;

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
    write_bytes(path, &serde_json::to_vec_pretty(&Format::RunDocument.stamp(content))?)
}

/// `None` if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_as(path, Format::RunDocument)
}

pub fn read_as<T: DeserializeOwned>(path: &Path, format: Format) -> Result<Option<T>> {
    let json = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    format.check_json(&json, path.display())?;
    serde_json::from_slice(&json)
        .map(Some)
        .map_err(|error| Exit::Input.because(format!("{} is damaged: {error}", path.display())))
}
