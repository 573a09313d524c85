//! The columns have the names and units of the JSON.

use std::io::{self, Write};

use super::{last_command, tenants};
use crate::monitor::whitespace::{Group, Job, Report};
use crate::report::csv::{self, cell};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum CsvTable {
    Jobs,
    Users,
    Accounts,
    Nodes,
    Gpus,
}

impl CsvTable {
    /// How many rows it has without `top`, where that is known.
    pub fn full_length(self, report: &Report) -> Option<usize> {
        match self {
            Self::Jobs => Some(report.full_lengths.jobs),
            Self::Users => Some(report.full_lengths.users),
            Self::Accounts => Some(report.full_lengths.accounts),
            Self::Gpus => Some(report.full_lengths.idle_gpu_jobs),
            Self::Nodes => None,
        }
    }
}

fn header(names: &str) -> Vec<&str> {
    names.split(' ').collect()
}

fn write_groups(out: impl Write, noun: &str, groups: &[Group]) -> io::Result<()> {
    let rows = groups.iter().map(|Group { owner, totals, main_cause }| {
        let figures = [totals.allocated_cpu_s, totals.used_cpu_s, totals.wasted_cpu_s, totals.cpu_efficiency];
        let row = [owner.name().to_owned(), totals.jobs.to_string()].into_iter().chain(figures.map(cell));
        row.chain([cell(*main_cause)])
    });
    csv::write(
        out,
        &header(&format!("{noun} jobs allocated_cpu_s used_cpu_s wasted_cpu_s cpu_efficiency main_cause")),
        rows,
    )
}

pub fn write(out: impl Write, report: &Report, table: CsvTable) -> io::Result<()> {
    let identity = |job: &Job| [job.id.to_string(), cell(job.user.as_ref()), cell(job.name.as_ref())].into_iter();
    match table {
        CsvTable::Jobs => {
            let names = "id user name account partition state end cpus elapsed_s cpu_efficiency memory_efficiency \
                         time_efficiency allocated_cpu_s wasted_cpu_s cause last_command";
            let row = |job: &Job| {
                let figures = [
                    job.cpus.map(f64::from),
                    job.elapsed_s,
                    job.cpu_efficiency,
                    job.memory_efficiency,
                    job.time_efficiency,
                    job.allocated_cpu_s,
                    job.wasted_cpu_s,
                ];
                let place = [cell(job.account.as_ref()), cell(job.partition.as_ref())];
                let row = identity(job).chain(place).chain([cell(job.state.as_ref()), cell(job.end)]);
                row.chain(figures.map(cell)).chain([cell(job.cause), cell(last_command(job))])
            };
            csv::write(out, &header(names), report.jobs.iter().map(row))
        }
        CsvTable::Users => write_groups(out, "user", &report.users),
        CsvTable::Accounts => write_groups(out, "account", &report.accounts),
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
