//! Imports the server logs and accounting logs of Torque and PBS.

mod jobs;

use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

pub(super) use self::jobs::histories;
use super::Import;
use super::files::{LogReader, open_all};
use crate::engine::model::Time;
use crate::hpc::torque::clock::{Clock, at_offset, offset_between};
use crate::hpc::torque::record::{Line, Record, Unreadable};
use crate::hpc::torque::{accounting, server_log};
use crate::sys::exit::Exit;
use crate::sys::textfile::{Lines, excerpt};

pub(super) struct Kind {
    name: &'static str,
    flag: &'static str,
    parse: fn(&str) -> Result<Line, Unreadable>,
    may_be_of_job: fn(&str) -> bool,
}

pub(super) const SERVER_LOG: Kind = Kind {
    name: "server log",
    flag: "--torque-log",
    parse: server_log::parse,
    may_be_of_job: server_log::may_be_of_job,
};
const ACCOUNTING: Kind = Kind {
    name: "accounting log",
    flag: "--torque-accounting",
    parse: accounting::parse,
    may_be_of_job: accounting::may_be_of_job,
};

pub(super) struct Stamped {
    pub at: Time,
    pub wall: DateTime,
    record: Record,
}

/// The records about jobs, and notices about their times.
pub(super) struct Log {
    pub records: Vec<Stamped>,
    pub time_notices: Vec<String>,
}

pub fn read_server_logs(paths: &[PathBuf], zone: Option<&TimeZone>) -> Result<Import> {
    let mut import = Import { setup: "Torque server logs", ..Import::default() };
    let log = read_whole(&SERVER_LOG, open_all(paths)?, &listed(paths), &import.zone(zone), &mut import)?;
    import.notices.extend(log.time_notices);
    import.notices.push("Server logs cannot tell which node ran a job, when nodes lived or what they cost".into());
    Ok(Import { jobs: histories(log.records), ..import })
}

pub fn read_accounting(paths: &[PathBuf], zone: Option<&TimeZone>) -> Result<Import> {
    of_accounting(open_all(paths)?, &listed(paths), zone)
}

/// `origin` names the text in messages.
pub fn read_accounting_text(text: impl Read, origin: &str, zone: Option<&TimeZone>) -> Result<Import> {
    of_accounting([Ok(Lines::new(text, origin))].into_iter(), origin, zone)
}

fn listed(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(", ")
}

fn of_accounting(
    files: impl Iterator<Item = Result<Lines<impl Read>>>,
    origin: &str,
    named_zone: Option<&TimeZone>,
) -> Result<Import> {
    let mut import = Import { setup: "Torque accounting logs", ..Import::default() };
    let zone = named_zone.cloned().unwrap_or_else(TimeZone::system);
    let mut log = read_whole(&ACCOUNTING, files, origin, &zone, &mut import)?;
    if log.records.iter().any(|stamped| stamped.record.facts.as_ref().is_some_and(|facts| facts.is_pbs)) {
        import.setup = "PBS accounting logs";
    }
    let mut anchors = log.records.iter().filter_map(|stamped| Some((stamped, stamped.own_offset()?))).peekable();
    if anchors.peek().is_none() {
        import.zone(named_zone);
        import.notices.extend(log.time_notices);
    } else if anchors.any(|(stamped, offset)| at_offset(stamped.wall, offset) != Some(stamped.at)) {
        follow_epoch_fields(&mut log.records);
        let overruled = named_zone.map(|_| "The logs' epoch times contradict --zone, and were followed instead".into());
        import.notices.extend(overruled);
    }
    import.notices.push("Accounting logs cannot tell when nodes lived or what they cost".into());
    Ok(Import { jobs: histories(log.records), ..import })
}

/// Refuses logs that hold no job.
fn read_whole(
    kind: &Kind,
    files: impl Iterator<Item = Result<Lines<impl Read>>>,
    origin: &str,
    zone: &TimeZone,
    import: &mut Import,
) -> Result<Log> {
    let mut lines = LogReader::default();
    let log = Log::read(kind, files, zone, &mut lines)?;
    if !log.records.is_empty() {
        import.account_for(&lines);
        return Ok(log);
    }
    let hint = lines.first_unreadable().map(|(place, text)| {
        match [SERVER_LOG, ACCOUNTING].into_iter().find(|other| (other.parse)(text).is_ok()) {
            Some(other) => format!("; {place} is from a Torque {}, which {} reads", other.name, other.flag),
            None => {
                let start = excerpt(text, 60);
                format!("; {place} is `{start}`, and Torque writes `MM/DD/YYYY HH:MM:SS;` and fields between `;`")
            }
        }
    });
    let found = format!("found no job in {origin} as a Torque {}", kind.name);
    Err(Exit::Input.because(found + &hint.unwrap_or_default()))
}

impl Log {
    pub fn read(
        kind: &Kind,
        files: impl Iterator<Item = Result<Lines<impl Read>>>,
        zone: &TimeZone,
        lines: &mut LogReader,
    ) -> Result<Self> {
        let (mut records, mut repeated, mut reversals) = (Vec::new(), 0, 0);
        for file in files {
            let mut clock = Clock::new(zone);
            lines.read(file?, kind.may_be_of_job, |line| {
                let Line { wall, record } = (kind.parse)(line).ok()?;
                let at = clock.instant(wall)?;
                let record = record.filter(|record| !record.id.is_whole_array());
                records.extend(record.map(|record| Stamped { at, wall, record }));
                Some(records.len())
            })?;
            (repeated, reversals) = (repeated + clock.repeated, reversals + clock.reversals);
        }
        let notices = [
            (repeated, "Clocks changed during the logs; the order of lines settled times in the hour of the change"),
            (reversals, "Time runs backwards in the logs; if the clocks changed, name the server's zone with --zone"),
        ];
        let notices = notices.into_iter().filter(|&(count, _)| count > 0).map(|(_, text)| text.to_owned());
        Ok(Self { records, time_notices: notices.collect() })
    }
}

impl Stamped {
    /// The server's offset from UTC, where the record gives its time both ways.
    fn own_offset(&self) -> Option<Offset> {
        let facts = self.record.facts.as_ref()?;
        offset_between(self.wall, facts.ended.or(facts.started)?)
    }
}

/// A record without an epoch field takes the offset of the one before it that has, unless that would put it out of
/// order, as after a change of the clocks. It then takes the offset of the next.
fn follow_epoch_fields(records: &mut [Stamped]) {
    let anchor = |stamped: &Stamped| stamped.own_offset().and_then(|own| Some((own, at_offset(stamped.wall, own)?)));
    let mut before = None;
    for stretch in records.split_inclusive_mut(|stamped| stamped.own_offset().is_some()) {
        let after = stretch.last().and_then(anchor);
        for stamped in stretch {
            let by = |(offset, _): (Offset, Time)| at_offset(stamped.wall, offset);
            let in_order = |at: &Time| {
                before.is_none_or(|(_, earliest)| earliest <= *at) && after.is_none_or(|(_, latest)| *at <= latest)
            };
            let by_earlier = before.filter(|_| stamped.own_offset().is_none()).and_then(by).filter(in_order);
            stamped.at = by_earlier.or(after.or(before).and_then(by)).unwrap_or(stamped.at);
        }
        before = after;
    }
}
