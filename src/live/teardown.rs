//! Ends everything that a run started, and proves it. No step's failure keeps a later one from being tried.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::log_tail::LogTail;
use super::run::LiveRun;
use super::{DriverLock, OpenRun, fault_commands, network, services};
use crate::engine::model::event::{EndCause, Event};
use crate::engine::model::{RunName, Time};
use crate::pool::{PoolWorker, launched};
use crate::store::{RunFolder, document};
use crate::sys::clock;
use crate::sys::exit::Exit;
use crate::sys::secret::mask_url_passwords;

const PROOF: &str = "down.json";
/// Once it is written the queue is not asked again: its server may be gone, and its name another run's.
const QUEUE_PROOF: &str = "queue-removed.json";
const REMAINS: &str = "remains.json";
const DRIVER_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Teardown {
    pub workers_ended: usize,
    pub queue_removed: bool,
    /// What is still there, or could not be shown to be gone.
    pub survivors: Vec<String>,
    /// What went wrong without leaving anything behind.
    pub warnings: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Remains {
    remains: Vec<String>,
}

impl Teardown {
    fn tolerate<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.warnings.push(format!("{error:#}"))).ok()
    }

    fn survives(&mut self, what: &str, ended: Result<()>) {
        self.survivors.extend(ended.err().map(|error| format!("{what} ({error:#})")));
    }
}

/// An error means that the pool could not be asked, so nothing is proven.
pub async fn tear_down(open: &OpenRun, fetch: bool) -> Result<Teardown> {
    let (run, mut report) = (&open.run, Teardown::default());
    report.tolerate(run.folder.mark_ended());
    let mut controller = Ok(());
    if !run.plan.has_outside_scaler() {
        // First, or it would replace the workers.
        controller = open.controller.kill().await;
    } else if matches!(open.controller.is_alive().await, Ok(Some(false))) {
        // A driver that died during an outage has left the user's own scaler switched off.
        report.survives(
            "the outage of the outside scaler, which may still be switched off",
            open.controller.start().await,
        );
    }
    // Before the broker and the machines are needed, as they may be what it broke.
    _ = fault_commands::undo_all(run).await;
    if fetch && !is_proven_down(&run.folder) {
        report.warnings.extend(open.fetch_logs().await);
    }
    if controller.is_err() && services::controller_has_instance(run) {
        // It goes with its instance, which must then go before the workers.
        if services::tear_down(run, &mut report.warnings).await.is_ok() {
            controller = Ok(());
        }
    }
    report.survives("the controller", controller);
    let living = if open.owns_pool() { open.pool.list().await.unwrap_or_default() } else { Vec::new() };
    let at = clock::now();
    let released = open.pool.release_all().await;
    report.survives("the proxy", network::stop_proxy(run).await);
    let driver = await_driver(open).await;
    report.survives("what a FAULT did", fault_commands::undo_all(run).await);
    let queue_left = remove_queue(open, driver.is_ok(), &mut report).await;
    report.survives("the run's driver", driver);
    let services_left = services::tear_down(run, &mut report.warnings).await;
    let left = if open.owns_pool() && released.is_ok() { open.pool.list().await } else { Ok(Vec::new()) };
    run.access().hang_up().await;
    let processes_left = run.mark().sweep().await;

    let mut unasked = None;
    for answer in [released, services_left] {
        match answer {
            Ok(named) => {
                // Both may name one instance.
                let new: Vec<String> = named.into_iter().filter(|one| !report.survivors.contains(one)).collect();
                report.survivors.extend(new);
            }
            Err(error) => unasked = unasked.or(Some(error)),
        }
    }
    for process in processes_left {
        if !report.survivors.iter().any(|named| named.contains(&process)) {
            report.survivors.push(format!("{process} on this machine"));
        }
    }
    if unasked.is_some() || !services::have_taken_the_queue(run) {
        report.survivors.extend(queue_left);
    }
    report.survivors.iter_mut().for_each(|survivor| *survivor = mask_url_passwords(survivor));
    if let Some(error) = unasked {
        let others = report.survivors.iter().map(|survivor| format!("; also left: {survivor}"));
        let cause = format!("{error:#}{}", String::from_iter(others));
        _ = document::write(&run.folder.file(REMAINS), &Remains { remains: vec![format!("any machines ({cause})")] });
        return Err(Exit::of(&error).because(cause));
    }
    if open.owns_pool() {
        let left = report.tolerate(left).unwrap_or_default();
        record_ends(run, at, &living, &left, &mut report);
    }
    record_outcome(open, &mut report);
    report.tolerate(run.folder.seal_logs());
    Ok(report)
}

