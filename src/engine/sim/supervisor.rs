//! The simulated controller, while it lives.

use crate::engine::control::controller::{Controller, Observation};
use crate::engine::model::{Span, Time};

pub struct Supervisor {
    pub controller: Controller,
    /// Ticks fall on whole intervals from here.
    pub started: Time,
    /// Kept between ticks, as the list of workers seldom changes.
    pub seen: Observation,
    /// The first tick that the controller asks for, whatever happens.
    pub asked: Time,
    /// The first tick that was still ahead when it was last looked for.
    pub upcoming: Time,
}

impl Supervisor {
    pub fn tick_after(&self, time: Time, interval: Span) -> Time {
        let ticks = ((time - self.started).0 / interval.0).saturating_add(1);
        self.started + Span(ticks.saturating_mul(interval.0))
    }
}
