//! Turns the local times of Torque's logs into instants.

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use crate::engine::model::{Span, Time};

/// Every zone in use is a multiple of this from UTC.
pub const QUARTER_HOUR: i64 = 900;
/// Threads of the server may log slightly out of order.
const DISORDER: Span = Span::secs(120);

/// Reads one log's times in the order of its lines, which tells the two passes of a repeated hour apart.
pub struct Clock<'a> {
    zone: &'a TimeZone,
    latest: Option<Time>,
    /// Times that the zone's clocks showed twice.
    pub repeated: u64,
    /// How often time ran backwards, as it does in the wrong zone.
    pub reversals: u64,
}

impl<'a> Clock<'a> {
    pub fn new(zone: &'a TimeZone) -> Self {
        Self { zone, latest: None, repeated: 0, reversals: 0 }
    }

    /// Absent for a date at the very limit of the calendar.
    pub fn instant(&mut self, wall: DateTime) -> Option<Time> {
        let readings = self.zone.to_ambiguous_timestamp(wall);
        let [earlier, later] = [readings.earlier().ok()?, readings.later().ok()?].map(|at| Time(at.as_microsecond()));
        let is_past = |at: Time| self.latest.is_some_and(|latest| at < latest - DISORDER);
        let at = if is_past(earlier) { later } else { earlier };
        self.reversals += u64::from(is_past(at));
        self.repeated += u64::from(earlier != later);
        self.latest = Some(at);
        Some(at)
    }
}

/// The instant at which a clock that is `offset` from UTC shows `wall`.
pub fn at_offset(wall: DateTime, offset: Offset) -> Option<Time> {
    offset.to_timestamp(wall).ok().map(|at| Time(at.as_microsecond()))
}

/// The offset from UTC of a clock that showed `wall` at about `instant`, if a zone can be that far off.
pub fn offset_between(wall: DateTime, instant: Time) -> Option<Offset> {
    let quarters = ((at_offset(wall, Offset::UTC)? - instant).seconds() / QUARTER_HOUR as f64).round();
    (quarters.abs() <= 15.0 * 4.0).then(|| Offset::from_seconds(quarters as i32 * QUARTER_HOUR as i32).ok())?
}
