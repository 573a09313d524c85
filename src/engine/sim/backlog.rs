//! The queue: first come, first served, where a job that comes back has kept its place.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashSet;

use crate::engine::model::{JobId, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Job {
    /// How many jobs joined the queue before it.
    pub place: u32,
    pub id: JobId,
    pub sleep: Span,
    /// How often it has come back.
    pub returns: u32,
    /// How often that was for running longer than the broker allows.
    pub timeouts: u8,
    /// Attempts that have failed.
    pub failures: u8,
    /// Two workers may hold it, so it may complete twice.
    pub copied: bool,
}

impl Job {
    /// Differs between its attempts on one worker.
    pub fn serial(&self) -> u32 {
        self.returns ^ u32::from(self.failures) << 24
    }
}

#[derive(Default)]
pub struct Backlog {
    /// Jobs that were never handed out: the first of each batch, and the batch's size.
    fresh: VecDeque<(Job, u32)>,
    returned: BinaryHeap<Reverse<Job>>,
    /// Jobs that failed, in the order in which they will join the end of the queue again.
    resting: VecDeque<Job>,
    settled_copies: FxHashSet<JobId>,
    places: u32,
    submitted: u32,
    settled: u32,
    waiting: u64,
    /// Handed out, and neither finished nor back.
    running: u64,
}

impl Backlog {
    pub fn waiting(&self) -> u64 {
        self.waiting
    }

    pub fn running(&self) -> u64 {
        self.running
    }

    pub fn all_settled(&self) -> bool {
        self.settled == self.submitted
    }

    pub fn submit(&mut self, first: JobId, count: u32, sleep: Span) {
        if count > 0 {
            self.fresh.push_back((
                Job { place: self.places, id: first, sleep, returns: 0, timeouts: 0, failures: 0, copied: false },
                count,
            ));
            self.submitted += count;
            self.places += count;
            self.waiting += u64::from(count);
        }
    }

    pub fn take(&mut self) -> Option<Job> {
        let job = self.returned.pop().map(|job| job.0).or_else(|| self.take_fresh())?;
        self.waiting -= 1;
        self.running += 1;
        Some(job)
    }

    fn take_fresh(&mut self) -> Option<Job> {
        let (next, left) = self.fresh.front_mut()?;
        let job = *next;
        (next.place, next.id, *left) = (job.place + 1, JobId(job.id.0 + 1), *left - 1);
        if *left == 0 {
            self.fresh.pop_front();
        }
        Some(job)
    }

    pub fn take_back(&mut self, job: Job) {
        self.returned.push(Reverse(Job { returns: job.returns + 1, ..job }));
        self.waiting += 1;
        self.running -= 1;
    }

    /// Drops the copies of a job that have come back.
    pub fn withdraw(&mut self, job: JobId) {
        let before = self.returned.len();
        self.returned.retain(|copy| copy.0.id != job);
        self.waiting -= (before - self.returned.len()) as u64;
    }

    /// Without its lease, a worker does not take the job off the queue, and the retry is a further copy.
    pub fn rest(&mut self, job: Job, leased: bool) {
        self.running -= u64::from(leased);
        self.resting.push_back(job);
    }

    pub fn admit_retry(&mut self) {
        if let Some(job) = self.resting.pop_front() {
            self.fresh.push_back((Job { place: self.places, ..job }, 1));
            self.places += 1;
            self.waiting += 1;
        }
    }

    /// The job has completed, or been dropped. Without its lease, a worker does not take it off the queue.
    pub fn settle(&mut self, job: Job, leased: bool) {
        self.running -= u64::from(leased);
        self.settled += u32::from(!job.copied || self.settled_copies.insert(job.id));
    }
}
