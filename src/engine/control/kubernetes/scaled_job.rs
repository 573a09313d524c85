//! KEDA's operator for a ScaledJob. It only ever adds Jobs, each of which ends by itself.

use super::autoscaler::{Autoscaler, Combine, MetricSpec, ScaledJob, Strategy, Target};

/// What one poll adds to the `unfinished` Jobs, of which `pending` have no running pod yet.
pub fn new_jobs(
    autoscaler: &Autoscaler,
    keda: &ScaledJob,
    readings: &[Option<f64>],
    unfinished: u32,
    pending: u32,
) -> u32 {
    let (min, pending) = (i64::from(autoscaler.min), i64::from(pending));
    let (running, max) = (i64::from(unfinished) - min, i64::from(autoscaler.max) - min);
    if running < 0 {
        return autoscaler.min - unfinished;
    }
    let Some((length, demand)) =
        combined(autoscaler, keda.combine, readings, max as f64).or((min > 0).then_some((0.0, 0.0)))
    else {
        return 0;
    };
    let (length, demand) = (length.ceil() as i64, (demand.ceil() as i64).min(max));
    let count = match keda.strategy {
        Strategy::Default => length.min(demand - running),
        Strategy::Custom { deduction, running_share } => {
            length.min(max).min((demand - deduction).saturating_sub((running as f64 * running_share) as i64))
        }
        Strategy::Accurate if demand + running - pending > max => length.min(max - running),
        Strategy::Accurate => length.min(demand - pending),
        Strategy::Eager => demand.min(max - running - pending),
    };
    count.clamp(0, u32::MAX.into()) as u32
}

/// The length of the queue and the Jobs that it asks for, if any trigger is active.
fn combined(autoscaler: &Autoscaler, combine: Combine, readings: &[Option<f64>], max: f64) -> Option<(f64, f64)> {
    let ask = |(metric, &reading): (&MetricSpec, &Option<f64>)| {
        let length = reading.filter(|&length| metric.activation.is_some_and(|above| length > above))?;
        let Target::AverageValue(milli) = metric.target else { return None };
        Some((length, (length * 1e3 / milli).min(max)))
    };
    let active = autoscaler.metrics.iter().zip(readings).filter_map(ask);
    let count = if combine == Combine::Avg { active.clone().count() as f64 } else { 1.0 };
    let (length, demand) = active.reduce(|first, other| match combine {
        Combine::Max if other.0 > first.0 => other,
        Combine::Min if other.0 < first.0 => other,
        Combine::Max | Combine::Min => first,
        Combine::Avg | Combine::Sum => (first.0 + other.0, first.1 + other.1),
    })?;
    Some((length / count, demand / count))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::control::kubernetes::autoscaler::Kind;
    use crate::engine::model::Span;

    fn added(strategy: Strategy, combine: Combine, min: u32, lengths: &[f64], [unfinished, pending]: [u32; 2]) -> u32 {
        let keda = ScaledJob { polling_interval: Span::secs(30), strategy, combine, deadline: None };
        let metric = MetricSpec {
            name: String::new(),
            target: Target::AverageValue(1e3),
            activation: Some(0.0),
            is_cached: false,
        };
        let (metrics, kind) = (vec![metric; lengths.len()], Kind::ScaledJob(keda.clone()));
        let readings = Vec::from_iter(lengths.iter().copied().map(Some));
        new_jobs(&Autoscaler { min, max: 10, metrics, behavior: None, kind }, &keda, &readings, unfinished, pending)
    }

    #[test]
    fn each_strategy_allows_for_the_unfinished_jobs_in_its_own_way() {
        let of = |strategy, length, jobs| added(strategy, Combine::Max, 0, &[length], jobs);
        assert_eq!([[0, 0], [3, 1], [5, 0]].map(|jobs| of(Strategy::Default, 4.0, jobs)), [4, 1, 0]);
        assert_eq!([[0, 0], [3, 1], [9, 1]].map(|jobs| of(Strategy::Accurate, 4.0, jobs)), [4, 3, 1]);
        assert_eq!([[0, 0], [3, 1], [7, 1]].map(|jobs| of(Strategy::Eager, 4.0, jobs)), [4, 4, 2]);
        assert_eq!(of(Strategy::Custom { deduction: 1, running_share: 0.5 }, 8.0, [5, 0]), 5);
        assert_eq!([0.0, 50.0].map(|length| of(Strategy::Default, length, [0, 0])), [0, 10]);
    }

    #[test]
    fn the_minimum_comes_on_top_and_idle_triggers_do_not_count() {
        assert_eq!([0, 2].map(|jobs| added(Strategy::Default, Combine::Max, 2, &[50.0], [jobs, 0])), [2, 8]);
        let combines = [Combine::Max, Combine::Min, Combine::Avg, Combine::Sum];
        assert_eq!(
            combines.map(|combine| added(Strategy::Default, combine, 0, &[2.0, 0.0, 5.0], [0, 0])),
            [5, 2, 4, 7]
        );
    }
}
