//! Integer time, so that ties are exact and a simulation gives the same bytes everywhere.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const MICROS_PER_SECOND: f64 = 1e6;

/// An instant in microseconds: since second 0 of a replay, or since the Unix epoch in a live process's log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub i64);

/// A length of time in microseconds. Files hold it as seconds, or as text with units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub i64);

impl Time {
    pub const ZERO: Self = Self(0);
    pub const NEVER: Self = Self(i64::MAX);

    pub fn from_seconds(seconds: f64) -> Self {
        Self::ZERO + Span::from_seconds(seconds)
    }

    pub fn seconds(self) -> f64 {
        (self - Self::ZERO).seconds()
    }
}

impl Span {
    pub const ZERO: Self = Self(0);
    /// A century: the most that a user may write, which leaves room to add spans without overflow.
    pub const LONGEST: Self = Self::secs(100 * 365 * 86_400);

    pub const fn secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000))
    }

    pub const fn millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1_000))
    }

    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * MICROS_PER_SECOND).round() as i64)
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / MICROS_PER_SECOND
    }

    pub fn times(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).round() as i64)
    }

    /// Negative spans become zero.
    pub fn duration(self) -> Duration {
        Duration::from_micros(self.0.max(0).unsigned_abs())
    }

    fn checked(seconds: f64) -> Result<Self, &'static str> {
        match Self::from_seconds(seconds) {
            _ if seconds.is_nan() => Err("it is not a number"),
            _ if seconds < 0.0 => Err("it is negative"),
            span if span > Self::LONGEST => Err("it is longer than the limit of 100 years"),
            span => Ok(span),
        }
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(i64::try_from(duration.as_micros()).unwrap_or(i64::MAX))
    }
}

fn seconds_with_units(text: &str) -> Option<f64> {
    let mut rest = text;
    let mut total = None;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let tail = tail.trim_start();
        let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len()));
        let seconds = match unit.to_ascii_lowercase().as_str() {
            "us" => 1e-6,
            "ms" => 1e-3,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            _ => return None,
        };
        *total.get_or_insert(0.0) += number.parse::<f64>().ok()? * seconds;
        rest = tail.trim_start();
    }
    total
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        // Whole seconds are nearly all that a long workload holds, and integers parse fastest.
        if let Ok(seconds @ 0..=1_000_000_000) = text.parse::<i64>() {
            return Ok(Self::secs(seconds));
        }
        let seconds = text.parse().ok().or_else(|| seconds_with_units(text));
        seconds
            .ok_or("write seconds (90, 0.5) or use units (500ms, 1h30m, 2d)")
            .and_then(Self::checked)
            .map_err(|cause| format!("`{text}` is not a duration: {cause}"))
    }
}

/// Exact, and read back by `from_str`: `1h30m`, `0.25s`.
impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::from(if self.0 < 0 { "-" } else { "" });
        let mut rest = self.0.saturating_abs();
        for (unit, size) in [("d", 86_400), ("h", 3600), ("m", 60)] {
            let size = Self::secs(size).0;
            if rest >= size {
                text += &format!("{}{unit}", rest / size);
                rest %= size;
            }
        }
        if rest > 0 || self.0 == 0 {
            text += &format!("{}s", Self(rest).seconds());
        }
        out.pad(&text)
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.seconds())
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct SecondsOrText;
        impl de::Visitor<'_> for SecondsOrText {
            type Value = Span;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a duration such as 90, 500ms or 1h30m")
            }

            fn visit_f64<E: de::Error>(self, seconds: f64) -> Result<Span, E> {
                Span::checked(seconds).map_err(|cause| E::custom(format!("`{seconds}` is not a duration: {cause}")))
            }

            fn visit_i64<E: de::Error>(self, seconds: i64) -> Result<Span, E> {
                self.visit_f64(seconds as f64)
            }

            fn visit_u64<E: de::Error>(self, seconds: u64) -> Result<Span, E> {
                self.visit_f64(seconds as f64)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Span, E> {
                text.parse().map_err(E::custom)
            }
        }
        deserializer.deserialize_any(SecondsOrText)
    }
}

impl Add<Span> for Time {
    type Output = Self;
    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Time {
    type Output = Self;
    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

impl Sub for Time {
    type Output = Span;
    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl Add for Span {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Span {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Span {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Span {
    fn sum<I: Iterator<Item = Self>>(spans: I) -> Self {
        spans.fold(Self::ZERO, Add::add)
    }
}

/// How many workload seconds pass in one real second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Speed(f64);

impl Speed {
    pub const REAL: Self = Self(1.0);

    pub fn to_real(self, workload: Span) -> Span {
        workload.times(1.0 / self.0)
    }

    pub fn to_workload(self, real: Span) -> Span {
        if self == Self::REAL { real } else { real.times(self.0) }
    }
}

impl FromStr for Speed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(factor) if (0.001..=100_000.0).contains(&factor) => Ok(Self(factor)),
            _ => Err("the speed is a number from 0.001 to 100000".into()),
        }
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn durations_are_seconds_or_have_units() {
        let cases =
            [("90", 90.0), ("0.5", 0.5), ("500ms", 0.5), ("1h30m", 5400.0), ("2d", 172_800.0), ("1 H 2 min", 3720.0)];
        for (text, seconds) in cases {
            assert_eq!(text.parse(), Ok(Span::from_seconds(seconds)), "{text}");
        }
    }

    #[test]
    fn bad_durations_name_the_cause() {
        let cases = [
            ("-1", "negative"),
            ("nan", "not a number"),
            ("inf", "100 years"),
            ("1h30", "units"),
            ("", "units"),
            ("1,5", "units"),
        ];
        for (text, cause) in cases {
            assert!(text.parse::<Span>().unwrap_err().contains(cause), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_span_prints_and_reads_back(micros in prop_oneof![0..100_000_000_i64, 0..=Span::LONGEST.0]) {
            prop_assert_eq!(Span(micros).to_string().parse(), Ok(Span(micros)));
        }

        #[test]
        fn whatever_is_read_is_within_the_limit(text in r"(-?[0-9.e]{0,12} ?(us|ms|s|m|H|days|\PC)?){0,3}") {
            prop_assert!(text.parse().ok().is_none_or(|span| (Span::ZERO..=Span::LONGEST).contains(&span)));
        }
    }
}
