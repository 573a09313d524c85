//! Keeps roles and frameworks in order of dominant share.
//!
//! They form one tree. A role's children are its nested roles and one node, named `.` as in Mesos, that holds its own
//! frameworks. A grant moves one node on each level; only a change of capacity, weights or members sorts again.
//!
//! Outstanding offers count as held. Ties go to the fewest grants ever received, then to the first name, byte by byte.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{FrameworkId, Frameworks};
use crate::engine::model::resources::{Resources, Scalar};

const ROOT: usize = 0;

pub struct Sorter {
    nodes: Vec<Node>,
    /// For each node. Apart from `nodes`, so that a search touches little memory.
    places: Vec<Place>,
    roles: BTreeMap<String, usize>,
    /// Each framework's node.
    leaves: Vec<usize>,
    /// The cluster's total of each scalar.
    capacity: Vec<(String, Scalar)>,
    stale: Stale,
}

struct Node {
    name: String,
    weight: f64,
    /// By the indices of `Sorter::capacity`, summed over the subtree.
    held: Vec<Scalar>,
    /// In order of their keys, unless the sorter is stale. A grant mostly moves the first to near the end.
    children: VecDeque<usize>,
    kind: Kind,
}

enum Kind {
    Role { own: Option<usize> },
    Members { role: String, frameworks: Frameworks },
    Framework,
}

#[derive(Clone, Copy, Default)]
struct Place {
    key: Key,
    parent: usize,
    /// Absent for a node that has children.
    framework: Option<FrameworkId>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// The bits of a float that is not negative, which order as its value does.
    share: u64,
    grants: u64,
    name_rank: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stale {
    Nothing,
    Shares,
    Names,
}

impl Node {
    fn new(name: &str, kind: Kind) -> Self {
        Self { name: name.to_owned(), weight: 1.0, held: Vec::new(), children: VecDeque::new(), kind }
    }
}

impl Sorter {
    pub fn new() -> Self {
        Self {
            nodes: vec![Node::new("", Kind::Role { own: None })],
            places: vec![Place::default()],
            roles: BTreeMap::new(),
            leaves: Vec::new(),
            capacity: Vec::new(),
            stale: Stale::Nothing,
        }
    }

    fn add_node(&mut self, parent: usize, name: &str, kind: Kind) -> usize {
        let node = self.nodes.len();
        self.nodes.push(Node::new(name, kind));
        self.places.push(Place { parent, ..Place::default() });
        self.nodes[parent].children.push_back(node);
        self.stale = Stale::Names;
        node
    }

    fn role_node(&mut self, role: &str) -> usize {
        let mut node = ROOT;
        for end in role.match_indices('/').map(|(end, _)| end).chain([role.len()]) {
            let path = &role[..end];
            node = self.roles.get(path).copied().unwrap_or_else(|| {
                let name = path.rsplit('/').next().unwrap_or(path);
                let child = self.add_node(node, name, Kind::Role { own: None });
                self.roles.insert(path.to_owned(), child);
                child
            });
        }
        node
    }

    pub fn add(&mut self, name: &str, role: &str) -> FrameworkId {
        let framework = FrameworkId(self.leaves.len() as u32);
        let role_node = self.role_node(role);
        let parent = match self.nodes[role_node].kind {
            Kind::Role { own: Some(own) } => own,
            _ => self.add_node(role_node, ".", Kind::Members { role: role.into(), frameworks: Frameworks::default() }),
        };
        self.nodes[role_node].kind = Kind::Role { own: Some(parent) };
        if let Kind::Members { frameworks, .. } = &mut self.nodes[parent].kind {
            frameworks.insert(framework);
        }
        let leaf = self.add_node(parent, name, Kind::Framework);
        self.places[leaf].framework = Some(framework);
        self.leaves.push(leaf);
        framework
    }

    /// It must hold nothing. Its role remembers the grants that it received.
    pub fn remove(&mut self, framework: FrameworkId) {
        let leaf = self.leaves[framework.index()];
        let parent = self.places[leaf].parent;
        self.nodes[parent].children.retain(|&child| child != leaf);
        if let Kind::Members { frameworks, .. } = &mut self.nodes[parent].kind {
            frameworks.remove(framework);
        }
    }

    pub fn set_weight(&mut self, role: &str, weight: f64) {
        let node = self.role_node(role);
        self.nodes[node].weight = weight;
        self.stale = self.stale.max(Stale::Shares);
    }

    pub fn add_capacity(&mut self, resources: &Resources) {
        for (name, amount) in resources.scalars() {
            match self.capacity.iter_mut().find(|(known, _)| known == name) {
                Some((_, total)) => *total = *total + amount,
                None => self.capacity.push((name.to_owned(), amount)),
            }
        }
        self.stale = self.stale.max(Stale::Shares);
    }

    pub fn remove_capacity(&mut self, resources: &Resources) {
        for (name, total) in &mut self.capacity {
            *total = *total - resources.scalar(name);
        }
        self.stale = self.stale.max(Stale::Shares);
    }

    pub fn grant(&mut self, framework: FrameworkId, resources: &Resources) {
        self.account(framework, resources, |held, amount| held + amount, 1);
    }

    pub fn release(&mut self, framework: FrameworkId, resources: &Resources) {
        self.account(framework, resources, |held, amount| held - amount, 0);
    }

