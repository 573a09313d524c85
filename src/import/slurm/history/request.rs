//! Works out what a job asked for. Accounting keeps totals, and says more of what a job got than of what it would take.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::sched::slurm::config::{CPU, Config, GRES, MEMORY, Memory, NODE, Node};
use crate::engine::sched::slurm::job::{Layout, Request};
use crate::hpc::slurm::sacct::{Asked, Attempt};
use crate::hpc::slurm::submit_line::Shape;
use crate::hpc::slurm::values::{self, MIB};
use crate::import::slurm::nodes;

/// More than any cluster has, and little enough that sums of them fit.
const MOST: u32 = 1 << 28;

/// Keeps one copy of each.
pub struct Requests<'a> {
    config: &'a Config,
    nodes: FxHashMap<&'a str, &'a Node>,
    known: FxHashSet<Arc<Request>>,
}

impl<'a> Requests<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self {
            config,
            nodes: config.nodes.iter().map(|it| (it.name.as_str(), it)).collect(),
            known: FxHashSet::default(),
        }
    }

    pub fn knows_node(&self, name: &str) -> bool {
        self.nodes.contains_key(name)
    }

    /// `hosts` are the nodes that it got. Absent if its size is unknown.
    pub fn of(&mut self, attempt: &Attempt, hosts: &[Arc<str>], has_started: bool) -> Option<Arc<Request>> {
        let (none, shape) = (Asked::default(), Shape::of(&attempt.submit_line));
        let asked = attempt.asked.as_deref().unwrap_or(&none);
        let sane = |count: Option<u32>| count.filter(|count| (1..MOST).contains(count));
        let listed = |name: &str| sane(values::count(values::resource(&asked.tres, name)?));
        let asked_cpus = sane(asked.cpus).or_else(|| listed(CPU)).or(sane(attempt.cpus))?;
        let asked_nodes = sane(asked.nodes).or_else(|| listed(NODE));
        let counted_nodes = sane(attempt.nodes).or(sane(Some(hosts.len() as u32))).or(asked_nodes);
        let (given, nodes) = (sane(attempt.cpus).unwrap_or(asked_cpus), counted_nodes.unwrap_or(1));
        // A job that has not started may be in line for several partitions.
        let partition = attempt.partition.split(',').next().unwrap_or_default();
        let rules = self.config.partition(partition).map(|index| &self.config.partitions[index]);

        let got = || hosts.iter().filter_map(|host| self.nodes.get(&**host));
        let has_all = got().map(|node| u64::from(node.cpus)).sum::<u64>() == u64::from(given);
        let threads = got().map(|node| node.threads.max(node.grain)).max().unwrap_or(1);
        let is_whole = rules.is_some_and(|rules| rules.gives_whole_nodes);
        let is_exclusive =
            shape.has("exclusive") || (has_all && !is_whole && given > asked_cpus.saturating_mul(threads));
        let cpus = if is_exclusive || is_whole { asked_cpus } else { given }.max(nodes);

        let gres = gres(asked, attempt, nodes, asked_nodes.unwrap_or(nodes));
        let task =
            sane(shape.number("cpus-per-task")).filter(|task| cpus % task == 0 && cpus / task >= nodes).unwrap_or(1);
        let is_loose = shape.has("ntasks") && !shape.has("ntasks-per-node");
        let may_spread = asked_nodes.is_none_or(|asked| asked == 1) && !shape.has("nodes") && gres.is_empty();
        let is_uneven = cpus % nodes != 0;
        let is_too_wide = !has_started && self.config.nodes.iter().all(|node| node.cpus < cpus / nodes);
        let layout = match () {
            () if may_spread && cpus > task && (is_loose || is_uneven || is_too_wide || counted_nodes.is_none()) => {
                Layout::Anywhere(task)
            }
            () if nodes > 1 && (is_loose || is_uneven) => Layout::Uneven(task),
            () => Layout::Even,
        };
        let mut request = Request {
            user: attempt.user.clone(),
            account: attempt.account.clone(),
            partition: partition.into(),
            qos: asked.qos.as_str().into(),
            constraints: if values::is_blank(&asked.constraints) { "" } else { &asked.constraints }.into(),
            array: attempt.id.as_str().contains('_').then(|| attempt.id.base().parse().ok()).flatten(),
            nodes,
            cpus,
            asked_nodes: asked_nodes.unwrap_or(nodes),
            asked_cpus,
            layout,
            is_exclusive,
            memory: None,
            gres,
            nice: if shape.has("nice") { shape.number("nice").unwrap_or(100) } else { 0 },
        };
        let usual = rules.and_then(|rules| rules.default_memory);
        // A job that has just the default follows a what-if that changes it.
        request.memory = memory(asked, attempt, &request, &shape, usual).filter(|memory| Some(*memory) != usual);
        let shared = self.known.get(&request).cloned().unwrap_or_else(|| Arc::new(request));
        self.known.insert(shared.clone());
        Some(shared)
    }
}

