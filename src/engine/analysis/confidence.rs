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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_uses_students_t() {
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert_eq!(estimate.mean, 3.0);
        assert!((estimate.ci95.unwrap() - 2.776_445 * 0.5_f64.sqrt()).abs() < 1e-4);
        assert_eq!(Estimate::of(&[7.0]), Some(Estimate { mean: 7.0, ci95: None }));
        assert_eq!(Estimate::of(&[]), None);
    }
}
