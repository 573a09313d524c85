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
}
