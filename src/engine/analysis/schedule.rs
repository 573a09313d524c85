//! The figures of a batch schedule.

use serde::Serialize;

use super::History;
use super::history::{Job, JobState};
use crate::engine::model::cluster::{Cluster, Unit};
use crate::engine::model::event::Outcome;
use crate::engine::model::resources::CPU;
use crate::engine::model::{Span, Time};

/// In the bounded slowdown, a shorter job counts as this long, so that tiny jobs do not rule the mean.
const SLOWDOWN_BOUND: Span = Span::secs(10);
pub(super) const MICROS_PER_SECOND: f64 = 1e6;

/// Means over jobs cover those that completed. The field names are the public JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Efficiency {
    pub nodes: u32,
    /// What `nodes` counts.
    pub unit: Unit,
    /// What utilization goes by, where tasks share nodes.
    pub resource: Option<String>,
    /// The part of the trace's work that never ran, being in jobs wider than the machine.
    pub dropped_work: f64,
    pub mean_bounded_slowdown: Option<f64>,
    /// Completed work over the machine's capacity, from the first submit to the last end.
    pub utilization: Option<f64>,
    /// The same with the time of killed attempts counted in.
    pub occupancy: Option<f64>,
    /// A job's walltime over the sum of its requests.
    pub mean_job_utilization: Option<f64>,
    pub mean_response_s: Option<f64>,
    pub mean_stretch: Option<f64>,
    /// Over attempts, each from the submit or the kill before it.
    pub mean_attempt_wait_s: Option<f64>,
    /// Attempts that were killed at their time limit.
    pub failures: u64,
    /// The last three count from second 0 instead of from the submits, as ScheduleFlow 1.1 does.
    pub last_end_s: Option<f64>,
    pub utilization_from_zero: Option<f64>,
    pub mean_attempt_wait_from_zero_s: Option<f64>,
}

#[derive(Default)]
struct Mean {
    total: f64,
    count: u64,
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.total += value;
        self.count += 1;
    }

    fn seconds(&self) -> Option<f64> {
        self.value().map(|micros| micros / MICROS_PER_SECOND)
    }

    fn value(&self) -> Option<f64> {
        (self.count > 0).then(|| self.total / self.count as f64)
    }
}

/// Times are in microseconds, which spares each job several divisions.
#[derive(Default)]
struct Tally {
    slowdown: Mean,
    job_utilization: Mean,
    response: Mean,
    stretch: Mean,
    wait: Mean,
    /// The sum of the submit times of the jobs that started.
    submits: f64,
    useful: f64,
    held: f64,
    failures: u64,
    last_end: Option<Time>,
}

impl Tally {
    fn add(&mut self, job: &Job, history: &History, nodes: f64) {
        let attempts = history.attempts_of(job);
        let (mut waiting_since, mut requested) = (job.submitted, Span::ZERO);
        for attempt in attempts {
            self.wait.add((attempt.start - waiting_since).0 as f64);
            self.held += nodes * (attempt.end - attempt.start).0 as f64;
            self.failures += u64::from(attempt.outcome == Outcome::Timeout);
            (waiting_since, requested) = (attempt.end, requested + history.grant_of(attempt).request);
        }
        let Some(last) = attempts.last() else { return };
        self.submits += job.submitted.0 as f64;
        self.last_end = self.last_end.max(Some(last.end));
        let (run, response) = ((last.end - last.start).0 as f64, (last.end - job.submitted).0 as f64);
        if job.state == JobState::Completed {
            self.useful += nodes * run;
            self.slowdown.add((response / run.max(SLOWDOWN_BOUND.0 as f64)).max(1.0));
            self.response.add(response);
            if run > 0.0 {
                self.stretch.add(response / run);
            }
            if requested > Span::ZERO {
                self.job_utilization.add(run / requested.0 as f64);
            }
        }
    }
}

fn main_resource(cluster: &Cluster) -> Option<(&String, &f64)> {
    cluster.capacity.get_key_value(CPU).or(cluster.capacity.first_key_value())
}

/// What `nodes_held` goes by, where tasks share nodes.
pub fn shared_resource(history: &History) -> Option<&str> {
    let (name, _) = main_resource(history.cluster.as_ref()?)?;
    history.details.values().any(|detail| !detail.resources.is_empty()).then_some(name)
}

/// How many nodes' worth of the cluster a job holds. Where tasks share nodes, that goes by their CPUs.
pub fn nodes_held(history: &History, job: &Job) -> f64 {
    let by_resource = || {
        let held = &history.details.get(&job.id).filter(|detail| !detail.resources.is_empty())?.resources;
        let cluster = history.cluster.as_ref()?;
        let (name, capacity) = main_resource(cluster)?;
        (*capacity > 0.0).then(|| held.get(name).map_or(0.0, |amount| amount / capacity * f64::from(cluster.nodes)))
    };
    by_resource().unwrap_or(history.claim_of(job).width.into())
}

/// Absent unless the run had a fixed cluster.
pub fn measure(history: &History) -> Option<Efficiency> {
    let Cluster { nodes, unit, dropped_work, .. } = *history.cluster.as_ref()?;
    let (mut tally, first_submit) = (Tally::default(), history.first_submit().unwrap_or(Time::NEVER));
    let resource = shared_resource(history);
    for job in &history.jobs {
        let held = if resource.is_some() { nodes_held(history, job) } else { history.claim_of(job).width.into() };
        tally.add(job, history, held);
    }
    let share = |node_time: f64, since: Time| {
        let capacity = f64::from(nodes) * (tally.last_end? - since).0 as f64;
        (capacity > 0.0).then(|| node_time / capacity)
    };
    Some(Efficiency {
        nodes,
        unit,
        resource: resource.map(str::to_owned),
        dropped_work,
        mean_bounded_slowdown: tally.slowdown.value(),
        utilization: share(tally.useful, first_submit),
        occupancy: share(tally.held, first_submit),
        mean_job_utilization: tally.job_utilization.value(),
        mean_response_s: tally.response.seconds(),
        mean_stretch: tally.stretch.value(),
        mean_attempt_wait_s: tally.wait.seconds(),
        failures: tally.failures,
        last_end_s: tally.last_end.map(Time::seconds),
        utilization_from_zero: share(tally.useful, Time::ZERO),
        mean_attempt_wait_from_zero_s: Mean { total: tally.wait.total + tally.submits, ..tally.wait }.seconds(),
    })
}