/// Fails unless the teardown proved that nothing is left.
pub fn require_nothing_left(name: &RunName, teardown: Result<Teardown>, warn: impl Fn(&str)) -> Result<Teardown> {
    let again = format!(
        "Run `epumgmt killrun -n {name}` again. If they are out of reach for good, `epumgmt remove -n {name} \
         --abandon` deletes the run all the same."
    );
    let teardown =
        teardown.map_err(|error| Exit::of(&error).because(format!("teardown is not proven: {error:#}\n{again}")))?;
    teardown.warnings.iter().for_each(|warning| warn(&mask_url_passwords(warning)));
    if teardown.survivors.is_empty() {
        return Ok(teardown);
    }
    let survivors = teardown.survivors.join("\n  ");
    Err(Exit::Execution
        .because(format!("run `{name}` is not down; these are, or may be, left:\n  {survivors}\n{again}")))
}

/// Until it has stopped, it may submit more jobs.
async fn await_driver(open: &OpenRun) -> Result<()> {
    let limit = Instant::now() + DRIVER_PATIENCE;
    while !open.is_driver && !is_proven_down(&open.run.folder) && DriverLock::is_held(&open.run.folder) {
        anyhow::ensure!(Instant::now() < limit, "it has not stopped in {DRIVER_PATIENCE:?}; is it suspended?");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

/// Returns what is, or may be, left there. `is_final` says that nothing can be added any more.
async fn remove_queue(open: &OpenRun, is_final: bool, report: &mut Teardown) -> Vec<String> {
    let (run, proof) = (&open.run, open.run.folder.file(QUEUE_PROOF));
    let was_never_made = !run.plan.services.is_empty() && !run.has_values();
    if proof.exists() || was_never_made {
        report.queue_removed = true;
        return Vec::new();
    }
    if services::have_taken_the_queue(run) {
        return Vec::new();
    }
    let left = open.queue.remove().await.unwrap_or_else(|error| vec![format!("the run's queue ({error:#})")]);
    report.queue_removed = left.is_empty();
    if report.queue_removed && is_final {
        report.tolerate(document::write(&proof, &json!({"at": clock::now()})));
    }
    left
}

/// `living` were there at `at`, just before their release, and `left` after it.
fn record_ends(run: &LiveRun, at: Time, living: &[PoolWorker], left: &[PoolWorker], report: &mut Teardown) {
    let tail = report.tolerate(LogTail::read(&run.folder, None));
    let logged = tail.iter().flat_map(|tail| tail.facts.living_workers());
    let mut ended: Vec<_> = living.iter().map(|listed| (&listed.id, EndCause::Teardown)).collect();
    report.workers_ended = ended.len().saturating_sub(left.len());
    ended.extend(
        logged
            .filter(|&worker| living.iter().all(|listed| listed.id != *worker))
            .map(|worker| (worker, EndCause::Gone)),
    );
    for (worker, cause) in ended.into_iter().filter(|(worker, _)| left.iter().all(|listed| listed.id != **worker)) {
        // A machine that was found gone cannot have outlived the run's lifetime.
        let at = if cause == EndCause::Gone { at.min(run.expires()) } else { at };
        report.tolerate(run.recorder.record_at(at, Event::WorkerEnded { worker: worker.clone(), cause }));
    }
}

fn record_outcome(open: &OpenRun, report: &mut Teardown) {
    let (folder, remains) = (&open.run.folder, report.survivors.clone());
    // A repeat that finds nothing must not move the run's last event.
    if !is_proven_down(folder) {
        // Of someone else's pool there is no count, unless something else is left or was left before.
        let is_counted = open.sees_pool() || !remains.is_empty() || folder.file(REMAINS).exists();
        report.tolerate(open.run.recorder.record(Event::TornDown { leaked: is_counted.then(|| remains.clone()) }));
    }
    if remains.is_empty() {
        report.tolerate(document::write(&folder.file(PROOF), &json!({"at": clock::now()})));
        _ = std::fs::remove_file(folder.file(REMAINS));
        launched::forget(&folder.manifest.id);
    } else {
        _ = std::fs::remove_file(folder.file(PROOF));
        report.tolerate(document::write(&folder.file(REMAINS), &Remains { remains }));
    }
}

/// Whether a teardown has found nothing left.
pub fn is_proven_down(folder: &RunFolder) -> bool {
    folder.file(PROOF).exists()
}

/// What the last teardown left.
pub fn remains(folder: &RunFolder) -> Vec<String> {
    let stored = document::read::<Remains>(&folder.file(REMAINS)).ok().flatten();
    stored.filter(|_| !is_proven_down(folder)).unwrap_or_default().remains
}
