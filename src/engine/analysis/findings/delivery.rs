//! Jobs that were lost, repeated or delayed by the way in which they are handed to workers.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Cause, Finding};
use crate::engine::analysis::history::{Attempt, History, Job, JobState};
use crate::engine::analysis::naming::{MOST_NAMED, abridge, name_jobs};
use crate::engine::model::delivery::Reasons;
use crate::engine::model::event::{EndCause, Outcome};
use crate::engine::model::wording::duration;
use crate::engine::model::{JobId, Span, Time};

/// What happened to one job.
struct Case {
    job: JobId,
    /// The index of the worker with whose end it began.
    worker: Option<u32>,
    time: Range<Time>,
}

pub(super) fn findings(history: &History) -> Vec<Finding> {
    let Reasons { lost, rerun, duplicated, stranded, cut_off, .. } = &history.delivery;
    let finding = |check, reason: &Option<String>, cases: fn(&History) -> Vec<Case>, tell: fn(&Subject) -> String| {
        let (reason, cases) = reason.as_ref().map(|reason| (reason, cases(history)))?;
        let (from, to) =
            (cases.iter().map(|case| case.time.start).min()?, cases.iter().map(|case| case.time.end).max()?);
        let text = format!("{}: {reason}", tell(&Subject::of(history, &cases)));
        let jobs = BTreeSet::from_iter(cases.iter().map(|case| case.job)).into_iter().take(MOST_NAMED).collect();
        let (from_s, to_s) = (from.seconds(), to.seconds());
        Some(Finding {
            check,
            cause: Cause::Delivery,
            from_s,
            to_s,
            text,
            jobs,
            simulated: false,
            remedies: Vec::new(),
        })
    };
    let all = [
        finding("max_lost", lost, losses, |it| format!("{} {} lost with {}", it.jobs, it.were, it.workers)),
        finding("max_killed_without_fault", cut_off, cut_offs, |it| {
            format!("{} {} still running at the SIGKILL of {}", it.jobs, it.were, it.workers)
        }),
        finding("max_duplicated", duplicated, duplicates, |it| format!("{} completed more than once", it.jobs)),
        finding("max_wait", stranded, strandings, |it| {
            format!("{} waited up to {} after the end of {}", it.jobs, duration(it.longest.seconds()), it.workers)
        }),
        finding("max_duplicated", rerun, reruns, |it| {
            format!("{} started again after the end of {}", it.jobs, it.workers)
        }),
    ];
    all.into_iter().flatten().collect()
}

/// The words for some cases.
struct Subject {
    jobs: String,
    were: &'static str,
    workers: String,
    longest: Span,
}

impl Subject {
    fn of(history: &History, cases: &[Case]) -> Self {
        let jobs: BTreeSet<JobId> = cases.iter().map(|case| case.job).collect();
        let workers: BTreeSet<u32> = cases.iter().filter_map(|case| case.worker).collect();
        let names = abridge(workers.iter().map(|&index| history.workers[index as usize].id.to_string()), ", ");
        Self {
            jobs: name_jobs(history, |job| jobs.contains(&job.id)),
            were: if jobs.len() == 1 { "was" } else { "were" },
            workers: format!("{} {names}", if workers.len() == 1 { "worker" } else { "workers" }),
            longest: cases.iter().map(|case| case.time.end - case.time.start).max().unwrap_or_default(),
        }
    }
}

/// Those that died with their worker, each with its job and the attempt that followed.
fn killed(history: &History) -> impl Iterator<Item = (&Job, &Attempt, Option<&Attempt>)> {
    let died_with_worker = |attempt: &&Attempt| {
        let ended = || history.worker_of(attempt).and_then(|worker| worker.ended);
        attempt.outcome == Outcome::Killed && ended().is_some_and(|(at, _)| at <= attempt.end)
    };
    history.attempts.iter().filter(died_with_worker).filter_map(|attempt| {
        let job = history.job(attempt.job)?;
        Some((
            job,
            attempt,
            history.attempts_of(job).iter().find(|next| next.start >= attempt.end && !std::ptr::eq(*next, attempt)),
        ))
    })
}

fn case_of(history: &History, attempt: &Attempt, until: Time) -> Case {
    Case { job: attempt.job, worker: history.grant_of(attempt).worker, time: attempt.end..until }
}

/// Those that a dead worker held and was not seen to start, each with its next start.
fn held(history: &History) -> impl Iterator<Item = (&Job, Case, Option<Time>)> {
    history.stranded.iter().filter_map(|&(id, worker)| {
        let (job, (ended, _)) = (history.job(id)?, history.workers[worker as usize].ended?);
        let next = history.attempts_of(job).iter().map(|attempt| attempt.start).find(|&start| start >= ended);
        Some((job, Case { job: id, worker: Some(worker), time: ended..next.unwrap_or(job.settled).max(ended) }, next))
    })
}

fn losses(history: &History) -> Vec<Case> {
    let is_lost = |job: &Job| job.state == JobState::Lost;
    let running = killed(history).filter(|(job, _, next)| is_lost(job) && next.is_none());
    let unseen = held(history).filter(|(job, _, next)| is_lost(job) && next.is_none() && job.attempts.is_empty());
    let unseen = unseen.map(|(_, case, _)| Case { time: case.time.start..case.time.start, ..case });
    running.map(|(_, attempt, _)| case_of(history, attempt, attempt.end)).chain(unseen).collect()
}

fn reruns(history: &History) -> Vec<Case> {
    killed(history).filter_map(|(_, attempt, next)| Some(case_of(history, attempt, next?.start))).collect()
}

fn cut_offs(history: &History) -> Vec<Case> {
    let was_scaled_in = |attempt: &Attempt| {
        history
            .worker_of(attempt)
            .is_some_and(|worker| worker.draining.is_some() && matches!(worker.ended, Some((_, EndCause::ScaledIn))))
    };
    killed(history)
        .filter(|(_, attempt, _)| was_scaled_in(attempt))
        .map(|(_, attempt, _)| case_of(history, attempt, attempt.end))
        .collect()
}

fn duplicates(history: &History) -> Vec<Case> {
    let case = |job: &Job| {
        let attempts = history.attempts_of(job);
        Some(Case { job: job.id, worker: None, time: attempts.get(1)?.start..attempts.last()?.end })
    };
    history.jobs.iter().filter(|job| job.completions > 1).filter_map(case).collect()
}

fn strandings(history: &History) -> Vec<Case> {
    // A worker that left in good order gave its jobs back.
    let cut_off: BTreeSet<u32> =
        killed(history).filter_map(|(_, attempt, _)| history.grant_of(attempt).worker).collect();
    let died = |case: &Case| {
        case.worker.is_some_and(|index| history.workers[index as usize].draining.is_none() || cut_off.contains(&index))
    };
    let unstarted = held(history).filter(|(job, case, _)| job.state != JobState::Lost && died(case));
    // A replay that is cut short has not yet called lost those that cannot come back.
    let may_come_back = !history.delivery.is_acknowledged_early;
    let started =
        killed(history).filter(|(job, _, next)| job.state != JobState::Lost && (next.is_some() || may_come_back));
    let started =
        started.map(|(job, attempt, next)| case_of(history, attempt, next.map_or(job.settled, |next| next.start)));
    unstarted.map(|(_, case, _)| case).chain(started).filter(|case| !case.time.is_empty()).collect()
}
