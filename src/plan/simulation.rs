//! The plan's `simulation` section: delays that a live run has of its own accord.

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SimulationPlan {}
