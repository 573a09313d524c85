//! The plan's `checks`: what a run must stay within to pass.

use serde::{Deserialize, Serialize};

use super::Span;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_lost: u64,
    pub max_unfinished: u64,
    pub max_failed: u64,
    pub max_leaked: u64,
    pub max_duplicated: Option<u64>,
    pub max_killed_without_fault: Option<u64>,
    pub mean_wait: Option<Span>,
    pub p50_wait: Option<Span>,
    pub p95_wait: Option<Span>,
    pub p99_wait: Option<Span>,
    pub max_wait: Option<Span>,
    pub p95_turnaround: Option<Span>,
    pub max_turnaround: Option<Span>,
    pub max_makespan: Option<Span>,
    pub max_cost: Option<f64>,
}
