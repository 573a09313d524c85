//! The batch systems that there are.
//!
//! A new one is a `BatchSystem` with its `Dialect`, named here, in `QueuePlan` and in `QueueKind`.

use serde::{Deserialize, Serialize};

use super::slurm::SlurmSystem;
use super::system::BatchSystem;
use super::torque::TorqueSystem;
use crate::plan::hpc::BatchPlan;
use crate::sys::remote::Shell;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Slurm,
    Torque,
}

impl Kind {
    pub(super) fn open(self, plan: &BatchPlan, shell: Shell) -> Box<dyn BatchSystem> {
        match self {
            Self::Slurm => Box::new(SlurmSystem::new(plan, shell)),
            Self::Torque => Box::new(TorqueSystem::new(plan, shell)),
        }
    }
}
