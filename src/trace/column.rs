//! A history that is only run times, one on each line, perhaps under a heading.

use std::io::Read;

use anyhow::Result;

use super::duration;
use super::intake::{Intake, UNNUMBERED};
use crate::model::trace::TraceJob;
use crate::textfile::Lines;

pub fn read(mut lines: Lines<impl Read>, intake: &mut Intake) -> Result<()> {
    let mut under_heading = false;
    while lines.advance()? {
        let cell = lines.text().trim_matches(|c: char| c.is_whitespace() || "\",;|".contains(c));
        let is_heading = !under_heading && !cell.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
        if is_heading || cell.starts_with('#') || cell.chars().all(|c| c == '-') {
            continue;
        }
        under_heading = true;
        let walltime = duration(cell).map_err(|cause| lines.error(cause))?;
        let job = TraceJob { walltime, ..TraceJob::blank(UNNUMBERED) };
        match intake.flaw(&job, job.nodes) {
            Some(flaw) => intake.reject(flaw, job.work(), || format!("on line {}", lines.number())),
            None => intake.keep(job).map_err(|cause| lines.error(cause))?,
        }
    }
    Ok(())
}
