//! Everything that decides a simulation, as plain values.

use crate::engine::control::controller::Rules;
use crate::engine::control::policy::Policy;
use crate::engine::model::delivery::{Delivery, Reasons};
use crate::engine::model::distribution::Distribution;
use crate::engine::model::{Span, Time};
use crate::engine::workload::Workload;

pub struct Scenario<'a> {
    pub workload: &'a Workload,
    pub seed: u64,
    pub deadline: Time,
    pub rules: Rules,
    /// Called for each controller that starts.
    pub policy: Box<dyn Fn() -> Option<Box<dyn Policy>> + 'a>,
    /// The workers that must be ready before second 0.
    pub initial_size: u32,
    pub restart_after: Span,
    pub max_lifetime: Span,
    pub delivery: Delivery,
    pub reasons: Reasons,
    pub delays: Delays<Distribution>,
    /// Each service that has a machine of its own, with its price.
    pub services: Vec<(String, Option<f64>)>,
    /// What a reader of the results should know of how the scenario was made.
    pub notices: Vec<String>,
}

/// The plan's `simulation` section says what each is.
pub struct Delays<T> {
    pub launch: T,
    pub boot: T,
    pub dispatch: T,
    pub overhead: T,
    pub redelivery: T,
    pub shutdown: T,
}
