//! What each of KEDA's triggers counts, and what it aims for.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_yaml::Value;

use super::hpa::TargetKind;
use super::scaling::{Source, metric};
use super::{Manifest, Object};
use crate::engine::control::kubernetes::autoscaler::{MetricSpec, Target};
use crate::engine::control::kubernetes::quantity::Quantity;
use crate::engine::control::policy::Counts;
use crate::engine::model::wording::suggestion;

/// Keys that only say how to reach the broker. Each may end in `FromEnv`.
const CONNECTION: &str = "host hosts port ports address addresses username password unsafeSsl enableTLS timeout \
                          vhostName pageSize databaseIndex sentinelUsername sentinelPassword sentinelMaster awsRegion \
                          awsEndpoint identityOwner awsAccessKeyID awsSecretAccessKey awsSessionToken metricName";
const DEFAULT_TARGET: f64 = 5.0;
const DEFAULT_RABBITMQ_TARGET: f64 = 20.0;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a trigger, with `type:` and `metadata:`")]
struct Written {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    metric_type: Option<TargetKind>,
    use_cached_metrics: Option<bool>,
    metadata: BTreeMap<String, IgnoredAny>,
    #[serde(default)]
    authentication_ref: Value,
}

struct Trigger<'a> {
    written: Written,
    object: &'a Object,
    manifest: &'a Manifest,
    path: String,
}

struct Watch {
    queue: Option<String>,
    counts: Result<Counts, String>,
    target: f64,
    activation: Option<f64>,
}

pub(super) fn read(object: &Object, manifest: &Manifest) -> Result<Vec<(MetricSpec, Source)>> {
    let triggers = object.read::<Option<Vec<Written>>>("spec.triggers")?.unwrap_or_default();
    object.require(!triggers.is_empty(), "spec.triggers", "it needs at least one")?;
    let read =
        |(index, written)| Trigger { written, object, manifest, path: format!("spec.triggers.{index}") }.read(index);
    triggers.into_iter().enumerate().map(read).collect()
}

