//! Puts each kind of queue together from its broker and evidence, and gives those their settings.

use std::rc::Rc;

use anyhow::Result;

use super::run::LiveRun;
use crate::evidence::Listening;
use crate::plan::hpc::BatchPlan;
use crate::plan::queue::{BrokerPlan, QueuePlan};
use crate::queue::amqp::{self, AmqpBroker, AmqpEvidence, Endpoint, Tenant, read_authorities};
use crate::queue::embedded::EmbeddedQueue;
use crate::queue::hpc::{self, Kind, NodeSupply};
use crate::queue::http::HttpBroker;
use crate::queue::{MessageFormat, Queue, WorkSource};
use crate::store::document;
use crate::sys::remote::Shell;
use crate::sys::secret::SecretUrl;

/// Connects to nothing yet, so that a run whose queue is unreachable can still be torn down.
pub fn open(run: &LiveRun) -> Result<Queue> {
    // Not the folder's name, which may have changed since the queue was made.
    let (name, id) = (run.folder.launch_name(), &run.folder.manifest.id);
    Ok(match &run.plan.queue {
        QueuePlan::Embedded(plan) => {
            let (dir, lease) = (run.folder.file("queue"), plan.lease);
            let queue = EmbeddedQueue::new(dir.clone(), lease);
            Queue::new(queue.clone(), queue, WorkSource::Embedded { dir, lease })
        }
        QueuePlan::Amqp(plan) => {
            // The id keeps apart runs of the same name on a shared broker.
            let (broker, evidence, source) = on_broker(run, plan, &plan.url, format!("{name}-{id}-jobs"))?;
            Queue::new(broker, evidence, source)
        }
        QueuePlan::Http(plan) => {
            let (broker, evidence, source) = on_broker(run, plan, &plan.broker_url, format!("{name}-jobs"))?;
            Queue::new(HttpBroker::new(plan.url.clone(), broker)?, evidence, source)
        }
        QueuePlan::Slurm(plan) => on_cluster(run, Kind::Slurm, plan),
        QueuePlan::Torque(plan) => on_cluster(run, Kind::Torque, plan),
    })
}

/// `default_name` is for a plan that names no queue.
fn on_broker(
    run: &LiveRun,
    plan: &BrokerPlan,
    url: &Option<SecretUrl>,
    default_name: String,
) -> Result<(AmqpBroker, AmqpEvidence, WorkSource)> {
    // The run keeps a copy, so that it can be torn down after the file has moved.
    let kept = run.folder.file("ca.pem");
    if let Some(path) = plan.ca_file.as_ref().filter(|_| !kept.exists()) {
        document::write_bytes(&kept, read_authorities(&run.resolve(path))?.as_bytes())?;
    }
    let url = url.as_ref().or(run.launch_env.amqp_url.as_ref()).cloned();
    let endpoint = Endpoint {
        url: url.unwrap_or_else(|| amqp::DEFAULT_URL.to_owned().into()),
        authorities: plan.ca_file.as_ref().map(|_| read_authorities(&kept)).transpose()?,
        heartbeat: plan.heartbeat,
        queue: plan.name.clone().unwrap_or(default_name),
    };
    let source = WorkSource::AmqpRun { broker: endpoint.clone(), run: run.folder.manifest.id.clone() };
    let settings = amqp::Settings {
        endpoint,
        kind: plan.kind,
        delivery: plan.delivery(),
        format: MessageFormat::Epumgmt,
        speed: run.speed(),
        owner: run.launch_env.owner.clone(),
        expires: run.expires(),
    };
    let listening = Listening {
        silence: run.silence_of_the_dead(),
        drops_the_silent: run.has_outside_workers(),
        reads_clocks: !run.plan.pool.capabilities().can_log_in,
    };
    let tenant = Rc::new(Tenant::new(settings, run.recorder.clone()));
    Ok((AmqpBroker::new(tenant.clone()), AmqpEvidence::new(tenant, listening), source))
}

fn on_cluster(run: &LiveRun, kind: Kind, plan: &BatchPlan) -> Queue {
    let (broker, evidence) = hpc::open(cluster_settings(run, kind, plan), run.recorder.clone());
    let source = WorkSource::Batch(broker.node_agent());
    Queue::new(broker, evidence, source)
}

pub fn cluster_settings(run: &LiveRun, kind: Kind, plan: &BatchPlan) -> hpc::Settings {
    let reach = |host: &String| run.access().reach_host(&plan.ssh.clone().unwrap_or_default(), host, "head").shell;
    let pool = run.plan.pool.capabilities();
    let nodes = match (pool.owns_workers, pool.is_on_this_machine) {
        (false, _) => NodeSupply::Existing,
        (true, true) => NodeSupply::ThisMachine { workers: run.plan.controller.policy.initial_size() },
        (true, false) => NodeSupply::Machines { are_shared: pool.shares_machines },
    };
    hpc::Settings {
        kind,
        plan: plan.clone(),
        head: plan.host.as_ref().map_or(Shell::Local, reach),
        nodes,
        command: run.plan.job.command.clone(),
        launched: run.launched(),
        speed: run.speed(),
    }
}
