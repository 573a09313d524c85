//! What a live run looks like right now.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::log_tail::LogTail;
use super::services::ServiceStatus;
use super::{OpenRun, orders, services, teardown};
use crate::engine::model::event::EndCause;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{RunName, Time, WorkerId};

#[derive(Debug, Serialize)]
pub struct Status {
    pub run: RunName,
    pub setup: String,
    /// Whether teardown has begun.
    pub torn_down: bool,
    /// Whether it has found nothing left.
    pub down: bool,
    pub remains: Vec<String>,
    /// `running`, `down`, `stopped`, `external` or, on a machine that was not reached, `unknown`.
    pub controller: &'static str,
    pub policy: &'static str,
    /// The size that `reconfigure-n` asked for.
    pub target: Option<u32>,
    pub jobs_waiting: Option<u64>,
    pub jobs_running: Option<u64>,
    pub services: Vec<ServiceStatus>,
    pub workers: Vec<WorkerStatus>,
}

#[derive(Debug, Serialize)]
pub struct WorkerStatus {
    pub id: WorkerId,
    /// `booting`, `running`, `draining` or `ended`.
    pub state: &'static str,
    pub host: Option<String>,
    pub jobs: Option<u32>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub cause: Option<EndCause>,
}

impl WorkerStatus {
    pub fn has_ended(&self) -> bool {
        self.state == "ended"
    }
}

/// With `ask`, the queue and the pool are asked; otherwise only the logs speak.
pub async fn status(open: &OpenRun, ask: bool) -> Result<Status> {
    let (run, torn_down) = (&open.run, open.run.has_ended());
    let (mut queue, mut machines) = (None, None);
    if ask && !torn_down && services::are_up(run) {
        if let Err(error) = open.controller.fetch_logs().await {
            tracing::warn!("cannot reach the controller: {error:#}");
        }
        let observed = open.queue.collect_events(true).await.and(open.queue.observe().await);
        queue = observed.inspect_err(|error| tracing::warn!("cannot ask the queue: {error:#}")).ok();
    }
    let mut facts = LogTail::read(&run.folder, None)?.facts;
    if ask && (open.sees_pool() || queue.is_some()) {
        for machine in &*machines.insert(open.pool.list().await?) {
            let logged = facts.workers.entry(machine.id.clone()).or_default();
            logged.started = logged.started.or(Some(machine.started));
            logged.host = logged.host.take().or(machine.host.clone());
        }
    }
    let timestamp = |at: Time| Timestamp::from_microsecond(at.0).ok();
    let mut workers: Vec<WorkerStatus> = (facts.workers.into_iter())
        .map(|(id, logged)| {
            let beat =
                queue.iter().flat_map(|queue| &queue.workers).map(|worker| &worker.beat).find(|beat| beat.worker == id);
            let listed = machines.as_ref().map(|machines| machines.iter().any(|machine| machine.id == id));
            let state = match listed.unwrap_or(logged.ended.is_none()) {
                false => "ended",
                true if logged.draining => "draining",
                true if logged.ready.is_some() || beat.is_some() => "running",
                true => "booting",
            };
            let (started, ended) = (logged.started.and_then(timestamp), logged.ended.and_then(|(at, _)| timestamp(at)));
            let (jobs, cause) = (beat.map(|beat| beat.busy), logged.ended.map(|(_, cause)| cause));
            WorkerStatus { id, state, host: logged.host, jobs, started, ended, cause }
        })
        .collect();
    workers.shared_sort_by_key(|worker| worker.started);
    let alive = match (torn_down, ask || run.plan.controller.service.is_none()) {
        (true, _) => Some(false),
        (false, true) => open.controller.is_alive().await.unwrap_or(None),
        (false, false) => None,
    };
    Ok(Status {
        run: run.folder.name().clone(),
        setup: run.folder.manifest.info.setup.clone(),
        torn_down,
        down: teardown::is_proven_down(&run.folder),
        remains: teardown::remains(&run.folder),
        controller: match alive {
            _ if run.plan.has_outside_scaler() => "external",
            Some(true) => "running",
            _ if torn_down => "stopped",
            Some(false) => "down",
            None => "unknown",
        },
        policy: run.plan.controller.policy.name(),
        target: orders::target(&run.folder)?,
        jobs_waiting: queue.as_ref().map(|queue| queue.waiting),
        jobs_running: queue.as_ref().map(|queue| queue.running),
        services: services::status(run)?,
        workers,
    })
}
