//! Carries out the cues of a replay. Many may be under way at once, so that a slow one delays no other.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::Mutex;

use super::log_tail::Facts;
use super::{OpenRun, fault_commands, network, orders};
use crate::engine::control::timeline::Cue;
use crate::engine::model::event::{Event, Submission};
use crate::engine::model::{JobId, Span, Time, WorkerId};
use crate::engine::workload::fault::{Choice, Effect, Fault, Victims};
use crate::engine::workload::{Action, Workload};
use crate::pool::WorkerSignal;
use crate::proxy::rules::{Rule, Trouble};
use crate::queue::{Batch, JobMessage};
use crate::sys::clock;
use crate::sys::clock::WorkloadClock;
use crate::sys::secret::mask_url_passwords;

pub struct StepExecutor<'a> {
    open: &'a OpenRun,
    workload: &'a Workload,
    replay: u32,
    clock: WorkloadClock,
    issued_before: FxHashSet<u32>,
    done_before: FxHashSet<u32>,
    seen_before: Rc<FxHashSet<JobId>>,
    victims: RefCell<FxHashMap<u32, Vec<WorkerId>>>,
    /// Held while a fault begins. On a slow pool its sequel may be due before that is done.
    onsets: RefCell<FxHashMap<u32, Rc<Mutex<()>>>>,
    /// Workers that a step is ending, which a later step must not count as its own victims.
    doomed: Mutex<FxHashSet<WorkerId>>,
    /// False during an outage that the workload asked for.
    controller_wanted: Mutex<bool>,
    /// Jobs wait here, in their order, while the workload has the broker down.
    submissions: Mutex<()>,
    has_broker_outages: bool,
}

impl<'a> StepExecutor<'a> {
    /// `past` is what earlier drivers of this replay did.
    pub fn new(open: &'a OpenRun, workload: &'a Workload, replay: u32, clock: WorkloadClock, past: &Facts) -> Self {
        Self {
            open,
            workload,
            replay,
            clock,
            issued_before: past.steps.issued.clone(),
            done_before: past.steps.done.clone(),
            seen_before: Rc::new(past.jobs_seen()),
            victims: RefCell::new(past.steps.victims.clone()),
            onsets: RefCell::default(),
            doomed: Mutex::default(),
            controller_wanted: Mutex::new(true),
            submissions: Mutex::default(),
            has_broker_outages: workload.faults().any(|fault| fault.definition().onset == Effect::StopBroker),
        }
    }

    pub fn record(&self, event: Event) -> Result<()> {
        self.open.run.recorder.log.append(clock::now(), Some(self.replay), event)
    }

    /// A fault that could not be injected fails the verdict. Anything else that fails ends the replay.
    pub async fn perform(&self, planned: Time, cue: Cue) -> Result<()> {
        let (step, result) = match cue {
            Cue::Step(step, _) if self.done_before.contains(&step) => return Ok(()),
            Cue::Step(step, action) => {
                let lag = clock::now() - self.clock.wall_time(planned);
                self.record(Event::StepIssued { step, kind: action.kind(), planned, lag })?;
                (step, self.act(step, planned, action).await)
            }
            Cue::Sequel(_, Effect::StartController) => return self.restart_controller().await,
            Cue::Sequel(step, effect) => {
                drop(self.onset(step).lock().await);
                let fault = self.workload.fault_of(step).context("a SUBMIT has no sequel")?;
                (step, self.carry_out(step, fault, effect, planned).await)
            }
        };
        let Err(error) = result else {
            return if matches!(cue, Cue::Step(..)) { self.record(Event::StepDone { step }) } else { Ok(()) };
        };
        let cause = mask_url_passwords(&format!("{error:#}"));
        self.record(Event::StepFailed { step, cause: cause.clone() })?;
        if matches!(cue, Cue::Step(_, Action::Submit { .. })) {
            return Err(error.context(format!("the SUBMIT at second {} failed", planned.seconds())));
        }
        tracing::warn!("the fault at second {} failed: {cause}", planned.seconds());
        Ok(())
    }

