//! Copies Torque's logs into a run's folder.

use std::path::PathBuf;

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::cluster::head_node;
use super::torque::{TorqueSystem, day_before};
use crate::hpc::torque::client::Log;
use crate::live::run::LiveRun;
use crate::plan::hpc::BatchPlan;
use crate::store::document;

pub struct TorqueLogs {
    pub zone: TimeZone,
    pub copies: Vec<LogCopy>,
}

pub struct LogCopy {
    /// On the head node.
    pub from: String,
    pub to: PathBuf,
    /// None if the folder is missing or may not be read.
    pub files: usize,
}

/// With `all`, also the logs of the days before the run.
pub async fn fetch_torque_logs(run: &LiveRun, plan: &BatchPlan, all: bool) -> Result<TorqueLogs> {
    let system = TorqueSystem::new(plan, head_node(run, plan));
    let since = if all { Date::MIN } else { day_before(run.launched())? };
    let mut copies = Vec::new();
    for (log, folder) in [(Log::Server, "torque/server_logs"), (Log::Accounting, "torque/accounting")] {
        let from = system.folder(log);
        let files = system.torque.log_files(&from, since).await?;
        for file in &files {
            let content = system.torque.read_log(&format!("{from}/{file}")).await?;
            document::write_bytes(&run.folder.dir(folder)?.join(file), &content)?;
        }
        copies.push(LogCopy { from, to: run.folder.file(folder), files: files.len() });
    }
    Ok(TorqueLogs { zone: system.zone().await?.clone(), copies })
}
