//! A history that is only run times, one on each line, perhaps under a heading that names their unit.

use std::borrow::Cow;
use std::io::Read;

use anyhow::Result;

use super::cells::{duration_in, is_blank, unit_name, unit_of, with_decimal_point};
use super::cleaner::{Cleaner, Flaw, UNNUMBERED};
use crate::engine::model::trace::TraceJob;
use crate::sys::textfile::Lines;

pub fn read(mut lines: Lines<impl Read>, cleaner: &mut Cleaner) -> Result<()> {
    let (mut under_heading, mut has_numbers, mut unit) = (false, false, cleaner.options.time_unit);
    while lines.advance()? {
        let cell = lines.text().trim_matches(|c: char| c.is_whitespace() || "\",;|".contains(c));
        if cell.starts_with('#') || cell.chars().all(|c| c == '-') {
            continue;
        } else if !under_heading && !cell.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
            unit = cleaner.options.time_unit.or(unit_of(cell));
            continue;
        }
        under_heading = true;
        if is_blank(cell) {
            cleaner.reject(Flaw::NoRunTime, || format!("on line {}", lines.number()));
            continue;
        }
        // Without quotes, a comma may as well part two columns.
        let number = if lines.text().contains('"') { with_decimal_point(cell, ',') } else { Ok(cell.into()) };
        has_numbers |= number.as_ref().is_ok_and(|cell: &Cow<str>| cell.parse::<f64>().is_ok());
        let walltime = number.and_then(|cell| duration_in(&cell, unit)).map_err(|cause| lines.error(cause))?;
        cleaner.keep(TraceJob { walltime, ..TraceJob::blank(UNNUMBERED) })?;
    }
    if has_numbers {
        cleaner.trace.notes.push(format!("read the run times as {}", unit_name(unit.unwrap_or(1.0))));
    }
    Ok(())
}
