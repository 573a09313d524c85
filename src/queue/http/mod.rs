//! Submits through a work producer's HTTP route. Everything else goes to the broker behind it.

pub mod producer;

use std::time::Duration;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use backon::Retryable;
use reqwest::{Client, Url};
use tokio::sync::Mutex;

use super::amqp::AmqpBroker;
use super::broker::{Batch, Broker, Depth};
use super::retry::BACKOFF;
use crate::engine::model::WorkerId;
use crate::engine::workload::Workload;
use crate::sys::exit::Exit;
use crate::sys::secret::SecretUrl;

const DEFAULT_URL: &str = "http://127.0.0.1:8001";
const RETRIES: usize = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(180);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);

pub struct HttpBroker {
    amqp: AmqpBroker,
    producer: SecretUrl,
    /// The lock keeps batches in order.
    client: Mutex<Client>,
}

impl HttpBroker {
    pub fn new(producer: Option<SecretUrl>, amqp: AmqpBroker) -> Result<Self> {
        Ok(Self {
            amqp,
            producer: producer.unwrap_or_else(|| DEFAULT_URL.to_owned().into()),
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
impl Broker for HttpBroker {
    async fn prepare(&self) -> Result<()> {
        let probe = self.client.lock().await.get(self.url(&[])?).timeout(CONNECT_TIMEOUT);
        probe.send().await.map_err(|error| self.unreachable(error))?;
        self.amqp.prepare().await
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
        // The inner result is final.
        let attempt = async || {
            let reply = client.get(url.clone()).send().await.map_err(|error| self.unreachable(error))?;
            let status = reply.status();
            if status.is_success() {
                return Ok(Ok(()));
            }
            let text: String = reply.text().await.unwrap_or_default().trim().chars().take(200).collect();
            let refusal = anyhow!("the work producer answered {status}: {text}");
            if status.is_server_error() { Err(refusal) } else { Ok(Err(refusal)) }
        };
        attempt.retry(BACKOFF.with_min_delay(FIRST_PAUSE).with_max_times(RETRIES)).await.flatten()
    }

    async fn depth(&self) -> Result<Depth> {
        self.amqp.depth().await
    }

    async fn ping(&self) -> Result<()> {
        self.amqp.ping().await
    }

    async fn prove_empty(&self) -> Result<()> {
        self.amqp.prove_empty().await
    }

    fn loss_cause(&self, attempts: u32) -> Option<String> {
        self.amqp.loss_cause(attempts)
    }

    async fn worker_gone(&self, worker: &WorkerId) -> Result<()> {
        self.amqp.worker_gone(worker).await
    }

    async fn remove(&self) -> Result<Vec<String>> {
        self.amqp.remove().await
    }
}
