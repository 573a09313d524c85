//! How long generated jobs take: a named distribution, or what was measured of real ones.

use rand::{Rng, RngExt};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::engine::model::Span;
use crate::engine::model::distribution::Distribution;
use crate::engine::model::sorting::SharedSort;

/// Added before a logarithm is taken, so that a time may be 0.
const TICK: f64 = 1e-6;
/// Without `max`, times grow until this many times fewer jobs are left than beyond the last percentile.
const TAIL: f64 = 10.0;
/// `min` and `max` stand where this many times fewer jobs are left than beyond the percentile next to them.
const EXTREME: f64 = 100.0;

#[derive(Clone, Debug)]
pub enum JobTime {
    Named(Distribution),
    /// Ascending points of a normal deviate and the logarithm of a time. Between two, the curve is a lognormal's.
    Percentiles(Vec<(f64, f64)>),
    /// Ascending points of a share of all jobs and a time, from a share of 0 to 1.
    Buckets(Vec<(f64, f64)>),
    /// Not empty.
    Recorded(Vec<Span>),
}

impl Default for JobTime {
    fn default() -> Self {
        Self::Named(Distribution::default())
    }
}

impl JobTime {
    pub fn sample(&self, rng: &mut impl Rng) -> Span {
        match self {
            Self::Named(distribution) => distribution.sample(rng),
            Self::Percentiles(points) => from_logarithm(between(points, deviate(rng.random()))),
            Self::Buckets(points) => Span::from_seconds(between(points, rng.random())),
            Self::Recorded(times) => times[rng.random_range(0..times.len() as u64) as usize],
        }
    }

    /// Times are even within a bucket, as Prometheus takes them. Those beyond the last reach to twice its bound.
    pub fn of_buckets(buckets: &[(Span, f64)], total: f64) -> Self {
        let bounded = buckets.iter().map(|(bound, count)| (count / total, bound.seconds()));
        let longest = buckets.last().map_or(Span::ZERO, |(bound, _)| bound.times(2.0).min(Span::LONGEST));
        Self::Buckets([(0.0, 0.0)].into_iter().chain(bounded).chain([(1.0, longest.seconds())]).collect())
    }

    /// `p50=2s,p95=9s,p99=40s`, perhaps with `min` and `max`.
    pub fn of_percentiles(text: &str) -> Result<Self, String> {
        let parts = text.split([',', ';']).map(str::trim).filter(|part| !part.is_empty());
        let mut given = parts.map(percentile).collect::<Result<Vec<_>, _>>()?;
        given.shared_sort_by(|a, b| a.0.total_cmp(&b.0));
        for [(share, time, name), (next_share, next_time, next)] in given.array_windows() {
            if share == next_share {
                return Err(format!("{next} is given twice"));
            } else if next_time < time {
                return Err(format!("{next} is {next_time}, which is less than the {time} of {name}"));
            }
        }
        let mut inner = given.iter().map(|(share, ..)| *share).filter(|share| *share > 0.0 && *share < 1.0);
        let Some(lowest) = inner.next().filter(|_| given.len() > 1) else {
            return Err("give at least two percentiles, as in p50=2s,p99=40s, or one and `max`".into());
        };
        let beyond = 1.0 - inner.next_back().unwrap_or(lowest);
        let (floor, ceiling) = (lowest / EXTREME, 1.0 - beyond / EXTREME);
        let point = |&(share, time, _): &(f64, Span, &str)| {
            (deviate(share.clamp(floor, ceiling)), (time.seconds() + TICK).ln())
        };
        let mut points: Vec<(f64, f64)> = given.iter().map(point).collect();
        let last = points.len() - 1;
        if given[last].0 < 1.0 {
            let end = deviate(1.0 - beyond / TAIL);
            points.push((end, on_line(points[last - 1], points[last], end)));
        }
        if given[0].0 > 0.0 {
            points.insert(0, (deviate(floor), on_line(points[0], points[1], deviate(floor))));
        }
        Ok(Self::Percentiles(points))
    }

    /// What percentiles leave open: the mean, and the longest time.
    pub fn implied(&self) -> Option<(Span, Span)> {
        const SLICES: u32 = 100_000;
        let Self::Percentiles(points) = self else { return None };
        let at = |slice: u32| from_logarithm(between(points, deviate((f64::from(slice) + 0.5) / f64::from(SLICES))));
        let mean = (0..SLICES).map(|slice| at(slice).seconds()).sum::<f64>() / f64::from(SLICES);
        Some((Span::from_seconds(mean), from_logarithm(points.last()?.1)))
    }
}

/// Its share of all jobs, its time and its name.
fn percentile(part: &str) -> Result<(f64, Span, &str), String> {
    let refusal = || format!("`{part}` is not a percentile such as p95=9s, or min=1s or max=5m");
    let (name, time) = part.split_once('=').ok_or_else(refusal)?;
    let percent = match name.trim().to_lowercase().as_str() {
        "min" => Some(0.0),
        "median" => Some(50.0),
        "max" => Some(100.0),
        "p999" => Some(99.9),
        "p9999" => Some(99.99),
        other => other.strip_prefix('p').and_then(|percent| percent.parse().ok()),
    };
    let is_valid = |percent: &f64| [0.0, 100.0].contains(percent) || (1e-6..=100.0 - 1e-6).contains(percent);
    Ok((percent.filter(is_valid).ok_or_else(refusal)? / 100.0, time.parse()?, name.trim()))
}

fn deviate(share: f64) -> f64 {
    Normal::standard().inverse_cdf(share)
}

fn from_logarithm(logarithm: f64) -> Span {
    Span::from_seconds(logarithm.exp() - TICK).clamp(Span::ZERO, Span::LONGEST)
}

fn on_line((x0, y0): (f64, f64), (x1, y1): (f64, f64), x: f64) -> f64 {
    y0 + (y1 - y0) * (x - x0) / (x1 - x0)
}

/// Level before the first point and after the last.
fn between(points: &[(f64, f64)], x: f64) -> f64 {
    match points.partition_point(|point| point.0 <= x) {
        0 => points[0].1,
        next if next == points.len() => points[next - 1].1,
        next => on_line(points[next - 1], points[next], x),
    }
}
