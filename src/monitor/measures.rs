//! Turns samples into the named values that the history keeps. The names are part of the stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::sample::{JobCounts, NodeUsage};
use crate::engine::model::{Span, Time};
use crate::hpc::slurm::sdiag::Diagnostics;

pub type Values = Vec<(String, f64)>;

/// The names of a partition's probe series are these, then the partition.
pub const PROBE_PENDING: &str = "probe.pending_s.";
pub const PROBE_TURNAROUND: &str = "probe.turnaround_s.";

pub fn count(value: Option<u64>) -> Option<f64> {
    Some(value? as f64)
}

pub fn seconds(micros: Option<u64>) -> Option<f64> {
    Some(micros? as f64 / 1e6)
}

fn known<const N: usize>(values: [(&str, Option<f64>); N]) -> Values {
    values.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

pub fn of_diagnostics(sdiag: &Diagnostics) -> Values {
    let (main, backfill) = (&sdiag.main, &sdiag.backfill);
    known([
        ("server_threads", count(sdiag.server_threads)),
        ("agent_queue", count(sdiag.agent_queue)),
        ("dbd_agent_queue", count(sdiag.dbd_agent_queue)),
        ("main.cycles", count(main.cycles)),
        ("main.last_cycle_s", seconds(main.last_cycle_us)),
        ("main.mean_cycle_s", seconds(main.mean_cycle_us)),
        ("main.max_cycle_s", seconds(main.max_cycle_us)),
        ("main.mean_depth", count(main.mean_depth)),
        ("main.mean_cycles_per_minute", count(main.cycles_per_minute)),
        ("main.queue_length", count(main.last_queue_length)),
        ("backfill.cycles", count(backfill.scheduler.cycles)),
        ("backfill.last_cycle_s", seconds(backfill.scheduler.last_cycle_us)),
        ("backfill.mean_cycle_s", seconds(backfill.scheduler.mean_cycle_us)),
        ("backfill.max_cycle_s", seconds(backfill.scheduler.max_cycle_us)),
        ("backfill.last_depth", count(backfill.last_depth)),
        ("backfill.last_depth_tried", count(backfill.last_depth_tried)),
        ("backfill.mean_depth", count(backfill.scheduler.mean_depth)),
        ("backfill.mean_depth_tried", count(backfill.mean_depth_tried)),
        ("backfill.queue_length", count(backfill.scheduler.last_queue_length)),
        ("backfill.mean_queue_length", count(backfill.mean_queue_length)),
    ])
}

pub fn of_jobs(jobs: &JobCounts) -> Values {
    let most = |count: fn(&_) -> u64| Some(jobs.users.iter().map(count).max().unwrap_or(0) as f64);
    known([
        ("jobs.running", Some(jobs.running as f64)),
        ("jobs.pending", Some(jobs.pending as f64)),
        ("top_user.running", most(|user| user.running)),
        ("top_user.pending", most(|user| user.pending)),
    ])
}

pub fn of_nodes(nodes: &NodeUsage) -> Values {
    let gib = |bytes: Option<f64>| Some(bytes? / f64::from(1 << 30));
    let out = |is_drained: bool| {
        let groups = nodes.unavailable.iter().filter(|group| group.is_drained() == is_drained);
        Some(groups.map(|group| group.nodes.len()).sum::<usize>() as f64)
    };
    known([
        ("nodes.total", Some(nodes.states.values().sum::<u64>() as f64)),
        ("nodes.down", out(false)),
        ("nodes.drained", out(true)),
        ("cores.total", nodes.cores.total),
        ("cores.allocated", nodes.cores.allocated),
        ("cores.used", nodes.cores.used),
        ("memory_gib.total", gib(nodes.memory_bytes.total)),
        ("memory_gib.allocated", gib(nodes.memory_bytes.allocated)),
        ("memory_gib.used", gib(nodes.memory_bytes.used)),
    ])
}

/// sdiag's counters at one moment, from which the next sample's rates are taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counters {
    at: Time,
    since: Option<i64>,
    counts: BTreeMap<String, u64>,
}

impl Counters {
    pub fn of(sdiag: &Diagnostics, at: Time) -> Self {
        let jobs = sdiag.job_counts().map(|(event, count)| (format!("jobs.{event}"), count));
        let cycles = sdiag.schedulers().map(|(name, scheduler)| (format!("{name}.cycles"), scheduler.cycles));
        let counts = jobs.into_iter().chain(cycles).filter_map(|(name, count)| Some((name, count?))).collect();
        Self { at, since: sdiag.data_since, counts }
    }

    /// Rates per minute. After a reset only what has been counted since is known, so that rate is a lower bound.
    /// There are none across a gap, whose average would be drawn as if it held for one interval.
    pub fn rates_since(&self, earlier: &Self, interval: Span) -> Values {
        let passed = self.at - earlier.at;
        if passed <= Span::ZERO || passed > interval.times(2.5) {
            return Values::new();
        }
        let rate = |(name, &count): (&String, &u64)| {
            let grown = count.checked_sub(*earlier.counts.get(name)?).filter(|_| self.since == earlier.since);
            Some((format!("{name}_per_minute"), grown.unwrap_or(count) as f64 * 60.0 / passed.seconds()))
        };
        self.counts.iter().filter_map(rate).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(earlier: (i64, u64), later: (i64, u64), after_s: f64) -> Option<f64> {
        let counters = |(since, started), at| {
            let mut sdiag = Diagnostics { data_since: Some(since), ..Diagnostics::default() };
            sdiag.jobs.started = Some(started);
            Counters::of(&sdiag, Time::from_seconds(at))
        };
        counters(later, after_s).rates_since(&counters(earlier, 0.0), Span::secs(120)).pop().map(|(_, rate)| rate)
    }

    #[test]
    fn a_reset_counts_the_new_value_and_never_goes_negative() {
        assert_eq!(rate((1, 9700), (1, 9760), 120.0), Some(30.0));
        assert_eq!(rate((1, 9700), (2, 40), 120.0), Some(20.0));
        assert_eq!(rate((1, 10), (2, 40), 120.0), Some(20.0));
        assert_eq!(rate((1, 9700), (1, 40), 120.0), Some(20.0));
    }

    #[test]
    fn there_is_no_rate_across_a_gap_or_a_clock_set_back() {
        assert_eq!(rate((1, 0), (1, 50), 3600.0), None);
        assert_eq!(rate((1, 0), (1, 50), -5.0), None);
    }
}
