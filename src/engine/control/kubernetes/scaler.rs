//! A Deployment's size in the hands of an HPA and, for a ScaledObject, of KEDA beside it.

use serde::{Deserialize, Serialize};

use super::autoscaler::{Autoscaler, Cluster, Kind};
pub use super::demand::Pods;
use super::hpa::Hpa;
use super::keda::{Operator, View};
use super::reason::{Change, Reason};
use crate::engine::model::Time;
use crate::engine::model::scaling::Restraint;

/// What the cluster stores, and so outlives the controllers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub replicas: u32,
    pub created: Time,
    pub last_active: Option<Time>,
}

/// The caller keeps the time. Where a poll and a sync coincide the poll comes first, as syncs run a little late.
pub struct Scaler {
    autoscaler: Autoscaler,
    cluster: Cluster,
    pub replicas: u32,
    /// Of the latest sync.
    pub restraint: Option<Restraint>,
    hpa: Hpa,
    operator: Operator,
}

impl Scaler {
    pub fn new(autoscaler: Autoscaler, cluster: Cluster, stored: Stored) -> Self {
        let operator = Operator::new(stored.created, stored.last_active, autoscaler.metrics.len());
        Self { autoscaler, cluster, replicas: stored.replicas, restraint: None, hpa: Hpa::default(), operator }
    }

    pub fn stored(&self, last_poll: Time) -> Stored {
        let (created, last_active) = (self.operator.created, self.operator.last_active_after(last_poll));
        Stored { replicas: self.replicas, created, last_active }
    }

    /// `readings` has an entry for each metric, which is absent if that fails.
    pub fn poll(&mut self, now: Time, pods: Pods, readings: &[Option<f64>]) -> Option<Change> {
        let wanted = self.operator.poll(view(&self.autoscaler, self.replicas, pods, readings)?, now)?;
        self.resize(wanted)
    }

    pub fn sync(&mut self, now: Time, pods: Pods, readings: &[Option<f64>]) -> Option<Change> {
        let keda = view(&self.autoscaler, self.replicas, pods, readings);
        let read = |index: usize| keda.map_or(readings[index], |view| self.operator.answer(view, index));
        let wanted = self.hpa.sync((&self.autoscaler, &self.cluster), now, (self.replicas, pods), read);
        self.restraint = wanted.and_then(|(size, reason)| reason.restraint(size));
        self.resize(wanted?)
    }

    pub fn resize(&mut self, (to, reason): (u32, Reason)) -> Option<Change> {
        let from = std::mem::replace(&mut self.replicas, to);
        (from != to).then_some(Change { from, to, reason })
    }

    /// Makes up for the polls until `at`, which were left out while the operator was at rest.
    pub fn repeat_poll(&mut self, at: Time) {
        self.operator.repeat(at);
    }

    pub fn repeat_sync(&mut self, at: Time) {
        self.hpa.repeat(at);
    }

    pub fn operator_is_at_rest(&self, pods: Pods, readings: &[Option<f64>]) -> bool {
        view(&self.autoscaler, self.replicas, pods, readings).is_none_or(|view| self.operator.is_at_rest(view))
    }

    /// After a sync at `now` that changed nothing.
    pub fn hpa_is_at_rest(&self, now: Time) -> bool {
        self.hpa.is_at_rest(self.autoscaler.behavior.as_ref(), now)
    }
}

fn view<'a>(autoscaler: &'a Autoscaler, current: u32, pods: Pods, readings: &'a [Option<f64>]) -> Option<View<'a>> {
    let Kind::ScaledObject(keda) = &autoscaler.kind else { return None };
    Some(View { autoscaler, keda, current, pods, readings })
}
