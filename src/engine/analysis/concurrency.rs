//! Holds `pool.slots` against how many jobs a live run's workers really ran at once.

use std::collections::BTreeMap;

use super::history::{Attempt, History};
use super::series::Series;
use crate::engine::model::event::Outcome;
use crate::engine::model::run::{RunInfo, Source};
use crate::engine::model::wording::counted;
use crate::engine::model::{Span, Time};

/// In real time, how far a start or an end on record may be off. Batch systems count whole seconds.
const BLUR: Span = Span::secs(1);
/// It takes this many jobs that waited for a busy worker to show that it had no free slot.
const LEAST_WAITS: usize = 3;

/// How many of the attempts ran at once for longer than `blur`.
fn peak(attempts: &[&Attempt], blur: Span) -> u64 {
    Series::overlapping(attempts.iter().map(|attempt| attempt.start..attempt.end - blur)).peak().unsigned_abs()
}

/// How many jobs waited all through another's attempt on this worker, and started there as it ended.
fn waits_for_a_slot(attempts: &[&Attempt], history: &History, blur: Span) -> usize {
    let long = attempts.iter().filter(|attempt| attempt.end - attempt.start > blur);
    let starts_by_end: BTreeMap<Time, Time> = long.map(|attempt| (attempt.end, attempt.start)).collect();
    let waited = |attempt: &&&Attempt| {
        let job = history.job(attempt.job).filter(|job| job.submit_known && job.attempts.len() == 1);
        let before = starts_by_end.range(attempt.start - blur..=attempt.start).next_back();
        job.zip(before).is_some_and(|(job, (_, &began))| job.submitted < began)
    };
    attempts.iter().filter(waited).count()
}

pub(super) fn note(info: &RunInfo, history: &History) -> Option<String> {
    let attempts = if info.source == Source::Live { &history.attempts[..] } else { return None };
    let mut by_worker: BTreeMap<u32, Vec<&Attempt>> = BTreeMap::new();
    for attempt in attempts {
        history.grant_of(attempt).worker.into_iter().for_each(|it| by_worker.entry(it).or_default().push(attempt));
    }
    let (slots, blur) = (u64::from(info.slots), info.speed.to_workload(BLUR));
    // An attempt that was cut short may have ended long before anyone knew.
    let has_own_end =
        |attempt: &&Attempt| matches!(attempt.outcome, Outcome::Completed | Outcome::Failed | Outcome::Retried);
    let sure_peak =
        |attempts: &Vec<&Attempt>| peak(&Vec::from_iter(attempts.iter().copied().filter(has_own_end)), blur);
    let least = by_worker.values().map(sure_peak).max()?;
    let most = by_worker.values().map(|attempts| peak(attempts, Span::ZERO)).max()?;
    let waits = || by_worker.values().map(|attempts| waits_for_a_slot(attempts, history, blur)).sum::<usize>();
    let seen = match () {
        () if least > slots => format!("a worker ran {least} jobs at once"),
        () if most < slots && waits() >= LEAST_WAITS => {
            format!("jobs waited while no worker ran more than {} at once", counted(most, "job"))
        }
        () => return None,
    };
    Some(format!(
        "pool.slots is {slots}, but {seen}; set it to the workers' concurrency, as scaling, the elasticity figures \
         and simulations go by it"
    ))
}
