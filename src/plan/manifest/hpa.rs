//! Reads a HorizontalPodAutoscaler.

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_yaml::Value;

use super::Object;
use super::scaling::{Scaling, Source, metric};
use crate::engine::control::kubernetes::autoscaler::{Kind, MetricSpec, Target};
use crate::engine::control::kubernetes::quantity::Quantity;

/// For an HPA that names no metric.
const DEFAULT_CPU_PERCENT: u32 = 80;
/// Where `autoscaling/v1` keeps what it has no keys for.
const HIDDEN: [&str; 2] = ["autoscaling.alpha.kubernetes.io/metrics", "autoscaling.alpha.kubernetes.io/behavior"];

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a section with `scaleTargetRef:` and `maxReplicas:`"
)]
struct Spec {
    #[serde(rename = "scaleTargetRef")]
    _target: IgnoredAny,
    min_replicas: Option<u32>,
    max_replicas: u32,
    metrics: Option<Vec<Metric>>,
    behavior: Option<IgnoredAny>,
    #[serde(rename = "targetCPUUtilizationPercentage")]
    cpu_percent: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a metric, with `type:`")]
struct Metric {
    #[serde(rename = "type")]
    kind: MetricKind,
    external: Option<Measure>,
    object: Option<Measure>,
    pods: Option<Measure>,
    resource: Option<Measure>,
    container_resource: Option<Measure>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
enum MetricKind {
    External,
    Object,
    Pods,
    Resource,
    ContainerResource,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a section with `target:`")]
struct Measure {
    target: Amount,
    metric: Option<Identifier>,
    #[serde(default)]
    described_object: Value,
    name: Option<String>,
    container: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section with `name:`")]
struct Identifier {
    name: String,
    #[serde(default)]
    selector: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a section with `type:` and an amount")]
struct Amount {
    #[serde(rename = "type")]
    kind: TargetKind,
    value: Option<Quantity>,
    average_value: Option<Quantity>,
    average_utilization: Option<u32>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub(super) enum TargetKind {
    Value,
    AverageValue,
    Utilization,
}

pub(super) fn read(object: &Object, workload: Option<&Object>) -> Result<Scaling> {
    let is_v1 = match object.text("apiVersion") {
        "autoscaling/v2" | "autoscaling/v2beta2" => false,
        "autoscaling/v1" if HIDDEN.iter().all(|key| object.at("metadata.annotations")[key].is_null()) => true,
        other => {
            let fix = "write autoscaling/v2, or get it with `kubectl get hpa.v2.autoscaling`";
            return Err(object.error("apiVersion", format!("this HPA cannot be read as `{other}`; {fix}")));
        }
    };
    let spec: Spec = object.read("spec")?;
    let (min, max) = (spec.min_replicas.unwrap_or(1), spec.max_replicas);
    let is_mixed = if is_v1 { spec.metrics.is_some() || spec.behavior.is_some() } else { spec.cpu_percent.is_some() };
    object.require(
        !is_mixed,
        "apiVersion",
        "`metrics` and `behavior` are for v2, and targetCPUUtilizationPercentage for v1",
    )?;
    object.require(min > 0, "spec.minReplicas", "an HPA that scales to 0 (HPAScaleToZero) is not modelled")?;
    object.require(min <= max, "spec.maxReplicas", format!("it is below minReplicas, {min}"))?;
    object.require(spec.cpu_percent != Some(0), "spec.targetCPUUtilizationPercentage", "it must be above 0")?;
    let listed = spec.metrics.into_iter().flatten().enumerate();
    let mut metrics = listed.map(|(index, metric)| metric.read(object, index, workload)).collect::<Result<Vec<_>>>()?;
    if metrics.is_empty() {
        let target = Target::Utilization(spec.cpu_percent.unwrap_or(DEFAULT_CPU_PERCENT).into());
        metrics.push((metric("cpu", target), Source::resource("spec", "cpu", None, workload)));
    }
    Scaling::new(object, Kind::Hpa, [min, max], "spec", metrics)
}

impl Metric {
    fn read(self, object: &Object, index: usize, workload: Option<&Object>) -> Result<(MetricSpec, Source)> {
        let (key, measure) = match self.kind {
            MetricKind::External => ("external", self.external),
            MetricKind::Object => ("object", self.object),
            MetricKind::Pods => ("pods", self.pods),
            MetricKind::Resource => ("resource", self.resource),
            MetricKind::ContainerResource => ("containerResource", self.container_resource),
        };
        let path = format!("spec.metrics.{index}.{key}");
        let measure = measure.ok_or_else(|| object.error(&path, "a metric of this type needs this section"))?;
        let target = measure.target.read(self.kind).map_err(|cause| object.error(&format!("{path}.target"), cause))?;
        let is_resource = matches!(self.kind, MetricKind::Resource | MetricKind::ContainerResource);
        match (measure.metric, measure.name) {
            (None, Some(name)) if is_resource => {
                Ok((metric(&name, target), Source::resource(&path, &name, measure.container.as_deref(), workload)))
            }
            (Some(Identifier { name, selector }), None) if !is_resource => {
                let unknown = Err(format!(
                    "the manifest does not say what the metric `{name}` counts (`waiting` is the queue alone, and `jobs` \
                     adds those that run)"
                ));
                Ok((
                    metric(&name, target),
                    Source::new(&path, vec![selector, measure.described_object].into(), unknown),
                ))
            }
            _ => Err(object.error(&path, if is_resource { "it needs `name`" } else { "it needs `metric.name`" })),
        }
    }
}

impl Amount {
    fn read(&self, of: MetricKind) -> Result<Target, String> {
        let is_of_pods = !matches!(of, MetricKind::External | MetricKind::Object);
        let (value, average) = (self.value.map(Quantity::milli), self.average_value.map(Quantity::milli));
        let (key, amount, target): (_, _, fn(f64) -> Target) = match self.kind {
            TargetKind::Value if !is_of_pods => ("value", value, Target::Value),
            TargetKind::AverageValue if is_of_pods => ("averageValue", average, Target::EachPod),
            TargetKind::AverageValue => ("averageValue", average, Target::AverageValue),
            TargetKind::Utilization if is_of_pods && of != MetricKind::Pods => {
                ("averageUtilization", self.average_utilization.map(f64::from), Target::Utilization)
            }
            TargetKind::Value | TargetKind::Utilization => {
                return Err("this metric cannot have that type of target".into());
            }
        };
        // The API server writes `value: "0"` beside an Object's averageValue.
        let amounts = [value, average, self.average_utilization.map(f64::from)].into_iter().flatten();
        match amount.filter(|&amount| amount > 0.0) {
            Some(amount) if amounts.filter(|&amount| amount != 0.0).count() == 1 => Ok(target(amount)),
            _ => Err(format!("this type of target needs `{key}` above 0, and no other amount")),
        }
    }
}
