//! When a queue takes a job back from a worker, and when it gives up on one.

use super::Span;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Delivery {
    /// For how long a silent worker keeps its jobs. Without it, until the worker is replaced.
    pub lease: Option<Span>,
    /// For how long any worker keeps a job.
    pub timeout: Option<Span>,
    /// How often a job may come back before it is dropped.
    pub limit: Option<u32>,
}
