//! Checks that count jobs, attempts or what teardown left.

use super::naming::{name_jobs, name_with_cause};
use super::{Check, Evidence, Verdict};
use crate::engine::analysis::history::{Attempt, Job, JobState};
use crate::engine::analysis::metrics::Metric;
use crate::engine::model::event::{Ending, Outcome};
use crate::engine::model::run::Source;

pub(super) fn lost(check: Check, _: &Metric, Evidence { history, .. }: &Evidence<'_>) -> Option<Check> {
    Some(check.naming(|| name_with_cause(history, |job| job.state == JobState::Lost)))
}

/// A job that is open when its record stops short may yet have finished.
pub(super) fn unfinished(check: Check, _: &Metric, Evidence { summary, history, .. }: &Evidence<'_>) -> Option<Check> {
    let record_is_whole =
        summary.source == Source::Scheduled || matches!(summary.ending, Some(Ending::Finished | Ending::Deadline));
    let verdict = if record_is_whole { check.verdict } else { check.verdict.min(Verdict::Unknown) };
    Some(Check { verdict, ..check }.naming(|| name_jobs(history, |job| job.state == JobState::Unfinished)))
}

/// In someone else's history, a job that was withdrawn is no failure of the system.
pub(super) fn failed(check: Check, _: &Metric, Evidence { summary, history, .. }: &Evidence<'_>) -> Option<Check> {
    let is_import = summary.source == Source::Imported;
    let count = summary.jobs.failed - if is_import { summary.jobs.cancelled } else { 0 };
    let is_meant = |job: &Job| job.state == JobState::Failed && !(is_import && history.is_cancelled(job));
    Some(check.with(Some(count as f64)).naming(|| name_with_cause(history, is_meant)))
}

pub(super) fn leaked(check: Check, _: &Metric, Evidence { history, .. }: &Evidence<'_>) -> Option<Check> {
    history.leaked.as_ref().map(|leaked| check.with(Some(leaked.len() as f64)).naming(|| leaked.join(", ")))
}

/// An attempt without an end may have been a second completion.
pub(super) fn duplicated(check: Check, _: &Metric, Evidence { summary, history, .. }: &Evidence<'_>) -> Option<Check> {
    let is_open = |job: &Job| {
        job.completions == 1 && history.attempts_of(job).iter().any(|attempt| attempt.outcome == Outcome::Unknown)
    };
    let most = summary.jobs.duplicated + history.jobs.iter().filter(|job| is_open(job)).count() as u64;
    Some(if check.verdict == Verdict::Pass && most as f64 > check.limit {
        check.unknown(format!("the logs hold no end for another attempt of {}", name_jobs(history, is_open)))
    } else {
        check.naming(|| name_jobs(history, |job| job.completions > 1))
    })
}

pub(super) fn killed(check: Check, _: &Metric, Evidence { history, .. }: &Evidence<'_>) -> Option<Check> {
    let is_meant = |attempt: &Attempt| history.is_killed_without_fault(attempt);
    let count = history.attempts.iter().filter(|attempt| is_meant(attempt)).count();
    Some(
        check
            .with(Some(count as f64))
            .naming(|| name_jobs(history, |job| history.attempts_of(job).iter().any(is_meant))),
    )
}
