//! A worker's side of a queue.

use anyhow::Result;
use async_trait::async_trait;

use super::message::JobMessage;
use crate::engine::model::event::Outcome;
use crate::evidence::Heartbeat;

/// A `ticket` names one delivery of a job to this worker.
#[derive(Debug)]
pub enum Arrival {
    Job {
        ticket: u64,
        message: JobMessage,
    },
    /// The queue has taken the job back, and there is no point in going on with it.
    Revoked {
        ticket: u64,
        outcome: Outcome,
    },
    /// The job cannot be run here or anywhere.
    Hopeless {
        ticket: u64,
        message: JobMessage,
        cause: String,
    },
    /// Jobs that were delivered are being given to others too. Those that have started may as well finish.
    Disconnected,
    Notice(String),
}

#[async_trait(?Send)]
pub trait Consumer {
    /// Loses nothing if it is cancelled.
    async fn next(&self) -> Result<Arrival>;

    /// Passes on a line of the worker's event log, ahead of any later `finish`. `run` is that of the line's job.
    fn report(&self, _line: Vec<u8>, _run: Option<&str>) {}

    /// The job has ended for good.
    async fn finish(&self, ticket: u64) -> Result<()>;

    /// `routine` is false when only the worker's load has changed.
    async fn beat(&self, beat: &Heartbeat, routine: bool) -> Result<()>;

    async fn stop_taking(&self) -> Result<()>;

    /// Returns once the jobs that the queue itself runs on this machine have ended.
    async fn drained(&self) -> Result<()> {
        Ok(())
    }

    /// Sends what is still unsent, and gives back jobs that were not finished.
    async fn leave(&self) -> Result<()>;
}
