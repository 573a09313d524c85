//! Runs the model of Kubernetes on a pool, whose workers are its pods.

use std::cmp::Reverse;
use std::collections::VecDeque;

use serde::Deserialize;

use super::situation::{Beats, Metric};
use super::{Decision, Policy, Situation, Wake, Worker};
use crate::engine::control::kubernetes::autoscaler::{Autoscaler, Cluster, Kind, MetricSpec, ScaledJob, Target};
use crate::engine::control::kubernetes::scaler::{Pods, Scaler, Stored};
use crate::engine::control::kubernetes::{replica_set, scaled_job};
use crate::engine::model::random::Draw;
use crate::engine::model::scaling::Restraint;
use crate::engine::model::{Span, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub autoscaler: Autoscaler,
    pub cluster: Cluster,
    /// For each of its metrics.
    pub counts: Vec<Counts>,
    /// The Deployment's size when it is made.
    pub replicas: u32,
    /// From a pod's SIGTERM to its SIGKILL.
    pub grace: Span,
}

/// What a metric of a manifest measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Counts {
    Waiting,
    Jobs,
    Utilization,
    /// Handed out, and not yet acknowledged.
    Unacknowledged,
    /// Another queue, which stays empty.
    Nothing,
}

impl From<Metric> for Counts {
    fn from(metric: Metric) -> Self {
        match metric {
            Metric::Waiting => Self::Waiting,
            Metric::Jobs => Self::Jobs,
            Metric::Utilization => Self::Utilization,
        }
    }
}

impl Model {
    pub const DEFAULT_GRACE: Span = Span::secs(30);

    pub(super) fn start(self) -> Box<dyn Policy> {
        match self.autoscaler.kind.clone() {
            Kind::ScaledJob(keda) => {
                Box::new(Jobs { model: self, keda, pipeline: Pipeline::default(), restraint: None })
            }
            Kind::Hpa | Kind::ScaledObject(_) => {
                Box::new(Deployment { model: self, pipeline: Pipeline::default(), stored: None, running: None })
            }
        }
    }

    fn measure(situation: &Situation<'_>, metric: &MetricSpec, counts: Counts) -> f64 {
        // KEDA's triggers ask the broker.
        let unseen = metric.activation.map_or(0, |_| situation.acknowledged.min(situation.running)) as f64;
        match (counts, metric.target) {
            (Counts::Waiting, _) => situation.total(Metric::Waiting),
            (Counts::Jobs, _) => situation.total(Metric::Jobs) - unseen,
            (Counts::Unacknowledged, _) => situation.total(Metric::Jobs) - situation.total(Metric::Waiting) - unseen,
            (Counts::Nothing, _) => 0.0,
            (Counts::Utilization, Target::Value(_)) => {
                situation.total(Metric::Utilization) / f64::from(pods(situation).ready.max(1))
            }
            (Counts::Utilization, _) => situation.total(Metric::Utilization),
        }
    }
}

fn pods(situation: &Situation<'_>) -> Pods {
    let ready = situation.workers.iter().filter(|worker| worker.ready_since.is_some()).count() as u32;
    Pods { ready, unready: situation.size() - ready, terminating: situation.draining }
}

/// The metrics on their way to the autoscaler, each with the time of the tick that first saw it.
#[derive(Default)]
struct Pipeline {
    readings: VecDeque<(Time, Vec<Option<f64>>)>,
    spare: Vec<Option<f64>>,
    /// Every metric fails meanwhile.
    is_blind: bool,
}

impl Pipeline {
    /// The metrics as they were `lag` ago, and when a later change will come through.
    fn pass(&mut self, model: &Model, situation: &Situation<'_>) -> (&[Option<f64>], Time) {
        let metrics = model.autoscaler.metrics.iter().zip(&model.counts);
        self.spare.clear();
        self.spare.extend(
            metrics.map(|(metric, &counts)| (!self.is_blind).then(|| Model::measure(situation, metric, counts))),
        );
        if self.readings.back().is_none_or(|(_, latest)| *latest != self.spare) {
            self.readings.push_back((situation.now, std::mem::take(&mut self.spare)));
        }
        // On the nearest tick, like a beat.
        let arrival = |seen: Time| seen + model.cluster.lag - Span(situation.interval.0 / 2);
        while self.readings.get(1).is_some_and(|&(seen, _)| arrival(seen) <= situation.now) {
            self.spare = self.readings.pop_front().unwrap_or_default().1;
        }
        (&self.readings[0].1, self.readings.get(1).map_or(Time::NEVER, |&(seen, _)| arrival(seen)))
    }
}

impl Wake {
    fn or(self, other: Self) -> Self {
        Self { at: self.at.min(other.at), on_load: self.on_load || other.on_load }
    }

    /// With a lag, a change must be seen when it happens, and again when it comes through.
    fn for_lag(model: &Model, arrival: Time) -> Self {
        Self { at: arrival, on_load: model.cluster.lag > Span::ZERO }
    }
}

struct Deployment {
    model: Model,
    pipeline: Pipeline,
    /// What an earlier controller left.
    stored: Option<Stored>,
    running: Option<(Scaler, Beats)>,
}

