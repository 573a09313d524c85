//! By how much a run's figure may be worse than the baseline's.

use std::str::FromStr;

use serde::Serialize;

use super::{Column, FIGURES};
use crate::engine::analysis::checks;
use crate::engine::analysis::metrics::{self, Metric};
use crate::engine::analysis::unit::Unit;
use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::Span;
use crate::engine::model::wording::{counted, number, suggestion};

/// A number that was printed and read again may differ in its last digit.
const ROUNDING: f64 = 1e-12;

/// `FIGURE=10%`, or an amount such as `FIGURE=5s`.
#[derive(Clone)]
pub struct MaxChange {
    name: String,
    metric: &'static Metric,
    allowed: Allowed,
}

#[derive(Clone, Copy)]
enum Allowed {
    Share(f64),
    Amount(f64),
}

#[derive(Serialize)]
pub struct Judged {
    pub run: String,
    pub name: String,
    pub baseline: Option<f64>,
    pub value: Option<f64>,
    /// The worst value that passes.
    pub limit: Option<f64>,
    pub verdict: Verdict,
    /// Why it is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip)]
    pub metric: &'static Metric,
}

fn short_name(metric: &Metric) -> &'static str {
    metric.key.strip_suffix("_s").unwrap_or(metric.key)
}

impl FromStr for MaxChange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, amount) = text.split_once('=').ok_or("write FIGURE=AMOUNT, as in p95_wait=10% or max_wait=30s")?;
        let (name, amount) = (name.trim(), amount.trim());
        let all = || FIGURES.iter().map(|&(metric, _)| metric);
        let key = checks::metric_of(name).map_or(name, |metric| metric.key);
        let metric = all().find(|metric| metric.key == key || short_name(metric) == key).ok_or_else(|| {
            let (close, names) = (suggestion(name, all().map(short_name)), Vec::from_iter(all().map(short_name)));
            format!("there is no figure `{name}`{close}\nThe figures are {}", names.join(", "))
        })?;
        let read = |text: &str| text.trim().parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
        let allowed = match amount.strip_suffix('%') {
            Some(percent) => read(percent).map(|percent| Allowed::Share(percent / 100.0)),
            None if metric.unit == Unit::Seconds => {
                amount.parse().ok().map(|time: Span| Allowed::Amount(time.seconds()))
            }
            None => read(amount).map(Allowed::Amount),
        };
        let example = if metric.unit == Unit::Seconds { "a time such as 30s" } else { "a number" };
        let allowed = allowed.ok_or(format!("write a percentage such as 10%, or {example}, and neither below 0"))?;
        Ok(Self { name: name.to_owned(), metric, allowed })
    }
}

impl MaxChange {
    /// A change for the better always passes.
    pub fn judge(&self, first: &Column, run: &Column) -> Judged {
        let metric = self.metric;
        let (baseline, value) = match (first.mean_of_seeds(metric), run.mean_of_seeds(metric)) {
            means @ (Some(_), Some(_)) => means,
            _ => (first.figure(metric), run.figure(metric)),
        };
        let worse = if [metrics::UTILIZATION.key, metrics::JAIN_INDEX.key].contains(&metric.key) { -1.0 } else { 1.0 };
        let limit = baseline.map(|baseline| match self.allowed {
            Allowed::Share(share) => baseline * (1.0 + worse * share),
            Allowed::Amount(amount) => baseline + worse * amount,
        });
        let (left_out, lacks) =
            (run.undone() - first.undone(), |run: &Column| format!("{} has no such figure", run.label));
        let is_damaged = |run: &&Column| run.checks().any(|(name, _)| name == "damaged_logs");
        let (verdict, detail) = match (limit, value, [first, run].into_iter().find(is_damaged)) {
            (None, ..) => (Verdict::Unknown, Some(lacks(first))),
            (_, None, _) => (Verdict::Unknown, Some(lacks(run))),
            (.., Some(damaged)) => (Verdict::Unknown, Some(format!("the logs of {} are damaged", damaged.label))),
            (Some(limit), Some(value), _) if worse * (value - limit) > limit.abs() * ROUNDING => (Verdict::Fail, None),
            // Jobs that never ran would flatter the times.
            _ if metric.unit == Unit::Seconds && left_out > 0.0 => {
                let jobs = counted(run.undone() as u64, "job");
                (Verdict::Unknown, Some(format!("{jobs} did not complete, against {}", number(first.undone()))))
            }
            _ => (Verdict::Pass, None),
        };
        Judged { run: run.label.clone(), name: self.name.clone(), baseline, value, limit, verdict, detail, metric }
    }
}
