//! One run at a time on a queue. The claim is a queue as well, as it must outlast every process of its run.

use std::time::Duration;

use anyhow::Result;
use lapin::options::{BasicGetOptions, BasicNackOptions, QueueDeclareOptions};
use lapin::types::AMQPValue;
use serde::{Deserialize, Serialize};

use super::endpoint::{Link, of_type};
use super::publisher::persistent;
use super::tenant::Tenant;
use crate::engine::model::wording::printable;
use crate::engine::model::{Span, Time};
use crate::queue::message;
use crate::sys::clock;
use crate::sys::identity::host_name;

/// Workers that start together read the claim's one message in turn.
const READ_TRIES: u32 = 100;
const BETWEEN_READS: Duration = Duration::from_millis(20);

/// The one message in a claim.
#[derive(Serialize, Deserialize)]
struct Holder {
    name: String,
    id: String,
    owner: String,
    host: String,
    expires: Time,
    /// For outside workers, which do not read the plan.
    heartbeat: Option<Span>,
}

/// Returns whether the claim is now this run's. Safe to repeat.
pub async fn take(run: &Tenant, link: &Link) -> Result<bool> {
    // A broker refuses to declare a queue again with other arguments, which makes this atomic. These two can hold any
    // text, and do nothing in a queue whose messages never die.
    let mut arguments = of_type("classic");
    arguments.insert("x-dead-letter-exchange".into(), AMQPValue::LongString("".into()));
    arguments.insert("x-dead-letter-routing-key".into(), AMQPValue::LongString(run.id().into()));
    let (channel, name) = (link.channel().await?, link.broker.claim_queue());
    let declare = channel.queue_declare(name.into(), QueueDeclareOptions::durable(), arguments);
    Ok(link.unless_refused(declare).await?.is_some())
}

/// Says in the claim whose it is, for those whom it refuses.
pub async fn sign(run: &Tenant, publishing: &Link) -> Result<()> {
    let holder = Holder {
        name: run.recorder.folder.name().to_string(),
        id: run.id().to_owned(),
        owner: run.settings.owner.clone(),
        host: host_name(),
        expires: run.settings.expires,
        heartbeat: Some(run.settings.endpoint.heartbeat),
    };
    publishing
        .publish_unless_blocked("", &publishing.broker.claim_queue(), &message::encode(&holder)?, persistent())
        .await
}

/// The `queue.heartbeat` of the run that has the claim, if it says.
pub async fn heartbeat(link: &Link) -> Result<Option<Span>> {
    let name = link.broker.claim_queue();
    if link.look_up(&name).await?.is_none() {
        return Ok(None);
    }
    for _ in 0..READ_TRIES {
        if let Some(signature) =
            link.channel().await?.basic_get(name.as_str().into(), BasicGetOptions::default()).await?
        {
            signature.nack(BasicNackOptions { requeue: true, multiple: false }).await?;
            return Ok(message::decode::<Holder>(&signature.data, "the claim")
                .ok()
                .flatten()
                .and_then(|it| it.heartbeat));
        }
        tokio::time::sleep(BETWEEN_READS).await;
    }
    Ok(None)
}

/// Who has the claim, in words. A claim that has outlived its run's `max_lifetime` is deleted instead.
pub async fn holder_unless_expired(link: &Link) -> Result<Option<String>> {
    let (broker, name) = (&link.broker, link.broker.claim_queue());
    if link.look_up(&name).await?.is_none() {
        return Ok(None);
    }
    // While it is in hand, no other launch can find the claim expired.
    let signature =
        broker.promptly(link.channel().await?.basic_get(name.as_str().into(), BasicGetOptions::default())).await?;
    let holder =
        signature.as_ref().and_then(|signature| message::decode::<Holder>(&signature.data, "the claim").ok()?);
    if holder.as_ref().is_some_and(|holder| holder.expires < clock::now()) {
        return link.delete(&name).await.map(|()| None);
    }
    if let Some(signature) = signature {
        broker.promptly(signature.nack(BasicNackOptions { requeue: true, multiple: false })).await?;
    }
    Ok(Some(holder.map_or("another run".to_owned(), |Holder { name, id, owner, host, .. }| {
        printable(&format!("run `{name}` ({id}) of {owner} on {host}"))
    })))
}
