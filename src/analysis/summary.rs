//! A run's figures and verdict. The field names are the public JSON.

use serde::Serialize;

use super::batch::{self, Batch};
use super::checks::{self, Check, Verdict};
use super::elasticity::{self, Elasticity};
use super::ledger::{JobState, Ledger, Node};
use super::series;
use super::sharing::{self, Sharing};
use crate::model::event::{EndCause, Ending};
use crate::model::run::{RunInfo, Source};
use crate::model::{RunName, Span, Speed, Time};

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
    pub makespan_s: Option<f64>,
    pub cost: Option<f64>,
    pub nodes: Nodes,
    pub controller: Controller,
    pub lag_ms: Lag,
    pub checks: Vec<Check>,
    /// What a reader should know before trusting the figures.
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elasticity: Option<Elasticity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<Batch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sharing: Option<Sharing>,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Waits {
    pub mean: Option<f64>,
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Nodes {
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
    pub fn of(info: &RunInfo, ledger: &Ledger) -> Self {
        let last_end = ledger.last_end();
        let workers_known = info.source.is_replay() || ledger.nodes.iter().any(|node| node.life(Time::ZERO).is_some());
        let notices = ledger.notices.iter().map(|(text, &count)| counted(text, count));
        let mut summary = Self {
            run: info.name.clone(),
            source: info.source,
            setup: info.setup.clone(),
            speed: info.speed,
            seed: info.seed,
            verdict: Verdict::Unknown,
            ending: ledger.ending.map(|(_, ending)| ending),
            jobs: count_jobs(ledger),
            wait_s: Waits::of(ledger.jobs.iter().filter_map(|job| ledger.wait_of(job)).collect()),
            held_s: holds(ledger),
            makespan_s: ledger.first_submit().zip(last_end).map(|(first, last)| (last - first).seconds()),
            cost: cost(info, ledger).filter(|_| workers_known),
            nodes: if workers_known { count_nodes(ledger, last_end) } else { Nodes::default() },
            controller: controller(info, ledger),
            lag_ms: lag(ledger),
            checks: Vec::new(),
            notes: ledger.damage.iter().cloned().chain(notices).collect(),
            elasticity: elasticity::measure(info, ledger),
            batch: batch::measure(ledger),
            sharing: sharing::measure(ledger),
        };
        summary.checks = checks::evaluate(&info.limits, &summary, ledger);
        summary.verdict = summary.checks.iter().map(|check| check.verdict).max().unwrap_or(Verdict::Unknown);
        summary
    }
}

impl Waits {
    pub fn of(mut waits: Vec<Span>) -> Self {
        let total: i128 = waits.iter().map(|wait| i128::from(wait.0)).sum();
        let mean = (!waits.is_empty()).then(|| total as f64 / waits.len() as f64 / 1e6);
        let [p50, p95, p99, max] = percentiles(&mut waits, [50, 95, 99, 100]).map(|wait| wait.map(Span::seconds));
        Self { mean, p50, p95, p99, max }
    }
}

/// Nearest rank, for ascending `percents`.
fn percentiles<const N: usize>(values: &mut [Span], percents: [usize; N]) -> [Option<Span>; N] {
    let mut ordered_to = 0;
    percents.map(|percent| {
        let index = (values.len() * percent).div_ceil(100).checked_sub(1)?;
        let value = *values[ordered_to..].select_nth_unstable(index - ordered_to).1;
        ordered_to = index;
        Some(value)
    })
}

fn counted(text: &str, count: u64) -> String {
    if count > 1 { format!("{text} ({count} times)") } else { text.to_owned() }
}

fn holds(ledger: &Ledger) -> Option<Waits> {
    let holds = ledger.jobs.iter().map(|job| ledger.holds.get(&job.id).copied().unwrap_or_default());
    (!ledger.holds.is_empty()).then(|| Waits::of(holds.collect()))
}

fn count_jobs(ledger: &Ledger) -> Jobs {
    let mut jobs =
        Jobs { submitted: ledger.jobs.len() as u64, attempts: ledger.attempts.len() as u64, ..Jobs::default() };
    for job in &ledger.jobs {
        jobs.started += u64::from(!job.attempts.is_empty() || job.completions > 0);
        jobs.cancelled += u64::from(ledger.is_cancelled(job));
        jobs.duplicated += u64::from(job.completions > 1);
        *match job.state {
            JobState::Completed => &mut jobs.completed,
            JobState::Failed => &mut jobs.failed,
            JobState::Unfinished => &mut jobs.unfinished,
            JobState::Lost => &mut jobs.lost,
        } += 1;
    }
    jobs
}

fn count_nodes(ledger: &Ledger, last_end: Option<Time>) -> Nodes {
    let lives = || ledger.nodes.iter().filter_map(|node| node.life(Time::NEVER));
    let alive_until = |end: Time| {
        lives().map(|life| (life.end.min(end) - life.start.max(Time::ZERO)).max(Span::ZERO)).sum::<Span>().seconds()
    };
    Nodes {
        launched: Some(lives().count() as u64),
        killed: Some(ledger.kills().len() as u64),
        peak: Some(series::workers(ledger).peak().unsigned_abs()),
        leaked: ledger.leaked.as_ref().map(|leaked| leaked.len() as u64),
        node_seconds: last_end.map(alive_until),
    }
}

fn cost(info: &RunInfo, ledger: &Ledger) -> Option<f64> {
    let price = info.price?;
    let bill = |node: &Node| {
        let length = node.life(ledger.horizon).map(|life| life.end - life.start)?;
        let is_free = matches!(node.ended, Some((_, EndCause::Reclaimed))) && length < price.free_if_reclaimed_within;
        (!is_free).then(|| length.max(price.minimum))
    };
    let billed: Span = ledger.nodes.iter().filter_map(bill).sum();
    let mut cost = billed.seconds() / 3600.0 * price.per_hour;
    for instance in ledger.service_instances.values() {
        let Some(started) = instance.started else { continue };
        let billed = (instance.ended.unwrap_or(ledger.horizon) - started).max(price.minimum);
        cost += billed.seconds() / 3600.0 * instance.price_per_hour?;
    }
    Some(cost)
}

fn controller(info: &RunInfo, ledger: &Ledger) -> Controller {
    if !info.source.is_replay() && ledger.controller_starts.is_empty() && ledger.controller_kills().next().is_none() {
        return Controller::default();
    }
    let down: Span = ledger.outages.iter().map(|outage| outage.end - outage.start).sum();
    Controller { kills: Some(ledger.controller_kills().count() as u64), down_s: Some(down.seconds()) }
}

fn lag(ledger: &Ledger) -> Lag {
    let mut lags: Vec<Span> = ledger.steps.iter().map(|step| step.lag).collect();
    let [p50, p99, max] = percentiles(&mut lags, [50, 99, 100]).map(|lag| lag.map(|lag| lag.0 as f64 / 1e3));
    Lag { p50, p99, max }
}
