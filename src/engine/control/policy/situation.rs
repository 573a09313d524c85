//! What a policy is shown, and the measures that policies take of it.

use serde::{Deserialize, Serialize};

use crate::engine::model::{Span, Time, WorkerId};

/// A worker that is booting or taking jobs. Times are as this controller saw them.
#[derive(Clone, Copy, Debug)]
pub struct Worker<'a> {
    pub id: &'a WorkerId,
    pub busy: u32,
    pub first_seen: Time,
    /// Absent while it boots.
    pub ready_since: Option<Time>,
    /// `NEVER` while it boots or is busy. Exact only for a policy that always watches the load.
    pub idle_since: Time,
}

#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    pub now: Time,
    /// This controller's first tick.
    pub started: Time,
    /// The tick before this one, whether it was taken or skipped.
    pub previous: Option<Time>,
    pub interval: Span,
    pub waiting: u64,
    pub running: u64,
    /// Those of the running jobs that the queue no longer knows of.
    pub acknowledged: u64,
    pub slots: u32,
    /// Oldest first.
    pub workers: &'a [Worker<'a>],
    /// How many more have been ready, and are now leaving.
    pub draining: u32,
    /// The size that `reconfigure-n` asked for.
    pub target: Option<u32>,
    pub seed: u64,
}

/// Numbers the times at which something is done every period, from a controller's first tick.
#[derive(Clone, Copy, Debug)]
pub struct Beats {
    started: Time,
    /// Half a tick early, so that a beat falls on the nearest tick even if live ticks come a little early or late.
    first: Time,
}

impl Beats {
    /// The latest beat that falls on `tick` or before it.
    pub fn at(self, tick: Time, period: Span) -> i64 {
        (tick - self.first).0 / period.0
    }

    pub fn time_of(self, beat: i64, period: Span) -> Time {
        self.started + Span(period.0.saturating_mul(beat))
    }
}

/// What a policy holds against its target, for each worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Metric {
    /// A broker's ready messages.
    Waiting,
    /// Waiting and running jobs.
    Jobs,
    /// The percentage of slots in use.
    Utilization,
}

impl Situation<'_> {
    pub fn size(&self) -> u32 {
        self.workers.len() as u32
    }

    /// The metric, summed over the workers.
    pub fn total(&self, metric: Metric) -> f64 {
        match metric {
            Metric::Waiting => self.waiting as f64,
            Metric::Jobs => (self.waiting + self.running) as f64,
            Metric::Utilization => {
                let busy: u64 = self.workers.iter().map(|worker| u64::from(worker.busy)).sum();
                100.0 * busy as f64 / f64::from(self.slots)
            }
        }
    }

    /// How many more workers would give every waiting job a slot, counting those that boot.
    pub fn shortfall(&self) -> u32 {
        if self.waiting == 0 {
            return 0;
        }
        let free: u64 = self.workers.iter().map(|worker| u64::from(self.slots.saturating_sub(worker.busy))).sum();
        self.waiting.saturating_sub(free).div_ceil(self.slots.into()).try_into().unwrap_or(u32::MAX)
    }

    /// For something that is done every `period`: the number of the beat that falls on this tick, if one does.
    pub fn beat(&self, period: Span) -> Option<i64> {
        let beat = self.beats().at(self.now, period);
        self.previous.is_none_or(|previous| self.beats().at(previous, period) < beat).then_some(beat)
    }

    /// The next beat falls on the first tick from this time on.
    pub fn next_beat(&self, period: Span) -> Time {
        let beats = self.beats();
        beats.first + Span(period.0.saturating_mul(beats.at(self.now, period) + 1))
    }

    pub fn beats(&self) -> Beats {
        Beats { started: self.started, first: self.started - Span(self.interval.0 / 2) }
    }
}

/// The workers among which `total` comes to at most `target` each.
pub fn workers_for(total: f64, target: f64) -> u32 {
    // 3 / 0.1 is a hair above 30.
    (total / target * (1.0 - 1e-12)).ceil() as u32
}
