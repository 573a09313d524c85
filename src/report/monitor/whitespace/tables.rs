//! The report's tables, for the terminal and the page.

use jiff::tz::TimeZone;

use super::{Unit, last_command, tenants};
use crate::engine::model::Span;
use crate::engine::model::wording::{number, shortened};
use crate::monitor::whitespace::{Group, Job, Kind, Report};
use crate::report::monitor::{date, percent, shown, size};
use crate::report::table::Table;

pub const SHARE: &str = "Share of waste";
const MOST_TENANTS: usize = 8;

fn title(what: &str, measure: &str, listed: usize, all: usize) -> String {
    let part = if listed < all { format!(": the top {listed} of {all}") } else { String::new() };
    format!("{what}{measure}{part}")
}

/// What a ranking follows, given whether its allocations are known.
fn cpu_measure(report: &Report, allocated: Option<f64>) -> String {
    let what = report.totals.wasted_cpu_s.map(|_| "wasted").or(allocated.map(|_| "allocated"));
    what.map(|what| format!(" by {} {what}", Unit::of(report).name)).unwrap_or_default()
}

/// Keeps the first column, and those in which some row has something to say.
fn without_empty_columns(mut table: Table) -> Table {
    for column in (1..table.header.len()).rev() {
        if table.rows.iter().all(|row| row[column].is_empty()) {
            table.header.remove(column);
            table.rows.iter_mut().for_each(|row| _ = row.remove(column));
        }
    }
    table
}

pub fn jobs(report: &Report) -> Table {
    let unit = Unit::of(report);
    let header =
        "Job,Cluster,User,Name,State,Cores,Allocated,Wasted,CPU used,Memory used,Limit used,Likely cause,Last command";
    let measure = cpu_measure(report, report.jobs.first().and_then(|job| job.allocated_cpu_s));
    let title = title("Jobs", &measure, report.jobs.len(), report.full_lengths.jobs);
    let mut table = Table::new(&title, &header.split(',').collect::<Vec<_>>());
    let spans_clusters = report.jobs.windows(2).any(|pair| pair[0].cluster != pair[1].cluster);
    for job in &report.jobs {
        let state = job.state.as_ref().filter(|_| report.selection.finished || report.selection.states.len() != 1);
        table.push([
            job.id.to_string(),
            job.cluster.as_deref().filter(|_| spans_clusters).unwrap_or_default().to_owned(),
            shortened(job.user.as_deref().unwrap_or_default(), 32),
            shortened(job.name.as_deref().unwrap_or_default(), 32),
            state.map(ToString::to_string).unwrap_or_default(),
            shown(job.cpus),
            unit.figure(job.allocated_cpu_s),
            unit.figure(job.wasted_cpu_s),
            percent(job.cpu_efficiency),
            percent(job.memory_efficiency),
            percent(job.time_efficiency),
            job.cause.map(|cause| cause.to_string()).unwrap_or_default(),
            shortened(last_command(job).unwrap_or_default(), 48),
        ]);
    }
    without_empty_columns(table)
}

pub fn idle_gpus(report: &Report) -> Table {
    let measure = format!(" by idle GPU-hours, {} in all", number(report.idle_gpu_s / 3600.0));
    let title = title("Jobs", &measure, report.idle_gpu_jobs.len(), report.full_lengths.idle_gpu_jobs);
    let mut table = Table::new(&title, &["Job", "User", "Name", "GPUs", "GPU-hours", "Evidence"]);
    for idle in &report.idle_gpu_jobs {
        table.push([
            idle.job.id.to_string(),
            shortened(idle.job.user.as_deref().unwrap_or_default(), 32),
            shortened(idle.job.name.as_deref().unwrap_or_default(), 32),
            idle.gpus.to_string(),
            number(idle.gpu_s / 3600.0),
            if idle.gpu_utilization.is_some() { "GPU use was 0%" } else { "almost no CPU use" }.to_owned(),
        ]);
    }
    without_empty_columns(table)
}

