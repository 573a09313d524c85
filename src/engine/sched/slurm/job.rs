//! A job, as accounting recorded it.

use std::sync::Arc;

use super::config::Memory;
use crate::engine::model::{JobId, Span, Time};

#[derive(Clone, Debug)]
pub struct Job {
    pub id: JobId,
    /// Slurm's id, where that is not this number.
    pub label: Option<String>,
    pub submit: Time,
    pub eligible: Time,
    pub run: Span,
    /// Absent if it asked for none.
    pub limit: Option<Span>,
    pub request: Arc<Request>,
    pub past: Past,
}

/// A name that accounting did not give is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub user: Arc<str>,
    pub account: Arc<str>,
    pub partition: Arc<str>,
    pub qos: Arc<str>,
    pub constraints: Arc<str>,
    /// The id of its array.
    pub array: Option<u64>,
    pub nodes: u32,
    pub cpus: u32,
    /// What priorities go by. Without `-N`, a job asks for one node however many it gets.
    pub asked_nodes: u32,
    pub asked_cpus: u32,
    pub layout: Layout,
    pub is_exclusive: bool,
    pub memory: Option<Memory>,
    /// On each node, by their names as TRES.
    pub gres: Vec<(String, u64)>,
    pub nice: i32,
}

/// How a job's CPUs may lie on nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// The same number on each of its nodes.
    Even,
    /// At least this many on each of its nodes.
    Uneven(u32),
    /// In tasks of this many, on any number of nodes.
    Anywhere(u32),
}

/// What the real Slurm did with it.
#[derive(Clone, Debug, PartialEq)]
pub enum Past {
    Unknown,
    /// The nodes are absent where accounting does not list them.
    Started {
        at: Time,
        nodes: Vec<Arc<str>>,
    },
    /// It waited until it was cancelled, or still does. It holds others back, but how long it would run is unknown.
    NeverStarted {
        cancelled: Option<Time>,
    },
}

impl Job {
    pub fn name(&self) -> String {
        self.label.clone().unwrap_or_else(|| self.id.to_string())
    }

    pub fn real_start(&self) -> Option<Time> {
        if let Past::Started { at, .. } = self.past { Some(at) } else { None }
    }

    pub fn never_ran(&self) -> bool {
        matches!(self.past, Past::NeverStarted { .. })
    }
}
