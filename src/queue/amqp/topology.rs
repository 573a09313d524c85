//! Admits a run to its queues on the broker, makes those that are missing, and keeps a record of both.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use lapin::options::QueueDeclareOptions;
use lapin::types::AMQPValue;
use serde::{Deserialize, Serialize};

use super::claim;
use super::endpoint::{Link, of_type};
use super::tenant::{Consumers, Tenant};
use crate::engine::model::wording::counted;
use crate::plan::queue::BrokerQueueKind;
use crate::store::document;
use crate::sys::clock;
use crate::sys::exit::Exit;

const TENANCY_FILE: &str = "broker.json";
/// How long workers are given to let go of a queue that a run left open.
const LETTING_GO: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Nothing on the broker is the run's.
    Outside,
    /// It may hold the claim, and has touched nothing else.
    Claiming,
    #[default]
    Admitted,
}

/// What a run has on the broker. Each change there is written here first.
#[derive(Serialize, Deserialize)]
pub struct Tenancy {
    #[serde(default)]
    pub stage: Stage,
    /// Those that it made. One that existed already stays its owner's.
    pub queues: BTreeSet<String>,
    /// The type that they were declared with, if any.
    pub kind: Option<BrokerQueueKind>,
}

impl Tenancy {
    pub fn read(run: &Tenant) -> Result<Self> {
        if let Some(tenancy) = document::read(&run.recorder.folder.file(TENANCY_FILE))? {
            return Ok(tenancy);
        }
        let stage = if run.recorder.folder.replays()?.is_empty() { Stage::Outside } else { Stage::Admitted };
        Ok(Self { stage, queues: BTreeSet::new(), kind: None })
    }

    pub fn store(&self, run: &Tenant) -> Result<()> {
        document::write(&run.recorder.folder.file(TENANCY_FILE), self)
    }

    pub async fn holds_claim(&self, run: &Tenant, link: &Link) -> Result<bool> {
        Ok(match self.stage {
            Stage::Outside => false,
            // It is not there if the user was not permitted to make it.
            Stage::Claiming => {
                link.look_up(&link.broker.claim_queue()).await?.is_some() && claim::take(run, link).await?
            }
            Stage::Admitted => claim::take(run, link).await?,
        })
    }

    pub fn enter(&mut self, run: &Tenant, stage: Stage) -> Result<()> {
        self.stage = stage;
        self.store(run)
    }
}

/// Refuses queues that anyone else uses. Until this is done, no worker consumes from them.
pub async fn admit(run: &Tenant, link: &Link, publishing: &Link, kind: BrokerQueueKind) -> Result<()> {
    let (broker, mut tenancy) = (&link.broker, Tenancy::read(run)?);
    if tenancy.stage == Stage::Admitted {
        return Ok(());
    }
    // A broker that cannot be reached leaves nothing to tear down.
    link.channel().await?;
    tenancy.enter(run, Stage::Claiming)?;
    while !claim::take(run, link).await? {
        if let Some(holder) = claim::holder_unless_expired(link).await? {
            tenancy.enter(run, Stage::Outside)?;
            return Err(Exit::Environment.because(format!(
                "queue `{}` on {} is in use by {holder}; end that run with killrun, or choose another queue.name. If \
                 the run's folder is gone, delete queue `{}`",
                broker.queue,
                broker.url,
                broker.claim_queue()
            )));
        }
    }
    claim::sign(run, publishing).await?;
    if link.look_up(&broker.gate_queue()).await?.is_some() {
        link.delete(&broker.gate_queue()).await?;
        tokio::time::sleep(LETTING_GO).await;
    }
    let (queues, allows_consumers, sharing) = match run.settings.consumers {
        Consumers::Epumgmt => (broker.message_queues().to_vec(), false, ""),
        Consumers::Users { is_shared: true, .. } => (Vec::new(), true, ""),
        Consumers::Users { are_outside, .. } => (vec![broker.queue.clone()], are_outside, " write `shared: true`,"),
    };
    for name in queues {
        if let Some(use_) = use_by_others(link, &name, allows_consumers).await? {
            return Err(Exit::Environment.because(format!(
                "queue `{name}` on {} {use_} this run's, and was left as it is; choose another queue.name,{sharing} or \
                 if an earlier run left it so, end that run with killrun",
                broker.url
            )));
        }
    }
    // The run's own workers may make it before the run does.
    if matches!(run.settings.consumers, Consumers::Users { are_outside: false, .. })
        && link.look_up(&broker.queue).await?.is_none()
    {
        tenancy.queues.insert(broker.queue.clone());
    }
    tenancy.kind = Some(kind);
    tenancy.enter(run, Stage::Admitted)
}

async fn use_by_others(link: &Link, name: &str, allows_consumers: bool) -> Result<Option<String>> {
    let Some(queue) = link.look_up(name).await? else { return Ok(None) };
    let not = |count: u32, noun| {
        format!("{} that {} not", counted(count.into(), noun), if count == 1 { "is" } else { "are" })
    };
    Ok(match (queue.message_count(), if allows_consumers { 0 } else { queue.consumer_count() }) {
        (0, 0) if link.is_empty(name).await? => None,
        (0, 0) => Some("holds messages that are not".to_owned()),
        (0, consumers) => Some(format!("has {}", not(consumers, "consumer"))),
        (messages, _) => Some(format!("holds {}", not(messages, "message"))),
    })
}

/// Whether the queues are still the run's to use. Past its lifetime, another run may have taken them over.
pub async fn is_tenant(run: &Tenant, link: &Link) -> Result<bool> {
    Ok(Tenancy::read(run)?.stage == Stage::Admitted
        && (clock::now() < run.settings.expires || claim::take(run, link).await?))
}

/// Makes whichever of an admitted run's queues are missing.
pub async fn make_missing(run: &Tenant, link: &Link, kind: BrokerQueueKind) -> Result<()> {
    let broker = &link.broker;
    if run.has_ended() || Tenancy::read(run)?.stage != Stage::Admitted {
        return Ok(());
    }
    if !claim::take(run, link).await? {
        return Err(Exit::Environment.because(format!("another run has taken over queue `{}`", broker.queue)));
    }
    // The gate comes last, as waiting workers start once they see it.
    for name in broker.message_queues().into_iter().chain([broker.gate_queue()]) {
        if link.look_up(&name).await?.is_some() || run.has_ended() {
            continue;
        }
        if name != broker.gate_queue() {
            let mut tenancy = Tenancy::read(run)?;
            tenancy.queues.insert(name.clone());
            tenancy.store(run)?;
        }
        // The virtual host's default type may be either.
        let mut arguments = of_type(kind.into());
        if let Some(limit) = run.settings.delivery.limit {
            // Only jobs may be dropped.
            let limit = if name == broker.queue { limit.into() } else { i32::MAX.into() };
            arguments.insert("x-delivery-limit".into(), AMQPValue::LongLongInt(limit));
        }
        broker
            .promptly(link.channel().await?.queue_declare(name.into(), QueueDeclareOptions::durable(), arguments))
            .await?;
    }
    Ok(())
}
