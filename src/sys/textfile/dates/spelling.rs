//! Takes one date apart.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{self, Date, DateTime};
use jiff::tz::Offset;

use super::Precision;

/// A spreadsheet's numbers for the days of 1970 to 2099.
const SERIAL_DAYS: Range<f64> = 25_569.0..73_051.0;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

pub struct Written {
    /// Read day-first and month-first.
    pub walls: [Option<DateTime>; 2],
    pub offset: Option<Offset>,
    pub precision: Precision,
    pub is_dotted: bool,
    pub is_serial: bool,
}

impl Written {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        Self::of_number(text).or_else(|| Self::of_calendar(text))
    }

    fn plain(wall: DateTime, offset: Option<Offset>) -> Self {
        Self { walls: [Some(wall); 2], offset, precision: Precision::Second, is_dotted: false, is_serial: false }
    }

    fn of_number(text: &str) -> Option<Self> {
        let in_utc = |micros: i64| Timestamp::from_microsecond(micros).ok().map(|at| Offset::UTC.to_datetime(at));
        let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
        let (number, fraction) = (digits::<i64>(whole)?, billionths(fraction)?);
        let days = number as f64 + f64::from(fraction) / 1e9;
        if SERIAL_DAYS.contains(&days) {
            let seconds = ((days - SERIAL_DAYS.start) * 86_400.0).round() as i64;
            return Some(Self { is_serial: true, ..Self::plain(in_utc(seconds * 1_000_000)?, None) });
        }
        let micros = match whole.len() {
            _ if number == 0 && fraction == 0 => 0,
            9 | 10 => number * 1_000_000 + i64::from(fraction / 1000),
            13 => number * 1000 + i64::from(fraction / 1_000_000),
            14 => return Some(Self::plain(DateTime::strptime("%Y%m%d%H%M%S", whole).ok()?, None)),
            16 => number,
            19 => number / 1000,
            _ => return None,
        };
        Some(Self::plain(in_utc(micros)?, Some(Offset::UTC)))
    }

    fn of_calendar(text: &str) -> Option<Self> {
        let Some(colon) = text.find(':') else {
            if text.contains('T') && text.starts_with(|c: char| c.is_ascii_digit()) {
                // ISO 8601 without its colons.
                let exact = text.parse().ok().map(|at| Self::plain(Offset::UTC.to_datetime(at), Some(Offset::UTC)));
                return exact.or_else(|| Some(Self::plain(text.parse().ok()?, None)));
            }
            return Self::of_parts(text, None, (civil::Time::midnight(), Precision::Day), None);
        };
        let (date, rest) = text.split_at(text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let (clock, rest) = rest.split_at(rest.find(|c: char| !"0123456789:.,".contains(c)).unwrap_or(rest.len()));
        let (mut afternoon, mut offset, mut year) = (None, None, None);
        for word in rest.split('[').next()?.split_whitespace() {
            let is = |spellings: [&str; 2]| spellings.iter().any(|spelling| word.eq_ignore_ascii_case(spelling));
            if is(["am", "a.m."]) || is(["pm", "p.m."]) {
                afternoon = Some(word.starts_with(['p', 'P']));
            } else if word.len() == 4 && digits::<i16>(word).is_some() {
                year = Some(word);
            } else if offset.is_none() {
                // An abbreviation such as CST means several zones, and is of no use unless it follows an offset.
                offset = Some(zone_offset(word)?);
            }
        }
        let date = date.strip_suffix(['T', 't']).filter(|date| date.ends_with(char::is_numeric)).unwrap_or(date);
        Self::of_parts(date, year, time_of_day(clock, afternoon)?, offset)
    }

    /// `late_year` follows the time of day, as in `Fri Mar  1 08:00:00 2024`.
    fn of_parts(
        date: &str,
        late_year: Option<&str>,
        (time, precision): (civil::Time, Precision),
        offset: Option<Offset>,
    ) -> Option<Self> {
        let parts = date.split([' ', '-', '/', '.', ',', '_', '@']).filter(|part| !part.is_empty());
        let mut parts = parts.skip_while(|part| place_among(&WEEKDAYS, part).is_some()).chain(late_year);
        let ([first, second, third], None) = ([parts.next()?, parts.next()?, parts.next()?], parts.next()) else {
            return None;
        };
        let month_named = |part| place_among(&MONTHS, part).map(|place| place as i8 + 1);
        let wall = |year: &str, month: Option<i8>, day: &str| {
            Some(Date::new(full_year(year)?, month?, digits(day)?).ok()?.to_datetime(time))
        };
        let walls = if first.len() == 4 && digits::<i16>(first).is_some() {
            [wall(first, digits(second).or(month_named(second)), third); 2]
        } else if let Some(month) = month_named(first) {
            [wall(third, Some(month), second); 2]
        } else if let Some(month) = month_named(second) {
            [wall(third, Some(month), first); 2]
        } else if third.len() == 2 && !date.contains(['/', '.']) {
            // `26-03-01` may as well start with its year.
            return None;
        } else {
            [wall(third, digits(second), first), wall(third, digits(first), second)]
        };
        Some(Self { walls, offset, precision, is_dotted: date.contains('.'), is_serial: false })
    }
}

