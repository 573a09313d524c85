//! The cluster under user pools, and the steps that every strategy is made of.

use std::collections::BTreeMap;

use super::nodes::{Nodes, Placement};
use super::{Load, Strategy, Utilization, classic, scored};
use crate::model::Time;

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub user: usize,
    pub priority: i64,
    /// Uptime counts from here, whether the job runs or waits.
    pub submitted: Time,
    pub tasks: u32,
    pub task: Load,
}

/// One user's guarantee and queues. The queues hold indices of jobs, in queue order.
pub struct Pool {
    pub guarantee: Load,
    pub used: Load,
    /// `Utilization::rank` of what is used.
    pub average: f64,
    pub running: Vec<usize>,
    pub waiting: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Eviction {
    pub victim: usize,
    pub by: usize,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// The new job fits its user's guarantee, and the victim's user is furthest above theirs.
    WithinGuarantee { victim: Utilization },
    /// Even with the new job, its user is less far above their guarantee than the victim's is.
    FurtherAbove { victim: Utilization, average_with_job: f64 },
    /// Both are one user's, and the victim matters less.
    LowerPriority,
    /// The victim was the last running job in the order of all jobs. Places count from 1.
    Outranked { place: usize, score: f64, victim_place: usize, victim_score: f64 },
}

/// What a pass changed. A victim that found room elsewhere is both evicted and started.
#[derive(Debug, Default)]
pub struct Pass {
    pub started: Vec<usize>,
    pub evictions: Vec<Eviction>,
}

/// A job taken off its nodes on trial.
pub(super) struct Lifted {
    job: usize,
    placement: Placement,
    reason: Reason,
}

/// Jobs are known by their index, which also breaks ties, and so are users. Both should be in order of their names.
pub struct Pools {
    pub(super) nodes: Nodes,
    pub(super) users: Vec<Pool>,
    pub(super) jobs: Vec<Job>,
    /// Empty for a job that is not running.
    pub(super) placements: Vec<Placement>,
    /// Where each job that this pass has moved was before it.
    moved: BTreeMap<usize, Placement>,
    evictions: Vec<Eviction>,
}

impl Job {
    pub fn request(&self) -> Load {
        self.task.times(self.tasks)
    }
}

impl Pool {
    pub fn utilization(&self) -> Utilization {
        self.used.against(self.guarantee)
    }

    fn set_used(&mut self, used: Load) {
        self.used = used;
        self.average = self.utilization().rank();
    }
}

/// Where `job` is or belongs in a queue: by priority, then oldest first, then by id.
pub(super) fn place_in<'a>(jobs: &'a [Job], job: usize) -> impl Fn(&usize) -> bool + 'a {
    let key = |index: usize| (jobs[index].priority, jobs[index].submitted, index);
    move |&other| key(other) < key(job)
}

fn enqueue(queue: &mut Vec<usize>, jobs: &[Job], job: usize) {
    queue.insert(queue.partition_point(place_in(jobs, job)), job);
}

fn dequeue(queue: &mut Vec<usize>, jobs: &[Job], job: usize) {
    queue.remove(queue.partition_point(place_in(jobs, job)));
}

impl Pools {
    /// No job is in a queue until it is submitted.
    pub fn new(nodes: Vec<Load>, guarantees: impl Iterator<Item = Load>, jobs: Vec<Job>) -> Self {
        let pool = |guarantee| {
            let used = Load::default();
            Pool { guarantee, used, average: used.against(guarantee).rank(), running: vec![], waiting: vec![] }
        };
        Self {
            nodes: Nodes::new(nodes),
            users: guarantees.map(pool).collect(),
            placements: vec![Placement::new(); jobs.len()],
            jobs,
            moved: BTreeMap::new(),
            evictions: Vec::new(),
        }
    }

    pub fn submit(&mut self, job: usize) {
        enqueue(&mut self.users[self.jobs[job].user].waiting, &self.jobs, job);
    }

    /// Takes a running job off its nodes and out of the queues.
    pub fn stop(&mut self, job: usize) -> Placement {
        let placement = std::mem::take(&mut self.placements[job]);
        let pool = &mut self.users[self.jobs[job].user];
        self.nodes.vacate(self.jobs[job].task, &placement);
        pool.set_used(pool.used - self.jobs[job].request());
        dequeue(&mut pool.running, &self.jobs, job);
        placement
    }

    /// Runs a job that is in no queue.
    pub(super) fn run_on(&mut self, job: usize, placement: Placement) {
        let pool = &mut self.users[self.jobs[job].user];
        self.nodes.occupy(self.jobs[job].task, &placement);
        pool.set_used(pool.used + self.jobs[job].request());
        enqueue(&mut pool.running, &self.jobs, job);
        self.placements[job] = placement;
    }

    pub(super) fn is_running(&self, job: usize) -> bool {
        !self.placements[job].is_empty()
    }

    pub(super) fn find_room(&self, job: usize) -> Option<Placement> {
        self.nodes.find(self.jobs[job].task, self.jobs[job].tasks)
    }

    pub(super) fn users_with_jobs(&self) -> Vec<usize> {
        let has_jobs = |pool: &Pool| !pool.running.is_empty() || !pool.waiting.is_empty();
        (0..self.users.len()).filter(|&user| has_jobs(&self.users[user])).collect()
    }

    pub(super) fn lift(&mut self, job: usize, reason: Reason) -> Lifted {
        Lifted { job, placement: self.stop(job), reason }
    }

    pub(super) fn put_back(&mut self, lifted: Vec<Lifted>) {
        lifted.into_iter().for_each(|Lifted { job, placement, .. }| self.run_on(job, placement));
    }

    /// Starts a waiting job, and returns its victims, which now wait.
    pub(super) fn commit(&mut self, job: usize, placement: Placement, lifted: Vec<Lifted>) -> Vec<usize> {
        dequeue(&mut self.users[self.jobs[job].user].waiting, &self.jobs, job);
        self.run_on(job, placement);
        self.moved.entry(job).or_default();
        let evict = |Lifted { job: victim, placement, reason }| {
            self.submit(victim);
            self.moved.entry(victim).or_insert(placement);
            self.evictions.push(Eviction { victim, by: job, reason });
            victim
        };
        lifted.into_iter().map(evict).collect()
    }

    /// Only the outcome reaches the nodes: a job that ends the pass where it began was never disturbed.
    pub fn pass(&mut self, strategy: Strategy, now: Time) -> Pass {
        if self.users.iter().all(|pool| pool.waiting.is_empty()) {
            return Pass::default();
        }
        match strategy {
            Strategy::Classic => classic::pass(self),
            Strategy::Score | Strategy::Fifo => scored::pass(self, strategy, now),
        }
        let mut moved = std::mem::take(&mut self.moved);
        moved.retain(|&job, before| *before != self.placements[job]);
        let started = moved.keys().copied().filter(|&job| self.is_running(job)).collect();
        let mut evictions = std::mem::take(&mut self.evictions);
        evictions.retain(|eviction| moved.remove(&eviction.victim).is_some_and(|before| !before.is_empty()));
        Pass { started, evictions }
    }
}
