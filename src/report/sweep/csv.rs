//! A sweep as CSV.

use std::io::{self, Write};

use super::{check_names, failed_checks, keys};
use crate::plan::settings::Assignment;
use crate::report::csv::{self, cell};
use crate::study::sweep::{FIGURES, Sweep};

/// A row for each setting, in the grid's order.
pub fn write_csv(sweep: &Sweep, out: impl Write) -> io::Result<()> {
    let figures = FIGURES.iter().flat_map(|metric| [metric.key.to_owned(), format!("{}_ci95", metric.key)]);
    let outcome = [
        "worst_p95_wait_s",
        "verdict",
        "seeds",
        "passed",
        "pareto",
        "cheapest",
        "failed_checks",
        "failing_seed",
        "replay",
        "unknown_checks",
    ];
    let header: Vec<String> = keys(sweep).map(String::from).chain(figures).chain(outcome.map(String::from)).collect();
    let rows = sweep.settings.iter().enumerate().map(|(index, setting)| {
        let figures = FIGURES
            .iter()
            .flat_map(|metric| [setting.mean(metric.key), setting.estimate(metric.key).and_then(|e| e.ci95)]);
        let outcome = [
            cell(setting.worst_p95_wait_s),
            setting.verdict.to_string(),
            sweep.seeds.to_string(),
            setting.passed.to_string(),
            setting.pareto.to_string(),
            (sweep.cheapest == Some(index)).to_string(),
            failed_checks(setting, " "),
            cell(setting.failing_seed),
            setting.replay.clone(),
            check_names(&setting.unknown_checks, " "),
        ];
        setting.values.iter().map(Assignment::value_text).chain(figures.map(cell)).chain(outcome)
    });
    csv::write(out, &header, rows)
}
