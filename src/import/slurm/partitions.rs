//! The partitions, with the cluster's values where they have none of their own.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::document::{Document, Entry};
use super::fields::{Fields, Value};
use super::scheduling::{Selection, tres_weights};
use crate::engine::model::Span;
use crate::engine::model::wording::counted;
use crate::engine::sched::slurm::accounts::Accounts;
use crate::engine::sched::slurm::config::{Access, Memory, Node, Partition};

pub fn read(
    document: &Document,
    nodes: &[Node],
    selection: &Selection,
    accounts: &mut Accounts,
    notes: &mut Vec<String>,
) -> Result<Vec<Partition>> {
    let members = Members { document, nodes, indices: nodes.iter().map(|node| node.name.as_str()).zip(0..).collect() };
    let (mut partitions, mut hidden) = (Vec::new(), BTreeSet::new());
    for entry in &document.partitions {
        let qos = entry.fields.get("QOS").map(|qos| {
            if accounts.find_qos(&qos.text).is_none() {
                notes.push(format!("no file defines the QOS {} of partition {}; see --qos", qos.text, entry.name));
            }
            accounts.add_qos(&qos.text)
        });
        let nodes = members.of(entry.fields.get("Nodes"), &mut hidden)?;
        let mut partition = Partition { nodes, qos, ..partition(entry, &document.settings, selection)? };
        if document.is_shown && !partition.is_up && !entry.fields.get("State").is_some_and(Value::is_change) {
            notes.push(format!("partition {} counts as up, though it was not when scontrol showed it", entry.name));
            partition.is_up = true;
        }
        partitions.push(partition);
    }
    if let Some(first) = hidden.first() {
        notes.push(format!(
            "left out {} that scontrol did not show, such as {first}; it hides cloud nodes, so give slurm.conf itself",
            counted(hidden.len() as u64, "node")
        ));
    }
    Ok(partitions)
}

fn memory(fields: &Fields, per_cpu: &str, per_node: &str) -> Result<Option<Memory>> {
    let mib = |key| anyhow::Ok(fields.number::<u32>(key)?.filter(|mib| *mib > 0).map(u64::from));
    Ok(mib(per_cpu)?.map(Memory::PerCpu).or(mib(per_node)?.map(Memory::PerNode)))
}

fn access(fields: &Fields, allow: &str, deny: &str) -> Access {
    match (fields.words(allow), fields.words(deny)) {
        (allowed, _) if !allowed.is_empty() && allowed != ["ALL"] => Access::Only(allowed),
        (_, denied) if !denied.is_empty() => Access::AllBut(denied),
        _ => Access::All,
    }
}

fn partition(entry: &Entry, settings: &Fields, selection: &Selection) -> Result<Partition> {
    let fields = &entry.fields;
    let priority = |key| anyhow::Ok(fields.number::<u16>(key)?.or(fields.number("Priority")?).map_or(1, u32::from));
    let either =
        |per_cpu, per_node| anyhow::Ok(memory(fields, per_cpu, per_node)?.or(memory(settings, per_cpu, per_node)?));
    let is_up = |text: &str| ["UP", "DOWN", "DRAIN", "INACTIVE"].iter().position(|it| text.eq_ignore_ascii_case(it));
    let (max_time, default_time) = (fields.minutes("MaxTime")?, fields.minutes("DefaultTime")?);
    let (min_nodes, max_nodes) = (fields.number("MinNodes")?.unwrap_or(0), fields.number("MaxNodes")?);
    if max_nodes.is_some_and(|most| most < min_nodes) {
        return Err(entry.place.error(format!("the MinNodes of {} exceeds its MaxNodes", entry.name)));
    }
    let over = if fields.get("OverTimeLimit").is_some() { fields } else { settings };
    let endless = over.get("OverTimeLimit").map_or(Span::ZERO, |_| Span::LONGEST);
    Ok(Partition {
        name: entry.name.clone(),
        is_default: fields.is_on("Default")?,
        is_up: fields.parse("State", is_up, "UP, DOWN, DRAIN or INACTIVE")?.unwrap_or(0) == 0,
        tier: priority("PriorityTier")?,
        job_factor: priority("PriorityJobFactor")?,
        max_time,
        // Slurm only logs a default above the maximum, and then takes the maximum.
        default_time: default_time.map(|usual| usual.min(max_time.unwrap_or(usual))),
        over_time: over.minutes("OverTimeLimit")?.unwrap_or(endless),
        min_nodes,
        max_nodes,
        default_memory: either("DefMemPerCPU", "DefMemPerNode")?,
        max_memory: either("MaxMemPerCPU", "MaxMemPerNode")?,
        gives_whole_nodes: selection.gives_whole_nodes
            || fields.words("OverSubscribe") == ["EXCLUSIVE"]
            || fields.words("Exclusive") == ["NODE"],
        picks_least_loaded: selection.picks_least_loaded || fields.is_on("LLN")?,
        accounts: access(fields, "AllowAccounts", "DenyAccounts"),
        qos_access: access(fields, "AllowQos", "DenyQos"),
        billing: tres_weights(fields, "TRESBillingWeights")?,
        ..Partition::default()
    })
}

struct Members<'a> {
    document: &'a Document,
    nodes: &'a [Node],
    indices: BTreeMap<&'a str, usize>,
}

impl Members<'_> {
    /// `hidden` collects those that `scontrol` names in a partition but does not show.
    fn of(&self, list: Option<&Value>, hidden: &mut BTreeSet<String>) -> Result<Vec<usize>> {
        let Some(list) = list else { return Ok(Vec::new()) };
        let (mut members, mut names) = (BTreeSet::new(), Vec::new());
        // A set may have any number of nodes, and a list may name it any number of times.
        let mut seen = BTreeSet::new();
        for name in list.hosts()?.into_iter().filter(|name| seen.insert(name.clone())) {
            match self.document.node_sets.iter().find(|set| set.name == name) {
                Some(set) => {
                    let has_feature =
                        |&node: &usize| self.nodes[node].features.iter().any(|it| it == set.fields.text("Features"));
                    members.extend((0..self.nodes.len()).filter(has_feature));
                    names.extend(set.fields.get("Nodes").map(Value::hosts).transpose()?.unwrap_or_default());
                }
                None => names.push(name),
            }
        }
        for name in names {
            match self.indices.get(name.as_str()) {
                Some(&node) => _ = members.insert(node),
                None if name.eq_ignore_ascii_case("ALL") => members.extend(0..self.nodes.len()),
                None if self.document.is_shown && !list.is_change() => _ = hidden.insert(name),
                None => return Err(list.place.error(format!("no NodeName line defines node {name}"))),
            }
        }
        for (copy, original) in self.document.copies.iter().filter(|_| !list.is_change()) {
            if members.contains(&self.indices[original.as_str()]) {
                members.insert(self.indices[copy.as_str()]);
            }
        }
        Ok(members.into_iter().collect())
    }
}
