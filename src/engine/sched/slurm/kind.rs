//! What the configuration makes of a request. Jobs that ask for the same are of one kind, and are ranked together.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::config::{BILLING, CPU, Config, GRES, MEMORY, Memory, NODE, Partition, YEAR};
use super::factors::Factors;
use super::features;
use super::job::{Layout, Request};
use super::limits::{CounterIds, Rule, Subject};
use super::need::{MOST_GRES, Need};
use super::node_set::NodeSet;
use crate::engine::model::Span;
use crate::engine::model::cluster::Amounts;
use crate::engine::model::wording::counted;

pub struct Kind {
    pub request: Arc<Request>,
    pub limit: Span,
    pub need: Need,
    pub partition: usize,
    pub association: usize,
    pub user: usize,
    /// All but age and fair share.
    pub factors: Factors,
    /// What a second of running adds to its association's usage.
    pub charge: f64,
    pub rules: Vec<Rule>,
    pub may_reserve: bool,
    /// Why no job of this kind can ever start.
    pub misfit: Option<String>,
}

/// Makes kinds, and keeps what they have in common.
pub struct Maker<'a> {
    config: &'a Config,
    /// The plain names of the generic resources that are counted.
    gres: &'a [&'a str],
    pub counter_ids: CounterIds,
    users: FxHashMap<Arc<str>, usize>,
    featured: FxHashMap<(usize, Arc<str>), NodeSet>,
    /// Of each partition.
    totals: Vec<Amounts>,
    highest_association_priority: u32,
    cpus: f64,
}

