//! The lines of slurm.conf and the files beside it, or of `scontrol show` for the configuration, nodes and partitions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::fields::{Fields, Place, Value, join_pairs, split};
use crate::engine::model::wording::suggestion;
use crate::sys::exit::Exit;
use crate::sys::textfile::{self, excerpt};

/// Those of every release from 17.11 to 26.05.
pub const KEYS: &str = include_str!("keys.txt");
pub const NODE_KEYS: &str = "BcastAddr Boards CoreSpecCount CoresPerSocket CpuBind CPUs CPUSpecList Feature Features Gres \
    GresConf MemSpecLimit NodeAddr NodeHostname Parameters Port Procs RealMemory Reason RestrictedCoresPerGPU Sockets \
    SocketsPerBoard State SuspendTime ThreadsPerCore TmpDisk Topology TRESWeights Weight";
pub const PARTITION_KEYS: &str = "AllocNodes AllowAccounts AllowGroups AllowQos Alternate CpuBind Default DefaultTime \
    DefCPUPerGPU DefMemPerCPU DefMemPerGPU DefMemPerNode DenyAccounts DenyQos DisableRootJobs Exclusive ExclusiveTopo \
    ExclusiveUser GraceTime Hidden LLN MaxCPUsPerNode MaxCPUsPerSocket MaxMemPerCPU MaxMemPerNode MaxNodes MaxTime \
    MinNodes Nodes OverSubscribe OverTimeLimit PowerDownOnIdle PreemptMode Priority PriorityJobFactor PriorityTier QOS \
    ReqResv ResumeTimeout RootOnly SelectTypeParameters Shared State SuspendTime SuspendTimeout Topology \
    TRESBillingWeights";

const LIMIT_MIB: u64 = 256;
const MOST_FILES: usize = 10_000;
const DEEPEST_INCLUDE: usize = 10;
pub const MOST_NODES: usize = 100_000;

/// A node, a partition or a switch.
#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub place: Place,
    pub fields: Fields,
}

#[derive(Clone, Default)]
pub struct Document {
    pub origin: String,
    /// It is `scontrol`'s output, which has the present state and many keys that no file may have.
    pub is_shown: bool,
    pub settings: Fields,
    /// Those of one line share their entry.
    pub nodes: BTreeMap<String, Arc<Entry>>,
    /// The nodes that a what-if has added, each with the one whose partitions and switch it joins.
    pub copies: Vec<(String, String)>,
    pub node_sets: Vec<Entry>,
    pub down_nodes: Vec<Entry>,
    pub partitions: Vec<Entry>,
    pub switches: Vec<Entry>,
    /// The lines of gres.conf.
    pub devices: Vec<Fields>,
    node_defaults: Fields,
    partition_defaults: Fields,
    files: usize,
}

pub fn check_key(value: &Value, known: &str, of: &str) -> Result<()> {
    if known.split_whitespace().any(|key| value.is(key)) {
        return Ok(());
    }
    let hint = suggestion(&value.key, known.split_whitespace());
    Err(value.place.error(format!("`{}` is not a key of {of}{hint}", excerpt(&value.key, 40))))
}

/// Without comments, and with continued lines joined. Each has the number of its first.
fn statements(text: &str, is_shown: bool) -> Vec<(u64, String)> {
    let (mut statements, mut goes_on): (Vec<(u64, String)>, bool) = (Vec::new(), false);
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        // scontrol shows a node's kernel, such as `OS=Linux 6.1.0 #1 SMP`, before its memory and state.
        let is_text = |before: &str| before.ends_with('\\') || (is_shown && before.contains(" OS="));
        let comment = line.match_indices('#').map(|(at, _)| at).find(|&at| !is_text(&line[..at]));
        let code = line[..comment.unwrap_or(line.len())].trim_end();
        match statements.last_mut() {
            Some((_, open)) if goes_on || (is_shown && line.starts_with(' ')) => {
                open.push_str(code.trim_end_matches('\\'))
            }
            _ => statements.push((number, code.trim_end_matches('\\').to_owned())),
        }
        goes_on = code.ends_with('\\');
    }
    statements.retain(|(_, statement)| !statement.trim().is_empty());
    statements
}

fn pairs(line: &str, place: &Place) -> Result<Vec<Value>> {
    let words = split(line, None, &['"']).ok_or_else(|| place.error("a quote is not closed"))?;
    let pair = |word: &String| match word.split_once('=') {
        Some((key, text)) => Ok(place.value(key, text)),
        None => Err(place.error(format!("`{}` is not of the form Key=value", excerpt(word, 40)))),
    };
    join_pairs(words).iter().map(pair).collect()
}

/// `Key = value unit`, or a node, partition or switch. Headings and the words of free text are left out.
fn shown_pairs(line: &str, place: &Place) -> Vec<Value> {
    match line.split_once(" =").filter(|(key, _)| !key.contains('=')) {
        // From 24.05 scripts are numbered, as in `Epilog[0]`.
        Some((key, text)) => {
            vec![place.value(key.trim().trim_end_matches("[0]"), text.split_whitespace().next().unwrap_or_default())]
        }
        None => {
            let free_text = [" Reason=", " Comment=", " Extra="].iter().filter_map(|key| line.find(key)).min();
            let line = &line[..free_text.unwrap_or(line.len())];
            line.split_whitespace().filter_map(|word| word.split_once('=')).map(|(k, v)| place.value(k, v)).collect()
        }
    }
}

