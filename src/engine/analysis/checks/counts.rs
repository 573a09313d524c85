//! Checks that count jobs, attempts or what teardown left.

use std::ops::Range;

use super::{Check, Evidence, Verdict};
use crate::engine::analysis::Summary;
use crate::engine::analysis::history::{Attempt, History, Job, JobState, Strike};
use crate::engine::analysis::metrics::Metric;
use crate::engine::analysis::naming::{name_jobs, name_with_cause};
use crate::engine::model::event::{EndCause, Ending, Outcome, Unproven};
use crate::engine::model::run::Source;
use crate::engine::model::{Span, Speed, Time};
use crate::engine::workload::fault::Effect;

/// In real time, how far a start or an end on record may be from the moment at which the job's own code sees it.
const BLUR: Span = Span::millis(250);
/// In real time, how much a busy machine may add to an attempt.
const OVERHEAD: Span = Span::secs(2);

/// Why the unfinished jobs may really be what a check counts, if they may.
fn doubt(history: &History, lacks: &[Unproven]) -> Option<String> {
    let (reason, is_open) =
        (lacks.iter().find_map(|what| history.unproven.get(what))?, |job: &Job| job.state == JobState::Unfinished);
    history.jobs.iter().any(is_open).then(|| format!("{} may have ended unseen: {reason}", name_jobs(history, is_open)))
}

impl Check {
    /// A count that is over its limit already stays so.
    fn doubting(self, doubt: Option<String>) -> Self {
        match doubt {
            Some(doubt) if self.verdict == Verdict::Pass => self.unknown(doubt),
            _ => self,
        }
    }
}

/// A live run proves a loss only once the queue is empty, which one that is cut short may not have been.
fn may_be_lost(summary: &Summary, history: &History) -> Option<String> {
    let has_died = |job: &Job| {
        job.state == JobState::Unfinished
            && history.attempts_of(job).last().is_some_and(|last| last.outcome == Outcome::Killed)
    };
    (summary.source == Source::Live && history.delivery.lost.is_some() && history.jobs.iter().any(has_died)).then(
        || format!("{} died with a worker, and had not come back when the replay ended", name_jobs(history, has_died)),
    )
}

pub(super) fn lost(check: Check, _: &Metric, Evidence { summary, history, .. }: &Evidence<'_>) -> Option<Check> {
    let check = check.naming(|| name_with_cause(history, |job| job.state == JobState::Lost));
    Some(check.doubting(doubt(history, &[Unproven::Ends]).or_else(|| may_be_lost(summary, history))))
}

/// A job that is open when its record stops short may yet have finished.
pub(super) fn unfinished(check: Check, _: &Metric, Evidence { summary, history, .. }: &Evidence<'_>) -> Option<Check> {
    let record_is_whole =
        summary.source == Source::Scheduled || matches!(summary.ending, Some(Ending::Finished | Ending::Deadline));
    if let Some(doubt) =
        doubt(history, &[Unproven::Ends, Unproven::Failures]).filter(|_| check.verdict == Verdict::Fail)
    {
        return Some(check.unknown(doubt));
    }
    let verdict = if record_is_whole { check.verdict } else { check.verdict.min(Verdict::Unknown) };
    Some(Check { verdict, ..check }.naming(|| name_jobs(history, |job| job.state == JobState::Unfinished)))
}

/// In someone else's history, a job that was withdrawn is no failure of the system.
pub(super) fn failed(check: Check, _: &Metric, Evidence { summary, history, .. }: &Evidence<'_>) -> Option<Check> {
    let is_import = summary.source == Source::Imported;
    let count = summary.jobs.failed - if is_import { summary.jobs.cancelled } else { 0 };
    let is_meant = |job: &Job| job.state == JobState::Failed && !(is_import && history.is_cancelled(job));
    let check = check.with(Some(count as f64)).naming(|| name_with_cause(history, is_meant));
    Some(check.doubting(doubt(history, &[Unproven::Failures, Unproven::Ends])))
}

