//! What becomes of the jobs that a simulated worker holds when it dies, leaves, falls silent or keeps them too long.

use super::agenda::Happening;
use super::backlog::Job;
use super::fleet::{Holding, Lease, Stage, Stray};
use super::simulation::Simulation;
use crate::engine::model::delivery::Comeback;
use crate::engine::model::event::{Event, EventSink};
use crate::engine::model::{JobId, Span, Time};

impl<S: EventSink> Simulation<'_, S> {
    /// Starts the visibility timeout of the latest delivery.
    pub(super) fn hide(&mut self, index: u32) {
        self.hidden.insert(self.deliveries, (self.now + self.visibility.unwrap_or_default(), index));
        self.await_overdue();
    }

    /// One entry of the agenda stands for all the timeouts, as they end in the order in which they began.
    fn await_overdue(&mut self) {
        if let (Comeback::Timeout(_), false, Some(&(due, _))) =
            (self.scenario.delivery.comeback, self.awaits_overdue, self.hidden.values().next())
        {
            self.awaits_overdue = true;
            self.agenda.plan(due, Happening::Overdue);
        }
    }

    fn overdue(&self) -> Vec<(u64, u32)> {
        let overdue = self.hidden.iter().take_while(|(_, (due, _))| *due <= self.now);
        overdue.map(|(&delivery, &(_, index))| (delivery, index)).collect()
    }

    pub(super) fn show_overdue(&mut self) {
        for (delivery, index) in self.overdue() {
            self.revoke(index, |holding| holding.delivery == delivery);
        }
        self.awaits_overdue = false;
        self.await_overdue();
    }

    /// The next is after `period`.
    pub(super) fn sweep(&mut self, index: u32, period: Span) {
        let worker = &self.fleet.all[index as usize];
        if worker.stage == Stage::Ended || !matches!(self.scenario.delivery.comeback, Comeback::Swept(_)) {
            return;
        }
        self.restore_overdue(index);
        self.agenda.plan(self.now + period, Happening::Sweep(index));
    }

    pub(super) fn restore_overdue(&mut self, index: u32) {
        let worker = &self.fleet.all[index as usize];
        if worker.is_responsive() && !worker.draining && !worker.is_cut() {
            for (delivery, holder) in self.overdue() {
                self.revoke(holder, |holding| holding.delivery == delivery);
            }
        }
    }

    /// The queue takes back those of the worker's unacknowledged jobs that are meant. One that lives goes on with them.
    pub(super) fn revoke(&mut self, index: u32, is_meant: impl Fn(&Holding) -> bool) {
        let (limit, in_place) = (self.scenario.delivery.limit, self.scenario.delivery.retries.in_place);
        let lives = self.worker(index).stage != Stage::Ended;
        for job in self.release(index, |holding| holding.lease == Lease::Held && is_meant(holding), lives) {
            match limit.filter(|&limit| job.returns >= limit) {
                // Only the worker knew how often it had tried.
                None if in_place => self.backlog.take_back(Job { failures: 0, ..job }),
                None => self.backlog.take_back(job),
                Some(limit) => {
                    let deliveries = u64::from(limit) + 1;
                    let queue = if self.visibility.is_some() { "queue" } else { "quorum queue" };
                    let cause = format!(
                        "the {queue} dropped it after {deliveries} deliveries, as queue.delivery_limit is {limit}"
                    );
                    self.lose(job, Some(cause));
                }
            }
        }
    }

    /// A worker acknowledges a job after its visibility timeout. A queue that hides jobs knows each by one name, so
    /// that counts for the delivery that followed.
    #[cold]
    pub(super) fn acknowledge_overdue(&mut self, job: JobId) {
        for holder in Vec::from_iter(self.hidden.values().map(|&(_, holder)| holder)) {
            for copy in self.release(holder, |holding| holding.lease == Lease::Held && holding.job.id == job, true) {
                self.backlog.settle(copy, true);
            }
        }
        // Celery's copy in a list is out of an acknowledgement's reach.
        if matches!(self.scenario.delivery.comeback, Comeback::Timeout(_)) {
            self.backlog.withdraw(job);
        }
    }

    /// Ends the leases that are meant, and returns their jobs.
    fn release(&mut self, index: u32, is_meant: impl Fn(&Holding) -> bool, is_copied: bool) -> Vec<Job> {
        let (worker, mut jobs) = (&mut self.fleet.all[index as usize], Vec::new());
        for holding in worker.holdings().filter(|holding| holding.lease.counts() && is_meant(holding)) {
            holding.lease = Lease::Revoked;
            holding.job.copied |= is_copied;
            self.hidden.remove(&holding.delivery);
            jobs.push(holding.job);
        }
        worker.leases -= jobs.len() as u32;
        if worker.stage == Stage::Ended && worker.leases == 0 {
            (worker.slots, worker.vacant_slots, worker.reserved) = Default::default();
        }
        self.load_changed = true;
        jobs
    }

    fn lose(&mut self, job: Job, cause: Option<String>) {
        self.backlog.settle(job, true);
        self.record(Event::JobsLost { first: job.id, count: 1, cause });
    }

    /// As a worker does that leaves in good order.
    pub(super) fn give_back(&mut self, index: u32) {
        self.flush_acknowledgements(index);
        let forgotten = self
            .worker(index)
            .line
            .iter()
            .flat_map(|line| &line.strays)
            .filter(|(stray, _)| *stray == Stray::Forgotten);
        let forgotten = Vec::from_iter(forgotten.map(|(_, holding)| holding.delivery));
        self.release(index, |holding| !forgotten.contains(&holding.delivery), false)
            .into_iter()
            .for_each(|job| self.backlog.take_back(job));
        self.held -= self.worker(index).reserved.drain(..).count() as u64;
    }

    /// The worker has just died.
    pub(super) fn abandon_jobs(&mut self, index: u32) {
        self.flush_acknowledgements(index);
        let (id, reserved) = (self.worker(index).id.clone(), self.worker(index).reserved.clone());
        for holding in reserved.iter().filter(|holding| holding.lease == Lease::Held) {
            self.record(Event::JobReceived { job: holding.job.id, worker: id.clone() });
        }
        for job in self.release(index, |holding| holding.lease == Lease::Acknowledged, false) {
            self.lose(job, self.scenario.reasons.lost.clone());
        }
        let delay = match self.scenario.delivery.comeback {
            _ if self.fleet.all[index as usize].leases == 0 => return,
            // The broker does not see the connection close.
            _ if self.scenario.delivery.is_pushed && self.fleet.all[index as usize].is_cut() => return,
            Comeback::AtDeath => self.delays.redelivery.of_worker(index),
            Comeback::AfterDeath(delay) => delay,
            Comeback::Timeout(_) | Comeback::Swept(_) => return,
        };
        if delay == Span::ZERO {
            self.revoke(index, |_| true);
        } else {
            self.agenda.plan(self.now + delay, Happening::Redelivery(index));
        }
    }

    /// The queue gives up on a paused worker.
    pub(super) fn end_lease(&mut self, index: u32) {
        let worker = &self.fleet.all[index as usize];
        let expiry: Option<Time> =
            worker.paused_since.zip(self.scenario.delivery.lease).map(|(since, lease)| since + lease);
        if expiry == Some(self.now) && worker.stage != Stage::Ended {
            self.revoke(index, |_| true);
            // It finds its connection closed, and drops what it has not started.
            self.held -= self.worker(index).reserved.drain(..).count() as u64;
        }
    }
}
