//! A simulated worker's life, from its launch to its end.

use rustc_hash::FxHashMap;

use super::agenda::Happening;
use super::jobs::Holding;
use super::simulation::Simulation;
use crate::engine::model::event::{EndCause, Event, EventSink};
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
    /// The jobs that the queue counts as this worker's.
    pub leases: u32,
    pub last_delivery: u64,
    pub awaits_turn: bool,
}

#[derive(Default)]
pub struct Fleet {
    /// In launch order.
    pub all: Vec<Worker>,
    pub ready: u32,
    /// Also holds those that ended since it was last read.
    roster: Vec<u32>,
    indices: FxHashMap<WorkerId, u32>,
}

impl Worker {
    pub fn jobs(&self) -> u32 {
        (self.slots.len() - self.vacant_slots.len()) as u32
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

    fn add(&mut self) -> u32 {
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
            leases: 0,
            last_delivery: 0,
            awaits_turn: false,
        });
        index
    }
}

impl<S: EventSink> Simulation<'_, S> {
    pub(super) fn worker(&mut self, index: u32) -> &mut Worker {
        &mut self.fleet.all[index as usize]
    }

    /// Records a change that the controller can see.
    pub(super) fn announce(&mut self, index: u32, event: impl FnOnce(WorkerId) -> Event) {
        self.pool_changed = true;
        let event = event(self.worker(index).id.clone());
        self.record(event);
    }

    pub(super) fn launch_worker(&mut self) {
        let index = self.fleet.add();
        self.announce(index, |worker| Event::WorkerRequested { worker });
        self.agenda.plan(self.now + self.delays.launch.of_worker(index), Happening::Started(index));
    }

    pub(super) fn start_worker(&mut self, index: u32) {
        if self.worker(index).stage == Stage::Requested {
            let ready_at = self.now + self.delays.boot.of_worker(index);
            self.worker(index).stage = Stage::Booting(ready_at);
            self.announce(index, |id| Event::WorkerStarted { worker: id, host: None });
            self.agenda.plan(ready_at, Happening::Ready(index));
        }
    }

    /// Does nothing until the worker's boot time has passed and it is awake.
    pub(super) fn ready_worker(&mut self, index: u32) {
        let (now, worker) = (self.now, self.worker(index));
        let has_booted = matches!(worker.stage, Stage::Booting(until) if until <= now);
        if has_booted && worker.paused_since.is_none() && !worker.draining {
            worker.stage = Stage::Ready;
            self.fleet.ready += 1;
            self.announce(index, |id| Event::WorkerReady { worker: id });
            self.offer(index);
        }
    }

    pub(super) fn drain_worker(&mut self, index: u32) {
        let worker = self.worker(index);
        if worker.stage != Stage::Ended && !std::mem::replace(&mut worker.draining, true) {
            self.announce(index, |id| Event::WorkerDraining { worker: id });
            self.leave_if_drained(index);
        }
    }

    pub(super) fn leave_if_drained(&mut self, index: u32) {
        let worker = self.worker(index);
        if worker.draining && worker.jobs() == 0 && worker.paused_since.is_none() {
            self.agenda.plan(self.now + self.delays.shutdown.of_worker(index), Happening::Drained(index));
        }
    }

    /// Its attempts get no end of their own, as a killed process reports nothing.
    pub(super) fn end_worker(&mut self, index: u32, cause: EndCause) {
        let worker = &mut self.fleet.all[index as usize];
        match std::mem::replace(&mut worker.stage, Stage::Ended) {
            Stage::Ended => return,
            Stage::Ready => self.fleet.ready -= 1,
            Stage::Requested | Stage::Booting(_) => {}
        }
        self.fleet.indices.remove(&worker.id);
        self.held -= u64::from(worker.jobs());
        let cause = if worker.doomed && cause != EndCause::Teardown { EndCause::Reclaimed } else { cause };
        let delay = if worker.leases > 0 { self.delays.redelivery.of_worker(index) } else { Span::ZERO };
        self.announce(index, |worker_id| Event::WorkerEnded { worker: worker_id, cause });
        if delay == Span::ZERO {
            self.redeliver(index);
        } else {
            self.agenda.plan(self.now + delay, Happening::Redelivery(index));
        }
    }
}
