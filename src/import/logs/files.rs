//! Finds log files, streams their lines, and counts those that cannot be read.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{MOST_RECORDS, RECORDS_BETWEEN_CHECKS};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::counted;
use crate::sys::exit::{Exit, OrExit};
use crate::sys::textfile::Lines;
use crate::sys::{memory, textfile};

/// What an event will take beyond its own record, as measured.
const BYTES_TO_COME: u64 = 300;

#[derive(Default)]
pub(super) struct LogReader {
    /// How many events were held when memory was last asked about.
    checked: usize,
    unreadable: u64,
    first_unreadable: Option<(String, String)>,
    /// Of the unreadable lines that may have told of a job, where the first is and how many there are.
    lost: Option<(String, u64)>,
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
    files.shared_sort();
    Ok(files)
}

/// The lines of every file in `paths`. A file is opened when its turn comes.
pub(super) fn open_all(paths: &[PathBuf]) -> Result<impl Iterator<Item = Result<Lines<impl Read + use<>>>> + use<>> {
    let files = paths.iter().map(|path| files_in(path)).collect::<Result<Vec<_>>>()?.concat();
    Ok(files.into_iter().map(|file| textfile::lines(&file)))
}

impl LogReader {
    /// Gives `visit` each line that is not blank; it returns how many events it now holds, or `None` if it cannot
    /// read the line. `may_be_of_job` then says whether that matters.
    pub fn read(
        &mut self,
        mut lines: Lines<impl Read>,
        may_be_of_job: fn(&str) -> bool,
        mut visit: impl FnMut(&str) -> Option<usize>,
    ) -> Result<()> {
        while lines.advance()? {
            let line = lines.text().trim();
            match visit(line) {
                Some(held @ ..=MOST_RECORDS) => {
                    if held >= self.checked + RECORDS_BETWEEN_CHECKS {
                        memory::require(
                            held as u64 * BYTES_TO_COME,
                            format_args!("importing the first {held} events"),
                        )?;
                        self.checked = held;
                    }
                }
                Some(_) => {
                    let cause =
                        format!("the logs hold more than the limit of {MOST_RECORDS} events; import fewer days");
                    return Err(lines.error(cause));
                }
                None => {
                    self.unreadable += 1;
                    let place = || format!("{} line {}", lines.origin(), lines.number());
                    self.first_unreadable.get_or_insert_with(|| (place(), line.to_owned()));
                    if may_be_of_job(line) && !lines.is_torn() {
                        self.lost.get_or_insert_with(|| (place(), 0)).1 += 1;
                    }
                }
            }
        }
        Ok(())
    }

    /// Where the first unreadable line is, and its text.
    pub fn first_unreadable(&self) -> Option<&(String, String)> {
        self.first_unreadable.as_ref()
    }

    pub fn damage(&self) -> Option<String> {
        let (place, count) = self.lost.as_ref()?;
        Some(format!("the logs may lack jobs: {} could not be read, from {place} on", counted(*count, "record")))
    }

    pub fn notice(&self) -> Option<String> {
        let (place, _) = self.first_unreadable()?;
        Some(format!("Skipped {}, starting at {place}", counted(self.unreadable, "truncated or unreadable line")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_stops_at_the_line_that_passes_the_limit() {
        let log = Lines::new("1\n2\n3\n".as_bytes(), "log");
        let held = |line: &str| Some(MOST_RECORDS - 1 + line.parse::<usize>().ok()?);
        let refusal = LogReader { checked: MOST_RECORDS, ..LogReader::default() }
            .read(log, |_| true, held)
            .unwrap_err()
            .to_string();
        assert!(refusal.contains(":2: the logs hold more than the limit of 50000000 events"), "{refusal}");
    }
}
