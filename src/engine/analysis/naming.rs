//! Says which jobs a check or a finding means.

use crate::engine::analysis::history::{History, Job, JobState};

/// A check's detail names this many jobs or ranges of jobs; `export` has them all.
pub const MOST_NAMED: usize = 20;

pub fn abridge(mut items: impl Iterator<Item = String>, separator: &str) -> String {
    let named = items.by_ref().take(MOST_NAMED).collect::<Vec<_>>().join(separator);
    if items.next().is_some() { format!("{named}{separator}and more") } else { named }
}

/// "job 7", or "jobs 0-4, 7".
pub fn name_jobs(history: &History, wanted: impl Fn(&Job) -> bool) -> String {
    let ids: Vec<_> = history.jobs.iter().filter(|job| wanted(job)).map(|job| job.id).collect();
    let numbered = history.details.values().all(|detail| detail.label.is_none());
    let ranges = ids.chunk_by(|a, b| numbered && a.0 + 1 == b.0).map(|range| match range {
        [first, .., last] => format!("{first}-{last}"),
        _ => history.label_of(range[0]),
    });
    format!("{} {}", if ids.len() == 1 { "job" } else { "jobs" }, abridge(ranges, ", "))
}

/// The jobs, and the first cause that is known of any.
pub fn name_with_cause(history: &History, wanted: impl Fn(&Job) -> bool) -> String {
    let jobs = || history.jobs.iter().filter(|job| wanted(job));
    let first_cause = jobs().find_map(|job| {
        let last = history.attempts_of(job).last().filter(|_| job.state == JobState::Failed);
        let cause =
            history.cause_of(job).map(str::to_owned).or_else(|| Some(format!("exit code {}", last?.exit_code?)))?;
        let which = if jobs().nth(1).is_none() { String::new() } else { format!("job {}: ", history.label_of(job.id)) };
        Some(format!(" ({which}{cause})"))
    });
    name_jobs(history, &wanted) + &first_cause.unwrap_or_default()
}
