//! Opens a run's pool, with the settings that the run gives it.

use std::rc::Rc;

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::run::LiveRun;
use super::worker::{self, SETTINGS_FILE};
use crate::engine::model::Span;
use crate::engine::model::format::Format;
use crate::evidence::WorkerState;
use crate::pool::external::{Heartbeats, Report};
use crate::pool::remote_workers::WorkerSettings;
use crate::pool::{self, Pool, PoolWorker, Settings};
use crate::queue::Queue;
use crate::store::document;

pub async fn open(run: &LiveRun, queue: &Rc<Queue>) -> Result<Rc<dyn Pool>> {
    let controller = &run.plan.controller;
    let controllers_ssh = controller.ssh.clone().filter(|_| run.launch_env.is_copy);
    let heartbeats =
        QueueHeartbeats { queue: queue.clone(), period: run.heartbeat(), silence: run.silence_of_the_dead() };
    let settings = Settings {
        access: run.access(),
        ssh: controllers_ssh.unwrap_or_else(|| run.plan.pool.kind().access().0),
        workers: worker_settings(run),
        expires: run.expires(),
        is_launched_elsewhere: controller.service.is_some(),
        commands: run.commands(),
        heartbeats: Box::new(heartbeats),
    };
    pool::open(&run.plan.pool, settings).await
}

/// Read when they are needed, as they are written only once the queue is there.
fn worker_settings(run: &LiveRun) -> WorkerSettings {
    let path = run.folder.file(SETTINGS_FILE);
    let text = move |ahead: Span| {
        let mut settings: worker::Settings = document::read(&path)?.context("the workers' settings are missing")?;
        settings.expires = settings.expires + ahead;
        Ok(serde_json::to_string(&Format::RunDocument.stamp(settings))?)
    };
    WorkerSettings { file: SETTINGS_FILE, text: Rc::new(text) }
}

struct QueueHeartbeats {
    queue: Rc<Queue>,
    period: Span,
    silence: Span,
}

#[async_trait(?Send)]
impl Heartbeats for QueueHeartbeats {
    async fn latest(&self) -> Result<Vec<Report>> {
        let report = |WorkerState { beat, heard }| Report {
            listed: PoolWorker { id: beat.worker, host: beat.host, started: beat.started },
            name: beat.name,
            pid: beat.pid,
            draining: beat.draining,
            sent: beat.sent,
            heard,
        };
        Ok(self.queue.observe().await?.workers.into_iter().map(report).collect())
    }

    fn period(&self) -> Span {
        self.period
    }

    fn silence_of_the_dead(&self) -> Span {
        self.silence
    }
}
