//! The queue of jobs on SQS. Its counts are all that is read during a run, as a look at a message is a delivery.

use std::cell::Cell;

use anyhow::Result;
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::try_join_all;
use tokio::sync::OnceCell;

use super::api::Api;
use super::model::{Message, Place};
use crate::engine::model::wording::counted;
use crate::engine::model::{JobKey, Span, Time, WorkerId};
use crate::queue::broker::{Batch, Broker, Depth, Taken};
use crate::queue::message::JobMessage;
use crate::queue::sender::{Admission, Sender};
use crate::sys::clock;

const MESSAGES_AT_ONCE: usize = 10;
const REQUESTS_AT_ONCE: usize = 10;
/// Every request is paid for.
const RECOUNT: Span = Span::millis(500);
/// Teardown waits no longer for hidden messages to show.
const LONGEST_WAIT: Span = Span::secs(60);

pub struct SqsBroker {
    place: Place,
    api: OnceCell<Api>,
    sender: Sender,
    /// Whether the queue's name is the run's own, so that all in it is.
    is_private: bool,
    counted: Cell<Option<(Time, Depth)>>,
}

impl SqsBroker {
    pub fn new(place: Place, sender: Sender) -> Self {
        let is_private = place.name.contains(sender.run());
        Self { place, api: OnceCell::new(), sender, is_private, counted: Cell::new(None) }
    }

    async fn api(&self) -> Result<&Api> {
        self.api.get_or_try_init(|| Api::connect(&self.place)).await
    }

    fn message(&self, job: &JobMessage) -> Result<Message> {
        let text = self.sender.format.write_whole(job, &self.place.name)?;
        let body = match self.sender.format.celery_task() {
            Some(_) => BASE64_STANDARD.encode(text),
            None => String::from_utf8(text)?,
        };
        Ok(Message { body, mark: Some(job.key()), receipt: String::new() })
    }

    /// Deletes the run's messages. Returns how many others it saw, and how many it could not see.
    async fn sweep(&self, api: &Api) -> Result<(u64, u64)> {
        let (is_our_text, prefix) = (self.sender.recognizer()?, JobKey::prefix(self.sender.run()));
        // A task that Celery retries is sent anew, without our mark.
        let is_ours = |message: &Message| match &message.mark {
            Some(mark) => mark.starts_with(&prefix),
            None => BASE64_STANDARD.decode(&message.body).is_ok_and(|text| is_our_text(&text)),
        };
        let (began, mut others) = (clock::now(), Vec::new());
        let unseen = loop {
            let counts = api.counts().await?;
            let unseen = (counts.waiting + counts.hidden).saturating_sub(others.len() as u64);
            let patience = counts.visibility_timeout.min(LONGEST_WAIT) + Span::secs(2);
            let is_hopeless = counts.waiting == 0 && counts.visibility_timeout > LONGEST_WAIT;
            if unseen == 0 || is_hopeless || (counts.waiting == 0 && clock::now() - began > patience) {
                break unseen;
            }
            let received = api.receive(MESSAGES_AT_ONCE as i32, LONGEST_WAIT + LONGEST_WAIT).await?;
            if received.is_empty() && clock::now() - began > patience {
                break unseen;
            }
            let (ours, foreign): (Vec<_>, Vec<_>) = received.into_iter().partition(is_ours);
            try_join_all(ours.iter().map(|message| api.delete(&message.receipt))).await?;
            others.extend(foreign);
        };
        for message in &others {
            api.hide(&message.receipt, Span::ZERO).await?;
        }
        Ok((others.len() as u64, unseen))
    }
}

#[async_trait(?Send)]
impl Broker for SqsBroker {
    async fn prepare(&self) -> Result<()> {
        let (api, earlier) = (self.api().await?, self.sender.admission()?);
        if !api.exists().await? {
            self.sender.admit(Admission { is_complete: true, makes_queue: true, ..Admission::default() })?;
            return api.create(self.sender.run()).await;
        }
        if earlier.is_some() {
            return Ok(());
        }
        let (counts, name) = (api.counts().await?, &self.place.name);
        self.sender.refuse_messages(&format!("SQS queue `{name}`"), counts.waiting + counts.hidden)?;
        if counts.visibility_timeout != self.place.visibility_timeout {
            self.sender.recorder.notice(&format!(
                "SQS queue `{name}` has a visibility timeout of {}; write that as queue.visibility_timeout, or \
                 findings and simulations go by {}",
                counts.visibility_timeout, self.place.visibility_timeout
            ))?;
        }
        self.sender.admit(Admission { is_complete: true, ..Admission::default() })
    }

    async fn submit(&self, batch: &Batch) -> Result<()> {
        let api = self.api().await?;
        let send = async |jobs: &[JobMessage]| {
            let request = async |jobs: &[JobMessage]| {
                api.send(jobs.iter().map(|job| self.message(job)).collect::<Result<_>>()?).await
            };
            try_join_all(jobs.chunks(MESSAGES_AT_ONCE).map(request)).await.map(drop)
        };
        let sent = self.sender.send(batch, MESSAGES_AT_ONCE * REQUESTS_AT_ONCE, send).await;
        self.counted.set(None);
        sent
    }

    async fn depth(&self) -> Result<Depth> {
        if let Some((_, depth)) = self.counted.get().filter(|&(at, _)| clock::now() - at < RECOUNT) {
            return Ok(depth);
        }
        let counts = self.api().await?.counts().await?;
        let depth = Depth { waiting: counts.waiting, taken: Taken::Unacknowledged(counts.hidden), is_current: true };
        self.counted.set(Some((clock::now(), depth)));
        Ok(depth)
    }

    /// Nothing releases a message before its visibility timeout.
    async fn worker_gone(&self, _worker: &WorkerId) -> Result<()> {
        Ok(())
    }

    async fn remove(&self) -> Result<Vec<String>> {
        let Some(Admission { makes_queue, .. }) = self.sender.admission()? else { return Ok(Vec::new()) };
        let (api, name) = (self.api().await?, &self.place.name);
        if !api.exists().await? {
            return Ok(Vec::new());
        }
        let (others, unseen) = match (makes_queue && self.is_private, self.sender.is_shared) {
            (true, _) => (0, 0),
            (_, true) => (api.counts().await.map(|counts| counts.waiting + counts.hidden)?, 0),
            (_, false) => self.sweep(api).await?,
        };
        if unseen > 0 {
            let messages = counted(unseen, "message");
            return Ok(vec![format!("{messages} in SQS queue `{name}`, hidden until the visibility timeout ends")]);
        }
        if others > 0 && self.sender.is_shared {
            let cause = "looking at a message counts as a delivery, so any of the run's jobs among them were left";
            self.sender.recorder.notice(&format!("the shared SQS queue `{name}` still holds messages; {cause}"))?;
        } else if others > 0 {
            self.sender.recorder.notice(&format!("SQS queue `{name}` holds others' messages, and was left to them"))?;
        } else if makes_queue {
            api.delete_queue().await?;
        }
        Ok(Vec::new())
    }
}
