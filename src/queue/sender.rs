//! What the brokers that are sent jobs in plain requests share: sending in order, and knowing what is the run's.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;
use backon::Retryable;
use memchr::memmem;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::broker::Batch;
use super::message::{JobMessage, MessageFormat};
use super::retry::{BACKOFF, SUBMIT_PATIENCE};
use crate::engine::model::event::Event;
use crate::engine::model::wording::counted;
use crate::engine::model::{JobId, JobKey};
use crate::store::log_reader::LogReader;
use crate::store::{Recorder, document};
use crate::sys::exit::Exit;

const ADMISSION_FILE: &str = "admission.json";

/// A failure that may pass, after which it is not known whether the request was carried out.
#[derive(Debug, thiserror::Error)]
#[error("the broker is out of reach")]
pub struct Outage;

/// Written before the run first changes anything on its broker.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Admission {
    /// Until then the run has at most claimed the queue.
    pub is_complete: bool,
    /// Whether there was no such queue before.
    pub makes_queue: bool,
    /// Whether no worker of Celery's had left its traces on the broker before.
    #[serde(default)]
    pub brings_celery: bool,
}

pub struct Sender {
    pub(super) recorder: Rc<Recorder>,
    pub(super) format: MessageFormat,
    pub(super) is_shared: bool,
    /// Fair, so that batches are sent in the order of their calls.
    turn: Mutex<()>,
}

impl Sender {
    pub fn new(recorder: Rc<Recorder>, format: MessageFormat, is_shared: bool) -> Self {
        Self { recorder, format, is_shared, turn: Mutex::default() }
    }

    pub(super) fn run(&self) -> &str {
        &self.recorder.folder.manifest.id
    }

    pub(super) fn admission(&self) -> Result<Option<Admission>> {
        document::read(&self.recorder.folder.file(ADMISSION_FILE))
    }

    pub(super) fn admit(&self, admission: Admission) -> Result<()> {
        document::write(&self.recorder.folder.file(ADMISSION_FILE), &admission)
    }

    /// `queue` is its name and place, in words.
    pub(super) fn refuse_messages(&self, queue: &str, count: u64) -> Result<()> {
        if count == 0 || self.is_shared {
            return Ok(());
        }
        let sharing = match self.format {
            MessageFormat::Epumgmt => "",
            _ => ", or write `shared: true` if this run's workers may take them too",
        };
        Err(Exit::Environment.because(format!(
            "{queue} holds {} from before this run, and was left as it is; choose another queue.name{sharing}",
            counted(count, "message")
        )))
    }

    /// Gives `send` up to `most` jobs at a time, and rides out an `Outage`.
    pub(super) async fn send(
        &self,
        batch: &Batch,
        most: usize,
        send: impl AsyncFn(&[JobMessage]) -> Result<()>,
    ) -> Result<()> {
        let (_turn, jobs) = (self.turn.lock().await, batch.unsent());
        let repeated = Cell::new(if batch.resumed.is_some() { jobs.len() } else { 0 });
        for chunk in jobs.chunks(most) {
            let (messages, began) = (Vec::from_iter(chunk.iter().map(|&job| batch.message(job))), Instant::now());
            let mut has_warned = false;
            let warn = |error: &anyhow::Error, _| {
                if !std::mem::replace(&mut has_warned, true) {
                    repeated.update(|count| count + chunk.len());
                    tracing::warn!("sending jobs failed, and will be tried again: {error:#}");
                }
            };
            let may_pass = |error: &anyhow::Error| error.is::<Outage>() && began.elapsed() < SUBMIT_PATIENCE;
            (|| send(&messages)).retry(BACKOFF).when(may_pass).notify(warn).await?;
        }
        note_repeats(&self.recorder, repeated.get())
    }

    /// Tells whether a message's text is one of the run's jobs.
    pub(super) fn recognizer(&self) -> Result<impl Fn(&[u8]) -> bool> {
        let (prefix, mut unmarked) = (JobKey::prefix(self.run()), FxHashSet::default());
        // On a shared queue, someone else may have sent the very same text.
        if matches!(self.format, MessageFormat::Template(..)) && !self.is_shared {
            let (folder, mut submissions) = (&self.recorder.folder, Vec::new());
            LogReader::new(folder.events_dir()).read_new(|record| {
                if let (Event::JobsSubmitted(jobs), Some(replay)) = (record.event, record.replay) {
                    submissions.push((replay, jobs));
                }
            })?;
            for (replay, jobs) in submissions {
                let (sleep, work) = (folder.manifest.info.speed.to_real(jobs.work), jobs.work);
                for job in (jobs.first.0..jobs.first.0 + jobs.count).map(JobId) {
                    unmarked.insert(self.format.write(&JobMessage {
                        run: self.run().to_owned(),
                        replay,
                        job,
                        sleep,
                        work,
                    })?);
                }
            }
        }
        Ok(move |text: &[u8]| {
            memmem::find(text, prefix.as_bytes()).is_some()
                || unmarked.contains(text)
                || JobMessage::read(text).is_ok_and(|job| job.is_some_and(|job| job.run == self.run()))
        })
    }
}

pub(super) fn note_repeats(recorder: &Recorder, count: usize) -> Result<()> {
    match count {
        0 => Ok(()),
        _ => recorder.notice(&format!("{count} jobs were in doubt and were sent again, so they may run twice")),
    }
}
