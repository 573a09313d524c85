//! `logfetch`, `torque-logfetch`, `update-events` and `find-versions`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use crate::cli::output;
use crate::cli::selection::RunChoice;
use crate::engine::model::event::{Event, Process};
use crate::engine::model::run::Source;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::counted;
use crate::live::run::LiveRun;
use crate::live::{OpenRun, queues};
use crate::plan::hpc::parse_zone;
use crate::plan::queue::QueuePlan;
use crate::queue::hpc::{Kind, LogCopy, fetch_torque_logs};
use crate::report::table::Table;
use crate::store::RunFolder;
use crate::store::log_reader::LogReader;
use crate::sys::exit::{Exit, OrExit};

pub fn require_fetched(failures: &[String]) -> Result<()> {
    match failures {
        [] => Ok(()),
        _ => Err(Exit::Execution.because(format!("some logs could not be fetched:\n  {}", failures.join("\n  ")))),
    }
}

/// What could not be fetched. A run without machines has all its logs already.
async fn fetch(folder: &RunFolder) -> Result<Vec<String>> {
    if folder.manifest.info.source != Source::Live || folder.has_ended() {
        return Ok(Vec::new());
    }
    Ok(OpenRun::open(folder.clone(), "logfetch").await?.fetch_logs().await)
}

/// Runs `work`, and says how many events the run had before and has after it.
async fn count_events(folder: &RunFolder, work: impl Future<Output = Result<Vec<String>>>) -> Result<()> {
    let (mut reader, mut before, mut added) = (LogReader::new(folder.events_dir()), 0, 0);
    reader.read_new(|_| before += 1)?;
    let failures = work.await?;
    reader.read_new(|_| added += 1)?;
    output::line(format_args!("{} ({added} new) in {}", counted(before + added, "event"), folder.path().display()))?;
    if reader.damaged_lines() > 0 {
        output::warn(format_args!("{} skipped", counted(reader.damaged_lines(), "damaged line")));
    }
    require_fetched(&failures)
}

/// Copy what is new in the workers' logs into the run's folder
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt logfetch -n testrun")]
pub struct Logfetch {
    #[command(flatten)]
    run: RunChoice,
}

impl Logfetch {
    pub async fn run(self) -> Result<()> {
        let folder = self.run.open()?;
        count_events(&folder, fetch(&folder)).await
    }
}

/// Copy Torque's logs into the run's folder, and settle jobs from them
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt torque-logfetch -n testrun --zone America/Denver")]
pub struct TorqueLogfetch {
    #[command(flatten)]
    run: RunChoice,
    /// The zone of the logs' times, such as America/Denver or -07:00 [default: the plan's, or the head node's]
    #[arg(long, value_name = "TZ", allow_hyphen_values = true, value_parser = zone_text)]
    zone: Option<String>,
    /// Also copy the logs of the days before the run
    #[arg(long)]
    all: bool,
}

fn zone_text(text: &str) -> Result<String, &'static str> {
    parse_zone(text).map(|_| text.to_owned())
}

impl TorqueLogfetch {
    pub async fn run(self) -> Result<()> {
        let mut run = LiveRun::open(self.run.open()?, "logfetch")?;
        let QueuePlan::Torque(plan) = &mut run.plan.queue else {
            let queue = run.plan.queue.kind();
            return Err(Exit::Input.because(format!("this run's queue is {queue}, not torque; use logfetch")));
        };
        plan.zone = self.zone.or(plan.zone.take());
        let plan = plan.clone();
        let logs =
            fetch_torque_logs(queues::cluster_settings(&run, Kind::Torque, &plan), &run.folder, self.all).await?;
        for LogCopy { from, to, files } in &logs.copies {
            match files {
                0 => output::warn(format_args!("{from} has no logs of the run that this user may read")),
                _ => output::line(format_args!("{} in {}", counted(*files as u64, "log"), to.display()))?,
            }
        }
        if logs.copies.iter().all(|copy| copy.files == 0) {
            return Err(Exit::Execution.because("no logs were fetched; check the plan's queue.torque_home"));
        }
        let offset = || logs.zone.to_offset(jiff::Timestamp::now()).to_string();
        output::line(format_args!("Their zone is {}.", logs.zone.iana_name().map_or_else(offset, str::to_owned)))?;
        // Teardown cancels what is left, and those jobs stay unfinished.
        if run.has_ended() {
            return Ok(());
        }
        count_events(&run.folder, async { queues::open(&run, false)?.collect_events(true).await.map(|()| Vec::new()) })
            .await
    }
}

/// Take in the events that wait in the run's queue, and check its logs
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt update-events -n testrun")]
pub struct UpdateEvents {
    #[command(flatten)]
    run: RunChoice,
}

impl UpdateEvents {
    pub async fn run(self) -> Result<()> {
        let folder = self.run.open()?;
        let collect = async {
            if folder.manifest.info.source == Source::Live && !folder.has_ended() {
                OpenRun::open(folder.clone(), "update").await?.queue.collect_events(true).await?;
            }
            Ok(Vec::new())
        };
        count_events(&folder, collect).await
    }
}

/// Report the build that each of a run's processes ran
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt find-versions -n testrun --write-report versions.txt")]
pub struct FindVersions {
    #[command(flatten)]
    run: RunChoice,
    /// Do not fetch logs first
    #[arg(long)]
    no_fetch: bool,
    /// Also write the report to this file, which must not exist
    #[arg(long, value_name = "PATH")]
    write_report: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl FindVersions {
    pub async fn run(self) -> Result<()> {
        let folder = self.run.open()?;
        let failures = if self.no_fetch { Vec::new() } else { fetch(&folder).await? };
        let mut processes = Vec::new();
        LogReader::new(folder.events_dir()).read_new(|record| {
            if let Event::ProcessStarted(process) = record.event {
                processes.push((record.at, *process));
            }
        })?;
        processes.shared_sort();
        let processes: Vec<Process> = processes.into_iter().map(|(_, process)| process).collect();
        let report = version_report(&processes);
        if let Some(path) = &self.write_report {
            let written = File::create_new(path).and_then(|mut file| writeln!(file, "{report}"));
            written.with_context(|| format!("cannot write {}", path.display())).or_exit(Exit::Input)?;
        }
        if self.json {
            output::json(&json!({"processes": processes}))?
        } else {
            output::line(report)?
        }
        require_fetched(&failures)
    }
}

fn version_report(processes: &[Process]) -> String {
    let mut each = Table::new("Processes", &["Role", "Name", "Host", "Version", "Commit"]);
    let mut counts: BTreeMap<(&str, &str), u64> = BTreeMap::new();
    for Process { role, name, host, version, commit } in processes {
        let commit = commit.as_deref().unwrap_or("unknown");
        each.push([role, name, host, version, commit]);
        *counts.entry((version, commit)).or_default() += 1;
    }
    let mut builds = Table::new("Builds", &["Version", "Commit", "Processes"]);
    counts.into_iter().for_each(|((version, commit), count)| builds.push([version, commit, &count.to_string()]));
    format!("{builds}\n{each}")
}
