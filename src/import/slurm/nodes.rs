//! The nodes: their sizes, generic resources and power saving.

use std::collections::BTreeMap;

use anyhow::Result;

use super::document::{Document, Entry};
use super::fields::{Fields, Value};
use super::scheduling::{Grain, Selection};
use crate::engine::model::Span;
use crate::engine::model::cluster::Amounts;
use crate::engine::model::wording::counted;
use crate::engine::sched::slurm::config::{GRES, Node, Partition, PowerSaving};
use crate::hpc::slurm::values;

const DOWN: [&str; 5] = ["DOWN", "DRAIN", "FAIL", "FAILING", "FUTURE"];
const UP: [&str; 3] = ["UNKNOWN", "IDLE", "CLOUD"];

/// Numbers in a name count by their value, so n9 comes before n10.
fn order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let parts = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    parts.map(|part| (if part[0].is_ascii_digit() { part.len() } else { usize::MAX }, part.to_vec())).collect()
}

pub fn read(document: &Document, selection: &Selection, notes: &mut Vec<String>) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    for (name, entry) in &document.nodes {
        nodes.push(node(name, entry, selection, document.is_shown, notes)?);
    }
    for entry in document.down_nodes.iter() {
        for name in entry.place.value("DownNodes", &entry.name).hosts()? {
            let place = nodes.binary_search_by(|node| node.name.cmp(&name));
            nodes[place.map_err(|_| entry.place.error(format!("there is no node {name}")))?].is_down = true;
        }
    }
    add_types(document, &mut nodes)?;
    nodes.sort_by_cached_key(|node| order(&node.name));
    let is_out = |entry: &&std::sync::Arc<Entry>| {
        entry.fields.text("State").split('+').any(|flag| flag.starts_with("DOWN") || flag.starts_with("DRAIN"))
    };
    let out =
        document.nodes.values().filter(is_out).filter(|entry| !entry.fields.get("State").is_some_and(Value::is_change));
    if let count @ 1.. = out.count()
        && document.is_shown
    {
        let count = counted(count as u64, "node");
        notes.push(format!(
            "{count} that scontrol showed as down or drained count as up; --down takes nodes out for a time"
        ));
    }
    if let Some(node) =
        nodes.iter().find(|node| node.gres.keys().filter(|name| name.starts_with("gres/gpu:")).count() > 1)
    {
        notes.push(format!("the GPUs of a node with several types, such as {}, are counted together", node.name));
    }
    Ok(nodes)
}

fn node(name: &str, entry: &Entry, selection: &Selection, is_shown: bool, notes: &mut Vec<String>) -> Result<Node> {
    let fields = &entry.fields;
    let (cores, threads) =
        (fields.positive("CoresPerSocket")?.unwrap_or(1), fields.positive("ThreadsPerCore")?.unwrap_or(1));
    let (stated, boards) = (fields.positive("CPUs")?, fields.positive("Boards")?.unwrap_or(1));
    let per_socket = cores.saturating_mul(threads);
    let on_boards = fields.positive("SocketsPerBoard")?.map(|sockets| sockets.saturating_mul(boards));
    let known = on_boards.or(fields.positive("Sockets")?);
    let sockets = known.unwrap_or((stated.unwrap_or(1) / per_socket).max(1));
    let all = sockets.saturating_mul(per_socket);
    if all > 65_533 {
        return Err(entry.place.error(format!("node {name} has {all} CPUs, and Slurm allows 65533")));
    }
    let cpus = match stated {
        Some(cpus) if known.is_some() && ![sockets, sockets * cores, all].contains(&cpus) => {
            let note =
                format!("CPUs={cpus} of {} fits neither its cores nor its threads, so Slurm takes {all}", entry.name);
            notes.extend((!notes.contains(&note)).then_some(note));
            all
        }
        stated => stated.unwrap_or(all),
    };
    let per_core = (cpus / (sockets * cores)).max(1);
    let kept = fields.number::<u16>("CoreSpecCount")?.map_or(0, |cores| u32::from(cores) * per_core);
    let memory = fields.number::<u32>("RealMemory")?.unwrap_or(1);
    let left = cpus
        .checked_sub(kept)
        .filter(|left| *left > 0)
        .zip(memory.checked_sub(fields.number("MemSpecLimit")?.unwrap_or(0)));
    let (usable, memory) =
        left.ok_or_else(|| entry.place.error(format!("node {name} keeps more for the system than it has")))?;
    let state = fields.text("State").to_uppercase();
    let is_present = is_shown && !fields.get("State").is_some_and(Value::is_change);
    if !is_present {
        let known = |text: &str| DOWN.iter().chain(&UP).any(|state| text.eq_ignore_ascii_case(state)).then_some(());
        fields.parse("State", known, "a node's state, such as UNKNOWN, CLOUD or DOWN")?;
    }
    Ok(Node {
        name: name.into(),
        cpus: usable,
        grain: match selection.grain {
            Grain::Cpu => 1,
            Grain::Core => per_core,
            Grain::Socket => (cpus / sockets).max(1),
        },
        threads,
        memory: memory.into(),
        features: fields.get("Features").iter().flat_map(|list| list.list()).map(String::from).collect(),
        gres: fields.parse("Gres", gres, "a list such as gpu:2 or gpu:a100:4")?.unwrap_or_default(),
        weight: fields.number("Weight")?.unwrap_or(if fields.get("Weight").is_some() { u32::MAX } else { 1 }),
        leaf: None,
        is_down: if is_present { state.contains("FUTURE") } else { DOWN.contains(&state.as_str()) },
        is_cloud: state.contains("CLOUD"),
        power_saving: None,
    })
}

