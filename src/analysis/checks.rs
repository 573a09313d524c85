//! Holds a run's figures against its limits. Missing evidence never passes.

use std::fmt;

use serde::Serialize;

use super::ledger::{Attempt, Job, JobState, Ledger};
use super::summary::{Summary, Waits};
use crate::model::Span;
use crate::model::event::Ending;
use crate::model::limits::Limits;
use crate::model::run::Source;

/// A check's detail names this many jobs or ranges of jobs; `export` has them all.
const MOST_NAMED: usize = 20;

/// A run's verdict is the greatest of its checks'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Unknown,
    Fail,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub limit: f64,
    pub value: Option<f64>,
    pub verdict: Verdict,
    /// Which jobs, steps or machines are meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Check {
    fn at_most(name: &'static str, limit: f64, value: Option<f64>) -> Self {
        let verdict =
            value.map_or(Verdict::Unknown, |value| if value <= limit { Verdict::Pass } else { Verdict::Fail });
        Self { name, limit, value, verdict, detail: None }
    }

    fn of_count(name: &'static str, limit: u64, value: u64, detail: impl FnOnce() -> String) -> Self {
        Self { detail: (value > 0).then(detail), ..Self::at_most(name, limit as f64, Some(value as f64)) }
    }
}

pub fn evaluate(limits: &Limits, summary: &Summary, ledger: &Ledger) -> Vec<Check> {
    let Summary { jobs, wait_s, .. } = summary;
    let in_state = |state: JobState| move || name_jobs(ledger, |job| job.state == state);
    let mut checks = vec![
        Check::of_count("max_lost", limits.max_lost, jobs.lost, in_state(JobState::Lost)),
        unfinished(limits, summary, in_state(JobState::Unfinished)),
        Check::of_count("max_failed", limits.max_failed, jobs.failed, || name_failures(ledger)),
    ];
    if let Some(leaked) = &ledger.leaked {
        checks.push(Check::of_count("max_leaked", limits.max_leaked, leaked.len() as u64, || leaked.join(", ")));
    }
    if let Some(limit) = limits.max_duplicated {
        let duplicated = || name_jobs(ledger, |job| job.completions > 1);
        checks.push(Check::of_count("max_duplicated", limit, jobs.duplicated, duplicated));
    }
    if let Some(limit) = limits.max_killed_without_fault {
        let is_meant = |attempt: &&Attempt| ledger.is_killed_without_fault(attempt);
        let names = || name_jobs(ledger, |job| ledger.attempts_of(job).iter().any(|attempt| is_meant(&attempt)));
        let count = ledger.attempts.iter().filter(is_meant).count() as u64;
        checks.push(Check::of_count("max_killed_without_fault", limit, count, names));
    }
    let turnarounds = match limits.p95_turnaround.or(limits.max_turnaround) {
        Some(_) => Waits::of(ledger.jobs.iter().filter_map(|job| ledger.turnaround_of(job)).collect()),
        None => Waits::default(),
    };
    let seconds = |limit: Option<Span>| limit.map(Span::seconds);
    let optional = [
        ("mean_wait", seconds(limits.mean_wait), wait_s.mean),
        ("p50_wait", seconds(limits.p50_wait), wait_s.p50),
        ("p95_wait", seconds(limits.p95_wait), wait_s.p95),
        ("p99_wait", seconds(limits.p99_wait), wait_s.p99),
        ("max_wait", seconds(limits.max_wait), wait_s.max),
        ("p95_turnaround", seconds(limits.p95_turnaround), turnarounds.p95),
        ("max_turnaround", seconds(limits.max_turnaround), turnarounds.max),
        ("max_makespan", seconds(limits.max_makespan), summary.makespan_s),
        ("max_cost", limits.max_cost, summary.cost),
    ];
    checks.extend(optional.into_iter().filter_map(|(name, limit, value)| Some(Check::at_most(name, limit?, value))));
    if summary.source.is_replay() {
        checks.extend(replay(summary, ledger));
    }
    checks
}

/// A job that is open when its record stops short may yet have finished.
fn unfinished(limits: &Limits, summary: &Summary, names: impl FnOnce() -> String) -> Check {
    let mut check = Check::of_count("max_unfinished", limits.max_unfinished, summary.jobs.unfinished, names);
    let record_is_whole =
        summary.source == Source::Scheduled || matches!(summary.ending, Some(Ending::Finished | Ending::Deadline));
    if !record_is_whole {
        check.verdict = check.verdict.min(Verdict::Unknown);
    }
    check
}

/// Appears only when the workload was not replayed as written: the other checks then judge a different experiment.
fn replay(summary: &Summary, ledger: &Ledger) -> Option<Check> {
    if let failures @ [_, ..] = &ledger.failed_steps[..] {
        let causes =
            failures.iter().map(|(step, cause)| format!("{} at {} s: {cause}", step.kind, step.planned.seconds()));
        return Some(Check::of_count("failed_steps", 0, failures.len() as u64, || abridge(causes, "; ")));
    }
    let (verdict, detail) = match summary.ending {
        Some(Ending::Finished) => return None,
        Some(Ending::Deadline) => {
            (Verdict::Fail, format!("the replay reached its deadline at {:.0} s", ledger.end().seconds()))
        }
        Some(Ending::Failed) => (Verdict::Unknown, "the driver stopped with an error".into()),
        Some(Ending::Interrupted) => (Verdict::Unknown, "the replay was interrupted".into()),
        None => (Verdict::Unknown, "no replay has ended".into()),
    };
    Some(Check { name: "replay_cut_short", limit: 0.0, value: Some(1.0), verdict, detail: Some(detail) })
}

fn abridge(mut items: impl Iterator<Item = String>, separator: &str) -> String {
    let named = items.by_ref().take(MOST_NAMED).collect::<Vec<_>>().join(separator);
    if items.next().is_some() { format!("{named}{separator}and more") } else { named }
}

/// "job 7", or "jobs 0-4, 7".
pub fn name_jobs(ledger: &Ledger, wanted: impl Fn(&Job) -> bool) -> String {
    let ids: Vec<_> = ledger.jobs.iter().filter(|job| wanted(job)).map(|job| job.id).collect();
    let numbered = ledger.details.values().all(|detail| detail.label.is_none());
    let ranges = ids.chunk_by(|a, b| numbered && a.0 + 1 == b.0).map(|range| match range {
        [first, .., last] => format!("{first}-{last}"),
        _ => ledger.label_of(range[0]),
    });
    format!("{} {}", if ids.len() == 1 { "job" } else { "jobs" }, abridge(ranges, ", "))
}

fn name_failures(ledger: &Ledger) -> String {
    let is_failed = |job: &Job| job.state == JobState::Failed;
    let is_alone = ledger.jobs.iter().filter(|job| is_failed(job)).nth(1).is_none();
    let first_cause = ledger.jobs.iter().filter(|job| is_failed(job)).find_map(|job| {
        let exit_code = || Some(format!("exit code {}", ledger.attempts_of(job).last()?.exit_code?));
        let cause = ledger.failure_causes.get(&job.id).cloned().or_else(exit_code)?;
        Some(if is_alone { format!(" ({cause})") } else { format!(" (job {}: {cause})", ledger.label_of(job.id)) })
    });
    name_jobs(ledger, is_failed) + &first_cause.unwrap_or_default()
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}
