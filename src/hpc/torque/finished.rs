//! The jobs that an accounting log of Torque or PBS saw to their end.

use std::io::Read;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::record::{Change, Record};
use super::{TorqueId, accounting};
use crate::engine::model::wording::counted;
use crate::engine::model::{Span, Time};
use crate::sys::textfile::Lines;

/// Times are since the Unix epoch.
#[derive(Clone, Debug)]
pub struct FinishedJob {
    pub id: TorqueId,
    pub user: Option<String>,
    pub created: Option<Time>,
    pub eligible: Option<Time>,
    /// Of its last attempt; absent if it never ran.
    pub started: Option<Time>,
    pub ended: Time,
    pub nodes: Option<u32>,
    pub cpus: Option<u32>,
    pub gpus: Option<u32>,
    pub time_limit: Option<Span>,
    pub completed: bool,
}

impl FinishedJob {
    /// When it began to wait.
    pub fn arrival(&self) -> Option<Time> {
        self.eligible.map(|eligible| eligible.min(self.started.unwrap_or(self.ended))).max(self.created)
    }

    fn of(Record { id, change, facts, .. }: Record) -> Option<Self> {
        let (Change::Exited(status), facts) = (change, *facts?) else { return None };
        Some(Self {
            id,
            user: facts.user,
            created: facts.created,
            eligible: facts.eligible,
            started: facts.started,
            ended: facts.ended?,
            nodes: facts.nodes,
            cpus: facts.cpus,
            gpus: facts.gpus,
            time_limit: facts.time_limit,
            completed: status == 0,
        })
    }
}

pub struct Finished {
    pub jobs: Vec<FinishedJob>,
    pub warnings: Vec<String>,
}

pub fn is_record(line: &str) -> bool {
    accounting::parse(line.trim()).is_ok()
}

/// Copies of a record count once. `origin` names the text in messages.
pub fn read(text: impl Read, origin: &str) -> Result<Finished> {
    let (mut lines, mut jobs, mut seen) = (Lines::new(text, origin), Vec::new(), FxHashSet::default());
    let mut unreadable: Option<(u64, u64)> = None;
    while lines.advance()? {
        match accounting::parse(lines.text().trim()) {
            Ok(line) => {
                let job = line.record.and_then(FinishedJob::of).filter(|job| !job.id.is_whole_array());
                jobs.extend(job.filter(|job| seen.insert((job.id, job.created, job.ended))));
            }
            Err(_) => unreadable.get_or_insert((0, lines.number())).0 += 1,
        }
    }
    let warning = |(count, first)| {
        format!("{origin}: {} skipped, from line {first} on", counted(count, "truncated or unreadable line"))
    };
    Ok(Finished { jobs, warnings: unreadable.map(warning).into_iter().collect() })
}
