//! Measures a real run's delays, as values for a plan's keys.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use statrs::statistics::Statistics;

use crate::engine::analysis::History;
use crate::engine::analysis::history::{Attempt, Job, Worker};
use crate::engine::model::event::{EndCause, Outcome, StepKind};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time};
use crate::engine::workload::fault::Effect;
use crate::plan::settings::Assignment;

/// With fewer samples, or less spread as a share of their mean, a delay is a constant.
const SAMPLES_FOR_SPREAD: usize = 5;
const LEAST_SPREAD: f64 = 0.05;
/// No more of the faults before a sample are looked at, so that a long run is not searched for each job.
const RECENT_FAULTS: usize = 64;

#[derive(Default)]
pub struct Calibration {
    /// With the number of samples behind each.
    pub measured: Vec<(Assignment, usize)>,
    /// Keys of which the run shows nothing.
    pub unmeasured: Vec<&'static str>,
}

impl Calibration {
    pub fn of(history: &History, slots: u32) -> Self {
        let workers = |delay: &dyn Fn(&Worker) -> Option<Span>| history.workers.iter().filter_map(delay).collect();
        let free_since = slots_free_since(history, slots);
        let dispatches = dispatches(history, &free_since);
        let boot = |worker: &Worker| {
            let (started, ready) = undisturbed(worker)?.started.zip(worker.ready)?;
            (!is_disrupted(history, started..ready)).then(|| ready - started)
        };
        let mut calibration = Self::default();
        calibration.add("pool.boot", workers(&boot), fitted);
        calibration.add("controller.restart_after", restarts(history), constant);
        calibration.add("simulation.launch", workers(&|worker| Some(worker.started? - worker.requested?)), constant);
        calibration.add("simulation.redelivery", redeliveries(history, &free_since, &dispatches), constant);
        calibration.add("simulation.dispatch", dispatches, constant);
        calibration.add("simulation.overhead", overheads(history), constant);
        calibration.add("simulation.shutdown", shutdowns(history), constant);
        calibration
    }

    fn add(&mut self, key: &'static str, samples: Vec<Span>, describe: fn(&[f64]) -> String) {
        // Clocks on two machines never agree exactly.
        let samples: Vec<f64> = samples.into_iter().map(|delay| delay.max(Span::ZERO).seconds()).collect();
        match samples.len() {
            0 => self.unmeasured.push(key),
            count => self.measured.push((Assignment { key: key.into(), value: describe(&samples).into() }, count)),
        }
    }
}

fn constant(samples: &[f64]) -> String {
    rounded(samples.mean()).to_string()
}

/// Microseconds matter only in a delay that is itself short.
fn rounded(seconds: f64) -> Span {
    Span::from_seconds(if seconds < 1.0 { seconds } else { (seconds * 1e3).round() / 1e3 })
}

/// The beta distribution between the least and the greatest sample that has their mean and about their variance.
fn fitted(samples: &[f64]) -> String {
    let (low, high, mean) = (Statistics::min(samples), Statistics::max(samples), samples.mean());
    if samples.len() < SAMPLES_FOR_SPREAD || samples.std_dev() <= LEAST_SPREAD * mean {
        return constant(samples);
    }
    let (centre, variance) = ((mean - low) / (high - low), samples.population_variance() / (high - low).powi(2));
    let weight = (centre * (1.0 - centre) / variance - 1.0).max(0.5);
    let [alpha, beta] = [centre, 1.0 - centre].map(|share| (share * weight).clamp(0.01, 1000.0));
    format!("beta:{}:{}:{alpha:.3}:{beta:.3}", Span::from_seconds(low), Span::from_seconds(high))
}

fn undisturbed(worker: &Worker) -> Option<&Worker> {
    worker.pauses.is_empty().then_some(worker)
}

/// Whether a fault of the network, or one of the plan's, may have lengthened this time.
fn is_disrupted(history: &History, time: Range<Time>) -> bool {
    let earlier = &history.faults[..history.faults.partition_point(|strike| strike.time.start <= time.end)];
    let disrupts = |effect: Effect| effect.is_on_network() || effect == Effect::RunCommand;
    earlier.iter().rev().take(RECENT_FAULTS).any(|strike| disrupts(strike.effect) && strike.time.end >= time.start)
}

