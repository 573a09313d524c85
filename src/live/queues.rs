//! Puts each kind of queue together from its broker and evidence, and gives those their settings.

use std::rc::Rc;

use anyhow::Result;

use super::run::LiveRun;
use super::users_workers;
use crate::evidence::{Evidence, Listening};
use crate::plan::brokers::{CommandPlan, RedisKind, RedisPlan, SqsPlan};
use crate::plan::framework::Framework;
use crate::plan::hpc::BatchPlan;
use crate::plan::queue::{BrokerPlan, QueuePlan};
use crate::queue::amqp::{
    self, AmqpBroker, AmqpEvidence, AmqpWire, Consumers, Endpoint, Tenant, UsersBroker, read_authorities,
};
use crate::queue::command::CommandBroker;
use crate::queue::embedded::EmbeddedQueue;
use crate::queue::hpc::{self, Kind, NodeSupply};
use crate::queue::http::HttpBroker;
use crate::queue::redis::{self, RedisBroker, RedisWire};
use crate::queue::sqs::{self, SqsBroker};
use crate::queue::{Queue, Sender, WorkSource};
use crate::store::document;
use crate::sys::remote::Shell;
use crate::sys::secret::SecretUrl;

/// Connects to nothing yet, so that a run whose queue is unreachable can still be torn down.
pub fn open(run: &LiveRun, is_driver: bool) -> Result<Queue> {
    Ok(match &run.plan.queue {
        QueuePlan::Embedded(plan) => {
            let (dir, lease) = (run.folder.file("queue"), plan.lease);
            let queue = EmbeddedQueue::new(dir.clone(), lease);
            Queue::new(queue.clone(), Box::new(queue), WorkSource::Embedded { dir, lease })
        }
        QueuePlan::Amqp(plan) if run.plan.framework().is_some() => {
            let (tenant, endpoint) = tenant(run, plan, &plan.url, default_name(run))?;
            let directions = users_workers::directions(run, Some(endpoint.url.clone()), Some(endpoint.queue.clone()));
            let evidence = users_workers::evidence(run, AmqpWire::new(&endpoint), is_driver);
            Queue::new(UsersBroker::new(tenant), evidence, WorkSource::Users(directions))
        }
        QueuePlan::Amqp(plan) => {
            let (broker, evidence, source) = on_broker(run, plan, &plan.url, default_name(run))?;
            Queue::new(broker, evidence, source)
        }
        QueuePlan::Http(plan) => {
            let name = format!("{}-jobs", run.folder.launch_name());
            let (broker, evidence, source) = on_broker(run, plan, &plan.broker_url, name)?;
            Queue::new(HttpBroker::new(plan.url.clone(), broker)?, evidence, source)
        }
        QueuePlan::Redis(plan) => on_redis(run, plan, is_driver),
        QueuePlan::Sqs(plan) => on_sqs(run, plan),
        QueuePlan::Command(plan) => through_command(run, plan),
        QueuePlan::Slurm(plan) => on_cluster(run, Kind::Slurm, plan),
        QueuePlan::Torque(plan) => on_cluster(run, Kind::Torque, plan),
    })
}

/// For a plan that names no queue.
fn default_name(run: &LiveRun) -> String {
    // Not the folder's name, which may have changed since. The id keeps apart runs of one name on a shared broker.
    let (name, id) = (run.folder.launch_name(), &run.folder.manifest.id);
    match (run.plan.framework(), &run.plan.queue) {
        (Some(Framework::Celery), _) => "celery".to_owned(),
        // SQS takes no dots, and 80 characters.
        (_, QueuePlan::Sqs(_)) => format!("{:.60}-{id}-jobs", name.as_str().replace('.', "-")),
        _ => format!("{name}-{id}-jobs"),
    }
}

fn sender(run: &LiveRun) -> Sender {
    Sender::new(run.recorder.clone(), users_workers::format(run), run.plan.queue.capabilities().is_shared)
}

