//! Scales a Deployment for one of our policies. Every pod that we remove lowers its size, so that it is the policy
//! that replaces a dead worker, as in any other pool.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::admission::deployment;
use super::pod::{Pod, condition, explanation};
use super::pods::Pods;
use crate::engine::model::WorkerId;

/// In which a ReplicaSet follows its Deployment's size.
const PATIENCE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(50);
const RESIZE_TRIES: u32 = 5;
const FIRST_TO_GO: &str = "controller.kubernetes.io/pod-deletion-cost=-2147483647";

pub struct Replicas<'a> {
    pub pods: &'a Pods,
    pub deployment: &'a str,
}

impl Replicas<'_> {
    /// Returns the new pods, and why there are fewer than `count`.
    pub async fn grow(&self, count: u32) -> Result<(Vec<Pod>, Option<String>)> {
        let before = self.pods.all().await?;
        self.resize(count.into()).await?;
        let is_new = |pod: &Pod| before.iter().all(|old| old.id != pod.id);
        let mut new =
            self.await_staying(|pods| pods.iter().filter(|pod| is_new(pod)).count() >= count as usize).await?;
        new.retain(is_new);
        let missing @ 1.. = i64::from(count) - new.len() as i64 else { return Ok((new, None)) };
        let deployment = deployment(&self.pods.kubectl, self.deployment).await?;
        self.resize(-missing).await?;
        let cause = condition(&deployment, "ReplicaFailure", "True").map(explanation);
        Ok((new, Some(cause.unwrap_or_else(|| "the Deployment made no pod".to_owned()))))
    }

    /// Has the ReplicaSet delete these pods. If others are not ready, it takes those instead.
    pub async fn shrink(&self, victims: &[WorkerId]) -> Result<()> {
        let before = self.await_staying(|_| true).await?;
        let names: Vec<&str> =
            before.iter().filter(|pod| victims.contains(&pod.id)).map(|pod| pod.id.as_str()).collect();
        if names.is_empty() {
            return Ok(());
        }
        self.pods.kubectl.run(&[&["annotate", "--overwrite", "pods"], &names[..], &[FIRST_TO_GO]].concat()).await?;
        self.resize(-(names.len() as i64)).await?;
        let gone = |pods: &[Pod]| before.iter().filter(|old| pods.iter().all(|pod| pod.id != old.id)).count();
        self.await_staying(|pods| gone(pods) >= names.len()).await.map(drop)
    }

    /// The pods that have not been told to go, once they are as wanted or the time is up.
    async fn await_staying(&self, is_wanted: impl Fn(&[Pod]) -> bool) -> Result<Vec<Pod>> {
        let limit = Instant::now() + PATIENCE;
        loop {
            let mut pods = self.pods.living().await?;
            pods.retain(|pod| pod.deleted.is_none());
            if is_wanted(&pods) || Instant::now() > limit {
                return Ok(pods);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// The driver and the controller may both be at it.
    async fn resize(&self, change: i64) -> Result<()> {
        let (kubectl, name, mut tries) = (&self.pods.kubectl, format!("deployment.apps/{}", self.deployment), 0);
        let size =
            async || anyhow::Ok(deployment(kubectl, self.deployment).await?["spec"]["replicas"].as_i64().unwrap_or(0));
        loop {
            let before = size().await?;
            let (from, to) =
                (format!("--current-replicas={before}"), format!("--replicas={}", (before + change).max(0)));
            tries += 1;
            match kubectl.run(&["scale", &name, &from, &to]).await {
                Err(error) if tries < RESIZE_TRIES && is_conflict(&error) => {}
                outcome => return outcome.map(drop),
            }
        }
    }
}

fn is_conflict(error: &anyhow::Error) -> bool {
    ["Expected replicas to be", "the object has been modified"].iter().any(|words| error.to_string().contains(words))
}
