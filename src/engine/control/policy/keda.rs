//! KEDA: its operator moves the pool between 0 and 1, and an HPA does the rest.

use serde::Deserialize;

use super::hpa::{Hpa, HpaPolicy};
use super::situation::Metric;
use super::{Decision, Flaw, Policy, Situation, Wake, require, require_amount, require_length};
use crate::engine::model::Span;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keda {
    pub min: u32,
    pub max: u32,
    metric: Metric,
    target: f64,
    /// The queue is active above this length.
    activation: f64,
    polling_interval: Span,
    /// The pool goes to 0 this long after the queue was last found active.
    cooldown: Span,
    tolerance: f64,
    period: Span,
    stabilization: Span,
    scale_up_workers: u32,
    scale_up_percent: u32,
}

pub struct KedaPolicy {
    plan: Keda,
    /// Absent while the pool is at 0.
    hpa: Option<HpaPolicy>,
    /// The last poll that found the queue active. Absent if the latest did.
    last_active: Option<i64>,
}

impl Default for Keda {
    fn default() -> Self {
        let Hpa { tolerance, period, stabilization, scale_up_workers, scale_up_percent, .. } = Hpa::default();
        Self {
            min: 0,
            max: 100,
            metric: Metric::Waiting,
            target: 5.0,
            activation: 0.0,
            polling_interval: Span::secs(30),
            cooldown: Span::secs(300),
            tolerance,
            period,
            stabilization,
            scale_up_workers,
            scale_up_percent,
        }
    }
}

impl Keda {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        require(self.metric != Metric::Utilization, "metric", "KEDA watches the queue; write waiting or jobs")
            .or(require(self.max > 0, "max", "it must be at least 1"))
            .or(require_amount("activation", self.activation))
            .or(require_length("polling_interval", self.polling_interval))
            .or(self.hpa().flaw())
    }

    pub(super) fn start(&self) -> KedaPolicy {
        KedaPolicy { plan: self.clone(), hpa: None, last_active: None }
    }

    fn hpa(&self) -> Hpa {
        let Self { max, metric, target, tolerance, period, stabilization, scale_up_workers, scale_up_percent, .. } =
            *self;
        let min = self.min.max(1);
        Hpa { min, max, metric, target, tolerance, period, stabilization, scale_up_workers, scale_up_percent }
    }
}

impl KedaPolicy {
    fn poll(&mut self, situation: &Situation<'_>, beat: i64, active: bool) {
        let plan = &self.plan;
        if active {
            self.last_active = None;
            self.hpa.get_or_insert_with(|| plan.hpa().start());
            return;
        }
        // A new operator gives the pool that it finds a whole cooldown.
        let last_active = *self.last_active.get_or_insert(if situation.previous.is_some() { beat - 1 } else { beat });
        if plan.min == 0 && (beat - last_active).saturating_mul(plan.polling_interval.0) >= plan.cooldown.0 {
            self.hpa = None;
        }
    }
}

impl Policy for KedaPolicy {
    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake) {
        if situation.previous.is_none() && situation.size().max(self.plan.min) > 0 {
            self.hpa = Some(self.plan.hpa().start());
        }
        let every = self.plan.polling_interval;
        let active = situation.total(self.plan.metric) > self.plan.activation;
        if let Some(beat) = situation.beat(every) {
            self.poll(situation, beat, active);
        }
        let settled = self.plan.min > 0 || if active { self.last_active.is_none() } else { self.hpa.is_none() };
        let operator = Wake::on_beat(settled, situation.next_beat(every));
        let Some(hpa) = &mut self.hpa else { return (Decision::Size(0), operator) };
        let (decision, wake) = hpa.decide(situation);
        (decision, Wake { at: wake.at.min(operator.at), on_load: wake.on_load || operator.on_load })
    }
}
