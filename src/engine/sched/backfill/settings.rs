//! Which scheduler gives out the nodes, and how.

use serde::{Deserialize, Serialize};

use super::order::Order;
use crate::engine::model::cluster::Unit;

pub const DEFAULT_BATCH_SIZE: usize = 100;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Scheduler {
    /// First come, first served
    Fcfs,
    /// Backfilling that never delays the first job of the queue
    Easy,
    /// Backfilling that never delays any job
    Conservative,
    /// Books jobs in batches and never moves a booking
    Reservation,
    /// The same, and tries jobs in holes shorter than their request
    Speculative,
    /// Starts whatever fits, and holds nothing for a blocked job
    Greedy,
}

/// How `fcfs`, `easy` and `conservative` take events that fall on one instant.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Simultaneous {
    /// Arrivals, then ends, with a scheduling pass after each, as pyss does
    #[default]
    PerEvent,
    /// All ends, then all arrivals, then one pass
    #[serde(rename = "per-instant")]
    #[strum(to_string = "per-instant")]
    AllAtOnce,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub scheduler: Scheduler,
    pub nodes: u32,
    pub order: Order,
    pub simultaneous: Simultaneous,
    /// How many queued jobs `reservation` and `speculative` consider at a time.
    pub batch_size: usize,
    /// What a killed job multiplies its request by, once its own list has run out.
    pub resubmit_factor: Option<f64>,
}

impl Scheduler {
    pub fn is_classic(self) -> bool {
        matches!(self, Self::Fcfs | Self::Easy | Self::Conservative)
    }

    pub fn plans_batches(self) -> bool {
        matches!(self, Self::Reservation | Self::Speculative)
    }

    pub fn default_order(self) -> Order {
        if self.is_classic() { Order::Arrival } else { Order::LargestArea }
    }
}

impl Settings {
    pub fn label(&self, unit: Unit) -> String {
        let parts = [
            Some(format!("{} scheduler, {}, {} order", self.scheduler, unit.count(self.nodes), self.order)),
            self.scheduler.plans_batches().then(|| format!("batches of {}", self.batch_size)),
            (self.simultaneous == Simultaneous::AllAtOnce).then(|| "one pass per instant".into()),
            self.resubmit_factor.map(|factor| format!("resubmit factor {factor}")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }
}
