//! Results go to stdout and everything else to stderr. A reader that closes either early causes no error.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::store::document::Versioned;

pub fn write(content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match content(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write the output"),
    }
}

pub fn line(text: impl Display) -> Result<()> {
    write(|out| writeln!(out, "{text}"))
}

/// One JSON document: `format`, then the fields of `content`.
pub fn json(content: &impl Serialize) -> Result<()> {
    write(|out| {
        serde_json::to_writer_pretty(&mut *out, &Versioned::new(content))?;
        writeln!(out)
    })
}

pub fn note(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}
