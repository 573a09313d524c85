//! Holds the twin to what really happened: for the warm-up, to test its decisions, and to show its priorities.

use super::{Change, Controller, Mode};
use crate::engine::model::event::Outcome;
use crate::engine::model::{Span, Time};
use crate::engine::sched::event_loop::{Result, end_of};
use crate::engine::sched::slurm::job::Past;
use crate::engine::sched::slurm::need::Placement;
use crate::engine::sched::slurm::schedule::{Ranked, Share, Snapshot};
use crate::engine::sched::slurm::timers::Due;

impl Controller<'_, '_> {
    /// Of a job that has just arrived. `real_start` is given if the job is held to it.
    pub(super) fn expect_past(&mut self, job: usize, real_start: Option<Time>, now: Time) {
        match (real_start, &self.model.jobs[job].past) {
            (Some(start), _) if start <= now => self.real_starts.push(job),
            (Some(start), _) => _ = self.agenda.insert((start, Change::RealStart(job))),
            (_, Past::NeverStarted { cancelled: Some(at) }) => {
                _ = self.agenda.insert((now.max(*at), Change::Cancel(job)))
            }
            _ => {}
        }
    }

    pub(super) fn follow_past(&mut self, now: Time) -> Result {
        let real_starts = std::mem::take(&mut self.real_starts);
        if self.mode == Mode::Audit && real_starts.iter().any(|&job| self.model.counts(job)) {
            let placed = self.decide(now, Due { quick: true, full: true, backfill: true });
            let named = placed.iter().filter(|job| real_starts.contains(job)).count();
            self.schedule.starts.real += real_starts.len() as u64;
            self.schedule.starts.named += named as u64;
            self.schedule.starts.named_wrongly += (placed.len() - named) as u64;
            placed.into_iter().for_each(|job| drop(self.machine.give_back(job)));
        }
        for job in real_starts {
            let placement = self.real_placement(job);
            self.queue.remove(job, now);
            self.power.wake(&placement, now, Span::ZERO, &mut self.machine);
            self.occupy(job, placement, now..end_of(now, self.model.jobs[job].run)?, Span::ZERO, Outcome::Completed);
        }
        if std::mem::take(&mut self.wants_snapshot) {
            self.schedule.snapshot = self.snapshot(now);
        }
        Ok(())
    }

    /// Accounting lists a job's nodes, but not its CPUs on each.
    fn real_placement(&self, job: usize) -> Placement {
        let need = &self.model.kind(job).need;
        let names = if let Past::Started { nodes, .. } = &self.model.jobs[job].past { &nodes[..] } else { &[] };
        if names.is_empty() {
            return self.machine.place(need, &need.eligible).unwrap_or_default();
        }
        let nodes: Vec<usize> = names.iter().filter_map(|name| self.model.node_indices.get(&**name).copied()).collect();
        let mut left = need.cpus;
        let on_node = |(place, &node): (usize, &usize)| {
            let most = (left - need.each * (names.len() - 1 - place) as i32).max(need.each);
            let cpus =
                if need.is_even { need.each } else { need.offer(&self.machine.rooms[node]).clamp(need.each, most) };
            left -= cpus;
            (node, cpus)
        };
        nodes.iter().enumerate().map(on_node).collect()
    }

    fn snapshot(&mut self, now: Time) -> Snapshot {
        self.compute_priorities(now);
        let (model, priorities) = (self.model, &self.priorities);
        let users = model.config.accounts.associations.iter().enumerate().filter(|(_, it)| !it.user.is_empty());
        let shares = users.map(|(index, association)| Share {
            account: association.account.clone(),
            user: association.user.clone(),
            usage: priorities.fair_share.usage[index],
            fair_share: priorities.fair_share.factors[index],
        });
        let pending = self.queue.walk(priorities).map(|turn| {
            let job = &model.jobs[turn.job];
            Ranked {
                job: job.name(),
                user: job.request.user.to_string(),
                priority: turn.priority,
                factors: priorities.factors(&model.kinds[turn.kind], turn.eligible),
            }
        });
        Snapshot { shares: shares.collect(), pending: pending.collect() }
    }
}
