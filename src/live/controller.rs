//! The controller process: it looks at the queue and the pool, asks the pure controller, and does as it says.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::MissedTickBehavior;

use super::{Rig, orders};
use crate::clock::{self, WorkloadClock};
use crate::control::controller::{Controller, Observation, Order, Sighting};
use crate::detached::room::trim_own_log;
use crate::live_run::introduction;
use crate::model::NodeId;
use crate::model::event::{EndCause, Event};
use crate::plan::pool::PoolPlan;
use crate::pool::{Grant, Machine, WorkerSignal};
use crate::queue::QueueState;
use crate::secret::mask_url_passwords;
use crate::store::RunFolder;

const PROVISION_RETRY: Duration = Duration::from_secs(2);

/// Runs until the run is torn down or reaches `max_lifetime`.
pub async fn run(folder: RunFolder) -> Result<()> {
    let rig = Rig::open(folder, "controller").await?;
    let run = rig.run.clone();
    let policy = crate::scaler::start(&run.plan.controller.policy).context("this run is scaled by someone else")?;
    run.record(introduction("controller", run.log.source()))?;
    run.record(Event::ControllerStarted)?;

    let period = run.speed().to_real(run.plan.controller.interval).duration().max(rig.pool.poll_period());
    let mut ticks = tokio::time::interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut control = ControlLoop {
        rig: Rc::new(rig),
        controller: Controller::new(run.plan.rules(run.speed()), policy),
        clock: WorkloadClock { origin: run.launched(), speed: run.speed() },
        known: BTreeSet::new(),
        draining: BTreeSet::new(),
        provisioning: BTreeMap::new(),
    };
    let mut last_trouble = None;
    while clock::now() < run.expires() && !run.has_ended() && run.folder.path().exists() {
        ticks.tick().await;
        _ = trim_own_log();
        let trouble = control.tick().await.err().map(|error| format!("the controller could not act: {error:#}"));
        if let Some(trouble) = trouble.as_ref().filter(|&trouble| Some(trouble) != last_trouble.as_ref()) {
            run.notice(trouble)?;
        }
        last_trouble = trouble;
    }
    if clock::now() >= run.expires() {
        // A host's folder is about to be removed. An instance is powering off, and waiting for it costs money.
        if matches!(run.plan.pool, PoolPlan::Hosts(_)) {
            _ = control.rig.pool.fetch_logs().await;
        }
        control.rig.pool.release_all().await?;
        run.mark().sweep().await;
    }
    run.record(Event::ControllerStopped)
}

struct ControlLoop {
    rig: Rc<Rig>,
    controller: Controller,
    clock: WorkloadClock,
    /// Machines whose start this process has recorded, and whose end it has not.
    known: BTreeSet<NodeId>,
    draining: BTreeSet<NodeId>,
    provisioning: BTreeMap<NodeId, JoinHandle<()>>,
}

impl ControlLoop {
    async fn tick(&mut self) -> Result<()> {
        // In this order, a worker that the queue knows and the pool does not is dead rather than new.
        let queue = self.rig.queue.observe().await?;
        let machines = self.rig.pool.list().await?;
        self.take_attendance(&machines, &queue).await?;

        let workers: BTreeMap<_, _> = queue.workers.iter().map(|worker| (&worker.beat.node, worker)).collect();
        let sight = |machine: &Machine| {
            let worker = workers.get(&machine.id);
            Sighting {
                id: machine.id.clone(),
                heard: worker.map(|worker| self.clock.workload_time(worker.heard)),
                busy: worker.map_or(0, |worker| worker.beat.busy),
                draining: worker.is_some_and(|worker| worker.beat.draining),
            }
        };
        let (nodes, target) = (machines.iter().map(sight).collect(), orders::target(&self.rig.run.folder)?);
        let seen = Observation { waiting: queue.waiting, running: queue.running, nodes, target };
        self.provision(machines.iter().filter(|machine| !workers.contains_key(&machine.id)));
        let orders = self.controller.step(self.clock.now(), &seen);
        if let Some(text) = self.controller.take_notice() {
            self.rig.run.notice(&text)?;
        }
        self.obey(orders).await
    }

