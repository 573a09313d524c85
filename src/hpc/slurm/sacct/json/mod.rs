//! Streams the jobs of `sacct --json`, holding one at a time.

mod job;

use std::io::{BufRead, BufReader, Chain, Cursor, Read};

use anyhow::Result;

use super::attempt::{Attempt, Names};
use super::faults::{Fault, Faults};
use crate::sys::exit::Exit;
use crate::sys::textfile::{Lines, error_at, excerpt, starts_as_json};

/// A step takes about 10 KiB.
const LARGEST_JOB_MIB: usize = 256;
const LIST: &[u8] = b"jobs";

/// Whether the start of a file is that of sacct's JSON, and not of some other.
pub fn is_json(opening: &str) -> bool {
    starts_as_json(opening.as_bytes())
        && ["\"jobs\"", "\"job_id\"", "\"Slurm\"", "\"slurm\""].iter().any(|key| opening.contains(key))
}

/// Follows the brackets and strings of JSON, to find the objects in the list `jobs`, or in a list that is all there is.
#[derive(Default)]
struct Outline {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The start of the last string that lay directly in the document.
    key: Vec<u8>,
    /// The depth of the list's items, while within it.
    list_depth: Option<usize>,
    saw_list: bool,
    in_job: bool,
    line: u64,
    job_line: u64,
}

impl Outline {
    /// Adds the bytes of a job to `job`. Gives how many bytes were read, if the job ended in them.
    fn follow(&mut self, bytes: &[u8], job: &mut Vec<u8>) -> Option<usize> {
        let mut start = 0;
        for (at, &byte) in bytes.iter().enumerate() {
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
                if self.depth == 1 && self.in_string && self.key.len() <= LIST.len() {
                    self.key.push(byte);
                }
                continue;
            }
            match byte {
                b'\n' => self.line += 1,
                b'"' if self.depth > 0 => {
                    self.in_string = true;
                    self.key.clear();
                }
                b'{' | b'[' => {
                    if self.list_depth == Some(self.depth) {
                        (self.in_job, self.job_line, start) = (true, self.line, at);
                    } else if byte == b'[' && (self.depth == 0 || self.depth == 1 && self.key == LIST) {
                        (self.list_depth, self.saw_list) = (Some(self.depth + 1), true);
                    }
                    self.depth += 1;
                }
                b'}' | b']' if self.depth > 0 => {
                    self.list_depth = self.list_depth.filter(|depth| *depth < self.depth);
                    self.depth -= 1;
                    if self.list_depth == Some(self.depth) {
                        self.in_job = false;
                        job.extend(&bytes[start..=at]);
                        return Some(at + 1);
                    }
                }
                _ => {}
            }
        }
        if self.in_job {
            job.extend(&bytes[start..]);
        }
        None
    }
}

/// One document, or several that were joined.
pub struct Document<R> {
    text: BufReader<Chain<Cursor<Vec<u8>>, R>>,
    origin: String,
    outline: Outline,
    job: Vec<u8>,
    names: Names,
}

impl<R: Read> Document<R> {
    pub fn new(lines: Lines<R>) -> Self {
        let (origin, outline) = (lines.origin().to_owned(), Outline { line: lines.number() + 1, ..Outline::default() });
        let text = BufReader::with_capacity(1 << 16, lines.into_rest());
        Self { text, origin, outline, job: Vec::new(), names: Names::default() }
    }

    /// The next attempt, and its line number.
    pub fn next(&mut self, faults: &mut Faults) -> Result<Option<(Attempt, u64)>> {
        while self.read_job()? {
            let line = self.outline.job_line;
            match job::read(&self.job, &mut self.names) {
                Ok(attempt) => return Ok(Some((attempt, line))),
                Err(cause) => {
                    faults.add(Fault::Record, line, || excerpt(&cause, 200));
                    faults.lose_job(line);
                }
            }
        }
        let cause = match self.outline {
            Outline { depth: 1.., .. } => "its JSON is cut short; save it again",
            Outline { saw_list: false, .. } => "it is JSON without the list `jobs` that sacct --json prints",
            _ => return Ok(None),
        };
        Err(Exit::Input.because(format!("cannot read {} as sacct output: {cause}", self.origin)))
    }

    fn read_job(&mut self) -> Result<bool> {
        self.job.clear();
        loop {
            let bytes = self.text.fill_buf().map_err(|cause| error_at(&self.origin, self.outline.line, cause))?;
            let (length, end) = (bytes.len(), self.outline.follow(bytes, &mut self.job));
            self.text.consume(end.unwrap_or(length));
            if self.job.len() > LARGEST_JOB_MIB << 20 {
                let cause = format!("a job is larger than the limit of {LARGEST_JOB_MIB} MiB; run sacct with -P");
                return Err(error_at(&self.origin, self.outline.job_line, cause));
            } else if length == 0 || end.is_some() {
                return Ok(end.is_some());
            }
        }
    }
}
