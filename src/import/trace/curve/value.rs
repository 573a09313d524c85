//! A number as a dashboard formats it: `42.5`, `1.20 K`, `1.2K req/s`.

use crate::import::trace::cells::{is_blank, seconds_in, with_decimal_point, words};

/// Grafana's, from its units `short` and of throughput.
const MULTIPLES: [(&str, f64); 7] =
    [("K", 1e3), ("k", 1e3), ("Mil", 1e6), ("M", 1e6), ("Bil", 1e9), ("B", 1e9), ("G", 1e9)];
const PER_SECOND: [&str; 11] = ["cps", "ops", "rps", "reqps", "wps", "iops", "eps", "mps", "qps", "tps", "hz"];
const PER_MINUTE: [&str; 7] = ["cpm", "opm", "rpm", "reqpm", "wpm", "epm", "mpm"];

pub struct Value {
    pub number: f64,
    /// The seconds that it is a rate for.
    pub per: Option<f64>,
}

/// Absent for a sample that is missing. `delimiter` is that of the cell's table.
pub fn read(cell: &str, delimiter: char) -> Result<Option<Value>, String> {
    if is_blank(cell) {
        return Ok(None);
    }
    let refusal = || format!("`{cell}` is not a number, or a rate such as `10 req/s`");
    let is_of_number = |c: char| c.is_ascii_digit() || "+-.,".contains(c);
    let is_exponent = |at: usize| cell[at..].starts_with(['e', 'E']) && cell[at + 1..].starts_with(is_of_number);
    let parts_digits = |at: usize, c: char| {
        (c.is_whitespace() || c == '\'') && cell[at + c.len_utf8()..].starts_with(|c: char| c.is_ascii_digit())
    };
    let end = cell.char_indices().find(|&(at, c)| !is_of_number(c) && !is_exponent(at) && !parts_digits(at, c));
    let (digits, unit) = cell.split_at(end.map_or(cell.len(), |(at, _)| at));
    let number = with_decimal_point(digits, delimiter)?.parse().ok().filter(|number: &f64| number.is_finite());
    let (number, unit) = (number.ok_or_else(refusal)?, unit.trim_start());
    let multiple = |&(mark, factor): &(&str, f64)| {
        let rest = unit.strip_prefix(mark).filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))?;
        Some((factor, rest.trim_start()))
    };
    let (factor, unit) = MULTIPLES.iter().find_map(multiple).unwrap_or((1.0, unit));
    // Bytes and bits are no events.
    let is_traffic = || ["B/s", "b/s"].iter().any(|end| unit.ends_with(end)) && unit != "job/s";
    let per = if unit.is_empty() { None } else { Some(period(unit).filter(|_| !is_traffic()).ok_or_else(refusal)?) };
    Ok(Some(Value { number: number * factor, per }))
}

/// The seconds that a unit or a heading such as `req/s`, `rpm` or `jobs_per_minute` counts over.
pub fn period(text: &str) -> Option<f64> {
    // A label's value may be a path that ends in `/h`.
    let text = text.split('{').next()?.replace('/', " per ");
    match &words(&text)[..] {
        [.., per, unit] if per == "per" => seconds_in(unit),
        [.., unit] if PER_MINUTE.contains(&unit.as_str()) => Some(60.0),
        [unit] if PER_SECOND.contains(&unit.as_str()) => Some(1.0),
        _ => None,
    }
}

/// The same of a heading, where `ops` may well be a count.
pub fn period_of_heading(heading: &str) -> Option<f64> {
    period(heading).filter(|_| !heading.trim().eq_ignore_ascii_case("ops"))
}
