//! The stretch of a run that `--from` and `--to` choose.

use std::ops::Range;

use crate::engine::model::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub from: Time,
    pub to: Time,
}

impl Window {
    pub const WHOLE: Self = Self { from: Time(i64::MIN), to: Time::NEVER };

    pub fn holds(self, at: Time) -> bool {
        self.from <= at && at <= self.to
    }

    pub fn meets(self, time: &Range<Time>) -> bool {
        self.from <= time.end && time.start <= self.to
    }

    /// The part of these seconds that lies in it.
    pub fn cut(self, seconds: Range<f64>) -> Range<f64> {
        seconds.start.max(self.from.seconds())..seconds.end.min(self.to.seconds())
    }
}