fn digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

/// What the digits after a decimal point stand for.
fn billionths(fraction: &str) -> Option<i32> {
    let mut places = std::iter::successors(Some(100_000_000), |place| Some(place / 10));
    fraction.chars().map(|digit| Some(digit.to_digit(10)? as i32 * places.next()?)).sum()
}

/// A name is whole, or cut to three letters or more.
fn place_among(names: &[&str], word: &str) -> Option<usize> {
    let begins = |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    names.iter().position(begins).filter(|_| word.len() >= 3)
}

fn full_year(text: &str) -> Option<i16> {
    match (text.len(), digits(text)?) {
        (2, year @ 70..) => Some(1900 + year),
        (2, year) => Some(2000 + year),
        (4, year @ 1969..) => Some(year),
        _ => None,
    }
}

fn time_of_day(clock: &str, afternoon: Option<bool>) -> Option<(civil::Time, Precision)> {
    let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, ""));
    let mut parts = clock.splitn(3, ':');
    let (hour, minute, second) = (digits::<i8>(parts.next()?)?, digits(parts.next()?)?, parts.next());
    let hour = match afternoon {
        Some(afternoon) if hour <= 12 => hour % 12 + 12 * i8::from(afternoon),
        Some(_) => return None,
        None => hour,
    };
    // `57:03.5` is minutes and seconds.
    let precision =
        if second.is_some() { Precision::Second } else { fraction.is_empty().then_some(Precision::Minute)? };
    let second = match digits(second.unwrap_or("0"))? {
        60 => 59,
        second => second,
    };
    Some((civil::Time::new(hour, minute, second, billionths(fraction)?).ok()?, precision))
}

/// `Z`, `UTC`, `+01`, `+0100`, `-07:00` or `GMT+1`.
fn zone_offset(word: &str) -> Option<Offset> {
    let rest = ["UTC", "GMT", "Z", "z"].iter().find_map(|name| word.strip_prefix(name)).unwrap_or(word);
    let (sign, size) = match rest.split_at_checked(1) {
        None if rest.is_empty() => return Some(Offset::UTC),
        Some(("+", size)) => (1, size),
        Some(("-", size)) => (-1, size),
        _ => return None,
    };
    let (hours, minutes) =
        size.split_once(':').or_else(|| size.split_at_checked(2).filter(|_| size.len() == 4)).unwrap_or((size, "0"));
    let (hours, minutes) = (digits::<u8>(hours)?, digits::<u8>(minutes).filter(|minutes| *minutes < 60)?);
    Offset::from_seconds(sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60)).ok()
}
