//! A run as its broker knows it.

use std::rc::Rc;

use anyhow::Result;
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};
use tokio::sync::Mutex;

use super::endpoint::{Endpoint, Link};
use super::publisher::{NoSuchQueue, Publisher, Tally, persistent};
use crate::engine::model::delivery::Delivery;
use crate::engine::model::{Speed, Time};
use crate::plan::queue::BrokerQueueKind;
use crate::plan::template::Template;
use crate::queue::broker::Batch;
use crate::queue::celery;
use crate::queue::message::{JobMessage, MessageFormat};
use crate::queue::sender::note_repeats;
use crate::store::Recorder;

/// The header that marks a message for the user's workers as ours. It holds the job's key.
pub(super) const MARK: &str = "epumgmt";

/// Who reads the queue of jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consumers {
    Epumgmt,
    Users {
        /// Whether they were there before the run, and stay after it.
        are_outside: bool,
        /// Whether others' messages may be in the queue.
        is_shared: bool,
    },
}

pub struct Settings {
    pub consumers: Consumers,
    pub endpoint: Endpoint,
    pub kind: BrokerQueueKind,
    pub delivery: Delivery,
    pub format: MessageFormat,
    pub speed: Speed,
    /// Who launched the run, for others who find its queue in use.
    pub owner: String,
    /// From then on, another run may take the queue over.
    pub expires: Time,
}

/// What the broker's and the evidence's sides share. It connects to nothing until it is used.
pub struct Tenant {
    pub(super) settings: Settings,
    pub(super) recorder: Rc<Recorder>,
    /// For questions and declarations, one at a time: a refused one closes the channel.
    pub(super) desk: Mutex<Link>,
    pub(super) publisher: Publisher,
}

impl Tenant {
    pub fn new(settings: Settings, recorder: Rc<Recorder>) -> Self {
        let (desk, publisher) = (Mutex::new(Link::new(&settings.endpoint)), Publisher::new(&settings.endpoint));
        Self { settings, recorder, desk, publisher }
    }

    pub(super) fn id(&self) -> &str {
        &self.recorder.folder.manifest.id
    }

    pub(super) async fn ping(&self) -> Result<()> {
        self.desk.lock().await.channel().await.map(drop)
    }

    fn properties(&self, job: &JobMessage) -> BasicProperties {
        let (format, key, mut table) = (&self.settings.format, job.key(), FieldTable::default());
        let content_type = match format {
            MessageFormat::Epumgmt => return persistent(),
            MessageFormat::Template(Template::Text(_), _) => "text/plain",
            _ => celery::CONTENT_TYPE,
        };
        let headers = format.celery_task().into_iter().flat_map(|task| celery::headers(task, &key));
        for (name, value) in headers.chain([(MARK, &*key)]) {
            table.insert(name.into(), AMQPValue::LongString(value.into()));
        }
        let properties = persistent().with_headers(table).with_correlation_id(key.as_str().into());
        properties.with_content_type(content_type.into()).with_content_encoding(celery::ENCODING.into())
    }

    /// `restore` is called if the queue is missing.
    pub(super) async fn publish(&self, batch: &Batch, restore: impl AsyncFn() -> Result<()>) -> Result<()> {
        let (jobs, queue) = (batch.unsent(), &self.settings.endpoint.queue);
        let mut tally = Tally { confirmed: 0, repeated: if batch.resumed.is_some() { jobs.len() } else { 0 } };
        let message = |index: usize| {
            let job = batch.message(jobs[index]);
            Ok((self.settings.format.write(&job)?, self.properties(&job)))
        };
        let mut published = self.publisher.publish(queue, jobs.len(), message, &mut tally).await;
        if published.as_ref().is_err_and(|error| error.is::<NoSuchQueue>()) {
            restore().await?;
            published = self.publisher.publish(queue, jobs.len(), message, &mut tally).await;
        }
        note_repeats(&self.recorder, tally.repeated)?;
        published
    }

    /// Nothing may be made on the broker once teardown has begun, in any process.
    pub(super) fn has_ended(&self) -> bool {
        self.recorder.folder.has_ended()
    }
}
