//! KEDA's operator for a ScaledObject: it takes the pool to and from rest, and passes the metrics on to an HPA.

use super::autoscaler::{Autoscaler, FallbackSize, ScaledObject, Target};
use super::demand::Pods;
use super::reason::Reason;
use crate::engine::model::Time;

pub struct Operator {
    /// This and the next are in the ScaledObject, and so outlive the operator.
    pub created: Time,
    pub last_active: Option<Time>,
    /// Whether the last poll moved `last_active`.
    was_active: bool,
    /// For each trigger: its failures in a row, and what the last poll saw.
    failures: Vec<u32>,
    polled: Vec<Option<f64>>,
}

/// What the operator goes by at one moment.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub autoscaler: &'a Autoscaler,
    pub keda: &'a ScaledObject,
    pub current: u32,
    pub pods: Pods,
    pub readings: &'a [Option<f64>],
}

/// What a poll makes of the triggers.
#[derive(Clone, Copy, PartialEq)]
enum Finding {
    Wake(usize),
    Active,
    Rest,
    Raise,
    Nothing,
}

impl Operator {
    pub fn new(created: Time, last_active: Option<Time>, triggers: usize) -> Self {
        Self { created, last_active, was_active: false, failures: vec![0; triggers], polled: vec![None; triggers] }
    }

    pub fn poll(&mut self, view: View<'_>, now: Time) -> Option<(u32, Reason)> {
        for (index, &reading) in view.readings.iter().enumerate() {
            self.polled[index] = self.or_fallback(view, index, reading);
        }
        let finding = self.judge(view);
        self.was_active = matches!(finding, Finding::Wake(_) | Finding::Active);
        self.repeat(now);
        let idle_for = self.last_active.map(|at| now - at);
        let has_cooled =
            idle_for.map_or(now - self.created >= view.keda.initial_cooldown, |idle| idle >= view.keda.cooldown);
        match finding {
            Finding::Wake(index) => Some((view.autoscaler.min.max(1), Reason::Activated(index))),
            Finding::Rest if has_cooled => Some((view.autoscaler.least(), Reason::Idle(idle_for))),
            Finding::Raise => Some((view.autoscaler.min, Reason::OutOfBounds)),
            Finding::Active | Finding::Rest | Finding::Nothing => None,
        }
    }

    /// For a poll at `at` that was left out, as it would have gone like the one before.
    pub fn repeat(&mut self, at: Time) {
        self.last_active = self.last_active_after(at);
    }

    pub fn last_active_after(&self, last_poll: Time) -> Option<Time> {
        if self.was_active { Some(last_poll) } else { self.last_active }
    }

    /// Whether every later poll would go like the last, as long as `view` holds.
    pub fn is_at_rest(&self, view: View<'_>) -> bool {
        let is_fresh =
            |index: usize| !view.autoscaler.metrics[index].is_cached || self.polled[index] == view.readings[index];
        let expected = if self.was_active { Finding::Active } else { Finding::Nothing };
        self.judge(view) == expected && (0..view.readings.len()).all(is_fresh)
    }

    /// What the HPA is told when it asks for this trigger's metric.
    pub fn answer(&mut self, view: View<'_>, index: usize) -> Option<f64> {
        let is_cached = view.autoscaler.metrics[index].is_cached;
        self.or_fallback(view, index, if is_cached { self.polled[index] } else { view.readings[index] })
    }

    fn judge(&self, View { autoscaler, keda, current, readings, .. }: View<'_>) -> Finding {
        let queues =
            || autoscaler.metrics.iter().enumerate().filter_map(|(index, metric)| Some((index, metric.activation?)));
        let falls_back = |index: usize| readings[index].is_none() && self.polled[index].is_some();
        let has_failed = queues().any(|(index, _)| readings[index].is_none() && !falls_back(index));
        let active =
            queues().find(|&(index, above)| falls_back(index) || readings[index].is_some_and(|count| count > above));
        // Nothing could wake a pool that goes by CPU and memory alone, so it counts as active.
        let active = active.map(|(index, _)| index).or(queues().next().is_none().then_some(0));
        match active {
            Some(index) if current == 0 || (keda.idle.is_some() && current < autoscaler.min) => Finding::Wake(index),
            Some(_) if has_failed => Finding::Nothing,
            Some(_) => Finding::Active,
            None if has_failed && keda.fallback.is_none_or(|fallback| fallback.replicas > 0) => Finding::Nothing,
            None if current > autoscaler.least() && (keda.idle.is_some() || autoscaler.min == 0) => Finding::Rest,
            None if keda.idle.is_none() && current < autoscaler.min => Finding::Raise,
            None => Finding::Nothing,
        }
    }

    /// Polls and the HPA's questions both count as failures. Past the threshold, KEDA makes up the value that asks
    /// for the fallback's size.
    fn or_fallback(&mut self, view: View<'_>, index: usize, reading: Option<f64>) -> Option<f64> {
        self.failures[index] = if reading.is_some() { 0 } else { self.failures[index].saturating_add(1) };
        reading.or_else(|| {
            let fallback = view.keda.fallback.filter(|fallback| self.failures[index] > fallback.failure_threshold)?;
            let size = f64::from(match fallback.behavior {
                FallbackSize::Static => fallback.replicas,
                FallbackSize::CurrentReplicas => view.current,
                FallbackSize::CurrentReplicasIfHigher => fallback.replicas.max(view.current),
                FallbackSize::CurrentReplicasIfLower => fallback.replicas.min(view.current),
            });
            let milli = match (view.autoscaler.metrics[index].target, view.pods.ready + view.pods.terminating) {
                (Target::AverageValue(target), _) => target * size,
                (Target::Value(target), ready @ 1..) => target * (size / f64::from(ready)),
                _ => return None,
            };
            Some(milli.floor() / 1e3)
        })
    }
}
