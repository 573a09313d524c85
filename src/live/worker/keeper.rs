//! The parent of a run's own worker. It does to all the worker's descendants what is done to the worker.
//!
//! It adopts orphans, so nothing leaves its tree. Faults are signals to the worker, and never reach the keeper, which
//! holds the worker's lock until the last descendant is gone.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use super::brood::{Brood, Reader};
use super::host::ENDED_BY_ITSELF;
use super::output::CappedLog;
use super::transcript::Transcript;
use super::{Identity, Settings, disowned};
use crate::sys::clock;
use crate::sys::detached::{end_with_parent, lead_group_as_holder};

/// How long a worker may take to end itself, when its time has come.
const GRACE: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(100);

/// Runs `worker` until it ends, its lifetime is over, or `dir` is deleted.
pub async fn keep_worker(mut worker: Command, settings: &Settings, identity: &Identity, dir: &Path) -> Result<()> {
    let (expires, transcript) =
        (settings.expires, Transcript::open(settings, identity, dir)?.map(|it| Rc::new(RefCell::new(it))));
    let reader =
        transcript.clone().map(|it| Box::new(move |bytes: &[u8]| it.borrow_mut().read(bytes, clock::now())) as Reader);
    let log = CappedLog::new(File::from(io::stderr().as_fd().try_clone_to_owned()?));
    lead_group_as_holder(&mut worker).context("cannot record the worker's process id")?;
    end_with_parent(&mut worker, Signal::KILL);
    let mut brood = Brood::start(worker, Some(log), reader).context("cannot start the worker")?;
    let mut is_paused = false;
    let outcome = async {
        tokio::select! {
            ended = mirror(&mut brood, &mut is_paused) => return ended,
            () = clock::sleep_until(expires) => {}
            () = disowned(Some(dir)) => {}
            () = keep_time(transcript.as_deref()) => {}
        }
        if is_paused {
            // It is woken only to log its end and to leave the queue.
            brood.kill_descendants();
            kill_process(brood.first, Signal::CONT)?;
        }
        tokio::time::timeout(GRACE, mirror(&mut brood, &mut is_paused)).await.unwrap_or(Ok(()))
    };
    let outcome = outcome.await;
    let exit_code = brood.exit_code().ok().flatten();
    brood.end().await;
    transcript.map_or(Ok(()), |it| it.borrow_mut().finish(exit_code == Some(ENDED_BY_ITSELF as i32))).and(outcome)
}

/// Never returns.
async fn keep_time(transcript: Option<&RefCell<Transcript>>) {
    let Some(transcript) = transcript else { return std::future::pending().await };
    loop {
        tokio::time::sleep(TICK).await;
        transcript.borrow_mut().pass_time(clock::now());
    }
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
