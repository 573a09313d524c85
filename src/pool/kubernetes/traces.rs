//! Finds and removes what runs have in a namespace, by their labels alone.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use super::kubectl::Kubectl;
use super::objects::{BORROWED_BY, FOUND_SIZE, MADE_BY, RUN_NAME, describe, kinds};
use crate::plan::pool::kubernetes::KubernetesPlan;

const PATIENCE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(300);

#[derive(Clone, Debug)]
pub struct Traces {
    pub kubectl: Kubectl,
    kinds: BTreeSet<String>,
}

pub struct Trace {
    pub run: String,
    pub run_id: String,
    pub object: String,
    pub is_borrowed: bool,
}

impl Traces {
    pub fn new(kubectl: Kubectl, plan: &KubernetesPlan) -> Self {
        Self { kubectl, kinds: kinds(plan) }
    }

    /// For a run that made nothing, whose kinds the cluster may not even know.
    pub fn only_borrowed(self) -> Self {
        Self { kinds: BTreeSet::from(["pod".to_owned()]), ..self }
    }

    pub fn kinds(&self) -> String {
        Vec::from_iter(self.kinds.iter().cloned()).join(",")
    }

    pub async fn made_by(&self, run_id: &str) -> Result<Vec<Value>> {
        self.kubectl.get(&[&self.kinds(), "--selector", &format!("{MADE_BY}={run_id}")]).await
    }

    /// Of every run. Pods and the like go with the objects that made them.
    pub async fn all(&self) -> Result<Vec<Trace>> {
        let made = self.kubectl.get(&[&self.kinds(), "--selector", &format!("{MADE_BY},{RUN_NAME}")]).await?;
        let borrowed = self.kubectl.get(&["deployment.apps", "--selector", BORROWED_BY]).await?;
        let trace = |object: &Value| {
            let label = |key: &str| object["metadata"]["labels"][key].as_str().map(str::to_owned);
            let (run, is_borrowed) = (label(RUN_NAME)?, label(BORROWED_BY).is_some());
            Some(Trace { run, run_id: label(BORROWED_BY).or(label(MADE_BY))?, object: describe(object), is_borrowed })
        };
        Ok(made.iter().chain(&borrowed).filter_map(trace).collect())
    }

    /// Returns what is left. An error means that nothing is proven.
    pub async fn clear(&self, run_id: &str) -> Result<Vec<String>> {
        // First, as it may include the autoscaler of a borrowed Deployment.
        let mut left = self.delete(run_id).await?;
        for deployment in
            self.kubectl.get(&["deployment.apps", "--selector", &format!("{BORROWED_BY}={run_id}")]).await?
        {
            let failure = self.give_back(&deployment).await.err();
            left.extend(failure.map(|error| format!("the changes to {} ({error:#})", describe(&deployment))));
        }
        Ok(left)
    }

    async fn delete(&self, run_id: &str) -> Result<Vec<String>> {
        let (selector, limit) = (format!("--selector={MADE_BY}={run_id}"), Instant::now() + PATIENCE);
        let (mut left, kinds) = (self.made_by(run_id).await?, self.kinds());
        while !left.is_empty() {
            // A pod's own grace period may be hours, and the run's jobs matter no more.
            let failure =
                self.kubectl.run(&["delete", &kinds, &selector, "--grace-period=1", "--wait=false"]).await.err();
            tokio::time::sleep(POLL).await;
            left = self.made_by(run_id).await?;
            let cause = failure.map(|error| format!(" ({error:#})")).unwrap_or_default();
            if Instant::now() > limit || cause.contains("(Forbidden)") {
                return Ok(left
                    .iter()
                    .map(|object| format!("{} in {}{cause}", describe(object), self.kubectl))
                    .collect());
            }
        }
        Ok(Vec::new())
    }

    async fn give_back(&self, deployment: &Value) -> Result<()> {
        let (meta, size) = (&deployment["metadata"], deployment["spec"]["replicas"].to_string());
        let name = format!("deployment.apps/{}", meta["name"].as_str().unwrap_or_default());
        if let Some(found) = meta["labels"][FOUND_SIZE].as_str().filter(|&found| found != size) {
            self.kubectl.run(&["scale", &name, &format!("--replicas={found}")]).await?;
        }
        let [borrower, found, run] = [BORROWED_BY, FOUND_SIZE, RUN_NAME].map(|label| format!("{label}-"));
        self.kubectl.run(&["label", &name, &borrower, &found, &run]).await.map(drop)
    }
}
