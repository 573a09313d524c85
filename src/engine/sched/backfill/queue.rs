//! The queue of the backfilling schedulers. Its front is a plain list, which is fastest while few jobs wait, and the
//! rest is indexed, so that a pass costs about the same whether a thousand jobs wait or a million.

use super::allowance::Allowance;
use super::attempts::Job;
use super::backlog::Backlog;
use super::order::Order;
use crate::engine::model::Span;

/// Small in unit tests, so that they reach the backlog.
const FRONT: usize = if cfg!(test) { 4 } else { 256 };

/// Repeats what a pass reads, which then need not follow the pointer.
struct Entry {
    width: u32,
    request: Span,
    job: Box<Job>,
}

impl From<Box<Job>> for Entry {
    fn from(job: Box<Job>) -> Self {
        Self { width: job.width, request: job.request, job }
    }
}

pub struct Queue {
    order: Order,
    /// In order. Empty only if the backlog is.
    front: Vec<Entry>,
    backlog: Backlog,
}

impl Queue {
    pub fn new(order: Order) -> Self {
        Self { order, front: Vec::new(), backlog: Backlog::new(order) }
    }

    pub fn head_width(&self) -> Option<u32> {
        self.front.first().map(|entry| entry.width)
    }

    /// Whether a job that has just arrived would go before a first job.
    pub fn would_lead(&self, job: &Job) -> bool {
        let leads = |head: &Entry| self.order.rank(job) < self.order.rank(&head.job);
        self.order != Order::Arrival && self.front.first().is_some_and(leads)
    }

    pub fn push(&mut self, job: Box<Job>) {
        let rank = self.order.rank(&job);
        let is_ahead = |entry: &Entry| self.order.rank(&entry.job) < rank;
        if !self.front.last().is_none_or(is_ahead) {
            self.front.insert(self.front.partition_point(is_ahead), job.into());
        } else if self.backlog.is_empty() {
            self.front.push(job.into());
        } else {
            self.backlog.push(job);
        }
        if self.front.len() > FRONT
            && let Some(last) = self.front.pop()
        {
            self.backlog.push(last.job);
        }
    }

    /// Removes the first job that may start. The allowance only shrinks during a pass, so `refused` counts the jobs
    /// at the front that the pass need not read again.
    pub fn take_first(&mut self, allowance: Allowance, refused: &mut usize) -> Option<Box<Job>> {
        let unread = &self.front[*refused..];
        *refused +=
            unread.iter().position(|entry| allowance.admits(entry.width, entry.request)).unwrap_or(unread.len());
        if *refused == self.front.len() {
            return if self.backlog.is_empty() { None } else { self.backlog.take_first(allowance) };
        }
        let job = self.front.remove(*refused).job;
        if !self.backlog.is_empty() {
            self.front.extend(self.backlog.take_first(Allowance::any_that_fits(u32::MAX)).map(Entry::from));
        }
        Some(job)
    }
}
