//! Replaces the names of people and their groups, alike in every file.

use std::collections::BTreeMap;

use super::Gathered;

/// The starts of the keys that a twin reads or names. The others, with their hosts and paths, are left out.
const SETTINGS: &str = "AccountingStorageEnforce AuthInfo ClusterName CompleteWait DefCPU DefMem DependencyParameters \
    FairShare JobDefaults JobRequeue MaxJobCount MaxMem MaxNodeCount MCSPlugin OverTimeLimit Preempt Priority ResumeRate \
    ResumeTimeout SchedulerParameters SchedulerType SelectType SLURM_VERSION SuspendExc SuspendRate SuspendTime Topology";
/// Of these, it matters only whether they are set.
const PROGRAMS: &str = "BurstBufferType CliFilterPlugins Epilog EpilogSlurmctld JobSubmitPlugins Licenses \
    NodeFeaturesPlugins Prolog PrologSlurmctld ResumeProgram SuspendProgram";
const OF_NODE: &str = "nodename availablefeatures boards corespeccount corespersocket cpus cputot feature features gres \
    memspeclimit procs realmemory sockets socketsperboard state threadspercore weight";
/// Names that mean the same everywhere.
const PLAIN: [&str; 6] = ["", "root", "normal", "ALL", "N/A", "(null)"];

#[derive(Default)]
struct Pseudonyms(BTreeMap<&'static str, BTreeMap<String, String>>);

/// What a key or a column holds the names of.
fn kind_of(key: &str) -> Option<&'static str> {
    Some(match key.to_lowercase().as_str() {
        "user" => "user",
        "account" | "parentname" | "par name" | "allowaccounts" | "denyaccounts" => "account",
        "partition" | "partitionname" | "alternate" | "suspendexcparts" => "partition",
        "name" | "qos" | "def qos" | "preempt" | "allowqos" | "denyqos" => "qos",
        "cluster" | "clustername" => "cluster",
        "reservation" => "reservation",
        "allowgroups" => "group",
        "allocnodes" => "host",
        _ => return None,
    })
}

impl Pseudonyms {
    /// Keeps the indent, by which sshare shows the tree.
    fn replace(&mut self, key: &str, list: &str) -> String {
        let Some(kind) = kind_of(key) else { return list.into() };
        let known = self.0.entry(kind).or_default();
        let names = list.trim().split(',').map(|name| {
            let next = format!("{kind}{}", known.len() + 1);
            let key = if kind == "partition" { name.into() } else { name.to_lowercase() };
            if PLAIN.contains(&name) { name.into() } else { known.entry(key).or_insert(next).clone() }
        });
        format!("{}{}", &list[..list.len() - list.trim_start().len()], Vec::from_iter(names).join(","))
    }

    fn table(&mut self, text: &str) -> String {
        let header = text.lines().next().unwrap_or_default();
        let (columns, mut replaced) = (Vec::from_iter(header.split('|')), format!("{header}\n"));
        for row in text.lines().skip(1) {
            let cells =
                columns.iter().zip(row.splitn(columns.len(), '|')).map(|(column, cell)| self.replace(column, cell));
            replaced.extend([Vec::from_iter(cells).join("|"), "\n".into()]);
        }
        replaced
    }

    fn configuration_line(&mut self, line: &str) -> Option<String> {
        let lists = |list: &str, key: &str| list.split_whitespace().any(|known| known.eq_ignore_ascii_case(key));
        if let Some((key, value)) = line.split_once(" =").filter(|(key, _)| !key.contains('=')) {
            let (key, value) = (key.trim().trim_end_matches("[0]"), value.trim());
            return match value {
                "(null)" => None,
                _ if lists(PROGRAMS, key) => Some(format!("{key} = set")),
                _ if SETTINGS.split_whitespace().any(|it| key.starts_with(it)) => {
                    Some(format!("{key} = {}", self.replace(key, value)))
                }
                _ => None,
            };
        }
        let (head, code) = (line.split_once('=')?.0.to_lowercase(), line.split(" Reason=").next()?);
        let pairs = code.split_whitespace().filter_map(|word| word.split_once('='));
        let kept = pairs.filter(|(key, _)| head != "nodename" || lists(OF_NODE, key));
        let words = Vec::from_iter(kept.map(|(key, value)| format!("{key}={}", self.replace(key, value))));
        lists("nodename partitionname switchname", &head).then(|| words.join(" "))
    }
}

impl Gathered {
    /// Nodes, features and generic resources keep their names, which decide where jobs go.
    pub fn with_pseudonyms(self) -> Self {
        let mut names = Pseudonyms::default();
        // In order of their jobs, so that the numbers do not give away the alphabet's order.
        let jobs = names.table(&self.jobs);
        let lines = self.configuration.lines().filter_map(|line| names.configuration_line(line));
        Self {
            configuration: lines.map(|line| line + "\n").collect(),
            associations: names.table(&self.associations),
            qos: names.table(&self.qos),
            usage: self.usage.map(|usage| names.table(&usage)),
            jobs,
        }
    }
}
