//! The report's listings of jobs, attempts, workers, faults and decisions.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::listing::{Columns, Kind, Listing};
use crate::engine::analysis::History;
use crate::engine::analysis::history::{Attempt, Job, JobState, Strike, Worker};
use crate::engine::model::event::Outcome;
use crate::engine::model::scaling::Decided;
use crate::engine::model::{Span, Time};
use crate::report::graph::Window;
use crate::sys::secret::redact;

/// Of each kind of bad job, in a run that has too many to list.
const MOST_WORST: usize = 500;
/// So many jobs that did not complete come before the longest waits.
const MOST_PINNED: usize = 10;
const MOST_ROWS: usize = 20_000;
const MOST_ATTEMPTS: usize = 100_000;

pub(super) fn is_during(job: &Job, window: Window) -> bool {
    window.meets(&(job.submitted..job.settled))
}

/// For a job that never started, its time so far.
fn wait(history: &History, job: &Job) -> Option<Span> {
    history.wait_of(job).or(turnaround(job).filter(|_| job.never_started()))
}

fn turnaround(job: &Job) -> Option<Span> {
    job.submit_known.then(|| (job.settled - job.submitted).max(Span::ZERO))
}

/// The keys of the jobs in the window that have the highest of a score above zero, the highest first.
fn highest(history: &History, window: Window, score: &dyn Fn(&Job) -> i64) -> Vec<usize> {
    let (mut kept, mut least) = (BinaryHeap::new(), 0);
    for (key, job) in history.jobs.iter().enumerate().filter(|(_, job)| is_during(job, window)) {
        let score = score(job);
        if score > least {
            kept.push((Reverse(score), key));
            if kept.len() > MOST_WORST {
                least = kept.pop().map_or(least, |(Reverse(score), _)| score);
            }
        }
    }
    kept.into_sorted_vec().into_iter().map(|(_, key)| key).collect()
}

/// The keys of the worst jobs of a window.
pub(super) struct Worst {
    /// Lost, then unfinished, then failed.
    pub not_completed: Vec<usize>,
    pub by_wait: Vec<usize>,
    pub others: Vec<usize>,
}

impl Worst {
    pub fn of(history: &History, window: Window) -> Self {
        let trouble = |job: &Job| match job.state {
            JobState::Lost => 3,
            JobState::Unfinished => 2,
            JobState::Failed => (!history.is_cancelled(job)).into(),
            JobState::Completed => 0,
        };
        let slowest = highest(history, window, &|job| turnaround(job).map_or(0, |time| time.0));
        Self {
            not_completed: highest(history, window, &trouble),
            by_wait: highest(history, window, &|job| wait(history, job).map_or(0, |wait| wait.0)),
            others: [slowest, highest(history, window, &|job| job.attempts.len() as i64 - 1)].concat(),
        }
    }
}

fn state(history: &History, job: &Job) -> String {
    let state = match job.state {
        JobState::Completed if job.completions > 1 => format!("completed {} times", job.completions),
        JobState::Unfinished if job.attempts.is_empty() => "never started".to_owned(),
        _ if history.is_cancelled(job) => "cancelled".to_owned(),
        state => state.to_string(),
    };
    // It may quote what a failed command printed.
    history.cause_of(job).map_or(state.clone(), |cause| format!("{state}: {}", redact(cause)))
}

/// `keys` ascend.
pub(super) fn jobs(history: &History, keys: &[usize], worst: &Worst, total: usize) -> Listing {
    let pinned = &worst.not_completed[..worst.not_completed.len().min(MOST_PINNED)];
    let rows: Vec<(usize, &Job)> = keys.iter().map(|&key| (key, &history.jobs[key])).collect();
    let seconds = |job: &Job| wait(history, job).map(Span::seconds);
    let mut waits: Vec<Span> = rows.iter().map(|(_, job)| wait(history, job).unwrap_or_default()).collect();
    waits.sort_unstable();
    waits.dedup();
    Columns::of("jobs", "job", &rows, total)
        .numbers("Job", Kind::Job, &|(key, _)| Some(*key as f64))
        .words("User", &|(_, job)| history.user_of(job).map(str::to_owned))
        .numbers("Submitted", Kind::Moment, &|(_, job)| Some(job.submitted.seconds()))
        .numbers("Wait", Kind::Length, &|(_, job)| seconds(job))
        .numbers("Turnaround", Kind::Lasting, &|(_, job)| turnaround(job).map(Span::seconds))
        .numbers("Attempts", Kind::Count, &|(_, job)| Some(job.attempts.len() as f64))
        .words("State", &|(_, job)| Some(state(history, job)))
        .heaviest_first(&|(key, job)| match pinned.iter().position(|pinned| pinned == key) {
            Some(place) => (waits.len() + MOST_PINNED - place) as f64,
            None => waits.partition_point(|&other| other < wait(history, job).unwrap_or_default()) as f64,
        })
        .named(rows.iter().map(|(_, job)| history.label_of(job.id)))
}

/// Those of the jobs with these keys.
pub(super) fn attempts(history: &History, keys: &[usize]) -> Listing {
    let of_job = |&key: &usize| history.attempts_of(&history.jobs[key]).iter().map(move |attempt| (key, attempt));
    let rows: Vec<(usize, &Attempt)> = keys.iter().flat_map(of_job).take(MOST_ATTEMPTS).collect();
    let length = |attempt: &Attempt| (attempt.end - attempt.start).seconds();
    let outcome = |attempt: &Attempt| match attempt.outcome {
        Outcome::Unknown => "no end on record".to_owned(),
        outcome => outcome.to_string(),
    };
    Columns::of("attempts", "attempt", &rows, history.attempts.len())
        .numbers("Job", Kind::Job, &|(key, _)| Some(*key as f64))
        .numbers("Worker", Kind::Worker, &|(_, attempt)| history.grant_of(attempt).worker.map(f64::from))
        .numbers("Started", Kind::Moment, &|(_, attempt)| Some(attempt.start.seconds()))
        .numbers("Ran for", Kind::Lasting, &|(_, attempt)| Some(length(attempt)))
        .words("Outcome", &|(_, attempt)| Some(outcome(attempt)))
        .numbers("Exit code", Kind::Count, &|(_, attempt)| attempt.exit_code().map(f64::from))
        .in_order()
}

