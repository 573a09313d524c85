//! Finds the process in which a worker of the user's runs a job.

use std::fs;

use crate::sys::detached::tree::{self, Process};

/// Of the worker's descendants that have none of their own, the one that the kernel would kill for memory. A pool's
/// idle processes wait on a pipe, and come last.
pub fn of(worker: Vec<Process>) -> Option<Process> {
    let rank = |process: &Process| {
        let read = |file: &str| fs::read_to_string(process.file(file)).unwrap_or_default();
        let resident_pages: Option<u64> = read("statm").split(' ').nth(1).and_then(|pages| pages.parse().ok());
        (!read("wchan").contains("pipe_read"), resident_pages)
    };
    let descendants = tree::family(worker.iter().flat_map(|process| process.children()).collect());
    descendants.into_iter().filter(|process| process.is_running() && process.children().is_empty()).max_by_key(rank)
}
