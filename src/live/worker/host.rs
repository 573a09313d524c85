//! Stands in the place of a worker of the user's: starts its command, and passes SIGTERM on, and later SIGKILL.
//!
//! The two share a process group, so a kill or a pause strikes both at once.

use std::process::Stdio;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal};

use super::settings::{Hosted, Identity, Settings};
use super::{DrainRequests, disowned, job_process};
use crate::engine::model::Time;
use crate::engine::model::event::{EndCause, Event};
use crate::evidence::celery::RUN_HOST;
use crate::live::run::introduction;
use crate::proxy::Lease;
use crate::queue::WorkSource;
use crate::store::event_log::EventLog;
use crate::sys::detached::end_with_parent;
use crate::sys::detached::tree::Process;
use crate::sys::exit::Exit;
use crate::sys::identity::host_name;
use crate::sys::{clock, shell};

/// Tells the keeper that the command ended without being asked to.
pub const ENDED_BY_ITSELF: Exit = Exit::Execution;

pub async fn run(
    settings: &Settings,
    hosted: &Hosted,
    identity: &Identity,
    log: &EventLog,
    (mut requests, mut job_kills): (DrainRequests, tokio::signal::unix::Signal),
    lease: Option<Lease>,
) -> Result<()> {
    let (worker, started) = (&identity.worker, clock::now());
    log.append(started, None, introduction("worker", worker.as_str()))?;
    log.append(started, None, Event::WorkerStarted { worker: worker.clone(), host: Some(host_name()) })?;
    tokio::select! {
        () = clock::sleep_until(started + identity.boot) => {}
        () = requests.next() => return Ok(()),
        () = clock::sleep_until(settings.expires) => return Ok(()),
    }
    let mut child =
        tokio::process::Command::from(command(settings, hosted, identity, lease)).spawn().context("cannot start sh")?;
    let shell = child.id().and_then(|id| Process::with_id(Pid::from_raw(id as i32)?));
    let mut kill_at = None;
    let cause = loop {
        tokio::select! {
            biased;
            () = requests.next(), if kill_at.is_none() => {
                kill_at = Some(settings.grace.map_or(Time::NEVER, |grace| clock::now() + grace));
                log.append(clock::now(), None, Event::WorkerDraining { worker: worker.clone() })?;
                shell.into_iter().flat_map(addressees).for_each(|process| process.signal(Signal::TERM));
            }
            _ = job_kills.recv() => if let Some(job) = job_process::of(shell.map(addressees).unwrap_or_default()) {
                log.append(clock::now(), None, Event::JobKilled { worker: worker.clone() })?;
                job.signal(Signal::KILL);
            },
            status = child.wait() => match kill_at {
                Some(_) => break EndCause::ScaledIn,
                None => {
                    log.append(clock::now(), None, Event::WorkerEnded { worker: worker.clone(), cause: EndCause::Gone })?;
                    return Err(ENDED_BY_ITSELF.because(format!("the command ended with {}", status?)));
                }
            },
            () = clock::sleep_until(kill_at.unwrap_or(Time::NEVER).min(settings.expires)) => {
                break if clock::now() < settings.expires { EndCause::ScaledIn } else { EndCause::Lifetime };
            }
            () = disowned(identity.dir.as_deref()) => break EndCause::Gone,
        }
    };
    let logged = log.append(clock::now(), None, Event::WorkerEnded { worker: worker.clone(), cause });
    // All at once: a framework whose main process outlived its children would fail their jobs, and not lose them.
    if child.try_wait()?.is_none() {
        rustix::process::kill_current_process_group(Signal::KILL)?;
    }
    logged
}

fn command(settings: &Settings, hosted: &Hosted, identity: &Identity, lease: Option<Lease>) -> std::process::Command {
    let mut command = shell::command(&hosted.command);
    if let WorkSource::Users(directions) = &settings.source {
        let diverted = lease.map(|lease| directions.diverted(&lease.host, lease.address.port()));
        command.envs(diverted.as_ref().unwrap_or(directions).environment());
    }
    if hosted.is_celery {
        let run = settings.run.as_deref().unwrap_or_default();
        command.env("CELERY_WORKER_HOSTNAME", format!("{}@{RUN_HOST}{run}", identity.worker));
    }
    command.env("EPUMGMT_WORKER", &identity.name).env("EPUMGMT_SLOTS", settings.slots.to_string());
    // Its output is a terminal only so that each line comes at once.
    command.env("TERM", "dumb").env("NO_COLOR", "1").stdin(Stdio::null());
    end_with_parent(&mut command, Signal::KILL);
    command
}

/// The worker itself. Our `sh` would die of the signal without passing it on, unless it has become the worker or
/// the command has set a trap.
fn addressees(shell: Process) -> Vec<Process> {
    let read = |file: &str| std::fs::read_to_string(shell.file(file)).unwrap_or_default();
    let caught =
        read("status").lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigCgt:")?.trim(), 16).ok());
    let has_trap = caught.is_some_and(|signals| signals >> (Signal::TERM.as_raw() - 1) & 1 == 1);
    let children = shell.children();
    if read("cmdline").starts_with("sh\0-c\0") && !has_trap && !children.is_empty() { children } else { vec![shell] }
}
