//! A history that is only run times, one on each line, perhaps under a heading.

use std::io::Read;

use anyhow::Result;

use super::intake::{Intake, UNNUMBERED};
use super::lines::Lines;
use crate::model::trace::TraceJob;
use crate::model::{Span, Time};
use crate::slurm;

pub fn read(mut lines: Lines<impl Read>, intake: &mut Intake) -> Result<()> {
    let mut under_heading = false;
    while lines.advance()? {
        let line = String::from_utf8_lossy(lines.line());
        let cell = line.trim_matches(|c: char| c.is_whitespace() || "\",;|".contains(c));
        let is_heading = !under_heading && !cell.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
        if is_heading || cell.starts_with('#') || cell.chars().all(|c| c == '-') {
            continue;
        }
        under_heading = true;
        // `1:30` might be hours and minutes or minutes and seconds, so only the full form is read.
        let on_clock = slurm::duration(cell).filter(|time| cell.matches(':').count() == 2 && *time <= Span::LONGEST);
        let walltime = on_clock.map_or_else(|| cell.parse(), Ok).map_err(|cause| lines.error(cause))?;
        let job = TraceJob {
            id: UNNUMBERED,
            submit: Time::ZERO,
            walltime,
            request: Span::ZERO,
            nodes: 1,
            user: None,
            extra: None,
        };
        match intake.flaw(&job, job.nodes) {
            Some(flaw) => intake.reject(flaw, || format!("on line {}", lines.number())),
            None => intake.keep(job).map_err(|cause| lines.error(cause))?,
        }
    }
    Ok(())
}
