//! A cluster's nodes and its users' entitlements, as the sharing schedulers take them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::guarantees::{Load, Strategy};
use super::offers::Allocator;
use crate::engine::model::cluster::{Amounts, Cluster, Entitlement, NO_USER, NODES, Unit};
use crate::engine::model::resources::{CPU, MEMORY, Resources, Scalar};
use crate::engine::model::trace::Trace;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumMessage, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Sharer {
    /// Dominant resource fairness: the user who now holds least goes next, whatever they used before
    Drf,
    /// Guarantees each user a pool, and evicts jobs to honour it
    #[strum(to_string = "pools")]
    Guarantees,
}

/// When a user whose next job does not fit yet keeps the nodes that come free from users with larger shares.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Hold {
    /// If the job leaves its user within their fair part of the cluster
    #[default]
    WithinShare,
    /// No job starves, but nodes stand idle for the widest
    Always,
    /// No node stands idle, but small jobs can starve wider ones
    Never,
}

#[derive(Clone, Debug)]
pub struct Setup {
    pub nodes: Vec<NodeGroup>,
    /// Each task takes a node, whatever it asks for.
    pub whole_nodes: bool,
    pub unit: Unit,
    pub users: BTreeMap<String, User>,
    /// What holds for a user who is not in `users`.
    pub other_users: User,
    pub group_weights: BTreeMap<String, f64>,
    /// What a task asks for where its job does not say.
    pub task: Option<Resources>,
    pub strategy: Strategy,
    pub hold: Hold,
}

#[derive(Clone, Debug)]
pub struct NodeGroup {
    pub count: u32,
    pub resources: Resources,
}

#[derive(Clone, Debug)]
pub struct User {
    pub weight: f64,
    pub group: Option<String>,
    /// Zero where there is none.
    pub guarantee: Load,
}

impl Default for User {
    fn default() -> Self {
        Self { weight: 1.0, group: None, guarantee: Load::default() }
    }
}

impl User {
    pub fn role(&self, name: &str) -> String {
        self.group.as_ref().map_or_else(|| name.to_owned(), |group| format!("{group}/{name}"))
    }
}

impl Setup {
    pub const MOST_NODES: u32 = 1_000_000;

    pub fn new(nodes: Vec<NodeGroup>) -> Self {
        Self {
            nodes,
            whole_nodes: false,
            unit: Unit::Nodes,
            users: BTreeMap::new(),
            other_users: User::default(),
            group_weights: BTreeMap::new(),
            task: None,
            strategy: Strategy::default(),
            hold: Hold::default(),
        }
    }

    pub fn of_whole_nodes(count: u32, unit: Unit) -> Self {
        let resources = Resources::of_scalars([(CPU, Scalar::units(1)), (MEMORY, Scalar::units(1))]);
        Self { whole_nodes: true, unit, ..Self::new(vec![NodeGroup { count, resources }]) }
    }

    /// The users that own jobs in the trace, by name.
    pub fn users_of(trace: &Trace) -> Vec<&str> {
        let mut owns_jobs = vec![false; trace.users.len() + 1];
        trace.jobs.iter().for_each(|job| owns_jobs[job.user.map_or(trace.users.len(), |user| user as usize)] = true);
        let names = trace.users.iter().map(|name| &**name).chain([NO_USER]);
        let mut owners: Vec<&str> = names.zip(owns_jobs).filter_map(|(name, owns)| owns.then_some(name)).collect();
        owners.sort_unstable();
        owners.dedup();
        owners
    }

    pub fn user(&self, name: &str) -> &User {
        self.users.get(name).unwrap_or(&self.other_users)
    }

    pub fn node_count(&self) -> u32 {
        self.nodes.iter().map(|group| group.count).sum()
    }

    pub fn loads(&self) -> Vec<Load> {
        let each = |group: &NodeGroup| std::iter::repeat_n(Load::of(&group.resources), group.count as usize);
        self.nodes.iter().flat_map(each).collect()
    }

    /// The CPU and memory that every node has: on a uniform cluster, a whole node.
    pub fn smallest_node(&self) -> Resources {
        let least = |name| self.nodes.iter().map(|group| group.resources.scalar(name)).min().unwrap_or_default();
        Resources::of_scalars([CPU, MEMORY].map(|name| (name, least(name))))
    }

