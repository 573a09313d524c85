//! The cases of Mesos's sorter and allocator tests.

use crate::engine::model::resources::Resources;
use crate::engine::model::{Span, Time};
use crate::engine::sched::sharing::offers::sorter::Sorter;
use crate::engine::sched::sharing::offers::{Allocator, FrameworkId, Frameworks, Offer};

fn pair(cpus: f64, memory: f64) -> Resources {
    format!("cpus:{cpus};mem:{memory}").parse().unwrap()
}

/// One framework in each role, on a cluster of (100, 100).
struct Roles {
    sorter: Sorter,
    present: Frameworks,
    names: Vec<&'static str>,
}

impl Roles {
    fn holding(holdings: &[(&'static str, f64, f64)]) -> Self {
        let mut roles = Self { sorter: Sorter::new(), present: Frameworks::default(), names: Vec::new() };
        roles.sorter.add_capacity(&pair(100.0, 100.0));
        holdings.iter().for_each(|&(role, cpus, memory)| roles.add(role, cpus, memory));
        roles
    }

    fn add(&mut self, role: &'static str, cpus: f64, memory: f64) {
        let framework = self.sorter.add(role, role);
        self.sorter.grant(framework, &pair(cpus, memory));
        self.present.insert(framework);
        self.names.push(role);
    }

    fn order(&mut self) -> Vec<&'static str> {
        let mut left = self.present.clone();
        let order: Vec<_> =
            std::iter::from_fn(|| self.sorter.first_of(&left).filter(|&first| left.remove(first))).collect();
        assert_eq!(order, self.sorter.delegates());
        order.iter().map(|framework| self.names[framework.index()]).collect()
    }
}

#[test]
fn the_lowest_dominant_share_is_first() {
    let mut roles = Roles::holding(&[("a", 5.0, 5.0), ("b", 6.0, 6.0), ("c", 1.0, 1.0), ("d", 3.0, 1.0)]);
    assert_eq!(roles.order(), ["c", "d", "a", "b"]);
    roles.sorter.release(FrameworkId(0), &pair(5.0, 5.0));
    roles.sorter.remove(FrameworkId(0));
    roles.present.remove(FrameworkId(0));
    roles.sorter.release(FrameworkId(1), &pair(4.0, 4.0));
    assert_eq!(roles.order(), ["c", "b", "d"]);
    roles.add("e", 1.0, 5.0);
    roles.sorter.remove_capacity(&pair(50.0, 0.0));
    assert_eq!(roles.order(), ["c", "b", "e", "d"]);
}

#[test]
fn weights_divide_shares() {
    let mut roles = Roles::holding(&[("a", 5.0, 5.0), ("b", 6.0, 6.0), ("c", 4.0, 4.0), ("d", 10.0, 20.0)]);
    roles.sorter.set_weight("b", 2.0);
    roles.sorter.set_weight("d", 10.0);
    assert_eq!(roles.order(), ["d", "b", "c", "a"]);
}

#[test]
fn fewer_grants_break_a_tie() {
    let mut roles =
        Roles::holding(&[("a", 3.0, 3.0), ("b", 3.0, 3.0), ("c", 1.0, 1.0), ("d", 2.0, 2.0), ("e", 3.0, 3.0)]);
    for framework in [2, 2, 3] {
        roles.sorter.grant(FrameworkId(framework), &pair(1.0, 1.0));
    }
    assert_eq!(roles.order(), ["a", "b", "e", "d", "c"]);
}

#[test]
fn names_break_the_last_tie_byte_by_byte() {
    let mut roles = Roles::holding(&[("framework2", 1.0, 1.0), ("framework10", 1.0, 1.0)]);
    assert_eq!(roles.order(), ["framework10", "framework2"]);
}

#[test]
fn nested_roles_sort_by_their_subtrees() {
    assert_eq!(Roles::holding(&[("a", 6.0, 6.0), ("b/c", 4.0, 4.0), ("b/d", 3.0, 3.0)]).order(), ["a", "b/d", "b/c"]);
}

fn allocator() -> Allocator {
    Allocator::new(Allocator::DEFAULT_INTERVAL, 0)
}

fn second(second: i64) -> Time {
    Time::ZERO + Span::secs(second)
}

fn receivers(offers: &[Offer]) -> Vec<u32> {
    offers.iter().map(|offer| offer.framework.0).collect()
}

fn add_agent(allocator: &mut Allocator, cpus: f64, memory: f64) -> Vec<Offer> {
    allocator.add_agent(pair(cpus, memory), &[]);
    allocator.poll(Time::ZERO)
}

#[test]
fn roles_come_before_frameworks() {
    let mut allocator = allocator();
    allocator.add_framework("f1", "role1");
    assert_eq!(receivers(&add_agent(&mut allocator, 2.0, 1024.0)), [0]);
    allocator.add_framework("f2", "role2");
    assert_eq!(receivers(&add_agent(&mut allocator, 1.0, 512.0)), [1]);
    assert_eq!(receivers(&add_agent(&mut allocator, 3.0, 2048.0)), [1]);
    allocator.add_framework("f3", "role1");
    assert_eq!(receivers(&add_agent(&mut allocator, 4.0, 4096.0)), [2]);
    allocator.add_framework("f4", "role1");
    assert_eq!(receivers(&add_agent(&mut allocator, 1.0, 512.0)), [1]);
}

#[test]
fn agents_split_as_the_weights_do() {
    let mut allocator = allocator();
    for _ in 0..6 {
        allocator.add_agent(pair(2.0, 1024.0), &[]);
    }
    let split = |allocator: &mut Allocator, now: Time| {
        let offers = allocator.poll(now);
        offers.iter().for_each(|offer| allocator.recover(now, offer, Span::ZERO));
        receivers(&offers)
    };
    allocator.add_framework("f1", "role1");
    allocator.add_framework("f2", "role2");
    assert_eq!(split(&mut allocator, second(0)), [0, 0, 0, 1, 1, 1]);
    allocator.set_weight("role2", 2.0);
    assert_eq!(split(&mut allocator, second(1)), [0, 0, 1, 1, 1, 1]);
    allocator.set_weight("role3", 3.0);
    allocator.add_framework("f3", "role3");
    assert_eq!(split(&mut allocator, second(1)), [0, 1, 1, 2, 2, 2]);
}

#[test]
fn crumbs_are_not_offered() {
    let mut allocator = allocator();
    allocator.add_framework("f1", "*");
    let offered = [(0.005, 16.0), (0.01, 16.0), (0.005, 32.0)]
        .map(|(cpus, memory)| add_agent(&mut allocator, cpus, memory).len());
    assert_eq!(offered, [0, 1, 1]);
}

/// One framework that has just declined the only agent.
fn after_decline(refusal: Span) -> Allocator {
    let mut allocator = allocator();
    allocator.add_framework("f1", "*");
    let offers = add_agent(&mut allocator, 2.0, 100.0);
    allocator.recover(Time::ZERO, &offers[0], refusal);
    assert_eq!(allocator.poll(Time::ZERO), [], "declining starts no cycle");
    allocator
}

#[test]
fn a_refusal_lasts_as_long_as_it_should() {
    const YEAR: i64 = 365 * 86_400;
    for (refusal, next_offer) in [
        (Span::ZERO, 1),
        (Span(1), 2),
        (Span::secs(2), 2),
        (Span::secs(3), 3),
        (Span::secs(-1), 5),
        (Span::LONGEST, YEAR),
    ] {
        let mut allocator = after_decline(refusal);
        let mut cycles = (1..10).chain([YEAR - 1, YEAR]);
        assert_eq!(cycles.find(|&cycle| !allocator.poll(second(cycle)).is_empty()), Some(next_offer), "{refusal}");
    }
}

#[test]
fn a_filter_blocks_only_what_it_contains() {
    for (memory, is_offered) in [(100.0, false), (101.0, true)] {
        let mut allocator = allocator();
        let (refuser, other) = (allocator.add_framework("f1", "*"), allocator.add_framework("f2", "*"));
        let agent = allocator.add_agent(pair(2.0, 101.0), &[(other, pair(0.0, 1.0))]);
        let refused = allocator.poll(second(0)).remove(0);
        assert_eq!(refused, Offer { framework: refuser, agent, resources: pair(2.0, 100.0) });
        allocator.recover(second(0), &refused, Span::secs(60));
        assert_eq!(receivers(&allocator.poll(second(1))), [other.0]);
        allocator.suppress(other);
        allocator.recover(second(1), &Offer { framework: other, agent, resources: pair(1.0, memory) }, Span::ZERO);
        assert_eq!(allocator.poll(second(2)).len(), usize::from(is_offered));
    }
}

#[test]
fn revive_ends_filters_and_suppression_at_once() {
    let mut allocator = after_decline(Span::secs(2));
    allocator.suppress(FrameworkId(0));
    assert_eq!((allocator.poll(second(1)), allocator.filters_in_force()), (vec![], 1));
    assert_eq!((allocator.poll(second(2)), allocator.filters_in_force()), (vec![], 0));
    allocator.revive(FrameworkId(0));
    let offers = allocator.poll(second(2));
    allocator.recover(second(2), &offers[0], Span::secs(60));
    allocator.revive(FrameworkId(0));
    assert_eq!(allocator.poll(second(2)), offers);
}

#[test]
fn equal_frameworks_alternate() {
    let mut allocator = allocator();
    allocator.add_framework("f1", "*");
    allocator.add_framework("f2", "*");
    allocator.add_agent(pair(2.0, 1024.0), &[]);
    let turn = |cycle| {
        let offer = allocator.poll(second(cycle)).remove(0);
        allocator.recover(second(cycle), &offer, Span::ZERO);
        offer.framework.0
    };
    assert_eq!(Vec::from_iter((0..6).map(turn)), [0, 1, 0, 1, 0, 1]);
}

#[test]
fn single_tasks_are_granted_as_in_the_drf_paper() {
    let mut allocator = allocator();
    let tasks = [pair(1.0, 4096.0), pair(3.0, 1024.0)];
    allocator.add_framework("A", "*");
    allocator.add_framework("B", "*");
    let agent = allocator.add_agent(pair(9.0, 18_432.0), &[]);
    let mut granted = String::new();
    for cycle in 0..9 {
        let mut offer = allocator.poll(second(cycle)).remove(0);
        let task = &tasks[offer.framework.index()];
        if offer.resources.contains(task) {
            offer.resources = offer.resources.minus(task);
            granted.push(['A', 'B'][offer.framework.index()]);
        }
        allocator.recover(second(cycle), &offer, Span::ZERO);
    }
    assert_eq!((granted.as_str(), allocator.free(agent)), ("ABABA", &pair(0.0, 4096.0)));
}
