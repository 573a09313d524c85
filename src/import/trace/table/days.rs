//! Tells a spreadsheet's counts of days, such as `45717.5`, from seconds.

use super::headings::{Column, Headings};
use super::row::{Cells, Row};
use crate::engine::model::Span;
use crate::import::trace::cells::{Moment, SPREADSHEET_DAYS};

const DAY: f64 = 86_400.0;
/// No job runs for as many days, and hardly a trace has only jobs of fewer seconds.
const LONGEST_IN_DAYS: Span = Span::secs(60);

fn count(moment: Moment) -> Option<f64> {
    moment.plain().map(Span::seconds).filter(|count| SPREADSHEET_DAYS.contains(count))
}

pub fn may_count(row: &Row, headings: &Headings) -> bool {
    let has_unit = |column| headings.get(column).is_some_and(|heading| heading.unit.is_some());
    row.moments().all(|moment| count(moment).is_some())
        && row.moments().next().is_some()
        && ![Column::Submit, Column::Start, Column::End].into_iter().any(has_unit)
}

/// Makes dates of the rows' times if they count days. Answers a note on times that fit both readings.
pub fn settle(rows: &mut [Row], cells: &mut Cells) -> Result<Option<String>, String> {
    if !rows.iter().all(|row| row.moments().next().is_none() || may_count(row, &cells.headings)) {
        return Ok(None);
    }
    if rows.iter().flat_map(Row::moments).filter_map(count).all(|count| count.fract() == 0.0) {
        return Ok(Some(
            "read the times as seconds; if they are a spreadsheet's counts of days, save them as dates".into(),
        ));
    }
    let mut votes = [0u64; 2];
    for row in &*rows {
        let Some(lasted) = row.end.and_then(count).zip(row.start.and_then(count)).map(|(end, start)| end - start)
        else {
            continue;
        };
        let is_in_days = match row.run.map(Span::seconds) {
            Some(run) => (lasted * DAY - run).abs() < (lasted - run).abs(),
            None => lasted < LONGEST_IN_DAYS.seconds(),
        };
        votes[usize::from(is_in_days)] += u64::from(lasted > 0.0);
    }
    let has_run_times = cells.headings.has(Column::Walltime);
    match votes {
        [0, 0] => Err("the submits look like a spreadsheet's counts of days; save them as dates, or call their \
                       column `submit_s` if they are seconds"
            .into()),
        [seconds, days] if seconds >= days || seconds > 0 && !has_run_times => Ok(None),
        _ => {
            for moment in
                rows.iter_mut().flat_map(|row| [&mut row.submit, &mut row.eligible, &mut row.start, &mut row.end])
            {
                *moment = moment.and_then(count).and_then(|days| cells.dates.read(&days.to_string())).map(Moment::Date);
            }
            Ok(Some("read the times as a spreadsheet's counts of days; `submit_s` would name seconds".into()))
        }
    }
}