    fn account(
        &mut self,
        of: FrameworkId,
        resources: &Resources,
        change: impl Fn(Scalar, Scalar) -> Scalar,
        grants: u64,
    ) {
        let leaf = self.leaves[of.index()];
        for (name, amount) in resources.scalars() {
            let Some(index) = self.capacity.iter().position(|(known, _)| known == name) else { continue };
            let mut node = leaf;
            while node != ROOT {
                let held = &mut self.nodes[node].held;
                if held.len() <= index {
                    held.resize(self.capacity.len(), Scalar::ZERO);
                }
                held[index] = change(held[index], amount);
                node = self.places[node].parent;
            }
        }
        let mut node = leaf;
        while node != ROOT {
            let old = self.places[node].key;
            self.rekey(node, Key { share: self.share(node), grants: old.grants + grants, ..old });
            node = self.places[node].parent;
        }
    }

    fn share(&self, node: usize) -> u64 {
        let Node { held, weight, .. } = &self.nodes[node];
        let shares = held.iter().zip(&self.capacity).filter_map(|(held, (_, total))| held.fraction_of(*total));
        (shares.fold(0.0, f64::max) / weight).to_bits()
    }

    pub fn share_with(&self, framework: FrameworkId, task: &Resources, count: u32) -> f64 {
        let held = self.nodes[self.leaves[framework.index()]].held.iter().chain(std::iter::repeat(&Scalar::ZERO));
        let shares = (held.zip(&self.capacity))
            .filter_map(|(&held, (name, total))| (held + task.scalar(name).times(count)).fraction_of(*total));
        shares.fold(0.0, f64::max)
    }

    pub fn fair_parts(&self, frameworks: &Frameworks) -> BTreeMap<FrameworkId, f64> {
        let path = |framework: FrameworkId| {
            let upwards =
                std::iter::successors(Some(self.leaves[framework.index()]), |&node| Some(self.places[node].parent));
            upwards.take_while(|&node| node != ROOT)
        };
        let mut weights_below: BTreeMap<usize, f64> = BTreeMap::new();
        for node in frameworks.iter().flat_map(path).collect::<BTreeSet<_>>() {
            *weights_below.entry(self.places[node].parent).or_default() += self.nodes[node].weight;
        }
        let part = |node: usize| self.nodes[node].weight / weights_below[&self.places[node].parent];
        frameworks.iter().map(|framework| (framework, path(framework).map(part).product())).collect()
    }

    fn rekey(&mut self, node: usize, key: Key) {
        let parent = self.places[node].parent;
        let siblings = &mut self.nodes[parent].children;
        if self.stale == Stale::Nothing && siblings.len() > 1 {
            let place_of =
                |siblings: &VecDeque<usize>, key| siblings.partition_point(|&other| self.places[other].key < key);
            siblings.remove(if siblings[0] == node { 0 } else { place_of(siblings, self.places[node].key) });
            siblings.insert(place_of(siblings, key), node);
        }
        self.places[node].key = key;
    }

    fn refresh(&mut self) {
        if self.stale == Stale::Nothing {
            return;
        }
        for node in 0..self.nodes.len() {
            let mut children = std::mem::take(&mut self.nodes[node].children);
            if self.stale == Stale::Names {
                children.make_contiguous().sort_by_key(|&child| (&self.nodes[child].name, child));
                children.iter().enumerate().for_each(|(rank, &child)| self.places[child].key.name_rank = rank);
            }
            children.iter().for_each(|&child| self.places[child].key.share = self.share(child));
            children.make_contiguous().sort_by_key(|&child| self.places[child].key);
            self.nodes[node].children = children;
        }
        self.stale = Stale::Nothing;
    }

    /// Walking the order soon meets one of many, and a few are soon compared with each other. The walk stops when it has
    /// cost as much as comparing would, so the frameworks outside `wanted` never add more than that.
    pub fn first_of(&mut self, wanted: &Frameworks) -> Option<FrameworkId> {
        self.refresh();
        let mut steps = wanted.count();
        let are_many = steps.saturating_mul(steps) >= self.leaves.len();
        let met = if are_many { self.walk(ROOT, wanted, &mut steps) } else { None };
        met.or_else(|| wanted.iter().min_by(|a, b| self.compare(self.leaves[a.index()], self.leaves[b.index()])))
    }

    fn walk(&self, node: usize, wanted: &Frameworks, steps: &mut usize) -> Option<FrameworkId> {
        for &child in &self.nodes[node].children {
            *steps = steps.checked_sub(1)?;
            let met = match self.places[child].framework {
                Some(framework) => wanted.contains(framework).then_some(framework),
                None => self.walk(child, wanted, steps),
            };
            if met.is_some() {
                return met;
            }
        }
        None
    }

    /// Two frameworks rank as their ancestors do where those are siblings.
    fn compare(&self, mut a: usize, mut b: usize) -> Ordering {
        while self.places[a].parent != self.places[b].parent {
            // A node's index is above its ancestors', so the later parent cannot be common to both.
            let lower = if self.places[a].parent > self.places[b].parent { &mut a } else { &mut b };
            *lower = self.places[*lower].parent;
        }
        self.places[a].key.cmp(&self.places[b].key)
    }

    pub fn role_of(&self, framework: FrameworkId) -> (&str, &Frameworks) {
        match &self.nodes[self.places[self.leaves[framework.index()]].parent].kind {
            Kind::Members { role, frameworks } => (role, frameworks),
            _ => unreachable!("a framework's parent holds its role's members"),
        }
    }

    /// One framework of each role that has any, in the order of the roles.
    pub fn delegates(&mut self) -> Vec<FrameworkId> {
        self.refresh();
        let (mut delegates, mut unvisited) = (Vec::new(), vec![ROOT]);
        while let Some(node) = unvisited.pop() {
            match &self.nodes[node].kind {
                Kind::Members { frameworks, .. } => delegates.extend(frameworks.iter().next()),
                _ => unvisited.extend(self.nodes[node].children.iter().rev()),
            }
        }
        delegates
    }
}
