//! A simulated worker's life, from its launch to its end.

use super::agenda::Happening;
use super::fleet::{Stage, Worker};
use super::simulation::Simulation;
use crate::engine::model::WorkerId;
use crate::engine::model::delivery::Delivery;
use crate::engine::model::delivery::FIRST_SWEEP_PERIOD;
use crate::engine::model::event::{EndCause, Event, EventSink};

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
        if let Some(until) = self.network.broker_down_until {
            self.cut(index, until);
        }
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

    /// Does nothing until the worker's boot time has passed and it is awake, and reaches the broker.
    pub(super) fn ready_worker(&mut self, index: u32) {
        let (now, worker) = (self.now, self.worker(index));
        let has_booted = matches!(worker.stage, Stage::Booting(until) if until <= now);
        if has_booted && worker.paused_since.is_none() && !worker.draining && !worker.is_cut() {
            worker.stage = Stage::Ready;
            self.fleet.ready += 1;
            self.announce(index, |id| Event::WorkerReady { worker: id });
            self.sweep(index, FIRST_SWEEP_PERIOD);
            self.offer(index);
        }
    }

    pub(super) fn drain_worker(&mut self, index: u32) {
        let worker = self.worker(index);
        if worker.stage != Stage::Ended && !std::mem::replace(&mut worker.draining, true) {
            self.announce(index, |id| Event::WorkerDraining { worker: id });
            let Delivery { grace, gives_up_after, .. } = self.scenario.delivery;
            if let Some(patience) = gives_up_after {
                self.agenda.plan(self.now + patience, Happening::GivesUp(index));
            }
            if let Some(grace) = grace {
                self.agenda.plan(self.now + grace, Happening::GraceEnds(index));
            }
            self.leave_if_drained(index);
        }
    }

    #[inline(always)]
    pub(super) fn leave_if_drained(&mut self, index: u32) {
        let worker = self.worker(index);
        if worker.draining && worker.busy_slots() == 0 && worker.paused_since.is_none() {
            self.agenda.plan(self.now + self.delays.shutdown.of_worker(index), Happening::Drained(index));
        }
    }

    /// A draining worker gives back what it holds, and ends.
    pub(super) fn leave(&mut self, index: u32) {
        if self.worker(index).stage != Stage::Ended {
            if !self.worker(index).is_cut() {
                self.give_back(index);
            }
            self.end_worker(index, EndCause::ScaledIn);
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
        self.announce(index, |worker_id| Event::WorkerEnded { worker: worker_id, cause });
        // What is unfinished at teardown stays so.
        if cause != EndCause::Teardown {
            self.abandon_jobs(index);
        }
    }
}
