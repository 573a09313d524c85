//! Puts what the simulations showed into findings.

use super::excerpt::Excerpt;
use super::inquiry::{Answer, Tried};
use crate::engine::analysis::findings::{Cause, Finding, Trouble};
use crate::engine::analysis::unit::Unit;
use crate::engine::analysis::verdict::{Check, Remedy};
use crate::engine::model::Speed;
use crate::engine::model::wording::{counted, moment, number, percent};

const UNFINISHED: &str = "Not every change was tried, as the work for findings is limited.";

fn show(check: &Check, value: f64) -> String {
    if check.unit == Unit::Seconds { format!("{} s", number(value)) } else { check.unit.show()(value) }
}

fn extent(excerpt: &Excerpt) -> String {
    let (steps @ [first, .., last], false) = (excerpt.steps(), excerpt.is_whole()) else { return String::new() };
    let jobs = counted(steps.iter().map(|step| u64::from(step.action.jobs())).sum(), "job");
    format!(" on only the {jobs} from {} to {}", moment(first.at), moment(last.at))
}

/// Says what was simulated and, unless that gave the run's own figure, what it gave without any change.
pub fn preamble(excerpt: &Excerpt, is_calibrated: bool, check: &Check, simulated: &Check) -> String {
    let delays = if is_calibrated { " with the run's own delays" } else { "" };
    let unchanged = simulated.value.filter(|&value| Some(value) != check.value);
    let unchanged = unchanged.map(|value| format!(" ({} with nothing changed)", show(check, value)));
    format!("Simulated{}{delays}{}", extent(excerpt), unchanged.unwrap_or_default())
}

/// For a simulation that does not fail the check as the run did.
pub fn mismatch(excerpt: &Excerpt, check: &Check, value: Option<f64>, speed: Speed) -> String {
    let gives = value.map_or("does not fail this check".to_owned(), |value| format!("gives {}", show(check, value)));
    let timeouts = if speed == Speed::REAL { "" } else { ", such as timeouts that --speed does not shorten" };
    format!("a simulation{} {gives}, so the cause is something that it leaves out{timeouts}", extent(excerpt))
}

pub fn untested(finding: &mut Finding, reason: &str) {
    finding.text = format!("{}. No change was tested: {reason}.", finding.text.trim_end_matches('.'));
}

fn clause(tried @ Tried { words, remedy, .. }: &Tried, check: &Check, is_priced: bool) -> String {
    let Remedy { value, passes, breaks, cost_change, set, .. } = remedy;
    let value =
        value.filter(|_| check.unit != Unit::Number || !passes).map(|value| format!(" ({})", show(check, value)));
    let cost = cost_change.filter(|change| change.abs() >= 0.005 && !set.is_empty() && check.unit != Unit::Money).map(
        |change| {
            let (more, of) =
                (if change > 0.0 { "more" } else { "less" }, if is_priced { "cost" } else { "worker time" });
            match change {
                4.0.. => format!(", for {} times the {of}", number((change + 1.0).round())),
                _ => format!(", for {} {more} {of}", percent((change.abs() * 100.0).round() / 100.0)),
            }
        },
    );
    let breaks = (!breaks.is_empty()).then(|| format!(", but then {} no longer passes", breaks.join(" or ")));
    let outcome = match (passes, tried.helps()) {
        (true, _) => "it passes",
        (false, true) => "it improves but still fails",
        (false, false) => "it still fails",
    };
    format!("{words} {outcome}{}", String::from_iter([value, cost, breaks].into_iter().flatten()))
}

/// `evident` is what the record alone showed. The first finding also says when it happened, and to which jobs.
pub fn findings(answer: Answer, evident: Finding, check: &Check, trouble: &Trouble, preamble: &str) -> Vec<Finding> {
    let Answer { mut leads, mut faultless, is_complete, is_priced } = answer;
    let mut evident = Some(evident).filter(|finding| matches!(finding.cause, Cause::Delivery | Cause::Job));
    if check.name == "replay_cut_short" {
        leads.truncate(1);
    }
    let mut findings = Vec::new();
    for lead in leads {
        let clauses =
            faultless.take().into_iter().chain(lead.tried.clone()).map(|tried| clause(&tried, check, is_priced));
        let tested = format!("{preamble}: {}.", clauses.collect::<Vec<_>>().join("; "));
        let finding = match evident.take_if(|finding| finding.cause == lead.cause) {
            Some(own) => Finding { text: format!("{}. {tested}", own.text.trim_end_matches('.')), ..own },
            None if findings.is_empty() => {
                trouble.finding(lead.cause, format!("{} {tested} {}", lead.headline, trouble.text))
            }
            None => trouble.finding(lead.cause, format!("{} {tested}", lead.headline)),
        };
        let remedies = lead.tried.into_iter().map(|tried| tried.remedy).collect();
        findings.push(Finding { simulated: true, remedies, ..finding });
    }
    // Jobs that failed say nothing more once it is known why. What delivery did to them is still so.
    findings.extend(evident.filter(|finding| finding.cause == Cause::Delivery || findings.is_empty()));
    if findings.is_empty() {
        let faultless =
            faultless.map(|tried| format!("{}, and ", clause(&tried, check, is_priced))).unwrap_or_default();
        let text = format!(
            "No cause was found. {preamble}: {faultless}no setting that was tried helps much. {}",
            trouble.text
        );
        findings.push(Finding { simulated: true, ..trouble.finding(Cause::Unknown, text) });
    }
    if !is_complete {
        findings[0].text = format!("{}. {UNFINISHED}", findings[0].text.trim_end_matches('.'));
    }
    findings
}
