//! Finds the workers that ended with nobody there to log it.

use std::collections::BTreeMap;

use anyhow::Result;

use super::OpenRun;
use crate::engine::model::event::{EndCause, Event};
use crate::engine::model::{Time, WorkerId};
use crate::evidence::WorkerState;
use crate::queue::QueueState;
use crate::sys::clock;

pub struct DeathWatch<'a> {
    open: &'a OpenRun,
    /// Since when each has been absent.
    missing: BTreeMap<WorkerId, Time>,
    /// The latest heartbeats of outside workers.
    beats: BTreeMap<WorkerId, WorkerState>,
    has_noted_slots: bool,
}

impl<'a> DeathWatch<'a> {
    pub fn new(open: &'a OpenRun) -> Self {
        Self { open, missing: BTreeMap::new(), beats: BTreeMap::new(), has_noted_slots: false }
    }

    /// `expected` are the workers that the logs hold to be alive.
    pub async fn take(&mut self, expected: Vec<WorkerId>) -> Result<()> {
        let (asked, Ok(machines)) = (clock::now(), self.open.pool.list().await) else { return Ok(()) };
        self.listen().await?;
        let was_missing = std::mem::take(&mut self.missing);
        for worker in expected.into_iter().filter(|worker| machines.iter().all(|machine| machine.id != *worker)) {
            // Absent twice, since the last lines of a worker's log may still be on their way, or its first heartbeat.
            match was_missing.get(&worker) {
                Some(&since) => self.record_end(worker, since)?,
                None => _ = self.missing.insert(worker, asked),
            }
        }
        Ok(())
    }

    /// No later call will come, so an outside worker that has fallen silent is given no more time.
    pub async fn close(&mut self, expected: Vec<WorkerId>) -> Result<()> {
        if !self.listen().await? {
            return Ok(());
        }
        let (now, Some(silence)) = (clock::now(), self.open.queue.proves()?.death_after) else { return Ok(()) };
        for worker in expected {
            if self.beats.get(&worker).is_some_and(|last| now - last.heard > silence) {
                self.record_end(worker, now)?;
            }
        }
        Ok(())
    }

    /// Returns whether every outside worker that is alive has been heard.
    async fn listen(&mut self) -> Result<bool> {
        if self.open.sees_pool() || self.open.queue.proves()?.death_after.is_none() {
            return Ok(false);
        }
        let Ok(QueueState { workers, complete, .. }) = self.open.queue.observe().await else { return Ok(false) };
        let slots = self.open.run.plan.pool.shared().slots;
        for worker in workers {
            if worker.beat.busy > slots && !std::mem::replace(&mut self.has_noted_slots, true) {
                self.open.run.recorder.notice(&format!(
                    "a worker runs more jobs at once than pool.slots, which is {slots}; set that to the workers' \
                     --slots, or the figures of demand are wrong"
                ))?;
            }
            self.beats.insert(worker.beat.worker.clone(), worker);
        }
        Ok(complete)
    }

    fn record_end(&mut self, worker: WorkerId, missed: Time) -> Result<()> {
        let at = self.beats.remove(&worker).map_or(missed, |last| last.heard);
        self.open.run.recorder.record_at(at, Event::WorkerEnded { worker, cause: EndCause::Gone })
    }
}
