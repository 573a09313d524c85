//! The keys of the `hpa` policy: a Horizontal Pod Autoscaler with one metric.

use serde::{Deserialize, Serialize};

use super::pods::{Counts, Model};
use super::situation::Metric;
use super::{Flaw, require, require_amount, require_length};
use crate::engine::control::kubernetes::autoscaler::{Autoscaler, Cluster, Kind, MetricSpec, Target};
use crate::engine::control::kubernetes::behavior::{Behavior, DEFAULT_UP, Rate};
use crate::engine::control::kubernetes::quantity::Quantity;
use crate::engine::model::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hpa {
    pub min: u32,
    pub max: u32,
    pub(super) metric: Metric,
    pub(super) target: f64,
    pub(super) tolerance: f64,
    pub(super) period: Span,
    pub(super) lag: Span,
    #[serde(skip_serializing)]
    pub(super) behavior: Option<Behavior>,
    /// These three are short for parts of `behavior`.
    pub(super) stabilization: Option<Span>,
    pub(super) scale_up_workers: Option<u32>,
    pub(super) scale_up_percent: Option<u32>,
}

impl Default for Hpa {
    fn default() -> Self {
        let Cluster { period, tolerance, lag, .. } = Cluster::default();
        Self {
            min: 1,
            max: u32::MAX,
            metric: Metric::Utilization,
            target: 80.0,
            tolerance,
            period,
            lag,
            behavior: None,
            stabilization: None,
            scale_up_workers: None,
            scale_up_percent: None,
        }
    }
}

impl Hpa {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        let Behavior { scale_up, scale_down } = self.behavior.clone().unwrap_or_default();
        let has_two_windows = self.stabilization.is_some() && scale_down.window.is_some();
        let has_two_rates = self.limits_each_sync() && scale_up.policies.is_some();
        require(self.min > 0, "min", "an HPA cannot scale from 0; the keda policy can")
            .or(require(self.target.is_finite() && self.target > 0.0, "target", "it must be a number above 0"))
            .or(require_amount("tolerance", self.tolerance))
            .or(require_length("period", self.period))
            .or(require(!has_two_windows, "stabilization", "behavior.scaleDown has a window too; keep one of them"))
            .or(require(
                !has_two_rates,
                "behavior.scaleUp",
                "give `policies`, or scale_up_workers and scale_up_percent",
            ))
            .or(self.behavior.as_ref().and_then(Behavior::flaw))
    }

    pub(super) fn model(&self) -> Model {
        let Self { min, max, metric, target, tolerance, period, lag, .. } = *self;
        let target = match metric {
            Metric::Utilization => Target::Utilization(target),
            Metric::Waiting | Metric::Jobs => Target::AverageValue(Quantity(target).exact_milli()),
        };
        let metrics = vec![MetricSpec { name: String::new(), target, activation: None, is_cached: false }];
        Model {
            autoscaler: Autoscaler { min, max, metrics, behavior: self.full_behavior(), kind: Kind::Hpa },
            cluster: Cluster { period, tolerance, lag, ..Cluster::default() },
            counts: vec![Counts::from(metric)],
            replicas: min,
            grace: Model::DEFAULT_GRACE,
        }
    }

    fn limits_each_sync(&self) -> bool {
        self.scale_up_workers.or(self.scale_up_percent).is_some()
    }

    /// Only a `behavior` block can give one HPA a window or a rate, so each of the short keys makes one.
    fn full_behavior(&self) -> Option<Behavior> {
        let is_implied = self.stabilization.is_some() || self.limits_each_sync();
        let mut behavior = self.behavior.clone().or(is_implied.then(Behavior::default))?;
        behavior.scale_down.window = behavior.scale_down.window.or(self.stabilization);
        if self.limits_each_sync() {
            let own = |(rate, value): (Rate, Option<u32>)| Rate {
                value: value.unwrap_or(rate.value),
                period: self.period,
                ..rate
            };
            let values = [self.scale_up_workers, self.scale_up_percent];
            behavior.scale_up.policies = Some(DEFAULT_UP.into_iter().zip(values).map(own).collect());
        }
        Some(behavior)
    }
}
