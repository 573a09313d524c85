//! What a line of a server log or of an accounting log says.

use jiff::civil::DateTime;

use super::TorqueId;
use crate::model::Time;
use crate::model::event::Outcome;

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
    pub change: Change,
    pub facts: Option<Box<Facts>>,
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
    Aborted,
    /// The server forgot the job, which had ended.
    Purged,
}

/// Times are since the Unix epoch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub user: Option<String>,
    pub created: Option<Time>,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    /// The node that ran the job's script.
    pub host: Option<String>,
    pub nodes: Option<u32>,
}

/// How an attempt ended, and why its job failed; there is no cause after success or where Torque tries again.
pub fn judge_exit(status: i32) -> (Outcome, Option<String>) {
    let (outcome, meaning) = match status {
        0 => return (Outcome::Completed, None),
        -3 => return (Outcome::Killed, None),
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

/// `MM/DD/YYYY HH:MM:SS`, with `.mmm` since Torque 5.
pub(super) fn wall_time(stamp: &str) -> Result<DateTime, Unreadable> {
    DateTime::strptime("%m/%d/%Y %H:%M:%S%.f", stamp).ok().filter(|wall| wall.year() >= 1970).ok_or(Unreadable)
}
