//! Holds a run's figures against its limits. Missing evidence never passes.

mod naming;
mod replay;
mod times;

use std::fmt;

use serde::Serialize;

pub use self::naming::name_jobs;
use self::naming::{abridge, name_with_cause};
use super::ledger::{Attempt, Job, JobState, Ledger};
use super::summary::Summary;
use crate::model::event::{Ending, Outcome};
use crate::model::limits::Limits;
use crate::model::run::Source;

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

    /// Not a limit of the plan, but reasons why the other checks prove less than they seem to.
    fn of_doubts(name: &'static str, doubts: Vec<String>) -> Self {
        Self::at_most(name, 0.0, Some(doubts.len() as f64)).unknown(abridge(doubts.into_iter(), "; "))
    }

    fn unknown(self, reason: String) -> Self {
        Self { verdict: Verdict::Unknown, detail: Some(reason), ..self }
    }
}

pub fn evaluate(limits: &Limits, summary: &Summary, ledger: &Ledger) -> Vec<Check> {
    let mut checks = of_counts(limits, summary, ledger);
    checks.extend(times::evaluate(limits, summary, ledger));
    let unpriced = summary.cost.is_none().then(|| "a machine has no price_per_hour".to_owned());
    checks.extend(
        limits.max_cost.map(|limit| Check { detail: unpriced, ..Check::at_most("max_cost", limit, summary.cost) }),
    );
    if summary.source.is_replay() {
        // Whatever is within its limit may not have stayed so.
        if summary.ending.is_none() {
            checks.iter_mut().for_each(|check| check.verdict = check.verdict.max(Verdict::Unknown));
        }
        checks.extend(replay::evaluate(summary, ledger));
    }
    if !ledger.damage.is_empty() {
        // The events that are missing could be any, and so could put any figure on either side of its limit.
        checks.iter_mut().for_each(|check| check.verdict = Verdict::Unknown);
        checks.push(Check::of_doubts("damaged_logs", ledger.damage.clone()));
    }
    checks
}

fn of_counts(limits: &Limits, summary: &Summary, ledger: &Ledger) -> Vec<Check> {
    let jobs = &summary.jobs;
    let in_state = |state: JobState| move || name_with_cause(ledger, |job| job.state == state);
    // In someone else's history, a job that was withdrawn is no failure of the system.
    let is_excused = |job: &Job| summary.source == Source::Imported && ledger.is_cancelled(job);
    let failed = jobs.failed - if summary.source == Source::Imported { jobs.cancelled } else { 0 };
    let failures = || name_with_cause(ledger, |job| job.state == JobState::Failed && !is_excused(job));
    let mut checks = vec![
        Check::of_count("max_lost", limits.max_lost, jobs.lost, in_state(JobState::Lost)),
        unfinished(limits, summary, in_state(JobState::Unfinished)),
        Check::of_count("max_failed", limits.max_failed, failed, failures),
    ];
    if let Some(leaked) = &ledger.leaked {
        checks.push(Check::of_count("max_leaked", limits.max_leaked, leaked.len() as u64, || leaked.join(", ")));
    }
    checks.extend(limits.max_duplicated.map(|limit| duplicated(limit, summary, ledger)));
    if let Some(limit) = limits.max_killed_without_fault {
        let is_meant = |attempt: &&Attempt| ledger.is_killed_without_fault(attempt);
        let names = || name_jobs(ledger, |job| ledger.attempts_of(job).iter().any(|attempt| is_meant(&attempt)));
        let count = ledger.attempts.iter().filter(is_meant).count() as u64;
        checks.push(Check::of_count("max_killed_without_fault", limit, count, names));
    }
    checks
}

/// An attempt without an end may have been a second completion.
fn duplicated(limit: u64, summary: &Summary, ledger: &Ledger) -> Check {
    let count = summary.jobs.duplicated;
    let check = Check::of_count("max_duplicated", limit, count, || name_jobs(ledger, |job| job.completions > 1));
    let is_open = |job: &Job| {
        job.completions == 1 && ledger.attempts_of(job).iter().any(|attempt| attempt.outcome == Outcome::Unknown)
    };
    if check.verdict == Verdict::Pass && count + ledger.jobs.iter().filter(|job| is_open(job)).count() as u64 > limit {
        return check.unknown(format!("the logs hold no end for another attempt of {}", name_jobs(ledger, is_open)));
    }
    check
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

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}