/// For each attempt, since when the slot that it took had been free.
fn slots_free_since(history: &History, slots: u32) -> Vec<Option<Time>> {
    let mut by_start: Vec<usize> = (0..history.attempts.len()).collect();
    by_start.shared_sort_by_key(|&index| history.attempts[index].start);
    let mut ends = vec![BinaryHeap::new(); history.workers.len()];
    let mut free_since = vec![None; by_start.len()];
    for index in by_start {
        let attempt = &history.attempts[index];
        let Some(worker) = history.grant_of(attempt).worker.map(|worker| worker as usize) else { continue };
        let freed = if ends[worker].len() < slots as usize { None } else { ends[worker].pop() };
        free_since[index] =
            undisturbed(&history.workers[worker]).and_then(|worker| freed.map(|Reverse(end)| end).or(worker.ready));
        ends[worker].push(Reverse(attempt.end));
    }
    free_since
}

fn dispatches(history: &History, free_since: &[Option<Time>]) -> Vec<Span> {
    // Such a job waited for its dead worker's timeout, which the plan states.
    let is_stranded = |job: &Job| history.stranded.binary_search_by_key(&job.id, |&(job, _)| job).is_ok();
    let delay = |job: &Job| {
        let first = history.attempts_of(job).first().filter(|_| job.submit_known && !is_stranded(job))?;
        let due = job.submitted.max(free_since[job.attempts.start as usize]?);
        (!is_disrupted(history, due..first.start)).then(|| first.start - due)
    };
    history.jobs.iter().filter_map(delay).collect()
}

/// A second attempt shows when its job came back only if a slot stood free for it, and no timeout held it.
fn redeliveries(history: &History, free_since: &[Option<Time>], dispatches: &[Span]) -> Vec<Span> {
    if history.delivery.stranded.is_some() {
        return Vec::new();
    }
    let longest = dispatches.iter().copied().max().unwrap_or_default();
    let usual = dispatches.iter().copied().sum::<Span>().times(1.0 / dispatches.len().max(1) as f64);
    let delay = |([killed, next], free): (&[Attempt; 2], &Option<Time>)| {
        let free = free.filter(|_| killed.job == next.job && killed.outcome == Outcome::Killed)?;
        history.worker_of(killed).and_then(undisturbed).filter(|_| !is_disrupted(history, killed.end..next.start))?;
        (free <= killed.end || next.start - free > longest + longest).then(|| next.start - killed.end - usual)
    };
    history.attempts.array_windows().zip(free_since.iter().skip(1)).filter_map(delay).collect()
}

fn overheads(history: &History) -> Vec<Span> {
    let timed = history.jobs.iter().filter(|job| job.work > Span::ZERO);
    let attempts = timed.flat_map(|job| history.attempts_of(job).iter().map(|attempt| (attempt, job.work)));
    let whole = |attempt: &Attempt| {
        attempt.outcome == Outcome::Completed
            && history.worker_of(attempt).and_then(undisturbed).is_some()
            && !is_disrupted(history, attempt.start..attempt.end)
    };
    attempts.filter(|(attempt, _)| whole(attempt)).map(|(attempt, work)| attempt.end - attempt.start - work).collect()
}

fn shutdowns(history: &History) -> Vec<Span> {
    let mut idle_since: Vec<Option<Time>> =
        history.workers.iter().map(|worker| undisturbed(worker)?.draining).collect();
    for attempt in &history.attempts {
        if let Some(since) = history.grant_of(attempt).worker.and_then(|worker| idle_since[worker as usize].as_mut()) {
            *since = attempt.end.max(*since);
        }
    }
    let delay = |(worker, idle): (&Worker, Option<Time>)| match worker.ended? {
        (at, EndCause::ScaledIn) => Some(at - idle?),
        _ => None,
    };
    history.workers.iter().zip(idle_since).filter_map(delay).collect()
}

/// From the latest KILL_CONTROLLER, since one that falls in an outage prolongs it.
fn restarts(history: &History) -> Vec<Span> {
    let steps = history.steps.iter().filter(|step| step.kind == StepKind::KillController);
    let kills: Vec<Time> = steps.map(|step| step.planned).collect();
    let struck: Vec<Time> = history.controller_kills().collect();
    let injected = |start: Time| struck.binary_search(&start).is_ok();
    let outages = history.outages.iter().filter(|outage| outage.recovered && injected(outage.start));
    outages
        .filter_map(|outage| Some(outage.end - *kills[..kills.partition_point(|&at| at < outage.end)].last()?))
        .collect()
}
