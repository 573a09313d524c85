//! The controller process: it looks at the queue and the pool, asks the pure controller, and does as it says.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use backon::Retryable;
use futures_util::future::join_all;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::MissedTickBehavior;

use super::run::introduction;
use super::{OpenRun, orders};
use crate::engine::control::controller::{Controller, Observation, Order, Sighting};
use crate::engine::control::kubernetes::scaler::Stored;
use crate::engine::model::WorkerId;
use crate::engine::model::event::{EndCause, Event};
use crate::pool::{Grant, Launcher, PoolWorker, WorkerSignal};
use crate::queue::QueueState;
use crate::store::{RunFolder, document};
use crate::sys::clock;
use crate::sys::clock::WorkloadClock;
use crate::sys::detached::room::trim_own_log;
use crate::sys::secret::mask_url_passwords;

/// Stands for what Kubernetes keeps in its objects, and so outlives a controller.
const STORED_FILE: &str = "scaler.json";
const PROVISION_RETRY: Duration = Duration::from_secs(2);

/// Runs until the run is torn down or reaches `max_lifetime`.
pub async fn run(folder: RunFolder) -> Result<()> {
    let open = OpenRun::open(folder, "controller").await?;
    let run = open.run.clone();
    let policy = crate::scaler::start(&run.plan.controller.policy).context("this run is scaled by someone else")?;
    let launcher = open.pool.clone().launcher().context("this run's pool cannot start workers")?;
    run.recorder.record(introduction("controller", run.recorder.log.source()))?;
    run.recorder.record(Event::ControllerStarted)?;

    let period = run.speed().to_real(run.plan.controller.interval).duration().max(open.pool.poll_period());
    let mut ticks = tokio::time::interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let (seed, stored) = (run.folder.manifest.info.seed, document::read(&run.folder.file(STORED_FILE))?);
    let mut control = ControlLoop {
        open: Rc::new(open),
        launcher,
        controller: Controller::new(run.plan.rules(run.speed()), policy, seed, stored),
        stored,
        clock: WorkloadClock { origin: run.launched(), speed: run.speed() },
        known: BTreeSet::new(),
        draining: BTreeSet::new(),
        provisioning: BTreeMap::new(),
        has_taken_over: false,
    };
    let mut last_trouble = None;
    while clock::now() < run.expires() && !run.has_ended() && run.folder.path().exists() {
        ticks.tick().await;
        _ = trim_own_log();
        let trouble = control.tick().await.err().map(|error| format!("the controller could not act: {error:#}"));
        if let Some(trouble) = trouble.as_ref().filter(|&trouble| Some(trouble) != last_trouble.as_ref()) {
            run.recorder.notice(trouble)?;
        }
        last_trouble = trouble;
    }
    if clock::now() >= run.expires() {
        // A host's folder is about to be removed. An instance is powering off, and waiting for it costs money.
        if !run.plan.pool.capabilities().rents_machines {
            _ = control.open.pool.fetch_logs().await;
        }
        control.open.pool.release_all().await?;
        run.mark().sweep().await;
    }
    run.recorder.record(Event::ControllerStopped)
}

struct ControlLoop {
    open: Rc<OpenRun>,
    launcher: Rc<dyn Launcher>,
    controller: Controller,
    /// As it is in `STORED_FILE`.
    stored: Option<Stored>,
    clock: WorkloadClock,
    /// Machines whose start this process has recorded, and whose end it has not.
    known: BTreeSet<WorkerId>,
    draining: BTreeSet<WorkerId>,
    provisioning: BTreeMap<WorkerId, JoinHandle<()>>,
    /// Whether the queue has been told who outlived the controllers before this one.
    has_taken_over: bool,
}

impl ControlLoop {
    async fn tick(&mut self) -> Result<()> {
        self.open.follow_logs().await;
        let asked = clock::now();
        // In this order, a worker that the queue knows and the pool does not is dead rather than new.
        let queue = self.open.queue.observe().await?;
        let workers = self.open.pool.list().await?;
        self.take_attendance(&workers, &queue).await?;

        let reporting: BTreeMap<_, _> = queue.workers.iter().map(|worker| (&worker.beat.worker, worker)).collect();
        let sight = |worker: &PoolWorker| {
            let report = reporting.get(&worker.id);
            Sighting {
                id: worker.id.clone(),
                heard: report.map(|report| self.clock.workload_time(report.heard)),
                busy: report.map_or(0, |report| report.beat.busy),
                draining: report.is_some_and(|report| report.beat.draining),
            }
        };
        let (sightings, target) = (workers.iter().map(sight).collect(), orders::target(&self.open.run.folder)?);
        let is_blind = orders::network_rules(&self.open.run.folder)?.blind_the_scaler();
        let seen = Observation { waiting: queue.waiting, running: queue.running, workers: sightings, target, is_blind };
        self.provision(workers.iter().filter(|worker| !reporting.contains_key(&worker.id)));
        let orders = self.controller.step(self.clock.now(), &seen);
        if let Some(text) = self.controller.take_notice() {
            self.open.run.recorder.notice(&text)?;
        }
        let decided = self.controller.decided().map(Event::ControllerDecided);
        let recorded = decided.map_or(Ok(()), |event| self.open.run.recorder.record_at(asked, event));
        let stored = self.store();
        self.obey(orders).await.and(stored).and(recorded)
    }

