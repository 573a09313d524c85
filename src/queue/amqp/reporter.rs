//! A worker's events on their way to whichever run has its queue.

use super::outbox::Outgoing;
use super::publisher::persistent;
use crate::store::event_log::Record;

/// A worker's first events say who it is.
const GREETING_LINES: usize = 3;

/// A line of the worker's log, and the run of the job that it is about.
type Line = (Vec<u8>, Option<String>);

pub struct Reporter {
    queue: String,
    serves_many_runs: bool,
    greeting: Vec<Line>,
    /// Present between two runs, when events have no queue to go to.
    withheld: Option<Vec<Line>>,
    /// Each new subscription of an outside worker may be a new run's. That must not find a gap in the worker's log, so
    /// from then on the events are numbered as a log of their own. This is its number, and its next event's.
    sequel: Option<(u32, u64)>,
}

impl Reporter {
    pub fn new(queue: String, serves_many_runs: bool) -> Self {
        Self { queue, serves_many_runs, greeting: Vec::new(), withheld: None, sequel: None }
    }

    pub fn is_between_runs(&self) -> bool {
        self.withheld.is_some()
    }

    pub fn withhold(&mut self) {
        self.withheld.get_or_insert_default();
    }

    /// What to send for it now.
    pub fn report(&mut self, line: Vec<u8>, run: Option<&str>) -> Option<Outgoing> {
        let line = (line, run.map(str::to_owned));
        if self.greeting.len() < GREETING_LINES {
            self.greeting.push(line.clone());
        }
        let Some(withheld) = &mut self.withheld else { return Some(self.message(line)) };
        withheld.push(line);
        None
    }

    /// What to send on a new subscription.
    pub fn resume(&mut self) -> Vec<Outgoing> {
        if self.serves_many_runs && !self.greeting.is_empty() {
            self.sequel = Some((self.sequel.map_or(2, |(number, _)| number + 1), 0));
        }
        let lines = self.greeting.clone().into_iter().chain(self.withheld.take().into_iter().flatten());
        lines.map(|line| self.message(line)).collect()
    }

    fn message(&mut self, (line, run): Line) -> Outgoing {
        let body = self.renumbered(&line).unwrap_or(line);
        // An AMQP short string holds 255 bytes, and a foreign client may have named its run anything.
        let run = run.as_deref().map(|run| &run[..run.floor_char_boundary(255)]);
        let properties =
            run.into_iter().fold(persistent(), |properties, run| properties.with_correlation_id(run.into()));
        Outgoing::Message { queue: self.queue.clone(), body, properties: Box::new(properties) }
    }

    fn renumbered(&mut self, line: &[u8]) -> Option<Vec<u8>> {
        let (number, next) = self.sequel.as_mut()?;
        let record: Record<'_> = serde_json::from_slice(line).ok()?;
        let seq = std::mem::replace(next, *next + 1);
        Record { source: format!("{}+{number}", record.source).into(), seq, ..record }.to_line().ok()
    }
}
