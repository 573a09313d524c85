//! Results go to stdout and everything else to stderr. A reader that closes either early causes no error.

use std::fmt::Display;
use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::engine::model::format::Format;
use crate::engine::model::wording::printable_lines;

pub fn write(content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match content(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write the output"),
    }
}

/// Whether a path on the command line means standard output.
pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

/// To a file, whose folder is made if it is missing, or for `-` to standard output.
pub fn to_path(path: &Path, content: &[u8]) -> Result<()> {
    if is_stdout(path) {
        return write(|out| out.write_all(content));
    }
    let written = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, content));
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub fn line(text: impl Display) -> Result<()> {
    write(|out| writeln!(out, "{text}"))
}

/// One JSON document: `format`, then the fields of `content`.
pub fn json(content: &impl Serialize) -> Result<()> {
    write(|out| {
        // A buffer of its own spares each token a call through `dyn`.
        let mut out = BufWriter::with_capacity(1 << 16, out);
        serde_json::to_writer_pretty(&mut out, &Format::Output.stamp(content))?;
        writeln!(out).and_then(|()| out.flush())
    })
}

pub fn note(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

pub fn warn(text: impl Display) {
    note(format_args!("warning: {}", printable_lines(&text.to_string())));
}
