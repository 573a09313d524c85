//! Workers as the pods of a Deployment, through `kubectl`. A process of the run watches them; see `live::pod_watch`.

pub mod admission;
pub mod kubectl;
mod objects;
pub mod pod;
pub mod pods;
mod replicas;
pub mod traces;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use self::kubectl::Kubectl;
use self::objects::{BORROWED_BY, FOUND_SIZE, RUN_NAME, WORKER_OF, as_list, describe, label_value};
use self::pod::Pod;
use self::pods::Pods;
use self::replicas::Replicas;
use self::traces::Traces;
use super::external::Heartbeats;
use super::{Grant, Launcher, Pool, PoolWorker, WorkerSignal, launched};
use crate::engine::model::{Speed, Time, WorkerId};
use crate::plan::pool::kubernetes::{INITS, KubernetesPlan, Scaler};
use crate::store::{Recorder, RunFolder, document};
use crate::sys::clock;
use crate::sys::detached::{Detached, own_command};

const TENANCY_FILE: &str = "kubernetes.json";
/// Has an empty file for each pod that may be paused.
const PAUSED_DIR: &str = "paused";
const DYING_TIME: Duration = Duration::from_secs(30);
const DYING_POLL: Duration = Duration::from_millis(250);

/// Written before the run changes anything in the cluster.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tenancy {
    pub pods: Pods,
    /// Not if it only borrows a Deployment, with the autoscaler that this has.
    makes_objects: bool,
}

impl Tenancy {
    pub fn read(folder: &RunFolder) -> Result<Option<Self>> {
        document::read(&folder.file(TENANCY_FILE))
    }

    /// Wakes, deletes and gives back all that the run has in the cluster. Returns what is left.
    pub async fn release(&self, plan: &KubernetesPlan, folder: &RunFolder) -> Result<Vec<String>> {
        let mut left = Vec::new();
        if plan.attaches() {
            for pod in
                self.pods.living().await?.iter().filter(|pod| folder.file(PAUSED_DIR).join(pod.id.as_str()).exists())
            {
                let failure = self.send(pod, WorkerSignal::Wake, folder).await.err();
                left.extend(failure.map(|error| format!("the pause of pod `{}` ({error:#})", pod.id)));
            }
        }
        let traces = Traces::new(self.pods.kubectl.clone(), plan);
        let traces = if self.makes_objects { traces } else { traces.only_borrowed() };
        left.extend(traces.clear(&folder.manifest.id).await?);
        Ok(left)
    }

    async fn send(&self, pod: &Pod, signal: WorkerSignal, folder: &RunFolder) -> Result<()> {
        let marker = folder.dir(PAUSED_DIR)?.join(pod.id.as_str());
        if signal == WorkerSignal::Pause {
            fs::write(&marker, "")?;
        }
        let (script, container) = (include_str!("signal.sh"), format!("--container={}", pod.container));
        let words =
            ["exec", pod.id.as_str(), &container, "--", "sh", "-c", script, "sh", signal.into(), &pod.host_name, INITS];
        let sent = self.pods.kubectl.run(&words).await;
        // A pause that failed has stopped nothing.
        if sent.is_ok() == (signal == WorkerSignal::Wake) {
            _ = fs::remove_file(marker);
        }
        sent.map(drop)
    }
}

pub(super) struct KubernetesPool {
    plan: KubernetesPlan,
    /// Until there is a `Tenancy`, which has its own.
    kubectl: Kubectl,
    recorder: Rc<Recorder>,
    heartbeats: Box<dyn Heartbeats>,
    watcher: Detached,
    /// Those that are to drain, gathered so that the Deployment is scaled once for all.
    leaving: RefCell<Vec<WorkerId>>,
    scaling: Mutex<()>,
    killed: RefCell<BTreeMap<WorkerId, Time>>,
}

impl KubernetesPool {
    pub fn new(
        plan: &KubernetesPlan,
        recorder: Rc<Recorder>,
        working_dir: &Path,
        heartbeats: Box<dyn Heartbeats>,
    ) -> Self {
        Self {
            plan: plan.clone(),
            kubectl: Kubectl::new(plan, working_dir),
            watcher: Detached::at(recorder.folder.file("pod-watch.lock")),
            recorder,
            heartbeats,
            leaving: RefCell::default(),
            scaling: Mutex::default(),
            killed: RefCell::default(),
        }
    }

    fn tenancy(&self) -> Result<Tenancy> {
        Tenancy::read(&self.recorder.folder)?.context("the run has nothing in the cluster yet")
    }

    fn stamped(&self) -> Vec<Value> {
        let folder = &self.recorder.folder;
        objects::stamped(&self.plan, &folder.manifest.id, folder.launch_name().as_str())
    }

