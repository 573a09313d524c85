//! Run times beside how many jobs took each, as a pivot table or a `GROUP BY` gives them.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use csv::StringRecord;

use super::cells::{duration_in, unit_of, with_decimal_point, words};
use super::rows;
use super::table::headings::{Column, Heading};
use crate::engine::model::Span;

const COUNT_WORDS: [&str; 8] = ["count", "counts", "cnt", "n", "jobs", "frequency", "freq", "occurrences"];
const BESIDE_COUNTS: [&str; 12] =
    ["of", "num", "number", "total", "sum", "job", "task", "tasks", "message", "messages", "request", "requests"];
const TIME_WORDS: [&str; 6] = ["duration", "runtime", "walltime", "elapsed", "latency", "time"];
const BIN_WORDS: [&str; 4] = ["bucket", "bin", "range", "bound"];

pub struct Tally {
    /// Each time twice: with the jobs that took less, and with those that took at most that long.
    pub steps: Vec<(Span, f64)>,
    pub total: f64,
    /// The seconds in the unit of its plain numbers, where that is named.
    pub unit: Option<f64>,
}

fn has_word(heading: &str, known: &[&str]) -> bool {
    words(heading).iter().any(|word| known.contains(&word.as_str()))
}

/// `cpu_count` and `file_count` tell of one job.
pub fn is_of_counts(heading: &str) -> bool {
    let is_known = |word: &String| COUNT_WORDS.contains(&word.as_str()) || BESIDE_COUNTS.contains(&word.as_str());
    has_word(heading, &COUNT_WORDS) && words(heading).iter().all(is_known)
}

/// The last row of a pivot table.
fn is_of_totals(cell: &str) -> bool {
    ["total", "grand total", "total result"].iter().any(|name| name.eq_ignore_ascii_case(cell))
}

/// Absent unless just one heading is of counts, and just one other of times. A trace has its submit times too.
pub fn read(text: &str, origin: &str, unit: Option<f64>) -> Result<Option<Tally>> {
    let Some((mut rows, delimiter)) = rows::of_text(text, origin)? else { return Ok(None) };
    let (mut row, mut places) = (StringRecord::new(), Vec::new());
    for _ in 0..=rows::MOST_TITLE_LINES {
        if places.len() >= 2 {
            break;
        } else if !rows.read(&mut row)? {
            return Ok(None);
        }
        row.trim();
        places = Vec::from_iter((0..row.len()).filter(|&place| !row[place].is_empty()));
    }
    let is_of_times =
        |heading: &str| has_word(heading, &TIME_WORDS) || has_word(heading, &BIN_WORDS) || unit_of(heading).is_some();
    let is_submit = |heading: &str| Heading::of(heading).is_some_and(|heading| heading.column == Column::Submit);
    let (counts, mut times): (Vec<usize>, Vec<usize>) = places.into_iter().partition(|&at| is_of_counts(&row[at]));
    times.retain(|&place| is_of_times(&row[place]));
    let (&[times], &[counts]) = (&times[..], &counts[..]) else { return Ok(None) };
    if delimiter == ' ' || row.iter().any(is_submit) {
        return Ok(None);
    }
    if has_word(&row[times], &BIN_WORDS) {
        bail!(rows.error(format!(
            "`{}` may mean several things; call it `le` if each row counts all jobs up to that time, or `duration` if \
             only those that took it",
            &row[times]
        )));
    }
    let (unit, mut sums) = (unit.or(unit_of(&row[times])), BTreeMap::<Span, f64>::new());
    while rows.read(&mut row)? {
        row.trim();
        if row.as_slice().is_empty() || row[0].starts_with("# ") || row[0].starts_with('`') || is_of_totals(&row[0]) {
            continue;
        }
        let cell = |place| with_decimal_point(row.get(place).unwrap_or_default(), delimiter);
        let time = cell(times).and_then(|cell| duration_in(&cell, unit)).map_err(|cause| rows.error(cause))?;
        let count = cell(counts).and_then(|cell| {
            let count = cell.parse().ok().filter(|count: &f64| (0.0..1e18).contains(count));
            count.ok_or_else(|| format!("`{cell}` is not a count"))
        });
        *sums.entry(time).or_default() += count.map_err(|cause| rows.error(cause))?;
    }
    let (mut steps, mut total) = (Vec::new(), 0.0);
    for (time, count) in sums {
        steps.extend([(time, total), (time, total + count)]);
        total += count;
    }
    ensure!(total > 0.0, "{origin} counts no jobs");
    Ok(Some(Tally { steps, total, unit }))
}
