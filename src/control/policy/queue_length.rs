//! EPU's queue-length engine: one worker more or fewer at a time, by the number of waiting jobs.

use serde::Deserialize;

use super::{Decision, Policy, Situation};

#[derive(Clone, Debug, PartialEq, Deserialize)]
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
    pub(super) fn flaw(&self) -> Option<(&'static str, String)> {
        if self.min > self.max {
            return Some(("min", format!("{} is above max, {}", self.min, self.max)));
        }
        let crossed = self.low_water > self.high_water.saturating_add(1);
        crossed.then(|| ("low_water", format!("{} is above high_water, {}; lower it", self.low_water, self.high_water)))
    }
}

impl Policy for QueueLength {
    fn decide(&mut self, situation: &Situation<'_>) -> Decision {
        let size = situation.workers.len() as u32;
        let wanted = match situation.waiting {
            _ if situation.workers.iter().any(|worker| worker.ready_since.is_none()) => size,
            waiting if waiting > self.high_water || (waiting > 0 && size == 0) => size + 1,
            // Removing the last worker would only have it launched again for the jobs that wait.
            1.. if size == 1 => size,
            waiting if waiting < self.low_water => size.saturating_sub(1),
            _ => size,
        };
        Decision::Size(wanted.clamp(self.min, self.max))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::policy::Worker;
    use crate::model::{NodeId, Time};

    fn size(min: u32, waiting: u64, ready: usize, booting: usize) -> Decision {
        let worker = |ready_since| Worker { id: NodeId::new("w"), busy: 0, ready_since, idle_since: None };
        let workers = [vec![worker(Some(Time::ZERO)); ready], vec![worker(None); booting]].concat();
        let situation = Situation { now: Time::ZERO, waiting, running: 0, slots: 1, workers: &workers, target: None };
        QueueLength { min, max: 4, ..QueueLength::default() }.decide(&situation)
    }

    #[test]
    fn it_moves_one_worker_at_a_time_within_its_bounds() {
        assert_eq!(size(0, 50, 2, 0), Decision::Size(3));
        assert_eq!(size(0, 50, 2, 1), Decision::Size(3));
        assert_eq!(size(0, 50, 4, 0), Decision::Size(4));
        assert_eq!(size(0, 10, 2, 0), Decision::Size(2));
        assert_eq!(size(0, 1, 2, 0), Decision::Size(1));
        assert_eq!(size(0, 1, 1, 0), Decision::Size(1));
        assert_eq!(size(0, 1, 0, 0), Decision::Size(1));
        assert_eq!(size(2, 0, 0, 0), Decision::Size(2));
    }
}
