//! The efficiencies of one attempt.

use jiff::Timestamp;
use serde::Serialize;

use super::cause::Cause;
use super::script::Script;
use super::{cause, ratio};
use crate::engine::model::Span;
use crate::hpc::slurm::sacct::Attempt;
use crate::hpc::slurm::{JobRef, State};

#[derive(Debug, Serialize)]
pub struct Job {
    pub id: JobRef,
    pub cluster: Option<Box<str>>,
    pub user: Option<Box<str>>,
    pub name: Option<Box<str>>,
    pub account: Option<Box<str>>,
    pub partition: Option<Box<str>>,
    pub state: Option<State>,
    pub end: Option<Timestamp>,
    /// More than 1 for the waiting tasks of an array.
    pub tasks: u64,
    pub cpus: Option<u32>,
    pub elapsed_s: Option<f64>,
    pub cpu_efficiency: Option<f64>,
    pub memory_efficiency: Option<f64>,
    pub time_efficiency: Option<f64>,
    pub allocated_cpu_s: Option<f64>,
    pub wasted_cpu_s: Option<f64>,
    pub cause: Option<Cause>,
    pub script: Option<Box<Script>>,
    /// Kept only for pages, since it triples the memory that a long list takes.
    #[serde(skip)]
    pub details: Option<Box<Attempt>>,
}

/// Slurm adds a step's CPU time when the step ends, loses it when the node dies, and books it on a resized job's last row.
pub fn should_have_usage(attempt: &Attempt) -> bool {
    use State::{BootFail, Completing, Configuring, NodeFail, Pending, Requeued, Resizing, Running, Suspended};
    match attempt.state {
        Some(Pending | Configuring | Running | Suspended | Completing | Resizing) => false,
        Some(NodeFail | BootFail | Requeued) => attempt.cpu_used > Some(Span::ZERO),
        _ => true,
    }
}

pub fn cpu_used(attempt: &Attempt) -> Option<Span> {
    let is_unknown = attempt.is_unmeasured() || attempt.steps.lacks_cpu_time || attempt.has_impossible_usage();
    attempt.cpu_used.filter(|_| should_have_usage(attempt) && !is_unknown)
}

fn cpu_efficiency(attempt: &Attempt) -> Option<f64> {
    ratio(cpu_used(attempt).map(Span::seconds), attempt.cpu_allocated.map(Span::seconds))
}

pub fn likely_cause(attempt: &Attempt) -> Option<Cause> {
    let efficiency = cpu_efficiency(attempt);
    cause::in_script(&attempt.submit_line, attempt.cpus, efficiency)
        .or_else(|| cause::in_accounting(attempt, efficiency?))
}

fn text(cell: &str) -> Option<Box<str>> {
    (!cell.is_empty()).then(|| cell.into())
}

impl Job {
    pub(super) fn of(attempt: Attempt, keep_details: bool) -> Self {
        let bytes = |bytes: Option<u64>| Some(bytes? as f64);
        Self {
            id: attempt.id.clone(),
            cluster: text(&attempt.cluster),
            user: text(&attempt.user),
            name: text(&attempt.name),
            account: text(&attempt.account),
            partition: text(&attempt.partition),
            state: attempt.state.clone(),
            end: attempt.end.and_then(|end| Timestamp::from_microsecond(end.0).ok()),
            tasks: attempt.id.tasks(),
            cpus: attempt.cpus,
            elapsed_s: attempt.elapsed.map(Span::seconds),
            cpu_efficiency: cpu_efficiency(&attempt),
            memory_efficiency: ratio(bytes(attempt.steps.peak_memory), bytes(attempt.memory)),
            time_efficiency: ratio(attempt.elapsed.map(Span::seconds), attempt.time_limit.map(Span::seconds)),
            allocated_cpu_s: attempt.cpu_allocated.map(Span::seconds),
            wasted_cpu_s: Usage::of(&attempt).wasted().map(Span::seconds),
            cause: likely_cause(&attempt),
            script: None,
            details: keep_details.then(|| Box::new(attempt)),
        }
    }

    pub(super) fn add_script(&mut self, script: &str) {
        self.cause = cause::in_script(script, self.cpus, self.cpu_efficiency).or(self.cause);
        self.script = Some(Box::new(Script::preview(script)));
    }

    pub(super) fn forget_usage(&mut self) {
        (self.cpu_efficiency, self.wasted_cpu_s, self.cause) = (None, None, None);
    }
}

/// What one attempt adds to the totals.
pub(super) struct Usage {
    pub jobs: u64,
    pub allocated: Option<Span>,
    pub used: Option<Span>,
    pub is_unmeasured: bool,
}

impl Usage {
    pub fn of(attempt: &Attempt) -> Self {
        let (jobs, is_unmeasured) = (attempt.id.tasks(), attempt.is_unmeasured());
        Self { jobs, allocated: attempt.cpu_allocated, used: cpu_used(attempt), is_unmeasured }
    }

    pub fn wasted(&self) -> Option<Span> {
        Some((self.allocated? - self.used?).max(Span::ZERO))
    }
}
