//! The keys of the `keda` policy: a ScaledObject with one trigger.

use serde::{Deserialize, Serialize};

use super::hpa::Hpa;
use super::pods::Model;
use super::situation::Metric;
use super::{Flaw, require, require_amount, require_length};
use crate::engine::control::kubernetes::autoscaler::{Autoscaler, Cluster, Kind, ScaledObject};
use crate::engine::control::kubernetes::behavior::Behavior;
use crate::engine::model::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    lag: Span,
    #[serde(skip_serializing)]
    behavior: Option<Behavior>,
    stabilization: Option<Span>,
    scale_up_workers: Option<u32>,
    scale_up_percent: Option<u32>,
}

impl Default for Keda {
    fn default() -> Self {
        let Cluster { period, tolerance, lag, .. } = Cluster::default();
        let ScaledObject { polling_interval, cooldown, .. } = ScaledObject::default();
        Self {
            min: 0,
            max: Autoscaler::DEFAULT_MAX,
            metric: Metric::Waiting,
            target: 5.0,
            activation: 0.0,
            polling_interval,
            cooldown,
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

impl Keda {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        require(self.metric != Metric::Utilization, "metric", "KEDA watches the queue; write waiting or jobs")
            .or(require(self.max > 0, "max", "it must be at least 1"))
            .or(require_amount("activation", self.activation))
            .or(require_length("polling_interval", self.polling_interval))
            .or(self.hpa().flaw())
    }

    pub(super) fn model(&self) -> Model {
        let (Self { min, polling_interval, cooldown, .. }, mut model) = (self.clone(), self.hpa().model());
        model.autoscaler.kind = Kind::ScaledObject(ScaledObject { polling_interval, cooldown, ..Default::default() });
        model.autoscaler.metrics[0].activation = Some(self.activation);
        (model.autoscaler.min, model.replicas) = (min, min);
        model
    }

    fn hpa(&self) -> Hpa {
        let Self {
            max, metric, target, tolerance, period, lag, stabilization, scale_up_workers, scale_up_percent, ..
        } = *self;
        let (min, behavior) = (self.min.max(1), self.behavior.clone());
        Hpa {
            min,
            max,
            metric,
            target,
            tolerance,
            period,
            lag,
            behavior,
            stabilization,
            scale_up_workers,
            scale_up_percent,
        }
    }
}
