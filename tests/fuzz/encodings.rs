//! The ways in which a text may be saved.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::{Input, write};
use crate::sys::textfile;

const LIMIT_MIB: u64 = 1;

/// Its text, which is the same in pieces, and its lines.
fn read(file: &Path) -> Result<(String, Vec<String>)> {
    let (text, mut joined) = (textfile::read(file, LIMIT_MIB)?, String::new());
    let pieces = textfile::read_in_pieces(file, LIMIT_MIB, |piece| {
        joined += piece;
        Ok(())
    });
    pieces.unwrap();
    assert_eq!(joined, text);
    let (mut reader, mut lines) = (textfile::lines(file)?, Vec::new());
    while reader.advance()? {
        lines.push(reader.text().to_owned());
    }
    Ok((text, lines))
}

fn packed(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes)?;
    Ok(packer.finish()?)
}

/// The input is a file in any of them. What it says must read the same in another.
pub fn encodings(input: Input<'_>) -> Result<()> {
    let original = read(&input.file())?;
    let marked = format!("\u{feff}{}", original.0);
    let (start, rest) = marked.as_bytes().split_at(marked.len() / 2);
    let saved = match input.choose([0, 1, 2, 3]) {
        0 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        1 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        2 => [packed(start)?, packed(rest)?].concat(),
        _ => marked.into_bytes(),
    };
    // A further mark at the start may go either way, and the decoder knows no mark in a file of two bytes.
    if original.0.starts_with(|first| first != '\u{feff}') {
        assert_eq!(read(&write("saved", saved)).unwrap(), original);
    }
    Ok(())
}
