//! The dates of one file, as spreadsheets and exports write them. Whether day or month comes first is settled by all of
//! them together.

mod spelling;
#[cfg(test)]
mod tests;

use std::fmt;

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use self::spelling::Written;
use super::excerpt;
use crate::engine::model::{Span, Time};

const DAY: Span = Span::secs(86_400);
const REMEMBERED_DAYS: usize = 64;

#[derive(Args, Clone, Copy, Debug, Default)]
pub struct DateFlag {
    /// How to read a date such as 3/1/2026 [default: as the file's other dates imply]
    #[arg(long, value_name = "ORDER")]
    pub dates: Option<Order>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

impl fmt::Display for Order {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if *self == Self::DayFirst { "day-first" } else { "month-first" })
    }
}

/// What a clock reading may mean. The two differ only in the hour that repeats when daylight saving ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub earlier: Time,
    pub later: Time,
}

impl Reading {
    pub fn exact(at: Time) -> Self {
        Self { earlier: at, later: at }
    }
}

/// The smallest unit that a date states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Day,
    Minute,
    Second,
}

/// A date, in both orders of day and month.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    readings: [Reading; 2],
    pub precision: Precision,
}

impl Stamp {
    pub fn at(self, order: Order) -> Reading {
        self.readings[order as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Dates {
    zone: TimeZone,
    named: Option<Order>,
    /// For each order, the first date that fits only that one.
    proofs: [Option<String>; 2],
    /// The first date that means another day in each order.
    doubtful: Option<String>,
    /// Days on which the clocks did not change, with their midnights. Asking the zone costs more than all other reading.
    midnights: Box<[([u8; 10], Time); REMEMBERED_DAYS]>,
}

impl From<TimeZone> for Dates {
    fn from(zone: TimeZone) -> Self {
        Self::new(zone, None)
    }
}

impl Dates {
    /// `zone` is that of times without an offset.
    pub fn new(zone: TimeZone, named: Option<Order>) -> Self {
        let midnights = Box::new([([0; 10], Time::ZERO); REMEMBERED_DAYS]);
        Self { zone, named, proofs: [None, None], doubtful: None, midnights }
    }

    /// A number is Unix time, or from 25569 to 73050 a spreadsheet's count of days.
    pub fn read(&mut self, text: &str) -> Option<Stamp> {
        if let Some(at) = self.read_usual(text) {
            return Some(Stamp { readings: [Reading::exact(at); 2], precision: Precision::Second });
        }
        let written = Written::parse(text)?;
        let readings = match written.walls.map(|wall| locate(wall?, written.offset, &self.zone)) {
            [Some(day_first), Some(month_first)] if day_first == month_first => [day_first; 2],
            // Those who write dots put the day first.
            [Some(day_first), Some(_)] if written.is_dotted && self.named.is_none() => {
                self.proofs[Order::DayFirst as usize].get_or_insert_with(|| excerpt(text, 40));
                [day_first; 2]
            }
            [Some(day_first), Some(month_first)] => {
                self.doubtful.get_or_insert_with(|| excerpt(text, 40));
                [day_first, month_first]
            }
            [day_first, month_first] => {
                let only = day_first.or(month_first)?;
                self.proofs[usize::from(day_first.is_none())].get_or_insert_with(|| excerpt(text, 40));
                [only; 2]
            }
        };
        Some(Stamp { readings, precision: written.precision })
    }

    /// `2024-03-01T08:00:00`, on a day without a change of the clocks.
    fn read_usual(&mut self, text: &str) -> Option<Time> {
        let (day, &[b'T' | b' ', h1, h2, b':', m1, m2, b':', s1, s2]) = text.as_bytes().split_first_chunk::<10>()?
        else {
            return None;
        };
        let pair = |tens: u8, ones: u8, limit: i64| {
            let value = i64::from(char::from(tens).to_digit(10)? * 10 + char::from(ones).to_digit(10)?);
            (value < limit).then_some(value)
        };
        let seconds = (pair(h1, h2, 24)? * 60 + pair(m1, m2, 60)?) * 60 + pair(s1, s2, 60)?;
        let place = (pair(day[5], day[6], 13)? * 32 + pair(day[8], day[9], 32)?) as usize % REMEMBERED_DAYS;
        if self.midnights[place].0 != *day {
            let date: jiff::civil::Date = text.get(..10)?.parse().ok()?;
            let [first, last] = [date.at(0, 0, 0, 0), date.at(23, 59, 59, 0)].map(|at| locate(at, None, &self.zone));
            let (first, last) = (first?, last?);
            if first.earlier != first.later || last != Reading::exact(first.earlier + DAY - Span::secs(1)) {
                return None;
            }
            self.midnights[place] = (*day, first.earlier);
        }
        Some(self.midnights[place].1 + Span::secs(seconds))
    }

    /// Whether the dates so far need an order and imply none, so that a later one may still settle it.
    pub fn is_open(&self) -> bool {
        self.doubtful.is_some() && self.named.is_none() && self.proofs == [None, None]
    }

    /// The order that fits all dates so far. The error says why there is no single one.
    pub fn order(&self) -> Result<Order, String> {
        match (self.named, &self.proofs, &self.doubtful) {
            (Some(named), proofs, _) => match &proofs[1 - named as usize] {
                Some(date) => Err(format!("the date `{date}` is not {named}, as --dates says")),
                None => Ok(named),
            },
            (None, [Some(day_first), Some(month_first)], _) => Err(format!(
                "it mixes day-first dates (`{day_first}`) with month-first ones (`{month_first}`); \
                 write them all as 2026-03-01 14:05"
            )),
            (None, [None, Some(_)], _) => Ok(Order::MonthFirst),
            (None, [None, None], Some(date)) => Err(format!(
                "day-first and month-first both fit all of its dates, such as `{date}`; \
                 say which with --dates day-first or --dates month-first"
            )),
            (None, _, _) => Ok(Order::DayFirst),
        }
    }
}

/// A lone date, if day and month cannot be confused in it and it is no spreadsheet's count of days.
pub fn unambiguous(text: &str, zone: &TimeZone) -> Option<Reading> {
    let written = Written::parse(text).filter(|written| !written.is_serial)?;
    let [day_first, month_first] = written.walls;
    let is_plain = written.is_dotted || day_first.zip(month_first).is_none_or(|(one, other)| one == other);
    locate(day_first.or(month_first).filter(|_| is_plain)?, written.offset, zone)
}

fn locate(wall: DateTime, offset: Option<Offset>, zone: &TimeZone) -> Option<Reading> {
    let time = |at: Timestamp| Time(at.as_microsecond());
    if let Some(offset) = offset {
        return offset.to_timestamp(wall).ok().map(time).map(Reading::exact);
    }
    let local = zone.to_ambiguous_timestamp(wall);
    match local.offset() {
        AmbiguousOffset::Fold { .. } => {
            Some(Reading { earlier: time(local.earlier().ok()?), later: time(local.later().ok()?) })
        }
        _ => local.compatible().ok().map(time).map(Reading::exact),
    }
}
