//! Makes heartbeats, however they travel, into a roll of workers and the differences between their clocks and ours.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Roll;
use super::heartbeat::{Heartbeat, WorkerState};
use crate::engine::model::{Span, Time, WorkerId};
use crate::store::RunFolder;
use crate::sys::identity::{host_name, split_unique};

/// How long a new listener waits for every consumer to answer its roll call.
const ROLL_CALL: Span = Span::secs(2);
/// An outside worker that has no consumer and is silent for this long is gone.
const VANISHED: Span = Span::secs(6);
/// Smaller differences between clocks cannot be told from the time that a heartbeat travels.
const CLOCK_TOLERANCE: Span = Span::millis(20);

#[derive(Clone, Copy, Debug)]
pub struct Listening {
    /// After this much silence, a worker no longer counts as being at work.
    pub silence: Span,
    /// Nobody tells of these workers' deaths, so the silent ones are dropped.
    pub drops_the_silent: bool,
    /// Nobody can log in to these workers to read their clocks, so their heartbeats have to tell.
    pub reads_clocks: bool,
    /// The pool knows these workers by their names, to which each adds a suffix for its id.
    pub goes_by_name: bool,
}

impl Listening {
    fn pools_id(self, own: &WorkerId) -> WorkerId {
        split_unique(own.as_str())
            .filter(|_| self.goes_by_name)
            .map_or_else(|| own.clone(), |(name, _)| WorkerId::new(name))
    }
}

pub struct Heartbeats {
    settings: Listening,
    workers: BTreeMap<WorkerId, WorkerState>,
    /// A dead worker's last heartbeat may arrive after the news of its death.
    dead: BTreeSet<WorkerId>,
    /// How far each worker's clock is ahead, by its heartbeat that travelled fastest.
    clocks_ahead: BTreeMap<WorkerId, Span>,
    stored_clocks: BTreeMap<WorkerId, Span>,
    /// When the present connection began. Silence before it is not the workers'.
    listening_since: Time,
    last_blocked: Time,
}

impl Heartbeats {
    pub fn new(settings: Listening) -> Self {
        Self {
            settings,
            workers: BTreeMap::new(),
            dead: BTreeSet::new(),
            clocks_ahead: BTreeMap::new(),
            stored_clocks: BTreeMap::new(),
            listening_since: Time::ZERO,
            last_blocked: Time::ZERO,
        }
    }

    pub fn connected(&mut self, now: Time) {
        self.listening_since = now;
    }

    /// No heartbeat can get through at this moment.
    pub fn blocked(&mut self, now: Time) {
        self.last_blocked = now;
    }

    pub fn hear(&mut self, beat: Heartbeat, heard: Time) {
        if !self.dead.contains(&beat.worker) && !self.dead.contains(&self.settings.pools_id(&beat.worker)) {
            let ahead = self.clocks_ahead.entry(beat.worker.clone()).or_insert(beat.sent - heard);
            *ahead = (beat.sent - heard).max(*ahead);
            self.workers.insert(beat.worker.clone(), WorkerState { beat, heard });
        }
    }

    pub fn bury(&mut self, worker: &WorkerId) {
        self.workers.retain(|id, _| id != worker && self.settings.pools_id(id) != *worker);
        self.dead.insert(worker.clone());
    }

    pub fn roll(&mut self, consumers: u32, now: Time) -> Roll {
        let current = || self.workers.values().filter(|worker| now - worker.heard <= self.settings.silence);
        // A consumer that says nothing may hold jobs that the broker does not count as waiting.
        let complete = current().filter(|worker| !worker.beat.draining).count() >= consumers as usize;
        let running = current().map(|worker| u64::from(worker.beat.busy)).sum();
        let since = self.listening_since.max(self.last_blocked);
        if complete && self.settings.drops_the_silent {
            self.workers.retain(|_, worker| now - worker.heard.max(since) < VANISHED);
        }
        let workers = self.workers.values().map(|WorkerState { beat, heard }| WorkerState {
            beat: Heartbeat { worker: self.settings.pools_id(&beat.worker), ..beat.clone() },
            heard: since.max(*heard),
        });
        let is_early = !complete && now - self.listening_since <= ROLL_CALL;
        Roll { workers: workers.collect(), running, complete, is_early }
    }

    pub fn store_clock_offsets(&mut self, folder: &RunFolder) -> Result<()> {
        if !self.settings.reads_clocks {
            return Ok(());
        }
        let (here, stored) = (host_name(), |id: &WorkerId| self.stored_clocks.get(id).copied().unwrap_or_default());
        let elsewhere = self.workers.iter().filter(|(_, worker)| worker.beat.host.as_ref() != Some(&here));
        let changed: Vec<(WorkerId, Span)> = (elsewhere.map(|(id, _)| (id.clone(), self.clocks_ahead[id])))
            .filter(|(id, ahead)| (*ahead - stored(id)).0.abs() > CLOCK_TOLERANCE.0)
            .collect();
        if !changed.is_empty() {
            folder.add_clock_offsets(changed.iter().map(|(id, ahead)| (id.to_string(), *ahead)))?;
            self.stored_clocks.extend(changed);
        }
        Ok(())
    }
}
