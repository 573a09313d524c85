//! EPU's queue-length engine: one worker more or fewer at a time, by the number of waiting jobs.

use serde::{Deserialize, Serialize};

use super::{Decision, Flaw, Policy, Situation, Wake};
use crate::engine::model::scaling::{Limit, Restraint};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueLength {
    pub min: u32,
    pub max: u32,
    pub high_water: u64,
    pub low_water: u64,
}

impl Default for QueueLength {
    fn default() -> Self {
        Self { min: 0, max: u32::MAX, high_water: 10, low_water: 2 }
    }
}

impl QueueLength {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        let crossed = self.low_water > self.high_water.saturating_add(1);
        crossed.then(|| ("low_water", format!("{} is above high_water, {}; lower it", self.low_water, self.high_water)))
    }

    fn wanted(&self, situation: &Situation<'_>) -> u32 {
        let size = situation.size();
        match situation.waiting {
            waiting if waiting > self.high_water || (waiting > 0 && size == 0) => size + 1,
            // Removing the last worker would only have it launched again for the jobs that wait.
            1.. if size == 1 => size,
            waiting if waiting < self.low_water => size.saturating_sub(1),
            _ => size,
        }
    }
}

fn is_booting(situation: &Situation<'_>) -> bool {
    situation.workers.iter().any(|worker| worker.ready_since.is_none())
}

impl Policy for QueueLength {
    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake) {
        let wanted = if is_booting(situation) { situation.size() } else { self.wanted(situation) };
        (Decision::Size(wanted.clamp(self.min, self.max)), Wake::ON_LOAD)
    }

    fn restraint(&self, situation: &Situation<'_>) -> Option<Restraint> {
        let wanted = self.wanted(situation);
        let awaits_boot = || wanted > situation.size() && is_booting(situation);
        Restraint::of_bounds(wanted, self.min, self.max)
            .or_else(|| awaits_boot().then_some(Restraint { wanted, limit: Limit::Booting }))
    }
}
