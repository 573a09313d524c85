//! The allocation rules as plainly as they can be written: flat lists, and everything worked out again each time.

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::engine::model::resources::{Resources, Scalar};
use crate::engine::model::{Span, Time};
use crate::engine::sched::sharing::offers::{AgentId, FrameworkId, Offer};

pub struct Framework {
    name: String,
    role: String,
    grants: u64,
    suppressed: bool,
    pub removed: bool,
}

struct Filter {
    refused: Offer,
    stored: Time,
    duration: Span,
}

pub struct Reference {
    interval: Span,
    last_cycle: Time,
    due: Vec<AgentId>,
    all_due: bool,
    shuffler: ChaCha8Rng,
    pub weights: BTreeMap<String, f64>,
    pub frameworks: Vec<Framework>,
    pub agents: BTreeMap<AgentId, Resources>,
    pub held: Vec<Offer>,
    filters: Vec<Filter>,
}

fn sum<'a>(all: impl Iterator<Item = &'a Resources>) -> Resources {
    all.fold(Resources::default(), |sum, resources| sum.plus(resources))
}

impl Reference {
    pub fn new(interval: Span, seed: u64) -> Self {
        Self {
            interval,
            last_cycle: Time::ZERO,
            due: Vec::new(),
            all_due: false,
            shuffler: ChaCha8Rng::seed_from_u64(seed),
            weights: BTreeMap::new(),
            frameworks: Vec::new(),
            agents: BTreeMap::new(),
            held: Vec::new(),
            filters: Vec::new(),
        }
    }

    pub fn add_framework(&mut self, name: &str, role: &str) {
        let framework =
            Framework { name: name.into(), role: role.into(), grants: 0, suppressed: false, removed: false };
        self.frameworks.push(framework);
        self.all_due = true;
    }

    pub fn remove_framework(&mut self, framework: FrameworkId) {
        self.frameworks[framework.index()].removed = true;
        self.held.retain(|held| held.framework != framework);
        self.filters.retain(|filter| filter.refused.framework != framework);
    }

    pub fn add_agent(&mut self, agent: AgentId, total: Resources) {
        self.agents.insert(agent, total);
        self.due.push(agent);
    }

    pub fn remove_agent(&mut self, agent: AgentId) {
        self.agents.remove(&agent);
        self.held.retain(|held| held.agent != agent);
        self.filters.retain(|filter| filter.refused.agent != agent);
    }

    pub fn grant(&mut self, offer: Offer) {
        self.frameworks[offer.framework.index()].grants += 1;
        self.held.push(offer);
    }

    /// `returned` is all or part of `self.held[index]`.
    pub fn recover(&mut self, now: Time, index: usize, returned: Offer, refusal: Span) {
        self.held[index].resources = self.held[index].resources.minus(&returned.resources);
        self.held.retain(|held| !held.resources.is_empty());
        if refusal != Span::ZERO && !returned.resources.is_empty() {
            let duration = if refusal < Span::ZERO { Span::secs(5) } else { refusal.min(Span::secs(31_536_000)) };
            self.filters.push(Filter { refused: returned, stored: now, duration });
        }
    }

    pub fn suppress(&mut self, framework: FrameworkId) {
        self.frameworks[framework.index()].suppressed = true;
    }

    pub fn revive(&mut self, framework: FrameworkId) {
        self.frameworks[framework.index()].suppressed = false;
        self.filters.retain(|filter| filter.refused.framework != framework);
        self.all_due = true;
    }

    pub fn free(&self, agent: AgentId) -> Resources {
        self.agents[&agent].minus(&sum(self.held.iter().filter(|held| held.agent == agent).map(|held| &held.resources)))
    }

    /// The share, grants and name of the given frameworks together.
    fn standing(&self, name: &str, weight: f64, counts: impl Fn(usize) -> bool) -> (f64, u64, String) {
        let held = sum(self.held.iter().filter(|held| counts(held.framework.index())).map(|held| &held.resources));
        let total = sum(self.agents.values());
        let shares = total.scalars().filter_map(|(name, _)| held.scalar(name).fraction_of(total.scalar(name)));
        let grants =
            (0..self.frameworks.len()).filter(|&index| counts(index)).map(|index| self.frameworks[index].grants);
        (shares.fold(0.0, f64::max) / weight, grants.sum(), name.to_owned())
    }

    /// The standing of each role above the framework, of its role's own frameworks, and of itself.
    fn standings(&self, index: usize) -> Vec<(f64, u64, String)> {
        let Framework { name, role, .. } = &self.frameworks[index];
        let parts: Vec<&str> = role.split('/').collect();
        let mut standings = Vec::new();
        for depth in 1..=parts.len() {
            let path = parts[..depth].join("/");
            let is_below = |other: usize| format!("{}/", self.frameworks[other].role).starts_with(&format!("{path}/"));
            standings.push(self.standing(parts[depth - 1], self.weights.get(&path).copied().unwrap_or(1.0), is_below));
        }
        standings.push(self.standing(".", 1.0, |other| self.frameworks[other].role == *role));
        standings.push(self.standing(name, 1.0, |other| other == index));
        standings
    }

    fn is_filtered(&self, now: Time, offer: &Offer) -> bool {
        self.filters.iter().any(|Filter { refused, stored, duration }| {
            (refused.framework, refused.agent) == (offer.framework, offer.agent)
                && (now - *stored < *duration || now - *stored <= self.interval)
                && refused.resources.contains(&offer.resources)
        })
    }

    pub fn poll(&mut self, now: Time) -> Vec<Offer> {
        if now - self.last_cycle >= self.interval {
            self.last_cycle = now;
            self.all_due = true;
        }
        let mut agents: Vec<AgentId> =
            self.agents.keys().copied().filter(|agent| self.all_due || self.due.contains(agent)).collect();
        (self.all_due, self.due) = (false, Vec::new());
        agents.shuffle(&mut self.shuffler);
        let mut offers = Vec::new();
        for agent in agents {
            if self.free(agent).is_empty() {
                continue;
            }
            let mut order: Vec<_> = (0..self.frameworks.len()).map(|index| (self.standings(index), index)).collect();
            order.sort_by(|a, b| a.partial_cmp(b).unwrap());
            for (_, index) in order {
                let Framework { role, suppressed, removed, .. } = &self.frameworks[index];
                let resources = self.free(agent).available_to(role);
                let too_small =
                    resources.scalar("cpu").value() < 0.01 && resources.scalar("memory") < Scalar::units(32);
                let offer = Offer { framework: FrameworkId(index as u32), agent, resources };
                if !suppressed && !removed && !too_small && !self.is_filtered(now, &offer) {
                    self.grant(offer.clone());
                    offers.push(offer);
                }
            }
        }
        offers.sort_by_key(|offer| offer.framework);
        offers
    }
}
