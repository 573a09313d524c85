//! Numbers for a page's script, in a third of the room that JSON would take. `unpack` in scripts/data.js reads them.

use serde::Serialize;

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const MOST_DECIMALS: i32 = 9;
/// Differences of larger numbers would not be exact in JavaScript.
const LARGEST: f64 = (1u64 << 50) as f64;

/// Each value is a whole multiple of `1 / scale`. The text has its difference from the one before, with the sign in the
/// lowest bit, five bits to a letter; `?` is NaN, and `>` and `-` are the infinities.
#[derive(Debug, Serialize)]
pub struct Packed {
    scale: f64,
    text: String,
}

impl Packed {
    /// Fractions are kept to a hundred-millionth of the values' spread.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        Self::of_slice(&Vec::from_iter(values))
    }

    fn of_slice(values: &[f64]) -> Self {
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        let largest = finite().fold(0.0, |largest, value| value.abs().max(largest));
        let spread = finite().fold(f64::MIN, f64::max) - finite().fold(f64::MAX, f64::min);
        let useful = (8.0 - spread.max(0.0).log10().ceil()).clamp(0.0, MOST_DECIMALS.into());
        let most = useful.min((LARGEST / largest).log10().floor()) as i32;
        let is_exact = |scale: f64| finite().all(|value| (value * scale).round() / scale == value);
        let scale = 10f64.powi((0..most).find(|&decimals| is_exact(10f64.powi(decimals))).unwrap_or(most));
        let (mut text, mut before) = (String::new(), 0);
        for &value in values {
            if !value.is_finite() {
                text.push(if value.is_nan() {
                    '?'
                } else if value > 0.0 {
                    '>'
                } else {
                    '-'
                });
                continue;
            }
            let whole = (value * scale).round() as i64;
            let change = whole - std::mem::replace(&mut before, whole);
            let mut rest = change.unsigned_abs() << 1 | u64::from(change < 0);
            while rest >= 32 {
                text.push(DIGITS[32 + (rest % 32) as usize].into());
                rest /= 32;
            }
            text.push(DIGITS[rest as usize].into());
        }
        Self { scale, text }
    }
}
