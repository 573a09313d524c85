//! What a report covers, and what it leaves out.

use jiff::tz::TimeZone;

use super::Unit;
use crate::engine::model::Time;
use crate::engine::model::wording::{counted, printable};
use crate::hpc::slurm::State;
use crate::monitor::period;
use crate::monitor::period::Period;
use crate::monitor::whitespace::Report;
use crate::report::monitor::{date, percent};

pub const LEGEND: &str = "A job's waste is the time for which it held cores, less the time for which it computed on \
    them. Each \"used\" column is a share of what was asked for, so a low one means that less would have done.";

fn days((first, last): (Time, Time), zone: &TimeZone) -> String {
    match [first, last].map(|at| period::zoned(at, zone).date()) {
        [first, last] if first == last => format!("on {first}"),
        [first, last] => format!("from {first} to {last}"),
    }
}

/// "12 COMPLETED jobs of user u1 that ended from … to …: 40 of 100 CPU-hours wasted, 60.0% used"
pub fn heading(report: &Report, zone: &TimeZone) -> String {
    let (selection, totals, unit) = (&report.selection, &report.totals, Unit::of(report));
    let states = selection.finished.then_some("finished").into_iter().chain(selection.states.iter().map(State::as_str));
    let states: Vec<String> = states.map(|state| format!("{state} ")).collect();
    let mut text = counted(totals.jobs, &format!("{}job", states.join("or ")));
    for filter in selection.filters().iter().filter(|filter| !filter.names.is_empty()) {
        text += &format!(" of {} {}", filter.noun, filter.names.join(" or "));
    }
    if selection.period == Period::default() {
        let all_ended = !states.is_empty() && selection.states.iter().all(State::has_ended);
        let link = if all_ended { " that ended" } else { " with ends" };
        text.extend(report.ends.0.map(|ends| format!("{link} {}", days(ends, zone))));
    }
    for (word, at) in [("from", selection.period.since), ("until", selection.period.until)] {
        text.extend(at.map(|at| format!(" {word} {}", date(at, zone))));
    }
    if totals.wasted_cpu_s.is_some() {
        let allocated = unit.amount(totals.allocated_cpu_s.unwrap_or_default());
        text += &format!(": {} of {allocated} wasted", unit.figure(totals.wasted_cpu_s));
        text.extend(totals.cpu_efficiency.map(|ratio| format!(", {} used", percent(Some(ratio)))));
    }
    printable(&text)
}

pub fn other_states(report: &Report) -> Option<String> {
    let others = Some(report.other_states).filter(|others| others.jobs > 0)?;
    let wasted = others.wasted_cpu_s.map(|seconds| format!(", which wasted {}", Unit::of(report).amount(seconds)));
    Some(format!("This leaves out {} in other states{}", counted(others.jobs, "job"), wasted.unwrap_or_default()))
}

/// For a report without any job, of an input that has some.
pub fn why_empty(report: &Report, zone: &TimeZone) -> Option<String> {
    let elsewhere = &report.elsewhere;
    if report.totals.jobs + report.other_states.jobs > 0 || elsewhere.jobs == 0 {
        return None;
    }
    let filters = report.selection.filters();
    let unknown = filters.iter().zip(&elsewhere.names).find(|(_, (_, has_wanted))| !has_wanted);
    Some(if let Some((filter, (names, _))) = unknown {
        let (wanted, known) = (filter.names.join(" or "), names.iter().cloned().collect::<Vec<_>>().join(", "));
        printable(&format!("No job has the {} {wanted}; there are jobs of {known}", filter.noun))
    } else {
        let when = elsewhere.ends.0.map(|ends| format!(", which ended {}", days(ends, zone)));
        format!("The selection has none of the {}{}", counted(elsewhere.jobs, "job"), when.unwrap_or_default())
    })
}
