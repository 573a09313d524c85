//! The plan's `pool` section.

use serde::Deserialize;

use super::Flaw;
use super::machines::{BinaryPlan, Ec2Plan, HostsPlan, Market, SshPlan};
use crate::engine::model::Span;
use crate::engine::model::distribution::Distribution;
use crate::engine::model::run::Price;

/// EC2 bills by the second, but for no less than this.
const EC2_BILLING_MINIMUM: Span = Span::secs(60);
/// EC2 does not bill a spot instance that it interrupts within this time.
const EC2_SPOT_TRIAL: Span = Span::secs(3600);

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PoolPlan {
    Local(LocalPlan),
    Hosts(Box<HostsPlan>),
    Ec2(Box<Ec2Plan>),
    External(ExternalPlan),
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
            pub market: $crate::plan::machines::Market,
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

pool_plan! {
    /// Worker processes on this machine.
    pub struct LocalPlan {}
}

pool_plan! {
    /// Workers that someone else starts and stops.
    pub struct ExternalPlan {
        /// A shell command that prints the workers' names, oldest first.
        pub list: Option<String>,
        /// A shell command that kills the worker named `$1`.
        pub kill: Option<String>,
    }
}

impl Default for PoolPlan {
    fn default() -> Self {
        Self::Local(LocalPlan::default())
    }
}

impl PoolPlan {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Local(_) => "local",
            Self::Hosts(_) => "hosts",
            Self::Ec2(_) => "ec2",
            Self::External(_) => "external",
        }
    }

    pub fn shared(&self) -> Shared {
        match self {
            Self::Local(pool) => pool.shared(),
            Self::Hosts(pool) => pool.shared(),
            Self::Ec2(pool) => pool.shared(),
            Self::External(pool) => pool.shared(),
        }
    }

    pub fn price(&self) -> Option<Price> {
        let Shared { price_per_hour, market, .. } = self.shared();
        let is_spot = market == Market::Spot;
        Some(Price {
            per_hour: price_per_hour?,
            minimum: if is_spot || matches!(self, Self::Ec2(_)) { EC2_BILLING_MINIMUM } else { Span::ZERO },
            free_if_reclaimed_within: if is_spot { EC2_SPOT_TRIAL } else { Span::ZERO },
        })
    }

    /// How other machines are reached, and how they get the binary.
    pub fn access(&self) -> (SshPlan, BinaryPlan) {
        match self {
            Self::Hosts(pool) => (pool.ssh.clone(), pool.binary.clone()),
            Self::Ec2(pool) => (pool.ssh.clone(), pool.binary.clone()),
            Self::Local(_) | Self::External(_) => Default::default(),
        }
    }

    /// Whether the workers run where epumgmt cannot log in to read a clock or send a signal.
    pub fn is_out_of_reach(&self) -> bool {
        match self {
            Self::Ec2(pool) => pool.start_by == super::machines::StartBy::UserData,
            Self::External(_) => true,
            Self::Local(_) | Self::Hosts(_) => false,
        }
    }

    pub(super) fn flaw(&self) -> Option<Flaw> {
        match self {
            Self::Hosts(pool) => pool.flaw(),
            Self::Ec2(pool) => pool.flaw(),
            Self::Local(_) | Self::External(_) => None,
        }
    }
}
