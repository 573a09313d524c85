//! Runs one attempt of a job. A command gets a keeper process, so that all it starts can be told from other jobs'.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use tokio::signal::unix::{SignalKind, signal};

use super::Identity;
use super::brood::Brood;
use super::output::CappedLog;
use crate::engine::model::event::Outcome;
use crate::queue::JobMessage;
use crate::sys::detached::{end_with_parent, same_program};
use crate::sys::shell::{self, COMMAND_VARIABLE};

/// Tells a keeper to kill all that it keeps.
const END: Signal = Signal::USR1;

pub struct Ended {
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    pub is_output_cut: bool,
}

/// What a keeper tells its worker when the command has returned.
#[derive(Serialize, Deserialize)]
struct Report {
    exit_code: i32,
    is_output_cut: bool,
}

/// The keeper of an attempt that is under way. Giving the attempt up ends its processes.
struct UnderWay(Option<Child>);

impl Drop for UnderWay {
    fn drop(&mut self) {
        // It has not been waited for, so the id is still its own.
        if let Some(keeper) = self.0.as_ref().and_then(|keeper| Pid::from_raw(keeper.id()? as i32)) {
            _ = kill_process(keeper, END);
        }
    }
}

pub const OUTPUT_DIR: &str = "output";

/// Inside `OUTPUT_DIR`.
pub fn output_name(worker: &Identity, message: &JobMessage, serial: u32) -> String {
    format!("{}/job-{}.{}.{serial}.log", message.replay, message.job, worker.worker)
}

/// An error means that the worker could not run the job, not that the job failed.
pub async fn attempt(command: Option<&str>, worker: &Identity, message: &JobMessage, serial: u32) -> Result<Ended> {
    let Some(command) = command else {
        if message.sleep.0 > 0 {
            tokio::time::sleep(message.sleep.duration()).await;
        }
        return Ok(Ended { outcome: Outcome::Completed, exit_code: None, is_output_cut: false });
    };
    let (ours, theirs) = UnixStream::pair()?;
    let mut keeper = same_program();
    keeper.arg("keep-job").env(COMMAND_VARIABLE, command).env_remove("AMQP_URL");
    keeper
        .env("EPUMGMT_JOB_ID", message.job.to_string())
        .env("EPUMGMT_JOB_SECONDS", message.work.seconds().to_string());
    keeper.env("EPUMGMT_WORKER", &worker.name).stdin(OwnedFd::from(theirs)).process_group(0);
    if let Some(dir) = &worker.dir {
        keeper.arg("--").arg(dir.join(OUTPUT_DIR)).arg(output_name(worker, message, serial));
    }
    end_with_parent(&mut keeper, END);
    let keeper = tokio::process::Command::from(keeper).spawn().context("cannot run the job's command")?;
    let (mut under_way, mut line) = (UnderWay(Some(keeper)), String::new());
    ours.set_nonblocking(true)?;
    BufReader::new(tokio::net::UnixStream::from_std(ours)?).read_line(&mut line).await?;
    let Report { exit_code, is_output_cut } =
        serde_json::from_str(&line).ok().context("the process that kept a job's command ended before it")?;
    // What the command has left running stays until the worker ends.
    under_way.0 = None;
    let outcome = if exit_code == 0 { Outcome::Completed } else { Outcome::Failed };
    Ok(Ended { outcome, exit_code: Some(exit_code), is_output_cut })
}

/// The keeper's side. `output` is a folder, and the name of a file in it.
pub async fn keep_job(output: Option<(&Path, &Path)>) -> Result<()> {
    let mut end = signal(SignalKind::from_raw(END.as_raw()))?;
    let mut worker = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Not an argument, or whoever looks for the command among the processes would find its keeper too.
    let mut shell = shell::command(&std::env::var(COMMAND_VARIABLE).context("only a worker may start this")?);
    // In a group of its own, its `kill 0` reaches no other job.
    shell.stdin(Stdio::null()).process_group(0);
    let log = output.map(|(folder, name)| CappedLog::create(folder, name));
    let mut brood = Brood::start(shell, log, None).context("cannot run the job's command")?;
    let keep = async {
        let exit_code = loop {
            match brood.exit_code()? {
                Some(code) => break code,
                None => brood.next_change().await,
            }
        };
        let report = serde_json::to_string(&Report { exit_code, is_output_cut: brood.flush_output() })?;
        // A worker that no longer listens has sent the signal.
        _ = worker.write_all(format!("{report}\n").as_bytes());
        while !brood.is_gone() {
            brood.next_change().await;
        }
        Ok(())
    };
    let kept = tokio::select! {
        biased;
        _ = end.recv() => Ok(()),
        kept = keep => kept,
    };
    brood.end().await;
    kept
}
