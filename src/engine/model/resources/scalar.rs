//! An amount in thousandths, so that adding and taking away never drifts.

use std::fmt;
use std::ops::{Add, Sub};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scalar(i64);

impl Scalar {
    pub const ZERO: Self = Self(0);
    /// The most that a user may write. A million nodes of this size still add up without overflow.
    pub const LARGEST: Self = Self::units(1_000_000_000);

    pub const fn units(units: i64) -> Self {
        Self(units * 1000)
    }

    pub const fn thousandths(thousandths: i64) -> Self {
        Self(thousandths)
    }

    pub fn new(value: f64) -> Result<Self, String> {
        let scalar = Self((value * 1000.0).round() as i64);
        let cause = match scalar {
            _ if !value.is_finite() => "is not a finite number",
            _ if value < 0.0 => "is negative",
            Self::ZERO if value > 0.0 => "is below the smallest amount, 0.001",
            _ if scalar > Self::LARGEST => "is above the largest amount, 1000000000",
            _ => return Ok(scalar),
        };
        Err(if value.abs() < 1e15 { format!("{value} {cause}") } else { format!("{value:e} {cause}") })
    }

    pub fn value(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    pub fn times(self, count: u32) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }

    /// Absent if `whole` is zero.
    pub fn fraction_of(self, whole: Self) -> Option<f64> {
        (whole.0 > 0).then(|| self.0 as f64 / whole.0 as f64)
    }

    /// How many times `part` fits. Nothing fits without limit.
    pub fn room_for(self, part: Self) -> u32 {
        self.0.checked_div(part.0).map_or(u32::MAX, |count| count.try_into().unwrap_or(u32::MAX))
    }
}

impl Add for Scalar {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// Stops at zero.
impl Sub for Scalar {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self((self.0 - other.0).max(0))
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value().fmt(out)
    }
}
