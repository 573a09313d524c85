//! The parent of a run's own worker. It does to all the worker's descendants what is done to the worker.
//!
//! It adopts orphans, so nothing leaves its tree. Faults are signals to the worker, and never reach the keeper, which
//! holds the worker's lock until the last descendant is gone.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use super::brood::{Brood, end_with_parent};
use super::disowned;
use super::output::CappedLog;
use crate::engine::model::Time;
use crate::sys::clock;
use crate::sys::detached::lead_group_as_holder;

/// How long a worker may take to end itself, when its time has come.
const GRACE: Duration = Duration::from_secs(10);

/// Runs `worker` until it ends, `expires` comes, or `dir` is deleted.
pub async fn keep_worker(mut worker: Command, expires: Time, dir: &Path) -> Result<()> {
    let log = CappedLog::new(File::from(io::stderr().as_fd().try_clone_to_owned()?));
    lead_group_as_holder(&mut worker).context("cannot record the worker's process id")?;
    end_with_parent(&mut worker, Signal::KILL);
    let mut brood = Brood::start(worker, Some(log)).context("cannot start the worker")?;
    let mut is_paused = false;
    let outcome = async {
        tokio::select! {
            ended = mirror(&mut brood, &mut is_paused) => return ended,
            () = clock::sleep_until(expires) => {}
            () = disowned(Some(dir)) => {}
        }
        if is_paused {
            // It is woken only to log its end and to leave the queue.
            brood.kill_descendants();
            kill_process(brood.first, Signal::CONT)?;
        }
        tokio::time::timeout(GRACE, mirror(&mut brood, &mut is_paused)).await.unwrap_or(Ok(()))
    };
    let outcome = outcome.await;
    brood.end().await;
    outcome
}

/// Returns once the worker has ended.
async fn mirror(brood: &mut Brood, is_paused: &mut bool) -> Result<()> {
    while brood.exit_code()?.is_none() {
        if let Some(is_stopped) = change_of_state(brood.first) {
            *is_paused = is_stopped;
            if is_stopped { brood.freeze() } else { brood.thaw() }
        }
        brood.next_change().await;
    }
    Ok(())
}

/// Whether it has been stopped or woken, if either has happened since the last call.
fn change_of_state(worker: Pid) -> Option<bool> {
    let changes = WaitIdOptions::STOPPED | WaitIdOptions::CONTINUED | WaitIdOptions::NOHANG;
    Some(waitid(WaitId::Pid(worker), changes).ok()??.stopped())
}
