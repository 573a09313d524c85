//! Tables of elasticity.

use super::table::Table;
use crate::engine::analysis::elasticity::{Elasticity, Fault};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::{counted, number, percent, seconds};

const MOST_FAULTS: usize = 10;

pub fn tables(elasticity: &Elasticity) -> Vec<Table> {
    let gap = |share: f64, workers: f64| {
        format!("{} of the time; {} workers on average", percent(share), number((workers * 100.0).round() / 100.0))
    };
    let mut table = Table::new("Elasticity, until the last job", &[]);
    table.push(["Too few workers", &gap(elasticity.under_timeshare, elasticity.under_accuracy)]);
    table.push(["Too many workers", &gap(elasticity.over_timeshare, elasticity.over_accuracy)]);
    let (jitter, than) = (elasticity.jitter_per_min, if elasticity.jitter_per_min < 0.0 { "less" } else { "more" });
    table.push([
        "Jitter",
        &format!("the pool's size moved by {} workers a minute {than} than demand did", number(jitter.abs())),
    ]);
    if elasticity.killed_attempts > 0 {
        let attempts = counted(elasticity.killed_attempts, "killed attempt");
        let without_fault = match elasticity.killed_without_fault {
            0 => String::new(),
            count => format!(", {count} of them on workers that no fault struck (see checks.max_killed_without_fault)"),
        };
        table.push(["Wasted work", &format!("{} in {attempts}{without_fault}", seconds(elasticity.wasted_work_s))]);
    }
    if let Some((mean, max)) = elasticity.mean_recovery_s.zip(elasticity.max_recovery_s) {
        table.push(["Recovery", &format!("mean {}, max {}", seconds(mean), seconds(max))]);
    }
    [table, fault_table(&elasticity.faults)].into_iter().filter(|table| !table.rows.is_empty()).collect()
}

fn fault_table(faults: &[Fault]) -> Table {
    let (mut shown, mut title): (Vec<&Fault>, _) = (faults.iter().collect(), "Faults".to_owned());
    if faults.len() > MOST_FAULTS {
        let recovery = |fault: &Fault| fault.recovery_s.unwrap_or(f64::INFINITY);
        shown.retain(|fault| recovery(fault) > 0.0);
        shown.shared_sort_by(|a, b| recovery(b).total_cmp(&recovery(a)));
        title = format!("The {} of {} faults with the slowest recovery", shown.len().min(MOST_FAULTS), faults.len());
    }
    let mut table = Table::new(&title, &["at", "fault", "workers", "recovered in"]);
    for fault in shown.into_iter().take(MOST_FAULTS) {
        let workers = if fault.workers == 0 { String::new() } else { fault.workers.to_string() };
        table.push([
            seconds(fault.at_s),
            fault.kind.to_string(),
            workers,
            fault.recovery_s.map_or("never".into(), seconds),
        ]);
    }
    table
}
