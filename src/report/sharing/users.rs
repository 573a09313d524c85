//! A run's figures for each user, and their shares over time.

use super::NO_GUARANTEE;
use crate::engine::analysis::history::Job;
use crate::engine::analysis::sharing::{Resources, Sharing, UserFigures};
use crate::engine::analysis::{History, sharing};
use crate::engine::model::cluster::{NO_USER, NODES};
use crate::engine::model::event::Outcome;
use crate::engine::model::wording::counted;
use crate::report::chart::{Axis, Color, Figure, Layer, Panel};
use crate::report::graph::time_axis;
use crate::report::summary::{UNKNOWN, duration, number, percent};
use crate::report::table::Table;

const MOST_ROWS: usize = 20;
/// As many as there are distinct colours, less the one that marks evictions.
const MOST_AREAS: usize = 6;

/// A heading, whether it is shown, and a user's cell.
type Column<'a> = (&'a str, bool, &'a dyn Fn(&UserFigures) -> String);

/// The `most` users who ran the most work, the busiest first.
fn busiest(sharing: &Sharing, most: usize) -> Vec<(&String, &UserFigures)> {
    let mut users: Vec<_> = sharing.users.iter().collect();
    users.sort_by(|a, b| b.1.work_s.total_cmp(&a.1.work_s));
    users.truncate(most);
    users
}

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
    for (name, user) in busiest(sharing, MOST_ROWS) {
        table.push([name.clone()].into_iter().chain(shown().map(|(.., cell)| cell(user))));
    }
    table
}

/// A panel for each resource, with the users' shares stacked.
pub fn share(history: &History) -> Figure {
    let figure = Figure::new("Each user's share of the cluster", time_axis(history));
    let Some((resources, sharing)) = Resources::of(history).zip(sharing::measure(history)) else {
        return figure
            .panel(Panel::new(Axis::percent("Share")).when_empty("Only a scheduled run with users has shares"));
    };
    let mut named: Vec<&str> = busiest(&sharing, MOST_AREAS).into_iter().map(|(name, _)| name.as_str()).collect();
    // So that a user keeps one colour in the runs of a trace.
    named.sort_unstable();
    let owner = |job: &Job| history.user_of(job).unwrap_or(NO_USER);
    let others = counted((sharing.users.len() - named.len()) as u64, "other user");
    let evicted = || history.attempts.iter().filter(|attempt| attempt.outcome == Outcome::Evicted);
    resources.names.iter().fold(figure, |figure, resource| {
        let areas = named.iter().enumerate().map(|(index, &name)| {
            let jobs = history.jobs.iter().filter(|job| owner(job) == name);
            Layer::area(name, Color::nth(index), resources.share_over_time(resource, jobs))
        });
        let unnamed = history.jobs.iter().filter(|job| !named.contains(&owner(job)));
        let evictions = evicted().map(|attempt| (attempt.end.seconds(), f64::INFINITY));
        let whole =
            history.cluster.as_ref().filter(|_| *resource == NODES).map_or(*resource, |cluster| cluster.unit.plural());
        let panel = Panel::new(Axis::percent(format!("Share of {whole}")).range(0.0..1.05))
            .layers(areas)
            .layer(Layer::area(&others, Color::GREY, resources.share_over_time(resource, unnamed)))
            .layer(Layer::crosses("Eviction", Color::BLACK, evictions));
        figure.panel(panel.when_empty("No job ran"))
    })
}
