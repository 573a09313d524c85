//! What a worker is told of its queue.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::amqp::{AmqpConsumer, Endpoint};
use super::consumer::Consumer;
use super::embedded::EmbeddedConsumer;
use super::hpc::NodeAgent;
use super::pull::PullConsumer;
use super::redis::{self, RedisSource};
use super::sqs::{self, SqsSource};
use crate::engine::model::{Span, WorkerId};
use crate::sys::secret::SecretUrl;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkSource {
    Embedded {
        dir: PathBuf,
        lease: Span,
    },
    /// For an outside worker, which serves one run after another.
    Amqp(Endpoint),
    AmqpRun {
        broker: Endpoint,
        run: String,
    },
    /// The batch system runs the jobs, and the worker only makes its machine a node.
    Batch(NodeAgent),
    Redis {
        place: redis::Place,
        run: String,
    },
    Sqs {
        place: sqs::Place,
        run: String,
    },
    /// The user's workers connect by themselves.
    Users(Directions),
}

/// Where the user's programs find the queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Directions {
    pub url: Option<SecretUrl>,
    pub queue: Option<String>,
    /// What else their client libraries read from the environment.
    pub variables: Vec<(String, SecretUrl)>,
}

impl Directions {
    /// With the broker at another host and port.
    pub fn diverted(&self, host: &str, port: u16) -> Self {
        let url = self.url.as_ref().and_then(|url| url.at(host, port));
        let divert = |(name, value): &(String, SecretUrl)| {
            (name.clone(), url.as_ref().filter(|_| Some(value) == self.url.as_ref()).unwrap_or(value).clone())
        };
        Self { variables: self.variables.iter().map(divert).collect(), queue: self.queue.clone(), url }
    }

    pub fn environment(&self) -> impl Iterator<Item = (&str, &str)> {
        let url = self.url.as_ref().map(|url| ("EPUMGMT_BROKER_URL", url.expose()));
        let queue = self.queue.as_deref().map(|queue| ("EPUMGMT_QUEUE", queue));
        let others = self.variables.iter().map(|(name, value)| (name.as_str(), value.expose()));
        // Python would keep its lines back from a file or a pipe.
        url.into_iter().chain(queue).chain(others).chain([("PYTHONUNBUFFERED", "1")])
    }
}

impl WorkSource {
    pub fn broker_url(&self) -> Option<&SecretUrl> {
        match self {
            Self::Amqp(broker) | Self::AmqpRun { broker, .. } => Some(&broker.url),
            Self::Redis { place, .. } => Some(&place.url),
            Self::Users(directions) => directions.url.as_ref(),
            Self::Embedded { .. } | Self::Batch(_) | Self::Sqs { .. } => None,
        }
    }

    /// Which of someone else's workers serve the run, where they have a choice.
    pub fn outside_workers(&self) -> Option<String> {
        match self {
            Self::Amqp(Endpoint { queue, url, .. }) | Self::AmqpRun { broker: Endpoint { queue, url, .. }, .. } => {
                Some(format!("those that run `epumgmt worker --queue {queue}` on {url}"))
            }
            Self::Users(Directions { url, .. }) => url.as_ref().map(|url| format!("the Celery workers on {url}")),
            Self::Embedded { .. } | Self::Batch(_) | Self::Redis { .. } | Self::Sqs { .. } => None,
        }
    }

    /// Returns once the worker can be given jobs. `dir` is the worker's own folder, if it has one, and `via`
    /// its endpoint at the run's proxy.
    pub async fn open(
        &self,
        worker: &WorkerId,
        slots: u32,
        dir: Option<&Path>,
        via: Option<SocketAddr>,
    ) -> Result<Box<dyn Consumer>> {
        Ok(match self {
            Self::Embedded { dir, lease } => Box::new(EmbeddedConsumer::open(dir, *lease, worker, slots)?),
            Self::Amqp(broker) => Box::new(AmqpConsumer::open(broker.clone(), None, worker, slots).await?),
            Self::AmqpRun { broker, run } => Box::new(
                AmqpConsumer::open(Endpoint { via, ..broker.clone() }, Some(run.clone()), worker, slots).await?,
            ),
            Self::Batch(agent) => agent.join(worker, slots, dir).await?,
            Self::Redis { place, run } => Box::new(
                PullConsumer::open(RedisSource::new(place.clone(), worker, via), run.clone(), slots, place.lease)
                    .await?,
            ),
            Self::Sqs { place, run } => {
                let source = SqsSource::open(place).await?;
                Box::new(PullConsumer::open(source, run.clone(), slots, place.visibility_timeout).await?)
            }
            Self::Users(_) => bail!("this run's jobs are for the user's own workers"),
        })
    }
}
