//! A number as a dashboard formats it: `42.5`, `1.20 K`, `1.2K req/s`.

use crate::import::trace::cells::{is_blank, seconds_in, with_decimal_point, words};

/// Grafana's, from its units `short` and of throughput.
const MULTIPLES: [(&str, f64); 7] =
    [("K", 1e3), ("k", 1e3), ("Mil", 1e6), ("M", 1e6), ("Bil", 1e9), ("B", 1e9), ("G", 1e9)];
/// SI's, which a unit such as `si:req/s` joins to what it counts: `500 mreq/s`.
const PREFIXES: [(&str, f64); 8] =
    [("n", 1e-9), ("µ", 1e-6), ("μ", 1e-6), ("m", 1e-3), ("k", 1e3), ("K", 1e3), ("M", 1e6), ("G", 1e9)];
const COUNTED: [&str; 13] =
    ["", "c", "op", "req", "request", "job", "task", "msg", "message", "evt", "event", "rd", "wr"];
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
    let (factor, unit) = MULTIPLES.iter().find_map(multiple).or_else(|| prefixed(unit)).unwrap_or((1.0, unit));
    // Bytes and bits are no events.
    let is_traffic = || ["B/s", "b/s"].iter().any(|end| unit.ends_with(end)) && unit != "job/s";
    let per = if unit.is_empty() { None } else { Some(period(unit).filter(|_| !is_traffic()).ok_or_else(refusal)?) };
    Ok(Some(Value { number: number * factor, per }))
}

/// Only before a word that we know, as `msg` and `mps` are no thousandths.
fn prefixed(unit: &str) -> Option<(f64, &str)> {
    PREFIXES.iter().find_map(|&(prefix, factor)| {
        let rest = unit.strip_prefix(prefix)?;
        let word = rest.split(['/', ' ']).next()?.to_lowercase();
        let is_counted = COUNTED.contains(&word.strip_suffix('s').unwrap_or(&word));
        (!rest.is_empty() && word != "s" && is_counted || abbreviated(&word).is_some()).then_some((factor, rest))
    })
}

/// The seconds that a cell's unit, such as `req/s` or `rpm`, counts over.
fn period(unit: &str) -> Option<f64> {
    let words = words(&unit.replace('/', " per "));
    after_per(&words).or_else(|| abbreviated(&words.concat())).or_else(|| abbreviated(words.last()?))
}

fn abbreviated(word: &str) -> Option<f64> {
    PER_MINUTE.contains(&word).then_some(60.0).or(PER_SECOND.contains(&word).then_some(1.0))
}

/// The first `per minute`, `per 5 minutes`, `per 5m` or `jobsperminute` in these words.
fn after_per(words: &[String]) -> Option<f64> {
    let stated = |rest: &[String]| {
        let (first, next) = (rest.first()?, rest.get(1).map_or("", String::as_str));
        let (count, unit) = first.split_at(first.find(|c: char| !c.is_ascii_digit()).unwrap_or(first.len()));
        let count = if count.is_empty() { 1 } else { count.parse::<u16>().ok().filter(|count| *count > 0)? };
        Some(f64::from(count) * seconds_in(if unit.is_empty() { next } else { unit })?)
    };
    words.iter().enumerate().find_map(|(at, word)| match word.rsplit_once("per")? {
        ("", "") => stated(&words[at + 1..]),
        (_, unit) => seconds_in(unit).filter(|_| unit.len() > 2),
    })
}

/// The same of a heading, such as `jobs/min (prod)` or `RequestsPerMinute`. Paths and labels name no unit.
pub fn period_of_heading(heading: &str) -> Option<f64> {
    let heading = heading.split('{').next()?.replace(" / ", "/");
    let is_path = |part: &&str| part.trim_start_matches(['"', '\'']).starts_with('/') || part.matches('/').count() > 1;
    let parts = Vec::from_iter(heading.split([' ', '(', ')', '[', ']', '=']).filter(|part| !is_path(part)));
    // `ops` may well be a count, and `rpm-builds` is one.
    let short = |part: &&str| {
        let words = words(part);
        abbreviated(&words.concat())
            .or_else(|| abbreviated(words.last()?))
            .filter(|_| words.last().is_some_and(|word| word != "ops"))
    };
    after_per(&words(&parts.join(" ").replace('/', " per "))).or_else(|| parts.iter().rev().find_map(short))
}
