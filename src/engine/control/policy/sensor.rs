//! EPU's sensor engine: fixed steps up or down when a mean metric crosses a threshold, then a cooldown.
//!
//! Unlike EPU's engine, it keeps `min` during a cooldown, starts a cooldown only when the size changes, and scales an
//! empty pool up when jobs wait.

use serde::{Deserialize, Serialize};

use super::situation::Metric;
use super::{Decision, Flaw, Policy, Situation, Wake, require, require_amount};
use crate::engine::model::scaling::{Limit, Restraint};
use crate::engine::model::{Span, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sensor {
    pub min: u32,
    pub max: u32,
    metric: Metric,
    scale_up_threshold: f64,
    scale_up_by: u32,
    scale_down_threshold: f64,
    scale_down_by: u32,
    cooldown: Span,
}

pub struct SensorPolicy {
    plan: Sensor,
    cooling_until: Time,
    restraint: Option<Restraint>,
}

impl Default for Sensor {
    fn default() -> Self {
        Self {
            min: 1,
            max: u32::MAX,
            metric: Metric::Utilization,
            scale_up_threshold: 80.0,
            scale_up_by: 1,
            scale_down_threshold: 20.0,
            scale_down_by: 1,
            cooldown: Span::secs(60),
        }
    }
}

impl Sensor {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        let in_order = self.scale_down_threshold <= self.scale_up_threshold;
        let crossed = format!("it is above scale_up_threshold, {}; lower it", self.scale_up_threshold);
        require_amount("scale_up_threshold", self.scale_up_threshold)
            .or(require_amount("scale_down_threshold", self.scale_down_threshold))
            .or(require(in_order, "scale_down_threshold", &crossed))
    }

    pub(super) fn start(&self) -> SensorPolicy {
        SensorPolicy { plan: self.clone(), cooling_until: Time(i64::MIN), restraint: None }
    }
}

impl Policy for SensorPolicy {
    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake) {
        let (plan, size) = (&self.plan, situation.size());
        let held = size.clamp(plan.min, plan.max);
        let mean = situation.total(plan.metric) / f64::from(size.max(1));
        let wanted = match mean {
            // An empty pool has no sensor to ask.
            _ if size == 0 && situation.waiting > 0 => plan.scale_up_by,
            mean if mean > plan.scale_up_threshold => size.saturating_add(plan.scale_up_by),
            mean if mean < plan.scale_down_threshold => size.saturating_sub(plan.scale_down_by),
            _ => size,
        };
        self.restraint = Restraint::of_bounds(wanted, plan.min, plan.max);
        let wanted = wanted.clamp(plan.min, plan.max);
        if wanted == held {
            return (Decision::Size(held), Wake::ON_LOAD);
        }
        if situation.now < self.cooling_until {
            self.restraint = Some(Restraint { wanted, limit: Limit::Cooldown });
            return (Decision::Size(held), Wake { at: self.cooling_until, on_load: true });
        }
        self.cooling_until = situation.now + plan.cooldown;
        (Decision::Size(wanted), Wake { at: situation.now, on_load: false })
    }

    fn restraint(&self, _: &Situation<'_>) -> Option<Restraint> {
        self.restraint
    }
}
