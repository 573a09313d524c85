//! Opens users' text files. The decoder drops a byte order mark and reads UTF-16 that has one.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::exit::{Exit, OrExit};

/// Yields valid UTF-8; bytes that are not text become U+FFFD.
pub fn decode<R: Read>(bytes: R) -> impl BufRead {
    let decoder = DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes);
    BufReader::with_capacity(1 << 16, decoder)
}

pub fn open(path: &Path) -> Result<impl BufRead + use<>> {
    File::open(path).map(decode).with_context(|| format!("cannot read {}", path.display())).or_exit(Exit::Input)
}

/// The whole file, refused if it is longer than `limit_mib`.
pub fn read(path: &Path, limit_mib: u64) -> Result<String> {
    let limit = limit_mib << 20;
    let too_large = || Exit::Input.because(format!("{} is larger than the limit of {limit_mib} MiB", path.display()));
    if path.metadata().is_ok_and(|file| file.len() > limit) {
        return Err(too_large());
    }
    // A pipe has no length to ask for.
    let mut text = Vec::new();
    let read = open(path)?.take(limit + 1).read_to_end(&mut text);
    if read.with_context(|| format!("cannot read {}", path.display())).or_exit(Exit::Input)? as u64 > limit {
        return Err(too_large());
    }
    Ok(String::from_utf8(text)?)
}
