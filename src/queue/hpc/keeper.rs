//! The process between a worker and its node's daemon, which ends the node's jobs when the worker dies.
//!
//! Jobs leave their daemon's session and outlive it. The keeper adopts them as their parents exit, so it can end them
//! all while signalling only its own children.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::mpsc;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, WaitOptions, getpgrp, getpid, kill_process, wait, waitpid};
use tokio::process::Child;
use tokio::sync::Mutex;

use crate::sys::detached::{own_command, tree};

/// The worker's side.
pub struct Keeper {
    process: Mutex<Child>,
    /// Closed by `stop`, or by the worker's death.
    lifeline: UnixStream,
}

impl Keeper {
    /// Runs the shell command `daemon` with `$1` set to `node`.
    pub(super) fn start(daemon: &str, node: &str, env: &[(String, String)]) -> Result<Self> {
        let (lifeline, theirs) = UnixStream::pair()?;
        let mut command = own_command()?;
        command.args(["node-keeper", &getpgrp().as_raw_pid().to_string(), "--", daemon, node]);
        // In a group of its own it outlives a KILL. It shares the worker's input, by which a pool waits for it.
        command.envs(env.iter().cloned()).process_group(0).stdout(OwnedFd::from(theirs));
        Ok(Self { process: Mutex::new(command.spawn().context("cannot start the node's daemon")?), lifeline })
    }

    /// Returns once the daemon and all its jobs are gone.
    pub(super) async fn ended(&self) -> Result<()> {
        Ok(self.process.lock().await.wait().await.map(drop)?)
    }

    pub(super) async fn stop(&self) -> Result<()> {
        _ = self.lifeline.shutdown(std::net::Shutdown::Both);
        self.ended().await
    }
}

/// The keeper's side. The daemon joins the worker's `group`, so that it is paused and killed with the worker.
pub fn keep_node(group: i32, daemon: &str, node: &str) -> Result<()> {
    rustix::process::set_child_subreaper(Some(getpid()))?;
    let mut lifeline = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut command = std::process::Command::new("sh");
    command.args(["-c", daemon, "sh", node]).process_group(group).stdin(Stdio::null()).stdout(io::stderr());
    let daemon = Pid::from_child(&command.spawn().context("cannot run the node's daemon")?);

    let (worker_ended, has_worker_ended) = mpsc::channel();
    std::thread::spawn(move || worker_ended.send(lifeline.read(&mut [0])));
    // One thread both reaps and signals, so an id cannot pass to another process in between.
    let mut daemon_status = None;
    while daemon_status.is_none() && has_worker_ended.recv_timeout(std::time::Duration::from_millis(100)).is_err() {
        while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG) {
            daemon_status = daemon_status.or((child == daemon).then_some(status));
        }
    }
    end_descendants();
    match daemon_status.and_then(|status| status.exit_status()) {
        Some(code) => bail!("the daemon of node {node} exited with {code}; it must stay in the foreground"),
        None => Ok(()),
    }
}

/// Parents go first, so that nothing is left to report a job's death as the job's own failure.
fn end_descendants() {
    loop {
        let children = tree::children(getpid()).into_iter().map(|child| child.pid);
        let killed: Vec<Pid> = children.filter(|&child| kill_process(child, Signal::KILL).is_ok()).collect();
        if killed.is_empty() {
            return;
        }
        killed.into_iter().for_each(|child| _ = waitpid(Some(child), WaitOptions::empty()));
    }
}