    async fn take_attendance(&mut self, machines: &[Machine], queue: &QueueState) -> Result<()> {
        machines.iter().try_for_each(|machine| self.adopt(machine))?;
        let living: BTreeSet<NodeId> = machines.iter().map(|machine| machine.id.clone()).collect();
        let reporting = queue.workers.iter().map(|worker| &worker.beat.node);
        let gone: BTreeSet<NodeId> =
            self.known.iter().chain(reporting).filter(|&node| !living.contains(node)).cloned().collect();
        for node in gone {
            let cause = if self.draining.remove(&node) { EndCause::ScaledIn } else { EndCause::Gone };
            if self.known.remove(&node) {
                self.rig.run.record(Event::NodeEnded { node: node.clone(), cause })?;
            }
            self.provisioning.remove(&node).inspect(|task| task.abort());
            self.rig.queue.node_gone(&node).await?;
        }
        Ok(())
    }

    fn adopt(&mut self, machine: &Machine) -> Result<()> {
        if !self.known.insert(machine.id.clone()) {
            return Ok(());
        }
        self.rig
            .run
            .record_at(machine.started, Event::NodeStarted { node: machine.id.clone(), host: machine.host.clone() })
    }

    fn provision<'a>(&mut self, silent: impl Iterator<Item = &'a Machine>) {
        for machine in silent {
            self.provisioning.entry(machine.id.clone()).or_insert_with(|| {
                let (rig, machine) = (self.rig.clone(), machine.clone());
                spawn_local(async move {
                    while let Err(error) = rig.pool.provision(&machine).await {
                        _ = rig.run.notice(&format!("worker {} could not be set up: {error:#}", machine.id));
                        tokio::time::sleep(PROVISION_RETRY).await;
                    }
                })
            });
        }
    }

    async fn obey(&mut self, orders: Vec<Order>) -> Result<()> {
        let (mut launches, mut drains, mut doomed) = (0, Vec::new(), BTreeMap::<EndCause, Vec<NodeId>>::new());
        for order in orders {
            match order {
                Order::Launch(count) => launches += count,
                Order::Drain(node) => drains.push(node),
                Order::Terminate(node, cause) => doomed.entry(cause).or_default().push(node),
            }
        }
        let rig = self.rig.clone();
        self.draining.extend(drains.iter().cloned());
        for (cause, nodes) in &doomed {
            let ailment = match cause {
                EndCause::Unresponsive => "sent no heartbeat for controller.missing_after",
                EndCause::LaunchFailed => "was not ready within pool.ready_timeout",
                _ => continue,
            };
            nodes
                .iter()
                .try_for_each(|node| rig.run.notice(&format!("worker {node} {ailment}, and was terminated")))?;
        }
        let (launched, drained, killed) = tokio::join!(
            self.launch(launches),
            join_all(drains.iter().map(|node| rig.pool.signal(node, WorkerSignal::Drain))),
            join_all(doomed.iter().map(|(&cause, nodes)| rig.kill(nodes, cause))),
        );
        drained.into_iter().chain(killed).chain([launched]).collect()
    }

    async fn launch(&mut self, count: u32) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let requested = clock::now();
        let granted = if orders::capacity_is_withheld(&self.rig.run.folder)? {
            Ok(Grant { machines: Vec::new(), shortage: Some("the workload withholds capacity".to_owned()) })
        } else {
            self.rig.pool.launch(count).await
        };
        let (machines, refusal) = match granted {
            Ok(Grant { machines, shortage }) => (machines, shortage.map(|cause| (cause, true))),
            Err(error) => (Vec::new(), Some((format!("{error:#}"), false))),
        };
        for machine in &machines {
            self.rig.run.record_at(requested, Event::NodeRequested { node: machine.id.clone() })?;
            self.adopt(machine)?;
        }
        let Some((cause, shortage)) = refusal else { return Ok(()) };
        self.controller.launch_fell_short(self.clock.now());
        self.rig.run.record(Event::LaunchRefused { cause: mask_url_passwords(&cause), shortage })
    }
}
