//! The tree of switches.

use std::collections::BTreeMap;

use anyhow::Result;

use super::document::Document;
use super::fields::Value;
use crate::engine::sched::slurm::config::{Node, Switch};
use crate::engine::sched::slurm::node_set::NodeSet;

/// Gives each node its leaf. Names of nodes that the cluster lacks are passed over, as Slurm does.
pub fn read(document: &Document, nodes: &mut [Node], notes: &mut Vec<String>) -> Result<Vec<Switch>> {
    let entries = &document.switches;
    if !document.settings.text("TopologyPlugin").ends_with("tree") {
        return Ok(Vec::new());
    } else if entries.is_empty() {
        notes.push("there is no topology.conf beside the configuration, so nodes are picked without switches".into());
    }
    let indices: BTreeMap<String, usize> = nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
    let (mut switches, mut children): (Vec<Option<Switch>>, Vec<Vec<usize>>) = Default::default();
    for (index, entry) in entries.iter().enumerate() {
        let names = |key| anyhow::Ok(entry.fields.get(key).map(Value::hosts).transpose()?.unwrap_or_default());
        let find = |name: &String| {
            let child = entries.iter().position(|other| other.name == *name);
            child.ok_or_else(|| entry.place.error(format!("there is no switch {name}")))
        };
        children.push(names("Switches")?.iter().map(find).collect::<Result<_>>()?);
        let mut own = names("Nodes")?;
        for (copy, original) in &document.copies {
            own.extend(own.contains(original).then(|| copy.clone()));
        }
        let own: Vec<usize> = own.iter().filter_map(|name| indices.get(name).copied()).collect();
        let is_leaf = children[index].is_empty();
        own.iter().filter(|_| is_leaf).for_each(|&node| _ = nodes[node].leaf.get_or_insert(index));
        switches.push(is_leaf.then_some(Switch { level: 0, nodes: NodeSet::of(nodes.len(), own) }));
    }
    while let Some(open) = switches.iter().position(Option::is_none) {
        let is_ready =
            |&index: &usize| switches[index].is_none() && children[index].iter().all(|&it| switches[it].is_some());
        let in_circle =
            || entries[open].place.error(format!("the switches below {} form a circle", entries[open].name));
        let ready = (open..switches.len()).find(is_ready).ok_or_else(in_circle)?;
        let below = || children[ready].iter().filter_map(|&child| switches[child].as_ref());
        let nodes = NodeSet::of(nodes.len(), below().flat_map(|child| child.nodes.and(&child.nodes)));
        switches[ready] = Some(Switch { level: below().map(|child| child.level + 1).max().unwrap_or(1), nodes });
    }
    Ok(switches.into_iter().flatten().collect())
}
