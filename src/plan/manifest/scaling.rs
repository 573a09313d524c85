//! An autoscaler as its manifest gives it, with what is known of where each metric comes from.

use anyhow::Result;
use serde_yaml::Value;

use super::Object;
use crate::engine::control::kubernetes::autoscaler::{Autoscaler, Kind, MetricSpec, Target};
use crate::engine::control::kubernetes::behavior::Behavior;
use crate::engine::control::kubernetes::quantity::Quantity;
use crate::engine::control::policy::Counts;
use crate::engine::model::wording::suggestion;

pub struct Scaling {
    pub autoscaler: Autoscaler,
    /// For each of its metrics.
    pub sources: Vec<Source>,
}

#[derive(Clone)]
pub struct Source {
    /// Where the metric is in the autoscaler's object.
    pub path: String,
    /// Metrics with one name and one series are the same.
    pub series: Value,
    /// Other names for it, which hold unless another metric has them too.
    pub aliases: Vec<String>,
    /// Or else why the manifest does not tell.
    pub counts: Result<Counts, String>,
    /// That a trigger watches.
    pub queue: Option<String>,
    /// Of the CPU or memory that a `Utilization` is a share of, for one pod.
    pub request: Option<f64>,
}

impl Source {
    pub(super) fn new(path: &str, series: Value, counts: Result<Counts, String>) -> Self {
        Self { path: path.to_owned(), series, aliases: Vec::new(), counts, queue: None, request: None }
    }

    /// `cpu` or `memory`, of one container or of all.
    pub(super) fn resource(path: &str, name: &str, container: Option<&str>, workload: Option<&Object>) -> Self {
        let containers = workload.map_or(&[][..], Object::containers).iter();
        let request = |of: &Value| {
            let amount = |kind: &str| serde_yaml::from_value::<Quantity>(of["resources"][kind][name].clone()).ok();
            amount("requests").or_else(|| amount("limits")).map(|amount| amount.0)
        };
        let total: Option<f64> =
            containers.filter(|of| container.is_none_or(|name| of["name"] == name)).map(request).sum();
        let unknown = Err(format!("a pod's {name} is not modelled"));
        Self {
            request: total.filter(|&total| total > 0.0),
            ..Self::new(path, container.unwrap_or_default().into(), unknown)
        }
    }
}

pub(super) fn metric(name: &str, target: Target) -> MetricSpec {
    MetricSpec { name: name.to_owned(), target, activation: None, is_cached: false }
}

impl Scaling {
    /// `behavior` is the path of the section that holds that key.
    pub(super) fn new(
        object: &Object,
        kind: Kind,
        [min, max]: [u32; 2],
        behavior: &str,
        metrics: Vec<(MetricSpec, Source)>,
    ) -> Result<Self> {
        let rules: Option<Behavior> = object.read(&format!("{behavior}.behavior"))?;
        if let Some((key, cause)) = rules.as_ref().and_then(Behavior::flaw) {
            return Err(object.error(&format!("{behavior}.{key}"), cause));
        }
        let has_namesake = |(metric, source): &(MetricSpec, Source)| {
            metrics.iter().any(|(other, its)| other.name == metric.name && its.series != source.series)
        };
        let tell_apart = |(entry, number): (&(MetricSpec, Source), u32)| match entry.clone() {
            (metric, source) if has_namesake(entry) => {
                (MetricSpec { name: format!("{}-{number}", metric.name), ..metric }, source)
            }
            alone => alone,
        };
        let (metrics, sources) = metrics.iter().zip(1..).map(tell_apart).unzip();
        Ok(Self {
            autoscaler: Autoscaler { min, max, metrics, behavior: rules.map(Behavior::with_defaults), kind },
            sources,
        })
    }

    /// The places of the metrics that a user means by `name`.
    pub fn find(&self, name: &str) -> Result<Vec<usize>, String> {
        let (metrics, all) = (&self.autoscaler.metrics, 0..self.sources.len());
        let named: Vec<usize> = all.clone().filter(|&place| metrics[place].name == name).collect();
        let called: Vec<usize> =
            all.filter(|&place| self.sources[place].aliases.iter().any(|alias| alias == name)).collect();
        if !named.is_empty() {
            return Ok(named);
        }
        if called.len() == 1 {
            return Ok(called);
        }
        let mut names: Vec<&str> = metrics.iter().map(|metric| metric.name.as_str()).collect();
        names.dedup();
        Err(format!(
            "the autoscaler has no metric `{name}`, only `{}`{}",
            names.join("`, `"),
            suggestion(name, names.clone())
        ))
    }
}
