//! The simulated workers, and the jobs that they hold.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::backlog::Job;
use crate::engine::model::event::Ticket;
use crate::engine::model::{Span, Time, WorkerId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Requested,
    /// Until this time.
    Booting(Time),
    Ready,
    Ended,
}

pub struct Worker {
    pub id: WorkerId,
    pub stage: Stage,
    pub draining: bool,
    /// A RECLAIM step has chosen it.
    pub doomed: bool,
    pub paused_since: Option<Time>,
    /// As many as it has had in use at once.
    pub slots: Vec<Option<Holding>>,
    pub vacant_slots: Vec<u32>,
    /// Jobs that it has taken, and that wait for a slot.
    pub reserved: VecDeque<Holding>,
    /// The jobs that the queue counts as this worker's.
    pub leases: u32,
    pub last_delivery: u64,
    pub awaits_turn: bool,
    /// Absent until a fault comes between it and the broker.
    pub line: Option<Box<Line>>,
}

/// What faults have done to the way to the broker.
#[derive(Default)]
pub struct Network {
    /// Whether any line has been cut, after which copies of settled jobs may still be in the queue.
    pub was_cut: bool,
    /// The workers that are cut off now.
    pub cut: Vec<u32>,
    pub broker_down_until: Option<Time>,
    pub blind_until: Time,
    /// How many jobs were submitted while the broker was down.
    pub unsent: u32,
}

/// A worker's connection to the broker.
#[derive(Default)]
pub struct Line {
    /// From when until when nothing passes.
    pub cut: Option<(Time, Time)>,
    /// The connection has been closed during the present cut.
    pub is_dropped: bool,
    /// Each with its end.
    pub delays: Vec<(Time, Span)>,
    /// Jobs that the queue counts as the worker's, and the worker does not.
    pub strays: Vec<(Stray, Holding)>,
}

/// The holding's `due` is when the first two arrive, unless the line is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stray {
    /// On its way to the worker.
    Sent,
    /// Its acknowledgement is on its way to the queue.
    Finished,
    /// Only a visibility timeout brings it back.
    Forgotten,
}

#[derive(Clone, Copy, Debug)]
pub struct Holding {
    pub job: Job,
    /// Absent until it starts.
    pub ticket: Option<Ticket>,
    /// When it starts or, if it has, when it ends.
    pub due: Time,
    pub lease: Lease,
    /// The number of its delivery.
    pub delivery: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lease {
    Held,
    /// The queue has forgotten the job, which now exists only on this worker.
    Acknowledged,
    /// The queue has taken the job back.
    Revoked,
    /// It came on a connection that is gone, and can no longer be acknowledged. A stray stands for it in the queue.
    Severed,
}

impl Lease {
    /// Whether it is one of its worker's `leases`.
    pub fn counts(self) -> bool {
        matches!(self, Self::Held | Self::Acknowledged)
    }
}

#[derive(Default)]
pub struct Fleet {
    /// In launch order.
    pub all: Vec<Worker>,
    pub ready: u32,
    /// Also holds those that ended since it was last read.
    roster: Vec<u32>,
    /// Of those that have not ended.
    pub indices: FxHashMap<WorkerId, u32>,
}

impl Worker {
    pub fn busy_slots(&self) -> u32 {
        (self.slots.len() - self.vacant_slots.len()) as u32
    }

    pub fn jobs(&self) -> u32 {
        self.busy_slots() + self.reserved.len() as u32
    }

    pub fn holdings(&mut self) -> impl Iterator<Item = &mut Holding> {
        let strays = self.line.iter_mut().flat_map(|line| &mut line.strays).map(|(_, holding)| holding);
        self.slots.iter_mut().flatten().chain(&mut self.reserved).chain(strays)
    }

    pub fn is_cut(&self) -> bool {
        self.line.as_ref().is_some_and(|line| line.cut.is_some())
    }

    /// The slot of the job that it has run for longest.
    pub fn oldest_attempt(&self) -> Option<u32> {
        let running = self
            .slots
            .iter()
            .zip(0..)
            .filter_map(|(place, slot)| Some((place.filter(|it| it.ticket.is_some())?, slot)));
        running.min_by_key(|(holding, _)| holding.delivery).map(|(_, slot)| slot)
    }

    /// Whether it is up, and not paused.
    pub fn is_responsive(&self) -> bool {
        self.stage == Stage::Ready && self.paused_since.is_none()
    }
}

impl Fleet {
    /// Oldest first, with their indices.
    pub fn living(&mut self) -> impl Iterator<Item = (u32, &Worker)> {
        if self.roster.len() > self.indices.len() {
            self.roster.retain(|&index| self.all[index as usize].stage != Stage::Ended);
        }
        self.roster.iter().map(|&index| (index, &self.all[index as usize]))
    }

    pub fn index_of(&self, id: &WorkerId) -> Option<u32> {
        self.indices.get(id).copied()
    }

    pub fn add(&mut self) -> u32 {
        let index = self.all.len() as u32;
        let id = WorkerId::new(format!("w{}", index + 1));
        self.roster.push(index);
        self.indices.insert(id.clone(), index);
        self.all.push(Worker {
            id,
            stage: Stage::Requested,
            draining: false,
            doomed: false,
            paused_since: None,
            slots: Vec::new(),
            vacant_slots: Vec::new(),
            reserved: VecDeque::new(),
            leases: 0,
            last_delivery: 0,
            awaits_turn: false,
            line: None,
        });
        index
    }
}
