//! The cluster under guarantees, and the steps that every strategy is made of.

use std::collections::BTreeMap;

use super::nodes::{Nodes, Placement};
use super::queue::{Place, Queue};
use super::{Job, Load, Utilization};

/// One user's guarantee and jobs.
pub struct Tenant {
    pub guarantee: Load,
    pub used: Load,
    /// `Utilization::rank` of what is used.
    pub average: f64,
    /// In queue order.
    pub running: Vec<Place>,
    pub queue: Queue,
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
pub struct ClusterState {
    pub(super) nodes: Nodes,
    pub(super) users: Vec<Tenant>,
    pub(super) jobs: Vec<Job>,
    /// Empty for a job that is not running.
    pub(super) placements: Vec<Placement>,
    /// Where each job that this pass has moved was before it.
    moved: BTreeMap<usize, Placement>,
    evictions: Vec<Eviction>,
}

impl Tenant {
    pub fn utilization(&self) -> Utilization {
        self.used.against(self.guarantee)
    }

    fn set_used(&mut self, used: Load) {
        self.used = used;
        self.average = self.utilization().rank();
    }
}

impl ClusterState {
    /// No job is in a queue until it is submitted.
    pub fn new(nodes: Vec<Load>, guarantees: impl Iterator<Item = Load>, jobs: Vec<Job>) -> Self {
        let tenant = |guarantee| {
            let used = Load::default();
            Tenant {
                guarantee,
                used,
                average: used.against(guarantee).rank(),
                running: Vec::new(),
                queue: Queue::default(),
            }
        };
        Self {
            nodes: Nodes::new(nodes),
            users: guarantees.map(tenant).collect(),
            placements: vec![Placement::new(); jobs.len()],
            jobs,
            moved: BTreeMap::new(),
            evictions: Vec::new(),
        }
    }

    pub(super) fn place(&self, job: usize) -> Place {
        Place::of(&self.jobs, job)
    }

    fn change_queue(&mut self, job: usize, change: impl FnOnce(&mut Queue, Place, &Job)) {
        change(&mut self.users[self.jobs[job].user].queue, Place::of(&self.jobs, job), &self.jobs[job]);
    }

    pub fn submit(&mut self, job: usize) {
        self.change_queue(job, |queue, place, _| queue.enter(place));
        self.change_queue(job, Queue::start_waiting);
    }

    /// Submits a job that is already running.
    pub(super) fn resume(&mut self, job: usize, placement: Placement) {
        self.change_queue(job, |queue, place, _| queue.enter(place));
        self.run_on(job, placement);
    }

    /// The job is running or waiting, and leaves for good.
    pub fn remove(&mut self, job: usize) {
        if self.is_running(job) {
            self.stop(job);
        } else {
            self.change_queue(job, Queue::stop_waiting);
        }
        self.change_queue(job, |queue, place, _| queue.leave(place));
    }

    fn stop(&mut self, job: usize) -> Placement {
        let (place, placement) = (self.place(job), std::mem::take(&mut self.placements[job]));
        let tenant = &mut self.users[self.jobs[job].user];
        self.nodes.vacate(self.jobs[job].task, &placement);
        tenant.set_used(tenant.used - self.jobs[job].request());
        tenant.running.remove(tenant.running.partition_point(|other| *other < place));
        placement
    }

    fn run_on(&mut self, job: usize, placement: Placement) {
        let place = self.place(job);
        let tenant = &mut self.users[self.jobs[job].user];
        self.nodes.occupy(self.jobs[job].task, &placement);
        tenant.set_used(tenant.used + self.jobs[job].request());
        tenant.running.insert(tenant.running.partition_point(|other| *other < place), place);
        self.placements[job] = placement;
    }

    pub(super) fn is_running(&self, job: usize) -> bool {
        !self.placements[job].is_empty()
    }

    pub(super) fn find_room(&self, job: usize) -> Option<Placement> {
        self.nodes.find(self.jobs[job].task, self.jobs[job].tasks)
    }

    pub(super) fn users_with_jobs(&self) -> Vec<usize> {
        (0..self.users.len()).filter(|&user| !self.users[user].queue.all.is_empty()).collect()
    }

    pub(super) fn lift(&mut self, job: usize, reason: Reason) -> Lifted {
        Lifted { job, placement: self.stop(job), reason }
    }

    pub(super) fn put_back(&mut self, lifted: Vec<Lifted>) {
        lifted.into_iter().for_each(|Lifted { job, placement, .. }| self.run_on(job, placement));
    }

    /// Starts a waiting job, and returns its victims, which now wait.
    pub(super) fn commit(&mut self, job: usize, placement: Placement, lifted: Vec<Lifted>) -> Vec<usize> {
        self.change_queue(job, Queue::stop_waiting);
        self.run_on(job, placement);
        self.moved.entry(job).or_default();
        let evict = |Lifted { job: victim, placement, reason }| {
            self.change_queue(victim, Queue::start_waiting);
            self.moved.entry(victim).or_insert(placement);
            self.evictions.push(Eviction { victim, by: job, reason });
            victim
        };
        lifted.into_iter().map(evict).collect()
    }

    /// Only the outcome reaches the nodes: a job that ends the pass where it began was never disturbed.
    pub(super) fn outcome(&mut self) -> Pass {
        let mut moved = std::mem::take(&mut self.moved);
        moved.retain(|&job, before| *before != self.placements[job]);
        let started = moved.keys().copied().filter(|&job| self.is_running(job)).collect();
        let mut evictions = std::mem::take(&mut self.evictions);
        evictions.retain(|eviction| moved.remove(&eviction.victim).is_some_and(|before| !before.is_empty()));
        Pass { started, evictions }
    }
}
