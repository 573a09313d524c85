//! A metric over time, as a monitoring system recorded it.

use crate::engine::model::{Span, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Curve {
    pub name: String,
    /// The time in a unit that the file named, such as `req/min`. The values have been converted to a second.
    pub period: Option<Span>,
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
