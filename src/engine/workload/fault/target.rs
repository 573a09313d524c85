//! Whom a fault strikes.

use std::cmp::Reverse;
use std::fmt;

use crate::engine::model::random::Draw;
use crate::engine::model::sorting::SharedSort;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub count: VictimCount,
    pub victims: Victims,
    /// Whether it may find no worker, as one that comes at a random time may.
    pub optional: bool,
}

/// How many workers a fault strikes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VictimCount {
    Workers(u32),
    /// Of those that are alive at the time.
    Percent(f32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Victims {
    #[default]
    Oldest,
    Newest,
    Random,
    Busiest,
    /// Only workers without a job.
    Idle,
}

pub struct Choice<T> {
    pub struck: Vec<T>,
    /// Whether the fault was meant to strike and found nobody, and so tested nothing.
    pub missed: bool,
}

impl Target {
    /// For a fault that strikes no workers.
    pub const NOBODY: Self = Self { count: VictimCount::Workers(0), victims: Victims::Oldest, optional: false };

    /// `living` is oldest first, and age breaks ties.
    pub fn choose<T>(self, mut living: Vec<T>, busy: impl Fn(&T) -> u32, draw: Draw) -> Choice<T> {
        let count = match self.count {
            VictimCount::Workers(count) => count as usize,
            // A fraction of a worker is the chance of one more, so that a small pool is neither spared nor overtaxed.
            VictimCount::Percent(percent) => (living.len() as f64 * f64::from(percent) / 100.0 + draw.share()) as usize,
        };
        match self.victims {
            Victims::Oldest => {}
            Victims::Newest => living.reverse(),
            Victims::Random => {
                for place in 0..count.min(living.len()) {
                    let offset = draw.of(place as u64).share() * (living.len() - place) as f64;
                    living.swap(place, place + offset as usize);
                }
            }
            Victims::Busiest => living.shared_sort_by_key(|worker| Reverse(busy(worker))),
            Victims::Idle => living.retain(|worker| busy(worker) == 0),
        }
        living.truncate(count);
        let missed = living.is_empty() && self.count.is_any() && !self.optional;
        Choice { struck: living, missed }
    }
}

impl VictimCount {
    pub fn is_any(self) -> bool {
        self != Self::Workers(0) && self != Self::Percent(0.0)
    }
}

impl fmt::Display for VictimCount {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workers(count) => write!(out, "{count}"),
            Self::Percent(percent) => write!(out, "{percent}%"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(victims: Victims, count: u32, seed: u64) -> String {
        let living = vec![('a', 1), ('b', 0), ('c', 2), ('d', 1)];
        let target = Target { count: VictimCount::Workers(count), victims, optional: false };
        target.choose(living, |worker| worker.1, Draw::new(seed, "")).struck.iter().map(|worker| worker.0).collect()
    }

    #[test]
    fn a_share_is_exact_where_it_can_be_and_right_on_average_elsewhere() {
        let struck = |workers: usize, percent: f32, seed: u64| {
            let target = Target { count: VictimCount::Percent(percent), ..Target::NOBODY };
            target.choose(vec![(); workers], |()| 0, Draw::new(seed, "")).struck.len()
        };
        assert!(
            (0..100).all(|seed| (struck(30, 10.0, seed), struck(7, 100.0, seed), struck(7, 0.0, seed)) == (3, 7, 0))
        );
        let total: usize = (0..10_000).map(|seed| struck(20, 1.0, seed)).sum();
        assert!((1880..2120).contains(&total), "{total}");
    }

    #[test]
    fn each_rule_picks_its_workers() {
        assert_eq!(chosen(Victims::Oldest, 12, 0), "abcd");
        assert_eq!(chosen(Victims::Newest, 1, 0), "d");
        assert_eq!(chosen(Victims::Busiest, 2, 0), "ca");
        assert_eq!(chosen(Victims::Idle, 2, 0), "b");
        let pairs: std::collections::BTreeSet<String> = (0..200).map(|seed| chosen(Victims::Random, 2, seed)).collect();
        assert_eq!(pairs.len(), 4 * 3);
    }
}
