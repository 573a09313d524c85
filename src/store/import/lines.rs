//! Finds log files, streams their lines, and counts those that cannot be read.

use std::fs::{self, File};
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;

use crate::exit::{Exit, OrExit};
use crate::render::summary::counted;
use crate::textfile;

const LONGEST_LINE: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct LineReader {
    unreadable: u64,
    first_unreadable: Option<(PathBuf, u64, String)>,
}

/// The files in a folder and below it, by name, without hidden ones. A file stands for itself.
pub(super) fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut files = Vec::new();
    for entry in entries.with_context(|| format!("cannot read {}", path.display())).or_exit(Exit::Input)? {
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        // A link to a folder may lead in a circle, and a pipe may never end.
        if entry.file_type()?.is_dir() || entry.path().is_file() {
            files.extend(files_in(&entry.path())?);
        }
    }
    files.sort();
    Ok(files)
}

impl LineReader {
    /// Gives `visit` each line that is not blank; it returns whether it could read the line.
    pub fn read(&mut self, path: &Path, mut visit: impl FnMut(&str) -> bool) -> Result<()> {
        let cannot_read = || format!("cannot read {}", path.display());
        let file = File::open(path).with_context(cannot_read).or_exit(Exit::Input)?;
        let is_gzipped = path.extension().is_some_and(|extension| extension == "gz");
        let bytes: Box<dyn Read> = if is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let (mut text, mut line) = (textfile::decode(bytes), Vec::new());
        for number in 1.. {
            line.clear();
            let length = (&mut text).take(LONGEST_LINE).read_until(b'\n', &mut line);
            match length.with_context(cannot_read).or_exit(Exit::Input)? as u64 {
                0 => break,
                LONGEST_LINE => {
                    let cause = format!("{}: line {number} is longer than the limit of 16 MiB", path.display());
                    return Err(Exit::Input.because(cause));
                }
                _ => {}
            }
            let line = str::from_utf8(&line)?.trim();
            if line.contains('\r') && number == 1 {
                let cause = "its lines end in a carriage return alone; save it with Unix or Windows line ends";
                return Err(Exit::Input.because(format!("{}: {cause}", cannot_read())));
            }
            if !line.is_empty() && !visit(line) {
                self.unreadable += 1;
                self.first_unreadable.get_or_insert_with(|| (path.to_owned(), number, line.to_owned()));
            }
        }
        Ok(())
    }

    /// Where the first unreadable line is, and its text.
    pub fn first_unreadable(&self) -> Option<(String, &str)> {
        self.first_unreadable
            .as_ref()
            .map(|(path, number, text)| (format!("{} line {number}", path.display()), &**text))
    }

    pub fn notice(&self) -> Option<String> {
        let (place, _) = self.first_unreadable()?;
        Some(format!("Skipped {}, starting at {place}", counted(self.unreadable, "truncated or unreadable line")))
    }
}
