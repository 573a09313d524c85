//! A simulated job's way from the queue through a worker's slot, and back if the worker fails.

use std::cmp::Reverse;

use super::agenda::Happening;
use super::backlog::Job;
use super::fleet::Holding;
use super::simulation::Simulation;
use crate::engine::model::Span;
use crate::engine::model::event::{AttemptKey, Event, EventSink, Outcome, Ticket};

/// After this many, a worker gives the job up.
const MOST_TIMEOUTS: u8 = 2;

impl<S: EventSink> Simulation<'_, S> {
    /// Puts the worker in line for a job, if it can take one.
    pub(super) fn offer(&mut self, index: u32) {
        let worker = &mut self.fleet.all[index as usize];
        if !worker.awaits_turn && !worker.draining && worker.jobs() < self.rules.slots {
            worker.awaits_turn = true;
            self.turns.push(Reverse(u128::from(worker.last_delivery) << 64 | u128::from(index)));
        }
    }

    /// Gives waiting jobs to the free workers that have gone longest without one.
    pub(super) fn dispatch(&mut self) {
        while self.backlog.waiting() > 0
            && let Some(index) = self.turns.pop().map(|Reverse(turn)| turn as u32)
        {
            let worker = &mut self.fleet.all[index as usize];
            worker.awaits_turn = false;
            if worker.is_responsive()
                && !worker.draining
                && let Some(job) = self.backlog.take()
            {
                self.deliver(index, job);
            }
        }
    }

    fn deliver(&mut self, index: u32, job: Job) {
        let delay = self.delays.dispatch.of_attempt(job.id, job.returns);
        let worker = &mut self.fleet.all[index as usize];
        let slot = worker.vacant_slots.pop().unwrap_or_else(|| {
            worker.slots.push(None);
            worker.slots.len() as u32 - 1
        });
        worker.slots[slot as usize] = Some(Holding { job, ticket: None, due: self.now + delay, leased: true });
        worker.leases += 1;
        self.deliveries += 1;
        worker.last_delivery = self.deliveries;
        self.held += 1;
        self.load_changed = true;
        self.offer(index);
        if delay == Span::ZERO {
            self.advance_slot(index, slot);
        } else {
            self.agenda.plan(self.now + delay, Happening::Slot(index, slot));
        }
    }

    /// Starts or ends the job in this slot, if that is due and the worker is awake.
    pub(super) fn advance_slot(&mut self, index: u32, slot: u32) {
        let (second, worker) = (self.second(), &mut self.fleet.all[index as usize]);
        if !worker.is_responsive() {
            return;
        }
        let place = &mut worker.slots[slot as usize];
        let Some(holding) = place.as_mut().filter(|holding| holding.due <= self.now) else { return };
        let Holding { job, leased, .. } = *holding;
        // Such an attempt does not complete, so it needs no ticket.
        let overruns = (job.sleep > self.consumer_timeout).then(|| AttemptKey {
            job: job.id,
            worker: Some(worker.id.clone()),
            serial: job.returns,
        });
        let Some(ticket) = holding.ticket else {
            if let Some(attempt) = overruns {
                self.sink.record(second, Event::JobStarted { attempt, request: None });
                (holding.ticket, holding.due) = (Some(Ticket(0)), self.now + self.consumer_timeout);
                return self.agenda.plan(holding.due, Happening::Slot(index, slot));
            }
            holding.ticket = Some(self.sink.record_start(second, job.id, &worker.id, job.returns));
            holding.due = self.now + job.sleep + self.delays.overhead.of_attempt(job.id, job.returns);
            return self.agenda.plan(holding.due, Happening::Slot(index, slot));
        };
        *place = None;
        worker.vacant_slots.push(slot);
        worker.leases -= u32::from(leased);
        self.held -= 1;
        self.load_changed = true;
        if let Some(attempt) = overruns {
            self.time_out(attempt, job, leased);
        } else {
            self.backlog.settle(job, leased);
            self.sink.record_completion(second, job.id, &worker.id, ticket);
        }
        self.offer(index);
        self.leave_if_drained(index);
    }

    #[cold]
    fn time_out(&mut self, attempt: AttemptKey, mut job: Job, leased: bool) {
        job.timeouts += 1;
        self.record(Event::JobEnded { attempt, outcome: Outcome::Timeout, exit_code: None });
        match job.timeouts {
            _ if !leased => {}
            MOST_TIMEOUTS => {
                let limit = self.consumer_timeout;
                let cause = format!("it ran longer than queue.consumer_timeout, {limit}, {MOST_TIMEOUTS} times");
                self.backlog.settle(job, true);
                self.record(Event::JobFailed { job: job.id, cause });
            }
            _ => self.backlog.take_back(job),
        }
    }

    /// The queue takes back the worker's jobs. One that is only paused goes on with them when it wakes.
    pub(super) fn revoke_leases(&mut self, index: u32, may_wake: bool) {
        let (second, limit) = (self.second(), self.scenario.delivery.limit);
        let worker = &mut self.fleet.all[index as usize];
        for holding in worker.slots.iter_mut().flatten().filter(|holding| holding.leased) {
            holding.leased = false;
            holding.job.copied |= may_wake;
            match limit.filter(|&limit| holding.job.returns >= limit) {
                None => self.backlog.take_back(holding.job),
                Some(limit) => {
                    let cause = format!(
                        "the quorum queue dropped it after {} deliveries, as queue.delivery_limit is {limit}",
                        u64::from(limit) + 1
                    );
                    self.backlog.settle(holding.job, true);
                    self.sink.record(second, Event::JobsLost { first: holding.job.id, count: 1, cause: Some(cause) });
                }
            }
        }
        worker.leases = 0;
        self.load_changed = true;
    }

    pub(super) fn redeliver(&mut self, index: u32) {
        self.revoke_leases(index, false);
        let worker = self.worker(index);
        (worker.slots, worker.vacant_slots) = (Vec::new(), Vec::new());
    }
}
