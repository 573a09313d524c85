//! Writes figures and pages where the user asks for them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::render::chart::{Figure, Format};

pub(super) fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// In the format that the path's extension names.
pub fn write_figure(figure: &Figure, path: &Path) -> Result<()> {
    write_file(path, &figure.encode(Format::of_path(path)?)?)
}
