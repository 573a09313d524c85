//! A run's figures for each user.

use super::NO_GUARANTEE;
use crate::engine::analysis::sharing::{Sharing, UserFigures};
use crate::engine::model::wording::{UNKNOWN, counted, duration, number, percent};
use crate::report::table::Table;

const MOST_ROWS: usize = 20;

/// A heading, whether it is shown, and a user's cell.
type Column<'a> = (&'a str, bool, &'a dyn Fn(&UserFigures) -> String);

pub fn tables(sharing: &Sharing) -> Vec<Table> {
    let mut totals = Table::new("Sharing", &[]);
    if let Some(index) = sharing.jain_index {
        let users = counted(sharing.users.len() as u64, "user");
        totals.push(["Share", "the mean part of the machine that a user held while they had a job queued or running"]);
        totals.push(["Jain's index", &format!("{} over the shares of {users}; 1 if all are equal", number(index))]);
    }
    if sharing.evictions > 0 {
        totals.push(["Evictions", &sharing.evictions.to_string()]);
    }
    if sharing.work_lost_s > 0.0 {
        totals.push([
            "Work lost",
            &format!("{} task-seconds, in attempts that were cut short", number(sharing.work_lost_s)),
        ]);
    }
    [totals, user_table(sharing)].into_iter().filter(|table| !table.rows.is_empty()).collect()
}

/// Leaves out the columns that would say the same of everyone.
fn user_table(sharing: &Sharing) -> Table {
    let any = |holds: fn(&UserFigures) -> bool| sharing.users.values().any(holds);
    // A log counts whole nodes for a job, even if it shared them.
    let has_shares = any(|user| user.share.is_some());
    let all_work: f64 = sharing.users.values().map(|user| user.work_s).sum();
    let time = |time: Option<f64>| time.map_or(UNKNOWN.into(), duration);
    let columns: [Column; 9] = [
        ("jobs", true, &|user| user.jobs.to_string()),
        (if has_shares { "of all work" } else { "of node time" }, all_work > 0.0, &|user| {
            percent(user.work_s / all_work)
        }),
        ("mean wait", true, &|user| time(user.wait_s.mean)),
        ("p95 wait", true, &|user| time(user.wait_s.p95)),
        ("mean with re-waits", any(|user| user.mean_queued_s != user.wait_s.mean), &|user| time(user.mean_queued_s)),
        ("share", has_shares, &|user| user.share.map_or(UNKNOWN.into(), percent)),
        ("guaranteed", any(|user| user.guaranteed_share.is_some()), &|user| {
            user.guaranteed_share.map_or(NO_GUARANTEE.into(), percent)
        }),
        ("evictions", sharing.evictions > 0, &|user| user.evictions.to_string()),
        ("work lost", sharing.work_lost_s > 0.0, &|user| format!("{} s", number(user.work_lost_s))),
    ];
    let shown = || columns.iter().filter(|(_, is_shown, _)| *is_shown);
    let title = match sharing.users.len() {
        ..=MOST_ROWS => "Users, the busiest first".into(),
        all => format!("The {MOST_ROWS} busiest of {all} users (--json has them all)"),
    };
    let mut table = Table::new(&title, &Vec::from_iter(["user"].into_iter().chain(shown().map(|(name, ..)| *name))));
    for (name, user) in sharing.busiest(MOST_ROWS) {
        table.push([name.clone()].into_iter().chain(shown().map(|(.., cell)| cell(user))));
    }
    table
}
