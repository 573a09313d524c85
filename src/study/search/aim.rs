//! Where to strike: at the moments of a history that matter, or at random.

use std::cmp::Reverse;

use super::Budget;
use crate::engine::analysis::History;
use crate::engine::analysis::history::{Attempt, Job};
use crate::engine::model::event::{Outcome, StepKind};
use crate::engine::model::random::Draw;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time};
use crate::engine::workload::arrivals::whole_millis;
use crate::engine::workload::fault::{Effect, Fault, Target, VictimCount, Victims};
use crate::engine::workload::{Action, Step};

/// How far before or after a moment a fault comes, so that a live one falls on the same side of it.
const LEAD: Span = Span::secs(2);
/// Of each sort of moment.
const MOST_MOMENTS: usize = 24;
/// SLOW's delay is this share of the longest length: 3 s of 5 minutes.
const DELAY_SHARE: f64 = 0.01;

/// A time, and which workers matter then.
type Moment = (Time, Victims);

/// The likeliest to hurt first. After `earlier`, those that meet it or its recovery come before the rest.
pub fn faults(history: &History, budget: &Budget, earlier: Option<&Step>) -> Vec<Step> {
    let mut sorts = earlier.map(|step| around(history, step)).unwrap_or_default();
    sorts.extend(of_the_load(history).into_iter().chain(of_the_pool(history)));
    let mut ranked = Vec::new();
    for (sort, moments) in sorts.iter().enumerate() {
        for (rank, &(at, victims)) in moments.iter().take(MOST_MOMENTS).enumerate() {
            let at = Time::ZERO + whole_millis((at - Time::ZERO).max(Span::ZERO));
            for &kind in &budget.faults {
                for (variant, length) in lengths(kind, budget).into_iter().enumerate() {
                    ranked.push(((rank + variant, sort), step(kind, at, budget.max_victims, victims, length, budget)));
                }
            }
        }
    }
    ranked.shared_sort_by_key(|(order, _)| *order);
    ranked.into_iter().map(|(_, step)| step).collect()
}

fn lengths(kind: StepKind, budget: &Budget) -> Vec<Span> {
    let (definition, longest) = (Fault::new(kind).definition(), budget.max_length);
    match definition.onset {
        Effect::WarnWorkers => vec![budget.notice],
        _ if definition.has_length() => vec![longest, longest.times(0.2)],
        _ => vec![Span::ZERO],
    }
}

fn step(kind: StepKind, at: Time, count: u32, victims: Victims, length: Span, budget: &Budget) -> Step {
    let mut fault = Fault::new(kind);
    let definition = fault.definition();
    if definition.strikes_workers() {
        fault.target = Target { count: VictimCount::Workers(count), victims, optional: false };
    }
    fault.length = if definition.has_length() { whole_millis(length) } else { Span::ZERO };
    if definition.onset == Effect::SlowWorkers {
        fault.delay = whole_millis(budget.max_length.times(DELAY_SHARE));
    }
    Step { at, action: Action::Fault(fault) }
}

pub fn at_random(length: Span, budget: &Budget, draw: Draw) -> Vec<Step> {
    let fault = |number: u64| {
        let share = |part: u64| draw.of(number).of(part).share();
        let kind = budget.faults[(share(0) * budget.faults.len() as f64) as usize];
        let (at, longest) = (Time::ZERO + whole_millis(length.times(share(1))), lengths(kind, budget)[0]);
        let count = 1 + (share(2) * f64::from(budget.max_victims)) as u32;
        let length = if kind == StepKind::Reclaim { longest } else { longest.times(share(3)) };
        step(kind, at, count, Victims::Random, length, budget)
    };
    (0..budget.max_faults as u64).map(fault).collect()
}

/// Of those that were there at that time, the attempt's worker can be named only if it is the oldest or the newest.
fn naming(history: &History, attempt: &Attempt, at: Time) -> Moment {
    let lives = |index: &usize| history.workers[*index].life(Time::NEVER).is_some_and(|life| life.contains(&at));
    let worker = history.grant_of(attempt).worker.unwrap_or(0) as usize;
    let has_elder = (0..worker).rev().any(|other| lives(&other));
    let has_junior = (worker + 1..history.workers.len()).any(|other| lives(&other));
    (
        at,
        if !has_elder {
            Victims::Oldest
        } else if !has_junior {
            Victims::Newest
        } else {
            Victims::Busiest
        },
    )
}

