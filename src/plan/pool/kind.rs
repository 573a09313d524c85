//! What the plan of every type of pool has.

use serde::{Deserialize, Serialize};

use super::capabilities::Capabilities;
use crate::engine::model::Span;
use crate::engine::model::distribution::Distribution;
use crate::plan::Flaw;
use crate::plan::machines::{BinaryPlan, SshPlan};

/// What a type of pool says of itself, before anything is opened.
pub trait PoolKind {
    fn capabilities(&self) -> Capabilities;

    /// Where its workers would run, in words for a dry run.
    fn machines(&self) -> String;

    /// What it would make or change beside its workers, for a dry run.
    fn touches(&self) -> Vec<Touch> {
        Vec::new()
    }

    /// How many workers its machines have room for, if that is known.
    fn room(&self) -> Option<u32> {
        None
    }

    /// How other machines are reached, and how they get the binary.
    fn access(&self) -> (SshPlan, BinaryPlan) {
        Default::default()
    }

    fn flaw(&self) -> Option<Flaw> {
        None
    }

    /// What a simulation can do without. `section` is the plan's name for these keys.
    fn live_flaw(&self, _section: &str) -> Option<Flaw> {
        None
    }
}

#[derive(Serialize)]
pub struct Touch {
    pub kind: String,
    pub name: String,
    pub action: &'static str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Market {
    #[default]
    OnDemand,
    Spot,
}

/// The keys that every type of pool has.
#[derive(Clone, Debug)]
pub struct Shared {
    pub slots: u32,
    /// Added start-up time, for local and simulated workers.
    pub boot: Distribution,
    pub price_per_hour: Option<f64>,
    pub market: Market,
    /// Real time from the launch.
    pub max_lifetime: Span,
    pub max_nodes: u32,
    /// Real time in which a new machine's worker must report.
    pub ready_timeout: Span,
}

/// Declares a type of pool with its own keys and the shared ones. `#[serde(flatten)]` would let unknown keys through.
macro_rules! pool_plan {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            slots: Option<u32>,
            boot: $crate::engine::model::distribution::Distribution,
            price_per_hour: Option<f64>,
            pub market: $crate::plan::pool::Market,
            max_lifetime: Option<$crate::engine::model::Span>,
            max_nodes: Option<u32>,
            ready_timeout: Option<$crate::engine::model::Span>,
            $($fields)*
        }

        impl $name {
            pub fn shared(&self) -> $crate::plan::pool::Shared {
                $crate::plan::pool::Shared {
                    slots: self.slots.unwrap_or(1),
                    boot: self.boot.clone(),
                    price_per_hour: self.price_per_hour,
                    market: self.market,
                    max_lifetime: self.max_lifetime.unwrap_or($crate::engine::model::Span::secs(12 * 3600)),
                    max_nodes: self.max_nodes.unwrap_or(200),
                    ready_timeout: self.ready_timeout.unwrap_or($crate::engine::model::Span::secs(600)),
                }
            }
        }
    };
}
pub(super) use pool_plan;
