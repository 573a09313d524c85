//! Moments and stretches of the calendar, as an administrator names them.

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use crate::engine::model::{Span, Time};
use crate::hpc::slurm::values;
use crate::sys::clock;
use crate::sys::exit::Exit;

pub fn zoned(at: Time, zone: &TimeZone) -> ZonedDateTime {
    Timestamp::from_microsecond(at.0).unwrap_or_default().to_zoned_datetime(zone.clone())
}

/// `now`, `today`, `yesterday`, a date with or without a time, or a duration with units, meaning so long ago.
pub fn moment(text: &str, now: Time, zone: &TimeZone) -> Result<Time> {
    let midnight = |day: ZonedDateTime| Ok(Time(day.start_of_day()?.timestamp().as_microsecond()));
    let text = text.trim();
    match text.to_lowercase().as_str() {
        "now" => Ok(now),
        "today" => midnight(zoned(now, zone)),
        "yesterday" => midnight(zoned(now, zone).yesterday()?),
        // A bare number could be epoch seconds, seconds ago or a date without dashes.
        _ => Some(text)
            .filter(|text| text.parse::<f64>().is_err())
            .and_then(|text| {
                values::instant(text, zone).map(|at| at.earlier).or(text.parse().ok().map(|ago: Span| now - ago))
            })
            .ok_or_else(|| {
                Exit::Usage.because(format!(
                    "`{text}` is not a time; write 2024-03-01, 2024-03-01T08:00, yesterday, today, or 7d for 7 days ago"
                ))
            }),
    }
}

/// From `since` up to, but without, `until`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Period {
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Period {
    pub fn parse(since: Option<&str>, until: Option<&str>, zone: &TimeZone) -> Result<Self> {
        let now = clock::now();
        let read = |text: Option<&str>| text.map(|text| moment(text, now, zone)).transpose();
        match (read(since)?, read(until)?) {
            (Some(since), Some(until)) if since >= until => {
                Err(Exit::Usage.because("--since must come before --until, and a date alone means its midnight"))
            }
            (since, until) => Ok(Self { since, until }),
        }
    }

    pub fn yesterday(zone: &TimeZone) -> Result<Self> {
        Self::parse(Some("yesterday"), Some("today"), zone)
    }

    pub fn contains(self, at: Time) -> bool {
        self.since.is_none_or(|since| since <= at) && self.until.is_none_or(|until| at < until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yesterday_is_a_calendar_day_even_when_the_clocks_change() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = moment("2024-04-01T09:00", Time::ZERO, &zone).unwrap();
        let at = |text| moment(text, now, &zone).unwrap();
        assert_eq!(at("today") - at("Yesterday"), Span::secs(23 * 3600));
        assert_eq!(at("yesterday"), at("2024-03-31"));
        assert_eq!(at("2h"), at("2024-04-01 07:00"));
        assert!(moment("20240331", now, &zone).is_err());
    }
}
