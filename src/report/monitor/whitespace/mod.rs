//! The whitespace report as sentences, tables and CSV.

pub mod csv;
pub mod sentences;
pub mod tables;

use crate::engine::model::wording::{counted, number};
use crate::monitor::whitespace::{IdleNode, Job, Report};

/// A unit of CPU time.
#[derive(Clone, Copy)]
struct Unit {
    name: &'static str,
    seconds: f64,
}

impl Unit {
    /// The one in which the worst job's waste reads well.
    fn of(report: &Report) -> Self {
        Self::for_seconds(report.jobs.first().and_then(|job| job.wasted_cpu_s.or(job.allocated_cpu_s)).unwrap_or(0.0))
    }

    fn for_seconds(seconds: f64) -> Self {
        match seconds {
            ..3600.0 => Self { name: "CPU-seconds", seconds: 1.0 },
            ..864_000.0 => Self { name: "CPU-hours", seconds: 3600.0 },
            _ => Self { name: "CPU-days", seconds: 86_400.0 },
        }
    }

    fn figure(self, seconds: Option<f64>) -> String {
        super::figure(seconds.map(|seconds| seconds / self.seconds))
    }

    fn amount(self, seconds: f64) -> String {
        format!("{} {}", number(seconds / self.seconds), self.name)
    }
}

fn last_command(job: &Job) -> Option<&str> {
    job.script.as_ref()?.last_command.as_deref()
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
