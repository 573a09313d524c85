//! Makes what the API says of pods into the events of workers' lives.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use tokio::sync::watch;
use tokio::task::spawn_local;

use super::output;
use crate::engine::model::event::{AttemptKey, EndCause, Event, Outcome, Unproven};
use crate::engine::model::{Span, Time, WorkerId};
use crate::live::log_tail::LogTail;
use crate::live::run::LiveRun;
use crate::pool::kubernetes::kubectl::Kubectl;
use crate::pool::kubernetes::pod::{Crash, Pod};
use crate::store::log_reader::LogReader;
use crate::sys::clock;
use crate::sys::shell::last_words;

/// The API's times are cut to seconds. News that is no older than this is better dated by its arrival.
const FRESH: Span = Span::millis(1500);
/// In which a dead worker's last events reach the run's folder.
const LAST_EVENTS: Span = Span::secs(1);

/// When a pod came to one stage of its life.
type Reached = fn(&Pod) -> Option<Time>;

pub struct Lives {
    run: Rc<LiveRun>,
    kubectl: Kubectl,
    /// Each pod as far as it has been logged. Its output is followed by whoever subscribes.
    living: RefCell<BTreeMap<WorkerId, watch::Sender<Pod>>>,
    ended: RefCell<BTreeSet<WorkerId>>,
    /// Those that an earlier watch left alive, and this one has not seen yet.
    inherited: RefCell<BTreeSet<WorkerId>>,
}

impl Lives {
    pub fn new(run: Rc<LiveRun>, kubectl: Kubectl) -> Result<Self> {
        let facts = LogTail::read(&run.folder, None)?.facts;
        let inherited = RefCell::new(facts.living_workers().cloned().collect());
        Ok(Self { run, kubectl, living: RefCell::default(), ended: RefCell::default(), inherited })
    }

    pub fn living(&self) -> Vec<WorkerId> {
        self.living.borrow().keys().chain(self.inherited.borrow().iter()).cloned().collect()
    }

    /// `known` were alive before the listing was asked for.
    pub fn reconcile(&self, known: Vec<WorkerId>, listed: Vec<Pod>) -> Result<()> {
        for worker in known.into_iter().filter(|id| listed.iter().all(|pod| pod.id != *id)) {
            let last = self.living.borrow().get(&worker).map(|pod| pod.borrow().clone());
            if let Some(pod) = last {
                self.see(pod, true)?;
            } else if self.inherited.borrow_mut().remove(&worker) {
                self.run.recorder.record(Event::WorkerEnded { worker, cause: EndCause::Gone })?;
                if self.run.plan.depends_on_worker_logs() {
                    let reason = "a pod ended while nobody read its output".to_owned();
                    self.run.recorder.record(Event::Unproven { what: Unproven::Ends, reason })?;
                }
            }
        }
        listed.into_iter().try_for_each(|pod| self.see(pod, false))
    }

    pub fn end_all(&self, at: Time, cause: EndCause) -> Result<()> {
        self.living()
            .into_iter()
            .try_for_each(|worker| self.run.recorder.record_at(at, Event::WorkerEnded { worker, cause }))
    }

    /// A listing may be older than the last change that was seen, so a life only ever moves forward.
    pub fn see(&self, mut pod: Pod, is_gone: bool) -> Result<()> {
        let is_history = pod.ended.is_some_and(|at| at < self.run.launched());
        if is_history || self.ended.borrow().contains(&pod.id) {
            return Ok(());
        }
        let before = self.living.borrow().get(&pod.id).map(|pod| pod.borrow().clone());
        if before.as_ref().is_some_and(|before| before.version > pod.version) {
            return Ok(());
        }
        pod.ended = pod.ended.or(is_gone.then(clock::now));
        pod.has_run |= before.as_ref().is_some_and(|before| before.has_run);
        self.log_life(before.as_ref(), &pod)?;
        self.log_troubles(before.as_ref(), &pod)?;
        self.inherited.borrow_mut().remove(&pod.id);
        let mut living = self.living.borrow_mut();
        let state = living.entry(pod.id.clone()).or_insert_with(|| {
            let (state, changes) = watch::channel(pod.clone());
            // epumgmt's own worker tells of its jobs through the broker.
            if self.run.plan.framework().is_some() {
                spawn_local(output::follow(self.run.clone(), self.kubectl.clone(), changes));
            }
            state
        });
        state.send_replace(pod.clone());
        if pod.ended.is_some() {
            living.remove(&pod.id);
            self.ended.borrow_mut().insert(pod.id);
        }
        Ok(())
    }

