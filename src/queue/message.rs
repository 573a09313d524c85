//! How a job, or anything else that our processes tell each other, becomes a message, and is read back.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::model::format::{Format, TooNew};
use crate::engine::model::{JobId, Span};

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

/// The form that jobs take on a broker. A broker carries the bytes, and asks this which of them are jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageFormat {
    /// What `epumgmt worker` reads.
    Epumgmt,
}

impl MessageFormat {
    pub fn write(self, job: &JobMessage) -> Result<Vec<u8>> {
        match self {
            Self::Epumgmt => encode(job),
        }
    }

    /// `None` for a message that is no job.
    pub fn read(self, body: &[u8]) -> Result<Option<JobMessage>, TooNew> {
        match self {
            Self::Epumgmt => decode(body, "a job's message"),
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
