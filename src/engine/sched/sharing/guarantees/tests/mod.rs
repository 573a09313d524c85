mod properties;
mod vectors;

use super::scored::DryRun;
use super::{ClusterState, Load, Strategy};
use crate::engine::model::Time;
use crate::engine::model::resources::Scalar;

fn load(cpu: f64, memory: f64) -> Load {
    Load { cpu: Scalar::new(cpu).unwrap(), memory: Scalar::new(memory).unwrap() }
}

fn whole_order(cluster: &ClusterState, strategy: Strategy) -> Vec<(usize, f64)> {
    let mut dry_run = DryRun::new(cluster, strategy, Time::ZERO);
    std::iter::from_fn(|| dry_run.next(cluster)).collect()
}
