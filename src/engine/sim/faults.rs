//! Carries out the timeline's cues on simulated workers.

use super::agenda::Happening;
use super::fleet::{Stage, Worker};
use super::simulation::Simulation;
use crate::engine::control::timeline::Cue;
use crate::engine::model::event::{Event, EventSink, Submission};
use crate::engine::model::{JobId, Span, Time};
use crate::engine::workload::Action;
use crate::engine::workload::fault::{Choice, Effect, Fault};

impl<S: EventSink> Simulation<'_, S> {
    #[inline(always)]
    pub(super) fn perform(&mut self, planned: Time, cue: Cue) {
        match cue {
            // No step is late or fails here, so one SUBMIT says that of all. The others' would be two events in five.
            Cue::Step(1.., Action::Submit { count, sleep, first }) => self.submit(planned, count, sleep, first),
            cue => self.perform_on_record(planned, cue),
        }
    }

    #[inline(never)]
    fn perform_on_record(&mut self, planned: Time, cue: Cue) {
        match cue {
            Cue::Step(step, action) => {
                self.record(Event::StepIssued { step, kind: action.kind(), planned, lag: Span::ZERO });
                self.act(step, planned, action);
                self.record(Event::StepDone { step });
            }
            Cue::Sequel(step, effect) => {
                let victims = self.victims.remove(&step).unwrap_or_default();
                if let Some(fault) = self.scenario.workload.fault_of(step) {
                    self.carry_out(step, fault, effect, &victims);
                }
            }
        }
    }

    fn submit(&mut self, planned: Time, count: u32, sleep: Span, first: JobId) {
        match count {
            1 => self.sink.record_job(first, planned, sleep, 1, None),
            _ => self.record(Event::JobsSubmitted(Submission::new(first, count.into(), planned, sleep))),
        }
        match self.network.broker_down_until {
            Some(_) => self.network.unsent += count,
            None => self.backlog.submit(count),
        }
        self.load_changed = true;
    }

    fn act(&mut self, step: u32, planned: Time, action: Action) {
        match action {
            Action::Submit { count, sleep, first } => self.submit(planned, count, sleep, first),
            Action::Fault(fault) => {
                let definition = fault.definition();
                let victims = if definition.strikes_workers() { self.choose(step, &fault) } else { Vec::new() };
                self.carry_out(step, &fault, definition.onset, &victims);
                if definition.sequel.is_some() && !victims.is_empty() {
                    self.victims.insert(step, victims);
                }
            }
        }
    }

    fn carry_out(&mut self, step: u32, fault: &Fault, effect: Effect, victims: &[u32]) {
        let Fault { kind, length, delay, .. } = *fault;
        if effect.lasts() && (!victims.is_empty() || !fault.definition().strikes_workers()) {
            let workers = victims.iter().map(|&index| self.fleet.all[index as usize].id.clone()).collect();
            self.record(Event::FaultApplied { step, kind, workers, length: Some(length), name: None });
        }
        let (victims, until) = (victims.iter().copied(), self.now + length);
        match effect {
            Effect::EndWorkers(cause) => victims.for_each(|index| self.end_worker(index, cause)),
            Effect::WarnWorkers => victims.for_each(|index| {
                self.worker(index).doomed = true;
                self.drain_worker(index);
            }),
            Effect::FreezeWorkers => victims.for_each(|index| self.pause(index)),
            Effect::ThawWorkers => victims.for_each(|index| self.wake(index)),
            Effect::StopController => self.kill_controller(),
            Effect::StartController => self.start_controller(),
            Effect::WithholdMachines => {
                self.no_capacity_until = self.no_capacity_until.max(until);
                self.record(Event::CapacityWithheld { length });
            }
            Effect::CutWorkers => victims.for_each(|index| self.cut(index, until)),
            Effect::SlowWorkers => victims.for_each(|index| self.slow(index, until, delay)),
            Effect::StopBroker => self.stop_broker(until),
            Effect::BlindScaler => self.blind_scaler(until),
            Effect::Mend => self.mend(),
            Effect::EndJobs => victims.for_each(|index| self.kill_job(index)),
            Effect::RunCommand => self.record(Event::FaultMissed { step }),
            Effect::UndoCommand => {}
        }
    }

    fn choose(&mut self, step: u32, fault: &Fault) -> Vec<u32> {
        let (target, needs_a_job) = (fault.target, fault.definition().needs_a_job());
        let may_be_struck = |worker: &Worker| !worker.doomed && (!needs_a_job || worker.oldest_attempt().is_some());
        let living = self.fleet.living().filter(|(_, worker)| may_be_struck(worker)).collect();
        let draw = self.scenario.workload.draw_of(step, self.scenario.seed);
        let Choice { struck, missed } = target.choose(living, |(_, worker)| worker.leases, draw);
        let (indices, workers) = struck.into_iter().map(|(index, worker)| (index, worker.id.clone())).unzip();
        self.record(Event::VictimsChosen { step, workers });
        if missed {
            self.record(Event::FaultMissed { step });
        }
        indices
    }

    fn pause(&mut self, index: u32) {
        let (now, worker) = (self.now, self.worker(index));
        if worker.paused_since.is_none() {
            worker.paused_since = Some(now);
            self.announce(index, |id| Event::WorkerPaused { worker: id });
            if let Some(lease) = self.scenario.delivery.lease {
                self.agenda.plan(now + lease, Happening::LeaseEnds(index));
            }
        }
    }

    /// Its clock has run on, so whatever fell due meanwhile happens at once.
    fn wake(&mut self, index: u32) {
        let worker = self.worker(index);
        if worker.stage == Stage::Ended || worker.paused_since.take().is_none() {
            return;
        }
        let slots = worker.slots.len() as u32;
        self.announce(index, |id| Event::WorkerWoke { worker: id });
        self.leave_if_drained(index);
        self.ready_worker(index);
        (0..slots).for_each(|slot| self.advance_slot(index, slot));
        self.offer(index);
    }
}
