//! A job's start, and its end or requeue.

use super::{Change, Controller};
use crate::engine::model::event::Outcome;
use crate::engine::model::twin::Cause;
use crate::engine::model::{Span, Time};
use crate::engine::sched::event_loop::{Result, end_of};
use crate::engine::sched::slurm::need::Placement;
use crate::engine::sched::slurm::node_set::NodeSet;
use crate::engine::sched::slurm::schedule::Attempt;

pub struct Running {
    /// Later than its allocation, if its nodes had to boot.
    pub start: Time,
    pub end: Time,
    released: Time,
    cpus: u32,
    outcome: Outcome,
}

impl Controller<'_, '_> {
    /// Of a job that a pass has given nodes.
    pub(super) fn start(&mut self, index: usize, now: Time) -> Result {
        let (model, placement) = (self.model, self.machine.give_back(index));
        let job = &model.jobs[index];
        self.queue.remove(index, now);
        self.timers.touch(now);
        if job.never_ran() {
            self.leave(index);
            self.timers.ask_for_pass(now);
            return Ok(());
        }
        let ready = self.power.wake(&placement, now, model.conditions.boot_time, &mut self.machine);
        let start = if ready > now { self.timers.job_checks.after(ready) } else { now };
        self.add_wait(index, Cause::Boot, start - now);
        let over_time = model.config.partitions[model.kind(index).partition].over_time;
        let allowed = model.new_limits[index].map(|limit| limit + over_time).filter(|allowed| *allowed < job.run);
        let (kill, end) =
            (allowed.map(|allowed| self.timers.job_checks.after(start + allowed)), end_of(start, job.run)?);
        let (end, outcome) =
            kill.filter(|kill| *kill < end).map_or((end, Outcome::Completed), |kill| (kill, Outcome::Timeout));
        let delay = model.conditions.end_delay.times(self.end_delays.of(job.id.0).share());
        self.occupy(index, placement, start..end, delay, outcome);
        Ok(())
    }

    pub(super) fn occupy(
        &mut self,
        job: usize,
        placement: Placement,
        time: std::ops::Range<Time>,
        delay: Span,
        outcome: Outcome,
    ) {
        let (cpus, released) = (self.machine.take(job, placement, time.start), time.end + delay);
        self.running.insert(job, Running { start: time.start, end: time.end, released, cpus, outcome });
        self.releases.insert((released, job));
    }

    /// Gives the job's nodes back. If it is not over, it is killed.
    fn release(&mut self, job: usize, now: Time) -> Option<Outcome> {
        let Running { start, end, released, cpus, outcome } = self.running.remove(&job)?;
        let (end, outcome) = if now < end { (now, Outcome::Killed) } else { (end, outcome) };
        self.releases.remove(&(released, job));
        self.priorities.charge(job, start, end);
        for (node, _) in self.machine.give_back(job) {
            if self.machine.rooms[node].jobs == 0 {
                self.power.idle(node, now);
            }
        }
        if self.model.counts(job) && start <= end {
            self.schedule.attempts.push(Attempt { job, time: start..end, cpus, outcome });
        }
        if outcome == Outcome::Timeout {
            self.fail(job, end, &format!("it was killed at its time limit of {}", self.model.kind(job).limit));
        }
        self.timers.pass_at_once(now);
        Some(outcome)
    }

    pub(super) fn finish(&mut self, job: usize, now: Time) {
        if self.release(job, now) != Some(Outcome::Killed) {
            return self.leave(job);
        }
        self.agenda.insert((now + self.model.config.requeue_delay, Change::Requeue(job, now)));
    }

    pub(super) fn begin_outage(&mut self, outage: usize, now: Time) {
        let nodes = &self.model.conditions.outages[outage].nodes;
        nodes.iter().for_each(|&node| self.power.change_outage(node, true, &mut self.machine));
        for job in self.machine.jobs_on(&NodeSet::of(self.model.config.nodes.len(), nodes.iter().copied())) {
            self.finish(job, now);
        }
        self.timers.touch(now);
    }
}
