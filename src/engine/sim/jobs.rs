//! A simulated job's way from the queue through a worker's slot.

use std::cmp::Reverse;

use super::agenda::Happening;
use super::backlog::Job;
use super::fleet::{Holding, Lease, Stray};
use super::simulation::Simulation;
use crate::engine::model::Span;
use crate::engine::model::delivery::{Ack, INJECTED_FAILURE, JOB_KILLED, OnJobKill};
use crate::engine::model::event::{Event, EventSink, Outcome};

/// After this many, a worker gives the job up.
const MOST_TIMEOUTS: u8 = 2;

/// How an attempt ends.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Completed,
    /// With the cause, and whether the job's retries apply.
    Failed(&'static str, bool),
    Overran,
    /// Its worker puts it back.
    Returned,
}

impl<S: EventSink> Simulation<'_, S> {
    /// Puts the worker in line for a job, if it can take one.
    #[inline(always)]
    pub(super) fn offer(&mut self, index: u32) {
        let worker = &mut self.fleet.all[index as usize];
        if !worker.awaits_turn && !worker.draining && worker.jobs() < self.most_held {
            worker.awaits_turn = true;
            self.turns.push(Reverse(u128::from(worker.last_delivery) << 64 | u128::from(index)));
        }
    }

    /// Gives waiting jobs to the free workers that have gone longest without one.
    #[inline(always)]
    pub(super) fn dispatch(&mut self) {
        if self.backlog.waiting() > 0 {
            self.deliver_waiting();
        }
    }

    fn deliver_waiting(&mut self) {
        while self.backlog.waiting() > 0
            && let Some(index) = self.turns.pop().map(|Reverse(turn)| turn as u32)
        {
            let worker = &mut self.fleet.all[index as usize];
            worker.awaits_turn = false;
            if worker.is_responsive()
                && !worker.draining
                && (worker.line.is_none() || self.line_has_room(index))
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
        let (has_slot, has_line) = (worker.busy_slots() < self.rules.slots, worker.line.is_some());
        self.load_changed = true;
        if self.visibility.is_some() {
            self.hide(index);
        }
        if has_line && self.hold_up(index, Stray::Sent, holding) {
            return self.offer(index);
        }
        self.held += 1;
        if has_slot {
            self.seat(index, holding);
        } else {
            self.worker(index).reserved.push_back(holding);
            self.offer(index);
        }
    }

    #[inline(always)]
    pub(super) fn seat(&mut self, index: u32, holding: Holding) {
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
        let (is_responsive, is_cut) = (worker.is_responsive(), worker.is_cut());
        let place = worker.slots.get_mut(slot as usize).and_then(Option::as_mut);
        let Some(holding) = place.filter(|holding| is_responsive && holding.due <= self.now) else { return };
        let (job, rules) = (holding.job, &self.scenario.delivery);
        let overruns = job.sleep > self.consumer_timeout;
        if holding.ticket.is_some() {
            let fate = match rules.retries.is_doomed(self.scenario.seed, job.id, job.failures) {
                _ if overruns => Fate::Overran,
                true => Fate::Failed(INJECTED_FAILURE, true),
                false => Fate::Completed,
            };
            return self.end_attempt(index, slot, fate);
        }
        holding.ticket = Some(self.sink.record_start(second, job.id, &worker.id, job.serial()));
        holding.due = match overruns {
            true => self.now + self.consumer_timeout,
            false => self.now + job.sleep + self.delays.overhead.of_attempt(job.id, job.returns),
        };
        if rules.ack == Ack::Early && holding.lease == Lease::Held && !is_cut {
            holding.lease = Lease::Acknowledged;
            self.hidden.remove(&holding.delivery);
        }
        self.agenda.plan(holding.due, Happening::Slot(index, slot));
    }

    pub(super) fn kill_job(&mut self, index: u32) {
        let worker = &self.fleet.all[index as usize];
        let Some(slot) = worker.oldest_attempt() else { return };
        let is_held = worker.slots[slot as usize].is_some_and(|holding| holding.lease == Lease::Held);
        self.record(Event::JobKilled { worker: worker.id.clone() });
        let fate = match self.scenario.delivery.on_job_kill {
            OnJobKill::Retry => Fate::Failed(JOB_KILLED, true),
            OnJobKill::Requeue if is_held => Fate::Returned,
            OnJobKill::Requeue | OnJobKill::Fail => Fate::Failed(JOB_KILLED, false),
        };
        self.end_attempt(index, slot, fate);
    }

    #[inline]
    fn end_attempt(&mut self, index: u32, slot: u32, fate: Fate) {
        let (second, worker, rules) = (self.second(), &mut self.fleet.all[index as usize], &self.scenario.delivery);
        let place = &mut worker.slots[slot as usize];
        let Some(holding @ Holding { job, ticket: Some(ticket), lease, delivery, .. }) = *place else { return };
        let outcome = match fate {
            Fate::Completed => Outcome::Completed,
            Fate::Failed(_, true) if job.failures < rules.retries.count => Outcome::Retried,
            Fate::Failed(..) => Outcome::Failed,
            Fate::Overran => Outcome::Timeout,
            Fate::Returned => Outcome::Killed,
        };
        self.sink.record_end(second, job.id, &worker.id, ticket, outcome);
        if outcome == Outcome::Retried && rules.retries.in_place {
            let (job, due) = (Job { failures: job.failures + 1, ..job }, self.now + rules.retries.delay);
            *place = Some(Holding { job, ticket: None, due, ..holding });
            return self.agenda.plan(due, Happening::Slot(index, slot));
        }
        *place = None;
        worker.vacant_slots.push(slot);
        self.held -= 1;
        self.load_changed = true;
        // Until its acknowledgement arrives, the queue may give the job to another worker.
        let copy = Job { copied: true, ..job };
        if worker.line.is_some()
            && (fate, lease) == (Fate::Completed, Lease::Held)
            && self.hold_up(index, Stray::Finished, Holding { job: copy, ..holding })
        {
            self.backlog.settle(copy, false);
            return self.refill(index);
        }
        let leased = lease.counts();
        self.worker(index).leases -= u32::from(leased);
        if self.visibility.is_some() && lease != Lease::Severed {
            self.hidden.remove(&delivery);
        }
        match fate {
            Fate::Completed => {
                self.backlog.settle(job, leased);
                if lease == Lease::Revoked && self.visibility.is_some() && rules.ack == Ack::Late {
                    self.acknowledge_overdue(job.id);
                }
            }
            Fate::Failed(..) if outcome == Outcome::Retried => {
                self.backlog.rest(Job { failures: job.failures + 1, ..job }, leased);
                self.agenda.plan(self.now + rules.retries.delay, Happening::Retry);
            }
            Fate::Failed(cause, _) => {
                self.record(Event::FailureDescribed { job: job.id, cause: cause.to_owned(), output: None });
                self.backlog.settle(job, leased);
            }
            Fate::Overran => self.time_out(job, leased),
            Fate::Returned => self.backlog.take_back(job),
        }
        self.refill(index);
    }

    /// A slot has come free.
    #[inline(always)]
    fn refill(&mut self, index: u32) {
        let (worker, rules) = (&mut self.fleet.all[index as usize], &self.scenario.delivery);
        // A worker that has to ask for its jobs hangs on its broker's answer.
        let goes_on = !worker.draining && (rules.is_pushed || !worker.is_cut());
        match worker.reserved.pop_front_if(|_| goes_on) {
            Some(next) => self.seat(index, next),
            None if rules.is_single_use && !worker.draining => self.drain_worker(index),
            None => {
                self.offer(index);
                self.leave_if_drained(index);
            }
        }
    }

    #[cold]
    fn time_out(&mut self, mut job: Job, leased: bool) {
        job.timeouts += 1;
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
