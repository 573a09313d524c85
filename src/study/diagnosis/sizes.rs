//! The keys that give a pool its size, under whichever policy.

use super::change::{Change, assignment};
use crate::engine::analysis::findings::Cause;
use crate::engine::analysis::series::Series;
use crate::engine::control::kubernetes::autoscaler::Kind;
use crate::engine::control::policy::PolicyPlan;
use crate::engine::model::wording::counted;
use crate::engine::workload::{Action, Step};
use crate::plan::Plan;
use crate::plan::settings::Assignment;

/// No larger pool is tried, unless the plan's own is.
const LARGEST: u32 = 5000;

pub struct Sizes {
    pub min: u32,
    /// The policy's, or `pool.max_nodes` if that is lower.
    pub max: u32,
    /// Enough for twice the jobs that would ever run at once.
    pub ample: u32,
    /// Whether a higher maximum alone was found to make a difference.
    pub is_max_felt: bool,
    policy_max: u32,
    max_nodes: u32,
    min_key: &'static str,
    /// Absent for a pool of one size.
    max_key: Option<&'static str>,
}

impl Sizes {
    pub fn of(plan: &Plan, steps: &[Step]) -> Self {
        let (policy, pool) = (&plan.controller.policy, plan.pool.shared());
        let (min_key, max_key) = match (policy, policy.model().map(|model| model.autoscaler.kind)) {
            (PolicyPlan::PreserveN(_), _) => ("n", None),
            (PolicyPlan::Kubernetes(_), Some(Kind::Hpa)) => {
                ("manifest.spec.minReplicas", Some("manifest.spec.maxReplicas"))
            }
            (PolicyPlan::Kubernetes(_), _) => ("manifest.spec.minReplicaCount", Some("manifest.spec.maxReplicaCount")),
            _ => ("min", Some("max")),
        };
        let changes = steps.iter().flat_map(|step| match step.action {
            Action::Submit { count, sleep, .. } => [(step.at, i64::from(count)), (step.at + sleep, -i64::from(count))],
            Action::Fault(_) => [(step.at, 0); 2],
        });
        let (busiest, (min, policy_max)) = (Series::from_changes(changes).peak() as u32, policy.bounds());
        let ample = (2 * busiest.div_ceil(pool.slots)).min(LARGEST).max(2 * min).max(2);
        Self {
            min,
            max: policy_max.min(pool.max_nodes),
            ample,
            is_max_felt: false,
            policy_max,
            max_nodes: pool.max_nodes,
            min_key,
            max_key,
        }
    }

    pub fn is_fixed(&self) -> bool {
        self.max_key.is_none()
    }

    pub fn too_low(&self) -> String {
        format!("The pool's maximum of {} is too low.", counted(self.max.into(), "worker"))
    }

    /// What it means that the pool needs this many workers at all times.
    pub fn cause_of_needing(&self, size: u32, fails_without_faults: bool) -> (Cause, String) {
        match (self.is_fixed(), fails_without_faults) {
            (true, true) => (Cause::Capacity, "The pool is too small, even without the faults.".to_owned()),
            (true, false) => (Cause::Capacity, "The pool is too small for this load.".to_owned()),
            _ if size > self.max && (self.is_max_felt || self.min >= self.max) => (Cause::PoolMaximum, self.too_low()),
            _ => (Cause::Scaler, "The scaler does not add workers as fast as the load comes.".to_owned()),
        }
    }

    /// A pool that never has fewer workers.
    pub fn standing(&self, size: u32) -> Change {
        let (set, workers) = ([policy_key(self.min_key, size)], counted(size.into(), "worker"));
        let what = if self.is_fixed() { workers } else { format!("at least {workers} at all times") };
        Change::called(&what, set.into_iter().chain(self.room_for(size)).collect())
    }

    pub fn maximum(&self, size: u32) -> Change {
        Change::called(&format!("up to {}", counted(size.into(), "worker")), self.room_for(size).collect())
    }

    fn room_for(&self, size: u32) -> impl Iterator<Item = Assignment> {
        let of_policy = self.max_key.filter(|_| size > self.policy_max).map(|key| policy_key(key, size));
        of_policy.into_iter().chain((size > self.max_nodes).then(|| assignment("pool.max_nodes", size)))
    }
}

fn policy_key(key: &str, size: u32) -> Assignment {
    assignment(&format!("controller.policy.{key}"), size)
}
