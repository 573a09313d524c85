//! What a figure counts.

use crate::engine::model::wording::{duration, money, number, percent};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Number,
    Seconds,
    Money,
    /// 1 is 100%.
    Ratio,
}

impl Unit {
    pub fn show(self) -> fn(f64) -> String {
        match self {
            Self::Number => number,
            Self::Seconds => duration,
            Self::Money => money,
            Self::Ratio => percent,
        }
    }

    /// Shows each of these values in one and the same unit, so that they can be compared at a glance.
    pub fn show_alike(self, values: &[Option<f64>]) -> impl Fn(f64) -> String + use<> {
        let sizes = || values.iter().flatten().copied().filter(|&value| value > 0.0);
        let (least, most) = (sizes().fold(f64::INFINITY, f64::min), sizes().fold(0.0, f64::max));
        let (size, symbol) = if (least >= 360.0 && most >= 3600.0) || most >= 1e5 { (3600.0, "h") } else { (1.0, "s") };
        move |value| {
            if self == Self::Seconds { format!("{} {symbol}", number(value / size)) } else { self.show()(value) }
        }
    }
}
