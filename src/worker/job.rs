//! Runs one attempt of a job.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::Identity;
use crate::model::event::Outcome;
use crate::queue::JobMessage;

pub struct Ended {
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
}

/// An error means that the worker could not run the job, not that the job failed.
pub async fn attempt(command: Option<&str>, worker: &Identity, message: &JobMessage, serial: u32) -> Result<Ended> {
    let Some(command) = command else {
        if message.sleep.0 > 0 {
            tokio::time::sleep(message.sleep.duration()).await;
        }
        return Ok(Ended { outcome: Outcome::Completed, exit_code: None });
    };
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).kill_on_drop(true).env_remove("AMQP_URL");
    shell.env("EPUMGMT_JOB_ID", message.job.to_string()).env("EPUMGMT_JOB_SECONDS", message.work.seconds().to_string());
    shell.env("EPUMGMT_WORKER", &worker.name);
    if let Some(dir) = &worker.dir {
        let dir = dir.join(format!("output/{}", message.replay));
        let path = dir.join(format!("job-{}.{}.{serial}.log", message.job, worker.node));
        let output = fs::create_dir_all(dir).and_then(|()| File::create(&path));
        let output = output.with_context(|| format!("cannot write {}", path.display()))?;
        shell.stdout(output.try_clone()?).stderr(output);
    }
    let status = shell.status().await.context("cannot run the job's command")?;
    let outcome = if status.success() { Outcome::Completed } else { Outcome::Failed };
    Ok(Ended { outcome, exit_code: status.code().or(status.signal().map(|signal| 128 + signal)) })
}
