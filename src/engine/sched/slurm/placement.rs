//! Which of the usable nodes a job gets, after Slurm's select plugins.

use std::cmp::Reverse;

use super::config::Config;
use super::need::{Need, Placement};

/// A node that the job could use.
#[derive(Clone, Copy)]
pub struct Offer {
    pub node: usize,
    pub cpus: i32,
    pub weight: u64,
}

/// `offers` are in order of node. Lighter nodes go first, and heavier ones only join if those do not suffice.
pub fn choose(config: &Config, need: &Need, offers: &[Offer]) -> Option<Placement> {
    let mut heaviest = offers.iter().map(|offer| offer.weight).min()?;
    loop {
        let mut pool: Vec<Offer> = offers.iter().copied().filter(|offer| offer.weight <= heaviest).collect();
        if !config.is_cons_tres {
            pool.iter_mut().for_each(|offer| offer.weight = 0);
        }
        if suffice(need, pool.iter())
            && let Some(placement) = choose_in_pool(config, need, pool)
        {
            return Some(placement);
        }
        heaviest = offers.iter().map(|offer| offer.weight).filter(|weight| *weight > heaviest).min()?;
    }
}

fn suffice<'a>(need: &Need, offers: impl Iterator<Item = &'a Offer>) -> bool {
    let (nodes, cpus) = offers.fold((0, 0), |(nodes, cpus), offer| (nodes + 1, cpus + i64::from(offer.cpus)));
    need.could_do_with(nodes, cpus)
}

fn choose_in_pool(config: &Config, need: &Need, mut pool: Vec<Offer>) -> Option<Placement> {
    let nodes = &config.nodes;
    let leaf = |offer: &Offer| (offer.weight, nodes[offer.node].leaf);
    let found = if need.picks_least_loaded {
        let free = |offer: &Offer| (i64::from(offer.cpus) << 20) / i64::from(nodes[offer.node].cpus);
        pool.sort_by_key(|offer| (offer.weight, Reverse(free(offer))));
        Taking::new(need).in_order(&pool)
    } else if config.switches.is_empty() {
        let runs = pool.chunk_by(|a, b| a.node + 1 == b.node && a.weight == b.weight);
        Taking::new(need).by_groups(runs.collect(), Groups::Runs)
    } else {
        match best_switch(config, need, &pool) {
            Some(switch) => pool.retain(|offer| config.switches[switch].nodes.has(offer.node)),
            None if need.nodes > 1 => return None,
            None => {}
        }
        pool.sort_by_key(leaf);
        let groups = if config.is_cons_tres { Groups::LeavesByNodes } else { Groups::LeavesByCpus };
        Taking::new(need).by_groups(pool.chunk_by(|a, b| leaf(a) == leaf(b)).collect(), groups)
    };
    // Where its number of nodes was reached before its CPUs, Slurm tries again without the fullest nodes.
    found.or_else(|| {
        pool.sort_by_key(|offer| Reverse(offer.cpus));
        Taking::new(need).in_order(&pool)
    })
}

/// cons_res takes the lowest switch that suffices, and then that with the fewest usable nodes; cons_tres the highest.
fn best_switch(config: &Config, need: &Need, pool: &[Offer]) -> Option<usize> {
    let below = |switch: usize| pool.iter().filter(move |offer| config.switches[switch].nodes.has(offer.node));
    let level = |switch: usize| config.switches[switch].level;
    let sufficient = (0..config.switches.len()).filter(|&switch| suffice(need, below(switch)));
    if config.is_cons_tres {
        sufficient.max_by_key(|&switch| level(switch))
    } else {
        sufficient.min_by_key(|&switch| (level(switch), below(switch).count()))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Groups {
    /// Of consecutive nodes.
    Runs,
    LeavesByCpus,
    LeavesByNodes,
}

/// Orders the smallest that suffices first, and failing that the largest.
fn best_fit(suffices: bool, size: i64) -> (bool, i64) {
    (!suffices, if suffices { size } else { -size })
}

struct Taking<'a> {
    need: &'a Need,
    taken: Placement,
    cpus_left: i32,
}

impl<'a> Taking<'a> {
    fn new(need: &'a Need) -> Self {
        Self { need, taken: Vec::new(), cpus_left: need.cpus }
    }

    fn nodes_left(&self) -> usize {
        self.need.nodes.saturating_sub(self.taken.len())
    }

    fn is_done(&self) -> bool {
        self.nodes_left() == 0 && self.cpus_left <= 0
    }

    /// Passes over a node that would be the last one allowed and is too small.
    fn take(&mut self, offer: &Offer) {
        let Need { each, is_even, most_nodes, .. } = *self.need;
        if self.is_done() || (self.taken.len() + 1 == most_nodes && offer.cpus < self.cpus_left) {
            return;
        }
        let kept_for_others = each * self.nodes_left().saturating_sub(1) as i32;
        let cpus = if is_even { each } else { offer.cpus.min(self.cpus_left - kept_for_others).max(each) };
        self.taken.push((offer.node, cpus));
        self.cpus_left -= cpus;
    }

    fn in_order(mut self, offers: &[Offer]) -> Option<Placement> {
        offers.iter().for_each(|offer| self.take(offer));
        self.is_done().then_some(self.taken)
    }

    fn by_groups(mut self, mut groups: Vec<&[Offer]>, kind: Groups) -> Option<Placement> {
        while !self.is_done() {
            let rank = |group: &[Offer]| {
                let cpus: i64 = group.iter().map(|offer| i64::from(offer.cpus)).sum();
                let has_nodes = group.len() >= self.nodes_left();
                let fit = match kind {
                    Groups::LeavesByNodes => best_fit(has_nodes, group.len() as i64),
                    _ => best_fit(has_nodes && cpus >= self.cpus_left.into(), cpus),
                };
                (group[0].weight, fit)
            };
            let best = (0..groups.len()).min_by_key(|&group| rank(groups[group]))?;
            self.take_group(groups.remove(best), kind);
        }
        Some(self.taken)
    }

    fn take_group(&mut self, group: &[Offer], kind: Groups) {
        let fit = |offer: &Offer, left: i32| best_fit(offer.cpus >= left, offer.cpus.into());
        if kind == Groups::LeavesByCpus {
            let mut rest = group.to_vec();
            while !self.is_done()
                && let Some(best) = (0..rest.len()).min_by_key(|&index| fit(&rest[index], self.cpus_left))
            {
                self.take(&rest.remove(best));
            }
            return;
        }
        if kind == Groups::Runs
            && self.nodes_left() <= 1
            && let Some(tightest) = group.iter().filter(|it| it.cpus >= self.cpus_left).min_by_key(|it| it.cpus)
        {
            return self.take(tightest);
        }
        group.iter().for_each(|offer| self.take(offer));
    }
}
