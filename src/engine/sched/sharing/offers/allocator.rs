//! Offers agents' free resources to frameworks.
//!
//! A cycle runs every interval, when a framework is added and when one revives; a new agent is offered at once. It
//! shuffles the agents, and gives each one's free resources whole to the first framework that is not suppressed and has
//! no filter against them. Reserved resources go only to their role and the roles below it. Nothing is offered that has
//! less than both `LEAST_CPU` and `LEAST_MEMORY`.
//!
//! Declining leaves a filter on those resources, or any part of them, on that agent. It lasts at least through the next
//! cycle; a refusal of 0 leaves none.

use std::collections::{BTreeMap, BTreeSet};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::filters::Filters;
use super::sorter::Sorter;
use super::{FrameworkId, Frameworks};
use crate::engine::model::resources::{CPU, MEMORY, Resources, Scalar};
use crate::engine::model::{Span, Time};

const DEFAULT_REFUSAL: Span = Span::secs(5);
const LONGEST_REFUSAL: Span = Span::secs(365 * 86_400);
const LEAST_CPU: Scalar = Scalar::thousandths(10);
const LEAST_MEMORY: Scalar = Scalar::units(32);

/// Counted from 0 in the order of addition, and never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AgentId(pub usize);

#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub framework: FrameworkId,
    pub agent: AgentId,
    pub resources: Resources,
}

#[derive(Default)]
struct Agent {
    total: Resources,
    free: Resources,
    /// Offered or in use.
    held: BTreeMap<FrameworkId, Resources>,
    filters: Filters,
}

/// Has no clock: call `poll` after each change, and at least once an interval. A framework holds an offer until it is
/// given to `recover`, so accepting one needs no call.
pub struct Allocator {
    interval: Span,
    next_cycle: Time,
    all_agents_due: bool,
    new_agents: BTreeSet<AgentId>,
    shuffler: ChaCha8Rng,
    sorter: Sorter,
    /// A removed agent leaves an empty one behind.
    agents: Vec<Agent>,
    present: BTreeSet<AgentId>,
    /// Present and not suppressed.
    listening: Frameworks,
    /// Those that have left a filter since they last revived.
    filtering: Frameworks,
    /// Those that may have the resources on offer; kept here to spare an allocation for each agent.
    eligible: Frameworks,
}

impl Allocator {
    pub const DEFAULT_INTERVAL: Span = Span::secs(1);

    pub fn new(interval: Span, seed: u64) -> Self {
        Self {
            interval,
            next_cycle: Time::ZERO + interval,
            all_agents_due: false,
            new_agents: BTreeSet::new(),
            shuffler: ChaCha8Rng::seed_from_u64(seed),
            sorter: Sorter::new(),
            agents: Vec::new(),
            present: BTreeSet::new(),
            listening: Frameworks::default(),
            filtering: Frameworks::default(),
            eligible: Frameworks::default(),
        }
    }

    pub fn is_worth_offering(resources: &Resources) -> bool {
        resources.scalar(CPU) >= LEAST_CPU || resources.scalar(MEMORY) >= LEAST_MEMORY
    }

    /// `weight` must be positive.
    pub fn set_weight(&mut self, role: &str, weight: f64) {
        self.sorter.set_weight(role, weight);
    }

    pub fn add_framework(&mut self, name: &str, role: &str) -> FrameworkId {
        let framework = self.sorter.add(name, role);
        self.listening.insert(framework);
        self.all_agents_due = true;
        framework
    }

    /// Frees what it holds.
    pub fn remove_framework(&mut self, framework: FrameworkId) {
        for agent in &mut self.agents {
            agent.filters.clear(framework);
            if let Some(held) = agent.held.remove(&framework) {
                agent.free = agent.free.plus(&held);
                self.sorter.release(framework, &held);
            }
        }
        self.listening.remove(framework);
        self.sorter.remove(framework);
    }

    /// `in_use` is the part of `total` that frameworks already hold.
    pub fn add_agent(&mut self, total: Resources, in_use: &[(FrameworkId, Resources)]) -> AgentId {
        let agent = AgentId(self.agents.len());
        self.sorter.add_capacity(&total);
        self.agents.push(Agent { free: total.clone(), total, ..Agent::default() });
        for (framework, resources) in in_use {
            self.grant(*framework, agent, resources);
        }
        self.present.insert(agent);
        self.new_agents.insert(agent);
        agent
    }

    pub fn remove_agent(&mut self, agent: AgentId) {
        let Agent { total, held, .. } = std::mem::take(&mut self.agents[agent.0]);
        self.sorter.remove_capacity(&total);
        held.iter().for_each(|(&framework, resources)| self.sorter.release(framework, resources));
        self.present.remove(&agent);
        self.new_agents.remove(&agent);
    }

