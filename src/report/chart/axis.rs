//! Axes: their range, unit and ticks.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::engine::model::Span;

const DAY: f64 = 86_400.0;
/// Times beyond this are a trace's Unix times.
const LATEST_CLOCK: f64 = 1e8;

#[derive(Clone, Debug)]
pub struct Axis {
    label: String,
    kind: Kind,
    range: Option<Range<f64>>,
    from_zero: bool,
}

#[derive(Clone, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum Kind {
    Number,
    Count,
    Percent,
    Seconds,
    Time,
    LogSeconds,
    Calendar(TimeZone),
    Categories(Vec<String>),
}

/// The least and greatest finite values seen.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent(Option<(f64, f64)>);

/// An axis with its range and ticks settled.
pub(super) struct Scale {
    pub label: String,
    /// The values at the left and right, or at the bottom and top.
    pub ends: (f64, f64),
    pub ticks: Vec<(f64, String)>,
    pub has_grid: bool,
}

/// An axis as a page's script takes it.
#[derive(Serialize)]
pub(super) struct Described<'a> {
    label: &'a str,
    kind: &'static str,
    range: Option<[f64; 2]>,
    from_zero: bool,
    names: &'a [String],
    /// From each of these times on, a calendar's zone is so many seconds ahead of UTC.
    offsets: Vec<(i64, i32)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Across { padded: bool },
    Up,
}

impl Extent {
    pub fn include(&mut self, value: f64) {
        if value.is_finite() {
            self.0 = Some(self.0.map_or((value, value), |(low, high)| (low.min(value), high.max(value))));
        }
    }
}

impl Axis {
    fn new(label: impl Into<String>, kind: Kind) -> Self {
        Self { label: label.into(), kind, range: None, from_zero: true }
    }

    pub fn number(label: impl Into<String>) -> Self {
        Self::new(label, Kind::Number)
    }

    /// Ticks fall on whole numbers.
    pub fn count(label: impl Into<String>) -> Self {
        Self::new(label, Kind::Count)
    }

    /// Values are ratios: 1 is shown as 100%.
    pub fn percent(label: impl Into<String>) -> Self {
        Self::new(label, Kind::Percent)
    }

    /// Values are seconds. The axis picks a unit from milliseconds to days, and adds it to the label.
    pub fn seconds(label: impl Into<String>) -> Self {
        Self::new(label, Kind::Seconds)
    }

    /// Values are seconds of a run. A page zooms all such axes together.
    pub fn time(label: impl Into<String>) -> Self {
        Self::new(label, Kind::Time)
    }

    /// Values are `log_of` seconds, which spreads out times from a moment to weeks.
    pub fn log_seconds(label: impl Into<String>) -> Self {
        Self::new(label, Kind::LogSeconds)
    }

    /// Has a place for 0, unlike a plain logarithm.
    pub fn log_of(seconds: f64) -> f64 {
        seconds.ln_1p()
    }

    /// Values are seconds since the Unix epoch.
    pub fn calendar(label: impl Into<String>, zone: TimeZone) -> Self {
        Self::new(label, Kind::Calendar(zone)).tight()
    }

    /// The value 0 is the first name, 1 the second, and so on. A y axis lists them from the top.
    pub fn categories(label: impl Into<String>, names: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::new(label, Kind::Categories(names.into_iter().map(|name| name.to_string()).collect()))
    }

    /// Shows this range, whatever the data.
    pub fn range(self, range: Range<f64>) -> Self {
        Self { range: Some(range), ..self }
    }

    /// Fits the data without reaching for zero.
    pub fn tight(self) -> Self {
        Self { from_zero: false, ..self }
    }

    pub(super) fn has_range(&self) -> bool {
        self.range.is_some()
    }

    pub(super) fn is_over_time(&self) -> bool {
        matches!(self.kind, Kind::Time | Kind::Calendar(_))
    }

    pub(super) fn names(&self) -> &[String] {
        if let Kind::Categories(names) = &self.kind { names } else { &[] }
    }

