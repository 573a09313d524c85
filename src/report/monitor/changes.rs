//! The before-and-after table of a marked change.

use jiff::tz::TimeZone;

use super::{date, figure, shown};
use crate::engine::model::Time;
use crate::monitor::changes::{Change, Comparison};
use crate::report::table::Table;

pub const NONE_YET: &str = "No change is marked. Mark one with: epumgmt monitor mark \"upgraded Slurm\"";

pub fn table(change: &Change, zone: &TimeZone) -> Table {
    let others: String = change.together_with.iter().map(|id| format!(", together with mark {id}")).collect();
    let title = format!("{} ({}, mark {}{others})", change.text, date(Time::from_seconds(change.at), zone), change.id);
    let mut table = Table::new(&title, &["Mean of", "Before", "After", "Change", "Samples before", "Samples after"]);
    for Comparison { label, before, after, .. } in &change.measures {
        let growth = after.mean.zip(before.mean.filter(|mean| *mean > 0.0)).map(|(after, before)| after / before - 1.0);
        table.push([
            label.clone(),
            figure(before.mean),
            figure(after.mean),
            shown(growth.map(|growth| format!("{:+}%", (growth * 100.0).round() as i64))),
            before.samples.to_string(),
            after.samples.to_string(),
        ]);
    }
    table
}
