//! Once every event is in: the workers' order, ends and pauses, and the outages of the controller and the broker.

use super::{ControllerChange, HistoryBuilder};
use crate::engine::analysis::history::{Outage, Worker};
use crate::engine::model::Time;
use crate::engine::model::event::EndCause;
use crate::engine::model::sorting::SharedSort;

impl HistoryBuilder {
    pub(super) fn note_silences(&mut self) {
        for (worker, text) in std::mem::take(&mut self.silences) {
            if self.worker(&worker).ready.is_none() {
                *self.history.notices.entry(text).or_default() += 1;
            }
        }
    }

    pub(super) fn settle_absences(&mut self) {
        for &(index, at) in &self.absences {
            if EndCause::Gone.outlasts(at, self.returns.get(&index).copied()) {
                let ended = &mut self.history.workers[index as usize].ended;
                *ended = Some(EndCause::merge(*ended, at, EndCause::Gone));
            }
        }
    }

    pub(super) fn find_broker_outages(&mut self) {
        self.broker_changes.shared_sort();
        let end = self.history.end();
        for &(at, is_found) in &self.broker_changes {
            match self.history.broker_outages.last_mut().filter(|outage| !outage.recovered) {
                Some(outage) if is_found => *outage = Outage { end: at, recovered: true, ..*outage },
                None if !is_found => {
                    self.history.broker_outages.push(Outage { start: at, end: end.max(at), recovered: false });
                }
                _ => {}
            }
        }
    }

    pub(super) fn find_pauses(&mut self) {
        self.pause_changes.shared_sort();
        let horizon = self.history.horizon;
        for &(index, at, paused) in &self.pause_changes {
            let worker = &mut self.history.workers[index as usize];
            let end = worker.ended.map_or(horizon, |(end, _)| end);
            match worker.pauses.last_mut().filter(|pause| pause.end > at) {
                Some(pause) if !paused => pause.end = at,
                None if paused && at < end => worker.pauses.push(at..end),
                _ => {}
            }
        }
    }

    pub(super) fn order_workers(&mut self) {
        if self.history.workers.is_empty() {
            return;
        }
        let mut workers: Vec<(usize, Worker)> = self.history.workers.drain(..).enumerate().collect();
        workers.sort_by_cached_key(|(_, worker)| {
            let first_seen = worker.requested.or(worker.started).or(worker.ready).unwrap_or(Time::NEVER);
            // By length first, so that w10 follows w9.
            (first_seen, worker.id.as_str().len(), worker.id.clone())
        });
        let mut new_indices = vec![0; workers.len()];
        for (new, (old, worker)) in workers.into_iter().enumerate() {
            new_indices[old] = new as u32;
            self.history.workers.push(worker);
        }
        for index in self.history.grants.iter_mut().filter_map(|grant| grant.worker.as_mut()) {
            *index = new_indices[*index as usize];
        }
    }

    pub(super) fn find_outages(&mut self) {
        self.controller_changes.shared_sort();
        self.history.controller_starts.sort_unstable();
        let mut down_since = None;
        for &(at, change) in &self.controller_changes {
            match change {
                ControllerChange::Down => down_since = down_since.or(Some(at)),
                ControllerChange::Up => {
                    self.history.outages.extend(down_since.take().map(|start| Outage {
                        start,
                        end: at,
                        recovered: true,
                    }));
                }
            }
        }
        let end = self.history.end();
        self.history.outages.extend(down_since.map(|start| Outage { start, end: end.max(start), recovered: false }));
    }
}
