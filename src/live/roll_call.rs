//! Finds the workers that ended with nobody there to log it.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Rig;
use crate::clock;
use crate::model::event::{EndCause, Event};
use crate::model::{NodeId, Time};
use crate::queue::{QueueState, WorkerState};

pub struct RollCall<'a> {
    rig: &'a Rig,
    /// Since when each has been absent.
    missing: BTreeMap<NodeId, Time>,
    /// The latest heartbeats of outside workers.
    beats: BTreeMap<NodeId, WorkerState>,
    has_noted_slots: bool,
}

impl<'a> RollCall<'a> {
    pub fn new(rig: &'a Rig) -> Self {
        Self { rig, missing: BTreeMap::new(), beats: BTreeMap::new(), has_noted_slots: false }
    }

    /// `expected` are the workers that the logs hold to be alive.
    pub async fn take(&mut self, expected: Vec<NodeId>) -> Result<()> {
        let (asked, Ok(machines)) = (clock::now(), self.rig.pool.list().await) else { return Ok(()) };
        self.listen().await?;
        let was_missing = std::mem::take(&mut self.missing);
        for node in expected.into_iter().filter(|node| machines.iter().all(|machine| machine.id != *node)) {
            // Absent twice, since the last lines of a worker's log may still be on their way, or its first heartbeat.
            match was_missing.get(&node) {
                Some(&since) => self.record_end(node, since)?,
                None => _ = self.missing.insert(node, asked),
            }
        }
        Ok(())
    }

    /// No later call will come, so an outside worker that has fallen silent is given no more time.
    pub async fn close(&mut self, expected: Vec<NodeId>) -> Result<()> {
        if !self.listen().await? {
            return Ok(());
        }
        let (now, silence) = (clock::now(), self.rig.run.silence_of_the_dead());
        for node in expected {
            if self.beats.get(&node).is_some_and(|last| now - last.heard > silence) {
                self.record_end(node, now)?;
            }
        }
        Ok(())
    }

    /// Returns whether every outside worker that is alive has been heard.
    async fn listen(&mut self) -> Result<bool> {
        if self.rig.owns_pool() {
            return Ok(false);
        }
        let Ok(QueueState { workers, complete, .. }) = self.rig.queue.observe().await else { return Ok(false) };
        let slots = self.rig.run.plan.pool.shared().slots;
        for worker in workers.into_iter().filter(|worker| worker.beat.is_from_a_process()) {
            if worker.beat.busy > slots && !std::mem::replace(&mut self.has_noted_slots, true) {
                self.rig.run.notice(&format!(
                    "a worker runs more jobs at once than pool.slots, which is {slots}; set that to the workers' \
                     --slots, or the figures of demand are wrong"
                ))?;
            }
            self.beats.insert(worker.beat.node.clone(), worker);
        }
        Ok(complete)
    }

    fn record_end(&mut self, node: NodeId, missed: Time) -> Result<()> {
        let at = self.beats.remove(&node).map_or(missed, |last| last.heard);
        self.rig.run.record_at(at, Event::NodeEnded { node, cause: EndCause::Gone })
    }
}
