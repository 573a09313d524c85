//! Runs a manifest's autoscaler on recorded metrics.

use std::ops::Range;

use anyhow::{Result, anyhow, bail, ensure};

use crate::engine::control::kubernetes::autoscaler::{Autoscaler, Cluster, Kind, Target};
use crate::engine::control::kubernetes::reason::Change;
use crate::engine::control::kubernetes::replay::Replay;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::trace::curve::Sample;
use crate::engine::model::{Span, Time};
use crate::plan::manifest::{Manifest, Scaling};

/// Ten years of them, at the default period.
const MOST_SYNCS: i64 = 21_000_000;
/// A curve that starts before this counts from an origin of its own.
const EARLIEST_DATE: Time = Time(Span::secs(100_000_000).0);

pub struct Question {
    /// Each with the name that the user gave it.
    pub curves: Vec<(String, Vec<Sample>)>,
    pub cluster: Cluster,
    /// These three are otherwise taken from the manifest and the curves.
    pub replicas: Option<u32>,
    pub duration: Option<Span>,
    pub ready_after: Option<Span>,
    pub by_hand: Vec<(Time, u32)>,
    pub outages: Vec<Range<Time>>,
}

pub struct Answer {
    /// The autoscaler's kind and name.
    pub title: String,
    pub autoscaler: Autoscaler,
    /// For each of its metrics, from second 0.
    pub curves: Vec<Vec<Sample>>,
    /// The date of second 0, if the curves have dates.
    pub origin: Option<Time>,
    pub initial: u32,
    pub end: Time,
    pub changes: Vec<(Time, Change)>,
}

impl Question {
    pub fn ask(mut self, manifest: &Manifest) -> Result<Answer> {
        let scaling = manifest.scaling()?;
        let (autoscaler, workload) = (&scaling.autoscaler, manifest.workload());
        if matches!(autoscaler.kind, Kind::ScaledJob(_)) {
            bail!("a ScaledJob's pods end with their jobs, which a curve does not show; use `simulate`");
        }
        let mut curves = self.curves_of(&scaling)?;
        let starts = || curves.iter().filter_map(|curve| Some(curve.first()?.at));
        let origin = starts().min().unwrap_or_default();
        ensure!(
            starts().all(|start| (start < EARLIEST_DATE) == (origin < EARLIEST_DATE)),
            "some curves have dates and others plain seconds"
        );
        curves.iter_mut().flatten().for_each(|sample| sample.at = Time::ZERO + (sample.at - origin));
        let last = curves.iter().filter_map(|curve| Some(curve.last()?.at)).max().unwrap_or_default();
        let end = self.duration.map_or(last, |duration| Time::ZERO + duration);
        let shortest = autoscaler.polling_interval().map_or(self.cluster.period, |poll| poll.min(self.cluster.period));
        ensure!(
            end.0 / shortest.0 <= MOST_SYNCS,
            "that is over the limit of {MOST_SYNCS} syncs; give a shorter --duration"
        );

        self.by_hand.shared_sort_by_key(|&(at, _)| at);
        self.outages.shared_sort_by_key(|outage| outage.start);
        ensure!(self.outages.array_windows().all(|[a, b]| a.end < b.start), "two outages overlap; make them one");
        let replicas = match (self.replicas, workload) {
            (Some(replicas), _) => replicas,
            (None, Some(workload)) => workload.replicas()?,
            (None, None) => autoscaler.least(),
        };
        let ready_after = match (self.ready_after, workload) {
            (None, Some(workload)) => workload.ready_after()?,
            (given, _) => given.unwrap_or_default(),
        };
        let Self { cluster, by_hand, outages, .. } = &self;
        let replay =
            Replay { autoscaler, cluster: *cluster, curves: &curves, replicas, end, ready_after, by_hand, outages };
        Ok(Answer {
            changes: replay.run(),
            title: manifest.scaler().map(ToString::to_string).unwrap_or_default(),
            autoscaler: scaling.autoscaler,
            curves,
            origin: Some(origin).filter(|&origin| origin >= EARLIEST_DATE),
            initial: replicas,
            end,
        })
    }

    /// One for each metric, in the unit of its target.
    fn curves_of(&self, scaling: &Scaling) -> Result<Vec<Vec<Sample>>> {
        let mut given = vec![None; scaling.sources.len()];
        for (name, curve) in &self.curves {
            for place in scaling.find(name).map_err(|cause| anyhow!(cause))? {
                ensure!(given[place].replace(curve).is_none(), "the metric `{name}` has two curves");
            }
        }
        let curve = |(place, curve): (usize, Option<&Vec<Sample>>)| {
            let (metric, request) = (&scaling.autoscaler.metrics[place], scaling.sources[place].request);
            let name = &metric.name;
            let Some(curve) = curve else { bail!("the autoscaler also goes by `{name}`; add --metric {name}=FILE") };
            let factor = match (metric.target, request) {
                (Target::Utilization(_), Some(request)) => 100.0 / request,
                (Target::Utilization(_), None) => bail!(
                    "the target of `{name}` is a share of what a pod requests; put the Deployment in the manifest, with \
                     resources.requests.{name} for each container"
                ),
                _ => 1.0,
            };
            Ok(curve
                .iter()
                .map(|sample| Sample { value: sample.value.map(|value| value * factor), ..*sample })
                .collect())
        };
        given.into_iter().enumerate().map(curve).collect()
    }
}

impl Answer {
    /// The size at second 0, before the first sync, and after each change.
    pub fn sizes(&self) -> impl Iterator<Item = (Time, u32)> {
        [(Time::ZERO, self.initial)].into_iter().chain(self.changes.iter().map(|(at, change)| (*at, change.to)))
    }

    pub fn pod_seconds(&self) -> f64 {
        let ends = self.changes.iter().map(|&(at, _)| at).chain([self.end]);
        self.sizes().zip(ends).map(|((start, size), end)| f64::from(size) * (end - start).seconds()).sum()
    }
}