/// The greatest by `weight`, no two of them within `LEAD` of each other.
fn foremost<T>(items: impl Iterator<Item = T>, weight: impl Fn(&T) -> i64, time: impl Fn(&T) -> Time) -> Vec<T> {
    let (mut items, mut chosen) = (Vec::from_iter(items), Vec::<T>::new());
    items.sort_by_cached_key(|item| Reverse(weight(item)));
    for item in items {
        if chosen.len() == MOST_MOMENTS {
            break;
        }
        if chosen.iter().all(|other| (time(other) - time(&item)).0.abs() > LEAD.0) {
            chosen.push(item);
        }
    }
    chosen
}

fn length(attempt: &Attempt) -> Span {
    attempt.end - attempt.start
}

fn just_started(history: &History, attempt: &Attempt) -> Moment {
    naming(history, attempt, attempt.start + LEAD.min(length(attempt).times(0.5)))
}

fn nearly_done(history: &History, attempt: &Attempt) -> Moment {
    naming(history, attempt, attempt.end - LEAD.min(length(attempt).times(0.5)))
}

/// The starts and ends of the longest jobs, the sharpest rises of the load, and the longest waits.
fn of_the_load(history: &History) -> [Vec<Moment>; 4] {
    let longest = foremost(history.attempts.iter(), |attempt| length(attempt).0, |attempt| attempt.start);
    let mut submissions = Vec::from_iter(history.jobs.iter().map(|job| (job.submitted, job.work)));
    submissions.sort_unstable();
    let surge = |first: usize| {
        let soon = submissions[first..].iter().take(1000).take_while(|(at, _)| *at - submissions[first].0 <= LEAD);
        (submissions[first].0, soon.map(|(_, work)| work.0).fold(0, i64::saturating_add))
    };
    let instants =
        (0..submissions.len()).filter(|&job| job == 0 || submissions[job].0 - submissions[job - 1].0 > LEAD.times(0.1));
    let surges = foremost(instants.map(surge), |surge| surge.1, |surge| surge.0);
    let wait = |job: &&Job| history.wait_of(job).unwrap_or_default().0;
    let waits = foremost(history.jobs.iter().filter(|job| wait(job) > 0), wait, |job| job.submitted);
    [
        longest.iter().map(|attempt| just_started(history, attempt)).collect(),
        surges.iter().map(|&(at, _)| (at - LEAD, Victims::Oldest)).collect(),
        longest.iter().map(|attempt| nearly_done(history, attempt)).collect(),
        waits.iter().map(|job| (job.submitted + LEAD, Victims::Busiest)).collect(),
    ]
}

/// Just before the pool shrinks, and before new workers are ready.
fn of_the_pool(history: &History) -> [Vec<Moment>; 2] {
    let before = |times: &mut dyn Iterator<Item = Time>, victims| {
        let times = foremost(times.filter(|&at| at > Time::ZERO), |_| 0, |&at| at);
        times.into_iter().map(|at| (at - LEAD, victims)).collect()
    };
    [
        before(&mut history.workers.iter().filter_map(|worker| worker.draining), Victims::Busiest),
        before(&mut history.workers.iter().filter_map(|worker| worker.ready), Victims::Newest),
    ]
}

/// While that fault is felt, just before it, as the pool recovers from it, and when its jobs run again.
fn around(history: &History, earlier: &Step) -> Vec<Vec<Moment>> {
    let strikes = history.faults.iter().filter(|strike| strike.planned == earlier.at);
    let over = strikes.map(|strike| strike.time.end).max().unwrap_or(earlier.at);
    let inside = earlier.at + if over > earlier.at { LEAD.min((over - earlier.at).times(0.5)) } else { LEAD };
    let replacements = history.workers.iter().filter(|worker| worker.requested.is_some_and(|at| at >= earlier.at));
    let recovery = replacements.filter_map(|worker| worker.ready).map(|ready| (ready - LEAD, Victims::Newest)).take(2);
    let repeats = history.attempts.array_windows().filter(|[first, next]| {
        first.job == next.job && next.start >= earlier.at && first.outcome != Outcome::Completed
    });
    let repeats = foremost(repeats.map(|[_, next]| next), |attempt| length(attempt).0, |attempt| attempt.start);
    vec![
        vec![(inside, Victims::Busiest), (inside, Victims::Newest)],
        repeats.iter().flat_map(|attempt| [nearly_done(history, attempt), just_started(history, attempt)]).collect(),
        vec![(earlier.at - LEAD - LEAD.times(0.5), Victims::Busiest)],
        recovery.chain([(over - LEAD, Victims::Busiest), (over + LEAD, Victims::Busiest)]).collect(),
    ]
}
