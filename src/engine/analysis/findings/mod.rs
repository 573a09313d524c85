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
use crate::engine::model::run::Source;
use crate::engine::model::wording::number;
use crate::engine::model::{Span, Time};

/// Those of the failed checks, in their order, and then what else delivery did to jobs.
pub(super) fn of(source: Source, checks: &[Check], history: &History) -> Vec<Finding> {
    let (mut findings, mut others) = (Vec::new(), delivery::findings(history));
    for check in checks.iter().filter(|check| check.verdict == Verdict::Fail && source.is_replay()) {
        // A delay that is shorter than the limit does not explain a check of times.
        let is_long = |finding: &Finding| check.unit != Unit::Seconds || finding.to_s - finding.from_s > check.limit;
        findings.push(match others.iter().position(|finding| finding.check == check.name && is_long(finding)) {
            Some(place) => others.remove(place),
            None => {
                let trouble = Trouble::of(check, history);
                let (cause, headline) = evident_cause(check, &trouble, history);
                trouble.finding(cause, format!("{headline} {}", trouble.text))
            }
        });
    }
    findings.extend(others);
    findings
}

fn evident_cause(check: &Check, trouble: &Trouble, history: &History) -> (Cause, String) {
    let detail = check.detail.as_deref().unwrap_or_default();
    match (check.name, least_possible(check, history)) {
        ("max_failed", _) => (Cause::Job, format!("These failed: {detail}.")),
        ("max_leaked", _) => (Cause::Environment, format!("Teardown left {detail}.")),
        ("failed_steps", _) => (Cause::Environment, format!("The workload could not be carried out: {detail}.")),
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

/// What a check of turnarounds or the makespan would come to without any wait, if that is over its limit too.
pub fn least_possible(check: &Check, history: &History) -> Option<f64> {
    let (metric, jobs) = (checks::metric_of(check.name)?, history.jobs.iter());
    let least = match metric.origin {
        Origin::Turnarounds(statistic) => statistic(&Waits::of(jobs.map(|job| job.work).collect::<Vec<Span>>()))?,
        _ if metric.key == metrics::MAKESPAN.key => {
            let last: Time = jobs.map(|job| job.submitted + job.work).max()?;
            (last - history.first_submit()?).seconds()
        }
        _ => return None,
    };
    (least > check.limit).then_some(least)
}
