//! Mesos's DeclineOffers benchmark. The caller holds the clock, and times `cycle`.
//!
//! Each of A like agents is partly used by one of F frameworks. F - 1 rounds make A offers each; the rest make none,
//! under A × F filters, until those expire at round 8,759.

use std::collections::VecDeque;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use super::{AgentId, Allocator, FrameworkId, Offer};
use crate::engine::model::resources::{MEMORY, Resources, Scalar};
use crate::engine::model::{Span, Time};

const ROUND: Span = Span::secs(3600);

#[derive(Clone, Copy)]
pub struct Scenario {
    pub agents: u32,
    pub frameworks: u32,
    pub refusal: Span,
    /// Agents differ, frameworks are in weighted, nested roles, and no two filters on an agent are alike.
    pub varied: bool,
    /// How many of the oldest agents are replaced before each round.
    pub churn: u32,
    pub seed: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Round {
    pub offers: usize,
    /// How many frameworks received an offer.
    pub frameworks: usize,
    pub filters: usize,
    pub seconds: f64,
}

pub struct Benchmark {
    scenario: Scenario,
    allocator: Allocator,
    sizes: ChaCha8Rng,
    /// Oldest first.
    agents: VecDeque<AgentId>,
    outstanding: Vec<Offer>,
    now: Time,
}

fn resources(text: &str) -> Resources {
    text.parse().expect("the benchmark's own resources are well formed")
}

impl Benchmark {
    pub fn new(scenario: Scenario) -> Self {
        let mut allocator = Allocator::new(Allocator::DEFAULT_INTERVAL, scenario.seed);
        for number in 1..=scenario.frameworks {
            let role = if scenario.varied { format!("group{}/team{}", number % 4, number % 5) } else { "*".into() };
            if scenario.varied {
                allocator.set_weight(&role, f64::from(1 + number % 5));
            }
            allocator.add_framework(&format!("framework{number}"), &role);
        }
        let mut sizes = ChaCha8Rng::seed_from_u64(scenario.seed);
        sizes.set_stream(1);
        let mut benchmark =
            Self { scenario, allocator, sizes, agents: VecDeque::new(), outstanding: Vec::new(), now: Time::ZERO };
        (0..scenario.agents).for_each(|_| benchmark.add_agent());
        benchmark
    }

    fn add_agent(&mut self) {
        let mut size =
            |least: u32| if self.scenario.varied { self.sizes.random_range(least..4 * least) } else { least };
        let (cpus, memory, disk, last_port) = (size(24), size(4096), size(4096), 31_000 + size(1000));
        let total = resources(&format!("cpus:{cpus};mem:{memory};disk:{disk};ports:[31000-{last_port}]"));
        let ports: Vec<String> = (0..16).map(|k| format!("{}-{}", 31_000 + 62 * k, 31_001 + 62 * k)).collect();
        let in_use = resources(&format!("cpus:16;mem:2014;disk:1024;ports:[{}]", ports.join(",")));
        let number = self.agents.back().map_or(0, |newest| newest.0 + 1);
        let user = FrameworkId((number % self.scenario.frameworks as usize) as u32);
        self.agents.push_back(self.allocator.add_agent(total, &[(user, in_use)]));
        self.outstanding.extend(self.allocator.poll(self.now));
    }

    /// Declines every outstanding offer and lets an hour pass.
    pub fn prepare_round(&mut self) {
        for _ in 0..self.scenario.churn {
            self.add_agent();
            if let Some(oldest) = self.agents.pop_front() {
                self.allocator.remove_agent(oldest);
            }
        }
        let kept = Resources::of_scalars(self.scenario.varied.then_some((MEMORY, Scalar::thousandths(1))));
        for mut offer in self.outstanding.drain(..) {
            if !kept.is_empty() {
                offer.resources = offer.resources.minus(&kept);
            }
            self.allocator.recover(self.now, &offer, self.scenario.refusal);
        }
        self.now = self.now + ROUND;
    }

    pub fn cycle(&mut self) {
        self.outstanding = self.allocator.poll(self.now);
    }

    pub fn last_round(&self, seconds: f64) -> Round {
        Round {
            offers: self.outstanding.len(),
            frameworks: self.outstanding.chunk_by(|a, b| a.framework == b.framework).count(),
            filters: self.allocator.filters_in_force(),
            seconds,
        }
    }
}
