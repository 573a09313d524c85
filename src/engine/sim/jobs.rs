//! A simulated job's way from the queue through a worker's slot.

use std::cmp::Reverse;

use super::agenda::Happening;
use super::backlog::Job;
use super::fleet::{Holding, Lease};
use super::simulation::Simulation;
use crate::engine::model::Span;
use crate::engine::model::delivery::{Ack, INJECTED_FAILURE};
use crate::engine::model::event::{AttemptKey, Event, EventSink, Outcome, Ticket};

/// After this many, a worker gives the job up.
const MOST_TIMEOUTS: u8 = 2;

impl<S: EventSink> Simulation<'_, S> {
    /// Puts the worker in line for a job, if it can take one.
    pub(super) fn offer(&mut self, index: u32) {
        let worker = &mut self.fleet.all[index as usize];
        if !worker.awaits_turn && !worker.draining && worker.jobs() < self.most_held {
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
        self.deliveries += 1;
        let holding = Holding { job, ticket: None, due: self.now, lease: Lease::Held, delivery: self.deliveries };
        let worker = &mut self.fleet.all[index as usize];
        worker.leases += 1;
        worker.last_delivery = self.deliveries;
        let has_slot = worker.busy_slots() < self.rules.slots;
        self.held += 1;
        self.load_changed = true;
        if self.visibility.is_some() {
            self.hide(index);
        }
        if has_slot {
            self.seat(index, holding);
        } else {
            self.worker(index).reserved.push_back(holding);
            self.offer(index);
        }
    }

    fn seat(&mut self, index: u32, holding: Holding) {
        let delay = self.delays.dispatch.of_attempt(holding.job.id, holding.job.returns);
        let worker = &mut self.fleet.all[index as usize];
        let slot = worker.vacant_slots.pop().unwrap_or_else(|| {
            worker.slots.push(None);
            worker.slots.len() as u32 - 1
        });
        worker.slots[slot as usize] = Some(Holding { due: self.now + delay, ..holding });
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
        let (Holding { job, lease, delivery, .. }, rules) = (*holding, &self.scenario.delivery);
        let overruns = job.sleep > self.consumer_timeout;
        // Such an attempt does not complete, so it needs no ticket.
        let ill_fated = (overruns || rules.retries.is_doomed(self.scenario.seed, job.id, job.failures))
            .then(|| AttemptKey { job: job.id, worker: Some(worker.id.clone()), serial: job.serial() });
        let Some(ticket) = holding.ticket else {
            holding.ticket = Some(match ill_fated {
                Some(attempt) => {
                    self.sink.record(second, Event::JobStarted { attempt, request: None });
                    Ticket(0)
                }
                None => self.sink.record_start(second, job.id, &worker.id, job.serial()),
            });
            holding.due = match overruns {
                true => self.now + self.consumer_timeout,
                false => self.now + job.sleep + self.delays.overhead.of_attempt(job.id, job.returns),
            };
            if rules.ack == Ack::Early && lease == Lease::Held {
                holding.lease = Lease::Acknowledged;
                self.hidden.remove(&delivery);
            }
            return self.agenda.plan(holding.due, Happening::Slot(index, slot));
        };
        if let Some(attempt) =
            ill_fated.as_ref().filter(|_| !overruns && rules.retries.in_place && job.failures < rules.retries.count)
        {
            (holding.ticket, holding.due) = (None, self.now + rules.retries.delay);
            holding.job.failures += 1;
            self.agenda.plan(holding.due, Happening::Slot(index, slot));
            return self.record(Event::JobEnded {
                attempt: attempt.clone(),
                outcome: Outcome::Retried,
                exit_code: None,
            });
        }
        let leased = lease != Lease::Revoked;
        *place = None;
        worker.vacant_slots.push(slot);
        worker.leases -= u32::from(leased);
        self.held -= 1;
        self.load_changed = true;
        if self.visibility.is_some() {
            self.hidden.remove(&delivery);
        }
        match ill_fated {
            Some(attempt) if overruns => self.time_out(attempt, job, leased),
            Some(attempt) => self.fail(attempt, job, leased),
            None => {
                self.backlog.settle(job, leased);
                self.sink.record_completion(second, job.id, &worker.id, ticket);
                if !leased && self.visibility.is_some() && rules.ack == Ack::Late {
                    self.acknowledge_overdue(job.id);
                }
            }
        }
        let worker = &mut self.fleet.all[index as usize];
        match worker.reserved.pop_front_if(|_| !worker.draining) {
            Some(next) => self.seat(index, next),
            None if self.scenario.delivery.is_single_use && !worker.draining => self.drain_worker(index),
            None => {
                self.offer(index);
                self.leave_if_drained(index);
            }
        }
    }

    #[cold]
    fn fail(&mut self, attempt: AttemptKey, job: Job, leased: bool) {
        let retries = self.scenario.delivery.retries;
        if job.failures < retries.count {
            self.record(Event::JobEnded { attempt, outcome: Outcome::Retried, exit_code: None });
            self.backlog.rest(Job { failures: job.failures + 1, ..job }, leased);
            self.agenda.plan(self.now + retries.delay, Happening::Retry);
        } else {
            self.record(Event::JobEnded { attempt, outcome: Outcome::Failed, exit_code: None });
            self.record(Event::FailureDescribed { job: job.id, cause: INJECTED_FAILURE.to_owned(), output: None });
            self.backlog.settle(job, leased);
        }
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
}
