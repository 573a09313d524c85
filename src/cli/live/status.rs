//! `status`, `load` and `find-workers`: three views of a live run.

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::cli::output;
use crate::cli::selection::RunChoice;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::counted;
use crate::live::inspect::WorkerStatus;
use crate::live::{OpenRun, inspect};
use crate::report::table::Table;

/// The JSON has them all.
const MOST_ENDED_SHOWN: usize = 10;

pub fn local_time(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

async fn look(run: &RunChoice, ask: bool) -> Result<inspect::Status> {
    inspect::status(&OpenRun::open(run.open()?, "status").await?, ask).await
}

fn worker_table(title: &str, workers: &[WorkerStatus]) -> Table {
    let mut table = Table::new(title, &["State", "Worker", "Host", "Jobs", "Started", "Ended", "Cause"]);
    for worker in workers {
        let cells = [
            Some(worker.state.to_owned()),
            Some(worker.id.to_string()),
            worker.host.clone(),
            worker.jobs.map(|jobs| jobs.to_string()),
            worker.started.map(local_time),
            worker.ended.map(local_time),
            worker.cause.map(|cause| cause.to_string().replace('_', " ")),
        ];
        table.push(cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned())));
    }
    table
}

fn living_table(workers: &[WorkerStatus]) -> Table {
    worker_table(&format!("{} alive", counted(workers.len() as u64, "worker")), workers)
}

fn base_table(status: &inspect::Status) -> Table {
    let state = match (status.torn_down, status.down) {
        (false, _) => "",
        (true, false) => " (teardown unfinished)",
        (true, true) => " (torn down)",
    };
    let mut table = Table::new(&format!("Run {}{state}", status.run), &[]);
    let target = status.target.map(|n| format!(", n = {n}")).unwrap_or_default();
    table.push(["Setup", &status.setup]);
    table.push(["Controller", &format!("{}{target}", status.controller)]);
    for service in &status.services {
        let state = service.state.map_or_else(|| "not started".to_owned(), |phase| format!("{phase:?}").to_lowercase());
        let host = service.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
        table.push([format!("Service {}", service.name), format!("level {}, {state}{host}", service.level)]);
    }
    status.remains.iter().for_each(|left| table.push(["Left", left]));
    if let Some((waiting, running)) = status.jobs_waiting.zip(status.jobs_running) {
        table.push(["Jobs", &format!("{waiting} waiting, {running} running")]);
    }
    table
}

/// Show a run's controller, queue and workers
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt status -n testrun")]
pub struct Status {
    #[command(flatten)]
    run: RunChoice,
    /// Use the logs on disk, and ask neither the pool nor the queue
    #[arg(long)]
    no_update: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Status {
    pub async fn run(self) -> Result<()> {
        let status = look(&self.run, !self.no_update).await?;
        if self.json {
            return output::json(&status);
        }
        output::line(base_table(&status))?;
        let (mut ended, living): (Vec<_>, Vec<_>) = status.workers.into_iter().partition(WorkerStatus::has_ended);
        output::line(living_table(&living))?;
        if ended.is_empty() {
            return Ok(());
        }
        ended.shared_sort_by_key(|worker| worker.ended);
        let latest = &ended[ended.len().saturating_sub(MOST_ENDED_SHOWN)..];
        let part = if latest.len() < ended.len() { format!("; the latest {}", latest.len()) } else { String::new() };
        output::line(worker_table(&format!("{} ended{part}", counted(ended.len() as u64, "worker")), latest))
    }
}

/// Check that a run can be opened, and show its services
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt load -n testrun")]
pub struct Load {
    #[command(flatten)]
    run: RunChoice,
}

impl Load {
    pub async fn run(self) -> Result<()> {
        let status = look(&self.run, false).await?;
        output::line(format_args!(
            "{}\nLoaded, with {} on record.",
            base_table(&status),
            counted(status.workers.len() as u64, "worker")
        ))
    }
}

/// Ask the pool which workers are alive
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt find-workers -n testrun --json")]
pub struct FindWorkers {
    #[command(flatten)]
    run: RunChoice,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl FindWorkers {
    pub async fn run(self) -> Result<()> {
        let mut workers = look(&self.run, true).await?.workers;
        workers.retain(|worker| !worker.has_ended());
        if self.json {
            return output::json(&json!({"workers": workers}));
        }
        output::line(living_table(&workers))
    }
}
