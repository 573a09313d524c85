//! Measures a real run's delays, as values for a plan's keys.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use statrs::statistics::Statistics;

use crate::analysis::Ledger;
use crate::analysis::ledger::{Attempt, Job, Node};
use crate::model::event::{EndCause, Outcome, StepKind};
use crate::model::{Span, Time};
use crate::plan::settings::Assignment;

/// With fewer samples, or less spread as a share of their mean, a delay is a constant.
const SAMPLES_FOR_SPREAD: usize = 5;
const LEAST_SPREAD: f64 = 0.05;

#[derive(Default)]
pub struct Calibration {
    /// With the number of samples behind each.
    pub measured: Vec<(Assignment, usize)>,
    /// Keys of which the run shows nothing.
    pub unmeasured: Vec<&'static str>,
}

impl Calibration {
    pub fn of(ledger: &Ledger, slots: u32) -> Self {
        let nodes = |delay: &dyn Fn(&Node) -> Option<Span>| ledger.nodes.iter().filter_map(delay).collect();
        let free_since = slots_free_since(ledger, slots);
        let dispatches = dispatches(ledger, &free_since);
        let mut calibration = Self::default();
        calibration.add("pool.boot", nodes(&|node| Some(undisturbed(node)?.ready? - node.started?)), fitted);
        calibration.add("controller.restart_after", restarts(ledger), constant);
        calibration.add("simulation.launch", nodes(&|node| Some(node.started? - node.requested?)), constant);
        calibration.add("simulation.redelivery", redeliveries(ledger, &free_since, &dispatches), constant);
        calibration.add("simulation.dispatch", dispatches, constant);
        calibration.add("simulation.overhead", overheads(ledger), constant);
        calibration.add("simulation.shutdown", shutdowns(ledger), constant);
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

fn undisturbed(node: &Node) -> Option<&Node> {
    node.pauses.is_empty().then_some(node)
}

/// For each attempt, since when the slot that it took had been free.
fn slots_free_since(ledger: &Ledger, slots: u32) -> Vec<Option<Time>> {
    let mut by_start: Vec<usize> = (0..ledger.attempts.len()).collect();
    by_start.sort_by_key(|&index| ledger.attempts[index].start);
    let mut ends = vec![BinaryHeap::new(); ledger.nodes.len()];
    let mut free_since = vec![None; by_start.len()];
    for index in by_start {
        let attempt = &ledger.attempts[index];
        let Some(node) = attempt.node.map(|node| node as usize) else { continue };
        let freed = if ends[node].len() < slots as usize { None } else { ends[node].pop() };
        free_since[index] =
            undisturbed(&ledger.nodes[node]).and_then(|node| freed.map(|Reverse(end)| end).or(node.ready));
        ends[node].push(Reverse(attempt.end));
    }
    free_since
}

fn dispatches(ledger: &Ledger, free_since: &[Option<Time>]) -> Vec<Span> {
    let delay = |job: &Job| {
        let first = ledger.attempts_of(job).first().filter(|_| job.submit_known)?;
        Some(first.start - job.submitted.max(free_since[job.attempts.start as usize]?))
    };
    ledger.jobs.iter().filter_map(delay).collect()
}

/// A second attempt shows when its job came back only if a slot stood free for it.
fn redeliveries(ledger: &Ledger, free_since: &[Option<Time>], dispatches: &[Span]) -> Vec<Span> {
    let longest = dispatches.iter().copied().max().unwrap_or_default();
    let usual = dispatches.iter().copied().sum::<Span>().times(1.0 / dispatches.len().max(1) as f64);
    let delay = |([killed, next], free): (&[Attempt; 2], &Option<Time>)| {
        let free = free.filter(|_| killed.job == next.job && killed.outcome == Outcome::Killed)?;
        ledger.node_of(killed).and_then(undisturbed)?;
        (free <= killed.end || next.start - free > longest + longest).then(|| next.start - killed.end - usual)
    };
    ledger.attempts.array_windows().zip(free_since.iter().skip(1)).filter_map(delay).collect()
}

fn overheads(ledger: &Ledger) -> Vec<Span> {
    let timed = ledger.jobs.iter().filter(|job| job.work > Span::ZERO);
    let attempts = timed.flat_map(|job| ledger.attempts_of(job).iter().map(|attempt| (attempt, job.work)));
    let whole = |attempt: &Attempt| {
        attempt.outcome == Outcome::Completed && ledger.node_of(attempt).and_then(undisturbed).is_some()
    };
    attempts.filter(|(attempt, _)| whole(attempt)).map(|(attempt, work)| attempt.end - attempt.start - work).collect()
}

fn shutdowns(ledger: &Ledger) -> Vec<Span> {
    let mut idle_since: Vec<Option<Time>> = ledger.nodes.iter().map(|node| undisturbed(node)?.draining).collect();
    for attempt in &ledger.attempts {
        if let Some(since) = attempt.node.and_then(|node| idle_since[node as usize].as_mut()) {
            *since = attempt.end.max(*since);
        }
    }
    let delay = |(node, idle): (&Node, Option<Time>)| match node.ended? {
        (at, EndCause::ScaledIn) => Some(at - idle?),
        _ => None,
    };
    ledger.nodes.iter().zip(idle_since).filter_map(delay).collect()
}

/// From the latest KILL_CONTROLLER, since one that falls in an outage prolongs it.
fn restarts(ledger: &Ledger) -> Vec<Span> {
    let steps = ledger.steps.iter().filter(|step| step.kind == StepKind::KillController);
    let kills: Vec<Time> = steps.map(|step| step.planned).collect();
    let struck: Vec<Time> = ledger.controller_kills().collect();
    let injected = |start: Time| struck.binary_search(&start).is_ok();
    let outages = ledger.outages.iter().filter(|outage| outage.recovered && injected(outage.start));
    outages
        .filter_map(|outage| Some(outage.end - *kills[..kills.partition_point(|&at| at < outage.end)].last()?))
        .collect()
}
