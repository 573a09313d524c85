//! The allocator against the reference, under random histories.

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::reference::Reference;
use crate::engine::model::resources::Resources;
use crate::engine::model::{Span, Time};
use crate::engine::sched::sharing::offers::{Allocator, FrameworkId, Offer};

const ROLES: [&str; 6] = ["*", "a", "a/x", "a/y", "b", "b/x/deep"];
const AGENTS: [&str; 7] = [
    "cpus:2;mem:100",
    "cpus:2;mem:100",
    "cpus:8;mem:64;gpus:1;ports:[1-10]",
    "cpus:0.005;mem:40;disks:{p,q}",
    "cpus:1;cpus(a):2;mem(b):50",
    "cpus(a/x):1;cpus(a):1;mem:33;ports(b):[5-6]",
    "mem:16",
];
const PARTS: [&str; 6] = ["", "", "cpus:0.5", "mem:10;ports:[2-3]", "cpus:1.995;mem:70;disks:{p}", "cpus(a):0.5"];
const REFUSALS_MS: [i64; 8] = [0, 0, -1, 1, 1000, 2000, 3500, i64::MAX / 1000];

struct History {
    random: ChaCha8Rng,
    roles: &'static [&'static str],
    fast: Allocator,
    plain: Reference,
    now: Time,
    offers_seen: usize,
}

impl History {
    fn new(seed: u64, roles: &'static [&'static str]) -> Self {
        let (fast, plain) = (Allocator::new(Span::secs(1), seed), Reference::new(Span::secs(1), seed));
        Self { random: ChaCha8Rng::seed_from_u64(!seed), roles, fast, plain, now: Time::ZERO, offers_seen: 0 }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    fn any_framework(&mut self) -> Option<FrameworkId> {
        let present = self.plain.frameworks.iter().zip(0..).filter(|(framework, _)| !framework.removed);
        present.map(|(_, index)| FrameworkId(index)).choose(&mut self.random)
    }

    fn add_framework(&mut self) {
        let (name, role) = (format!("framework{}", self.plain.frameworks.len() * 7 % 101), self.pick(self.roles));
        self.fast.add_framework(&name, role);
        self.plain.add_framework(&name, role);
    }

    fn add_agent(&mut self) {
        let total: Resources = self.pick(&AGENTS).parse().unwrap();
        let part: Resources = self.pick(&PARTS).parse().unwrap();
        let used = total.minus(&total.minus(&part));
        let in_use = Vec::from_iter(self.any_framework().filter(|_| !used.is_empty()).map(|user| (user, used)));
        let agent = self.fast.add_agent(total.clone(), &in_use);
        self.plain.add_agent(agent, total);
        in_use.into_iter().for_each(|(framework, resources)| self.plain.grant(Offer { framework, agent, resources }));
    }

    fn decline(&mut self) -> Option<()> {
        let index = (0..self.plain.held.len()).choose(&mut self.random)?;
        let mut returned = self.plain.held[index].clone();
        returned.resources = returned.resources.minus(&self.pick(&PARTS).parse().unwrap());
        let refusal = Span::millis(self.pick(&REFUSALS_MS));
        self.fast.recover(self.now, &returned, refusal);
        self.plain.recover(self.now, index, returned, refusal);
        Some(())
    }

    /// Absent where there was nothing to act on.
    fn change(&mut self) -> Option<()> {
        match self.random.random_range(0..100) {
            0..5 => self.add_framework(),
            5..10 => self.add_agent(),
            10..12 => {
                let framework = self.any_framework()?;
                self.fast.remove_framework(framework);
                self.plain.remove_framework(framework);
            }
            12..15 => {
                let agent = *self.plain.agents.keys().choose(&mut self.random)?;
                self.fast.remove_agent(agent);
                self.plain.remove_agent(agent);
            }
            15..18 => {
                let framework = self.any_framework()?;
                self.fast.suppress(framework);
                self.plain.suppress(framework);
            }
            18..24 => {
                let framework = self.any_framework()?;
                self.fast.revive(framework);
                self.plain.revive(framework);
            }
            24..27 => {
                let (role, weight) = (self.pick(self.roles), self.pick(&[0.5, 1.0, 2.0, 10.0]));
                self.fast.set_weight(role, weight);
                self.plain.weights.insert(role.into(), weight);
            }
            27..42 => self.now = self.now + Span::millis(self.pick(&[500, 1000, 1000, 3000, 31_536_000_000])),
            _ => self.decline()?,
        }
        Some(())
    }

    fn compare(&mut self, context: &str) {
        let offers = self.fast.poll(self.now);
        assert_eq!(offers, self.plain.poll(self.now), "{context}");
        self.offers_seen += offers.len();
        for (&agent, total) in &self.plain.agents {
            let mut accounted = self.fast.free(agent).clone();
            for held in self.plain.held.iter().filter(|held| held.agent == agent) {
                assert!(total.minus(&accounted).contains(&held.resources), "held twice; {context}");
                accounted = accounted.plus(&held.resources);
            }
            assert_eq!(&accounted, total, "not conserved; {context}");
        }
    }
}

fn offers_agree(seeds: std::ops::Range<u64>, roles: &'static [&'static str], frameworks: usize, steps: usize) {
    let mut offers_seen = 0;
    for seed in seeds.clone() {
        let mut history = History::new(seed, roles);
        (0..frameworks).for_each(|_| history.add_framework());
        (0..3).for_each(|_| history.add_agent());
        for step in 0..steps {
            history.change();
            if history.random.random_bool(0.5) {
                history.compare(&format!("seed {seed}, step {step}"));
            }
        }
        offers_seen += history.offers_seen;
    }
    assert!(offers_seen * 10 > seeds.count() * steps, "only {offers_seen} offers were compared");
}

#[test]
fn nested_weighted_roles_get_the_offers_of_the_reference() {
    offers_agree(0..40, &ROLES, 4, 150);
}

#[test]
fn one_role_gets_the_offers_of_the_reference() {
    offers_agree(100..140, &ROLES[..1], 2, 200);
}

#[test]
fn more_frameworks_than_a_word_has_bits_get_the_offers_of_the_reference() {
    offers_agree(200..202, &ROLES[..3], 70, 100);
}
