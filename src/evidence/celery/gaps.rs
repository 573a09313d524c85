//! What the run's own Celery workers may have done without any event telling of it.

use rustc_hash::FxHashMap;

use crate::engine::model::event::{Event, Unproven};
use crate::engine::model::{Speed, Time, WorkerId};
use crate::evidence::{Cut, Witness};

/// What a heartbeat said of the attempts up to a serial.
struct Count {
    heard: Time,
    last_serial: u32,
    active: u64,
}

impl Count {
    fn shows_an_unheard_end(&self, worker: &WorkerId, witness: &Witness) -> bool {
        witness.open_up_to(worker, self.last_serial) > self.active
    }
}

#[derive(Default)]
pub(super) struct Gaps {
    /// The starts that each worker's heartbeats count and no event told of, less those that its output made up for.
    missed_starts: FxHashMap<WorkerId, i64>,
    last_heard: FxHashMap<WorkerId, Time>,
    /// Each worker's first count that ends heard since have not made right, or else its latest. A task that raises
    /// `Ignore` ends without an event.
    counts: FxHashMap<WorkerId, Count>,
}

pub(super) fn events_missed(worker: &WorkerId) -> String {
    format!("some of the task events of worker {worker} were missed")
}

impl Gaps {
    pub fn hear_of(&mut self, worker: &WorkerId, now: Time) {
        self.last_heard.insert(worker.clone(), now);
    }

    pub fn miss_starts(&mut self, worker: &WorkerId, count: i64) {
        *self.missed_starts.entry(worker.clone()).or_default() += count;
    }

    pub fn hear_count(&mut self, worker: &WorkerId, active: u64, now: Time, witness: &Witness) {
        if !self.counts.get(worker).is_some_and(|count| count.shows_an_unheard_end(worker, witness)) {
            self.counts.insert(worker.clone(), Count { heard: now, last_serial: witness.last_serial(), active });
        }
    }

    /// The workers that counted fewer tasks before `heard_by` than events account for, each once.
    pub fn with_unheard_ends(&mut self, heard_by: Time, witness: &Witness) -> Vec<WorkerId> {
        let is_short = |worker: &WorkerId, count: &mut Count| {
            count.heard < heard_by && count.shows_an_unheard_end(worker, witness)
        };
        self.counts.extract_if(is_short).map(|(worker, _)| worker).collect()
    }

    /// What is left unproven, each once. Where the workers' output tells of ends, that is only starts.
    pub fn doubts(&mut self, cuts: &[Cut], speed: Speed, witness: &Witness, output_tells: bool) -> Vec<Event> {
        let is_unheard = |worker: &WorkerId, heard: &mut Time| {
            cuts.iter().any(|cut| {
                // A worker starts nothing while the broker is down.
                let hides =
                    cut.covers(worker) && (!cut.workers.is_empty() || (!output_tells && witness.is_busy(worker)));
                let time = cut.time(speed);
                hides && (time.start - super::HEARTBEAT.times(3.0)..time.end).contains(heard)
            })
        };
        let unheard = self.last_heard.extract_if(is_unheard).map(|(worker, _)| {
            let rest = if output_tells { "of its starts" } else { "of its tasks, as its output does not" };
            format!("worker {worker} was not heard of after it was cut off, and only the broker tells {rest}")
        });
        let missed = self.missed_starts.extract_if(|_, missed| *missed > 0).map(|(worker, _)| events_missed(&worker));
        let unproven = if output_tells { &[Unproven::Starts][..] } else { &[Unproven::Starts, Unproven::Ends] };
        let events = |reason: String| {
            let notice = Event::Notice(reason.clone());
            unproven.iter().map(move |&what| Event::Unproven { what, reason: reason.clone() }).chain([notice])
        };
        unheard.chain(missed).flat_map(events).collect()
    }
}
