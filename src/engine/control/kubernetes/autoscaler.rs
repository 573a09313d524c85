//! An autoscaler and its cluster's settings, as plain values.

use serde::Deserialize;

use super::behavior::Behavior;
use crate::engine::model::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Autoscaler {
    /// 0 only under KEDA.
    pub min: u32,
    pub max: u32,
    pub metrics: Vec<MetricSpec>,
    /// Without it, an HPA runs another algorithm.
    pub behavior: Option<Behavior>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Hpa,
    ScaledObject(ScaledObject),
    ScaledJob(ScaledJob),
}

#[derive(Clone, Debug, PartialEq)]
pub struct MetricSpec {
    pub name: String,
    pub target: Target,
    /// A KEDA trigger is active above this. Those on CPU and memory have none.
    pub activation: Option<f64>,
    /// The HPA gets what KEDA's last poll saw.
    pub is_cached: bool,
}

/// Amounts are in thousandths. Except for `Value`, the metric is a total over all pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Value(f64),
    AverageValue(f64),
    /// For something that each ready pod reports of itself.
    EachPod(f64),
    /// The same, in percent of what a pod requests.
    Utilization(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScaledObject {
    pub polling_interval: Span,
    pub cooldown: Span,
    pub initial_cooldown: Span,
    /// The size without work, where that is below `min`.
    pub idle: Option<u32>,
    pub fallback: Option<Fallback>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fallback {
    pub failure_threshold: u32,
    pub replicas: u32,
    #[serde(default)]
    pub behavior: FallbackSize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FallbackSize {
    #[default]
    Static,
    CurrentReplicas,
    CurrentReplicasIfHigher,
    CurrentReplicasIfLower,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScaledJob {
    pub polling_interval: Span,
    pub strategy: Strategy,
    pub combine: Combine,
    /// A Job is stopped this long after it was made.
    pub deadline: Option<Span>,
}

/// What a ScaledJob takes off its demand for the Jobs that it has already.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    Default,
    Custom { deduction: i64, running_share: f64 },
    Accurate,
    Eager,
}

/// How a ScaledJob makes one demand of several triggers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Combine {
    #[default]
    Max,
    Min,
    Avg,
    Sum,
}

/// What no manifest says: the controller manager's flags, and the age of a metric when it is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cluster {
    pub period: Span,
    pub tolerance: f64,
    /// For scaling down, where `behavior` gives none.
    pub stabilization: Span,
    pub lag: Span,
}

impl Default for Cluster {
    fn default() -> Self {
        Self { period: Span::secs(15), tolerance: 0.1, stabilization: Span::secs(300), lag: Span::ZERO }
    }
}

impl Default for ScaledObject {
    fn default() -> Self {
        Self {
            polling_interval: Span::secs(30),
            cooldown: Span::secs(300),
            initial_cooldown: Span::ZERO,
            idle: None,
            fallback: None,
        }
    }
}

impl Autoscaler {
    /// KEDA's, unless the manifest says otherwise.
    pub const DEFAULT_MAX: u32 = 100;

    /// The size at which the pool rests without work.
    pub fn least(&self) -> u32 {
        match self.kind {
            Kind::ScaledObject(ScaledObject { idle: Some(idle), .. }) => idle,
            _ => self.min,
        }
    }

    pub fn polling_interval(&self) -> Option<Span> {
        match &self.kind {
            Kind::Hpa => None,
            Kind::ScaledObject(keda) => Some(keda.polling_interval),
            Kind::ScaledJob(keda) => Some(keda.polling_interval),
        }
    }
}
