//! A metric over time, as a monitoring system recorded it.

use crate::engine::model::Time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Curve {
    pub name: String,
    /// The file named a unit such as `req/min`, and the values have been converted to a second.
    pub is_rate: bool,
    /// In time order, no two at one time.
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// Since the Unix epoch, or since whatever the file counts from.
    pub at: Time,
    /// Absent where the file has an empty cell, `null` or `NaN`.
    pub value: Option<f64>,
}
