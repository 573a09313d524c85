//! Finds the workers that ended with nobody there to log it, and those that only seemed to.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::OpenRun;
use super::log_tail::Facts;
use crate::engine::model::event::{EndCause, Event};
use crate::engine::model::wording::duration;
use crate::engine::model::{Time, WorkerId};
use crate::evidence::WorkerState;
use crate::queue::QueueState;
use crate::sys::clock;

/// What the logs say of the workers.
#[derive(Clone, Default)]
pub struct Roster {
    living: Vec<WorkerId>,
    /// Since when each has been, for no known reason.
    gone: Vec<(WorkerId, Time)>,
}

impl Roster {
    pub fn of(facts: &Facts) -> Self {
        let ends = facts.workers.iter().filter_map(|(id, worker)| Some((id, worker.ended?)));
        let gone = ends.filter(|(_, (_, cause))| *cause == EndCause::Gone).map(|(id, (at, _))| (id.clone(), at));
        Self { living: facts.living_workers().cloned().collect(), gone: gone.collect() }
    }
}

pub struct DeathWatch<'a> {
    open: &'a OpenRun,
    /// Since when each has been absent.
    missing: BTreeMap<WorkerId, Time>,
    /// The latest heartbeats of outside workers.
    beats: BTreeMap<WorkerId, WorkerState>,
    /// The absences that are known to be over, as the logs say so only a moment later.
    welcomed: BTreeSet<(WorkerId, Time)>,
    has_noted_slots: bool,
}

impl<'a> DeathWatch<'a> {
    pub fn new(open: &'a OpenRun) -> Self {
        Self {
            open,
            missing: BTreeMap::new(),
            beats: BTreeMap::new(),
            welcomed: BTreeSet::new(),
            has_noted_slots: false,
        }
    }

    pub async fn take(&mut self, Roster { living: expected, gone }: Roster) -> Result<()> {
        let (asked, Ok(machines)) = (clock::now(), self.open.pool.list().await) else { return Ok(()) };
        self.listen().await?;
        self.welcome_back(gone)?;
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
    pub async fn close(&mut self, Roster { living: expected, gone }: Roster) -> Result<()> {
        let is_complete = self.listen().await?;
        self.welcome_back(gone)?;
        if !is_complete {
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

    fn welcome_back(&mut self, gone: Vec<(WorkerId, Time)>) -> Result<()> {
        let (recorder, silence) = (&self.open.run.recorder, self.open.run.silence_of_the_dead());
        for (worker, since) in gone {
            let is_back = |last: &WorkerState| last.heard > since + silence && clock::now() - last.heard < silence;
            if self.beats.get(&worker).is_some_and(is_back) && self.welcomed.insert((worker.clone(), since)) {
                let away = duration((clock::now() - since).seconds().round());
                recorder.notice(&format!("worker {worker} was out of reach for about {away}, and came back"))?;
                recorder.record(Event::WorkerReturned { worker })?;
            }
        }
        Ok(())
    }

    fn record_end(&mut self, worker: WorkerId, missed: Time) -> Result<()> {
        let at = self.beats.remove(&worker).map_or(missed, |last| last.heard);
        self.open.run.recorder.record_at(at, Event::WorkerEnded { worker, cause: EndCause::Gone })
    }
}
