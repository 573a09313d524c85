//! A job trace, as the schedulers take it.

pub mod curve;

use std::sync::Arc;

use super::cluster::{Amounts, Unit};
use super::distribution::Distribution;
use super::{JobId, Span, Time};

pub const MOST_JOBS: usize = 20_000_000;
pub const GPUS: &str = "gpus";
/// `--requests` gives every job a copy of its list.
const MOST_REQUESTS: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// In the order of the file.
    pub jobs: Vec<TraceJob>,
    /// The machine's size, where the file states it.
    pub nodes: Option<u32>,
    /// What that size and the jobs' widths count.
    pub unit: Unit,
    /// How many jobs ask for several CPUs a task, and how many for GPUs.
    pub cpu_jobs: u64,
    pub gpu_jobs: u64,
    pub users: Vec<Arc<str>>,
    /// What was dropped or cut while reading, and why.
    pub notes: Vec<String>,
    /// Notes that may make a result misleading.
    pub warnings: Vec<String>,
    /// Why jobs may be missing, which leaves a replay without a verdict.
    pub damage: Vec<String>,
    /// The part of all work that is in jobs wider than the machine.
    pub dropped_work: f64,
}

#[derive(Clone, Debug)]
pub struct TraceJob {
    pub id: JobId,
    /// When it arrives: once it is eligible to start.
    pub submit: Time,
    /// How long the job really runs.
    pub walltime: Span,
    /// The first time limit that it asks for.
    pub request: Span,
    pub nodes: u32,
    /// An index into `Trace::users`.
    pub user: Option<u32>,
    /// Boxed, because the longest traces have none of it.
    pub extra: Option<Box<TraceJobExtra>>,
}

#[derive(Clone, Debug, Default)]
pub struct TraceJobExtra {
    /// The trace's own id, where that is not a plain number.
    pub label: Option<String>,
    /// How long before it arrived it was handed in.
    pub held: Span,
    pub later_requests: Vec<Span>,
    /// What is known of the walltime beforehand.
    pub distribution: Option<Distribution>,
    pub priority: Option<i64>,
    /// For each of the job's `nodes` tasks.
    pub resources: Amounts,
}

impl TraceJob {
    /// A job of one node at second 0, for a reader to fill in.
    pub fn blank(id: JobId) -> Self {
        Self { id, submit: Time::ZERO, walltime: Span::ZERO, request: Span::ZERO, nodes: 1, user: None, extra: None }
    }

    /// The id as the trace wrote it.
    pub fn name(&self) -> String {
        self.extra.as_ref().and_then(|extra| extra.label.clone()).unwrap_or_else(|| self.id.to_string())
    }

    /// Node-seconds.
    pub fn work(&self) -> f64 {
        f64::from(self.nodes) * self.walltime.seconds().max(0.0)
    }

    pub fn held(&self) -> Span {
        self.extra.as_ref().map_or(Span::ZERO, |extra| extra.held)
    }

    pub fn set_held(&mut self, held: Span) {
        if held > Span::ZERO {
            self.extra.get_or_insert_default().held = held;
        }
    }

    /// The request of a job that knows its run time. No scheduler books no time, so a job of 0 s asks for a second.
    pub fn exact_request(&self) -> Span {
        if self.walltime > Span::ZERO { self.walltime } else { Span::secs(1) }
    }

    pub fn distribution(&self) -> Option<Distribution> {
        self.extra.as_ref()?.distribution
    }

    /// The sum of its requests, up to the first that is long enough.
    pub fn reserved(&self) -> Span {
        let later = self.extra.iter().flat_map(|extra| &extra.later_requests);
        let before = [&self.request].into_iter().chain(later.clone());
        self.request + later.zip(before).filter(|(_, before)| **before < self.walltime).map(|(next, _)| *next).sum()
    }

    /// `requests` is not empty.
    pub fn set_requests(&mut self, requests: &[Span]) {
        self.request = requests[0];
        if requests.len() > 1 || self.extra.is_some() {
            self.extra.get_or_insert_default().later_requests = requests[1..].to_vec();
        }
    }
}

/// One run time and one limit for all the attempts of a log's job, each given with its own. A replay then has the
/// log's jobs and the log's work.
pub fn as_one_run(attempts: impl Iterator<Item = (Span, Option<Span>)>) -> Option<(Span, Option<Span>)> {
    attempts.reduce(|(before, _), (run, limit)| {
        (before + run, limit.filter(|limit| *limit > Span::ZERO).map(|limit| before + limit))
    })
}

/// Time limits, separated by `;`.
pub fn parse_requests(text: &str) -> Result<Vec<Span>, String> {
    let parts = text.trim_end_matches(';').split(';');
    if parts.clone().nth(MOST_REQUESTS).is_some() {
        return Err(format!("the list has more than the limit of {MOST_REQUESTS} requests"));
    }
    let requests: Vec<Span> = parts.map(str::parse).collect::<Result<_, _>>()?;
    if requests[0] == Span::ZERO || !requests.is_sorted_by(|earlier, later| earlier < later) {
        return Err(format!("`{text}` is not a list of requests: they must be above 0 and strictly increasing"));
    }
    Ok(requests)
}
