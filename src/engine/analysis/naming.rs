//! Says which jobs a check or a finding means.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::engine::analysis::history::{History, Job, JobState};
use crate::engine::model::{JobId, Span};

/// A check's detail names this many jobs or ranges of jobs; `export` has them all.
pub const MOST_NAMED: usize = 20;

pub fn abridge(mut items: impl Iterator<Item = String>, separator: &str) -> String {
    let named = items.by_ref().take(MOST_NAMED).collect::<Vec<_>>().join(separator);
    if items.next().is_some() { format!("{named}{separator}and more") } else { named }
}

/// As many as are named, the longest first.
pub fn longest_first(jobs: impl Iterator<Item = (JobId, Span)>) -> Vec<JobId> {
    let mut longest = BTreeSet::new();
    for (job, time) in jobs {
        longest.insert((Reverse(time), job));
        if longest.len() > MOST_NAMED {
            longest.pop_last();
        }
    }
    longest.into_iter().map(|(_, job)| job).collect()
}

/// "job 7", or "jobs 0-4, 7".
pub fn name_jobs(history: &History, wanted: impl Fn(&Job) -> bool) -> String {
    let ids = || history.jobs.iter().filter(|job| wanted(job)).map(|job| job.id);
    let (numbered, mut unnamed) = (history.details.values().all(|detail| detail.label.is_none()), ids().peekable());
    let ranges = std::iter::from_fn(|| {
        let first = unnamed.next()?;
        let mut last = first;
        while let Some(next) = unnamed.next_if(|next| numbered && last.0 + 1 == next.0) {
            last = next;
        }
        Some(if last == first { history.label_of(first) } else { format!("{first}-{last}") })
    });
    format!("{} {}", if ids().take(2).count() == 1 { "job" } else { "jobs" }, abridge(ranges, ", "))
}

/// The jobs, and the first cause that is known of any.
pub fn name_with_cause(history: &History, wanted: impl Fn(&Job) -> bool) -> String {
    let jobs = || history.jobs.iter().filter(|job| wanted(job));
    let first_cause = jobs().find_map(|job| {
        let last = history.attempts_of(job).last().filter(|_| job.state == JobState::Failed);
        let cause =
            history.cause_of(job).map(str::to_owned).or_else(|| Some(format!("exit code {}", last?.exit_code()?)))?;
        let which = if jobs().nth(1).is_none() { String::new() } else { format!("job {}: ", history.label_of(job.id)) };
        Some(format!(" ({which}{cause})"))
    });
    name_jobs(history, &wanted) + &first_cause.unwrap_or_default()
}
