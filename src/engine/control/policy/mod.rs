//! How many workers there should be.

mod aws_backlog;
pub mod command;
mod hpa;
mod keda;
mod kubernetes;
mod pods;
mod preserve_n;
mod queue_length;
mod sensor;
mod situation;
mod slurm_idle;
#[cfg(test)]
mod tests;
mod torque_on_demand;

use serde::Deserialize;
use serde_json::{Value, json};

use self::aws_backlog::AwsBacklog;
use self::command::CommandPlan;
use self::hpa::Hpa;
use self::keda::Keda;
pub use self::kubernetes::Kubernetes;
pub use self::pods::{Counts, Model};
use self::preserve_n::PreserveN;
use self::queue_length::QueueLength;
use self::sensor::Sensor;
pub use self::situation::{Situation, Worker};
use self::slurm_idle::SlurmIdle;
use self::torque_on_demand::TorqueOnDemand;
use super::kubernetes::autoscaler::Cluster;
use super::kubernetes::scaler::Stored;
use crate::engine::model::scaling::Restraint;
use crate::engine::model::{Span, Time, WorkerId};

/// The key at fault, and why.
type Flaw = (&'static str, String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The controller picks any workers that must go.
    Size(u32),
    Change {
        launch: u32,
        remove: Vec<WorkerId>,
    },
}

/// When the next tick is needed. Any change to the workers themselves needs one too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wake {
    pub at: Time,
    /// Also as soon as a job is submitted, starts or ends.
    pub on_load: bool,
}

impl Wake {
    pub const ON_LOAD: Self = Self { at: Time::NEVER, on_load: true };

    /// For a policy that looks at the load only on its beats. `settled` says that it has just looked, and that
    /// looking at the same load again would change nothing.
    fn on_beat(settled: bool, next_beat: Time) -> Self {
        if settled { Self::ON_LOAD } else { Self { at: next_beat, on_load: false } }
    }
}

/// Whatever a policy remembers dies with its controller, except what it gives as `stored`.
pub trait Policy: Send {
    /// Leaving out the ticks that the `Wake` does not ask for must change no later decision.
    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake);

    /// What kept the latest decision, in this situation, from the size that the policy's rule came to. Its limit may
    /// change only on a tick that the `Wake` asked for.
    fn restraint(&self, _situation: &Situation<'_>) -> Option<Restraint> {
        None
    }

    /// Says before each decision whether the load cannot be read. Returns whether the policy decides all the same;
    /// otherwise the pool keeps its size meanwhile.
    fn set_blind(&mut self, _is_blind: bool) -> bool {
        false
    }

    /// What went wrong in the latest decision.
    fn take_notice(&mut self) -> Option<String> {
        None
    }

    /// What the system that it stands for would keep elsewhere, if the controller died after `last_tick`.
    fn stored(&self, _last_tick: Time) -> Option<Stored> {
        None
    }

    /// Called before the first decision, with what an earlier controller's policy stored.
    fn restore(&mut self, _stored: Stored) {}
}

/// The plan's `controller.policy`.
#[derive(Clone, Debug, PartialEq, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PolicyPlan {
    PreserveN(PreserveN),
    QueueLength(QueueLength),
    TorqueOnDemand(TorqueOnDemand),
    Sensor(Sensor),
    Hpa(Hpa),
    Keda(Keda),
    Kubernetes(Box<Kubernetes>),
    AwsBacklog(AwsBacklog),
    SlurmIdle(SlurmIdle),
    Command(CommandPlan),
    External(External),
}

/// Someone else scales the pool.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct External {
    /// The replay starts once this many workers have appeared.
    pub min: u32,
}

impl Default for PolicyPlan {
    fn default() -> Self {
        Self::PreserveN(PreserveN::default())
    }
}

impl PolicyPlan {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// The size that the pool reaches before second 0.
    pub fn initial_size(&self) -> u32 {
        self.bounds().0
    }

    /// Present if the policy stands for Kubernetes.
    pub fn model(&self) -> Option<Model> {
        match self {
            Self::Hpa(policy) => Some(policy.model()),
            Self::Keda(policy) => Some(policy.model()),
            Self::Kubernetes(policy) => policy.model.clone(),
            _ => None,
        }
    }