/// The first of the window, and those that ran the jobs with these keys or were struck.
pub(super) fn workers(history: &History, keys: &[usize], window: Window) -> Listing {
    let mut attempts = vec![0.0; history.workers.len()];
    history
        .attempts
        .iter()
        .filter_map(|attempt| history.grant_of(attempt).worker)
        .for_each(|worker| attempts[worker as usize] += 1.0);
    let lives =
        (0..history.workers.len()).filter(|&key| history.workers[key].ended.is_none_or(|(at, _)| at >= window.from));
    let named = keys
        .iter()
        .flat_map(|&key| history.attempts_of(&history.jobs[key]))
        .map(|attempt| history.grant_of(attempt).worker);
    let named = named.take(MOST_ATTEMPTS).chain(strikes(history, window).take(MOST_ROWS).map(|strike| strike.worker));
    let mut keys: Vec<usize> = lives.take(MOST_ROWS).chain(named.flatten().map(|key| key as usize)).collect();
    keys.sort_unstable();
    keys.dedup();
    let rows: Vec<(usize, &Worker)> = keys.into_iter().map(|key| (key, &history.workers[key])).collect();
    Columns::of("workers", "worker", &rows, history.workers.len())
        .numbers("Worker", Kind::Worker, &|(key, _)| Some(*key as f64))
        .words("Host", &|(_, worker)| worker.host.clone())
        .numbers("Requested", Kind::Moment, &|(_, worker)| worker.requested.map(Time::seconds))
        .numbers("Started", Kind::Moment, &|(_, worker)| worker.started.map(Time::seconds))
        .numbers("Ready", Kind::Moment, &|(_, worker)| worker.ready.map(Time::seconds))
        .numbers("Draining", Kind::Moment, &|(_, worker)| worker.draining.map(Time::seconds))
        .numbers("Ended", Kind::Moment, &|(_, worker)| worker.ended.map(|(at, _)| at.seconds()))
        .words("End", &|(_, worker)| worker.ended.map(|(_, cause)| cause.to_string().replace('_', " ")))
        .numbers("Attempts", Kind::Count, &|(key, _)| Some(attempts[*key]))
        .in_order()
        .named(rows.iter().map(|(_, worker)| worker.id.to_string()))
}

fn strikes(history: &History, window: Window) -> impl Iterator<Item = &Strike> {
    history.faults.iter().filter(move |strike| window.meets(&strike.time))
}

pub(super) fn faults(history: &History, window: Window) -> Listing {
    let rows: Vec<&Strike> = strikes(history, window).take(MOST_ROWS).collect();
    let length = |strike: &Strike| (!strike.time.is_empty()).then(|| (strike.time.end - strike.time.start).seconds());
    Columns::of("faults", "fault", &rows, strikes(history, window).count())
        .numbers("At", Kind::Moment, &|strike| Some(strike.time.start.seconds()))
        .words("Fault", &|strike| Some(strike.kind.to_string()))
        .words("Name", &|strike| strike.name.as_deref().map(str::to_owned))
        .numbers("Worker", Kind::Worker, &|strike| strike.worker.map(f64::from))
        .numbers("Lasted", Kind::Lasting, &|strike| length(strike))
        .in_order()
}

fn orders(decided: &Decided) -> String {
    let orders = [("launched", decided.launched), ("removed", decided.removed), ("gave up", decided.given_up)];
    let given = orders.into_iter().filter(|(_, count)| *count > 0).map(|(order, count)| format!("{order} {count}"));
    Some(Vec::from_iter(given).join(", ")).filter(|text| !text.is_empty()).unwrap_or("nothing".to_owned())
}

/// Where they are too many, those in focus go before the others.
pub(super) fn decisions(history: &History, window: Window, is_in_focus: &dyn Fn(Time) -> bool) -> Listing {
    let all = || history.decisions.iter().filter(|(at, _)| window.holds(*at));
    let mut spare = MOST_ROWS.saturating_sub(all().filter(|(at, _)| is_in_focus(*at)).count());
    let mut takes_spare = || spare.checked_sub(1).map(|left| spare = left).is_some();
    let rows: Vec<&(Time, Decided)> =
        all().filter(|(at, _)| is_in_focus(*at) || takes_spare()).take(MOST_ROWS).collect();
    Columns::of("decisions", "decision", &rows, all().count())
        .numbers("At", Kind::Moment, &|(at, _)| Some(at.seconds()))
        .numbers("Jobs waiting", Kind::Count, &|(_, decided)| Some(decided.waiting as f64))
        .numbers("Jobs running", Kind::Count, &|(_, decided)| Some(decided.running as f64))
        .numbers("Ready", Kind::Count, &|(_, decided)| Some(decided.ready.into()))
        .numbers("Booting", Kind::Count, &|(_, decided)| Some(decided.booting.into()))
        .numbers("Wanted", Kind::Count, &|(_, decided)| Some(decided.wanted.into()))
        .words("Did", &|(_, decided)| Some(orders(decided)))
        .words("Held by", &|(_, decided)| decided.limit.map(|limit| limit.words().to_owned()))
        .in_order()
}
