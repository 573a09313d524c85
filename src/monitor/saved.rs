//! Reads saved output of Slurm's commands, which stands in for a cluster.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;

use crate::engine::model::wording::counted;
use crate::hpc::slurm::sdiag::Diagnostics;
use crate::hpc::slurm::sinfo::Node;
use crate::hpc::slurm::squeue::QueuedJob;
use crate::hpc::slurm::{Listed, sdiag, sinfo, squeue};
use crate::sys::exit::{Exit, OrExit};
use crate::sys::{memory, textfile};

/// squeue prints about 120 MiB for a million jobs.
const LARGEST_SAVED_MIB: u64 = 256;
/// A job or a node, in a list that may have doubled its room.
const BYTES_PER_LINE: u64 = 500;

pub struct Saved<T> {
    pub rows: Vec<T>,
    /// About the lines that could not be read.
    pub warning: Option<String>,
}

pub fn diagnostics(path: &Path, zone: &TimeZone) -> Result<Diagnostics> {
    read(path, "sdiag", |text| sdiag::parse(text, zone))
}

pub fn jobs(path: &Path, zone: &TimeZone) -> Result<Saved<QueuedJob>> {
    listing(path, "squeue", |text| squeue::parse(text, zone))
}

pub fn nodes(path: &Path) -> Result<Saved<Node>> {
    listing(path, "sinfo", sinfo::parse)
}

fn read<T>(path: &Path, program: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let text = textfile::read(path, LARGEST_SAVED_MIB)?.replace("\r\n", "\n");
    let text = if text.contains('\r') { text.replace('\r', "\n") } else { text };
    memory::require(text.lines().count() as u64 * BYTES_PER_LINE, format_args!("reading {}", textfile::name(path)))?;
    let parsed = parse(&text);
    parsed.with_context(|| format!("cannot read {} as {program} output", path.display())).or_exit(Exit::Input)
}

fn listing<T>(path: &Path, program: &str, parse: impl FnOnce(&str) -> Result<Listed<T>>) -> Result<Saved<T>> {
    let Listed { rows, bad_lines } = read(path, program, parse)?;
    let Some(first) = bad_lines.first() else { return Ok(Saved { rows, warning: None }) };
    let lines = counted(bad_lines.len() as u64, "unreadable line");
    if rows.is_empty() {
        let cause = format!("{lines} from line {first} on, and no other; is a column missing?");
        return Err(Exit::Input.because(format!("cannot read {} as {program} output: {cause}", path.display())));
    }
    Ok(Saved { rows, warning: Some(format!("{}: {lines} skipped, from line {first} on", path.display())) })
}