/// `gpu:a100:4(S:0-1),nic`, as TRES. A typed one counts under its plain name too.
pub fn gres(list: &str) -> Option<Amounts> {
    let (mut amounts, bare) = (Amounts::new(), list.split(['(', ')']).step_by(2).collect::<String>());
    for item in bare.split(',').filter(|item| !item.is_empty()) {
        let mut parts: Vec<&str> = item.trim_start_matches("gres:").split(':').collect();
        let count = values::scaled(parts[parts.len() - 1], 1).filter(|_| parts.len() > 1);
        parts.truncate(parts.len() - usize::from(count.is_some()));
        let is_endless = parts.pop_if(|part| *part == "no_consume").is_some();
        if !(1..=2).contains(&parts.len()) || parts.iter().any(|part| part.is_empty() || part.starts_with('-')) {
            return None;
        }
        for name in (1..=parts.len()).map(|length| format!("{GRES}{}", parts[..length].join(":").to_lowercase())) {
            *amounts.entry(name).or_default() += if is_endless { 1e9 } else { count.unwrap_or(1) as f64 };
        }
    }
    Some(amounts)
}

/// slurm.conf says how many a node has, and gres.conf may add of what type. `nodes` are in the document's order.
fn add_types(document: &Document, nodes: &mut [Node]) -> Result<()> {
    let mut listed: BTreeMap<(usize, String), (f64, &Value)> = BTreeMap::new();
    let stated: Vec<Amounts> = nodes.iter().map(|node| node.gres.clone()).collect();
    for line in &document.devices {
        let Some(name) = line.get("Name") else { continue };
        let files = line.get("File").map(Value::hosts).transpose()?.map(|files| files.len() as u64);
        let count = line.parse("Count", |text| values::scaled(text, 1), "a count")?.or(files).unwrap_or(1) as f64;
        let plain = format!("{GRES}{}", name.text.to_lowercase());
        let hosts = line.get("NodeName").map(Value::hosts).transpose()?;
        let find = |host: &String| nodes.binary_search_by(|node| node.name.cmp(host)).ok();
        let meant: Vec<usize> =
            hosts.as_ref().map_or_else(|| (0..nodes.len()).collect(), |it| it.iter().filter_map(find).collect());
        for node in meant.into_iter().filter(|&node| stated[node].contains_key(&plain)) {
            if hosts.is_some() {
                listed.entry((node, plain.clone())).or_insert((0.0, name)).0 += count;
            }
            let typed = line.get("Type").map(|kind| format!("{plain}:{}", kind.text.to_lowercase()));
            if let Some(typed) = typed.filter(|typed| !stated[node].contains_key(typed)) {
                *nodes[node].gres.entry(typed).or_default() += count;
            }
        }
    }
    for ((node, name), (count, value)) in listed {
        let (host, configured) = (&nodes[node].name, stated[node][&name]);
        if count < configured
            && configured < 1e9
            && !document.nodes[host].fields.get("Gres").is_some_and(Value::is_change)
        {
            return Err(value
                .place
                .error(format!("node {host} has {count} {name} here, and {configured} in slurm.conf")));
        }
    }
    Ok(())
}

/// A node in several partitions takes the longest of their times, and the cluster's where none has one.
pub fn save_power(
    document: &Document,
    partitions: &[Partition],
    nodes: &mut [Node],
    notes: &mut Vec<String>,
) -> Result<()> {
    let settings = &document.settings;
    let time = |fields: &Fields, key: &str| match fields.get(key).filter(|value| value.text != "GLOBAL") {
        Some(_) => anyhow::Ok(Some(fields.seconds(key)?.unwrap_or(Span::LONGEST))),
        None => Ok(None),
    };
    let times = |fields: &Fields| {
        anyhow::Ok([time(fields, "SuspendTime")?, time(fields, "SuspendTimeout")?, time(fields, "ResumeTimeout")?])
    };
    let (mut own, usual) = (vec![[None; 3]; nodes.len()], times(settings)?);
    let spared_partitions = settings.words("SuspendExcParts");
    let spared = settings.get("SuspendExcNodes").filter(|list| !list.text.contains(':'));
    let mut spared = spared.map(Value::hosts).transpose()?.unwrap_or_default();
    for (partition, entry) in partitions.iter().zip(&document.partitions) {
        let stated = times(&entry.fields)?;
        for &node in &partition.nodes {
            own[node] = std::array::from_fn(|key| own[node][key].max(stated[key]));
            spared.extend(spared_partitions.contains(&partition.name.to_uppercase()).then(|| nodes[node].name.clone()));
        }
    }
    spared.sort();
    let is_set = |times: &[Option<Span>; 3]| times[0].is_some_and(|idle| idle < Span::LONGEST);
    // A what-if that sets the time means that the programs are there.
    let has_programs = ["SuspendProgram", "ResumeProgram"].iter().all(|key| settings.get(key).is_some())
        || settings.get("SuspendTime").is_some_and(Value::is_change);
    if !has_programs || !own.iter().chain([&usual]).any(is_set) {
        let cloud = nodes.iter_mut().filter(|node| node.is_cloud);
        if let count @ 1.. = cloud.map(|node| node.is_down = true).count() {
            notes.push(format!("power saving is off, so nothing boots the {}", counted(count as u64, "cloud node")));
        }
        return Ok(());
    }
    for (node, own) in nodes.iter_mut().zip(own) {
        let [idle, suspend, resume] = std::array::from_fn(|key| own[key].or(usual[key]));
        let idle_time = idle.filter(|idle| *idle < Span::LONGEST && spared.binary_search(&node.name).is_err());
        node.power_saving = (node.is_cloud || idle_time.is_some()).then_some(PowerSaving {
            idle_time,
            suspend_timeout: suspend.unwrap_or(Span::secs(30)),
            resume_timeout: resume.unwrap_or(Span::secs(60)),
        });
    }
    Ok(())
}
