//! A job trace, as the schedulers take it.

use std::sync::Arc;

use super::cluster::Amounts;
use super::{JobId, Span, Time};

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// In the order of the file.
    pub jobs: Vec<TraceJob>,
    /// The machine's size, where the file states it.
    pub nodes: Option<u32>,
    pub users: Vec<Arc<str>>,
    /// What was dropped or cut while reading, and why.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct TraceJob {
    pub id: JobId,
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
    pub later_requests: Vec<Span>,
    pub priority: Option<i64>,
    /// For each of the job's `nodes` tasks.
    pub resources: Amounts,
}
