//! The plan's `pool` section. Each type of pool has a file with its keys, and what it can do.

mod capabilities;
pub mod ec2;
pub mod external;
pub mod hosts;
mod kind;
pub mod kubernetes;
pub mod local;

use serde::Deserialize;

pub use self::capabilities::{Capabilities, Lack};
use self::ec2::Ec2Plan;
use self::external::ExternalPlan;
use self::hosts::HostsPlan;
pub use self::kind::{Market, PoolKind, Shared, Touch};
use self::kubernetes::KubernetesPlan;
use self::local::LocalPlan;
use super::Flaw;
use crate::engine::model::Span;
use crate::engine::model::run::Price;

/// EC2 bills by the second, but for no less than this.
const EC2_BILLING_MINIMUM: Span = Span::secs(60);
/// EC2 does not bill a spot instance that it interrupts within this time.
const EC2_SPOT_TRIAL: Span = Span::secs(3600);

#[derive(Clone, Debug, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum PoolPlan {
    Local(LocalPlan),
    Hosts(Box<HostsPlan>),
    Ec2(Box<Ec2Plan>),
    Kubernetes(Box<KubernetesPlan>),
    External(ExternalPlan),
}

impl Default for PoolPlan {
    fn default() -> Self {
        Self::Local(LocalPlan::default())
    }
}

impl PoolPlan {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    fn parts(&self) -> (&dyn PoolKind, Shared) {
        match self {
            Self::Local(pool) => (pool, pool.shared()),
            Self::Hosts(pool) => (&**pool, pool.shared()),
            Self::Ec2(pool) => (&**pool, pool.shared()),
            Self::Kubernetes(pool) => (&**pool, pool.shared()),
            Self::External(pool) => (pool, pool.shared()),
        }
    }

    pub fn kind(&self) -> &dyn PoolKind {
        self.parts().0
    }

    pub fn shared(&self) -> Shared {
        self.parts().1
    }

    pub fn capabilities(&self) -> Capabilities {
        self.kind().capabilities()
    }

    pub fn price(&self) -> Option<Price> {
        let Shared { price_per_hour, market, .. } = self.shared();
        let is_spot = market == Market::Spot;
        Some(Price {
            per_hour: price_per_hour?,
            minimum: if is_spot || self.capabilities().rents_machines { EC2_BILLING_MINIMUM } else { Span::ZERO },
            free_if_reclaimed_within: if is_spot { EC2_SPOT_TRIAL } else { Span::ZERO },
        })
    }

    pub(super) fn flaw(&self) -> Option<Flaw> {
        self.kind().flaw()
    }
}
