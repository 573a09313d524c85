//! What comes between simulated workers and their broker: partitions, delays and outages.

use super::agenda::Happening;
use super::fleet::{Holding, Lease, Line, Stage, Stray};
use super::simulation::Simulation;
use crate::engine::model::delivery::{Ack, Comeback};
use crate::engine::model::event::EventSink;
use crate::engine::model::{Span, Time};

impl<S: EventSink> Simulation<'_, S> {
    fn line(&mut self, index: u32) -> &mut Line {
        self.worker(index).line.get_or_insert_default()
    }

    pub(super) fn cut(&mut self, index: u32, until: Time) {
        let now = self.now;
        match &mut self.line(index).cut {
            Some((_, end)) => *end = until.max(*end),
            whole => {
                *whole = Some((now, until));
                self.network.was_cut = true;
                self.network.cut.push(index);
                if let Some(lease) = self.scenario.delivery.lease {
                    self.agenda.plan(now + lease, Happening::LineDrops(index));
                }
            }
        }
    }

    pub(super) fn slow(&mut self, index: u32, until: Time, delay: Span) {
        let (now, delays) = (self.now, &mut self.line(index).delays);
        delays.retain(|&(end, _)| end > now);
        delays.push((until, delay));
    }

    pub(super) fn stop_broker(&mut self, until: Time) {
        self.network.broker_down_until = self.network.broker_down_until.max(Some(until));
        self.blind_scaler(until);
        let living = Vec::from_iter(self.fleet.living().map(|(index, _)| index));
        living.into_iter().for_each(|index| self.cut(index, until));
        self.network.cut.clone().into_iter().for_each(|index| self.reset_line(index));
    }

    pub(super) fn blind_scaler(&mut self, until: Time) {
        self.network.blind_until = self.network.blind_until.max(until);
        self.pool_changed = true;
    }

    /// The worker drops the jobs that it has not started.
    pub(super) fn reset_line(&mut self, index: u32) {
        if self.scenario.delivery.is_pushed {
            return self.drop_line(index);
        }
        let mut forgotten = self.drop_reserved(index);
        if self.is_swept() && self.worker(index).stage != Stage::Ended {
            for holding in self.worker(index).slots.iter_mut().flatten().filter(|it| it.lease == Lease::Held) {
                holding.job.copied = true;
                forgotten.push(*holding);
                holding.lease = Lease::Severed;
            }
        }
        let line = self.line(index);
        line.is_dropped = true;
        line.strays
            .iter_mut()
            .filter(|(stray, _)| *stray == Stray::Sent)
            .for_each(|(stray, _)| *stray = Stray::Forgotten);
        line.strays.extend(forgotten.into_iter().map(|holding| (Stray::Forgotten, holding)));
    }

    /// Celery on Redis, which also looks for overdue jobs whenever it connects.
    fn is_swept(&self) -> bool {
        matches!(self.scenario.delivery.comeback, Comeback::Swept(_))
    }

    pub(super) fn end_silence(&mut self, index: u32) {
        let (since, lease) = (self.line(index).cut.map(|(since, _)| since), self.scenario.delivery.lease);
        if since.zip(lease).is_some_and(|(since, lease)| since + lease == self.now) {
            self.drop_line(index);
        }
    }

    /// The queue takes back all that it has not had an acknowledgement for.
    fn drop_line(&mut self, index: u32) {
        self.revoke(index, |_| true);
        self.drop_reserved(index);
        let line = self.line(index);
        line.is_dropped = true;
        line.strays.clear();
    }

    fn drop_reserved(&mut self, index: u32) -> Vec<Holding> {
        if self.worker(index).stage == Stage::Ended {
            return Vec::new();
        }
        let unstarted = Vec::from(std::mem::take(&mut self.worker(index).reserved));
        self.held -= unstarted.len() as u64;
        unstarted
    }

    /// Ends whatever has had its time.
    pub(super) fn mend(&mut self) {
        let (now, fleet) = (self.now, &mut self.fleet);
        self.pool_changed = true;
        if self.network.broker_down_until.take_if(|until| *until <= now).is_some() {
            self.backlog.submit(std::mem::take(&mut self.network.unsent));
            self.load_changed = true;
        }
        let is_over = |index: &mut u32| {
            fleet.all[*index as usize]
                .line
                .as_mut()
                .and_then(|line| line.cut.take_if(|(_, until)| *until <= now))
                .is_some()
        };
        Vec::from_iter(self.network.cut.extract_if(.., is_over)).into_iter().for_each(|index| self.reconnect(index));
    }

    fn reconnect(&mut self, index: u32) {
        let was_dropped = std::mem::take(&mut self.line(index).is_dropped);
        if self.worker(index).stage == Stage::Ended {
            if self.scenario.delivery.is_pushed {
                self.flush_acknowledgements(index);
                self.drop_line(index);
            }
            return;
        }
        if self.scenario.delivery.ack == Ack::Early {
            let started = self.fleet.all[index as usize].slots.iter_mut().flatten().filter(|it| it.ticket.is_some());
            for holding in started.filter(|holding| holding.lease == Lease::Held) {
                holding.lease = Lease::Acknowledged;
                self.hidden.remove(&holding.delivery);
            }
        }
        if was_dropped && self.is_swept() {
            self.restore_overdue(index);
        }
        self.ready_worker(index);
        self.arrive(index);
    }

    /// Whether the broker would send it a job, as far as the line and what is on it decide that.
    #[cold]
    pub(super) fn line_has_room(&mut self, index: u32) -> bool {
        let (delivery, slots, most_held) = (&self.scenario.delivery, self.rules.slots, self.most_held);
        let worker = &mut self.fleet.all[index as usize];
        let Some(line) = &worker.line else { return true };
        let on_their_way = line.strays.iter().filter(|(stray, _)| *stray != Stray::Forgotten).count() as u32;
        if worker.jobs() + on_their_way >= most_held {
            return false;
        }
        if line.cut.is_none() {
            return true;
        }
        let window = if delivery.ack == Ack::Early { most_held.saturating_sub(slots).max(slots) } else { most_held };
        delivery.is_pushed
            && !line.is_dropped
            && (worker.holdings().filter(|holding| holding.lease == Lease::Held).count() as u32) < window
    }

    /// Puts a job or its acknowledgement on the line, and returns true, unless it would arrive at once.
    #[cold]
    pub(super) fn hold_up(&mut self, index: u32, stray: Stray, holding: Holding) -> bool {
        let (now, line) = (self.now, self.line(index));
        let delay =
            line.delays.iter().filter(|&&(end, _)| end > now).map(|&(_, delay)| delay).max().unwrap_or_default();
        if line.cut.is_none() && delay == Span::ZERO {
            return false;
        }
        line.strays.push((stray, Holding { due: now + delay, ..holding }));
        self.agenda.plan(now + delay, Happening::Arrival(index));
        true
    }

    pub(super) fn arrive(&mut self, index: u32) {
        let (now, worker) = (self.now, self.worker(index));
        if worker.is_cut() || worker.stage == Stage::Ended {
            return;
        }
        self.take_acknowledgements(index, now);
        let sent =
            self.line(index).strays.extract_if(.., |(stray, holding)| *stray == Stray::Sent && holding.due <= now);
        let sent = Vec::from_iter(sent.map(|(_, holding)| holding));
        self.held += sent.len() as u64;
        self.worker(index).reserved.extend(sent);
        while let worker = &mut self.fleet.all[index as usize]
            && (worker.busy_slots() < self.rules.slots && !worker.draining)
            && let Some(next) = worker.reserved.pop_front()
        {
            self.seat(index, next);
        }
        self.offer(index);
    }

    /// What a worker has sent arrives even if the worker is gone by then.
    pub(super) fn flush_acknowledgements(&mut self, index: u32) {
        if self.worker(index).line.is_some() && !self.worker(index).is_cut() {
            self.take_acknowledgements(index, Time::NEVER);
        }
    }

    fn take_acknowledgements(&mut self, index: u32, by: Time) {
        let due =
            self.line(index).strays.extract_if(.., |(stray, holding)| *stray == Stray::Finished && holding.due <= by);
        for (_, Holding { job, lease, delivery, .. }) in Vec::from_iter(due) {
            if lease == Lease::Held {
                self.worker(index).leases -= 1;
                self.hidden.remove(&delivery);
                self.backlog.settle(job, true);
                self.load_changed = true;
            } else if self.visibility.is_some() {
                self.acknowledge_overdue(job.id);
            }
        }
    }
}
