//! Celery's own events. They are switched on in each worker that is met, and written to the run's logs as ours.

mod accounts;
mod audience;
pub mod event;
mod gaps;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::MissedTickBehavior;

use self::audience::Audience;
use super::{Ends, Evidence, LoggedEvidence, Proves, Roll};
use crate::engine::model::{Span, WorkerId};
use crate::store::Recorder;
use crate::sys::clock;

pub const HEARTBEAT: Span = Span::secs(2);
/// A run's own worker is named `ID@`, this, and the run's id.
pub const RUN_HOST: &str = "epumgmt-";

const CALL_PERIOD: Duration = Duration::from_millis(25);

/// How events and commands travel on one kind of broker.
#[async_trait(?Send)]
pub trait Wire {
    /// The bodies of workers' events, and with `tasks` of all. The stream ends with its connection.
    async fn subscribe(&self, tasks: bool) -> Result<LocalBoxStream<'static, Vec<u8>>>;

    /// Sends a remote control command to every worker.
    async fn command(&self, body: Vec<u8>) -> Result<()>;
}

/// Which of the run's workers a process of this machine belongs to.
pub enum Lineage {
    Worker(WorkerId),
    AnotherRun,
    Unknown,
}

pub struct Settings {
    /// Only one process of a run may write down what tasks do.
    pub records_jobs: bool,
    /// Absent for outside workers, of which every one that is heard counts.
    pub lineage: Option<Box<dyn Fn(u32) -> Lineage>>,
    /// Whether workers that are not the pool's may take the run's jobs.
    pub is_shared: bool,
}

pub struct CeleryEvidence {
    wire: Rc<dyn Wire>,
    logged: Rc<LoggedEvidence>,
    audience: Rc<RefCell<Audience>>,
    listener: Mutex<Option<JoinHandle<Result<()>>>>,
}

impl CeleryEvidence {
    pub fn new(wire: impl Wire + 'static, settings: Settings, recorder: Rc<Recorder>) -> Self {
        let logged = Rc::new(LoggedEvidence::new(&recorder.folder, Ends::OnWatchedWorkers, settings.is_shared));
        let audience = Rc::new(RefCell::new(Audience::new(settings, logged.clone(), recorder)));
        Self { wire: Rc::new(wire), logged, audience, listener: Mutex::default() }
    }

    async fn ensure_listening(&self) -> Result<()> {
        let mut listener = self.listener.lock().await;
        if let Some(ended) = listener.take_if(|task| task.is_finished()) {
            self.audience.borrow_mut().doubt("the connection that carries Celery's events was lost for a time")?;
            ended.await??;
        }
        if listener.is_some() {
            return Ok(());
        }
        let (wire, audience) = (self.wire.clone(), self.audience.clone());
        let records_jobs = audience.borrow().settings.records_jobs;
        let mut bodies = wire.subscribe(records_jobs).await?;
        audience.borrow_mut().begin(clock::now())?;
        if audience.borrow().settings.lineage.is_none() {
            wire.command(command("heartbeat", None)?).await?;
        }
        *listener = Some(spawn_local(async move {
            let mut calls = tokio::time::interval(CALL_PERIOD);
            calls.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                tokio::select! {
                    body = bodies.next() => match body {
                        Some(body) => audience.borrow_mut().hear(&body, clock::now())?,
                        None => return Ok(()),
                    },
                    _ = calls.tick() => {
                        let callees = audience.borrow_mut().callees(clock::now());
                        for method in ["enable_events", "heartbeat"].into_iter().filter(|_| !callees.is_empty()) {
                            wire.command(command(method, Some(&callees))?).await?;
                        }
                    }
                }
                tokio::task::consume_budget().await;
            }
        }));
        Ok(())
    }
}

/// Without `workers`, it is for all.
fn command(method: &str, workers: Option<&[String]>) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&json!({"method": method, "arguments": {}, "destination": workers}))?)
}

#[async_trait(?Send)]
impl Evidence for CeleryEvidence {
    fn proves(&self) -> Result<Proves> {
        let is_outside = self.audience.borrow().settings.lineage.is_none();
        Ok(Proves { ends: Ends::OnWatchedWorkers, death_after: is_outside.then(|| HEARTBEAT.times(3.0)) })
    }

    async fn prepare(&self) -> Result<()> {
        self.ensure_listening().await
    }

    async fn roll(&self, consumers: u32) -> Result<Roll> {
        self.ensure_listening().await?;
        let logged = self.logged.roll(consumers).await?;
        Ok(self.audience.borrow_mut().outside_roll(consumers, clock::now()).unwrap_or(logged))
    }

    async fn collect(&self, thorough: bool) -> Result<()> {
        if !self.audience.borrow().settings.records_jobs {
            return Ok(());
        }
        self.audience.borrow_mut().read_output(clock::now(), thorough)?;
        self.ensure_listening().await
    }

    async fn prove_collected(&self) -> Result<()> {
        self.collect(true).await
    }

    fn forget(&self, worker: &WorkerId) {
        self.logged.forget(worker);
        self.audience.borrow_mut().bury(worker);
    }

    async fn close(&self) {
        self.listener.lock().await.take().inspect(|task| task.abort());
    }
}
