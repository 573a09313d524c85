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

    /// Shows each of these values in one unit as far as it can, so that they can be compared at a glance.
    pub fn show_alike(self, values: &[Option<f64>]) -> impl Fn(f64) -> String + use<> {
        let sizes = || values.iter().flatten().copied().filter(|&value| value > 0.0);
        let (least, most) = (sizes().fold(f64::INFINITY, f64::min), sizes().fold(0.0, f64::max));
        let (size, symbol) = if (least >= 360.0 && most >= 3600.0) || most >= 1e5 { (3600.0, "h") } else { (1.0, "s") };
        move |value| {
            match self {
                // Nobody reads a thousandth of an hour.
                Self::Seconds if value > 0.0 && value < 360.0 => format!("{} s", number(value)),
                Self::Seconds => format!("{} {symbol}", number(value / size)),
                _ => self.show()(value),
            }
        }
    }
}
