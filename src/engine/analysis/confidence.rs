//! Means over random seeds, with Student's 95% confidence interval.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub mean: f64,
    /// Half the interval's width; absent for a single sample.
    pub ci95: Option<f64>,
}

impl Estimate {
    pub fn of(samples: &[f64]) -> Option<Self> {
        let count = samples.len() as f64;
        let spread = StudentsT::new(0.0, 1.0, count - 1.0).ok();
        let ci95 = spread.map(|student| student.inverse_cdf(0.975) * samples.std_dev() / count.sqrt());
        (!samples.is_empty()).then(|| Self { mean: samples.mean(), ci95 })
    }
}

/// Welch's test of whether two sets of samples differ by more than their noise. It errs once in twenty over all the
/// `questions` that are asked together. Absent unless each has two samples.
pub fn differ(one: &[f64], other: &[f64], questions: usize) -> Option<bool> {
    if one.len().min(other.len()) < 2 {
        return None;
    }
    let [a, b] = [one, other].map(|samples| samples.variance() / samples.len() as f64);
    let freedom = (a + b).powi(2) / (a * a / (one.len() - 1) as f64 + b * b / (other.len() - 1) as f64);
    let bound = |student: StudentsT| student.inverse_cdf(1.0 - 0.025 / questions as f64) * (a + b).sqrt();
    Some((one.mean() - other.mean()).abs() > StudentsT::new(0.0, 1.0, freedom).map_or(0.0, bound))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_must_exceed_the_noise() {
        // The standard error is 1, with 8 degrees of freedom, for which Student's bound is 2.306.
        let shifted = |by: f64| [1.0, 2.0, 3.0, 4.0, 5.0].map(|sample| sample + by);
        assert_eq!([2.2, 2.4].map(|by| differ(&shifted(0.0), &shifted(by), 1)), [Some(false), Some(true)]);
        assert_eq!(differ(&shifted(0.0), &shifted(2.4), 10), Some(false));
        assert_eq!([1.0, 2.0].map(|other| differ(&[1.0; 2], &[other; 2], 1)), [Some(false), Some(true)]);
        assert_eq!(differ(&[1.0], &shifted(9.0), 1), None);
    }

    #[test]
    fn the_interval_uses_students_t() {
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert_eq!(estimate.mean, 3.0);
        assert!((estimate.ci95.unwrap() - 2.776_445 * 0.5_f64.sqrt()).abs() < 1e-4);
        assert_eq!(Estimate::of(&[7.0]), Some(Estimate { mean: 7.0, ci95: None }));
        assert_eq!(Estimate::of(&[]), None);
    }
}