impl Policy for Deployment {
    fn set_blind(&mut self, is_blind: bool) -> bool {
        self.pipeline.is_blind = is_blind;
        true
    }

    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake) {
        let Model { autoscaler, cluster, replicas, .. } = &self.model;
        let (scaler, beats) = self.running.get_or_insert_with(|| {
            let replicas = if situation.size() > 0 { situation.size() } else { *replicas };
            let stored = self.stored.unwrap_or(Stored { replicas, created: situation.now, last_active: None });
            (Scaler::new(autoscaler.clone(), *cluster, stored), situation.beats())
        });
        let ((readings, arrival), pods) = (self.pipeline.pass(&self.model, situation), pods(situation));
        let due = |period: Span| situation.beat(period).map(|beat| beats.time_of(beat, period));
        if let Some((every, at)) = autoscaler.polling_interval().and_then(|every| Some((every, due(every)?))) {
            scaler.repeat_poll(at - every);
            scaler.poll(at, pods, readings);
        }
        // A controller manager that starts waits a period before its first sync.
        let sync = due(cluster.period).filter(|&at| self.stored.is_none() || at > situation.started);
        let is_settled = sync.is_some_and(|at| {
            scaler.repeat_sync(at - cluster.period);
            scaler.sync(at, pods, readings).is_none() && scaler.hpa_is_at_rest(at)
        });
        let mut wake = Wake::on_beat(is_settled, situation.next_beat(cluster.period));
        if let Some(every) = autoscaler.polling_interval() {
            wake = wake.or(Wake::on_beat(scaler.operator_is_at_rest(pods, readings), situation.next_beat(every)));
        }
        (hold(situation, scaler.replicas), wake.or(Wake::for_lag(&self.model, arrival)))
    }

    fn restraint(&self, _: &Situation<'_>) -> Option<Restraint> {
        self.running.as_ref()?.0.restraint
    }

    fn stored(&self, last_tick: Time) -> Option<Stored> {
        let (scaler, beats) = self.running.as_ref()?;
        let every = self.model.autoscaler.polling_interval();
        Some(scaler.stored(every.map_or(last_tick, |every| beats.time_of(beats.at(last_tick, every), every))))
    }

    fn restore(&mut self, stored: Stored) {
        self.stored = Some(stored);
    }
}

/// What a ReplicaSet does to have this many pods.
fn hold(situation: &Situation<'_>, replicas: u32) -> Decision {
    let surplus = situation.size().saturating_sub(replicas) as usize;
    if surplus == 0 {
        return Decision::Size(replicas);
    }
    let mut pods: Vec<(usize, &Worker<'_>)> = situation.workers.iter().enumerate().collect();
    pods.sort_by_cached_key(|&(place, pod)| {
        let uid = pod.id.as_str().bytes().fold(Draw::new(situation.seed, "pod"), |draw, byte| draw.of(byte.into()));
        let age = situation.now - pod.ready_since.unwrap_or(pod.first_seen);
        // Of the pods that were ready before this controller started, it knows only the order.
        let seniority = (pod.ready_since == Some(situation.started)).then_some(Reverse(place));
        (seniority, replica_set::rank(pod.ready_since.is_some(), age, uid))
    });
    Decision::Change { launch: 0, remove: pods[..surplus].iter().map(|(_, pod)| pod.id.clone()).collect() }
}

/// A ScaledJob's pods, which end by themselves.
struct Jobs {
    model: Model,
    keda: ScaledJob,
    pipeline: Pipeline,
    restraint: Option<Restraint>,
}

impl Policy for Jobs {
    fn set_blind(&mut self, is_blind: bool) -> bool {
        self.pipeline.is_blind = is_blind;
        true
    }

    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake) {
        let (readings, arrival) = self.pipeline.pass(&self.model, situation);
        let (autoscaler, every) = (&self.model.autoscaler, self.keda.polling_interval);
        let wanted = scaled_job::new_jobs(autoscaler, &self.keda, readings, situation.size(), pods(situation).unready);
        let is_full = wanted == 0 && situation.size() >= autoscaler.max;
        let needed = if is_full { situation.size().saturating_add(situation.shortfall()) } else { 0 };
        self.restraint = Restraint::of_bounds(needed, 0, autoscaler.max.max(situation.size()));
        let deadline = |pod: &Worker<'_>| self.keda.deadline.map_or(Time::NEVER, |length| pod.first_seen + length);
        let overdue = situation.workers.iter().filter(|pod| deadline(pod) <= situation.now);
        let launch = situation.beat(every).map_or(0, |_| wanted);
        let next_deadline = Wake { at: situation.workers.first().map_or(Time::NEVER, deadline), on_load: false };
        let wake = Wake::on_beat(wanted == 0, situation.next_beat(every)).or(next_deadline);
        let remove = overdue.map(|pod| pod.id.clone()).collect();
        (Decision::Change { launch, remove }, wake.or(Wake::for_lag(&self.model, arrival)))
    }

    fn restraint(&self, _: &Situation<'_>) -> Option<Restraint> {
        self.restraint
    }
}
