//! Puts counts and users' own words into messages.

use std::borrow::Cow;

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
