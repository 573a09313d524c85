//! Why a Deployment's size changed.

use crate::engine::model::scaling::Restraint;
use crate::engine::model::{Span, scaling};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// The HPA found the size outside its bounds.
    OutOfBounds,
    Metric {
        /// Of the metric that asked for most.
        index: usize,
        value: f64,
        demand: u32,
        /// The demand that a stabilization window put in its place, or else the same.
        goal: u32,
        limit: Option<Limit>,
    },
    /// KEDA found this trigger active.
    Activated(usize),
    /// KEDA found none active, and last did this long ago.
    Idle(Option<Span>),
    /// Someone else set it.
    ByHand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Minimum,
    Maximum,
    /// Of an HPA without `behavior`.
    Doubling,
    ScaleUpPolicy,
    ScaleDownPolicy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    pub from: u32,
    pub to: u32,
    pub reason: Reason,
}

impl Reason {
    /// What kept a sync that came to `size` from what its metrics asked for.
    pub fn restraint(self, size: u32) -> Option<Restraint> {
        let Self::Metric { demand, goal, limit, .. } = self else { return None };
        let limit = match limit.filter(|_| goal.cmp(&size) == demand.cmp(&size)) {
            Some(Limit::Minimum) => scaling::Limit::Minimum,
            Some(Limit::Maximum) => scaling::Limit::Maximum,
            Some(Limit::Doubling | Limit::ScaleUpPolicy | Limit::ScaleDownPolicy) => scaling::Limit::Rate,
            None => scaling::Limit::Stabilization,
        };
        (demand != size).then_some(Restraint { wanted: demand, limit })
    }
}
