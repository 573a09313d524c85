//! Shows the controller the simulated queue and pool, and does as it says. Ticks that can change nothing are skipped.

use super::fleet::Stage;
use super::simulation::Simulation;
use super::supervisor::Supervisor;
use crate::engine::control::controller::{Controller, Observation, Order, Sighting, is_same};
use crate::engine::model::event::{Event, EventSink};
use crate::engine::model::{Span, Time};

impl<S: EventSink> Simulation<'_, S> {
    pub(super) fn start_controller(&mut self) {
        self.supervisor = (self.scenario.policy)().map(|policy| Supervisor {
            controller: Controller::new(self.rules, policy, self.scenario.seed, self.stored),
            started: self.now,
            seen: Observation::default(),
            asked: self.now,
            upcoming: self.now,
        });
        self.record(Event::ControllerStarted);
        self.pool_changed = true;
        self.tick();
    }

    pub(super) fn kill_controller(&mut self) {
        let Some(mut supervisor) = self.supervisor.take() else { return };
        let interval = self.rules.interval;
        supervisor.controller.skipped_until(supervisor.tick_after(self.now, interval) - interval);
        self.stored = supervisor.controller.stored();
        self.record(Event::ControllerKilled);
    }

    #[inline(always)]
    pub(super) fn next_tick(&mut self) -> Time {
        let Some(supervisor) = &mut self.supervisor else { return Time::NEVER };
        if !(self.pool_changed || self.every_tick || (self.load_changed && supervisor.controller.wake().on_load)) {
            return supervisor.asked;
        }
        // The present instant's tick came before whatever has happened in it.
        if supervisor.upcoming <= self.now {
            supervisor.upcoming = supervisor.tick_after(self.now, self.rules.interval);
        }
        supervisor.upcoming
    }

    #[inline(never)]
    pub(super) fn tick(&mut self) {
        let Some(mut supervisor) = self.supervisor.take() else { return };
        let (now, interval) = (self.now, self.rules.interval);
        self.observe(&mut supervisor.seen);
        supervisor.controller.skipped_until(now - interval);
        for order in supervisor.controller.step(now, &supervisor.seen) {
            self.obey(order, &mut supervisor.controller);
        }
        if let Some(decided) = supervisor.controller.decided() {
            self.record(Event::ControllerDecided(decided));
        }
        if let Some(text) = supervisor.controller.take_notice() {
            self.record(Event::Notice(text));
        }
        supervisor.asked = supervisor.tick_after(now.max(supervisor.controller.wake().at - Span(1)), interval);
        self.supervisor = Some(supervisor);
    }

    fn observe(&mut self, seen: &mut Observation) {
        (seen.waiting, seen.running) = (self.backlog.waiting(), self.backlog.running());
        seen.is_blind = self.now < self.network.blind_until;
        self.load_changed = false;
        if std::mem::take(&mut self.pool_changed) {
            let mut living = self.fleet.living().map(|(_, worker)| &worker.id).peekable();
            seen.workers.retain(|sighting| living.next_if(|id| is_same(id, &sighting.id)).is_some());
            seen.workers.extend(living.map(|id| Sighting { id: id.clone(), heard: None, busy: 0, draining: false }));
        }
        for (sighting, (_, worker)) in seen.workers.iter_mut().zip(self.fleet.living()) {
            sighting.heard = (worker.stage == Stage::Ready).then(|| worker.paused_since.unwrap_or(self.now));
            (sighting.busy, sighting.draining) = (worker.leases, worker.draining);
        }
    }

    fn obey(&mut self, order: Order, controller: &mut Controller) {
        match order {
            Order::Launch(_) if self.now < self.no_capacity_until => {
                controller.launch_fell_short(self.now);
                self.record(Event::LaunchRefused { cause: "the workload withholds capacity".into(), shortage: true });
            }
            Order::Launch(count) => (0..count).for_each(|_| self.launch_worker()),
            Order::Drain(id) => self.fleet.index_of(&id).into_iter().for_each(|index| self.drain_worker(index)),
            Order::Terminate(id, cause) => {
                self.fleet.index_of(&id).into_iter().for_each(|index| self.end_worker(index, cause));
            }
        }
    }
}
