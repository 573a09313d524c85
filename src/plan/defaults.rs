//! What a plan comes to for a key that it does not state.

use serde_json::{Value, json};

use super::pool::Market;
use super::queue::QueuePlan;
use super::{PlanFile, manifest};
use crate::engine::control::controller::ScaleIn;
use crate::engine::control::kubernetes::autoscaler::Cluster;
use crate::engine::model::Span;
use crate::engine::model::delivery::{Ack, Comeback};

impl PlanFile {
    /// Null for a key that is simply not set, and absent for one that the plan's policy does not have. Times are
    /// text, except those of the policy and the checks, which are seconds.
    pub fn default_of(&self, key: &str) -> Option<Value> {
        let plan = &self.plan;
        let (section, rest) = key.split_once('.').unwrap_or((key, ""));
        let (pool, controller, delivery) = (plan.pool.shared(), &plan.controller, plan.delivery());
        let time = |time: Span| json!(time.to_string());
        let broker = if let QueuePlan::Amqp(queue) | QueuePlan::Http(queue) = &plan.queue { Some(queue) } else { None };
        Some(match (section, rest) {
            ("queue", "type") => json!(plan.queue.kind().to_string()),
            ("queue", "lease") if matches!(plan.queue, QueuePlan::Embedded(_)) => time(delivery.lease?),
            ("queue", "visibility_timeout") if delivery.comeback != Comeback::AtDeath => {
                time(plan.visibility_timeout())
            }
            ("queue", "lease" | "visibility_timeout") => return None,
            ("queue", "kind") if broker.is_some() => json!(broker?.kind),
            ("queue", "heartbeat") => time(broker?.heartbeat()),
            ("queue", "consumer_timeout") => time(broker?.consumer_timeout),
            ("queue", "delivery_limit") => json!(delivery.limit),
            ("pool", "type") => json!(plan.pool.name()),
            ("pool", "slots") => json!(pool.slots),
            ("pool", "boot") => json!(pool.boot),
            ("pool", "market") => json!(if pool.market == Market::Spot { "spot" } else { "on-demand" }),
            ("pool", "max_lifetime") => time(pool.max_lifetime),
            ("pool", "max_nodes") => json!(pool.max_nodes),
            ("pool", "ready_timeout") => time(pool.ready_timeout),
            ("controller", "interval") => time(controller.interval),
            ("controller", "restart_after") => time(controller.restart_after),
            ("controller", "heartbeat") => time(controller.heartbeat),
            ("controller", "missing_after") => time(controller.missing_after),
            ("controller", "scale_in") if delivery.grace.is_none() => {
                json!(if controller.scale_in == Some(ScaleIn::Kill) { "kill" } else { "drain" })
            }
            ("controller", _) if rest.starts_with("policy.") => return self.policy_default(&rest["policy.".len()..]),
            ("worker", "framework") => json!(plan.framework()),
            ("worker", "grace") => json!(delivery.grace.map(time)),
            ("worker", "ack") => json!(if delivery.ack == Ack::Early { "early" } else { "late" }),
            ("worker", "prefetch") => json!(delivery.reserve + u32::from(delivery.ack == Ack::Late)),
            ("job", "retries") => json!(delivery.retries.count),
            ("job", "retry_delay") => time(delivery.retries.delay),
            ("job", "failure_rate") => json!(delivery.retries.failure_rate),
            ("checks", "max_killed_without_fault") if controller.scale_in != Some(ScaleIn::Kill) => json!(0),
            ("checks", check) => json!(plan.checks)[check].take(),
            ("simulation", "launch") => json!(plan.simulation.launch),
            ("simulation", "dispatch") => json!(plan.simulation.dispatch),
            ("simulation", "overhead") => json!(plan.simulation.overhead),
            ("simulation", "redelivery") => json!(plan.simulation.redelivery),
            ("simulation", "shutdown") => json!(plan.simulation.shutdown),
            _ => Value::Null,
        })
    }

    fn policy_default(&self, key: &str) -> Option<Value> {
        let policy = &self.plan.controller.policy;
        if let Some(path) = key.strip_prefix("manifest.") {
            let manifest = manifest::of_policy(&self.document)?;
            let (kind, rest) = path.split_once('.')?;
            let named = manifest.scaler().into_iter().chain(manifest.workload()).find(|object| object.kind() == kind);
            return serde_json::to_value(named.map_or(manifest.scaler()?.at(path), |object| object.at(rest))).ok();
        }
        let keys = policy.keys();
        match key {
            "type" => Some(json!(policy.name())),
            "max" if keys["max"] == u32::MAX => Some(Value::Null),
            "stabilization" if keys.get(key)?.is_null() => Some(json!(Cluster::default().stabilization)),
            _ if key.starts_with("behavior.") => keys.get("stabilization").map(|_| Value::Null),
            _ => keys.get(key.split('.').next()?).cloned(),
        }
    }
}
