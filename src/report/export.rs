//! A run's jobs, attempts, workers, decisions and counts as CSV. A value that is not known is an empty cell.

use std::io::{self, Write};

use super::csv::{self, cell};
use crate::engine::analysis::history::JobState;
use crate::engine::analysis::{History, series};
use crate::engine::model::event::Outcome;
use crate::engine::model::run::Source;
use crate::engine::model::scaling::Decided;
use crate::engine::model::{Span, Time};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Export {
    /// A row for each job
    Jobs,
    /// A row for each time that a job was started
    Attempts,
    /// A row for each worker
    Nodes,
    /// A row for each decision of the controller, with what it saw and what limited it
    Decisions,
    /// A row for each instant at which a count of jobs, workers or controllers changes
    Series,
}

impl Export {
    pub fn write(self, history: &History, source: Source, out: impl Write) -> io::Result<()> {
        match self {
            Self::Jobs => jobs(history, source, out),
            Self::Attempts => attempts(history, out),
            Self::Nodes => workers(history, out),
            Self::Decisions => decisions(history, out),
            Self::Series => counts(history, out),
        }
    }
}

fn time(at: Option<Time>) -> String {
    cell(at.map(Time::seconds))
}

fn jobs(history: &History, source: Source, out: impl Write) -> io::Result<()> {
    let header = [
        "job",
        "state",
        "submit_s",
        "start_s",
        "end_s",
        "wait_s",
        "attempts",
        "completions",
        "width",
        "user",
        "cause",
        "run_s",
        "request_s",
        "held_s",
        "ncpus",
        "ngpus",
        "output",
    ];
    let rows = history.jobs.iter().map(|job| {
        let demand = history.demand_of(job, source);
        [
            history.label_of(job.id),
            job.state.to_string(),
            time(job.submit_known.then_some(job.submitted)),
            time(history.attempts_of(job).first().map(|attempt| attempt.start)),
            time((job.state != JobState::Unfinished).then_some(job.settled)),
            cell(history.wait_of(job).map(Span::seconds)),
            job.attempts.len().to_string(),
            job.completions.to_string(),
            history.claim_of(job).width.to_string(),
            cell(history.user_of(job)),
            cell(history.cause_of(job)),
            cell(demand.run.map(Span::seconds)),
            Vec::from_iter(demand.requests.iter().map(|request| request.seconds().to_string())).join(";"),
            cell(history.holds.get(&job.id).map(|held| held.seconds())),
            cell(demand.cpus),
            cell(demand.gpus),
            cell(history.output_of(job)),
        ]
    });
    csv::write(out, &header, rows)
}

fn attempts(history: &History, out: impl Write) -> io::Result<()> {
    let numbered = history.jobs.iter().flat_map(|job| history.attempts_of(job).iter().zip(1u32..));
    let rows = numbered.map(|(attempt, number)| {
        [
            history.label_of(attempt.job),
            number.to_string(),
            cell(history.worker_of(attempt).map(|worker| &worker.id)),
            time(Some(attempt.start)),
            time((attempt.outcome != Outcome::Unknown).then_some(attempt.end)),
            attempt.outcome.to_string(),
        ]
    });
    csv::write(out, &["job", "attempt", "node", "start_s", "end_s", "outcome"], rows)
}

fn workers(history: &History, out: impl Write) -> io::Result<()> {
    let mut attempts = vec![0u64; history.workers.len()];
    history
        .attempts
        .iter()
        .filter_map(|attempt| history.grant_of(attempt).worker)
        .for_each(|worker| attempts[worker as usize] += 1);
    let header = ["node", "host", "requested_s", "started_s", "ready_s", "draining_s", "ended_s", "cause", "attempts"];
    let rows = history.workers.iter().zip(attempts).map(|(worker, attempts)| {
        [
            worker.id.to_string(),
            cell(worker.host.as_ref()),
            time(worker.requested),
            time(worker.started),
            time(worker.ready),
            time(worker.draining),
            time(worker.ended.map(|(at, _)| at)),
            cell(worker.ended.map(|(_, cause)| cause)),
            attempts.to_string(),
        ]
    });
    csv::write(out, &header, rows)
}

fn decisions(history: &History, out: impl Write) -> io::Result<()> {
    let header = [
        "time_s", "waiting", "running", "ready", "booting", "wanted", "size", "launched", "removed", "given_up",
        "limit",
    ];
    let rows = history.decisions.iter().map(|&(at, decided)| {
        let Decided { waiting, running, ready, booting, wanted, launched, removed, given_up, limit } = decided;
        let workers = [ready, booting, wanted, decided.size(), launched, removed, given_up].map(u64::from);
        let counts = [waiting, running].into_iter().chain(workers).map(|count| count.to_string());
        [time(Some(at))].into_iter().chain(counts).chain([cell(limit)])
    });
    csv::write(out, &header, rows)
}

fn counts(history: &History, out: impl Write) -> io::Result<()> {
    let header = ["time_s", "submitted", "queued", "running", "completed", "workers", "controllers"];
    let jobs = [series::submitted, series::queued, series::running, series::completed].map(|of| Some(of(history)));
    let pool = [series::workers, series::controllers].map(|of| Some(of(history)).filter(|seen| seen.peak() > 0));
    let columns = || jobs.iter().chain(&pool);
    let mut times: Vec<Time> = columns().flatten().flat_map(|series| series.points()).map(|&(at, _)| at).collect();
    times.sort();
    times.dedup();
    let rows = times.into_iter().map(|at| {
        [time(Some(at))]
            .into_iter()
            .chain(columns().map(move |series| cell(series.as_ref().map(|series| series.at(at)))))
    });
    csv::write(out, &header, rows)
}