    fn log_life(&self, before: Option<&Pod>, pod: &Pod) -> Result<()> {
        let (worker, now) = (|| pod.id.clone(), clock::now());
        let is_asked = (pod.deleted.is_some() && pod.disruption.is_none()) || pod.has_succeeded;
        let cause = if is_asked { EndCause::ScaledIn } else { EndCause::Gone };
        let stages: [(Reached, Event); 4] = [
            (|pod| Some(pod.created), Event::WorkerRequested { worker: worker() }),
            (|pod| pod.scheduled, Event::WorkerStarted { worker: worker(), host: pod.node.clone() }),
            (|pod| pod.deleted, Event::WorkerDraining { worker: worker() }),
            (|pod| pod.ended, Event::WorkerEnded { worker: worker(), cause }),
        ];
        for (reached, event) in stages {
            if let Some(at) = reached(pod).filter(|_| before.and_then(reached).is_none()) {
                let at = if now - at < FRESH { now } else { at };
                self.run.recorder.record_at(at.max(self.run.launched()), event)?;
            }
        }
        Ok(())
    }

    fn log_troubles(&self, before: Option<&Pod>, pod: &Pod) -> Result<()> {
        let new = |trouble: fn(&Pod) -> &Option<String>| {
            trouble(pod).clone().filter(|_| before.is_none_or(|it| trouble(it).is_none()))
        };
        let events = [
            new(|pod| &pod.unschedulable).map(|cause| Event::Notice(format!("a pod had to wait for a node: {cause}"))),
            new(|pod| &pod.disruption).map(|cause| Event::Notice(format!("the cluster took a pod away: {cause}"))),
            new(|pod| &pod.cannot_start).map(|cause| Event::Misfit(format!("a pod cannot start: {cause}"))),
        ];
        events.into_iter().flatten().try_for_each(|event| self.run.recorder.record(event))?;
        let is_recent = pod.last_crash.as_ref().is_some_and(|crash| crash.at >= self.run.launched() - Span::secs(1));
        if is_recent && pod.crashes > before.map_or(0, |before| before.crashes) {
            let (run, kubectl, pod) = (self.run.clone(), self.kubectl.clone(), pod.clone());
            spawn_local(async move {
                log_crash(&run, &kubectl, &pod).await.inspect_err(|error| tracing::warn!("{error:#}"))
            });
        }
        Ok(())
    }
}

/// The pod lives on, and its container is started again.
async fn log_crash(run: &LiveRun, kubectl: &Kubectl, pod: &Pod) -> Result<()> {
    let (Some(Crash { exit_code, reason, .. }), seen) = (&pod.last_crash, clock::now()) else { return Ok(()) };
    let (container, previous) = (format!("--container={}", pod.container), pod.running_since.map(|_| "--previous"));
    let words = ["logs", pod.id.as_str(), &container, "--tail=20"].into_iter().chain(previous);
    let output = kubectl.run(&Vec::from_iter(words)).await.map(|output| last_words(&output)).unwrap_or_default();
    let text = format!("the worker in pod `{}` ended unasked (exit code {exit_code}, {reason}){output}", pod.id);
    // One that keeps ending ends a launch.
    run.recorder.record(if pod.crashes > 1 { Event::Misfit(text) } else { Event::Notice(text) })?;
    if run.plan.framework().is_some() {
        return Ok(());
    }
    clock::sleep_until(seen + LAST_EVENTS).await;
    let ends = cut_off(run, &pod.id, pod.running_since.unwrap_or(seen))?.into_iter();
    ends.map(|(replay, attempt)| {
        (replay, Event::JobEnded { attempt, outcome: Outcome::Killed, exit_code: Some(*exit_code) })
    })
    .try_for_each(|(replay, end)| run.recorder.log.append(seen, replay, end))
}

/// The attempts that have no end, of those processes of our own worker that were started in the pod before `restart`.
fn cut_off(run: &LiveRun, worker: &WorkerId, restart: Time) -> Result<Vec<(Option<u32>, AttemptKey)>> {
    let (mut dead, mut attempts) = (BTreeSet::new(), FxHashMap::<_, (i8, String)>::default());
    LogReader::new(run.folder.events_dir()).read_new(|record| {
        let (attempt, change) = match record.event {
            Event::WorkerStarted { worker: own, .. } if own == *worker && record.at < restart => {
                dead.insert(record.source.into_owned());
                return;
            }
            Event::JobStarted { attempt, .. } => (attempt, 1),
            Event::JobEnded { attempt, .. } => (attempt, -1),
            _ => return,
        };
        if attempt.worker.as_ref() == Some(worker) {
            let key = (record.replay, attempt.job, attempt.serial);
            attempts.entry(key).or_insert_with(|| (0, record.source.into_owned())).0 += change;
        }
    })?;
    let open = attempts.into_iter().filter(|(_, (open, source))| *open > 0 && dead.contains(source));
    Ok(open
        .map(|((replay, job, serial), _)| (replay, AttemptKey { job, worker: Some(worker.clone()), serial }))
        .collect())
}
