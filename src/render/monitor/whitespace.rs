//! The whitespace report as tables and CSV.

use std::io::{self, Write};

use jiff::tz::TimeZone;

use super::{date, figure, percent, shown, size};
use crate::model::Span;
use crate::monitor::whitespace::{IdleNode, Job, Report};
use crate::render::csv;
use crate::render::summary::number;
use crate::render::table::Table;
use crate::spelling::counted;

const MOST_TENANTS: usize = 8;

/// The unit in which the worst job's waste reads well.
fn unit(report: &Report) -> (&'static str, f64) {
    match report.jobs.first().and_then(|job| job.wasted_cpu_s.or(job.allocated_cpu_s)).unwrap_or(0.0) {
        ..3600.0 => ("seconds", 1.0),
        ..864_000.0 => ("hours", 3600.0),
        _ => ("days", 86_400.0),
    }
}

/// "12 COMPLETED jobs that ended from … until …: 40 of 100 CPU-hours wasted (60.0% efficient)."
pub fn heading(report: &Report, zone: &TimeZone) -> String {
    let (selection, totals, (unit, size)) = (&report.selection, &report.totals, unit(report));
    let states: Vec<String> = selection.states.iter().map(|state| format!("{state} ")).collect();
    let mut text = counted(totals.jobs, &format!("{}job", states.join("or ")));
    for (word, at) in [("from", selection.period.since), ("until", selection.period.until)] {
        text.extend(at.map(|at| format!(" {word} {}", date(at, zone))));
    }
    if let Some((wasted, allocated)) = totals.wasted_cpu_s.zip(totals.allocated_cpu_s) {
        text += &format!(": {} of {} CPU-{unit} wasted", number(wasted / size), number(allocated / size));
        text.extend(totals.cpu_efficiency.map(|ratio| format!(", {} efficient", percent(Some(ratio)))));
    }
    text
}

fn shortened(text: Option<&str>, most: usize) -> String {
    let text = text.unwrap_or_default();
    match text.char_indices().nth(most) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.to_owned(),
    }
}

fn last_command(job: &Job) -> Option<&str> {
    job.script.as_ref()?.last_command.as_deref()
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
    let (unit, size) = unit(report);
    let header =
        ["Job", "User", "Name", "State", "Cores", "Wasted", "CPU", "Memory", "Time", "Likely cause", "Last command"];
    let mut table = Table::new(&format!("Jobs by CPU-{unit} wasted, with their efficiencies"), &header);
    for job in &report.jobs {
        let state = job.state.as_ref().filter(|_| report.selection.states.len() != 1);
        table.push([
            job.id.to_string(),
            shortened(job.user.as_deref(), 32),
            shortened(job.name.as_deref(), 32),
            state.map(ToString::to_string).unwrap_or_default(),
            shown(job.cpus),
            figure(job.wasted_cpu_s.map(|seconds| seconds / size)),
            percent(job.cpu_efficiency),
            percent(job.memory_efficiency),
            percent(job.time_efficiency),
            job.cause.map(|cause| cause.to_string()).unwrap_or_default(),
            shortened(last_command(job), 48),
        ]);
    }
    without_empty_columns(table)
}

pub fn idle_gpus(report: &Report) -> Table {
    let mut table = Table::new("Jobs that held idle GPUs", &["Job", "User", "Name", "GPUs", "GPU-hours", "Evidence"]);
    for idle in &report.idle_gpu_jobs {
        table.push([
            idle.job.id.to_string(),
            shortened(idle.job.user.as_deref(), 32),
            shortened(idle.job.name.as_deref(), 32),
            idle.gpus.to_string(),
            number(idle.gpu_s / 3600.0),
            if idle.gpu_utilization.is_some() { "GPU use was 0%" } else { "almost no CPU use" }.to_owned(),
        ]);
    }
    without_empty_columns(table)
}

pub fn users(report: &Report) -> Table {
    let (unit, size) = unit(report);
    let mut table = Table::new(&format!("Users by CPU-{unit} wasted"), &["User", "Jobs", "Allocated", "Wasted", "CPU"]);
    for user in &report.users {
        let [allocated, wasted] =
            [user.totals.allocated_cpu_s, user.totals.wasted_cpu_s].map(|seconds| figure(seconds.map(|s| s / size)));
        table.push([
            user.user.clone(),
            user.totals.jobs.to_string(),
            allocated,
            wasted,
            percent(user.totals.cpu_efficiency),
        ]);
    }
    table
}