fn tenant(
    run: &LiveRun,
    plan: &BrokerPlan,
    url: &Option<SecretUrl>,
    default_name: String,
) -> Result<(Rc<Tenant>, Endpoint)> {
    // The run keeps a copy, so that it can be torn down after the file has moved.
    let kept = run.folder.file("ca.pem");
    if let Some(path) = plan.ca_file.as_ref().filter(|_| !kept.exists()) {
        document::write_bytes(&kept, read_authorities(&run.resolve(path))?.as_bytes())?;
    }
    let url = url.as_ref().or(run.launch_env.amqp_url.as_ref()).cloned();
    let endpoint = Endpoint {
        url: url.unwrap_or_else(|| amqp::DEFAULT_URL.to_owned().into()),
        authorities: plan.ca_file.as_ref().map(|_| read_authorities(&kept)).transpose()?,
        heartbeat: plan.heartbeat(),
        via: None,
        queue: plan.name.clone().unwrap_or(default_name),
    };
    let settings = amqp::Settings {
        consumers: match run.plan.framework() {
            None => Consumers::Epumgmt,
            Some(_) => {
                Consumers::Users { are_outside: !run.plan.pool.capabilities().owns_workers, is_shared: plan.shared }
            }
        },
        endpoint: endpoint.clone(),
        kind: plan.kind,
        delivery: plan.delivery(),
        format: users_workers::format(run),
        speed: run.speed(),
        owner: run.launch_env.owner.clone(),
        expires: run.expires(),
    };
    Ok((Rc::new(Tenant::new(settings, run.recorder.clone())), endpoint))
}

/// For epumgmt's own workers.
fn on_broker(
    run: &LiveRun,
    plan: &BrokerPlan,
    url: &Option<SecretUrl>,
    default_name: String,
) -> Result<(AmqpBroker, Box<dyn Evidence>, WorkSource)> {
    let (tenant, endpoint) = tenant(run, plan, url, default_name)?;
    let source = WorkSource::AmqpRun { broker: endpoint, run: run.folder.manifest.id.clone() };
    let listening = Listening {
        silence: run.silence_of_the_dead(),
        drops_the_silent: run.has_outside_workers(),
        goes_by_name: run.has_outside_workers() && run.plan.pool.capabilities().sees_workers,
        reads_clocks: !run.plan.pool.capabilities().can_log_in,
    };
    Ok((AmqpBroker::new(tenant.clone()), Box::new(AmqpEvidence::new(tenant, listening)), source))
}

fn on_redis(run: &LiveRun, plan: &RedisPlan, is_driver: bool) -> Queue {
    let framework = run.plan.framework();
    let own_group = (framework.is_none() && plan.kind == RedisKind::Stream).then(|| redis::OWN_GROUP.to_owned());
    let place = redis::Place {
        url: plan.url.clone().unwrap_or_else(|| redis::DEFAULT_URL.to_owned().into()),
        name: plan.name.clone().unwrap_or_else(|| default_name(run)),
        kind: plan.kind,
        group: plan.group.clone().or(own_group),
        field: plan.field.clone().unwrap_or_else(|| redis::DEFAULT_FIELD.to_owned()),
        lease: run.plan.visibility_timeout(),
    };
    let source = match framework {
        None => WorkSource::Redis { place: place.clone(), run: run.folder.manifest.id.clone() },
        Some(_) => WorkSource::Users(users_workers::directions(run, Some(place.url.clone()), Some(place.name.clone()))),
    };
    let evidence = users_workers::evidence(run, RedisWire::new(&place.url), is_driver);
    let consumers = redis::Consumers {
        are_celery: framework == Some(Framework::Celery),
        are_the_runs: run.plan.pool.capabilities().owns_workers,
    };
    let broker = RedisBroker::new(place, sender(run), consumers, run.launch_env.owner.clone(), run.expires());
    Queue::new(broker, evidence, source)
}

fn on_sqs(run: &LiveRun, plan: &SqsPlan) -> Queue {
    let mut place = sqs::Place {
        name: plan.name.clone().unwrap_or_else(|| default_name(run)),
        endpoint: None,
        account: None,
        region: plan.region.clone(),
        profile: plan.profile.clone(),
        visibility_timeout: run.plan.visibility_timeout(),
    };
    if let Some(url) = &plan.url {
        place = place.at(url.expose());
    }
    let source = match run.plan.framework() {
        None => WorkSource::Sqs { place: place.clone(), run: run.folder.manifest.id.clone() },
        Some(_) => WorkSource::Users(users_workers::directions_to_sqs(run, &place)),
    };
    Queue::new(SqsBroker::new(place, sender(run)), users_workers::logged(run), source)
}

fn through_command(run: &LiveRun, plan: &CommandPlan) -> Queue {
    let directions = users_workers::directions(run, plan.url.clone(), plan.name.clone());
    let (command, working_dir) = (plan.command.clone().unwrap_or_default(), run.launch_env.working_dir.clone());
    let broker = CommandBroker::new(command, working_dir, directions.clone(), run.mark(), sender(run));
    Queue::new(broker, users_workers::logged(run), WorkSource::Users(directions))
}

fn on_cluster(run: &LiveRun, kind: Kind, plan: &BatchPlan) -> Queue {
    let (broker, evidence) = hpc::open(cluster_settings(run, kind, plan), run.recorder.clone());
    let source = WorkSource::Batch(broker.node_agent());
    Queue::new(broker, Box::new(evidence), source)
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