fn groups(report: &Report, noun: &str, groups: &[Group], all: usize) -> Table {
    let (unit, title) = (
        Unit::of(report),
        title(&format!("{noun}s"), &cpu_measure(report, report.totals.allocated_cpu_s), groups.len(), all),
    );
    let mut table = Table::new(&title, &[noun, "Jobs", "Allocated", "Wasted", SHARE, "CPU used", "Main cause"]);
    for Group { owner, totals, main_cause } in groups {
        let share = totals.wasted_cpu_s.zip(report.totals.wasted_cpu_s.filter(|all| *all > 0.0));
        table.push([
            shortened(owner.name(), 32),
            totals.jobs.to_string(),
            unit.figure(totals.allocated_cpu_s),
            unit.figure(totals.wasted_cpu_s),
            percent(share.map(|(own, all)| own / all)),
            percent(totals.cpu_efficiency),
            main_cause.map(|kind| kind.to_string()).unwrap_or_default(),
        ]);
    }
    without_empty_columns(table)
}

pub fn users(report: &Report) -> Table {
    groups(report, "User", &report.users, report.full_lengths.users)
}

/// Empty where one account has every job.
pub fn accounts(report: &Report) -> Table {
    let all = report.full_lengths.accounts;
    groups(report, "Account", if all > 1 { &report.accounts } else { &[] }, all)
}

/// For the causes that the other tables name.
pub fn advice(report: &Report) -> Table {
    let of_jobs = report.jobs.iter().filter_map(|job| Some(job.cause?.kind()));
    let named = report.users.iter().chain(&report.accounts).filter_map(|group| group.main_cause).chain(of_jobs);
    let mut table = Table::new("What to do", &["Cause", "Advice"]);
    for kind in Kind::ALL.into_iter().filter(|kind| named.clone().any(|named| named == *kind)) {
        table.push([kind.to_string(), kind.advice().to_owned()]);
    }
    table
}

pub fn nodes(report: &Report) -> Table {
    let mut table = Table::new("Nodes by idle allocated cores, now", &["Node", "Idle", "Allocated", "Load", "Jobs"]);
    for node in report.nodes.iter().flatten() {
        let allocated = format!("{} of {}", node.allocated_cpus, node.cpus);
        table.push([
            node.name.clone(),
            number(node.idle_cpus),
            allocated,
            number(node.load),
            tenants(node, MOST_TENANTS),
        ]);
    }
    table
}

/// What accounting knows about one job.
pub fn details(job: &Job, zone: &TimeZone) -> Table {
    let mut table = Table::default();
    let Some(attempt) = &job.details else { return table };
    let span = |span: Option<Span>| span.map(|span| span.to_string());
    let unit = Unit::for_seconds(job.allocated_cpu_s.unwrap_or_default());
    let cpu_time = |span: Option<Span>| span.map(|span| unit.amount(span.seconds()));
    let bytes = |bytes: Option<u64>| bytes.map(|bytes| size(Some(bytes as f64)));
    let rows = [
        ("Name", Some(attempt.name.clone())),
        ("User", Some(attempt.user.to_string())),
        ("Cluster", Some(attempt.cluster.to_string())),
        ("Account", Some(attempt.account.to_string())),
        ("Partition", Some(attempt.partition.to_string())),
        ("State", attempt.state.as_ref().map(ToString::to_string)),
        ("Exit code and signal", attempt.exit.map(|(code, signal)| format!("{code}:{signal}"))),
        ("Submitted", attempt.submit.map(|at| date(at, zone))),
        ("Started", attempt.start.map(|at| date(at, zone))),
        ("Ended", attempt.end.map(|at| date(at, zone))),
        ("Elapsed", span(attempt.elapsed)),
        ("Time limit", span(attempt.time_limit)),
        ("Nodes", attempt.nodes.map(|nodes| nodes.to_string())),
        ("Ran on", Some(attempt.node_list.clone())),
        ("Cores", attempt.cpus.map(|cpus| cpus.to_string())),
        ("GPUs", attempt.gpus.filter(|gpus| *gpus > 0).map(|gpus| gpus.to_string())),
        ("CPU time allocated", cpu_time(attempt.cpu_allocated)),
        ("CPU time used", cpu_time(attempt.cpu_used.filter(|_| job.cpu_efficiency.is_some()))),
        ("Memory asked for", bytes(attempt.memory)),
        ("Peak memory", bytes(attempt.steps.peak_memory)),
        ("Submit line", Some(attempt.submit_line.clone())),
        ("Likely cause", job.cause.map(|cause| cause.to_string())),
    ];
    for (name, value) in rows {
        table.rows.extend(value.filter(|value| !value.is_empty()).map(|value| vec![name.to_owned(), value]));
    }
    table
}
