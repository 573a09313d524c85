//! EPU's Torque on-demand engine: a worker for every waiting job, and none that is both old and free.

use serde::{Deserialize, Serialize};

use super::{Decision, Policy, Situation, Wake};
use crate::engine::model::scaling::Restraint;
use crate::engine::model::{Span, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TorqueOnDemand {
    pub min: u32,
    pub max: u32,
    /// From when a worker was first ready, not from its last job.
    pub terminate_after: Span,
}

impl Default for TorqueOnDemand {
    fn default() -> Self {
        Self { min: 0, max: u32::MAX, terminate_after: Span::secs(300) }
    }
}

impl Policy for TorqueOnDemand {
    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake) {
        let size = situation.size();
        let launch = size.saturating_add(situation.shortfall()).clamp(self.min, self.max).saturating_sub(size);
        let spare = if situation.waiting == 0 { size.saturating_sub(self.min) as usize } else { 0 };
        let (mut remove, mut at) = (Vec::new(), Time::NEVER);
        for worker in if spare > 0 { situation.workers } else { &[] } {
            let due = worker.ready_since.map_or(Time::NEVER, |ready| ready + self.terminate_after);
            match std::hint::select_unpredictable(worker.busy == 0, due, Time::NEVER) {
                due if due > situation.now => at = at.min(due),
                _ if remove.len() < spare => remove.push(worker.id.clone()),
                _ => {}
            }
        }
        (Decision::Change { launch, remove }, Wake { at, on_load: true })
    }

    fn restraint(&self, situation: &Situation<'_>) -> Option<Restraint> {
        Restraint::of_bounds(situation.size().saturating_add(situation.shortfall()), self.min, self.max)
    }
}
