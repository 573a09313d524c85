//! The queue: first come, first served, where a job that comes back has kept its place.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashSet;

use crate::engine::model::{JobId, Span};
use crate::engine::workload::{Batch, Batches, Workload};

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

pub struct Backlog<'a> {
    /// Jobs are submitted in the workload's order, so those that were never handed out are read from there: what is
    /// left of one batch, and the later ones.
    batch: Batch,
    batches: Batches<'a>,
    fresh_taken: u32,
    /// Jobs that joined the end again, each with how many had been submitted by then.
    retries: VecDeque<(u32, Job)>,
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

impl<'a> Backlog<'a> {
    pub fn new(workload: &'a Workload) -> Self {
        Self {
            batch: Batch::EMPTY,
            batches: workload.batches(),
            fresh_taken: 0,
            retries: VecDeque::new(),
            returned: BinaryHeap::new(),
            resting: VecDeque::new(),
            settled_copies: FxHashSet::default(),
            places: 0,
            submitted: 0,
            settled: 0,
            waiting: 0,
            running: 0,
        }
    }

    pub fn waiting(&self) -> u64 {
        self.waiting
    }

    pub fn running(&self) -> u64 {
        self.running
    }

    pub fn all_settled(&self) -> bool {
        self.settled == self.submitted
    }

    /// The workload's next jobs.
    pub fn submit(&mut self, count: u32) {
        self.submitted += count;
        self.waiting += u64::from(count);
    }

    pub fn take(&mut self) -> Option<Job> {
        let job = self.returned.pop().map(|job| job.0).or_else(|| self.take_in_turn())?;
        self.waiting -= 1;
        self.running += 1;
        Some(job)
    }

    fn take_in_turn(&mut self) -> Option<Job> {
        let retry = self.retries.pop_front_if(|(behind, _)| *behind == self.fresh_taken);
        let job = retry.map(|(_, job)| job).or_else(|| self.take_fresh())?;
        self.places += 1;
        Some(Job { place: self.places - 1, ..job })
    }

    fn take_fresh(&mut self) -> Option<Job> {
        if self.fresh_taken == self.submitted {
            return None;
        }
        while self.batch.count == 0 {
            self.batch = self.batches.next()?;
        }
        let Batch { count, sleep, first: id, .. } = self.batch;
        (self.batch.count, self.batch.first) = (count - 1, JobId(id.0 + 1));
        self.fresh_taken += 1;
        Some(Job { place: 0, id, sleep, returns: 0, timeouts: 0, failures: 0, copied: false })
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
            self.retries.push_back((self.submitted, job));
            self.waiting += 1;
        }
    }

    /// The job has completed, or been dropped. Without its lease, a worker does not take it off the queue.
    pub fn settle(&mut self, job: Job, leased: bool) {
        self.running -= u64::from(leased);
        self.settled += u32::from(!job.copied || self.settled_copies.insert(job.id));
    }
}
