//! One sample as tables.

use std::cmp::Reverse;

use super::{figure, percent, shown, size};
use crate::engine::model::Span;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::counted;
use crate::hpc::slurm::sdiag::{Diagnostics, Rpc};
use crate::monitor::sample::{JobCounts, NodeUsage, Probe, Resource, Sample, Unavailable, UserJobs};
use crate::report::table::Table;

const MOST_ROWS: usize = 10;

fn controller(sdiag: &Diagnostics) -> Table {
    let mut table = Table::new("Controller", &[]);
    let counted_for = sdiag.window_s.map(Span::secs);
    table.push(["Counting for".to_owned(), shown(counted_for)]);
    let rows = [
        ("Server threads", sdiag.server_threads),
        ("Agent queue", sdiag.agent_queue),
        ("Database queue", sdiag.dbd_agent_queue),
    ];
    rows.into_iter().for_each(|(name, value)| table.push([name.to_owned(), shown(value)]));
    sdiag.job_counts().into_iter().for_each(|(event, jobs)| table.push([format!("Jobs {event}"), shown(jobs)]));
    table
}

fn schedulers(sdiag: &Diagnostics) -> Table {
    let header = ["", "Cycles", "Last (ms)", "Mean (ms)", "Longest (ms)", "Mean depth", "Queue length"];
    let mut table = Table::new("Schedulers", &header);
    let millis = |micros: Option<u64>| figure(micros.map(|micros| micros as f64 / 1e3));
    for (name, scheduler) in [("Main", &sdiag.main), ("Backfill", &sdiag.backfill.scheduler)] {
        table.push([
            name.to_owned(),
            shown(scheduler.cycles),
            millis(scheduler.last_cycle_us),
            millis(scheduler.mean_cycle_us),
            millis(scheduler.max_cycle_us),
            shown(scheduler.mean_depth),
            shown(scheduler.last_queue_length),
        ]);
    }
    table
}

fn callers(rpcs: &[Rpc]) -> Table {
    let mut table = Table::new("Users who take most of the controller's time", &["User", "Calls", "Seconds"]);
    let mut rpcs: Vec<&Rpc> = rpcs.iter().collect();
    rpcs.shared_sort_by_key(|rpc| Reverse(rpc.total_us));
    for rpc in rpcs.into_iter().take(MOST_ROWS) {
        table.push([rpc.name.clone(), rpc.count.to_string(), figure(Some(rpc.total_us as f64 / 1e6))]);
    }
    table
}

/// The users who run the most, and those who have the most waiting.
pub fn jobs(jobs: &JobCounts) -> Table {
    let mut users: Vec<&UserJobs> = jobs.users.iter().collect();
    users.shared_sort_by_key(|user| (Reverse(user.running), Reverse(user.pending)));
    let runners = users.iter().take(MOST_ROWS).take_while(|user| user.running > 0).count();
    users[runners..].shared_sort_by_key(|user| Reverse(user.pending));
    let (shown, others) = users.split_at(users.len().min(runners + (MOST_ROWS - runners).max(MOST_ROWS / 2)));
    let cut = format!("Jobs: the {} of {} users who run or wait the most", shown.len(), users.len());
    let mut table = Table::new(if others.is_empty() { "Jobs" } else { &cut }, &["User", "Running", "Pending"]);
    table.push(["All users".to_owned(), jobs.running.to_string(), jobs.pending.to_string()]);
    for user in shown {
        table.push([user.user.clone(), user.running.to_string(), user.pending.to_string()]);
    }
    if !others.is_empty() {
        let sum = |count: fn(&&UserJobs) -> u64| others.iter().map(count).sum::<u64>().to_string();
        table.push([counted(others.len() as u64, "other user"), sum(|user| user.running), sum(|user| user.pending)]);
    }
    table
}

pub fn unavailable(nodes: &NodeUsage) -> Table {
    let (groups, title) = (&nodes.unavailable, "Nodes that take no jobs");
    let cut = format!("{title}: the largest {MOST_ROWS} of {} groups", groups.len());
    let mut table = Table::new(if groups.len() > MOST_ROWS { &cut } else { title }, &["State", "Nodes", "Reason"]);
    for Unavailable { state, reason, nodes } in groups.iter().take(MOST_ROWS) {
        let (named, more) = nodes.split_at(nodes.len().min(MOST_ROWS));
        let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        table.push([state, &(named.join(", ") + &more), reason]);
    }
    table
}

fn nodes(nodes: &NodeUsage, reserved_cores: Option<u64>) -> Table {
    let states: Vec<String> = nodes.states.iter().map(|(state, count)| format!("{count} {state}")).collect();
    let header = ["", "Total", "Allocated", "Used", "Used of allocated", "Reserved"];
    let mut table = Table::new(&format!("Nodes: {}", states.join(", ")), &header);
    let mut row = |name: &str, Resource { total, allocated, used }, show: fn(Option<f64>) -> String, reserved| {
        let share = used.zip(allocated.filter(|allocated| *allocated > 0.0)).map(|(used, allocated)| used / allocated);
        table.push([name.to_owned(), show(total), show(allocated), show(used), percent(share), reserved]);
    };
    row("Cores", nodes.cores, figure, shown(reserved_cores));
    row("Memory", nodes.memory_bytes, size, String::new());
    table
}

pub fn probes(probes: &[Probe]) -> Table {
    let mut table = Table::new("Probes", &["Partition", "Pending (s)", "Turnaround (s)", ""]);
    for probe in probes {
        let waiting = probe.waiting_for.as_ref().map(|reason| format!("still waiting ({reason})"));
        let note = probe.error.clone().or(waiting).unwrap_or_default();
        table.push([probe.partition.clone(), figure(probe.pending_s), figure(probe.turnaround_s), note]);
    }
    table
}

pub fn tables(sample: &Sample) -> Vec<Table> {
    let mut tables = Vec::new();
    if let Some(sdiag) = &sample.sdiag {
        tables.extend([controller(sdiag), schedulers(sdiag), callers(&sdiag.rpcs_by_user)]);
    }
    tables.extend(sample.jobs.as_ref().map(jobs));
    tables.extend(sample.nodes.as_ref().map(|usage| nodes(usage, sample.reserved_cores)));
    tables.extend(sample.nodes.as_ref().map(unavailable));
    tables.push(probes(&sample.probes));
    tables
}