    /// `ends` takes the place of its own range.
    pub(super) fn described(&self, ends: Option<(f64, f64)>) -> Described<'_> {
        let range = ends.map(<[f64; 2]>::from).or(self.range.as_ref().map(|range| [range.start, range.end]));
        let mut offsets = Vec::new();
        if let (Kind::Calendar(zone), Some([low, high])) = (&self.kind, range) {
            let start = Timestamp::from_second(low as i64).unwrap_or_default();
            let changes =
                zone.following(start).map(|change| (change.timestamp().as_second(), change.offset().seconds()));
            offsets.push((start.as_second(), zone.to_offset(start).seconds()));
            offsets.extend(changes.take_while(|&(at, _)| at as f64 <= high));
        }
        let (label, kind) = (self.label.as_str(), (&self.kind).into());
        Described { label, kind, range, from_zero: self.from_zero, names: self.names(), offsets }
    }

    /// `length` is in pixels.
    pub(super) fn scale(&self, mut data: Extent, direction: Direction, length: f64) -> Scale {
        if let Kind::Categories(names) = &self.kind {
            return self.category_scale(names, direction, length);
        }
        if let Some(range) = &self.range {
            data = Extent::default();
            [range.start, range.end].into_iter().for_each(|end| data.include(end));
        } else if self.from_zero {
            data.include(0.0);
        }
        let (mut low, mut high) = data.0.unwrap_or((0.0, 1.0));
        if high - low <= high.abs() * 1e-12 {
            let room = (high.abs() * 1e-12).max(1.0);
            (low, high) = (if low == 0.0 { 0.0 } else { low - room }, high + room);
        }
        let span = high - low;
        match direction {
            _ if self.range.is_some() => {}
            Direction::Across { padded: false } => {}
            Direction::Across { padded: true } => (low, high) = (low - span * 0.025, high + span * 0.025),
            Direction::Up => (low, high) = (if low == 0.0 { low } else { low - span * 0.06 }, high + span * 0.08),
        }
        let most_ticks = (length / if direction == Direction::Up { 28.0 } else { 85.0 }).max(2.0);
        let (unit, ticks) = self.ticks(low, high, most_ticks);
        let label = if unit.is_empty() { self.label.clone() } else { format!("{} ({unit})", self.label) };
        Scale { label, ends: (low, high), ticks, has_grid: true }
    }

    fn ticks(&self, low: f64, high: f64, most: f64) -> (&str, Vec<(f64, String)>) {
        let (unit, size) = match &self.kind {
            Kind::Calendar(zone) => return (zone.iana_name().unwrap_or(""), calendar_ticks(low, high, most, zone)),
            Kind::LogSeconds => {
                let marks = [0, 1, 10, 60, 600, 3600, 21_600, 86_400, 604_800, 2_592_000].map(Span::secs);
                let ticks = marks.into_iter().map(|mark| (Self::log_of(mark.seconds()), mark.to_string()));
                return ("logarithmic", ticks.filter(|(at, _)| *at <= high).collect());
            }
            Kind::Percent => ("%", 0.01),
            // Far from second 0, one unit would need many decimals.
            Kind::Time if low > high - low && high > 600.0 && low < LATEST_CLOCK => {
                let step = clock_step((high - low) / most * 1.2);
                return ("", multiples(step, low, high).map(|at| (at, Span::from_seconds(at).to_string())).collect());
            }
            Kind::Seconds | Kind::Time => match high.abs().max(low.abs()) {
                ..0.5 => ("ms", 0.001),
                ..10_000.0 => ("s", 1.0),
                ..400_000.0 => ("h", 3600.0),
                _ => ("days", 86_400.0),
            },
            _ => ("", 1.0),
        };
        let least_step = if matches!(self.kind, Kind::Count) { 1.0 } else { 0.0 };
        let step = round_step((high - low) / size / most).max(least_step);
        let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        let ticks = multiples(step, low / size, high / size).map(|value| (value * size, grouped(value, decimals)));
        (unit, ticks.collect())
    }

    fn category_scale(&self, names: &[String], direction: Direction, length: f64) -> Scale {
        let (first, last) = (-0.5, names.len().max(1) as f64 - 0.5);
        let (ends, room) = match direction {
            Direction::Up => ((last, first), 13.0),
            Direction::Across { .. } => {
                let longest = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
                ((first, last), (longest as f64 * 8.0 + 8.0).clamp(40.0, 110.0))
            }
        };
        let stride = (names.len() as f64 * room / length).ceil().max(1.0) as usize;
        let ticks = names.iter().enumerate().step_by(stride).map(|(index, name)| (index as f64, name.clone()));
        Scale { label: self.label.clone(), ends, ticks: ticks.collect(), has_grid: false }
    }
}

