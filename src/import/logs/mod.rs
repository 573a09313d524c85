//! Makes runs from the logs of other tools.

mod files;
mod history;
mod legacy;
mod sacct;
mod torque;

use anyhow::Result;
pub use history::JobHistory;
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use legacy::read as read_legacy;
pub use sacct::read as read_sacct;
pub use torque::{read_accounting, read_accounting_text, read_server_logs};

use crate::engine::analysis::{HistoryBuilder, Summary};
use crate::engine::model::event::{Event, EventSink};
use crate::engine::model::run::{RunInfo, Source};
use crate::engine::model::{RunName, Time};
use crate::store::{Home, Inputs};

/// Rows of sacct, or events in logs. All are held at once, since a job's may lie anywhere.
const MOST_RECORDS: usize = 50_000_000;
/// Of the memory that the records read so far will need.
const RECORDS_BETWEEN_CHECKS: usize = 1 << 16;

/// What some logs tell, with times since the Unix epoch.
#[derive(Default)]
pub struct Import {
    setup: &'static str,
    workload: Option<String>,
    pub jobs: Vec<JobHistory>,
    pool_events: Vec<(Time, Event)>,
    notices: Vec<String>,
    /// Of the lines that could not be read.
    pub skipped: Option<String>,
    /// Why jobs may be missing.
    pub damage: Vec<String>,
}

impl Import {
    pub fn keep(mut self, home: &Home, name: &RunName) -> Result<Summary> {
        let info = RunInfo::new(Some(name.clone()), Source::Imported, self.setup.to_owned());
        let (mut history, workload) = (HistoryBuilder::with_capacity(self.jobs.len()), self.workload.take());
        home.keep(name, &info, Inputs { plan: None, workload: workload.as_deref() }, |file| {
            self.replay(|at, event| {
                history.record(at, event.clone());
                file.record(at, event);
            })
        })?;
        Ok(Summary::of(&info, &history.finish()))
    }

    /// The events of the run, whose second 0 is the earliest of them.
    pub fn replay(mut self, mut record: impl FnMut(Time, Event)) -> Result<()> {
        let times =
            self.jobs.iter().filter_map(|job| job.first_trace()).chain(self.pool_events.iter().map(|(at, _)| *at));
        let origin = times.min().unwrap_or_default();
        self.notices.push(format!("Second 0 is the earliest event, at {}", Timestamp::from_microsecond(origin.0)?));
        self.notices.extend(history::gaps(&self.jobs));
        let mut record = |at: Time, event: Event| record(Time::ZERO + (at - origin), event);
        self.skipped.into_iter().chain(self.notices).for_each(|notice| record(origin, Event::Notice(notice)));
        self.damage.into_iter().for_each(|cause| record(origin, Event::InputDamaged(cause)));
        self.pool_events.into_iter().for_each(|(at, event)| record(at, event));
        history::replay(self.jobs, origin, record);
        Ok(())
    }

    fn account_for(&mut self, lines: &files::LogReader) {
        self.skipped = lines.notice();
        self.damage.extend(lines.damage());
    }

    /// The zone that the user named, or else this machine's with a notice.
    fn zone(&mut self, named: Option<&TimeZone>) -> TimeZone {
        named.cloned().unwrap_or_else(|| {
            let zone = TimeZone::system();
            let name = zone.iana_name().map_or(String::new(), |name| format!(" ({name})"));
            self.notices.push(format!("Times without a zone were read in this machine's{name}; --zone names another"));
            zone
        })
    }
}
