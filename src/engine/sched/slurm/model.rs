//! A configuration with its jobs: all that the runs of different seeds have in common.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::config::{Config, Memory, Node};
use super::job::{Job, Request};
use super::kind::{Kind, Maker};
use super::limits::Counters;
use super::need::{MOST_GRES, Room};
use super::node_set::NodeSet;
use super::placement::{self, Offer};
use crate::engine::model::cluster::NO_USER;
use crate::engine::model::wording::counted;
use crate::engine::model::{Span, Time};

/// What no file of Slurm's says.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// Jobs that really started before this run as they did, and are left out of the result.
    pub from: Option<Time>,
    /// The most that passes between a job's end and the release of its nodes.
    pub end_delay: Span,
    pub boot_time: Span,
    pub outages: Vec<Outage>,
    /// A job that the real cluster ran was accepted, so only a what-if has it refused for a limit on submitted jobs.
    pub refuses_real_jobs: bool,
}

#[derive(Clone, Debug)]
pub struct Outage {
    pub nodes: Vec<usize>,
    pub time: Range<Time>,
}

pub struct Model {
    pub config: Config,
    pub conditions: Conditions,
    /// In order of submission.
    pub jobs: Vec<Job>,
    /// The time limit of each job that a what-if has given another.
    pub(super) new_limits: Vec<Option<Span>>,
    pub notes: Vec<String>,
    pub(super) kinds: Vec<Kind>,
    pub(super) kind_of: Vec<usize>,
    pub(super) counters: Counters,
    pub(super) empty: Vec<Room>,
    pub(super) partitions: Vec<NodeSet>,
    pub(super) node_indices: FxHashMap<String, usize>,
}

impl Model {
    /// `new_limit` gives a job's time limit in a what-if, from the one that it has. There is at least one partition.
    pub fn new(
        mut config: Config,
        mut jobs: Vec<Job>,
        conditions: Conditions,
        new_limit: impl Fn(&Job, Option<Span>) -> Option<Span>,
    ) -> Self {
        jobs.sort_by_key(|job| job.submit);
        let mut notes = Vec::new();
        let associations = enrol(&mut config, &jobs, &mut notes);
        let asked = jobs.iter().flat_map(|job| &job.request.gres).map(|(name, _)| name.as_str());
        let mut gres = Vec::from_iter(asked.filter(|name| !name.contains(':')).collect::<BTreeSet<_>>());
        gres.sort_by_key(|name| *name != "gres/gpu");
        if gres.len() > MOST_GRES {
            notes.push(format!("{} only select nodes, and are not counted", gres.split_off(MOST_GRES).join(", ")));
        }

        let (mut maker, mut kinds, mut known) = (Maker::new(&config, &gres), Vec::new(), FxHashMap::default());
        let (mut kind_of, mut new_limits) = (Vec::new(), Vec::new());
        for job in &jobs {
            let partition = config.partition(&job.request.partition).map(|index| &config.partitions[index]);
            let old = job
                .limit
                .or(partition.and_then(|it| it.default_time.filter(|usual| *usual >= job.run).or(it.max_time)));
            let is_past = job.real_start().zip(conditions.from).is_some_and(|(start, from)| start < from);
            let limit = if is_past { old } else { new_limit(job, old) };
            // Slurm's own kill came up to a minute late, so the recorded run may be longer than its limit.
            let is_new = |limit: &Span| {
                old.is_none_or(|old| *limit < old) || (job.limit.is_none() && *limit + Span::secs(60) < job.run)
            };
            new_limits.push(limit.filter(is_new));
            kind_of.push(*known.entry((&job.request, limit)).or_insert_with(|| {
                kinds.push(maker.make(&job.request, limit, associations[&job.request]));
                kinds.len() - 1
            }));
        }
        let count = |node: &Node, place: usize| Some(*node.gres.get(*gres.get(place)?)? as i32);
        let empty = config.nodes.iter().map(|node| Room {
            cpus: node.cpus as i32,
            jobs: 0,
            memory: node.memory as i64,
            gres: std::array::from_fn(|place| count(node, place).unwrap_or(0)),
        });
        let set = |nodes: &[usize]| NodeSet::of(config.nodes.len(), nodes.iter().copied());
        let model = Self {
            counters: maker.counter_ids.counters(),
            empty: empty.collect(),
            partitions: config.partitions.iter().map(|partition| set(&partition.nodes)).collect(),
            node_indices: config.nodes.iter().map(|node| node.name.clone()).zip(0..).collect(),
            kinds: Vec::new(),
            kind_of,
            new_limits,
            notes,
            conditions,
            config,
            jobs,
        };
        for kind in &mut kinds {
            kind.misfit = kind.misfit.take().or_else(|| model.lacking_nodes(kind));
        }
        Self { kinds, ..model }
    }

