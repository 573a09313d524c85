//! A run's figures and verdict. The field names are the public JSON.

use serde::Serialize;

use super::elasticity::Elasticity;
use super::history::{History, JobState, Worker};
use super::naming::{MOST_NAMED, name_jobs};
use super::schedule::Efficiency;
use super::sharing::Sharing;
use super::verdict::{Check, Finding, Verdict};
use super::waits::{Waits, percentiles};
use super::{concurrency, elasticity, schedule, series, sharing};
use crate::engine::model::event::{EndCause, Ending};
use crate::engine::model::run::{RunInfo, Source};
use crate::engine::model::twin::Twin;
use crate::engine::model::{RunName, Span, Speed, Time};

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub run: Option<RunName>,
    pub source: Source,
    pub setup: String,
    pub speed: Speed,
    pub seed: u64,
    pub verdict: Verdict,
    pub ending: Option<Ending>,
    pub jobs: Jobs,
    pub wait_s: Waits,
    /// From a job's submission until it could start, where a batch system says that any was held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_s: Option<Waits>,
    /// From submission to completion, over the jobs that completed.
    pub turnaround_s: Waits,
    pub makespan_s: Option<f64>,
    pub cost: Option<f64>,
    #[serde(rename = "nodes")]
    pub workers: Workers,
    pub controller: Controller,
    pub lag_ms: Lag,
    pub checks: Vec<Check>,
    pub findings: Vec<Finding>,
    /// The first of the failed jobs whose cause is known.
    pub failures: Vec<FailedJob>,
    /// What a reader should know before trusting the figures.
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elasticity: Option<Elasticity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<Efficiency>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sharing: Option<Sharing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub twin: Option<Box<Twin>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Jobs {
    pub submitted: u64,
    pub started: u64,
    pub completed: u64,
    pub failed: u64,
    /// A part of `failed`.
    pub cancelled: u64,
    pub unfinished: u64,
    pub lost: u64,
    pub duplicated: u64,
    pub attempts: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FailedJob {
    pub job: String,
    pub cause: String,
    /// The file with its output.
    pub output: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Workers {
    pub launched: Option<u64>,
    pub killed: Option<u64>,
    pub peak: Option<u64>,
    pub leaked: Option<u64>,
    pub node_seconds: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Controller {
    pub kills: Option<u64>,
    pub down_s: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Lag {
    pub p50: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
}

impl Summary {
    /// The figures, before any check.
    pub(super) fn measure(info: &RunInfo, history: &History) -> Self {
        let (jobs, last_end) = (count_jobs(history), history.last_end());
        let workers_known =
            info.source.is_replay() || history.workers.iter().any(|worker| worker.life(Time::ZERO).is_some());
        let notices = history.notices.iter().map(|(text, &count)| with_count(text, count));
        let remarks = [concurrency::note(info, history), unseen_starts(info, history)];
        Self {
            run: info.name.clone(),
            source: info.source,
            setup: info.setup.clone(),
            speed: info.speed,
            seed: info.seed,
            verdict: Verdict::Unknown,
            ending: history.ending.map(|(_, ending)| ending),
            wait_s: Waits::over(&history.jobs, |job| history.wait_of(job)),
            held_s: holds(history),
            turnaround_s: turnarounds(history),
            makespan_s: history.first_submit().zip(last_end).map(|(first, last)| (last - first).seconds()),
            cost: cost(info, history).filter(|_| workers_known),
            workers: if workers_known { count_workers(history, last_end) } else { Workers::default() },
            controller: controller(info, history),
            lag_ms: lag(history),
            checks: Vec::new(),
            findings: Vec::new(),
            failures: if info.source.is_replay() && jobs.failed > 0 { failed_jobs(history) } else { Vec::new() },
            jobs,
            notes: history.damage.iter().cloned().chain(notices).chain(remarks.into_iter().flatten()).collect(),
            elasticity: elasticity::measure(info, history),
            batch: schedule::measure(history),
            sharing: sharing::measure(history),
            twin: history.twin.clone(),
        }
    }
}

fn with_count(text: &str, count: u64) -> String {
    if count > 1 { format!("{text} ({count} times)") } else { text.to_owned() }
}

/// Where no start is ever told, the figures themselves show it.
fn unseen_starts(info: &RunInfo, history: &History) -> Option<String> {
    (info.source == Source::Live && !history.unseen_starts.is_empty() && !history.attempts.is_empty()).then(|| {
        let jobs = name_jobs(history, |job| history.unseen_starts.contains(&job.id));
        format!("the waits leave out {jobs}, as the logs may lack an attempt whose start no worker told of")
    })
}

fn failed_jobs(history: &History) -> Vec<FailedJob> {
    let failed = history.jobs.iter().filter(|job| job.state == JobState::Failed).filter_map(|job| {
        let (cause, output) = (history.cause_of(job)?.to_owned(), history.output_of(job).map(str::to_owned));
        Some(FailedJob { job: history.label_of(job.id), cause, output })
    });
    failed.take(MOST_NAMED).collect()
}

fn holds(history: &History) -> Option<Waits> {
    let holds = history.jobs.iter().map(|job| history.holds.get(&job.id).copied().unwrap_or_default());
    (!history.holds.is_empty()).then(|| Waits::of(holds.collect()))
}

fn turnarounds(history: &History) -> Waits {
    Waits::over(&history.jobs, |job| {
        (job.state == JobState::Completed && job.submit_known).then(|| (job.settled - job.submitted).max(Span::ZERO))
    })
}

fn count_jobs(history: &History) -> Jobs {
    let mut jobs =
        Jobs { submitted: history.jobs.len() as u64, attempts: history.attempts.len() as u64, ..Jobs::default() };
    for job in &history.jobs {
        jobs.started += u64::from(!job.attempts.is_empty() || job.completions > 0);
        jobs.duplicated += u64::from(job.completions > 1);
        match job.state {
            JobState::Completed => jobs.completed += 1,
            JobState::Failed => {
                jobs.failed += 1;
                jobs.cancelled += u64::from(history.is_cancelled(job));
            }
            JobState::Unfinished => jobs.unfinished += 1,
            JobState::Lost => jobs.lost += 1,
        }
    }
    jobs
}

fn count_workers(history: &History, last_end: Option<Time>) -> Workers {
    let lives = || history.workers.iter().filter_map(|worker| worker.life(Time::NEVER));
    let alive_until = |end: Time| {
        lives().map(|life| (life.end.min(end) - life.start.max(Time::ZERO)).max(Span::ZERO)).sum::<Span>().seconds()
    };
    Workers {
        launched: Some(lives().count() as u64),
        killed: Some(history.kills().len() as u64),
        peak: Some(series::workers(history).peak().unsigned_abs()),
        leaked: history.leaked.as_ref().map(|leaked| leaked.len() as u64),
        node_seconds: last_end.map(alive_until),
    }
}

fn cost(info: &RunInfo, history: &History) -> Option<f64> {
    let price = info.price?;
    let bill = |worker: &Worker| {
        let length = worker.life(history.horizon).map(|life| life.end - life.start)?;
        let is_free = matches!(worker.ended, Some((_, EndCause::Reclaimed))) && length < price.free_if_reclaimed_within;
        (!is_free).then(|| length.max(price.minimum))
    };
    let billed: Span = history.workers.iter().filter_map(bill).sum();
    let mut cost = billed.seconds() / 3600.0 * price.per_hour;
    for instance in history.service_instances.values() {
        let Some(started) = instance.started else { continue };
        let billed = (instance.ended.unwrap_or(history.horizon) - started).max(price.minimum);
        cost += billed.seconds() / 3600.0 * instance.price_per_hour?;
    }
    Some(cost)
}

fn controller(info: &RunInfo, history: &History) -> Controller {
    if !info.source.is_replay() && history.controller_starts.is_empty() && history.controller_kills().next().is_none() {
        return Controller::default();
    }
    let down: Span = history.outages.iter().map(|outage| outage.end - outage.start).sum();
    Controller { kills: Some(history.controller_kills().count() as u64), down_s: Some(down.seconds()) }
}

fn lag(history: &History) -> Lag {
    let mut lags: Vec<Span> = history.steps.iter().map(|step| step.lag).collect();
    let [p50, p99, max] = percentiles(&mut lags, [50, 99, 100]).map(|lag| lag.map(|lag| lag.0 as f64 / 1e3));
    Lag { p50, p99, max }
}
