//! How the runs' figures hold against the limits on their change.

use super::Comparison;
use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::wording::UNKNOWN;
use crate::report::junit::{Case, Suite};
use crate::report::table::Table;
use crate::study::comparison::Judged;

/// The baseline, the value and the limit, with enough digits to tell the last two apart.
fn figures(change: &Judged) -> [String; 3] {
    let figures = [change.baseline, change.value, change.limit];
    let show = change.metric.unit.show_alike(&figures);
    let shown = figures.map(|figure| figure.map_or(UNKNOWN.to_owned(), &show));
    let misleads = change.verdict == Verdict::Fail && shown[1] == shown[2];
    if misleads { figures.map(|figure| figure.unwrap_or_default().to_string()) } else { shown }
}

fn sentence(change: &Judged) -> String {
    let (Judged { run, name, detail, .. }, [baseline, value, limit]) = (change, figures(change));
    match detail {
        Some(detail) => format!("the change in {name} of {run} is unknown, as {detail}"),
        None => format!("{name} of {run} went from {baseline} to {value}, and its limit is {limit}"),
    }
}

/// Absent if every change passes.
pub fn breach(comparison: &Comparison) -> Option<String> {
    let breaches = comparison.changes.iter().filter(|change| change.verdict != Verdict::Pass).map(sentence);
    breaches.reduce(|first, second| format!("{first}; {second}"))
}

pub(super) fn table(comparison: &Comparison) -> Table {
    let title = format!("Limits on the change from {}", comparison.columns[0].label);
    let mut table = Table::new(&title, &["verdict", "run", "figure", "meaning", "baseline", "value", "limit"]);
    for change in &comparison.changes {
        let names = [&change.verdict.to_string(), &change.run, &change.name, change.metric.label].map(str::to_owned);
        table.push(names.into_iter().chain(figures(change)));
        table.tint(0, change.verdict);
    }
    table
}

pub fn junit(comparison: &Comparison) -> Suite {
    let case = |change: &Judged| Case {
        name: format!("{} of {}", change.name, change.run),
        verdict: change.verdict,
        message: sentence(change),
        text: String::new(),
    };
    Suite {
        name: format!("compare {}", comparison.columns[0].label),
        cases: comparison.changes.iter().map(case).collect(),
    }
}
