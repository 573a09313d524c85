//! Follows each job through its records.

use super::Stamped;
use crate::engine::model::event::Outcome;
use crate::engine::model::{Span, Time, WorkerId};
use crate::hpc::torque::record::{Change, Facts, Record};
use crate::import::logs::history::{Attempt, JobHistory};

/// More records than one job has in one instant.
const MOST_AT_ONCE: usize = 64;
/// A job's walltime may be this much short of its start to its end, for a prologue and an epilogue.
const OVERHEAD: Span = Span::secs(60);
const DELETED: &str = "deleted";

pub(in crate::import::logs) fn histories(mut records: Vec<Stamped>) -> Vec<JobHistory> {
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
