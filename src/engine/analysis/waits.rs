//! The spread of a set of times.

use serde::Serialize;

use super::history::Job;
use crate::engine::model::Span;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Waits {
    pub mean: Option<f64>,
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
}

impl Waits {
    /// Of the jobs that have such a time.
    pub fn over(jobs: &[Job], time_of: impl Fn(&Job) -> Option<Span>) -> Self {
        let mut times = Vec::with_capacity(jobs.len());
        times.extend(jobs.iter().filter_map(time_of));
        Self::of(times)
    }

    pub fn of(mut waits: Vec<Span>) -> Self {
        let total: i128 = waits.iter().map(|wait| i128::from(wait.0)).sum();
        let mean = (!waits.is_empty()).then(|| total as f64 / waits.len() as f64 / 1e6);
        let [p50, p95, p99, max] = percentiles(&mut waits, [50, 95, 99, 100]).map(|wait| wait.map(Span::seconds));
        Self { mean, p50, p95, p99, max }
    }
}

/// Nearest rank, for ascending `percents`.
pub(super) fn percentiles<const N: usize>(values: &mut [Span], percents: [usize; N]) -> [Option<Span>; N] {
    let mut ordered_to = 0;
    percents.map(|percent| {
        let index = (values.len() * percent).div_ceil(100).checked_sub(1)?;
        let value = *values[ordered_to..].select_nth_unstable(index - ordered_to).1;
        ordered_to = index;
        Some(value)
    })
}
