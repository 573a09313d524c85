//! Refuses a run that would disturb what is in the namespace, before it has changed anything there.

use anyhow::Result;
use serde_json::Value;

use super::kubectl::{Kubectl, objects};
use super::objects::{BORROWED_BY, RUN_NAME, as_list, describe};
use crate::plan::pool::kubernetes::{KubernetesPlan, Scaler, workers_container};
use crate::sys::exit::Exit;

const AUTOSCALERS: &str = "horizontalpodautoscalers.v2.autoscaling";

/// The HPA of this Deployment. KEDA too makes one.
pub async fn autoscaler_of(kubectl: &Kubectl, deployment: &str) -> Result<Option<Value>> {
    let scales = |target: &Value| target["kind"] == "Deployment" && target["name"] == deployment;
    Ok(kubectl.get(&[AUTOSCALERS]).await?.into_iter().find(|hpa| scales(&hpa["spec"]["scaleTargetRef"])))
}

pub async fn deployment(kubectl: &Kubectl, name: &str) -> Result<Value> {
    Ok(kubectl.get(&["deployment.apps", name]).await?.pop().unwrap_or_default())
}

/// `stamped` are the objects that the run would make. Returns the autoscaler that is there already.
pub async fn admit(kubectl: &Kubectl, plan: &KubernetesPlan, stamped: &[Value]) -> Result<Option<Value>> {
    let (contents, refuse) = (&plan.contents, |cause: String| Err(Exit::Environment.because(cause)));
    let (name, autoscaler) = (&contents.name, autoscaler_of(kubectl, &contents.name).await?);
    if plan.attaches() {
        let deployment = deployment(kubectl, name).await?;
        let label = |key: &str| deployment["metadata"]["labels"][key].as_str();
        if let Some(id) = label(BORROWED_BY) {
            let run = label(RUN_NAME).unwrap_or_default();
            return refuse(format!(
                "Deployment `{name}` in {kubectl} is in use by run `{run}` ({id}); end that with killrun"
            ));
        }
        if workers_container(&deployment["spec"]["template"], plan.container.as_deref()).is_none() {
            return refuse(format!(
                "the pods of Deployment `{name}` have no such container; name one of theirs as pool.container"
            ));
        }
    }
    let keeps_its_autoscaler = plan.attaches() && autoscaler.is_some();
    if !stamped.is_empty() && !keeps_its_autoscaler {
        try_creating(kubectl, stamped).await?;
    }
    let Some(other) = autoscaler.as_ref().map(describe) else { return Ok(None) };
    let fix = match contents.scaler {
        _ if !plan.attaches() => "choose another namespace",
        Scaler::Controller => "write `policy: {type: external}` to test that one, or use a copy with pool.manifest",
        Scaler::Described if contents.is_changed => {
            "the plan's changes would not reach it, so use a copy with pool.manifest"
        }
        Scaler::Described | Scaler::Unknown => return Ok(autoscaler),
    };
    refuse(format!("{other} in {kubectl} already scales a Deployment `{name}`; {fix}"))
}

async fn try_creating(kubectl: &Kubectl, stamped: &[Value]) -> Result<()> {
    let tried = kubectl.feed(&["create", "--dry-run=server", "--output=json", "--filename=-"], &as_list(stamped)).await;
    let advise = |error: anyhow::Error| {
        let advice = match error.to_string() {
            text if text.contains("(AlreadyExists)") => {
                "A run changes no object that exists. Choose another namespace, or attach with pool.deployment."
            }
            text if text.contains("no matches for kind \"Scaled") => {
                "The cluster has no KEDA. The `keda` policy scales the pool by a model of it."
            }
            _ => return error,
        };
        Exit::Environment.because(format!("{error}\n{advice}"))
    };
    match objects(&tried.map_err(advise)?)?.iter().find(|object| object["metadata"]["namespace"].is_null()) {
        Some(object) => Err(Exit::Usage.because(format!(
            "{} belongs to the whole cluster, and a run stays in its namespace; make it yourself, and take it out of the \
             manifest",
            describe(object)
        ))),
        None => Ok(()),
    }
}