    async fn begin_tenancy(&self) -> Result<Tenancy> {
        let (folder, name) = (&self.recorder.folder, &self.plan.contents.name);
        let (kubectl, container) = (self.kubectl.clone(), self.plan.container.clone());
        let tenancy = match self.plan.attaches() {
            true => Tenancy {
                pods: Pods::of_deployment(kubectl, &admission::deployment(&self.kubectl, name).await?, container),
                makes_objects: admission::autoscaler_of(&self.kubectl, name).await?.is_none(),
            },
            false => {
                let pods = Pods::labelled(kubectl, format!("{WORKER_OF}={}", folder.manifest.id), container);
                Tenancy { pods, makes_objects: true }
            }
        };
        launched::remember(folder)?;
        document::write(&folder.file(TENANCY_FILE), &tenancy).map(|()| tenancy)
    }

    /// The labels keep a second run out, and say how to put the Deployment back even if this machine is lost.
    async fn borrow(&self, kubectl: &Kubectl) -> Result<()> {
        let (folder, contents) = (&self.recorder.folder, &self.plan.contents);
        let deployment = admission::deployment(kubectl, &contents.name).await?;
        if deployment["metadata"]["labels"][BORROWED_BY] == folder.manifest.id {
            return Ok(());
        }
        let labels = json!({
            BORROWED_BY: folder.manifest.id,
            RUN_NAME: label_value(folder.launch_name().as_str()),
            FOUND_SIZE: contents.restores_size.then(|| deployment["spec"]["replicas"].to_string()),
        });
        let labels = labels.as_object().into_iter().flatten();
        let labels = Vec::from_iter(labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))));
        let words = ["label", "deployment.apps", &contents.name].into_iter().chain(labels.iter().map(String::as_str));
        kubectl.run(&Vec::from_iter(words)).await.map(drop)
    }

    async fn make_missing(&self, kubectl: &Kubectl) -> Result<()> {
        let made = Traces::new(kubectl.clone(), &self.plan).made_by(&self.recorder.folder.manifest.id).await?;
        let mut missing = self.stamped();
        missing.retain(|object| made.iter().all(|other| describe(other) != describe(object)));
        if missing.is_empty() {
            Ok(())
        } else {
            kubectl.feed(&["create", "--filename=-"], &as_list(&missing)).await.map(drop)
        }
    }

    fn launched(&self) -> Time {
        Time(self.recorder.folder.manifest.created.as_microsecond())
    }

    fn keep_watching(&self) -> Result<()> {
        let (folder, expires) = (&self.recorder.folder, self.launched() + self.plan.shared().max_lifetime);
        if self.watcher.is_alive()? || folder.has_ended() || clock::now() >= expires || Tenancy::read(folder)?.is_none()
        {
            return Ok(());
        }
        let mut command = own_command()?;
        command.arg("watch-pods").arg(folder.path());
        self.watcher.start(command, &folder.dir("logs")?.join("pod-watch.log")).map(drop)
    }

    /// `grace` is a flag for kubectl. Without one, each pod has its own grace period.
    async fn delete(&self, pods: &Pods, victims: &[WorkerId], grace: Option<&str>) -> Result<()> {
        if self.plan.contents.scaler == Scaler::Controller {
            let _alone = self.scaling.lock().await;
            Replicas { pods, deployment: &self.plan.contents.name }.shrink(victims).await?;
        }
        let words = ["delete", "pods", "--wait=false", "--ignore-not-found"].into_iter().chain(grace);
        pods.kubectl.run(&Vec::from_iter(words.chain(victims.iter().map(WorkerId::as_str)))).await.map(drop)
    }

    fn listed(&self, pod: Pod) -> PoolWorker {
        PoolWorker { id: pod.id, host: pod.node, started: pod.created.max(self.launched()) }
    }
}

