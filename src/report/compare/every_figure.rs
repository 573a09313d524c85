//! Each number of the runs' summaries, under its path in their JSON.

use anyhow::Result;
use serde_json::Value;

use super::{ABSENT, Entry, against, columns, row};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::number;
use crate::report::table::Table;

/// The summary's parts that hold figures, in the order of the table.
const SECTIONS: [&str; 11] = [
    "jobs",
    "wait_s",
    "held_s",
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
fn figures_by_path(entries: &[Entry]) -> Result<Vec<(String, Vec<Option<f64>>)>> {
    let documents = entries.iter().map(|entry| serde_json::to_value(&entry.summary)).collect::<Result<Vec<_>, _>>()?;
    let mut rows: Vec<(String, Vec<Option<f64>>)> = Vec::new();
    for section in SECTIONS {
        for (column, document) in documents.iter().enumerate() {
            let mut figures = Vec::new();
            flatten(section.to_owned(), &document[section], &mut figures);
            for (path, figure) in figures {
                let place = rows.iter().position(|(known, _)| *known == path).unwrap_or_else(|| {
                    rows.push((path, vec![None; entries.len()]));
                    rows.len() - 1
                });
                rows[place].1[column] = Some(figure);
            }
        }
    }
    Ok(rows)
}

/// A column for each run, and a row for each figure that any of them has.
pub fn table(entries: &[Entry]) -> Result<Table> {
    let mut table = columns("", entries);
    let summaries = || entries.iter().map(|entry| &entry.summary);
    let mut push = |name: &str, cells: Vec<String>| table.push(row(name, cells));
    push("source", summaries().map(|summary| summary.source.to_string()).collect());
    for (path, values) in figures_by_path(entries)? {
        push(&path, against(&values, number));
    }
    let mut checks: Vec<&str> = summaries().flat_map(|summary| &summary.checks).map(|check| check.name).collect();
    checks.shared_sort();
    checks.dedup();
    for name in checks {
        let verdicts = summaries().map(|summary| summary.checks.iter().find(|check| check.name == name));
        let cells = verdicts.map(|check| check.map_or(ABSENT.into(), |check| check.verdict.to_string()));
        push(&format!("checks.{name}"), cells.collect());
    }
    push("verdict", summaries().map(|summary| summary.verdict.to_string()).collect());
    Ok(table)
}
