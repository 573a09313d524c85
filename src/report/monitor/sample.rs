//! One sample as tables.

use std::cmp::Reverse;

use super::{figure, percent, shown, size};
use crate::engine::model::Span;
use crate::engine::model::sorting::SharedSort;
use crate::hpc::slurm::sdiag::{Diagnostics, Rpc};
use crate::monitor::sample::{JobCounts, NodeUsage, Probe, Resource, Sample};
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

pub fn jobs(jobs: &JobCounts) -> Table {
    let mut table = Table::new("Jobs", &["User", "Running", "Pending"]);
    table.push(["All users".to_owned(), jobs.running.to_string(), jobs.pending.to_string()]);
    for user in jobs.users.iter().take(MOST_ROWS) {
        table.push([user.user.clone(), user.running.to_string(), user.pending.to_string()]);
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
    tables.push(probes(&sample.probes));
    tables.retain(|table| !table.rows.is_empty());
    tables
}
