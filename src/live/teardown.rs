//! Ends everything that a run started, and proves it. No step's failure keeps a later one from being tried.

use anyhow::{Context, Result};
use serde_json::json;

use super::Rig;
use super::journal::Journal;
use crate::clock;
use crate::model::event::{EndCause, Event};
use crate::pool::access;
use crate::services;
use crate::store::{RunFolder, document};

const PROOF: &str = "down.json";

#[derive(Debug, Default)]
pub struct Teardown {
    pub workers_ended: usize,
    pub queue_removed: bool,
    /// What is still there. `None` for a pool that is someone else's.
    pub survivors: Option<Vec<String>>,
    /// What went wrong without leaving anything running.
    pub warnings: Vec<String>,
}

impl Teardown {
    fn tolerate<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.warnings.push(format!("{error:#}"))).ok()
    }
}

/// An error means that the pool could not be asked, so nothing is proven.
pub async fn tear_down(rig: &Rig, fetch: bool) -> Result<Teardown> {
    let (run, mut report) = (&rig.run, Teardown::default());
    report.tolerate(run.mark_ended());
    let mut controller_left = None;
    if rig.owns_pool() {
        // First, or it would replace the workers.
        controller_left = rig.controller.kill().await.err().map(|error| format!("the controller ({error:#})"));
    } else if matches!(rig.controller.is_alive().await, Ok(Some(false))) {
        // A driver that died during an outage has left the user's own scaler switched off.
        report.tolerate(rig.controller.start().await.context("the outside scaler may still be switched off"));
    }
    if fetch && !is_proven_down(&run.folder) {
        report.warnings.extend(rig.fetch_logs().await);
    }
    if controller_left.is_some() && services::controller_has_instance(run) {
        // It goes with its instance, which must then go before the workers.
        let ended = services::tear_down(run, &mut report.warnings).await;
        controller_left = controller_left.filter(|_| ended.is_err());
    }
    let living = if rig.owns_pool() { rig.pool.list().await.unwrap_or_default() } else { Vec::new() };
    let at = clock::now();
    let released = rig.pool.release_all().await;
    if services::are_up(run) {
        report.queue_removed =
            report.tolerate(rig.queue.remove().await.context("the run's queue was not removed")).is_some();
    }
    let services_left = services::tear_down(run, &mut report.warnings).await;
    let left = if rig.owns_pool() && released.is_ok() { rig.pool.list().await } else { Ok(Vec::new()) };
    access::hang_up(run).await;
    let (released, mut others) = (released?, services_left?);
    others.retain(|other| !released.iter().flatten().any(|survivor| survivor == other));
    others.extend(controller_left);
    report.survivors = match released {
        None if others.is_empty() => None,
        released => Some(released.into_iter().flatten().chain(others).collect()),
    };

    if rig.owns_pool() {
        let left = report.tolerate(left).unwrap_or_default();
        let journal = report.tolerate(Journal::read(&run.folder, None));
        let logged = journal.iter().flat_map(|journal| journal.facts.living_nodes());
        let mut ended: Vec<_> = living.iter().map(|machine| (&machine.id, EndCause::Teardown)).collect();
        report.workers_ended = ended.len().saturating_sub(left.len());
        ended.extend(
            logged.filter(|&node| living.iter().all(|machine| machine.id != *node)).map(|node| (node, EndCause::Gone)),
        );
        for (node, cause) in ended.into_iter().filter(|(node, _)| left.iter().all(|machine| machine.id != **node)) {
            // A machine that was found gone cannot have outlived the run's lifetime.
            let at = if cause == EndCause::Gone { at.min(run.expires()) } else { at };
            report.tolerate(run.record_at(at, Event::NodeEnded { node: node.clone(), cause }));
        }
    }
    // A repeat that finds nothing must not move the run's last event.
    if !is_proven_down(&run.folder) {
        report.tolerate(run.record(Event::TornDown { leaked: report.survivors.clone() }));
    }
    if report.survivors.as_ref().is_none_or(Vec::is_empty) {
        report.tolerate(document::write(&run.folder.file(PROOF), &json!({"at": clock::now()})));
    }
    Ok(report)
}

/// Whether a teardown has found nothing left.
pub fn is_proven_down(folder: &RunFolder) -> bool {
    folder.file(PROOF).exists()
}
