//! Submits through a work producer's HTTP route. Everything else goes to the broker behind it.

pub mod producer;

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use reqwest::{Client, Url};
use tokio::sync::Mutex;

use super::amqp::AmqpQueue;
use super::{Batch, Queue, QueueState, WorkSource, retry_delay};
use crate::engine::model::WorkerId;
use crate::engine::workload::Workload;
use crate::live::run::LiveRun;
use crate::plan::queue::BrokerPlan;
use crate::sys::exit::Exit;
use crate::sys::secret::SecretUrl;

const DEFAULT_URL: &str = "http://127.0.0.1:8001";
const TRIES: u32 = 8;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(180);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);

pub struct HttpQueue {
    amqp: AmqpQueue,
    producer: SecretUrl,
    /// The lock keeps batches in order.
    client: Mutex<Client>,
}

impl HttpQueue {
    pub fn new(run: Rc<LiveRun>, plan: &BrokerPlan) -> Result<Self> {
        let name = format!("{}-jobs", run.folder.name());
        Ok(Self {
            amqp: AmqpQueue::named(run, plan, plan.broker_url.clone(), name)?,
            producer: plan.url.clone().unwrap_or_else(|| DEFAULT_URL.to_owned().into()),
            client: Mutex::new(Client::builder().connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT).build()?),
        })
    }

    fn url(&self, segments: &[&str]) -> Result<Url> {
        let not_a_url = || Exit::Usage.because(format!("queue.url, {}, is not an HTTP URL", self.producer));
        let mut url = Url::parse(self.producer.expose()).map_err(|_| not_a_url())?;
        url.path_segments_mut().map_err(|()| not_a_url())?.pop_if_empty().extend(segments);
        Ok(url)
    }

    fn unreachable(&self, error: reqwest::Error) -> anyhow::Error {
        let cause = anyhow!(error.without_url());
        Exit::Environment.because(format!(
            "cannot reach the work producer at {}: {}; start one with `epumgmt work-producer`",
            self.producer,
            cause.root_cause()
        ))
    }
}

#[async_trait(?Send)]
impl Queue for HttpQueue {
    async fn prepare(&self) -> Result<()> {
        let probe = self.client.lock().await.get(self.url(&[])?).timeout(CONNECT_TIMEOUT);
        probe.send().await.map_err(|error| self.unreachable(error))?;
        self.amqp.prepare().await
    }

    fn work_source(&self) -> Result<WorkSource> {
        self.amqp.work_source()
    }

    fn warnings(&self, workload: &Workload) -> Vec<String> {
        self.amqp.warnings(workload)
    }

    /// Every try has the same URL, by which the producer knows a repeat.
    async fn submit(&self, batch: &Batch) -> Result<()> {
        let (client, job) = (self.client.lock().await, &batch.first);
        let mut url = self.url(&[
            self.amqp.name(),
            &job.job.to_string(),
            &batch.count.to_string(),
            &job.sleep.seconds().to_string(),
        ])?;
        let (replay, work) = (job.replay.to_string(), job.work.seconds().to_string());
        url.query_pairs_mut().extend_pairs([("run", &job.run), ("replay", &replay), ("work", &work)]);
        let mut failures = 0;
        loop {
            let (error, may_pass) = match client.get(url.clone()).send().await {
                Ok(reply) if reply.status().is_success() => return Ok(()),
                Ok(reply) => {
                    let (status, text) = (reply.status(), reply.text().await.unwrap_or_default());
                    let text: String = text.trim().chars().take(200).collect();
                    (anyhow!("the work producer answered {status}: {text}"), status.is_server_error())
                }
                Err(error) => (self.unreachable(error), true),
            };
            failures += 1;
            if !may_pass || failures == TRIES {
                return Err(error);
            }
            tokio::time::sleep(retry_delay(failures).duration()).await;
        }
    }

    async fn observe(&self) -> Result<QueueState> {
        self.amqp.observe().await
    }

    async fn prove_empty(&self) -> Result<()> {
        self.amqp.prove_empty().await
    }

    fn loss_cause(&self, attempts: u32) -> Option<String> {
        self.amqp.loss_cause(attempts)
    }

    async fn collect_events(&self, thorough: bool) -> Result<()> {
        self.amqp.collect_events(thorough).await
    }

    async fn worker_gone(&self, worker: &WorkerId) -> Result<()> {
        self.amqp.worker_gone(worker).await
    }

    async fn remove(&self) -> Result<Vec<String>> {
        self.amqp.remove().await
    }
}