    /// Takes back declined or finished resources, and withholds them from the framework for `refusal`. Resources of an
    /// agent or framework that has been removed are already accounted for.
    pub fn recover(&mut self, now: Time, returned: &Offer, refusal: Span) {
        let Offer { framework, agent, ref resources } = *returned;
        let agent = &mut self.agents[agent.0];
        let Some(held) = agent.held.get_mut(&framework).filter(|_| !resources.is_empty()) else { return };
        debug_assert!(held.contains(resources), "{resources} came back, of which only {held} was held");
        *held = held.minus(resources);
        if held.is_empty() {
            agent.held.remove(&framework);
        }
        agent.free = agent.free.plus(resources);
        self.sorter.release(framework, resources);
        if refusal != Span::ZERO {
            let asked = if refusal < Span::ZERO { DEFAULT_REFUSAL } else { refusal.min(LONGEST_REFUSAL) };
            // Just over an interval, so that it covers the next cycle even if the last one was at this instant.
            agent.filters.add(framework, resources, now + asked.max(self.interval + Span(1)));
            self.filtering.insert(framework);
        }
    }

    /// Stops offers to the framework. It keeps what it holds, and its filters.
    pub fn suppress(&mut self, framework: FrameworkId) {
        self.listening.remove(framework);
    }

    /// Ends its suppression and clears its filters.
    pub fn revive(&mut self, framework: FrameworkId) {
        if self.filtering.remove(framework) {
            self.agents.iter_mut().for_each(|agent| agent.filters.clear(framework));
        }
        self.listening.insert(framework);
        self.all_agents_due = true;
    }

    /// Runs the cycle that is due, if any. The offers come in one batch for each framework.
    pub fn poll(&mut self, now: Time) -> Vec<Offer> {
        if now >= self.next_cycle {
            self.next_cycle = now + self.interval;
            self.all_agents_due = true;
        }
        let due = if self.all_agents_due { &self.present } else { &self.new_agents };
        let mut due: Vec<AgentId> = due.iter().copied().collect();
        self.all_agents_due = false;
        self.new_agents.clear();
        due.shuffle(&mut self.shuffler);
        let mut offers = Vec::new();
        for agent in due {
            self.offer_agent(now, agent, &mut offers);
        }
        offers.sort_by_key(|offer| offer.framework);
        offers
    }

    /// One agent's part of a cycle.
    pub fn offer_agent(&mut self, now: Time, agent: AgentId, offers: &mut Vec<Offer>) {
        let Agent { free, filters, .. } = &mut self.agents[agent.0];
        filters.expire(now);
        if free.reservations().next().is_none() {
            // Every role has the same candidate, and only one can get it.
            let candidate = free.clone();
            self.eligible.assign(&self.listening);
            return offers.extend(self.offer_to_first_eligible(agent, candidate));
        }
        for delegate in self.sorter.delegates() {
            let (role, members) = self.sorter.role_of(delegate);
            self.eligible.assign(members);
            self.eligible.keep_only(&self.listening);
            if !self.eligible.is_empty() {
                let candidate = self.agents[agent.0].free.available_to(role);
                offers.extend(self.offer_to_first_eligible(agent, candidate));
            }
        }
    }

    fn offer_to_first_eligible(&mut self, agent: AgentId, candidate: Resources) -> Option<Offer> {
        if !Self::is_worth_offering(&candidate) {
            return None;
        }
        self.eligible.remove_all(self.agents[agent.0].filters.blocked(&candidate));
        let framework = self.sorter.first_of(&self.eligible)?;
        self.grant(framework, agent, &candidate);
        Some(Offer { framework, agent, resources: candidate })
    }

    fn grant(&mut self, framework: FrameworkId, agent: AgentId, resources: &Resources) {
        let Agent { free, held, .. } = &mut self.agents[agent.0];
        *free = free.minus(resources);
        let held = held.entry(framework).or_default();
        *held = held.plus(resources);
        self.sorter.grant(framework, resources);
    }

    /// Which of these frameworks a cycle would turn to first.
    pub fn first_of(&mut self, frameworks: &Frameworks) -> Option<FrameworkId> {
        self.sorter.first_of(frameworks)
    }

    /// The part of the cluster that each of these frameworks is due, if they alone divide it by their roles' weights.
    pub fn fair_parts(&self, frameworks: &Frameworks) -> BTreeMap<FrameworkId, f64> {
        self.sorter.fair_parts(frameworks)
    }

    /// The largest part of any resource that the framework would hold with `count` more of `task`.
    pub fn share_with(&self, framework: FrameworkId, task: &Resources, count: u32) -> f64 {
        self.sorter.share_with(framework, task, count)
    }

    pub fn free(&self, agent: AgentId) -> &Resources {
        &self.agents[agent.0].free
    }

    /// As of each agent's last cycle.
    pub fn filters_in_force(&self) -> usize {
        self.agents.iter().map(|agent| agent.filters.count()).sum()
    }
}
