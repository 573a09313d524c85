//! Reads KEDA's ScaledObject and ScaledJob.

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::scaling::Scaling;
use super::{Manifest, Object, triggers};
use crate::engine::control::kubernetes::autoscaler::{
    Autoscaler, Combine, Fallback, Kind, ScaledJob, ScaledObject, Strategy, Target,
};
use crate::engine::control::kubernetes::behavior::or_default;
use crate::engine::model::Span;

/// These annotations pause scaling or force it.
const STEERING: &str = "autoscaling.keda.sh/";

// Fields that are never read are keys that change nothing in the scaling.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a section with `triggers:`")]
struct ObjectSpec {
    scale_target_ref: IgnoredAny,
    polling_interval: Option<Span>,
    cooldown_period: Option<Span>,
    initial_cooldown_period: Option<Span>,
    idle_replica_count: Option<u32>,
    min_replica_count: Option<u32>,
    max_replica_count: Option<u32>,
    fallback: Option<Fallback>,
    #[serde(deserialize_with = "or_default")]
    advanced: Advanced,
    triggers: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a section")]
struct Advanced {
    horizontal_pod_autoscaler_config: Option<HpaConfig>,
    restore_to_original_replica_count: IgnoredAny,
    scaling_modifiers: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with `behavior:`")]
struct HpaConfig {
    name: IgnoredAny,
    behavior: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a section with `triggers:`")]
struct JobSpec {
    job_target_ref: IgnoredAny,
    polling_interval: Option<Span>,
    min_replica_count: Option<u32>,
    max_replica_count: Option<u32>,
    #[serde(deserialize_with = "or_default")]
    scaling_strategy: ScalingStrategy,
    triggers: IgnoredAny,
    successful_jobs_history_limit: IgnoredAny,
    failed_jobs_history_limit: IgnoredAny,
    env_source_container_name: IgnoredAny,
    rollout_strategy: IgnoredAny,
    rollout: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a section with `strategy:`")]
struct ScalingStrategy {
    strategy: Option<StrategyName>,
    custom_scaling_queue_length_deduction: Option<i32>,
    custom_scaling_running_job_percentage: Option<f64>,
    multiple_scalers_calculation: Option<Combine>,
    /// A pod is pending while it boots, whichever conditions these name.
    pending_pod_conditions: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum StrategyName {
    Default,
    Custom,
    Accurate,
    Eager,
}

pub(super) fn read_object(object: &Object, manifest: &Manifest) -> Result<Scaling> {
    let (spec, default): (ObjectSpec, _) = (object.read("spec")?, ScaledObject::default());
    let modifiers = "spec.advanced.scalingModifiers";
    if object.at(modifiers).as_mapping().is_some_and(|keys| !keys.is_empty()) {
        return Err(object.not_modelled(modifiers, "a formula over triggers"));
    }
    let (min, max) = (spec.min_replica_count.unwrap_or(0), spec.max_replica_count.unwrap_or(Autoscaler::DEFAULT_MAX));
    object.require(!object.text("spec.scaleTargetRef.name").is_empty(), "spec.scaleTargetRef", "it needs a `name`")?;
    object.require(min.max(1) <= max, "spec.maxReplicaCount", format!("it must be at least {}", min.max(1)))?;
    let is_idle_lower =
        spec.idle_replica_count.is_none_or(|idle| idle < spec.min_replica_count.map_or(0, |min| min.max(1)));
    object.require(is_idle_lower, "spec.idleReplicaCount", "it must be below minReplicaCount")?;
    let keda = ScaledObject {
        polling_interval: polling_interval(object, spec.polling_interval)?,
        cooldown: spec.cooldown_period.unwrap_or(default.cooldown),
        initial_cooldown: spec.initial_cooldown_period.unwrap_or(default.initial_cooldown),
        idle: spec.idle_replica_count,
        fallback: spec.fallback,
    };
    refuse_steering(object)?;
    let hpa = "spec.advanced.horizontalPodAutoscalerConfig";
    Scaling::new(object, Kind::ScaledObject(keda), [min, max], hpa, triggers::read(object, manifest)?)
}

pub(super) fn read_job(object: &Object, manifest: &Manifest) -> Result<Scaling> {
    let spec: JobSpec = object.read("spec")?;
    for path in ["spec.jobTargetRef.parallelism", "spec.jobTargetRef.completions"] {
        if object.read::<Option<u32>>(path)?.is_some_and(|pods| pods != 1) {
            return Err(object.not_modelled(path, "a Job of other than one pod"));
        }
    }
    let written = spec.scaling_strategy;
    let strategy = match (written.strategy, written.custom_scaling_running_job_percentage) {
        (Some(StrategyName::Custom), Some(running_share)) => Strategy::Custom {
            deduction: written.custom_scaling_queue_length_deduction.unwrap_or(0).into(),
            running_share,
        },
        (Some(StrategyName::Accurate), _) => Strategy::Accurate,
        (Some(StrategyName::Eager), _) => Strategy::Eager,
        // KEDA too takes `custom` without a percentage for the default.
        (Some(StrategyName::Default | StrategyName::Custom) | None, _) => Strategy::Default,
    };
    let keda = ScaledJob {
        polling_interval: polling_interval(object, spec.polling_interval)?,
        strategy,
        combine: written.multiple_scalers_calculation.unwrap_or_default(),
        deadline: object.read("spec.jobTargetRef.activeDeadlineSeconds")?,
    };
    refuse_steering(object)?;
    let metrics = triggers::read(object, manifest)?;
    if let Some((_, source)) = metrics.iter().find(|(metric, _)| !matches!(metric.target, Target::AverageValue(_))) {
        return Err(object.error(&source.path, "a ScaledJob takes only a queue's trigger, without `metricType: Value`"));
    }
    // KEDA takes the minimum off a maximum that is given, but not off its default, nor off one that it exceeds.
    let bounds = match (spec.min_replica_count.unwrap_or(0), spec.max_replica_count) {
        (min, None) => [min, min.saturating_add(Autoscaler::DEFAULT_MAX)],
        (min, Some(max)) if min > max => [max, max.saturating_mul(2)],
        (min, Some(max)) => [min, max],
    };
    Scaling::new(object, Kind::ScaledJob(keda), bounds, "spec", metrics)
}

fn polling_interval(object: &Object, written: Option<Span>) -> Result<Span> {
    let interval = written.unwrap_or(ScaledObject::default().polling_interval);
    object.require(interval >= Span::secs(1), "spec.pollingInterval", "it must be at least 1").map(|()| interval)
}

fn refuse_steering(object: &Object) -> Result<()> {
    let annotations = object.at("metadata.annotations").as_mapping().into_iter().flatten();
    let mut set =
        annotations.filter(|(_, value)| **value != "false" && **value != false).filter_map(|(key, _)| key.as_str());
    match set.find(|key| key.starts_with(STEERING)) {
        Some(key) => Err(object.not_modelled("metadata.annotations", key)),
        None => Ok(()),
    }
}