impl<'a> Maker<'a> {
    pub fn new(config: &'a Config, gres: &'a [&'a str]) -> Self {
        let total = |partition: &Partition| {
            let mut total = Amounts::new();
            for node in partition.nodes.iter().map(|&node| &config.nodes[node]) {
                let own = [(CPU, node.cpus.into()), (MEMORY, node.memory as f64), (NODE, 1.0)];
                for (name, amount) in own.into_iter().chain(node.gres.iter().map(|(name, it)| (name.as_str(), *it))) {
                    *total.entry(name.into()).or_default() += amount;
                }
            }
            total
        };
        let priorities = config.accounts.associations.iter().filter_map(|association| association.priority);
        Self {
            config,
            gres,
            counter_ids: CounterIds::default(),
            users: FxHashMap::default(),
            featured: FxHashMap::default(),
            totals: config.partitions.iter().map(total).collect(),
            highest_association_priority: priorities.max().unwrap_or(0),
            cpus: config.cpus().into(),
        }
    }

    pub fn make(&mut self, request: &Arc<Request>, limit: Option<Span>, association: usize) -> Kind {
        let (config, accounts) = (self.config, &self.config.accounts);
        let found = config.partition(&request.partition);
        let index = found.unwrap_or(0);
        let partition = &config.partitions[index];
        let named = Some(&*request.qos).filter(|name| !name.is_empty());
        let named = named.or_else(|| accounts.inherited(association, |it| it.default_qos.as_deref()));
        let own_qos = accounts.find_qos(named.unwrap_or("normal"));
        let mut qos: Vec<usize> = partition.qos.into_iter().chain(own_qos).collect();
        qos.dedup();
        let flagged = |flag: &str| own_qos.is_some_and(|qos| accounts.qos[qos].has(flag));
        if flagged("OverPartQOS") {
            qos.reverse();
        }

        let next_user = self.users.len();
        let user = *self.users.entry(request.user.clone()).or_insert(next_user);
        let need = self.need(request, index);
        let held = self.held(request, &need, partition);
        let length = limit.unwrap_or(YEAR);
        // A job without a time limit breaks no limit on time, as Slurm would give it the longest that it may have.
        let subject = Subject { association, user, qos: &qos, tres: &held, limit: limit.unwrap_or_default() };
        let rules = if config.enforces_limits { self.counter_ids.rules(accounts, &subject) } else { Ok(Vec::new()) };

        let lineage = accounts.lineage(association).map(|it| accounts.associations[it].account.as_str());
        let nodes = need.nodes as u32;
        let refusal = if !partition.is_up {
            Some("is not up".to_owned())
        } else if !partition.accounts.admits(lineage) {
            Some(format!("does not admit account {}", accounts.associations[association].account))
        } else if let Some(qos) = named.filter(|qos| !partition.qos_access.admits([*qos].into_iter())) {
            Some(format!("does not admit QOS {qos}"))
        } else if let Some(most) = partition.max_time.filter(|most| length > *most && !flagged("PartitionTimeLimit")) {
            Some(format!("allows {most}, and the job asks for {length}"))
        } else if let Some(most) = partition.max_nodes.filter(|most| nodes > *most && !flagged("PartitionMaxNodes")) {
            Some(format!("allows {}, and the job needs {nodes}", counted(most.into(), "node")))
        } else if request.nodes < partition.min_nodes && !flagged("PartitionMinNodes") {
            Some(format!("is for jobs of at least {}", counted(partition.min_nodes.into(), "node")))
        } else if let Some(Memory::PerNode(most)) = partition.max_memory
            && need.memory_per_node + need.memory_per_cpu * i64::from(need.each) > most as i64
        {
            Some(format!("allows {most} MiB on a node, and the job needs more"))
        } else {
            None
        };
        let misfit = match found {
            None if request.partition.is_empty() => Some("it names no partition, and none is the default".into()),
            None => Some(format!("there is no partition {}", request.partition)),
            Some(_) => refusal.map(|cause| format!("partition {} {cause}", partition.name)),
        };
        Kind {
            request: request.clone(),
            limit: length,
            partition: index,
            association,
            user,
            factors: self.factors(request, length, index, association, own_qos),
            charge: held[BILLING] * own_qos.map_or(1.0, |qos| accounts.qos[qos].usage_factor),
            may_reserve: !flagged("NoReserve"),
            misfit: misfit.or(rules.as_ref().err().cloned()),
            rules: rules.unwrap_or_default(),
            need,
        }
    }

    fn need(&mut self, request: &Request, index: usize) -> Need {
        let (nodes, partition) = (&self.config.nodes, &self.config.partitions[index]);
        let featured = self.featured.entry((index, request.constraints.clone())).or_insert_with(|| {
            let admits = |&node: &usize| features::admit(&request.constraints, &nodes[node].features);
            NodeSet::of(nodes.len(), partition.nodes.iter().copied().filter(admits))
        });
        let (mut eligible, mut gres) = (featured.clone(), [0; MOST_GRES]);
        for (name, count) in &request.gres {
            let lacks = |&node: &usize| nodes[node].gres.get(name).is_none_or(|has| *has < *count as f64);
            partition.nodes.iter().copied().filter(lacks).for_each(|node| eligible.set(node, false));
            if let Some(place) = self.gres.iter().position(|counted| counted == name) {
                gres[place] = (*count).min(1 << 30) as i32;
            }
        }
        let mut memory = request.memory.or(partition.default_memory).filter(|_| self.config.counts_memory);
        let (count, mut cpus) = (request.nodes as usize, request.cpus);
        // Slurm gives a job more CPUs, so that each has no more memory than is allowed.
        if let Some(Memory::PerCpu(most @ 1..)) = partition.max_memory {
            match &mut memory {
                Some(Memory::PerCpu(each)) if *each > most => {
                    let ratio = each.div_ceil(most);
                    (cpus, *each) = (cpus.saturating_mul(ratio as u32), each.div_ceil(ratio));
                }
                Some(Memory::PerNode(all)) => cpus = cpus.max(request.nodes.saturating_mul(all.div_ceil(most) as u32)),
                _ => {}
            }
        }
        let cpus = cpus.clamp(request.nodes, 1 << 28);
        let (least_nodes, most_nodes, each, task) = match request.layout {
            Layout::Even => (count, count, cpus.div_ceil(request.nodes), 1),
            Layout::Uneven(task) => (count, count, task, task),
            Layout::Anywhere(task) => {
                (1, partition.max_nodes.map_or(usize::MAX, |most| most.max(1) as usize), task, task)
            }
        };
        Need {
            eligible,
            nodes: least_nodes,
            most_nodes,
            cpus: cpus as i32,
            each: each as i32,
            task: task as i32,
            is_even: request.layout == Layout::Even,
            is_whole: request.is_exclusive || partition.gives_whole_nodes,
            picks_least_loaded: partition.picks_least_loaded,
            memory_per_node: if let Some(Memory::PerNode(mib)) = memory { mib as i64 } else { 0 },
            memory_per_cpu: if let Some(Memory::PerCpu(mib)) = memory { mib as i64 } else { 0 },
            gres,
        }
    }

    /// What a running job counts as, for limits and billing. Whole nodes are taken to be the smallest that it may get.
    fn held(&self, request: &Request, need: &Need, partition: &Partition) -> Amounts {
        let sizes = need.eligible.iter().map(|node| self.config.nodes[node].cpus);
        let smallest = if need.is_whole { sizes.filter(|cpus| *cpus >= need.each as u32).min() } else { None };
        let cpus = (need.cpus as u32).max(smallest.unwrap_or(0).saturating_mul(request.nodes));
        let mut held = amounts(request, partition, request.nodes, cpus);
        let (mut largest, mut sum) = (0.0_f64, 0.0);
        for (name, weight) in &partition.billing {
            let cost = weight * held.get(name).unwrap_or(&0.0);
            let is_on_node = [CPU, MEMORY, NODE].contains(&name.as_str()) || name.starts_with(GRES);
            if is_on_node && self.config.priority.has("MAX_TRES") { largest = largest.max(cost) } else { sum += cost }
        }
        held.insert(BILLING.into(), if partition.billing.is_empty() { cpus.into() } else { largest + sum });
        held
    }

    fn factors(&self, request: &Request, limit: Span, index: usize, association: usize, qos: Option<usize>) -> Factors {
        let Config { priority: weights, accounts, partitions, node_slots, .. } = self.config;
        let part = |flag: &str, own: u32, highest: Option<u32>| {
            f64::from(own) / if weights.has(flag) { 1.0 } else { highest.unwrap_or(0).max(1).into() }
        };
        let (nodes, cpus) =
            (f64::from(request.asked_nodes) / *node_slots as f64, f64::from(request.asked_cpus) / self.cpus);
        let is_relative = weights.has("SMALL_RELATIVE_TO_TIME");
        let size = if is_relative { nodes.max(cpus) / (limit.seconds() / 60.0).max(1.0) } else { (nodes + cpus) / 2.0 };
        let asked = amounts(request, &partitions[index], request.asked_nodes, request.asked_cpus);
        let tres = weights.tres.iter().filter_map(|(name, weight)| {
            let whole = if weights.has("NO_NORMAL_TRES") { 1.0 } else { *self.totals[index].get(name)? };
            (whole > 0.0).then_some(weight * asked.get(name)? / whole)
        });
        let own = accounts.inherited(association, |it| it.priority).unwrap_or(0);
        let (highest_partition, highest_qos) =
            (partitions.iter().map(|it| it.job_factor).max(), accounts.qos.iter().map(|it| it.priority).max());
        Factors {
            size: weights.size * if weights.favors_small { 1.0 - size } else { size }.clamp(0.0, 1.0),
            partition: weights.partition * part("NO_NORMAL_PART", partitions[index].job_factor, highest_partition),
            qos: weights.qos * part("NO_NORMAL_QOS", qos.map_or(0, |qos| accounts.qos[qos].priority), highest_qos),
            association: weights.association * part("NO_NORMAL_ASSOC", own, Some(self.highest_association_priority)),
            tres: tres.fold(0.0, |sum, part| sum + part),
            nice: request.nice.into(),
            ..Factors::default()
        }
    }
}

/// A request's resources, on this many nodes and CPUs.
fn amounts(request: &Request, partition: &Partition, nodes: u32, cpus: u32) -> Amounts {
    let (nodes, cpus) = (f64::from(nodes), f64::from(cpus));
    let memory = match request.memory.or(partition.default_memory) {
        Some(Memory::PerCpu(mib)) => mib as f64 * cpus,
        Some(Memory::PerNode(mib)) => mib as f64 * nodes,
        None => 0.0,
    };
    let gres = request.gres.iter().map(|(name, count)| (name.clone(), *count as f64 * nodes));
    [(CPU, cpus), (MEMORY, memory), (NODE, nodes)]
        .map(|(name, it)| (name.to_owned(), it))
        .into_iter()
        .chain(gres)
        .collect()
}
