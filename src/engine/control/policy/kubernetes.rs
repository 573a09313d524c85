//! The keys of the `kubernetes` policy, which takes its autoscaler from a manifest.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::pods::{Counts, Model};
use super::{Flaw, require_amount, require_length};
use crate::engine::control::kubernetes::autoscaler::Cluster;
use crate::engine::model::Span;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kubernetes {
    /// The plan reads it, and fills `model` and `notes`.
    #[serde(rename = "manifest")]
    _manifest: IgnoredAny,
    /// Of the autoscaler or its Deployment, where the manifest has several.
    pub name: Option<String>,
    pub metrics: BTreeMap<String, Counts>,
    period: Option<Span>,
    tolerance: Option<f64>,
    default_stabilization: Option<Span>,
    lag: Span,
    #[serde(skip)]
    pub model: Option<Model>,
    /// Those that its triggers watch.
    #[serde(skip)]
    pub queues: Vec<String>,
    /// What the model leaves out of this manifest.
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Kubernetes {
    pub fn cluster(&self) -> Cluster {
        let default = Cluster::default();
        Cluster {
            period: self.period.unwrap_or(default.period),
            tolerance: self.tolerance.unwrap_or(default.tolerance),
            stabilization: self.default_stabilization.unwrap_or(default.stabilization),
            lag: self.lag,
        }
    }

    pub(super) fn flaw(&self) -> Option<Flaw> {
        require_length("period", self.cluster().period).or(require_amount("tolerance", self.cluster().tolerance))
    }
}