    /// What a reader of a simulation should know of the policy's model.
    pub fn notes(&self) -> &[String] {
        if let Self::Kubernetes(policy) = self { &policy.notes } else { &[] }
    }

    /// Its keys, stated or not, with times in seconds. Those of a manifest or of `behavior` are left out.
    pub fn keys(&self) -> Value {
        match self {
            Self::PreserveN(policy) => json!(policy),
            Self::QueueLength(policy) => json!(policy),
            Self::TorqueOnDemand(policy) => json!(policy),
            Self::Sensor(policy) => json!(policy),
            Self::Hpa(policy) => json!(policy),
            Self::Keda(policy) => json!(policy),
            Self::AwsBacklog(policy) => json!(policy),
            Self::SlurmIdle(policy) => json!(policy),
            Self::Command(policy) => json!(policy),
            Self::External(External { min }) => json!({"min": min}),
            Self::Kubernetes(policy) => {
                let Cluster { period, tolerance, stabilization, lag } = policy.cluster();
                json!({"period": period, "tolerance": tolerance, "default_stabilization": stabilization, "lag": lag})
            }
        }
    }

    /// The least and the greatest size.
    pub fn bounds(&self) -> (u32, u32) {
        match *self {
            Self::PreserveN(PreserveN { n }) => (n, n),
            Self::QueueLength(QueueLength { min, max, .. })
            | Self::TorqueOnDemand(TorqueOnDemand { min, max, .. })
            | Self::Sensor(Sensor { min, max, .. })
            | Self::Hpa(Hpa { min, max, .. })
            | Self::Keda(Keda { min, max, .. })
            | Self::AwsBacklog(AwsBacklog { min, max, .. })
            | Self::SlurmIdle(SlurmIdle { min, max, .. })
            | Self::Command(CommandPlan { min, max, .. }) => (min, max),
            Self::Kubernetes(ref policy) => {
                policy.model.as_ref().map_or((0, 0), |model| (model.autoscaler.least(), model.autoscaler.max))
            }
            Self::External(External { min }) => (min, u32::MAX),
        }
    }

    /// The key at fault, and why.
    pub fn flaw(&self) -> Option<Flaw> {
        let (min, max) = self.bounds();
        match self {
            _ if min > max => Some(("min", format!("{min} is above max, {max}"))),
            Self::QueueLength(policy) => policy.flaw(),
            Self::Sensor(policy) => policy.flaw(),
            Self::Hpa(policy) => policy.flaw(),
            Self::Keda(policy) => policy.flaw(),
            Self::Kubernetes(policy) => policy.flaw(),
            Self::AwsBacklog(policy) => policy.flaw(),
            Self::Command(policy) => policy.flaw(),
            Self::PreserveN(_) | Self::TorqueOnDemand(_) | Self::SlurmIdle(_) | Self::External(_) => None,
        }
    }

    /// `None` if another program decides. `scaler::start` also starts the `command` policy.
    pub fn start(&self) -> Option<Box<dyn Policy>> {
        Some(match self {
            Self::PreserveN(policy) => Box::new(policy.clone()),
            Self::QueueLength(policy) => Box::new(policy.clone()),
            Self::TorqueOnDemand(policy) => Box::new(policy.clone()),
            Self::Sensor(policy) => Box::new(policy.start()),
            Self::Hpa(_) | Self::Keda(_) | Self::Kubernetes(_) => self.model()?.start(),
            Self::AwsBacklog(policy) => Box::new(policy.start()),
            Self::SlurmIdle(policy) => Box::new(policy.start()),
            Self::Command(_) | Self::External(_) => return None,
        })
    }
}

fn require(holds: bool, key: &'static str, cause: &str) -> Option<Flaw> {
    (!holds).then(|| (key, cause.to_owned()))
}

fn require_length(key: &'static str, length: Span) -> Option<Flaw> {
    require(length >= Span::millis(1), key, "it must be at least 1ms")
}

fn require_amount(key: &'static str, amount: f64) -> Option<Flaw> {
    require(amount.is_finite() && amount >= 0.0, key, "it must be a number, 0 or more")
}