    async fn act(&self, step: u32, planned: Time, action: Action) -> Result<()> {
        match action {
            Action::Submit { count, sleep, first } => {
                self.record(Event::JobsSubmitted(Submission::new(first, count.into(), planned, sleep)))?;
                let (run, real_sleep) = (self.open.run.folder.manifest.id.clone(), self.clock.speed.to_real(sleep));
                let first = JobMessage { run, replay: self.replay, job: first, sleep: real_sleep, work: sleep };
                let resumed = self.issued_before.contains(&step).then(|| self.seen_before.clone());
                self.await_broker().await?;
                if count == 0 { Ok(()) } else { self.open.queue.submit(&Batch { step, first, count, resumed }).await }
            }
            Action::Fault(fault) => {
                let (definition, onset) = (fault.definition(), self.onset(step));
                let _beginning = onset.lock().await;
                if definition.strikes_workers() {
                    self.choose(step, &fault).await?;
                }
                self.carry_out(step, &fault, definition.onset, planned).await
            }
        }
    }

    async fn await_broker(&self) -> Result<()> {
        if !self.has_broker_outages {
            return Ok(());
        }
        let _turn = self.submissions.lock().await;
        while let Some(until) = orders::network_rules(&self.open.run.folder)?.broker_down_until() {
            clock::sleep_until(until).await;
        }
        Ok(())
    }

    async fn carry_out(&self, step: u32, fault: &Fault, effect: Effect, planned: Time) -> Result<()> {
        let (victims, planned, run) = (self.victims_of(step), planned..planned + fault.length, &self.open.run);
        let disturb = |trouble| self.disturb(step, fault, trouble, planned.end);
        match effect {
            Effect::EndWorkers(cause) => self.open.kill(&victims, cause).await,
            Effect::WarnWorkers => self.signal(&victims, WorkerSignal::Drain).await,
            Effect::FreezeWorkers => {
                let _still = self.open.queue.hold_still().await?;
                self.signal(&victims, WorkerSignal::Pause).await?;
                victims.into_iter().try_for_each(|worker| self.open.run.recorder.record(Event::WorkerPaused { worker }))
            }
            Effect::ThawWorkers => {
                self.signal(&victims, WorkerSignal::Wake).await?;
                victims.into_iter().try_for_each(|worker| self.open.run.recorder.record(Event::WorkerWoke { worker }))
            }
            Effect::StopController => self.kill_controller().await,
            Effect::StartController => self.restart_controller().await,
            Effect::WithholdMachines => {
                let withheld = Event::CapacityWithheld { length: planned.end - planned.start };
                self.open.run.recorder.log.append(self.clock.wall_time(planned.start), Some(self.replay), withheld)?;
                orders::withhold_capacity(self.open, self.clock.wall_time(planned.end)).await
            }
            Effect::CutWorkers | Effect::SlowWorkers | Effect::EndJobs if victims.is_empty() => Ok(()),
            Effect::CutWorkers => disturb(Trouble::Cut(victims)).await,
            Effect::SlowWorkers => disturb(Trouble::Slow(victims, self.clock.speed.to_real(fault.delay))).await,
            Effect::StopBroker => disturb(Trouble::BrokerDown).await,
            Effect::BlindScaler => disturb(Trouble::MetricsDown).await,
            Effect::Mend => network::set_rule(self.open, (self.replay, step), None).await,
            Effect::EndJobs => {
                if !fault.target.optional {
                    self.record(Event::JobKillOrdered { step, workers: victims.clone() })?;
                }
                self.signal(&victims, WorkerSignal::KillJob).await
            }
            Effect::RunCommand => {
                self.record_applied(step, fault, (fault.length > Span::ZERO).then_some(planned.end))?;
                fault_commands::inject(run, (self.replay, step), fault.name.map_or("", String::as_str)).await
            }
            Effect::UndoCommand => fault_commands::undo(run, (self.replay, step)).await,
        }
    }

    fn record_applied(&self, step: u32, fault: &Fault, until: Option<Time>) -> Result<()> {
        let length = until.map(|until| (until - self.clock.now()).max(Span::ZERO));
        let name = fault.name.map(|name| name.as_str().into());
        self.record(Event::FaultApplied { step, kind: fault.kind, workers: self.victims_of(step), length, name })
    }

    async fn disturb(&self, step: u32, fault: &Fault, trouble: Trouble, until: Time) -> Result<()> {
        let origin = (self.replay, step);
        self.record_applied(step, fault, Some(until))?;
        network::set_rule(self.open, origin, Some(Rule { origin, trouble, until: self.clock.wall_time(until) }))
            .await?;
        let may_be_bypassed = fault.definition().onset.is_on_network() && self.open.run.plan.framework().is_some();
        if may_be_bypassed { self.note_bypass(step).await } else { Ok(()) }
    }

