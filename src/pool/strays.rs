//! Finds and ends what runs have on EC2, on hosts and in Kubernetes, without their folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::access::{in_parallel, plain_name, visitor};
use super::ec2::model::{OWNER_TAG, RUN_ID_TAG, RUN_TAG, Resource};
use super::ec2::{Api, LaunchIntents, Scope, sweep};
use super::kubernetes::kubectl::Kubectl;
use super::kubernetes::traces::{Trace, Traces};
use crate::engine::model::sorting::SharedSort;
use crate::plan::Plan;
use crate::plan::pool::PoolPlan;
use crate::sys::detached::mark::Mark;
use crate::sys::remote::Agent;

/// Lets a launch that a dying controller had under way show in EC2's lists.
const SECOND_LOOK: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Stray {
    pub run: String,
    pub run_id: String,
    pub owner: Option<String>,
    /// `instance`, `volume`, `folder`, `object` or `process`.
    pub kind: &'static str,
    pub id: String,
    pub state: String,
    /// A region, a host or a namespace.
    pub place: String,
}

#[derive(Clone, Debug)]
pub enum Place {
    Host(Agent),
    Region { name: String, profile: Option<String> },
    Namespace(Traces),
}

impl Place {
    /// Where runs of this plan keep things. The services' hosts come first, as a controller may be there.
    pub fn all_of(plan: &Plan, working_dir: &Path) -> Vec<Self> {
        let (ssh, mut places) = (plan.pool.kind().access().0, Vec::new());
        for (name, service) in plan.services.iter().flatten() {
            let visit = |host| visitor(service.ssh.as_ref().unwrap_or(&ssh), working_dir, host, &service_key(name));
            places.extend(service.host.as_deref().map(visit).map(Self::Host));
        }
        match &plan.pool {
            PoolPlan::Hosts(pool) => places.extend(
                pool.seats()
                    .into_iter()
                    .map(|(host, _)| Self::Host(visitor(&ssh, working_dir, host, &plain_name(host)))),
            ),
            PoolPlan::Ec2(pool) => {
                places.push(Self::Region { name: pool.region.clone(), profile: pool.profile.clone() })
            }
            PoolPlan::Kubernetes(pool) => {
                places.push(Self::Namespace(Traces::new(Kubectl::new(pool, working_dir), pool)))
            }
            PoolPlan::Local(_) | PoolPlan::External(_) => {}
        }
        places
    }

    /// Equal for two values that mean the same place.
    pub fn identity(&self) -> (String, Option<String>) {
        match self {
            Self::Host(agent) => (agent.shell.to_string(), Some(agent.base.clone())),
            Self::Region { name, profile } => (name.clone(), profile.clone()),
            Self::Namespace(traces) => {
                (format!("{}/{}", traces.kubectl.context, traces.kubectl.namespace), Some(traces.kinds()))
            }
        }
    }

    async fn strays(&self) -> Result<Vec<Stray>> {
        let place = self.identity().0;
        match self {
            Self::Host(agent) => Ok((agent.tenants().await?.into_iter())
                .map(|tenant| Stray {
                    id: PathBuf::from(&agent.base).join(&tenant.run_id).display().to_string(),
                    run: tenant.name,
                    run_id: tenant.run_id,
                    owner: Some(tenant.owner),
                    kind: "folder",
                    state: format!("{} running", tenant.processes),
                    place: place.clone(),
                })
                .collect()),
            Self::Region { name, profile } => {
                let api = Api::connect(name, profile.as_deref()).await?;
                let stray = |kind, resource: Resource| {
                    Some(Stray {
                        run: resource.tag(RUN_TAG).unwrap_or_default().to_owned(),
                        run_id: resource.tag(RUN_ID_TAG).filter(|_| !resource.is_gone())?.to_owned(),
                        owner: resource.tag(OWNER_TAG).map(str::to_owned),
                        kind,
                        id: resource.id,
                        state: resource.state,
                        place: place.clone(),
                    })
                };
                let (instances, volumes) =
                    (api.instances(RUN_ID_TAG, None).await?, api.volumes(RUN_ID_TAG, None).await?);
                // One that is attached goes with its instance.
                let loose = volumes.into_iter().filter(|volume| volume.state != "in-use");
                let instances = instances.into_iter().filter_map(|instance| stray("instance", instance));
                Ok(instances.chain(loose.filter_map(|volume| stray("volume", volume))).collect())
            }
            Self::Namespace(traces) => Ok((traces.all().await?.into_iter())
                .map(|Trace { run, run_id, object, is_borrowed }| Stray {
                    run,
                    run_id,
                    owner: None,
                    kind: "object",
                    id: object,
                    state: if is_borrowed { "borrowed" } else { "made by the run" }.to_owned(),
                    place: place.clone(),
                })
                .collect()),
        }
    }

    /// Returns what is left.
    async fn clear(&self, run_id: &str) -> Result<Vec<String>> {
        match self {
            Self::Host(agent) => {
                let released = Agent { run_id: run_id.to_owned(), ..agent.clone() }.release().await;
                Ok(released
                    .err()
                    .map(|error| format!("any processes on {} ({error:#})", agent.shell))
                    .into_iter()
                    .collect())
            }
            Self::Region { name, profile } => {
                let (api, intents) = (Api::connect(name, profile.as_deref()).await?, LaunchIntents::default());
                sweep(&api, &intents, run_id, Scope::Everything).await?;
                tokio::time::sleep(SECOND_LOOK).await;
                sweep(&api, &intents, run_id, Scope::Everything).await
            }
            Self::Namespace(traces) => traces.clear(run_id).await,
        }
    }
}

/// The name of the folder that a service's machine keeps its runs in.
pub fn service_key(service: &str) -> String {
    format!("service_{service}")
}

/// What every run has in these places, and why any could not be asked.
pub async fn find(places: &[Place]) -> (Vec<Stray>, Vec<String>) {
    let (mut strays, mut errors) = (Vec::new(), Vec::new());
    for found in in_parallel(places.iter().map(Place::strays)).await {
        found.map(|found| strays.extend(found)).unwrap_or_else(|error| errors.push(format!("{error:#}")));
    }
    strays.shared_sort();
    strays.dedup();
    (strays, errors)
}

/// What services have left here, for runs that are given by their ids and names.
pub fn on_this_machine(runs: &BTreeMap<String, String>) -> Vec<Stray> {
    let mut strays = Vec::new();
    for (run_id, name) in runs {
        strays.extend(Mark::of_run(run_id).bearers().into_iter().map(|process| Stray {
            run: name.clone(),
            run_id: run_id.clone(),
            owner: None,
            kind: "process",
            id: process.pid.as_raw_pid().to_string(),
            state: "running".to_owned(),
            place: "this machine".to_owned(),
        }));
    }
    strays
}

/// Ends all that the run has in these places, and returns what is left.
pub async fn clear(places: &[Place], run_id: &str) -> Result<Vec<String>> {
    let is_service = |place: &&Place| matches!(place, Place::Host(agent) if agent.base.contains(&service_key("")));
    let (services, pool): (Vec<&Place>, Vec<&Place>) = places.iter().partition(is_service);
    let mut left = Vec::new();
    for group in [services, pool] {
        left.extend(in_parallel(group.into_iter().map(|place| place.clear(run_id))).await);
    }
    Ok(left.into_iter().collect::<Result<Vec<_>>>()?.concat())
}
