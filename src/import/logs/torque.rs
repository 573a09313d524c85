//! Imports the server logs and accounting logs of Torque and PBS.

use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use super::Import;
use super::files::{LogReader, open_all};
use super::history::{Attempt, JobHistory};
use crate::engine::model::event::Outcome;
use crate::engine::model::{Span, Time, WorkerId};
use crate::hpc::torque::clock::{Clock, at_offset, offset_between};
use crate::hpc::torque::record::{Change, Facts, Line, Record, Unreadable};
use crate::hpc::torque::{accounting, server_log};
use crate::sys::exit::Exit;
use crate::sys::textfile::{Lines, excerpt};

/// More records than one job has in one instant.
const MOST_AT_ONCE: usize = 64;
/// A job's walltime may be this much short of its start to its end, for a prologue and an epilogue.
const OVERHEAD: Span = Span::secs(60);
const DELETED: &str = "deleted";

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

pub(super) fn histories(mut records: Vec<Stamped>) -> Vec<JobHistory> {
    records.sort_by_key(|stamped| (stamped.record.id, stamped.at));
    records.chunk_by_mut(|a, b| a.record.id == b.record.id).for_each(sort_by_server);
    let mut jobs: Vec<JobHistory> = Vec::new();
    for of_id in records.chunk_by(|a, b| (a.record.id, a.record.server) == (b.record.id, b.record.server)) {
        let id = of_id[0].record.id;
        let label = id.index().map(|_| id.to_string());
        let unseen = || Progress {
            job: JobHistory { number: id.number, label: label.clone(), ..Default::default() },
            deleted: false,
            completed: false,
            suspended_since: None,
            suspended_before: Span::ZERO,
            created: None,
        };
        let mut progress = unseen();
        for at_once in of_id.chunk_by(|a, b| a.at == b.at) {
            for (place, Stamped { at, record, .. }) in at_once.iter().enumerate() {
                // The same line may be in two copies of a log.
                if at_once[..place].iter().rev().take(MOST_AT_ONCE).any(|earlier| earlier.record == *record) {
                    continue;
                }
                // Ids come round again, and start from 0 on a new server.
                let created = record.facts.as_ref().and_then(|facts| facts.created);
                let is_another = created.zip(progress.created).is_some_and(|(this, known)| this != known);
                if is_another || record.change == Change::Queued && progress.has_ended() {
                    jobs.push(std::mem::replace(&mut progress, unseen()).job);
                }
                progress.advance(*at, record);
            }
        }
        jobs.push(progress.job);
    }
    jobs.retain(|job| job.first_trace().is_some());
    jobs
}

/// Takes one id's records in order of time. One that names no server goes with the next that does, or else the last.
fn sort_by_server(records: &mut [Stamped]) {
    let mut server = records.iter().rev().find_map(|stamped| stamped.record.server);
    for stamped in records.iter_mut().rev() {
        server = stamped.record.server.or(server);
        stamped.record.server = server;
    }
    records.sort_by_key(|stamped| stamped.record.server);
}

struct Progress {
    job: JobHistory,
    deleted: bool,
    /// Kept beside the attempts, since a job that its nodes keep refusing can have very many.
    completed: bool,
    suspended_since: Option<Time>,
    /// In the attempts before the latest.
    suspended_before: Span,
    /// As the records themselves state it, which tells two jobs with one id apart.
    created: Option<Time>,
}

impl Progress {
    fn has_ended(&self) -> bool {
        self.completed || self.job.failure.is_some()
    }

