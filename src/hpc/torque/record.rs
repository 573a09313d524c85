//! What a line of a server log or of an accounting log says.

use std::hash::BuildHasher;
use std::num::NonZeroU32;

use jiff::civil::DateTime;
use rustc_hash::FxBuildHasher;

use super::TorqueId;
use crate::engine::model::event::Outcome;
use crate::engine::model::{Span, Time};

/// A line that is cut short, or is not of this kind of log.
#[derive(Debug, PartialEq, Eq)]
pub struct Unreadable;

#[derive(Debug, PartialEq, Eq)]
pub struct Line {
    /// The server's local time, in a zone that the log does not name.
    pub wall: DateTime,
    /// Absent for a line that changes no job's state.
    pub record: Option<Record>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub id: TorqueId,
    /// A digest of the short name of the server in the id. Two servers give out the same numbers.
    pub server: Option<NonZeroU32>,
    pub change: Change,
    pub facts: Option<Box<Facts>>,
}

impl Record {
    /// Absent unless `id` is a job's.
    pub(super) fn new(id: &str, change: Change, facts: Option<Facts>) -> Option<Self> {
        let server = id.split(['.', '@']).nth(1).and_then(|name| NonZeroU32::new(FxBuildHasher.hash_one(name) as u32));
        Some(Self { id: TorqueId::parse(id)?, server, change, facts: facts.map(Box::new) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Logged again when the job is routed to another queue and when the server restarts.
    Queued,
    Started,
    /// The running attempt was stopped, and the job queued again.
    Rerun,
    Exited(i32),
    /// Someone asked for its deletion. A running job ends only when it has exited.
    Deleted,
    /// The server or its scheduler ended it.
    Aborted,
    Suspended,
    Resumed,
    /// The server forgot the job, which had ended.
    Purged,
}

/// Times are since the Unix epoch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub user: Option<String>,
    pub created: Option<Time>,
    /// When nothing held it any more.
    pub eligible: Option<Time>,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    /// The node that ran the job's script.
    pub host: Option<String>,
    pub nodes: Option<u32>,
    pub cpus: Option<u32>,
    pub gpus: Option<u32>,
    pub time_limit: Option<Span>,
    pub time_used: Option<Span>,
    /// The record is from OpenPBS or PBS Professional, whose negative exit statuses are not Torque's.
    pub is_pbs: bool,
}

impl Facts {
    /// As `judge_exit`. A scheduler, or an old server, ends a job at its limit with a plain signal.
    pub fn judge_exit(&self, status: i32) -> (Outcome, Option<String>) {
        let is_overdue = self.time_used.zip(self.time_limit).is_some_and(|(used, limit)| used >= limit);
        let (outcome, meaning) = match status {
            257.. if is_overdue => (Outcome::Timeout, "over its walltime limit"),
            _ if status >= 0 || !self.is_pbs => return judge_exit(status),
            -4 => (Outcome::Killed, "aborted when its node's mom started"),
            -10 | -13 | -23 => (Outcome::Failed, "its node refused its user"),
            -11 | -15 => (Outcome::Killed, "stopped to run again"),
            -12 => (Outcome::Killed, "checkpointed and killed"),
            -14 | -20 => (Outcome::Killed, "one of its nodes failed"),
            -19..=-16 | -22 => (Outcome::Failed, "ended by a hook"),
            -24 | -25 => (Outcome::Failed, "over its limit of CPUs"),
            -26 | -27 => (Outcome::Failed, "over its memory limit"),
            -28 => (Outcome::Timeout, "over its CPU time limit"),
            -29 => (Outcome::Timeout, "over its walltime limit"),
            _ => (Outcome::Failed, "its node could not run it"),
        };
        (outcome, Some(format!("{meaning}, exit status {status}")))
    }
}

/// What a request to delete a job stands for, by the `user@host` that made it.
pub(super) fn deletion_by(requestor: &str) -> Change {
    let is_system = ["Scheduler", "Server", "PBS_Server"].contains(&requestor.split('@').next().unwrap_or_default());
    if is_system { Change::Aborted } else { Change::Deleted }
}

/// How an attempt ended, and why its job failed; there is no cause after success or where Torque tries again.
pub fn judge_exit(status: i32) -> (Outcome, Option<String>) {
    let (outcome, meaning) = match status {
        0 => return (Outcome::Completed, None),
        -3 | -13 => return (Outcome::Killed, None),
        -4 => (Outcome::Killed, "aborted when its node's mom started".to_owned()),
        -10 => (Outcome::Failed, "over its memory limit".to_owned()),
        -11 => (Outcome::Timeout, "over its walltime limit".to_owned()),
        -12 => (Outcome::Timeout, "over its CPU time limit".to_owned()),
        ..0 => (Outcome::Failed, "its node could not run it".to_owned()),
        257.. => (Outcome::Failed, format!("signal {}", status - 256)),
        _ => return (Outcome::Failed, Some(format!("exit code {status}"))),
    };
    (outcome, Some(format!("{meaning}, exit status {status}")))
}

/// Whether a line starts with a record's time, or is only the start of one.
pub(super) fn is_stamped(line: &str) -> bool {
    let fits = |(byte, model): (u8, u8)| if model == b'0' { byte.is_ascii_digit() } else { byte == model };
    line.bytes().zip("00/00/0000 00:00:00".bytes()).all(fits)
}

/// `MM/DD/YYYY HH:MM:SS`, with `.mmm` since Torque 5.
pub(super) fn wall_time(stamp: &str) -> Result<DateTime, Unreadable> {
    DateTime::strptime("%m/%d/%Y %H:%M:%S%.f", stamp).ok().filter(|wall| wall.year() >= 1970).ok_or(Unreadable)
}
