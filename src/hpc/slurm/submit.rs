//! What a batch queue asks of Slurm.

use anyhow::{Context, Result, bail};
use jiff::tz::TimeZone;

use super::{JobRef, Slurm, State, hostlist, listing, values};
use crate::engine::model::Time;
use crate::sys::remote::Invocation;

/// Only this style of format has the exit code. The name comes last, since it may hold anything.
const TASK_FORMAT: &str = "--Format=JobArrayID:|,State:|,exit_code:|,StartTime:|,EndTime:|,NodeList:|,Reason:|,Name:";

#[derive(Debug, PartialEq)]
pub struct Limits {
    /// 0 where arrays are turned off.
    pub array_size: u32,
    pub has_accounting: bool,
}

/// A job or some tasks of an array, as `squeue` or `sacct` shows them.
#[derive(Debug, PartialEq)]
pub struct Task {
    pub id: JobRef,
    pub name: String,
    pub state: State,
    /// As a shell would give it.
    pub exit_code: Option<i32>,
    pub start: Option<Time>,
    pub end: Option<Time>,
    /// The node that runs the script.
    pub node: Option<String>,
    pub reason: String,
}

#[derive(Debug, PartialEq)]
pub struct WorkerRecord {
    pub name: String,
    pub host: Option<String>,
    /// The base state and its flags, such as `IDLE` and `DRAIN`.
    pub states: Vec<String>,
    pub partitions: Vec<String>,
    pub cpus_allocated: u32,
    pub daemon_started: Option<Time>,
    /// The first word of it.
    pub comment: String,
}

fn shell_code(code: u8, signal: u8) -> i32 {
    if signal > 0 { 128 + i32::from(signal & 0x7f) } else { code.into() }
}

/// `3:0`, or the same as `wait` returns it: `768`.
fn exit_code(text: &str) -> Option<i32> {
    match text.split_once(':') {
        Some((code, signal)) => Some(shell_code(code.parse().ok()?, signal.parse().ok()?)),
        None => text.parse().ok().map(u16::to_be_bytes).map(|[code, signal]| shell_code(code, signal)),
    }
}

fn first_node(list: &str) -> Option<String> {
    hostlist::first(list).filter(|name| !name.contains([' ', '(']))
}

fn instant(text: &str) -> Option<Time> {
    values::instant(text, &TimeZone::UTC).map(|at| at.earlier)
}

pub fn parse_limits(config: &str) -> Option<Limits> {
    let setting = |name: &str| values::setting(config, name);
    let mut scheduler = setting("SchedulerParameters").unwrap_or_default().split(',');
    let tasks = scheduler.find_map(|parameter| parameter.strip_prefix("max_array_tasks=")?.parse().ok());
    Some(Limits {
        array_size: setting("MaxArraySize")?.parse::<u32>().ok()?.min(tasks.unwrap_or(u32::MAX)),
        has_accounting: setting("AccountingStorageType").is_some_and(|kind| kind.ends_with("slurmdbd")),
    })
}

pub fn parse_tasks(text: &str) -> Result<Vec<Task>> {
    let listed = listing::parse(text, "JOBID", "NAME", |row| {
        Some(Task {
            id: JobRef::parse(row.get(&["JOBID"]))?,
            name: row.get(&["NAME"]).to_owned(),
            state: Some(row.get(&["STATE"])).filter(|state| !state.is_empty()).map(State::parse)?,
            exit_code: exit_code(row.get(&["EXIT_CODE"])),
            start: instant(row.get(&["START_TIME"])),
            end: instant(row.get(&["END_TIME"])),
            node: first_node(row.get(&["NODELIST"])),
            reason: row.get(&["REASON"]).to_owned(),
        })
    });
    Ok(listed.context("cannot read what squeue printed")?.rows)
}

pub fn parse_node(line: &str) -> Option<WorkerRecord> {
    let field = |name: &str| values::field(line, name);
    // Before 21.08 a node that did not respond had a `*`.
    let states = field("State")?.replace('*', "+NOT_RESPONDING");
    Some(WorkerRecord {
        name: field("NodeName")?.to_owned(),
        host: field("NodeHostName").map(str::to_owned),
        states: states.split('+').map(str::to_owned).collect(),
        partitions: field("Partitions").unwrap_or_default().split(',').map(str::to_owned).collect(),
        cpus_allocated: field("CPUAlloc").and_then(values::count).unwrap_or(0),
        daemon_started: field("SlurmdStartTime").and_then(instant),
        comment: field("Comment").unwrap_or_default().to_owned(),
    })
}

