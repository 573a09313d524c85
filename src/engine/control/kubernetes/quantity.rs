//! A number as Kubernetes writes it: `5`, `0.5`, `1500m`, `2k`, `64Mi` or `1e3`.

use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error};

const PREFIXES: [char; 6] = ['K', 'M', 'G', 'T', 'P', 'E'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity(pub f64);

impl Quantity {
    /// The autoscaler counts in whole thousandths, rounded up.
    pub fn milli(self) -> f64 {
        self.exact_milli().ceil()
    }

    /// Without the error that makes 1.1 a hair more than 1100 thousandths.
    pub fn exact_milli(self) -> f64 {
        let (milli, nearest) = (self.0 * 1e3, (self.0 * 1e3).round());
        if (milli - nearest).abs() <= nearest.abs() * 1e-14 { nearest } else { milli }
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().trim_end_matches(char::is_alphabetic);
        let power = |prefix: char| PREFIXES.iter().position(|&other| other == prefix).map(|place| place as i32 + 1);
        let number = digits.parse::<f64>().ok().filter(|number| number.is_finite());
        let scaled = number.and_then(|number| match Vec::from_iter(text.trim()[digits.len()..].chars())[..] {
            [] => Some(number),
            ['n'] => Some(number / 1e9),
            ['u'] => Some(number / 1e6),
            ['m'] => Some(number / 1e3),
            ['k'] => Some(number * 1e3),
            [prefix] if prefix != 'K' => Some(number * 1e3_f64.powi(power(prefix)?)),
            [prefix, 'i'] => Some(number * 1024_f64.powi(power(prefix)?)),
            _ => None,
        });
        scaled.map(Self).ok_or_else(|| format!("`{text}` is not a quantity, such as 5, 0.5 or 1500m"))
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        #[serde(untagged, expecting = "write a quantity, such as 5, 0.5 or 1500m")]
        enum Written {
            Number(f64),
            Text(String),
        }
        let text = match Written::deserialize(deserializer)? {
            Written::Number(number) => number.to_string(),
            Written::Text(text) => text,
        };
        text.parse().map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_come_to_whole_thousandths() {
        let cases = [("5", 5e3), ("1.1", 1100.0), ("40500m", 40500.0), ("100u", 1.0), ("2k", 2e6), ("1e3", 1e6)];
        for (text, milli) in cases.into_iter().chain([("1Ki", 1_024_000.0), ("3M", 3e9), ("0.0011", 2.0)]) {
            assert_eq!(text.parse::<Quantity>().unwrap().milli(), milli, "{text}");
        }
        for text in ["", "m", "5K", "5mi", "5 pods", "NaN", "inf", "1e999"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