    fn store(&mut self) -> Result<()> {
        let Some(stored) = self.controller.stored().filter(|&stored| Some(stored) != self.stored) else {
            return Ok(());
        };
        document::write(&self.open.run.folder.file(STORED_FILE), &stored).map(|()| self.stored = Some(stored))
    }

    async fn take_attendance(&mut self, workers: &[PoolWorker], queue: &QueueState) -> Result<()> {
        workers.iter().try_for_each(|worker| self.adopt(worker))?;
        let living: BTreeSet<WorkerId> = workers.iter().map(|worker| worker.id.clone()).collect();
        let reporting = queue.workers.iter().map(|worker| &worker.beat.worker);
        let gone: BTreeSet<WorkerId> =
            self.known.iter().chain(reporting).filter(|&worker| !living.contains(worker)).cloned().collect();
        for worker in gone {
            let cause = if self.draining.remove(&worker) { EndCause::ScaledIn } else { EndCause::Gone };
            if self.known.remove(&worker) {
                self.open.run.recorder.record(Event::WorkerEnded { worker: worker.clone(), cause })?;
            }
            self.provisioning.remove(&worker).inspect(|task| task.abort());
            self.open.queue.worker_gone(&worker).await?;
        }
        if !self.has_taken_over {
            self.open.queue.all_gone_but(&living).await?;
            self.has_taken_over = true;
        }
        Ok(())
    }

    fn adopt(&mut self, worker: &PoolWorker) -> Result<()> {
        if !self.known.insert(worker.id.clone()) {
            return Ok(());
        }
        self.open
            .run
            .recorder
            .record_at(worker.started, Event::WorkerStarted { worker: worker.id.clone(), host: worker.host.clone() })
    }

    fn provision<'a>(&mut self, silent: impl Iterator<Item = &'a PoolWorker>) {
        for worker in silent {
            self.provisioning.entry(worker.id.clone()).or_insert_with(|| {
                let (launcher, recorder, worker) =
                    (self.launcher.clone(), self.open.run.recorder.clone(), worker.clone());
                spawn_local(async move {
                    let provision = || launcher.provision(&worker);
                    let tell = |error: &anyhow::Error, _| {
                        _ = recorder.notice(&format!("worker {} could not be set up: {error:#}", worker.id));
                    };
                    _ = provision.retry(repeat(PROVISION_RETRY)).notify(tell).await;
                })
            });
        }
    }

    async fn obey(&mut self, orders: Vec<Order>) -> Result<()> {
        let (mut launches, mut drains, mut doomed) = (0, Vec::new(), BTreeMap::<EndCause, Vec<WorkerId>>::new());
        for order in orders {
            match order {
                Order::Launch(count) => launches += count,
                Order::Drain(worker) => drains.push(worker),
                Order::Terminate(worker, cause) => doomed.entry(cause).or_default().push(worker),
            }
        }
        let open = self.open.clone();
        self.draining.extend(drains.iter().cloned());
        for (cause, workers) in &doomed {
            let ailment = match cause {
                EndCause::Unresponsive => "sent no heartbeat for controller.missing_after",
                EndCause::LaunchFailed => "was not ready within pool.ready_timeout",
                _ => continue,
            };
            workers.iter().try_for_each(|worker| {
                open.run.recorder.notice(&format!("worker {worker} {ailment}, and was terminated"))
            })?;
        }
        let (launched, drained, killed) = tokio::join!(
            self.launch(launches),
            join_all(drains.iter().map(|worker| open.pool.signal(worker, WorkerSignal::Drain))),
            join_all(doomed.iter().map(|(&cause, workers)| open.kill(workers, cause))),
        );
        drained.into_iter().chain(killed).chain([launched]).collect()
    }

    async fn launch(&mut self, count: u32) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let requested = clock::now();
        let granted = if orders::capacity_is_withheld(&self.open.run.folder)? {
            Ok(Grant { workers: Vec::new(), shortage: Some("the workload withholds capacity".to_owned()) })
        } else {
            self.launcher.launch(count).await
        };
        let (workers, refusal) = match granted {
            Ok(Grant { workers, shortage }) => (workers, shortage.map(|cause| (cause, true))),
            Err(error) => (Vec::new(), Some((format!("{error:#}"), false))),
        };
        for worker in &workers {
            self.open.run.recorder.record_at(requested, Event::WorkerRequested { worker: worker.id.clone() })?;
            self.adopt(worker)?;
        }
        let Some((cause, shortage)) = refusal else { return Ok(()) };
        self.controller.launch_fell_short(self.clock.now());
        self.open.run.recorder.record(Event::LaunchRefused { cause: mask_url_passwords(&cause), shortage })
    }
}
