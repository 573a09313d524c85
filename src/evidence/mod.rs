//! How a run learns of its jobs' starts and ends, and of its workers' signs of life. A source that shares a broker's
//! connection or files lives beside that broker; what does not depend on a wire is here.
//!
//! A new source is an `Evidence` that states what it `Proves`, named in `live::queues::open`. It lives beside its
//! broker if it shares the connection, or else here.

pub mod celery;
mod cut;
mod heartbeat;
mod heartbeats;
mod ledger;
mod logged;
mod relay;
mod witness;

use anyhow::Result;
use async_trait::async_trait;

pub use self::cut::Cut;
pub use self::heartbeat::{Heartbeat, WorkerState};
pub use self::heartbeats::{Heartbeats, Listening};
pub use self::logged::LoggedEvidence;
pub use self::relay::{Relay, Relayed, read_event};
pub use self::witness::{Subject, Witness};
use crate::engine::model::{Span, WorkerId};

/// What a source of evidence can prove. Anything beyond it is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proves {
    pub ends: Ends,
    /// A worker that is silent for this long is dead. Without it, silence means nothing.
    pub death_after: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ends {
    /// So a job that is in no queue and has no end is lost.
    All,
    /// Those on the workers that are watched. A job that none of them took may have ended elsewhere.
    OnWatchedWorkers,
    /// So too, but a job that has none may yet come back, for this reason.
    Unprovable(&'static str),
    /// Only those of the jobs that `system` still lists when it is asked.
    WhileListed { system: &'static str },
}

/// The workers that show signs of life.
#[derive(Clone, Debug, Default)]
pub struct Roll {
    pub workers: Vec<WorkerState>,
    /// The jobs that they say they run.
    pub running: u64,
    /// Whether no job can be with a worker, or have ended, without the evidence knowing.
    pub complete: bool,
    /// Listening has only just begun, and the roll will be fuller in a moment.
    pub is_early: bool,
}

#[async_trait(?Send)]
pub trait Evidence {
    fn proves(&self) -> Result<Proves>;

    /// Begins to listen, once the broker is prepared. Safe to repeat.
    async fn prepare(&self) -> Result<()> {
        Ok(())
    }

    /// Called as often as every few milliseconds. The broker has just counted `consumers` who may hold jobs.
    async fn roll(&self, consumers: u32) -> Result<Roll>;

    /// How many jobs are still to be taken, for a broker that cannot be asked.
    fn untaken(&self) -> u64 {
        0
    }

    /// Brings starts and ends into the run's event logs, each once. The driver calls it all the time, without
    /// `thorough`; with it, nothing that has happened so far may be left out.
    async fn collect(&self, thorough: bool) -> Result<()>;

    /// Called, rarely, before jobs are declared lost. Fails if there may be news that `collect` would miss.
    async fn prove_collected(&self) -> Result<()> {
        Ok(())
    }

    /// The worker is known to be dead, whatever may still arrive from it.
    fn forget(&self, _worker: &WorkerId) {}

    /// Lets go of the broker, which is about to be cleared.
    async fn close(&self) {}
}