/// For each node.
fn gres(asked: &Asked, attempt: &Attempt, nodes: u32, asked_nodes: u32) -> Vec<(String, u64)> {
    let of = |list: &str, nodes: u32| -> Vec<(String, u64)> {
        let items = list.split(',').filter_map(|item| item.split_once('=')).filter(|(name, _)| name.starts_with(GRES));
        items
            .filter_map(|(name, count)| Some((name.to_lowercase(), values::scaled(count, 1)?.div_ceil(nodes.into()))))
            .collect()
    };
    let old = nodes::gres(&asked.gres).filter(|_| !values::is_blank(&asked.gres)).unwrap_or_default();
    // The allocation also names the type that an untyped request happened to get, and has all of an exclusive node's.
    let (requested, allocated) = (of(&asked.tres, asked_nodes), of(&asked.allocated_tres, nodes));
    let mut gres: Vec<(String, u64)> = match () {
        () if !old.is_empty() => old.into_iter().map(|(name, count)| (name, count as u64)).collect(),
        () if !asked.tres.is_empty() => {
            let least = |(name, count): (String, u64)| {
                let count = allocated.iter().find(|it| it.0 == name).map_or(count, |it| it.1.min(count));
                (name, count)
            };
            requested.into_iter().map(least).collect()
        }
        () if !allocated.is_empty() => allocated.into_iter().filter(|(name, _)| !name.contains(':')).collect(),
        () => Vec::new(),
    };
    let gpus = format!("{GRES}gpu");
    let has_gpus = |gres: &[(String, u64)]| gres.iter().any(|(name, _)| *name == gpus);
    if !has_gpus(&gres) && (asked.tres.is_empty() || asked.tres.contains(&gpus)) {
        gres.extend(attempt.gpus.map(|count| (gpus.clone(), count.div_ceil(nodes).into())));
    }
    gres.retain(|(_, count)| *count > 0);
    gres
}

/// From 21.08 accounting has only totals: that of the request, for the nodes asked for, and that of the allocation.
fn memory(asked: &Asked, attempt: &Attempt, request: &Request, shape: &Shape, usual: Option<Memory>) -> Option<Memory> {
    let mib = |text: &str| Some(values::scaled(text, MIB)?.div_ceil(MIB)).filter(|mib| (1..1 << 32).contains(mib));
    if let Some(size) = asked.memory.strip_suffix(['c', 'C']) {
        return mib(size).map(Memory::PerCpu);
    } else if let Some(size) = asked.memory.strip_suffix(['n', 'N']) {
        return mib(size).map(Memory::PerNode);
    }
    let allocated = values::resource(&asked.allocated_tres, MEMORY).and_then(mib);
    let [nodes, asked_nodes, cpus, asked_cpus] =
        [request.nodes, request.asked_nodes, request.cpus, request.asked_cpus].map(u64::from);
    let Some(total) = values::resource(&asked.tres, MEMORY).and_then(mib).or_else(|| mib(&asked.memory)) else {
        let total = allocated.or(attempt.memory.and_then(|bytes| mib(&(bytes / MIB).to_string())))?;
        return Some(if request.layout == Layout::Even {
            Memory::PerNode(total / nodes)
        } else {
            Memory::PerCpu(total / cpus)
        });
    };
    let (per_cpu, per_node) = (Memory::PerCpu(total / asked_cpus), Memory::PerNode(total / asked_nodes));
    let is_per_node = match () {
        () if shape.has("mem") || shape.has("mem-per-cpu") => shape.has("mem"),
        () if usual == Some(per_cpu) => false,
        () if nodes == asked_nodes => true,
        () => allocated == Some(total / asked_nodes * nodes),
    };
    Some(if is_per_node { per_node } else { per_cpu })
}
