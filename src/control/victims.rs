//! Picks the workers that a fault strikes.

use std::cmp::Reverse;

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::model::event::Event;
use crate::model::random;
use crate::workload::{Toll, Victims};

/// `living` is oldest first, and age breaks ties. The random choice depends only on the seed and the step.
pub fn choose<T>(
    mut living: Vec<T>,
    busy: impl Fn(&T) -> u32,
    victims: Victims,
    toll: Toll,
    seed: u64,
    step: u32,
) -> Vec<T> {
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
    living.truncate(count);
    living
}

/// The notice for a step that asked for workers and found none. A share may rightly come to none.
pub fn miss<T>(toll: Toll, chosen: &[T]) -> Option<Event> {
    let missed = chosen.is_empty() && matches!(toll, Toll::Workers(1..));
    missed.then(|| Event::Notice("a fault of the workload found no worker to strike".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(victims: Victims, count: u32, seed: u64) -> String {
        let living = vec![('a', 1), ('b', 0), ('c', 2), ('d', 1)];
        choose(living, |worker| worker.1, victims, Toll::Workers(count), seed, 0)
            .iter()
            .map(|worker| worker.0)
            .collect()
    }

    #[test]
    fn a_share_is_exact_where_it_can_be_and_right_on_average_elsewhere() {
        let struck = |workers: usize, percent: f32, step: u32| {
            choose(vec![(); workers], |()| 0, Victims::Oldest, Toll::Percent(percent), 0, step).len()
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
