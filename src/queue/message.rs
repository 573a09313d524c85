//! How a job, or anything else that our processes tell each other, becomes a message, and is read back.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::celery;
use crate::engine::model::delivery::Retries;
use crate::engine::model::format::{Format, TooNew};
use crate::engine::model::{JobId, JobKey, Span};
use crate::plan::template::{self, Template};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobMessage {
    /// The id of the run that sent it, as a queue may serve one run after another.
    pub run: String,
    pub replay: u32,
    pub job: JobId,
    /// Real time.
    pub sleep: Span,
    /// The workload's own figure, which a job command is told.
    pub work: Span,
}

impl JobMessage {
    pub fn key(&self) -> String {
        JobKey { run: &self.run, replay: self.replay, job: self.job }.to_string()
    }

    /// `None` for a message that is no job of `epumgmt worker`.
    pub fn read(body: &[u8]) -> Result<Option<Self>, TooNew> {
        decode(body, "a job's message")
    }
}

/// The form that jobs take on a broker.
#[derive(Clone, Debug)]
pub enum MessageFormat {
    /// What `epumgmt worker` reads.
    Epumgmt,
    /// The body of Celery's protocol 2, which each broker wraps in its own way.
    Celery(Call),
    Template(Template, Call),
    /// A line for a program of the user's.
    Line(Call),
}

/// What the plan's `job` section asks of the user's worker.
#[derive(Clone, Debug)]
pub struct Call {
    pub task: Option<String>,
    pub args: Value,
    pub kwargs: Value,
    pub retries: Retries,
    pub seed: u64,
}

impl Call {
    fn field(&self, job: &JobMessage, name: &str) -> Value {
        let fill = |value| template::fill(value, &|name| self.field(job, name));
        match name {
            "id" => job.job.0.into(),
            "key" => job.key().into(),
            // A worker may well take only whole numbers.
            "seconds" if job.sleep.0 % Span::secs(1).0 == 0 => (job.sleep.0 / Span::secs(1).0).into(),
            "seconds" => job.sleep.seconds().into(),
            "fails" => self.retries.failures_of(self.seed, job.job).into(),
            "task" => self.task.clone().into(),
            "args" => fill(&self.args),
            "kwargs" => fill(&self.kwargs),
            _ => Value::Null,
        }
    }
}

impl MessageFormat {
    pub fn write(&self, job: &JobMessage) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Epumgmt => encode(job)?,
            Self::Celery(call) => serde_json::to_vec(&(call.field(job, "args"), call.field(job, "kwargs"), json!({})))?,
            Self::Template(template, call) => template.fill(&|name| call.field(job, name)).into_bytes(),
            Self::Line(call) => {
                let fields = ["id", "key", "seconds", "fails", "task", "args", "kwargs"];
                serde_json::to_vec(&Value::from_iter(fields.map(|name| (name, call.field(job, name)))))?
            }
        })
    }

    pub fn celery_task(&self) -> Option<&str> {
        match self {
            Self::Celery(call) => call.task.as_deref(),
            _ => None,
        }
    }

    /// For a broker whose messages have no headers: all that a worker of `queue` needs, in one text.
    pub fn write_whole(&self, job: &JobMessage, queue: &str) -> Result<Vec<u8>> {
        let body = self.write(job)?;
        match self.celery_task() {
            Some(task) => celery::wrap_task(&body, task, &job.key(), queue),
            None => Ok(body),
        }
    }
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Format::Message.stamp(message))?)
}

/// `None` for anything that is not such a message. `what` names it in the error.
pub fn decode<T: DeserializeOwned>(body: &[u8], what: &str) -> Result<Option<T>, TooNew> {
    match Format::Message.read(body) {
        None => Format::Message.check_json(body, what).map(|()| None),
        message => Ok(message),
    }
}
