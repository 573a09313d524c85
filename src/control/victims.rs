//! Picks the workers that a fault strikes.

use std::cmp::Reverse;

use rand::seq::SliceRandom;

use crate::model::random;
use crate::workload::Victims;

/// `living` is oldest first, and age breaks ties. The random choice depends only on the seed and the step.
pub fn choose<T>(
    mut living: Vec<T>,
    busy: impl Fn(&T) -> u32,
    victims: Victims,
    count: u32,
    seed: u64,
    step: u32,
) -> Vec<T> {
    match victims {
        Victims::Oldest => {}
        Victims::Newest => living.reverse(),
        Victims::Random => living.shuffle(&mut random::stream(seed, "victims", step.into())),
        Victims::Busiest => living.sort_by_key(|worker| Reverse(busy(worker))),
        Victims::Idle => living.retain(|worker| busy(worker) == 0),
    }
    living.truncate(count as usize);
    living
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(victims: Victims, count: u32, seed: u64) -> String {
        let living = vec![('a', 1), ('b', 0), ('c', 2), ('d', 1)];
        choose(living, |worker| worker.1, victims, count, seed, 0).iter().map(|worker| worker.0).collect()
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