#[async_trait(?Send)]
impl Pool for KubernetesPool {
    fn poll_period(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn check(&self) -> Result<()> {
        let found = admission::admit(&self.kubectl, &self.plan, &self.stamped()).await?;
        if let Some(found) = found.filter(|_| self.plan.contents.scaler == Scaler::Described) {
            self.recorder.notice(&format!(
                "the cluster's own {} scales the pool, and may differ from the policy's manifest",
                describe(&found)
            ))?;
        }
        self.plan.contents.caution.iter().try_for_each(|caution| self.recorder.notice(caution))?;
        if self.recorder.folder.manifest.info.speed != Speed::REAL {
            self.recorder.notice(
                "--speed does not shorten a pod's start or grace period, nor the timers of the cluster's autoscaler",
            )?;
        }
        Ok(())
    }

    async fn prepare(&self) -> Result<()> {
        let folder = &self.recorder.folder;
        let tenancy = match Tenancy::read(folder)? {
            Some(tenancy) => tenancy,
            None => self.begin_tenancy().await?,
        };
        self.keep_watching()?;
        if self.plan.attaches() {
            self.borrow(&tenancy.pods.kubectl).await?;
        }
        if tenancy.makes_objects {
            self.make_missing(&tenancy.pods.kubectl).await?;
        }
        // A teardown that began meanwhile may have come too early to find them.
        if folder.has_ended() { tenancy.release(&self.plan, folder).await.map(drop) } else { Ok(()) }
    }

    async fn list(&self) -> Result<Vec<PoolWorker>> {
        let Some(tenancy) = Tenancy::read(&self.recorder.folder)? else { return Ok(Vec::new()) };
        self.keep_watching()?;
        Ok(tenancy.pods.living().await?.into_iter().map(|pod| self.listed(pod)).collect())
    }

    async fn targets(&self) -> Result<Vec<PoolWorker>> {
        let reporting = self.heartbeats.latest().await?;
        let workers = self.list().await?;
        let is_pod = |id: &WorkerId| workers.iter().any(|worker| worker.id == *id);
        if let Some(stranger) =
            reporting.first().filter(|_| !reporting.iter().any(|report| report.draining || is_pod(&report.listed.id)))
        {
            self.recorder.notice(&format!(
                "the worker `{}` is none of the pool's pods; if it runs in one, set EPUMGMT_WORKER_NAME to the pod's name",
                stranger.listed.id
            ))?;
        }
        Ok(workers)
    }

    async fn signal(&self, worker: &WorkerId, signal: WorkerSignal) -> Result<()> {
        let tenancy = self.tenancy()?;
        if signal == WorkerSignal::Drain {
            self.leaving.borrow_mut().push(worker.clone());
            tokio::task::yield_now().await;
            let victims = self.leaving.take();
            return if victims.is_empty() { Ok(()) } else { self.delete(&tenancy.pods, &victims, None).await };
        }
        let find = async || anyhow::Ok(tenancy.pods.living().await?.into_iter().find(|pod| pod.id == *worker));
        let Some(pod) = find().await? else { return Ok(()) };
        if pod.running_since.is_none() {
            return if signal == WorkerSignal::Wake {
                Ok(())
            } else {
                bail!("pod `{worker}` is not running, and so cannot be paused")
            };
        }
        match tenancy.send(&pod, signal, &self.recorder.folder).await {
            Err(error) if find().await?.is_some() => Err(error),
            _ => Ok(()),
        }
    }

    async fn kill(&self, workers: &[WorkerId]) -> Result<()> {
        if workers.is_empty() {
            return Ok(());
        }
        let (pods, limit) = (self.tenancy()?.pods, Instant::now() + DYING_TIME);
        // With 0 the pod would leave the API at once, and its worker might go on for its whole grace period.
        self.delete(&pods, workers, Some("--grace-period=1")).await?;
        loop {
            let living = pods.living().await?;
            let (alive, dead): (Vec<_>, Vec<_>) =
                workers.iter().partition(|&id| living.iter().any(|pod| pod.id == *id));
            dead.into_iter().for_each(|id| _ = self.killed.borrow_mut().entry(id.clone()).or_insert_with(clock::now));
            match alive.first() {
                None => return Ok(()),
                Some(id) if Instant::now() > limit => {
                    bail!("pod `{id}` still runs {} s after it was deleted", DYING_TIME.as_secs())
                }
                Some(_) => tokio::time::sleep(DYING_POLL).await,
            }
        }
    }

    fn killed_at(&self, worker: &WorkerId) -> Option<Time> {
        self.killed.borrow().get(worker).copied()
    }

    async fn fetch_logs(&self) -> Result<Vec<String>> {
        self.keep_watching().map(|()| Vec::new())
    }

    async fn release_all(&self) -> Result<Vec<String>> {
        let watcher = self.watcher.kill().await.err().map(|error| format!("the watch on the pods ({error:#})"));
        let left = match Tenancy::read(&self.recorder.folder)? {
            Some(tenancy) => tenancy.release(&self.plan, &self.recorder.folder).await?,
            None => Vec::new(),
        };
        Ok(left.into_iter().chain(watcher).collect())
    }

    fn launcher(self: Rc<Self>) -> Option<Rc<dyn Launcher>> {
        (self.plan.contents.scaler == Scaler::Controller).then_some(self)
    }
}

#[async_trait(?Send)]
impl Launcher for KubernetesPool {
    async fn launch(&self, count: u32) -> Result<Grant> {
        let (pods, _alone) = (self.tenancy()?.pods, self.scaling.lock().await);
        let (new, shortage) = Replicas { pods: &pods, deployment: &self.plan.contents.name }.grow(count).await?;
        Ok(Grant { workers: new.into_iter().map(|pod| self.listed(pod)).collect(), shortage })
    }
}