impl Slurm {
    pub async fn limits(&self) -> Result<Limits> {
        parse_limits(&self.scontrol(&["show", "config"]).await?).context("`scontrol show config` has no MaxArraySize")
    }

    pub async fn cluster_name(&self) -> Result<String> {
        let config = self.scontrol(&["show", "config"]).await?;
        Ok(values::setting(&config, "ClusterName").context("`scontrol show config` has no ClusterName")?.to_owned())
    }

    /// Hidden ones included.
    pub async fn partition_names(&self) -> Result<Vec<String>> {
        let text = self.scontrol(&["--all", "--oneliner", "show", "partition"]).await?;
        let names = text.lines().filter_map(|line| line.strip_prefix("PartitionName=")?.split(' ').next());
        Ok(names.map(str::to_owned).collect())
    }

    /// What `SBATCH_PARTITION` holds where the commands run, which a login profile may have set.
    pub async fn default_partitions(&self) -> Result<Option<String>> {
        let answer = self.run(Invocation::script(r#"printf '\n%s\n' "${SBATCH_PARTITION-}""#)).await?.success()?;
        Ok(answer.text().lines().next_back().filter(|names| !names.is_empty()).map(str::to_owned))
    }

    /// The user's jobs that the controller remembers, ended ones included.
    pub async fn tasks(&self, user: &str) -> Result<Vec<Task>> {
        parse_tasks(&self.query("squeue", &["--all", "--states=all", &format!("--user={user}"), TASK_FORMAT]).await?)
    }

    /// Every attempt in accounting that `filters` select.
    pub async fn past_tasks(&self, filters: &[&str]) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for attempt in &mut self.sacct(&[&["--allocations"], filters].concat()).await? {
            let attempt = attempt?;
            tasks.extend(attempt.state.map(|state| Task {
                id: attempt.id,
                name: attempt.name,
                state,
                exit_code: attempt.exit.map(|(code, signal)| shell_code(code, signal)),
                start: attempt.start,
                end: attempt.end,
                node: first_node(&attempt.node_list),
                reason: String::new(),
            }));
        }
        Ok(tasks)
    }

    /// Cloud nodes that are powered down may be left out.
    pub async fn node_records(&self) -> Result<Vec<WorkerRecord>> {
        let text = self.scontrol(&["--all", "--oneliner", "show", "nodes"]).await?;
        if text.trim().is_empty() {
            bail!("`scontrol show nodes` printed nothing");
        }
        Ok(text.lines().filter_map(parse_node).collect())
    }

    /// Returns whether there is such a node.
    pub async fn update_node(&self, node: &str, changes: &[&str]) -> Result<bool> {
        match self.scontrol(&[&["update", &format!("nodename={node}")], changes].concat()).await {
            Err(error) if error.to_string().contains("Invalid node name") => Ok(false),
            updated => updated.map(|_| true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smaller_of_the_two_array_limits_holds() {
        let config = "MaxArraySize   = 1001\nSchedulerParameters = defer,max_array_tasks=50\n\
            AccountingStorageType = accounting_storage/none";
        assert_eq!(parse_limits(config), Some(Limits { array_size: 50, has_accounting: false }));
        assert_eq!(parse_limits(""), None);
    }

    #[test]
    fn exit_codes_read_in_both_spellings() {
        for (text, code) in [("0", 0), ("768", 3), ("3:0", 3), ("9", 137), ("0:15", 143)] {
            assert_eq!(exit_code(text), Some(code), "{text}");
        }
        assert_eq!(exit_code("N/A"), None);
    }

    #[test]
    fn a_node_reads_in_old_and_new_spellings() {
        for state in ["DOWN*+DRAIN", "DOWN+NOT_RESPONDING+DRAIN"] {
            let line =
                format!("NodeName=c1 CPUAlloc=2 State={state} SlurmdStartTime=None Reason=x State=IDLE Comment=a b");
            let node = parse_node(&line).unwrap();
            assert_eq!(node.states, ["DOWN", "NOT_RESPONDING", "DRAIN"]);
            assert_eq!((node.cpus_allocated, node.daemon_started, node.comment.as_str()), (2, None, "a"));
        }
    }
}