fn tenants(node: &IdleNode, most: usize) -> String {
    let counts =
        |count: Option<u32>, noun| count.map(|count| format!(", {}", counted(count.into(), noun))).unwrap_or_default();
    let jobs = node.jobs.iter().take(most);
    let mut jobs: Vec<String> = jobs
        .map(|job| format!("{} ({}{}{})", job.id, job.user, counts(job.cpus, "core"), counts(job.nodes, "node")))
        .collect();
    jobs.extend((node.jobs.len() > most).then(|| format!("{} more", node.jobs.len() - most)));
    jobs.join("; ")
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
    let bytes = |bytes: Option<u64>| bytes.map(|bytes| size(Some(bytes as f64)));
    let rows = [
        ("Name", Some(attempt.name.clone())),
        ("User", Some(attempt.user.clone())),
        ("Account", Some(attempt.account.clone())),
        ("Partition", Some(attempt.partition.clone())),
        ("State", attempt.state.as_ref().map(ToString::to_string)),
        ("Exit code and signal", attempt.exit.map(|(code, signal)| format!("{code}:{signal}"))),
        ("Submitted", attempt.submit.map(|at| date(at, zone))),
        ("Started", attempt.start.map(|at| date(at, zone))),
        ("Ended", attempt.end.map(|at| date(at, zone))),
        ("Elapsed", span(attempt.elapsed)),
        ("Time limit", span(attempt.time_limit)),
        ("Nodes", Some(attempt.node_list.clone())),
        ("Cores", attempt.cpus.map(|cpus| cpus.to_string())),
        ("GPUs", attempt.gpus.filter(|gpus| *gpus > 0).map(|gpus| gpus.to_string())),
        ("CPU time allocated", span(attempt.cpu_allocated)),
        ("CPU time used", span(attempt.cpu_used.filter(|_| job.cpu_efficiency.is_some()))),
        ("Memory asked for", bytes(attempt.memory)),
        ("Peak memory, estimated", bytes(attempt.steps.peak_memory)),
        ("Submit line", Some(attempt.submit_line.clone())),
        ("Likely cause", job.cause.map(|cause| cause.to_string())),
    ];
    for (name, value) in rows {
        table.rows.extend(value.filter(|value| !value.is_empty()).map(|value| vec![name.to_owned(), value]));
    }
    table
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum CsvTable {
    Jobs,
    Users,
    Nodes,
    Gpus,
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// The columns have the names and units of the JSON.
pub fn write_csv(out: impl Write, report: &Report, table: CsvTable) -> io::Result<()> {
    let header = |names: &'static str| names.split(' ').collect::<Vec<_>>();
    let identity = |job: &Job| [job.id.to_string(), cell(job.user.as_ref()), cell(job.name.as_ref())].into_iter();
    match table {
        CsvTable::Jobs => {
            let names = "id user name state cpus cpu_efficiency memory_efficiency time_efficiency allocated_cpu_s \
                         wasted_cpu_s cause last_command";
            let row = |job: &Job| {
                let figures = [
                    job.cpu_efficiency,
                    job.memory_efficiency,
                    job.time_efficiency,
                    job.allocated_cpu_s,
                    job.wasted_cpu_s,
                ];
                let row = identity(job).chain([cell(job.state.as_ref()), cell(job.cpus)]).chain(figures.map(cell));
                row.chain([cell(job.cause), cell(last_command(job))])
            };
            csv::write(out, &header(names), report.jobs.iter().map(row))
        }
        CsvTable::Users => {
            let rows = report.users.iter().map(|user| {
                let totals = user.totals;
                let figures = [totals.allocated_cpu_s, totals.used_cpu_s, totals.wasted_cpu_s, totals.cpu_efficiency];
                [user.user.clone(), totals.jobs.to_string()].into_iter().chain(figures.map(cell))
            });
            csv::write(out, &header("user jobs allocated_cpu_s used_cpu_s wasted_cpu_s cpu_efficiency"), rows)
        }
        CsvTable::Nodes => {
            let rows = report.nodes.iter().flatten().map(|node| {
                let figures = [node.cpus.into(), node.allocated_cpus.into(), node.load, node.idle_cpus].map(Some);
                [node.name.clone()].into_iter().chain(figures.map(cell)).chain([tenants(node, usize::MAX)])
            });
            csv::write(out, &header("name cpus allocated_cpus load idle_cpus jobs"), rows)
        }
        CsvTable::Gpus => {
            let rows = report.idle_gpu_jobs.iter().map(|idle| {
                identity(&idle.job).chain([Some(idle.gpus.into()), Some(idle.gpu_s), idle.gpu_utilization].map(cell))
            });
            csv::write(out, &header("id user name gpus gpu_s gpu_utilization"), rows)
        }
    }
}
