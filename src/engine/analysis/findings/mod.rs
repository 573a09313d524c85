//! Why things went wrong, as far as the record itself shows. `study::diagnosis` tests the rest.

mod circumstances;
mod delivery;
mod trouble;

pub use self::trouble::Trouble;
use super::history::History;
use super::metrics::Origin;
use super::unit::Unit;
pub use super::verdict::{Cause, Finding};
use super::verdict::{Check, Verdict};
use super::waits::Waits;
use super::{checks, metrics};
use crate::engine::model::run::RunInfo;
use crate::engine::model::wording::{money, number};
use crate::engine::model::{Span, Time};

/// Those of the failed checks, in their order, and then what else delivery did to jobs.
pub(super) fn of(info: &RunInfo, checks: &[Check], history: &History) -> Vec<Finding> {
    let (mut findings, mut others) = (Vec::new(), delivery::findings(history));
    for check in checks.iter().filter(|check| check.verdict == Verdict::Fail && info.source.is_replay()) {
        // A delay that is shorter than the limit does not explain a check of times.
        let is_long = |finding: &Finding| check.unit != Unit::Seconds || finding.to_s - finding.from_s > check.limit;
        findings.push(match others.iter().position(|finding| finding.check == check.name && is_long(finding)) {
            Some(place) => others.remove(place),
            None => {
                let trouble = Trouble::of(check, history);
                let (cause, headline) = evident_cause(check, &trouble, info, history);
                trouble.finding(cause, format!("{headline} {}", trouble.text))
            }
        });
    }
    findings.extend(others);
    findings
}

fn evident_cause(check: &Check, trouble: &Trouble, info: &RunInfo, history: &History) -> (Cause, String) {
    let detail = check.detail.as_deref().unwrap_or_default();
    match (check.name, least_possible(check, info, history)) {
        ("max_failed", _) => (Cause::Job, format!("These failed: {detail}.")),
        ("max_leaked", _) => (Cause::Environment, format!("Teardown left {detail}.")),
        ("failed_steps", _) => (Cause::Environment, format!("The workload could not be carried out: {detail}.")),
        ("max_cost", Some(least)) => {
            (Cause::Job, format!("No pool can pass: if no slot were ever idle, it would cost {}.", money(least)))
        }
        (_, Some(least)) => {
            (Cause::Job, format!("No pool can pass: if no job ever waited, it would be {} s.", number(least)))
        }
        _ if trouble.is_at_maximum && is_on_speed(check) => (Cause::PoolMaximum, "The pool could not grow.".into()),
        _ => (Cause::Unknown, "The record alone does not show the cause.".into()),
    }
}

/// Whether more workers could help it.
pub fn is_on_speed(check: &Check) -> bool {
    check.unit == Unit::Seconds || ["max_unfinished", "replay_cut_short"].contains(&check.name)
}

/// What a check would come to without any wait or any idle slot, if that is over its limit too.
fn least_possible(check: &Check, info: &RunInfo, history: &History) -> Option<f64> {
    let (metric, jobs) = (checks::metric_of(check.name)?, history.jobs.iter());
    let least = match metric.origin {
        Origin::Turnarounds(statistic) => statistic(&Waits::of(jobs.map(|job| job.work).collect::<Vec<Span>>()))?,
        _ if metric.key == metrics::MAKESPAN.key => {
            let last: Time = jobs.map(|job| job.submitted + job.work).max()?;
            (last - history.first_submit()?).seconds()
        }
        _ if metric.key == metrics::COST.key => {
            let price = info.price.filter(|price| price.free_if_reclaimed_within == Span::ZERO)?;
            jobs.map(|job| job.work.seconds()).sum::<f64>() / 3600.0 / f64::from(info.slots) * price.per_hour
        }
        _ => return None,
    };
    (least > check.limit).then_some(least)
}