/// A copy of the folder has its included files beside or below the one that names them, wherever they were.
fn included(by: &Path, name: &Path) -> Option<PathBuf> {
    let (folder, parts) = (by.parent()?, Vec::from_iter(name.components()));
    let endings = (usize::from(name.is_absolute())..parts.len()).map(|first| PathBuf::from_iter(&parts[first..]));
    endings.chain([name.to_owned()]).map(|ending| folder.join(ending)).find(|path| path.is_file())
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let mut document = Self { origin: textfile::name(path), ..Self::default() };
        document.include(path, 0)?;
        for (what, is_missing) in
            [("NodeName", document.nodes.is_empty()), ("PartitionName", document.partitions.is_empty())]
        {
            if is_missing {
                return Err(Exit::Input.because(format!(
                    "{} has no {what} line; give slurm.conf, or what `scontrol show` prints for config, nodes and \
                     partitions in one file",
                    document.origin
                )));
            }
        }
        let beside = |name: &str| Some(path.with_file_name(name)).filter(|path| path.is_file());
        let wants_switches = document.switches.is_empty() && document.settings.text("TopologyPlugin").ends_with("tree");
        if let Some(path) = beside("topology.conf").filter(|_| wants_switches) {
            document.include(&path, 0)?;
        }
        if let Some(path) = beside("gres.conf") {
            let origin: Arc<str> = textfile::name(&path).into();
            let lines = statements(&textfile::read(&path, LIMIT_MIB)?, false);
            for (number, line) in lines.into_iter().filter(|(_, line)| !line.to_lowercase().starts_with("include ")) {
                let mut fields = Fields::default();
                pairs(&line, &Place::Line(origin.clone(), number))?.into_iter().for_each(|value| fields.set(value));
                document.devices.push(fields);
            }
        }
        Ok(document)
    }

    fn include(&mut self, path: &Path, depth: usize) -> Result<()> {
        let (text, origin): (_, Arc<str>) = (textfile::read(path, LIMIT_MIB)?, textfile::name(path).into());
        let is_shown = ["Configuration data as of", "SLURM_VERSION ", " CPUTot=", " Level="]
            .iter()
            .any(|mark| text.lines().any(|line| !line.trim_start().starts_with('#') && line.contains(mark)));
        self.is_shown |= is_shown && self.files == 0;
        self.files += 1;
        for (number, line) in statements(&text, is_shown) {
            let place = Place::Line(origin.clone(), number);
            match line.trim().split_once(char::is_whitespace).filter(|(word, _)| word.eq_ignore_ascii_case("include")) {
                Some(_) if depth == DEEPEST_INCLUDE || self.files > MOST_FILES => {
                    return Err(place.error("the files include each other without end"));
                }
                Some((_, name)) => {
                    let name = name.trim().replace("%c", &self.settings.text("ClusterName").to_lowercase());
                    let lacking = || place.error(format!("{name} is not there; copy it beside this file"));
                    self.include(&included(path, Path::new(&name)).ok_or_else(lacking)?, depth + 1)?;
                }
                None => {
                    self.take(if is_shown { shown_pairs(&line, &place) } else { pairs(&line, &place)? }, is_shown)?
                }
            }
        }
        Ok(())
    }

    fn take(&mut self, values: Vec<Value>, is_shown: bool) -> Result<()> {
        let Some((head, rest)) = values.split_first() else { return Ok(()) };
        let entry = |defaults: &Fields, known: &str| {
            let mut fields = defaults.clone();
            for value in rest {
                if !is_shown {
                    check_key(value, known, &format!("a {} line", head.key))?;
                }
                fields.set(value.clone());
            }
            anyhow::Ok(Entry { name: head.text.clone(), place: head.place.clone(), fields })
        };
        let (is_default, none) = (head.text.eq_ignore_ascii_case("DEFAULT"), &Fields::default());
        match head.key.to_lowercase().as_str() {
            "nodename" if is_default => self.node_defaults = entry(&self.node_defaults, NODE_KEYS)?.fields,
            "nodename" => {
                let is_whole = rest.iter().any(|value| value.is("CPUTot"));
                let entry = Arc::new(entry(if is_whole { none } else { &self.node_defaults }, NODE_KEYS)?);
                for name in head.hosts()? {
                    if self.nodes.insert(name.clone(), entry.clone()).is_some() && !is_shown {
                        return Err(head.place.error(format!("node {name} is defined twice")));
                    } else if self.nodes.len() > MOST_NODES {
                        return Err(head.place.error(format!("there are more than the limit of {MOST_NODES} nodes")));
                    }
                }
            }
            "partitionname" if is_default => {
                self.partition_defaults = entry(&self.partition_defaults, PARTITION_KEYS)?.fields
            }
            "partitionname" if self.partitions.iter().any(|other| other.name == head.text) => {
                return Err(head.place.error(format!("partition {} is defined twice", head.text)));
            }
            "partitionname" => self.partitions.push(entry(&self.partition_defaults, PARTITION_KEYS)?),
            "nodeset" => self.node_sets.push(entry(none, "Nodes Feature")?),
            "downnodes" => self.down_nodes.push(entry(none, "State Reason")?),
            "switchname" => self.switches.push(entry(none, "Nodes Switches LinkSpeed")?),
            "frontendname" => {}
            _ => {
                for value in &values {
                    if !is_shown {
                        check_key(value, KEYS, "slurm.conf")?;
                    }
                    self.settings.set(value.clone());
                }
            }
        }
        Ok(())
    }
}
