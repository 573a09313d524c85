//! The calls to SQS, about one queue. No other file knows its SDK.

use std::error::Error;

use anyhow::{Context, Result};
use aws_sdk_sqs::Client;
use aws_sdk_sqs::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_sqs::types::{MessageAttributeValue, QueueAttributeName, SendMessageBatchRequestEntry};
use tokio::sync::OnceCell;

use super::model::{Counts, MARK, Message, Place};
use crate::engine::model::Span;
use crate::queue::sender::Outage;
use crate::sys::aws;
use crate::sys::exit::Exit;

pub(super) struct Api {
    client: Client,
    place: Place,
    url: OnceCell<String>,
}

impl Api {
    /// Sends nothing yet.
    pub async fn connect(place: &Place) -> Result<Self> {
        let shared = aws::configure(place.region.as_deref(), place.profile.as_deref()).await;
        if shared.region().is_none() {
            return Err(Exit::Usage.because("SQS needs a region; write queue.region, or set AWS_REGION"));
        }
        let mut config = aws_sdk_sqs::config::Builder::from(&shared);
        if let Some(endpoint) = &place.endpoint {
            config = config.endpoint_url(endpoint);
        }
        Ok(Self { client: Client::from_conf(config.build()), place: place.clone(), url: OnceCell::new() })
    }

    fn is_fifo(&self) -> bool {
        self.place.name.ends_with(".fifo")
    }

    fn blame<E: ProvideErrorMetadata + Error + 'static>(&self, error: &SdkError<E>) -> anyhow::Error {
        let told = |cause| Exit::Environment.because(format!("cannot use SQS queue `{}`: {cause}", self.place.name));
        let is_server_error = error.raw_response().is_some_and(|response| response.status().is_server_error());
        match (error.code(), aws::explain(error)) {
            (Some(code), _) if !is_server_error => told(format!("{code}: {}", error.message().unwrap_or_default())),
            (_, (cause, true)) if error.raw_response().is_none() => {
                told(format!("no AWS credentials were found ({cause})"))
            }
            (_, (cause, _)) => told(cause).context(Outage),
        }
    }

    async fn look_up(&self) -> Result<Option<String>> {
        let request = self.client.get_queue_url().queue_name(&self.place.name);
        match Box::pin(request.set_queue_owner_aws_account_id(self.place.account.clone()).send()).await {
            Ok(answer) => Ok(answer.queue_url),
            Err(error) if error.as_service_error().is_some_and(|error| error.is_queue_does_not_exist()) => Ok(None),
            Err(error) => Err(self.blame(&error)),
        }
    }

    /// It only names the queue: every request goes to the endpoint.
    async fn url(&self) -> Result<&String> {
        let find = async || self.look_up().await?.with_context(|| format!("SQS has no queue `{}`", self.place.name));
        self.url.get_or_try_init(find).await
    }

    pub async fn exists(&self) -> Result<bool> {
        Ok(self.look_up().await?.is_some())
    }

    pub async fn create(&self, run: &str) -> Result<()> {
        let mut request = self.client.create_queue().queue_name(&self.place.name).tags("epumgmt-run-id", run);
        request = request
            .attributes(QueueAttributeName::VisibilityTimeout, seconds(self.place.visibility_timeout).to_string());
        if self.is_fifo() {
            request = request.attributes(QueueAttributeName::FifoQueue, "true");
        }
        Box::pin(request.send()).await.map(drop).map_err(|error| self.blame(&error))
    }

    pub async fn counts(&self) -> Result<Counts> {
        let request =
            self.client.get_queue_attributes().queue_url(self.url().await?).attribute_names(QueueAttributeName::All);
        let attributes =
            Box::pin(request.send()).await.map_err(|error| self.blame(&error))?.attributes.unwrap_or_default();
        let number = |name: QueueAttributeName| {
            attributes
                .get(&name)
                .and_then(|text| text.parse::<u64>().ok())
                .with_context(|| format!("SQS gave no {name}"))
        };
        Ok(Counts {
            waiting: number(QueueAttributeName::ApproximateNumberOfMessages)?
                + number(QueueAttributeName::ApproximateNumberOfMessagesDelayed)?,
            hidden: number(QueueAttributeName::ApproximateNumberOfMessagesNotVisible)?,
            visibility_timeout: Span::secs(number(QueueAttributeName::VisibilityTimeout)? as i64),
        })
    }

    /// Up to ten.
    pub async fn send(&self, messages: Vec<Message>) -> Result<()> {
        let mut request = self.client.send_message_batch().queue_url(self.url().await?);
        for (number, Message { body, mark, .. }) in messages.into_iter().enumerate() {
            // Each job is a group of its own, or a FIFO queue would give out one at a time.
            let group = mark.clone().filter(|_| self.is_fifo());
            let mark = MessageAttributeValue::builder().data_type("String").set_string_value(mark).build()?;
            let entry = SendMessageBatchRequestEntry::builder().id(number.to_string()).message_body(body);
            let entry = entry.set_message_group_id(group.clone()).set_message_deduplication_id(group);
            request = request.entries(entry.message_attributes(MARK, mark).build()?);
        }
        let answer = Box::pin(request.send()).await.map_err(|error| self.blame(&error))?;
        // Entries can fail in an answer that succeeds.
        let Some(failed) = answer.failed.iter().max_by_key(|failed| failed.sender_fault) else { return Ok(()) };
        let cause = format!("SQS refused a job: {}: {}", failed.code, failed.message().unwrap_or_default());
        let told = Exit::Environment.because(cause);
        Err(if failed.sender_fault { told } else { told.context(Outage) })
    }

    /// Waits a second for them. Each counts as a delivery.
    pub async fn receive(&self, most: i32, hide_for: Span) -> Result<Vec<Message>> {
        let request = self.client.receive_message().queue_url(self.url().await?).message_attribute_names(MARK);
        let request = request.max_number_of_messages(most).visibility_timeout(seconds(hide_for)).wait_time_seconds(1);
        let received = Box::pin(request.send()).await.map_err(|error| self.blame(&error))?.messages.unwrap_or_default();
        let message = |message: aws_sdk_sqs::types::Message| Message {
            mark: message.message_attributes.and_then(|mut all| all.remove(MARK)?.string_value),
            body: message.body.unwrap_or_default(),
            receipt: message.receipt_handle.unwrap_or_default(),
        };
        Ok(received.into_iter().map(message).collect())
    }

    pub async fn hide(&self, receipt: &str, length: Span) -> Result<()> {
        let request = self.client.change_message_visibility().queue_url(self.url().await?).receipt_handle(receipt);
        Box::pin(request.visibility_timeout(seconds(length)).send()).await.map(drop).map_err(|error| self.blame(&error))
    }

    pub async fn delete(&self, receipt: &str) -> Result<()> {
        let request = self.client.delete_message().queue_url(self.url().await?).receipt_handle(receipt);
        Box::pin(request.send()).await.map(drop).map_err(|error| self.blame(&error))
    }

    pub async fn delete_queue(&self) -> Result<()> {
        let request = self.client.delete_queue().queue_url(self.url().await?);
        Box::pin(request.send()).await.map(drop).map_err(|error| self.blame(&error))
    }
}

fn seconds(span: Span) -> i32 {
    span.seconds() as i32
}
