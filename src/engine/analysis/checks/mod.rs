//! Holds a run's figures against its limits. Missing evidence never passes.

mod counts;
mod replay;
mod times;

pub use self::times::overrun;
use super::metrics::{Metric, Origin};
use super::naming::abridge;
use super::summary::Summary;
use super::unit::Unit;
use super::verdict::{Check, Verdict};
use super::{History, metrics};
use crate::engine::model::Span;
use crate::engine::model::limits::Limits;
use crate::engine::model::wording::{counted, number};

/// A limit that the plan sets on a metric.
pub struct Bound {
    pub name: &'static str,
    pub metric: &'static Metric,
    pub limit: f64,
    judge: Judge,
}

/// Gets the metric's value held against the limit, and adds what the history knows besides. `None` leaves it out.
type Judge = fn(Check, &Metric, &Evidence<'_>) -> Option<Check>;

struct Evidence<'a> {
    summary: &'a Summary,
    history: &'a History,
    times: times::Times,
}

/// In the order in which checks are shown.
pub fn bounds(limits: &Limits) -> impl Iterator<Item = Bound> + use<> {
    let all = every_bound(limits).into_iter();
    all.filter_map(|(name, limit, metric, judge)| Some(Bound { name, metric, limit: limit?, judge }))
}

fn every_bound(limits: &Limits) -> [(&'static str, Option<f64>, &'static Metric, Judge); 15] {
    // Every field is named, so that a new one cannot go unchecked.
    let Limits {
        max_lost,
        max_unfinished,
        max_failed,
        max_leaked,
        max_duplicated,
        max_killed_without_fault,
        mean_wait,
        p50_wait,
        p95_wait,
        p99_wait,
        max_wait,
        p95_turnaround,
        max_turnaround,
        max_makespan,
        max_cost,
    } = *limits;
    let (count, seconds) = (|limit: Option<u64>| Some(limit? as f64), |limit: Option<Span>| limit.map(Span::seconds));
    [
        ("max_lost", count(Some(max_lost)), &metrics::LOST, counts::lost),
        ("max_unfinished", count(Some(max_unfinished)), &metrics::UNFINISHED, counts::unfinished),
        ("max_failed", count(Some(max_failed)), &metrics::FAILED, counts::failed),
        ("max_leaked", count(Some(max_leaked)), &metrics::LEAKED, counts::leaked),
        ("max_duplicated", count(max_duplicated), &metrics::DUPLICATED, counts::duplicated),
        ("max_killed_without_fault", count(max_killed_without_fault), &metrics::KILLED_WITHOUT_FAULT, counts::killed),
        ("mean_wait", seconds(mean_wait), &metrics::MEAN_WAIT, times::over_jobs),
        ("p50_wait", seconds(p50_wait), &metrics::P50_WAIT, times::over_jobs),
        ("p95_wait", seconds(p95_wait), &metrics::P95_WAIT, times::over_jobs),
        ("p99_wait", seconds(p99_wait), &metrics::P99_WAIT, times::over_jobs),
        ("max_wait", seconds(max_wait), &metrics::MAX_WAIT, times::over_jobs),
        ("p95_turnaround", seconds(p95_turnaround), &metrics::P95_TURNAROUND, times::over_jobs),
        ("max_turnaround", seconds(max_turnaround), &metrics::MAX_TURNAROUND, times::over_jobs),
        ("max_makespan", seconds(max_makespan), &metrics::MAKESPAN, times::makespan),
        ("max_cost", max_cost, &metrics::COST, cost),
    ]
}

/// A check's name in words.
pub fn label_of(name: &str) -> &str {
    match name {
        "failed_steps" => "Steps that failed",
        "replay_cut_short" => "Replay cut short",
        "untested_faults" => "Faults not tested",
        "damaged_logs" => "Damaged logs",
        _ => metric_of(name).map_or(name, |metric| metric.label),
    }
}

/// What the check of this name limits, if a plan can set it.
pub fn metric_of(name: &str) -> Option<&'static Metric> {
    every_bound(&Limits::default()).into_iter().find(|bound| bound.0 == name).map(|bound| bound.2)
}

impl Bound {
    pub fn is_on_waits(&self) -> bool {
        matches!(self.metric.origin, Origin::Waits(_))
    }
}

pub fn evaluate(limits: &Limits, summary: &Summary, history: &History) -> Vec<Check> {
    let evidence = Evidence { summary, history, times: times::Times::default() };
    let check = |Bound { name, metric, limit, judge }| {
        judge(Check { unit: metric.unit, ..Check::new(name, limit) }.with(metric.of(summary)), metric, &evidence)
    };
    let mut checks: Vec<Check> = bounds(limits).filter_map(check).collect();
    if summary.source.is_replay() {
        // Whatever is within its limit may not have stayed so.
        if summary.ending.is_none() {
            checks.iter_mut().for_each(|check| check.verdict = check.verdict.max(Verdict::Unknown));
        }
        checks.extend(replay::evaluate(summary, history));
    }
    if !history.damage.is_empty() {
        // The events that are missing could be any, and so could put any figure on either side of its limit.
        checks.iter_mut().for_each(|check| check.verdict = Verdict::Unknown);
        checks.push(Check::of_doubts("damaged_logs", history.damage.clone()));
    }
    checks
}

fn cost(check: Check, _: &Metric, Evidence { history, .. }: &Evidence<'_>) -> Option<Check> {
    let detail = || {
        let lives = || history.workers.iter().filter_map(|worker| worker.life(history.horizon));
        let hours = lives().map(|life| life.end - life.start).sum::<Span>().seconds() / 3600.0;
        format!("{} ran for {} hours in all", counted(lives().count() as u64, "worker"), number(hours))
    };
    Some(match check.verdict {
        Verdict::Pass => check,
        Verdict::Unknown => check.unknown("a machine has no price_per_hour".to_owned()),
        Verdict::Fail => check.naming(detail),
    })
}

impl Check {
    fn new(name: &'static str, limit: f64) -> Self {
        let (label, unit) = (label_of(name), Unit::Number);
        Self { name, limit, value: None, verdict: Verdict::Unknown, detail: None, label, unit }
    }

    fn with(self, value: Option<f64>) -> Self {
        let verdict = |value| if value <= self.limit { Verdict::Pass } else { Verdict::Fail };
        Self { value, verdict: value.map_or(Verdict::Unknown, verdict), ..self }
    }

    /// For a count: says what was counted, if anything was.
    fn naming(self, detail: impl FnOnce() -> String) -> Self {
        Self { detail: (self.value > Some(0.0)).then(detail), ..self }
    }

    /// Not a limit of the plan, but reasons why the other checks prove less than they seem to.
    fn of_doubts(name: &'static str, doubts: Vec<String>) -> Self {
        Self::new(name, 0.0).with(Some(doubts.len() as f64)).unknown(abridge(doubts.into_iter(), "; "))
    }

    fn unknown(self, reason: String) -> Self {
        Self { verdict: Verdict::Unknown, detail: Some(reason), ..self }
    }
}
