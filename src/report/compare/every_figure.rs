//! Each number of the runs' summaries, under its path in their JSON.

use serde_json::Value;

use super::{ABSENT, against, headed, row};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::number;
use crate::report::table::Table;
use crate::study::comparison::Column;

/// The summary's parts that hold figures, in the order of the table.
const SECTIONS: [&str; 12] = [
    "jobs",
    "wait_s",
    "held_s",
    "turnaround_s",
    "makespan_s",
    "cost",
    "nodes",
    "controller",
    "lag_ms",
    "elasticity",
    "batch",
    "sharing",
];

/// Each number under its path in the summary's JSON. Lists are left out.
fn flatten(path: String, value: &Value, figures: &mut Vec<(String, f64)>) {
    match value {
        Value::Number(figure) => figures.extend(figure.as_f64().map(|figure| (path, figure))),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().filter(|(name, _)| *name != "users").collect();
            let order = ["submitted", "started", "completed", "launched", "mean", "p50", "p95", "p99"];
            fields.shared_sort_by_key(|(name, _)| order.iter().position(|first| first == name).unwrap_or(order.len()));
            fields.into_iter().for_each(|(name, field)| flatten(format!("{path}.{name}"), field, figures));
        }
        _ => {}
    }
}

/// Every figure that some run has, with its value in each run.
fn figures_by_path(columns: &[Column]) -> Vec<(String, Vec<Option<f64>>)> {
    let mut rows: Vec<(String, Vec<Option<f64>>)> = Vec::new();
    for section in SECTIONS {
        for (column, Column { summary, .. }) in columns.iter().enumerate() {
            let mut figures = Vec::new();
            flatten(section.to_owned(), &summary[section], &mut figures);
            for (path, figure) in figures {
                let place = rows.iter().position(|(known, _)| *known == path).unwrap_or_else(|| {
                    rows.push((path, vec![None; columns.len()]));
                    rows.len() - 1
                });
                rows[place].1[column] = Some(figure);
            }
        }
    }
    rows
}

/// A column for each run, and a row for each figure that any of them has.
pub fn table(columns: &[Column]) -> Table {
    let mut table = headed("", columns.iter().map(|column| &column.label));
    table.push(row("source", columns.iter().map(|column| column.word("source").to_owned())));
    for (path, values) in figures_by_path(columns) {
        table.push(row(&path, against(&values, number)));
    }
    let mut checks: Vec<&str> = columns.iter().flat_map(Column::checks).map(|(name, _)| name).collect();
    checks.shared_sort();
    checks.dedup();
    for name in checks {
        let verdicts = columns.iter().map(|column| column.checks().find(|check| check.0 == name));
        table.push_verdicts(&format!("checks.{name}"), verdicts.map(|check| check.map_or(ABSENT, |check| check.1)));
    }
    table.push_verdicts("verdict", columns.iter().map(|column| column.word("verdict")));
    table
}
