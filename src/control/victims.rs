//! Picks the workers that a fault strikes.

use std::cmp::Reverse;

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::model::event::Event;
use crate::model::random;
use crate::workload::{Target, Toll, Victims};

pub struct Choice<T> {
    pub struck: Vec<T>,
    /// What to record if the fault tested nothing.
    pub miss: Option<Event>,
}

/// `living` is oldest first, and age breaks ties. The random choice depends only on the seed and the step.
pub fn choose<T>(mut living: Vec<T>, busy: impl Fn(&T) -> u32, target: Target, seed: u64, step: u32) -> Choice<T> {
    let Target { count: toll, victims, optional } = target;
    let count = match toll {
        Toll::Workers(count) => count as usize,
        // A fraction of a worker is the chance of one more, so that a small pool is neither spared nor overtaxed.
        Toll::Percent(percent) => {
            let chance: f64 = random::stream(seed, "toll", step.into()).random();
            (living.len() as f64 * f64::from(percent) / 100.0 + chance) as usize
        }
    };
    match victims {
        Victims::Oldest => {}
        Victims::Newest => living.reverse(),
        Victims::Random => living.shuffle(&mut random::stream(seed, "victims", step.into())),
        Victims::Busiest => living.sort_by_key(|worker| Reverse(busy(worker))),
        Victims::Idle => living.retain(|worker| busy(worker) == 0),
    }
    // A share of some workers may rightly come to none.
    let wants_any = toll != Toll::Workers(0) && toll != Toll::Percent(0.0);
    let miss = (living.is_empty() && wants_any && !optional).then_some(Event::FaultMissed { step });
    living.truncate(count);
    Choice { struck: living, miss }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(victims: Victims, count: u32, seed: u64) -> String {
        let living = vec![('a', 1), ('b', 0), ('c', 2), ('d', 1)];
        choose(living, |worker| worker.1, Target { count: Toll::Workers(count), victims, optional: false }, seed, 0)
            .struck
            .iter()
            .map(|worker| worker.0)
            .collect()
    }

    #[test]
    fn a_share_is_exact_where_it_can_be_and_right_on_average_elsewhere() {
        let struck = |workers: usize, percent: f32, step: u32| {
            let target = Target { count: Toll::Percent(percent), victims: Victims::Oldest, optional: false };
            choose(vec![(); workers], |()| 0, target, 0, step).struck.len()
        };
        assert!(
            (0..100).all(|step| (struck(30, 10.0, step), struck(7, 100.0, step), struck(7, 0.0, step)) == (3, 7, 0))
        );
        let total: usize = (0..10_000).map(|step| struck(20, 1.0, step)).sum();
        assert!((1880..2120).contains(&total), "{total}");
    }

    #[test]
    fn each_rule_picks_its_workers() {
        assert_eq!(chosen(Victims::Oldest, 12, 0), "abcd");
        assert_eq!(chosen(Victims::Newest, 1, 0), "d");
        assert_eq!(chosen(Victims::Busiest, 2, 0), "ca");
        assert_eq!(chosen(Victims::Idle, 2, 0), "b");
        assert_eq!(chosen(Victims::Random, 2, 7), chosen(Victims::Random, 2, 7));
        assert!((0..9).any(|seed| chosen(Victims::Random, 2, seed) != chosen(Victims::Random, 2, 7)));
    }
}
