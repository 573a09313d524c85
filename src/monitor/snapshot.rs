//! The cluster at one time, and what is known to be wrong with that view of it.

use std::collections::BTreeMap;

use anyhow::Result;

use super::history::History;
use super::measures;
use super::measures::Values;
use super::sample::{JobCounts, NodeUsage, Probe, Query, Sample};
use super::sampler::latest;
use crate::engine::model::{Span, Time};

/// A value outlives its sample by so many intervals.
const INTERVALS_VALID: f64 = 2.5;
/// What a slow query, or a late start from cron, may add to that.
const SLACK: Span = Span::secs(300);

#[derive(Default)]
pub struct Snapshot {
    /// When the values were sampled.
    pub at: Option<Time>,
    pub interval: Span,
    pub values: Values,
    /// The history keeps these three for its latest sample only.
    pub jobs: Option<JobCounts>,
    pub nodes: Option<NodeUsage>,
    pub probes: Vec<Probe>,
    /// The latest query of each kind.
    pub queries: BTreeMap<String, Query>,
    /// Why the history is not being written.
    pub unrecorded: Option<String>,
    pub renewed: Option<Time>,
}

impl Snapshot {
    /// From a running monitor, which knows it whether or not its history can be written.
    pub fn of(sample: &Sample, interval: Span, now: Time) -> Self {
        let answered = sample.queries.values().filter(|query| query.error.is_none());
        let values =
            sample.jobs.iter().flat_map(measures::of_jobs).chain(sample.nodes.iter().flat_map(measures::of_nodes));
        let unrecorded = sample.unrecorded.clone().filter(|(at, _)| now - *at < interval.times(INTERVALS_VALID));
        Self {
            at: answered.map(|query| Time::from_seconds(query.at)).min(),
            interval,
            values: values.collect(),
            jobs: sample.jobs.clone(),
            nodes: sample.nodes.clone(),
            probes: sample.probes.clone(),
            queries: sample.queries.iter().map(|(name, query)| (name.to_string(), query.clone())).collect(),
            unrecorded: unrecorded.map(|(_, error)| error),
            renewed: sample.renewed,
        }
    }

    /// Has nothing that was sampled after `until`.
    pub fn recall(history: &History, until: Time) -> Result<Self> {
        let points = history.last_points(until)?;
        let last = points.iter().map(|(_, point)| *point).max_by_key(|point| point.at);
        let valid = points
            .into_iter()
            .filter(|(_, point)| last.is_some_and(|last| last.at - point.at <= point.holds.times(INTERVALS_VALID)));
        let mut snapshot = Self {
            at: last.map(|last| last.at),
            interval: last.map_or(Span::ZERO, |last| last.holds),
            values: valid.map(|(name, point)| (name, point.mean)).collect(),
            ..Self::default()
        };
        let queries: BTreeMap<String, Query> = history.recall(latest::QUERIES)?.unwrap_or_default();
        if queries.values().all(|query| Time::from_seconds(query.at) <= until) {
            snapshot.jobs = history.recall::<Option<JobCounts>>(latest::JOBS)?.flatten();
            snapshot.nodes = history.recall::<Option<NodeUsage>>(latest::NODES)?.flatten();
            snapshot.probes =
                history.recall(latest::PROBES)?.filter(|_| queries.contains_key("probes")).unwrap_or_default();
            snapshot.queries = queries;
        }
        Ok(snapshot)
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        self.values.iter().find(|(own, _)| own == name).map(|&(_, value)| value)
    }

    /// Its age, if another sample should have come by then.
    pub fn overdue(&self, now: Time) -> Option<Span> {
        self.at.map(|at| now - at).filter(|age| *age > self.interval.times(INTERVALS_VALID) + SLACK)
    }
}
