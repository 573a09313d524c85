//! The plan's `queue` section, for Slurm and Torque.

use serde::Deserialize;

use super::Flaw;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BatchPlan {}

impl BatchPlan {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        None
    }
}
