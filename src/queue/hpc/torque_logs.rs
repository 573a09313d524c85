//! Copies Torque's logs into a run's folder.

use std::path::PathBuf;

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::cluster::Settings;
use super::torque::{TorqueSystem, day_before};
use crate::hpc::torque::client::Log;
use crate::store::{RunFolder, document};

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
pub async fn fetch_torque_logs(settings: Settings, run: &RunFolder, all: bool) -> Result<TorqueLogs> {
    let system = TorqueSystem::new(&settings.plan, settings.head);
    let since = if all { Date::MIN } else { day_before(settings.launched)? };
    let mut copies = Vec::new();
    for (log, folder) in [(Log::Server, "torque/server_logs"), (Log::Accounting, "torque/accounting")] {
        let from = system.folder(log);
        let files = system.torque.log_files(&from, since).await?;
        for file in &files {
            let content = system.torque.read_log(&format!("{from}/{file}")).await?;
            document::write_bytes(&run.dir(folder)?.join(file), &content)?;
        }
        copies.push(LogCopy { from, to: run.file(folder), files: files.len() });
    }
    Ok(TorqueLogs { zone: system.zone().await?.clone(), copies })
}