    fn advance(&mut self, at: Time, record: &Record) {
        let facts = record.facts.as_deref().cloned().unwrap_or_default();
        let Facts { created, eligible, started, ended, nodes, gpus, time_limit, .. } = facts;
        let has_ended = self.has_ended();
        self.created = created.or(self.created);
        let job = &mut self.job;
        job.user = job.user.take().or(facts.user.as_deref().map(Into::into));
        job.nodes = nodes.or(job.nodes);
        job.cpus = facts.cpus.or(job.cpus);
        job.gpus = gpus.unwrap_or(job.gpus);
        job.submitted = created.or(job.submitted);
        if job.attempts.is_empty() {
            job.eligible = eligible.or(job.eligible);
        }
        if !matches!(record.change, Change::Suspended | Change::Deleted | Change::Queued)
            && let Some(since) = self.suspended_since.take()
        {
            job.suspended += at - since;
        }
        let worker = facts.host.as_deref().map(WorkerId::new);
        let attempt = |start| Attempt { worker, start, time_limit, ..Attempt::default() };
        let is_waiting = job.running().is_none() && !has_ended && job.traces().next().is_some();
        match record.change {
            Change::Queued if job.attempts.is_empty() => job.submitted = job.submitted.or(Some(at)),
            Change::Started => {
                let start = started.unwrap_or(at);
                stop(job, start, Outcome::Unknown);
                (job.failure, job.cancelled) = (None, false);
                job.attempts.push(attempt(Some(start)));
                self.suspended_before = job.suspended;
            }
            Change::Rerun => {
                stop(job, at, Outcome::Killed);
                (job.failure, job.cancelled) = (None, false);
            }
            Change::Exited(status) => {
                let is_known = |start| job.attempts.last().is_some_and(|last: &Attempt| last.start == Some(start));
                let has_lost_start = started.map_or(is_waiting || job.attempts.is_empty(), |start| !is_known(start));
                let ran = started.is_some() || (ended.is_none() && !self.deleted);
                if job.running().is_none() && has_lost_start && ran {
                    job.attempts.push(attempt(started));
                    self.suspended_before = job.suspended;
                }
                self.exit(ended.unwrap_or(at), status, &facts);
            }
            Change::Deleted => {
                self.deleted = true;
                if is_waiting {
                    (job.failure, job.cancelled) = (Some((at, "deleted while it waited".into())), true);
                }
            }
            Change::Aborted if !has_ended => {
                stop(job, at, Outcome::Killed);
                job.failure = Some((at, if self.deleted { DELETED } else { "aborted by the server" }.into()));
                job.cancelled = self.deleted;
            }
            Change::Purged if is_waiting => job.failure = Some((at, "left the queue without running".into())),
            Change::Purged => stop(job, at, Outcome::Unknown),
            Change::Suspended if job.running().is_some() => _ = self.suspended_since.get_or_insert(at),
            Change::Queued | Change::Aborted | Change::Suspended | Change::Resumed => {}
        }
    }

    fn exit(&mut self, at: Time, status: i32, facts: &Facts) {
        let (outcome, cause) = match facts.judge_exit(status) {
            (Outcome::Failed | Outcome::Killed, _) if self.deleted => (Outcome::Killed, Some(DELETED.into())),
            judged => judged,
        };
        if let Some(attempt) = self.job.running() {
            (attempt.end, attempt.exit_code) = (Some((at, outcome)), Some(status));
            attempt.time_limit = facts.time_limit.or(attempt.time_limit);
            // Only newer PBS has records of a suspension, but the walltime leaves it out everywhere.
            let used = facts.time_used.filter(|used| *used > Span::ZERO);
            let idle = attempt.start.zip(used).map(|(start, used)| at - start - used);
            if let Some(idle) = idle.filter(|idle| *idle > OVERHEAD && self.job.suspended == self.suspended_before) {
                self.job.suspended += idle;
            }
            self.job.failure = None;
            self.completed |= outcome == Outcome::Completed;
        }
        if !self.has_ended() {
            self.job.cancelled = cause.as_deref() == Some(DELETED);
            self.job.failure = cause.map(|cause| (at, cause));
        }
    }
}

fn stop(job: &mut JobHistory, at: Time, outcome: Outcome) {
    if let Some(attempt) = job.running() {
        attempt.end = Some((at, outcome));
    }
}