pub(super) fn leaked(check: Check, _: &Metric, Evidence { history, .. }: &Evidence<'_>) -> Option<Check> {
    history.leaked.as_ref().map(|leaked| check.with(Some(leaked.len() as f64)).naming(|| leaked.join(", ")))
}

fn pauses_in(attempt: &Attempt, history: &History) -> impl Iterator<Item = Range<Time>> {
    let pauses = history.worker_of(attempt).into_iter().flat_map(|worker| &worker.pauses);
    pauses.map(|pause| pause.start.max(attempt.start)..pause.end.min(attempt.end)).filter(|pause| !pause.is_empty())
}

/// With its worker, or alone. The latter counts as a failure.
fn was_killed(attempt: &Attempt, history: &History, blur: Span) -> bool {
    let hit_it = |strike: &Strike| {
        (strike.effect, strike.worker) == (Effect::EndJobs, history.grant_of(attempt).worker)
            && (attempt.start - blur..=attempt.end + blur).contains(&strike.time.start)
    };
    attempt.outcome == Outcome::Killed || (attempt.outcome != Outcome::Completed && history.faults.iter().any(hit_it))
}

/// Whether it was killed once it was due to end, to judge by the attempt that completed its job. The job's code may then
/// have finished before its worker could say so.
fn was_killed_at_its_end(attempt: &Attempt, job: &Job, history: &History, speed: Speed) -> bool {
    let (blur, overhead) = (speed.to_workload(BLUR), speed.to_workload(OVERHEAD));
    let completed = || history.attempts_of(job).iter().find(|other| other.outcome == Outcome::Completed);
    was_killed(attempt, history, blur)
        && completed().is_some_and(|completed| {
            let whole = completed.end - completed.start;
            let awake = whole - pauses_in(completed, history).map(|pause| pause.end - pause.start).sum::<Span>();
            // A job that takes as long as the workload says cannot have ended sooner, though its start may be told late.
            let is_as_planned = (awake - overhead..=whole + blur).contains(&job.work);
            let shortest = if is_as_planned { job.work - BLUR } else { awake - blur };
            let last_pause = pauses_in(attempt, history).find(|pause| pause.end == attempt.end);
            last_pause.map_or(attempt.end, |pause| pause.start) - attempt.start >= shortest
        })
}

/// An attempt without an end may have been a second completion.
pub(super) fn duplicated(check: Check, _: &Metric, Evidence { summary, history, .. }: &Evidence<'_>) -> Option<Check> {
    let is_open = |job: &Job| {
        let may_have_completed = |attempt: &Attempt| {
            attempt.outcome == Outcome::Unknown
                || (summary.source == Source::Live && was_killed_at_its_end(attempt, job, history, summary.speed))
        };
        job.completions == 1 && history.attempts_of(job).iter().any(may_have_completed)
    };
    let most = summary.jobs.duplicated + history.jobs.iter().filter(|job| is_open(job)).count() as u64;
    Some(if check.verdict == Verdict::Pass && most as f64 > check.limit {
        check.unknown(format!(
            "another attempt of {} has no end in the logs, or was killed once it was due to end",
            name_jobs(history, is_open)
        ))
    } else {
        check
            .naming(|| name_jobs(history, |job| job.completions > 1))
            .doubting(history.unproven.get(&Unproven::Ends).cloned())
    })
}

pub(super) fn killed(check: Check, _: &Metric, Evidence { history, .. }: &Evidence<'_>) -> Option<Check> {
    let is_meant = |attempt: &Attempt| history.is_killed_without_fault(attempt);
    let count = history.attempts.iter().filter(|attempt| is_meant(attempt)).count();
    let was_taken_away = |cause: EndCause| !cause.is_injected_fault() && cause != EndCause::Teardown;
    let may_hide_some =
        history.workers.iter().any(|worker| worker.ended.is_some_and(|(_, cause)| was_taken_away(cause)));
    let check = check.with(Some(count as f64));
    let check = check.naming(|| name_jobs(history, |job| history.attempts_of(job).iter().any(is_meant)));
    Some(check.doubting(history.unproven.get(&Unproven::Starts).filter(|_| may_hide_some).cloned()))
}
