//! Numbers, times and headings, as people and spreadsheets write them in a table.

use std::borrow::Cow;
use std::ops::Range;

use super::EARLIEST_UNIX_TIME;
use crate::engine::model::{Span, Time};
use crate::hpc::slurm;
use crate::sys::textfile::dates::{Dates, Order, Stamp};

/// The years 2000 to 2050, as a spreadsheet counts days.
pub const SPREADSHEET_DAYS: Range<f64> = 36_526.0..54_789.0;

/// An instant. What a date means is known only once the whole file has been read.
#[derive(Clone, Copy)]
pub enum Moment {
    SinceZero(Span),
    Date(Stamp),
}

impl Moment {
    /// A Unix time in seconds stays a plain number.
    pub fn read(cell: &str, unit: Option<f64>, delimiter: char, dates: &mut Dates) -> Result<Self, String> {
        let number = with_decimal_point(cell, delimiter)?;
        duration_in(&number, unit).map(Self::SinceZero).or_else(|cause| {
            let counts_days = |number: f64| unit == seconds_in("days") && SPREADSHEET_DAYS.contains(&number);
            let may_be_date =
                !number.parse().is_ok_and(|number: f64| number < EARLIEST_UNIX_TIME && !counts_days(number));
            let date = may_be_date.then(|| dates.read(&number)).flatten();
            date.map(Self::Date).ok_or_else(|| cause + "; nor is it a date such as 2025-04-07 08:00:00")
        })
    }

    pub fn plain(self) -> Option<Span> {
        if let Self::SinceZero(span) = self { Some(span) } else { None }
    }

    /// The earlier and the later, which differ only in the hour that autumn repeats.
    pub fn readings(self, order: Order) -> (Time, Time) {
        match self {
            Self::SinceZero(span) => (Time::ZERO + span, Time::ZERO + span),
            Self::Date(stamp) => {
                let reading = stamp.at(order);
                (reading.earlier, reading.later)
            }
        }
    }
}

/// How programs write that they have no value.
pub fn is_blank(cell: &str) -> bool {
    let marks = ["", "-", "nan", "nat", "null", "none", "na", "n/a", "#n/a", "unknown", "undefined", "no data"];
    marks.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
}

/// In lower case. `runTimeMs` has three.
pub fn words(heading: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(heading.len());
    for letter in heading.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// The seconds in the unit that a heading of times names: at its end, or anywhere if the word can be nothing else.
pub fn unit_of(heading: &str) -> Option<f64> {
    let mut words = words(heading);
    // `last 7 days` is no unit.
    words.dedup_by(|word, before| before.parse::<u32>().is_ok() && seconds_in(word).is_some());
    let is_plain = |word: &&String| word.len() > 3 && word.ends_with('s') || ["ms", "msec", "sec"].contains(&&***word);
    let last = words.last()?;
    let joined = || ["duration", "latency", "time"].iter().find_map(|name| seconds_in(last.rsplit_once(name)?.1));
    let anywhere = || words.iter().filter(is_plain).find_map(|word| seconds_in(word));
    anywhere().or_else(|| seconds_in(last)).or_else(joined)
}

/// Of the seconds in a unit that `seconds_in` knows.
pub fn unit_name(seconds: f64) -> &'static str {
    let names = ["nanoseconds", "microseconds", "milliseconds", "seconds", "minutes", "hours", "days"];
    names.into_iter().find(|name| seconds_in(name) == Some(seconds)).unwrap_or_default()
}

/// Of a unit of time, in lower case.
pub fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "ns" | "nanos" | "nanoseconds" => 1e-9,
        "us" | "µs" | "usec" | "micros" | "microseconds" => 1e-6,
        "ms" | "msec" | "msecs" | "millis" | "milliseconds" => 1e-3,
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => 86_400.0,
        _ => return None,
    })
}

/// Seconds, units, or a clock's `01:30:00`. `1:30` is refused, as it may be hours and minutes or minutes and seconds.
pub fn duration(cell: &str) -> Result<Span, String> {
    // A data frame writes `0 days 01:30:00`.
    let on_clock = || slurm::duration(&cell.replace(" days ", "-").replace(" day, ", "-").replace(" days, ", "-"));
    let is_valid = |time: &Span| cell.matches(':').count() == 2 && *time <= Span::LONGEST;
    cell.parse().or_else(|cause| on_clock().filter(is_valid).ok_or(cause))
}

/// `unit` is the seconds in the unit that the heading names, for a plain number.
pub fn duration_in(cell: &str, unit: Option<f64>) -> Result<Span, String> {
    match unit.and_then(|unit| Some(cell.parse::<f64>().ok()? * unit)) {
        Some(seconds) if (0.0..=Span::LONGEST.seconds()).contains(&seconds) => Ok(Span::from_seconds(seconds)),
        Some(_) => Err(format!("`{cell}` is not a duration from 0 to the limit of 100 years")),
        None => duration(cell),
    }
}

/// Spreadsheets save with semicolons where the decimal mark is a comma, and a point there marks thousands.
pub fn with_decimal_point(cell: &str, delimiter: char) -> Result<Cow<'_, str>, String> {
    let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_fraction = |text: &str| text.split(['E', 'e']).next().is_some_and(are_digits);
    if let Some(plain) = without_thousands(cell) {
        return Ok(plain.into());
    }
    let marks: &[char] = if delimiter == ';' { &[',', '.'] } else { &[','] };
    match cell.split_once(marks).filter(|(before, after)| are_digits(before) && is_fraction(after)) {
        Some((before, after)) if before.len() <= 3 && after.len() == 3 && !before.starts_with('0') => Err(format!(
            "`{cell}` may mean {before}{after} or {before} and a fraction; save numbers without thousands separators, \
             or with another count of decimals"
        )),
        Some((before, after)) if delimiter != ',' || after.len() != 3 => Ok(format!("{before}.{after}").into()),
        _ => Ok(cell.into()),
    }
}

/// Only where the separators can be nothing else: `1,600.0`, `1.600,0`, `1 600` and `1,600,000`.
fn without_thousands(cell: &str) -> Option<String> {
    let is_other = |c: char| !c.is_ascii_digit();
    let (first, mut rest) = cell.split_at(cell.find(is_other).filter(|at| (1..=3).contains(at))?);
    let mark = rest.chars().next().filter(|mark| ",.'".contains(*mark) || mark.is_whitespace())?;
    let mut digits = first.to_owned();
    while let Some(after) = rest.strip_prefix(mark) {
        let group;
        (group, rest) = after.split_at_checked(3).filter(|(group, _)| !group.contains(is_other))?;
        digits += group;
    }
    match rest.strip_prefix([',', '.']) {
        Some(fraction) => (!fraction.contains(is_other)).then(|| format!("{digits}.{fraction}")),
        None => (rest.is_empty() && (digits.len() > 6 || !",.".contains(mark))).then_some(digits),
    }
}

/// Spreadsheets and data frames write 4 as `4.0`, `4.00` or `4E+00`. `4.000` is refused, as it may mean 4000.
pub fn whole<T: TryFrom<i64>>(cell: &str) -> Option<T> {
    let is_exact = |number: &f64| number.fract() == 0.0 && number.abs() < 1e15;
    let may_have_thousands = || cell.ends_with(".000") && !cell.starts_with('0');
    let with_point = || cell.parse().ok().filter(|number| is_exact(number) && !may_have_thousands());
    cell.parse().ok().or_else(|| with_point().map(|number| number as i64))?.try_into().ok()
}