impl Trigger<'_> {
    fn read(&self, index: usize) -> Result<(MetricSpec, Source)> {
        let Written { kind, name, metric_type, use_cached_metrics, .. } = &self.written;
        let Watch { queue, counts, target, activation } = match kind.as_str() {
            "rabbitmq" => self.rabbitmq()?,
            "redis" | "redis-cluster" | "redis-sentinel" => self.redis_list()?,
            "redis-streams" | "redis-cluster-streams" | "redis-sentinel-streams" => self.redis_stream()?,
            "aws-sqs-queue" => self.sqs()?,
            "cpu" | "memory" => return self.resource(),
            other => {
                return Err(self.object.not_modelled(&format!("{}.type", self.path), format!("the `{other}` trigger")));
            }
        };
        let milli = (target * 1e3).trunc();
        self.object.require(milli >= 1.0 && milli.is_finite(), &self.key(""), "its target must be 0.001 or more")?;
        let target = match metric_type {
            Some(TargetKind::Value) => Target::Value(milli),
            Some(TargetKind::AverageValue) | None => Target::AverageValue(milli),
            Some(TargetKind::Utilization) => return Err(self.object.error(&self.path, "a queue has no Utilization")),
        };
        let aliases: Vec<String> = [name.clone(), queue.clone(), Some(kind.clone())].into_iter().flatten().collect();
        let (activation, is_cached) = (Some(activation.unwrap_or(0.0)), use_cached_metrics.unwrap_or(false));
        let spec = MetricSpec { activation, is_cached, ..metric(&aliases[0], target) };
        let series = if queue.is_some() { format!("{queue:?} {counts:?}").into() } else { index.into() };
        Ok((spec, Source { aliases, queue, ..Source::new(&self.path, series, counts) }))
    }

    fn rabbitmq(&self) -> Result<Watch> {
        self.allow(
            "queueName mode value queueLength activationValue protocol excludeUnacknowledged useRegex operation",
        )?;
        if self.get("useRegex")? == Some(true) {
            return Err(self.object.not_modelled(&self.key("useRegex"), "a pattern over several queues"));
        }
        let target = match (self.get::<String>("mode")?.as_deref(), self.get("value")?, self.get("queueLength")?) {
            (None, None, length) => length.unwrap_or(DEFAULT_RABBITMQ_TARGET),
            (Some("QueueLength"), Some(value), None) => value,
            (Some("QueueLength") | None, ..) => {
                return Err(self.object.error(&self.key(""), "give `mode` and `value`, or `queueLength`"));
            }
            (Some(other), ..) => {
                return Err(self.object.not_modelled(&self.key("mode"), format!("the mode `{other}`")));
            }
        };
        let counts = match (self.protocol().as_deref(), self.get("excludeUnacknowledged")? == Some(true)) {
            (Some("amqp" | "amqps"), true) => {
                return Err(self.object.error(&self.key("excludeUnacknowledged"), "KEDA takes this only over HTTP"));
            }
            (Some("amqp" | "amqps"), false) | (Some("http" | "https") | None, true) => Ok(Counts::Waiting),
            (Some("http" | "https"), false) => Ok(Counts::Jobs),
            (Some(_), _) => return Err(self.object.error(&self.key("protocol"), "KEDA takes amqp, http or auto")),
            (None, false) => {
                Err("KEDA counts `waiting` over AMQP and `jobs` over HTTP, and the manifest shows neither \
                                  the trigger's `protocol` nor its host"
                    .to_owned())
            }
        };
        Ok(Watch { queue: self.get("queueName")?, counts, target, activation: self.get("activationValue")? })
    }

    /// As it is stated, or else the scheme of the host, wherever in the manifest that is.
    fn protocol(&self) -> Option<String> {
        let stated = self.setting("protocol").filter(|protocol| protocol != "auto");
        let scheme =
            || Some(self.setting("host")?.split_once("://")?.0.trim().to_owned()).filter(|it| !it.contains('$'));
        let names_amqp = self.object.text(&self.key("hostFromEnv")).to_uppercase().ends_with("AMQP_URL");
        stated.or_else(scheme).or(names_amqp.then(|| "amqp".to_owned()))
    }

    fn setting(&self, key: &str) -> Option<String> {
        let find = |kinds: &[&str], name: &Value| {
            self.manifest
                .objects
                .iter()
                .find(|other| kinds.contains(&other.kind()) && other.at("metadata.name") == name)
        };
        let secret = |reference: &Value| {
            let (secret, key) = (find(&["Secret"], &reference["name"])?, reference["key"].as_str()?);
            let decoded = || String::from_utf8(BASE64_STANDARD.decode(secret.at("data")[key].as_str()?).ok()?).ok();
            secret.at("stringData")[key].as_str().map(str::to_owned).or_else(decoded)
        };
        let from_authentication = || {
            let kinds = ["TriggerAuthentication", "ClusterTriggerAuthentication"];
            let references = find(&kinds, &self.written.authentication_ref["name"])?.items("spec.secretTargetRef");
            secret(references.iter().find(|reference| reference["parameter"] == key)?)
        };
        let from_environment = || {
            let name = self.object.at(&self.key(&format!("{key}FromEnv"))).as_str()?;
            let lists =
                self.manifest.workload()?.containers().iter().filter_map(|container| container["env"].as_sequence());
            let variable = lists.flatten().find(|variable| variable["name"] == name)?;
            variable["value"].as_str().map(str::to_owned).or_else(|| secret(&variable["valueFrom"]["secretKeyRef"]))
        };
        self.object
            .at(&self.key(key))
            .as_str()
            .map(str::to_owned)
            .or_else(from_authentication)
            .or_else(from_environment)
    }

    fn redis_list(&self) -> Result<Watch> {
        self.allow("listName listLength activationListLength")?;
        let (target, activation) =
            (self.whole("listLength")?.unwrap_or(DEFAULT_TARGET), self.whole("activationListLength")?);
        Ok(Watch { queue: self.get("listName")?, counts: Ok(Counts::Waiting), target, activation })
    }

    fn redis_stream(&self) -> Result<Watch> {
        self.allow("stream consumerGroup streamLength pendingEntriesCount lagCount activationLagCount")?;
        let has_group = self.get::<String>("consumerGroup")?.is_some_and(|group| !group.is_empty());
        let (counts, target) = match self.whole("lagCount")?.filter(|&lag| lag > 0.0) {
            // The stream's length, from which workers must then delete what they have done.
            _ if !has_group => (Counts::Jobs, self.whole("streamLength")?),
            None => (Counts::Unacknowledged, self.whole("pendingEntriesCount")?),
            lag => (Counts::Waiting, lag),
        };
        let (target, activation) = (target.unwrap_or(DEFAULT_TARGET), self.whole("activationLagCount")?);
        Ok(Watch { queue: self.get("stream")?, counts: Ok(counts), target, activation })
    }

    fn sqs(&self) -> Result<Watch> {
        // No job is ever sent with a delay, so scaleOnDelayed adds nothing.
        self.allow("queueURL queueURLFromEnv queueLength activationQueueLength scaleOnInFlight scaleOnDelayed")?;
        let counts = if self.get("scaleOnInFlight")? == Some(false) { Counts::Waiting } else { Counts::Jobs };
        let queue = self.get::<String>("queueURL")?.and_then(|url| Some(url.rsplit('/').next()?.to_owned()));
        let (target, activation) =
            (self.whole("queueLength")?.unwrap_or(DEFAULT_TARGET), self.whole("activationQueueLength")?);
        Ok(Watch { queue, counts: Ok(counts), target, activation })
    }

    fn resource(&self) -> Result<(MetricSpec, Source)> {
        self.allow("value type containerName")?;
        let amount = self.get::<Quantity>("value")?.filter(|amount| amount.0 > 0.0);
        let target = match (self.written.metric_type.or(self.get("type")?), amount) {
            (Some(TargetKind::Utilization), Some(percent)) => Target::Utilization(percent.0),
            (Some(TargetKind::AverageValue), Some(amount)) => Target::EachPod(amount.milli()),
            _ => {
                return Err(self
                    .object
                    .error(&self.path, "it needs a `value` above 0, and a metricType of Utilization or AverageValue"));
            }
        };
        let (kind, container) = (&self.written.kind, self.get::<String>("containerName")?);
        Ok((metric(kind, target), Source::resource(&self.path, kind, container.as_deref(), self.manifest.workload())))
    }

    fn key(&self, key: &str) -> String {
        format!("{}.metadata.{key}", self.path)
    }

    /// To KEDA, an empty text is no value.
    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        if *self.object.at(&self.key(key)) == "" { Ok(None) } else { self.object.read(&self.key(key)) }
    }

    fn whole(&self, key: &str) -> Result<Option<f64>> {
        Ok(self.get::<u32>(key)?.map(f64::from))
    }

    /// Any other key may be one that changes the count.
    fn allow(&self, own: &str) -> Result<()> {
        let connects = |key: &str| CONNECTION.split(' ').any(|known| known == key.trim_end_matches("FromEnv"));
        match self.written.metadata.keys().find(|key| !connects(key) && own.split(' ').all(|known| known != *key)) {
            Some(key) => {
                let hint = suggestion(key, own.split(' ').chain(CONNECTION.split(' ')));
                Err(self.object.error(&self.key(key), format!("this key is unknown, or is not modelled{hint}")))
            }
            None => Ok(()),
        }
    }
}
