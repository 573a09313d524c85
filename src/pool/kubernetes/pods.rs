//! Finds a run's workers among the pods of its namespace.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::kubectl::{Kubectl, Stream};
use super::pod::Pod;
use crate::engine::model::sorting::SharedSort;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pods {
    pub kubectl: Kubectl,
    selector: String,
    /// Others' pods may match the selector of a Deployment that exists, so theirs must descend from it too.
    deployment: Option<String>,
    container: Option<String>,
}

impl Pods {
    pub fn labelled(kubectl: Kubectl, selector: String, container: Option<String>) -> Self {
        Self { kubectl, selector, deployment: None, container }
    }

    pub fn of_deployment(kubectl: Kubectl, deployment: &Value, container: Option<String>) -> Self {
        let name = deployment["metadata"]["name"].as_str().map(str::to_owned);
        Self { kubectl, selector: selector(&deployment["spec"]["selector"]), deployment: name, container }
    }

    fn read(&self, pod: &Value) -> Option<Pod> {
        let meta = &pod["metadata"];
        let descends = |deployment: &String| {
            let replica_set =
                format!("{deployment}-{}", meta["labels"]["pod-template-hash"].as_str().unwrap_or_default());
            meta["ownerReferences"].as_array().into_iter().flatten().any(|owner| owner["name"] == replica_set)
        };
        Pod::read(pod, self.container.as_deref()).filter(|_| self.deployment.as_ref().is_none_or(descends))
    }

    /// Oldest first, with those that have ended and are still listed.
    pub async fn all(&self) -> Result<Vec<Pod>> {
        let listed = self.kubectl.get(&["pods", "--selector", &self.selector]).await?;
        let mut pods: Vec<Pod> = listed.iter().filter_map(|pod| self.read(pod)).collect();
        pods.shared_sort_by_key(|pod| pod.created);
        Ok(pods)
    }

    pub async fn living(&self) -> Result<Vec<Pod>> {
        Ok(self.all().await?.into_iter().filter(|pod| pod.ended.is_none()).collect())
    }

    /// Yields a line for `change` for each pod that there is, and then for each change.
    pub fn watch(&self) -> Result<Stream> {
        self.kubectl.stream(&[
            "get",
            "pods",
            "--selector",
            &self.selector,
            "--watch",
            "--output-watch-events",
            "--output=json",
        ])
    }

    /// The pod, and whether it is gone.
    pub fn change(&self, line: &[u8]) -> Result<Option<(Pod, bool)>> {
        let event: Value = serde_json::from_slice(line).context("kubectl printed something other than an event")?;
        Ok(self.read(&event["object"]).map(|pod| (pod, event["type"] == "DELETED")))
    }
}

fn selector(written: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let labels = written["matchLabels"].as_object().into_iter().flatten();
    let expression = |term: &Value| {
        let (key, values) =
            (text(&term["key"]), Vec::from_iter(term["values"].as_array().into_iter().flatten().map(text)));
        match term["operator"].as_str() {
            Some("In") => format!("{key} in ({})", values.join(",")),
            Some("NotIn") => format!("{key} notin ({})", values.join(",")),
            Some("DoesNotExist") => format!("!{key}"),
            _ => key,
        }
    };
    let expressions = written["matchExpressions"].as_array().into_iter().flatten().map(expression);
    Vec::from_iter(labels.map(|(key, value)| format!("{key}={}", text(value))).chain(expressions)).join(",")
}