impl Scale {
    /// 0 at the left or bottom, and 1 at the other end.
    pub fn fraction(&self, value: f64) -> f64 {
        (value - self.ends.0) / (self.ends.1 - self.ends.0)
    }
}

/// The least of 1, 2, 5, 10, … that is at least `rough`.
fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= rough).unwrap_or(10.0 * power)
}

fn multiples(step: f64, low: f64, high: f64) -> impl Iterator<Item = f64> {
    ((low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64).map(move |index| index as f64 * step)
}

/// 1,000,000, but 5000.
pub fn grouped(value: f64, decimals: usize) -> String {
    let mut text = format!("{:.decimals$}", value.abs());
    let digits = text.find('.').unwrap_or(text.len());
    if digits > 4 {
        (1..digits).rev().filter(|place| (digits - place).is_multiple_of(3)).for_each(|place| text.insert(place, ','));
    }
    if value < 0.0 { format!("−{text}") } else { text }
}

/// The least length that is round on a clock and at least `rough` seconds.
fn clock_step(rough: f64) -> f64 {
    let within_a_day = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
    match within_a_day.into_iter().map(f64::from).find(|&step| step >= rough) {
        _ if rough <= 0.5 => round_step(rough),
        Some(step) => step,
        None => round_step(rough / DAY).max(1.0) * DAY,
    }
}

/// The first of each month, with the year at the first tick and in January.
fn month_ticks(low: f64, high: f64, zone: &TimeZone) -> Vec<(f64, String)> {
    let start = zone.to_datetime(Timestamp::from_second(low as i64).unwrap_or_default());
    let months = (0..).map(|later| i32::from(start.month()) + later).map_while(|month| {
        let date = jiff::civil::Date::new(start.year() + (month / 12) as i16, (month % 12 + 1) as i8, 1).ok()?;
        let at = zone.to_timestamp(date.into()).ok()?.as_second() as f64;
        let format = if date.month() == 1 || month == i32::from(start.month()) { "%b %Y" } else { "%b" };
        (at <= high).then(|| (at, date.strftime(format).to_string()))
    });
    months.collect()
}

fn calendar_ticks(low: f64, high: f64, most: f64, zone: &TimeZone) -> Vec<(f64, String)> {
    if high - low > 100.0 * DAY {
        let months = month_ticks(low, high, zone);
        let stride = (months.len() as f64 / (1.5 * most)).ceil().max(1.0) as usize;
        return months.into_iter().step_by(stride).collect();
    }
    let step = clock_step((high - low) / most * 1.2).max(1.0);
    let offset = |at: f64| Timestamp::from_second(at as i64).map_or(0.0, |at| f64::from(zone.to_offset(at).seconds()));
    let mut last_date = None;
    let ticks = multiples(step, low + offset(low), high + offset(high)).filter_map(|wall| {
        let wall = TimeZone::UTC.to_datetime(Timestamp::from_second(wall as i64).ok()?);
        let is_new_day = last_date.replace(wall.date()) != Some(wall.date());
        let format = match step {
            DAY.. => "%Y-%m-%d",
            60.0.. if is_new_day => "%b %-d %H:%M",
            60.0.. => "%H:%M",
            _ => "%H:%M:%S",
        };
        Some((zone.to_timestamp(wall).ok()?.as_second() as f64, wall.strftime(format).to_string()))
    });
    ticks.filter(|(at, _)| (low..=high).contains(at)).collect()
}
