//! Copies the event lines that our workers send through a broker into the run's folder.

use std::rc::Rc;

use anyhow::Result;

use crate::engine::model::WorkerId;
use crate::engine::model::event::Event;
use crate::engine::model::format::{Format, TooNew};
use crate::store::Recorder;
use crate::store::event_log::{EventLog, Record};
use crate::sys::identity::{split_unique, unique};

/// A message that should be a line of a worker's log.
pub struct Relayed<'a> {
    pub body: &'a [u8],
    /// The id of the run whose job it is about, if it is about one.
    pub run: Option<&'a str>,
}

/// `None` for a message that is no event.
pub fn read_event(body: &[u8]) -> Result<Option<Record<'_>>, TooNew> {
    match serde_json::from_slice::<Record<'_>>(body) {
        Ok(record) if record.format <= Format::Event.newest() => Ok(Some(record)),
        _ => Format::Event.check_json(body, "a worker's event").map(|()| None),
    }
}

pub struct Relay {
    recorder: Rc<Recorder>,
    copies: EventLog,
    /// As in `Listening`.
    goes_by_name: bool,
}

impl Relay {
    pub fn new(recorder: Rc<Recorder>, goes_by_name: bool) -> Self {
        Self { copies: EventLog::new(&recorder.folder.events_dir(), unique("broker")), recorder, goes_by_name }
    }

    fn renamed<'a>(&self, mut record: Record<'a>) -> Record<'a> {
        let Some((name, suffix)) = split_unique(&record.source).filter(|_| self.goes_by_name) else { return record };
        match &mut record.event {
            Event::JobStarted { attempt, .. } | Event::JobEnded { attempt, .. } => {
                // A pod's next process counts from the beginning again.
                (attempt.worker, attempt.serial) = (Some(WorkerId::new(name)), attempt.serial.wrapping_add(suffix));
            }
            Event::WorkerStarted { worker, host } => (*worker, *host) = (WorkerId::new(name), None),
            Event::WorkerReady { worker } | Event::WorkerDraining { worker } | Event::WorkerEnded { worker, .. } => {
                *worker = WorkerId::new(name);
            }
            _ => {}
        }
        record
    }

    /// `save` is given the place of each message that cannot be copied, and returns where it has put it.
    pub fn copy<'a>(
        &self,
        messages: impl Iterator<Item = Relayed<'a>>,
        mut save: impl FnMut(usize) -> Result<String>,
    ) -> Result<()> {
        let (mut lines, mut notices) = (Vec::new(), Vec::new());
        for (place, Relayed { body, run }) in messages.enumerate() {
            let notice = match read_event(body).map(|record| record.map(|record| self.renamed(record))) {
                Ok(Some(record)) if run.is_none_or(|run| run == self.recorder.folder.manifest.id) => {
                    lines.extend(record.to_line()?);
                    continue;
                }
                // Replays count from 1. Dropping the line would leave a gap in its worker's log.
                Ok(Some(record)) => {
                    lines.extend(Record { replay: Some(0), ..record }.to_line()?);
                    "workers sent events of another run's jobs, and those were left out".to_owned()
                }
                Ok(None) => {
                    format!("messages among the workers' events were unreadable, and are saved in {}", save(place)?)
                }
                Err(later) => {
                    // It may tell of any job, so no verdict can stand without it.
                    self.recorder.record(Event::InputDamaged(later.to_string()))?;
                    format!("{later}. Such events are left out, and saved in {}", save(place)?)
                }
            };
            if !notices.contains(&notice) {
                notices.push(notice);
            }
        }
        notices.iter().try_for_each(|notice| self.recorder.notice(notice))?;
        self.copies.append_lines(&lines)
    }
}
