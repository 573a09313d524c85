//! The size that one metric asks for.

use std::ops::RangeInclusive;

use super::autoscaler::Target;

#[derive(Clone, Copy, Debug)]
pub struct Pods {
    /// Of those that are not terminating.
    pub ready: u32,
    pub unready: u32,
    /// Ready ones that are.
    pub terminating: u32,
}

/// `milli` is the metric in thousandths, and `tolerated` the ratios to its target that change nothing. Absent if no
/// pod can report the metric.
pub fn of(target: Target, milli: f64, current: u32, pods: Pods, tolerated: &RangeInclusive<f64>) -> Option<u32> {
    let unless_tolerated =
        |ratio: f64, size: f64| if tolerated.contains(&ratio) { current } else { size.ceil() as u32 };
    let (total, target) = match target {
        Target::Value(target) => {
            let ratio = milli / target;
            return Some(unless_tolerated(ratio, ratio * f64::from(pods.ready + pods.terminating)));
        }
        Target::AverageValue(target) => {
            return Some(unless_tolerated(milli / (target * f64::from(current)), milli / target));
        }
        Target::EachPod(target) => (milli, target),
        Target::Utilization(percent) => (milli / 1e3, percent),
    };
    let ratio_over = |count: u32| (total / f64::from(count)).floor() / target;
    let ratio = ratio_over(Some(pods.ready).filter(|&ready| ready > 0)?);
    if pods.unready == 0 || ratio <= 1.0 {
        return Some(unless_tolerated(ratio, ratio * f64::from(pods.ready)));
    }
    // Before growing, it counts the unready pods as idle, and does not let that turn it round.
    let all = pods.ready + pods.unready;
    let ratio = ratio_over(all);
    Some(unless_tolerated(ratio, ratio * f64::from(all)).max(current))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unready_pods_damp_growth_on_a_metric_of_each_pod() {
        let demand = |percent: f64, ready, unready| {
            let pods = Pods { ready, unready, terminating: 5 };
            of(Target::Utilization(50.0), percent * 1e3, ready + unready, pods, &(0.9..=1.1))
        };
        assert_eq!(demand(400.0, 4, 0), Some(8));
        assert_eq!(demand(400.0, 4, 1), Some(8));
        assert_eq!(demand(400.0, 4, 12), Some(16));
        assert_eq!(demand(100.0, 4, 12), Some(2));
        assert_eq!(demand(200.0, 4, 12), Some(16));
        assert_eq!(demand(0.0, 0, 3), None);
    }
}
