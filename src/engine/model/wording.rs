//! Puts figures and users' own words into messages.

use std::borrow::Cow;

use super::{Span, Time};

/// Shown for a figure that cannot be known.
pub const UNKNOWN: &str = "unknown";

/// At least three significant digits, without trailing zeros.
pub fn number(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) } as usize;
    let text = format!("{value:.decimals$}");
    if decimals > 0 { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

/// "12.5 s", or "9000 s (2h30m)" for a long time.
pub fn seconds(value: f64) -> String {
    let plain = format!("{} s", number(value));
    if value < 3600.0 { plain } else { format!("{plain} ({})", to_the_minute(value)) }
}

/// "12.5 s", "49m8s" or "2h30m".
pub fn duration(value: f64) -> String {
    match value {
        ..600.0 => format!("{} s", number(value)),
        ..3600.0 => Span::from_seconds(value.round()).to_string(),
        _ => to_the_minute(value).to_string(),
    }
}

/// A time of the workload, as "47m12s".
pub fn moment(at: Time) -> String {
    Span::from_seconds(at.seconds().max(0.0).round()).to_string()
}

fn to_the_minute(seconds: f64) -> Span {
    Span::from_seconds((seconds / 60.0).round() * 60.0)
}

/// Of a ratio, to a tenth of a percent.
pub fn percent(ratio: f64) -> String {
    format!("{}%", number((ratio * 1000.0).round() / 10.0))
}

pub fn money(amount: f64) -> String {
    if amount < 1.0 { number(amount) } else { format!("{amount:.2}") }
}

/// With an ellipsis where it is cut.
pub fn shortened(text: &str, most_chars: usize) -> String {
    text.char_indices().nth(most_chars).map_or_else(|| text.to_owned(), |(cut, _)| format!("{}…", &text[..cut]))
}

/// "; did you mean `x`?" if one of `known` is close to `word`, else nothing.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    known
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| format!("; did you mean `{candidate}`?"))
        .unwrap_or_default()
}

/// "1 job", "2 jobs".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Users' text must not move the terminal's cursor or change its colours.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// The same for text of several lines, which keeps its line ends and tabs.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    let is_raw = |c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t');
    if text.contains(is_raw) { text.replace(is_raw, "\u{fffd}").into() } else { text.into() }
}
