use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Resources;

fn parsed(text: &str) -> Resources {
    text.parse().unwrap()
}

#[test]
fn strings_have_one_meaning() {
    for (text, meaning) in [
        ("cpus:1.5011", "cpu:1.501"),
        ("cpus:1.5015", "cpu:1.502"),
        ("cpus:0.5005", "cpu:0.5"),
        ("cpus:0;mem:1", "memory:1"),
        (" ;CPUs : 1 ;; cpu(*):2;", "cpu:3"),
        ("cpus(a/b):1;cpus:2;cpus( a/b ):0.1", "cpu:2;cpu(a/b):1.1"),
        ("ports:[4-6, 1-3]", "ports:[1-6]"),
        ("ports:[1-3];ports:[5-6,2-2]", "ports:[1-3,5-6]"),
        ("ports:[];disks:{}", ""),
        ("disks:{b, a};disks:{a,c}", "disks:{a,b,c}"),
        ("n:[0-18446744073709551615,7-9]", "n:[0-18446744073709551615]"),
    ] {
        assert_eq!(parsed(text).to_string(), meaning, "{text}");
    }
}

#[test]
fn bad_strings_name_their_cause() {
    for (text, cause) in [
        ("cpus:-1", "-1 is negative"),
        ("cpus:nan", "not a finite number"),
        ("cpus:inf", "not a finite number"),
        ("cpus:1e300", "1e300 is above the largest amount"),
        ("cpus:0.0004", "below the smallest amount"),
        ("mem:4GB", "`4GB` is not a plain number"),
        ("cpus:1,5", "`1,5` is not a plain number"),
        ("cpus", "write name:value"),
        ("cpus:", "the value is missing"),
        (":4", "the name is missing"),
        ("cpus:4,mem:8", "separate resources with `;`"),
        ("cpus(a:4", "lacks its `)`"),
        ("cpus():4", "is not a role"),
        ("cpus(a//b):4", "is not a role"),
        ("cpus):4", "cannot hold ')'"),
        ("cİpu:4", "cannot hold '\\u{307}'"),
        ("ports:[9-1]", "9-1 is reversed"),
        ("ports:[-1-5]", "not a range"),
        ("ports:[1-5", "must end with `]`"),
        ("disks:{a,b,a}", "`a` is in the set twice"),
        ("ports:[1-2];ports(a):3", "a number here and ranges before"),
    ] {
        let error = text.parse::<Resources>().unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_reservation_serves_its_role_and_those_below() {
    let node = parsed("cpus:1;cpus(a):2;cpus(a/b):4;cpus(ab):8");
    assert_eq!(node.available_to("*"), parsed("cpus:1"));
    assert_eq!(node.available_to("a"), parsed("cpus:1;cpus(a):2"));
    assert_eq!(node.available_to("a/b"), parsed("cpus:1;cpus(a):2;cpus(a/b):4"));
    assert_eq!(node.available_to("ab"), parsed("cpus:1;cpus(ab):8"));
}

#[test]
fn tasks_use_reservations_first() {
    let (node, task) = (parsed("cpus:4;cpus(a):2;mem:100;ports:[1-9]"), parsed("cpus:1.5;mem:30"));
    assert_eq!(node.room_for(&task), 3);
    assert_eq!(node.room_for(&parsed("gpus:1")), 0);
    assert_eq!(node.portion(&task, 2), parsed("cpus:1;cpus(a):2;mem:60"));
}

/// Resources spelt out: thousandths by role, and every port and disk.
#[derive(Clone, Debug)]
struct Plain {
    cpus: BTreeMap<&'static str, u8>,
    ports: BTreeSet<u8>,
    disks: BTreeSet<u8>,
}

impl Plain {
    fn resources(&self) -> Resources {
        let cpus = self.cpus.iter().map(|(role, amount)| format!("cpus({role}):0.{amount:03};"));
        let ports = self.ports.iter().map(|port| format!("ports:[{port}-{port}];"));
        parsed(&cpus.chain(ports).chain(self.disks.iter().map(|disk| format!("disks:{{{disk}}};"))).collect::<String>())
    }

    fn combined(&self, other: &Self, cpus: fn(u8, u8) -> u8, sets: fn(&Members, &Members) -> Members) -> Resources {
        let cpus = self.cpus.iter().map(|(&role, &amount)| (role, cpus(amount, other.cpus[role]))).collect();
        Self { cpus, ports: sets(&self.ports, &other.ports), disks: sets(&self.disks, &other.disks) }.resources()
    }
}

type Members = BTreeSet<u8>;

fn plain() -> impl Strategy<Value = Plain> {
    let members = |most: u8| prop::collection::btree_set(0..most, 0..usize::from(most));
    (0..4u8, 0..4u8, members(12), members(3)).prop_map(|(unreserved, reserved, ports, disks)| Plain {
        cpus: [("*", unreserved), ("a", reserved)].into(),
        ports,
        disks,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

    #[test]
    fn arithmetic_agrees_with_plain_sets(a in plain(), b in plain()) {
        let (x, y) = (a.resources(), b.resources());
        prop_assert_eq!(x.plus(&y), a.combined(&b, |a, b| a + b, |a, b| a | b));
        prop_assert_eq!(x.minus(&y), a.combined(&b, u8::saturating_sub, |a, b| a - b));
        prop_assert_eq!(x.contains(&y), b.combined(&a, u8::saturating_sub, |a, b| a - b).is_empty());
        prop_assert!(x.plus(&y).contains(&x) && x.contains(&x.minus(&y)));
    }

    #[test]
    fn whatever_parses_prints_as_it_is_read(text in r"((cpus|é|p)(\([a*/]{0,3}\)?)?:?[\[{]?[-0-9.,eé ]{0,6}[\]}]?;?){0,3}") {
        if let Ok(resources) = text.parse::<Resources>() && resources.scalars().all(|(_, amount)| amount <= super::Scalar::LARGEST) {
            prop_assert_eq!(parsed(&resources.to_string()), resources);
        }
    }
}
