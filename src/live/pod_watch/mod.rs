//! The process that watches a Kubernetes pool, and logs its pods' lives and what they print. It outlives the driver,
//! and ends the pool at `max_lifetime`, which pods cannot do for themselves.

mod lives;
mod output;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use self::lives::Lives;
use super::run::LiveRun;
use crate::engine::model::event::{EndCause, Event};
use crate::plan::pool::PoolPlan;
use crate::plan::pool::kubernetes::Scaler;
use crate::pool::kubernetes::Tenancy;
use crate::pool::kubernetes::admission::{autoscaler_of, deployment};
use crate::pool::kubernetes::pod::{condition, explanation};
use crate::pool::kubernetes::pods::Pods;
use crate::store::RunFolder;
use crate::sys::clock;

const RETRY: Duration = Duration::from_secs(1);
const SURVEY_PERIOD: Duration = Duration::from_secs(10);
const FOLDER_POLL: Duration = Duration::from_secs(1);
const RELEASE_RETRY: Duration = Duration::from_secs(30);
const RELEASE_TRIES: u32 = 120;

pub async fn run(folder: RunFolder) -> Result<()> {
    let run = Rc::new(LiveRun::open(folder, "pods")?);
    let PoolPlan::Kubernetes(plan) = &run.plan.pool else { bail!("the run has no kubernetes pool") };
    let tenancy = Tenancy::read(&run.folder)?.context("the run has nothing in a cluster")?;
    // Two commands may have found at once that nobody watches.
    let alone = std::fs::File::create(run.folder.file("pod-watch.turn"))?;
    if alone.try_lock().is_err() {
        return Ok(());
    }
    let lives = Lives::new(run.clone(), tenancy.pods.kubectl.clone())?;
    let is_over = async {
        while !run.has_ended() && run.folder.path().exists() && clock::now() < run.expires() {
            tokio::time::sleep(FOLDER_POLL).await;
        }
    };
    tokio::select! {
        () = is_over => {}
        () = follow(&tenancy.pods, &lives) => {}
        () = survey(&run, &tenancy.pods, &lives, &plan.contents.name, plan.contents.scaler) => {}
    }
    if run.has_ended() {
        return Ok(());
    }
    let at = clock::now();
    for _ in 0..RELEASE_TRIES {
        match tenancy.release(plan, &run.folder).await {
            Ok(left) if left.is_empty() && plan.attaches() => return Ok(()),
            Ok(left) if left.is_empty() => return lives.end_all(at, EndCause::Lifetime),
            Ok(left) => tracing::warn!("these are left: {}", left.join(", ")),
            Err(error) => tracing::warn!("{error:#}"),
        }
        tokio::time::sleep(RELEASE_RETRY).await;
    }
    bail!("the pool could not be ended")
}

/// Never returns. The API server ends every watch after a time.
async fn follow(pods: &Pods, lives: &Lives) {
    let watch = async || {
        let mut changes = pods.watch()?;
        while let Some(line) = changes.next_line().await? {
            pods.change(&line)?.map_or(Ok(()), |(pod, is_gone)| lives.see(pod, is_gone))?;
        }
        anyhow::Ok(())
    };
    loop {
        if let Err(error) = watch().await {
            tracing::warn!("{error:#}");
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// Never returns. Finds what a watch has missed, and what keeps the cluster from scaling.
async fn survey(run: &LiveRun, pods: &Pods, lives: &Lives, name: &str, scaler: Scaler) {
    let (mut told, mut has_warned) = (BTreeSet::new(), false);
    loop {
        let known = lives.living();
        match pods.all().await.and_then(|listed| lives.reconcile(known, listed)) {
            Err(error) if !std::mem::replace(&mut has_warned, true) => {
                _ = run.recorder.notice(&format!("for a time the pods could not be watched: {error:#}"));
            }
            _ => {}
        }
        tokio::time::sleep(SURVEY_PERIOD).await;
        if scaler == Scaler::Controller {
            continue;
        }
        // Neither is there for a ScaledJob.
        let deployment = deployment(&pods.kubectl, name).await.unwrap_or_default();
        let hpa = autoscaler_of(&pods.kubectl, name).await.ok().flatten().unwrap_or_default();
        let refusal = condition(&deployment, "ReplicaFailure", "True").filter(|_| told.insert("refusal"));
        let refusal = refusal.map(|state| Event::LaunchRefused { cause: explanation(state), shortage: true });
        let blindness = condition(&hpa, "ScalingActive", "False").filter(|state| state["reason"] != "ScalingDisabled");
        let blindness = blindness.filter(|_| told.insert("blindness"));
        let blindness =
            blindness.map(|state| Event::Notice(format!("the HPA could not scale: {}", explanation(state))));
        // A disk that is full shows in the driver's next record.
        refusal.into_iter().chain(blindness).for_each(|event| _ = run.recorder.record(event));
    }
}
