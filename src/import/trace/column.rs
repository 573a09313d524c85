//! A history that is only run times, one on each line, perhaps under a heading that names their unit.

use std::io::Read;

use anyhow::Result;

use super::cells::{duration_in, is_blank, seconds_in, with_decimal_point, words};
use super::cleaner::{Cleaner, Flaw, UNNUMBERED};
use crate::engine::model::trace::TraceJob;
use crate::sys::textfile::Lines;

pub fn read(mut lines: Lines<impl Read>, cleaner: &mut Cleaner) -> Result<()> {
    let (mut under_heading, mut unit) = (false, None);
    while lines.advance()? {
        let cell = lines.text().trim_matches(|c: char| c.is_whitespace() || "\",;|".contains(c));
        if cell.starts_with('#') || cell.chars().all(|c| c == '-') {
            continue;
        } else if !under_heading && !cell.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
            unit = words(cell).last().and_then(|word| seconds_in(word));
            continue;
        }
        under_heading = true;
        if is_blank(cell) {
            cleaner.reject(Flaw::NoRunTime, || format!("on line {}", lines.number()));
            continue;
        }
        // Without quotes, a comma may as well part two columns.
        let number = if lines.text().contains('"') { with_decimal_point(cell, ',') } else { Ok(cell.into()) };
        let walltime = number.and_then(|cell| duration_in(&cell, unit)).map_err(|cause| lines.error(cause))?;
        cleaner.keep(TraceJob { walltime, ..TraceJob::blank(UNNUMBERED) })?;
    }
    Ok(())
}