    /// A worker of the user's may take its broker's address from elsewhere, and so never feel the fault.
    async fn note_bypass(&self, step: u32) -> Result<()> {
        let (victims, Ok(queue)) = (self.victims_of(step), self.open.queue.observe().await) else { return Ok(()) };
        let ready = queue.workers.into_iter().map(|worker| worker.beat.worker);
        for worker in ready.filter(|worker| victims.is_empty() || victims.contains(worker)) {
            if !network::has_served(&self.open.run, &worker).await? {
                self.record(Event::FaultMissed { step })?;
                return self.open.run.recorder.notice(&format!(
                    "worker {worker} has not connected through the proxy, so no fault of the network reaches it; let it \
                     take its broker from EPUMGMT_BROKER_URL"
                ));
            }
        }
        Ok(())
    }

    /// A step that an earlier driver began keeps its victims.
    async fn choose(&self, step: u32, fault: &Fault) -> Result<()> {
        let (target, definition, mut doomed) = (fault.target, fault.definition(), self.doomed.lock().await);
        if !self.victims.borrow().contains_key(&step) {
            let targets = self.open.pool.targets().await.context("cannot list the workers")?;
            let goes_by_load = definition.needs_a_job() || matches!(target.victims, Victims::Busiest | Victims::Idle);
            let workers = if goes_by_load { self.open.queue.observe().await?.workers } else { Vec::new() };
            let loads: FxHashMap<WorkerId, u32> =
                workers.into_iter().map(|worker| (worker.beat.worker, worker.beat.busy)).collect();
            let busy = |worker: &WorkerId| loads.get(worker).copied().unwrap_or(0);
            let may_be_struck = |id: &WorkerId| !doomed.contains(id) && (!definition.needs_a_job() || busy(id) > 0);
            let living = targets.into_iter().map(|worker| worker.id).filter(may_be_struck).collect();
            let draw = self.workload.draw_of(step, self.open.run.folder.manifest.info.seed);
            let Choice { struck, missed } = target.choose(living, busy, draw);
            // First, as a resumed driver does not choose again.
            if missed {
                self.record(Event::FaultMissed { step })?;
            }
            self.record(Event::VictimsChosen { step, workers: struck.clone() })?;
            self.victims.borrow_mut().insert(step, struck);
        }
        doomed.extend(self.victims_of(step).into_iter().filter(|_| definition.is_fatal()));
        Ok(())
    }

    fn onset(&self, step: u32) -> Rc<Mutex<()>> {
        self.onsets.borrow_mut().entry(step).or_default().clone()
    }

    fn victims_of(&self, step: u32) -> Vec<WorkerId> {
        self.victims.borrow().get(&step).cloned().unwrap_or_default()
    }

    async fn signal(&self, workers: &[WorkerId], signal: WorkerSignal) -> Result<()> {
        try_join_all(workers.iter().map(|worker| self.open.pool.signal(worker, signal))).await.map(drop)
    }

    async fn kill_controller(&self) -> Result<()> {
        let mut wanted = self.controller_wanted.lock().await;
        if !*wanted {
            return Ok(());
        }
        let at = clock::now();
        // Set first, so that a kill that is interrupted or fails halfway is still followed by a restart.
        *wanted = false;
        self.open.controller.kill().await?;
        self.open.run.recorder.record_at(at, Event::ControllerKilled)
    }

    async fn restart_controller(&self) -> Result<()> {
        let mut wanted = self.controller_wanted.lock().await;
        if !std::mem::replace(&mut *wanted, true) {
            self.open.controller.start().await.context("cannot restart the controller")?;
        }
        Ok(())
    }

    /// Takes up an outage that an earlier driver began and did not end.
    pub async fn expect_no_controller(&self) {
        *self.controller_wanted.lock().await = false;
    }

    /// Restarts a controller that died of something other than the workload.
    pub async fn revive_controller(&self) -> Result<()> {
        let wanted = self.controller_wanted.lock().await;
        if *wanted && self.open.controller.is_alive().await? == Some(false) && !self.open.run.has_ended() {
            self.open.run.recorder.record(Event::ControllerCrashed)?;
            self.open.run.recorder.notice("the controller died unexpectedly, and was restarted")?;
            self.open.controller.start().await?;
        }
        Ok(())
    }
}