    fn lacking_nodes(&self, kind: &Kind) -> Option<String> {
        let Kind { need, request, .. } = kind;
        let usable = need.eligible.iter().filter(|&node| !self.config.nodes[node].is_down);
        let offers = usable.map(|node| Offer { node, cpus: need.offer(&self.empty[node]), weight: 0 });
        if placement::choose(&self.config, need, &Vec::from_iter(offers.filter(|offer| offer.cpus > 0))).is_some() {
            return None;
        }
        let mut parts = vec![format!("{} on {}", counted(need.cpus as u64, "CPU"), counted(need.nodes as u64, "node"))];
        parts.extend(request.memory.filter(|_| self.config.counts_memory).map(|memory| match memory {
            Memory::PerCpu(mib) => format!("{mib} MiB a CPU"),
            Memory::PerNode(mib) => format!("{mib} MiB a node"),
        }));
        parts.extend(request.gres.iter().map(|(name, count)| format!("{name}={count}")));
        parts.extend((!request.constraints.is_empty()).then(|| format!("the features {}", request.constraints)));
        Some(format!("partition {} has no nodes for {}", self.config.partitions[kind.partition].name, parts.join(", ")))
    }

    pub(super) fn kind(&self, job: usize) -> &Kind {
        &self.kinds[self.kind_of[job]]
    }

    /// Whether the job is in the result, being neither of the warm-up nor one that never ran.
    pub fn counts(&self, job: usize) -> bool {
        let job = &self.jobs[job];
        !job.never_ran() && job.real_start().is_none_or(|start| Some(start) >= self.conditions.from)
    }

    pub fn partition_of(&self, job: usize) -> &str {
        match &*self.jobs[job].request.partition {
            "" => &self.config.partitions[self.kind(job).partition].name,
            named => named,
        }
    }

    pub fn misfit(&self, job: usize) -> Option<&str> {
        self.kind(job).misfit.as_deref()
    }
}

/// Finds each request's association. Users, accounts and QOS that the database no longer has are added to it.
fn enrol(config: &mut Config, jobs: &[Job], notes: &mut Vec<String>) -> FxHashMap<Arc<Request>, usize> {
    let accounts = &mut config.accounts;
    let (associations_before, qos_before) = (accounts.associations.len(), accounts.qos.len());
    let mut found = FxHashMap::default();
    for request in jobs.iter().map(|job| &job.request) {
        if found.contains_key(request) {
            continue;
        }
        let user = if request.user.is_empty() { NO_USER } else { &request.user };
        let account =
            if request.account.is_empty() { accounts.default_account(user) } else { &request.account }.to_owned();
        let association = accounts.find([&account, user, &request.partition]).unwrap_or_else(|| {
            let parent = accounts.add(0, [&account, "", ""]);
            accounts.add(parent, [&account, user, ""])
        });
        if !request.qos.is_empty() {
            accounts.add_qos(&request.qos);
        }
        found.insert(request.clone(), association);
    }
    let matters = config.enforces_limits || config.priority.fair_share > 0.0;
    if let Some(added @ [first, ..]) = accounts.associations.get(associations_before..).filter(|_| matters) {
        let added = counted(added.len() as u64, "association");
        notes
            .push(format!("the jobs have {added} that no file defines, which get 1 share each (the first is {first})"));
    }
    if accounts.qos.len() > qos_before && (config.enforces_limits || config.priority.qos > 0.0) {
        let names = Vec::from_iter(accounts.qos[qos_before..].iter().map(|qos| qos.name.as_str())).join(", ");
        notes.push(format!("no file defines the QOS {names}, which get no priority and no limits; see --qos"));
    }
    found
}