    pub fn label(&self, sharer: Sharer) -> String {
        let nodes = self.unit.count(self.node_count());
        match sharer {
            Sharer::Drf => format!("{sharer} (hold {}) on {nodes}", self.hold),
            Sharer::Guarantees => format!("{sharer} ({}) on {nodes}", self.strategy),
        }
    }

    pub fn describe(&self, users: &[&str]) -> Cluster {
        let mut capacity = Amounts::new();
        for group in self.nodes.iter().filter(|_| !self.whole_nodes) {
            for (name, amount) in group.resources.scalars() {
                *capacity.entry(name.to_owned()).or_default() += amount.times(group.count).value();
            }
        }
        let entitlement = |name: &&str| {
            let User { weight, guarantee, .. } = *self.user(name);
            let amounts = if self.whole_nodes {
                vec![(NODES, guarantee.cpu)]
            } else {
                vec![(CPU, guarantee.cpu), (MEMORY, guarantee.memory)]
            };
            let stated = amounts.into_iter().filter(|&(_, amount)| amount > Scalar::ZERO);
            let guarantee = stated.map(|(name, amount)| (name.to_owned(), amount.value())).collect();
            ((*name).to_owned(), Entitlement { weight, guarantee })
        };
        Cluster {
            capacity,
            users: users.iter().map(entitlement).collect(),
            ..Cluster::of(self.node_count(), self.unit)
        }
    }

    /// Why a job could not run under guarantees even on an empty cluster.
    pub fn misfit_under_guarantees(&self, task: Load, tasks: u32) -> Option<String> {
        let holds = |group: &NodeGroup| u64::from(Load::of(&group.resources).room_for(task)) * u64::from(group.count);
        let room: u64 = self.nodes.iter().map(holds).sum();
        (room < tasks.into()).then(|| self.explain_misfit(&task.resources(), tasks, room))
    }

    /// Why a job could not run on what is offered to `role` even on an empty cluster.
    pub fn misfit_in_offers(&self, task: &Resources, tasks: u32, role: &str) -> Option<String> {
        let holds = |group: &NodeGroup| {
            let offer = group.resources.available_to(role);
            u64::from(Allocator::is_worth_offering(&offer)) * u64::from(offer.room_for(task)) * u64::from(group.count)
        };
        let room: u64 = self.nodes.iter().map(holds).sum();
        (room < tasks.into()).then(|| self.explain_misfit(task, tasks, room))
    }

    /// Why a job whose tasks take a node each could not run even on an empty cluster.
    pub fn misfit_on_whole_nodes(&self, task: &Resources, tasks: u32) -> Option<String> {
        let fits = |group: &&NodeGroup| task.scalars().all(|(name, amount)| amount <= group.resources.scalar(name));
        let room: u64 = self.nodes.iter().filter(fits).map(|group| u64::from(group.count)).sum();
        (room < tasks.into()).then(|| self.explain_misfit(task, tasks, room))
    }

    fn explain_misfit(&self, task: &Resources, tasks: u32, room: u64) -> String {
        if room > 0 {
            return format!("it has {tasks} tasks, and the whole cluster has room for {room}");
        }
        let most = |name| self.nodes.iter().map(|group| group.resources.scalar(name)).max().unwrap_or_default();
        let fitting = || self.nodes.iter().filter(|group| group.resources.room_for(task) > 0);
        let cause = match task.scalars().find(|&(name, amount)| amount > most(name)) {
            Some((name, _)) if most(name) == Scalar::ZERO => format!("no node has any {name}"),
            Some((name, _)) => format!("no node has more {name} than {}", most(name)),
            None if fitting().next().is_none() => "no one node has all of that".into(),
            None if fitting().any(|group| group.resources.reservations().next().is_some()) => {
                "what it needs is reserved for other users".into()
            }
            None => "a node with less than 0.01 cpu and less than 32 memory is never offered".into(),
        };
        format!("it fits no node: a task asks for {task}, and {cause}")
    }
}
