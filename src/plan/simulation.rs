//! The plan's `simulation` section: delays that a live run has of its own accord.

use serde::Deserialize;

use crate::engine::model::distribution::Distribution;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with delays such as `dispatch:` and `redelivery:`")]
pub struct SimulationPlan {
    /// From the controller's request until the machine exists. `pool.boot` follows it.
    pub launch: Distribution,
    /// From when a job and a free slot meet until the job starts.
    pub dispatch: Distribution,
    /// What a job takes beyond its sleep.
    pub overhead: Distribution,
    /// From a worker's death until its jobs are back in the queue.
    pub redelivery: Distribution,
    /// From when a draining worker has no job until it ends.
    pub shutdown: Distribution,
}
