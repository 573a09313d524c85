//! A run's figures for each user, and their shares over time.

use super::{NO_GUARANTEE, percent};
use crate::analysis::Ledger;
use crate::analysis::ledger::Job;
use crate::analysis::sharing::{self, Resources, Sharing, UserFigures};
use crate::model::cluster::NO_USER;
use crate::model::event::Outcome;
use crate::render::chart::{Axis, Color, Figure, Layer, Panel};
use crate::render::graph::time_axis;
use crate::render::summary::{UNKNOWN, number};
use crate::render::table::Table;
use crate::spelling::counted;

const MOST_ROWS: usize = 20;
/// As many as there are distinct colours, less the one that marks evictions.
const MOST_AREAS: usize = 6;

/// The `most` users who ran the most work, by name.
fn busiest(sharing: &Sharing, most: usize) -> Vec<(&String, &UserFigures)> {
    let mut users: Vec<_> = sharing.users.iter().collect();
    users.sort_by(|a, b| b.1.work_s.total_cmp(&a.1.work_s));
    users.truncate(most);
    users.sort_by_key(|&(name, _)| name);
    users
}

pub fn tables(sharing: &Sharing) -> Vec<Table> {
    let mut totals = Table::new("Sharing", &[]);
    let fairness = sharing.jain_index.map_or(UNKNOWN.into(), number);
    totals.push(["Jain's index".into(), format!("{fairness} over {}", counted(sharing.users.len() as u64, "user"))]);
    totals.push(["Evictions".into(), sharing.evictions.to_string()]);
    totals.push(["Work lost".into(), format!("{} task-seconds", number(sharing.work_lost_s))]);

    let title = match sharing.users.len() {
        ..=MOST_ROWS => "Users".into(),
        all => format!("The {MOST_ROWS} busiest of {all} users (--json has them all)"),
    };
    let header = ["user", "jobs", "mean wait", "p95 wait", "share", "guaranteed", "evictions", "work lost"];
    let mut users = Table::new(&title, &header);
    let seconds = |seconds: Option<f64>| seconds.map_or(UNKNOWN.into(), |seconds| format!("{} s", number(seconds)));
    for (name, user) in busiest(sharing, MOST_ROWS) {
        users.push([
            name.clone(),
            user.jobs.to_string(),
            seconds(user.wait_s.mean),
            seconds(user.wait_s.p95),
            user.share.map_or(UNKNOWN.into(), percent),
            user.guaranteed_share.map_or(NO_GUARANTEE.into(), percent),
            user.evictions.to_string(),
            seconds(Some(user.work_lost_s)),
        ]);
    }
    vec![totals, users]
}

/// A panel for each resource, with the users' shares stacked.
pub fn share(ledger: &Ledger) -> Figure {
    let figure = Figure::new("Each user's share of the cluster", time_axis(ledger));
    let Some((resources, sharing)) = Resources::of(ledger).zip(sharing::measure(ledger)) else {
        return figure
            .panel(Panel::new(Axis::percent("Share")).when_empty("Only a scheduled run with users has shares"));
    };
    let named: Vec<&str> = busiest(&sharing, MOST_AREAS).into_iter().map(|(name, _)| name.as_str()).collect();
    let owner = |job: &Job| ledger.user_of(job).unwrap_or(NO_USER);
    let others = counted((sharing.users.len() - named.len()) as u64, "other user");
    let evicted = || ledger.attempts.iter().filter(|attempt| attempt.outcome == Outcome::Evicted);
    resources.names.iter().fold(figure, |figure, resource| {
        let areas = named.iter().enumerate().map(|(index, &name)| {
            let jobs = ledger.jobs.iter().filter(|job| owner(job) == name);
            Layer::area(name, Color::nth(index), resources.share_over_time(resource, jobs))
        });
        let unnamed = ledger.jobs.iter().filter(|job| !named.contains(&owner(job)));
        let evictions = evicted().map(|attempt| (attempt.end.seconds(), f64::INFINITY));
        let panel = Panel::new(Axis::percent(format!("Share of {resource}")).range(0.0..1.05))
            .layers(areas)
            .layer(Layer::area(&others, Color::GREY, resources.share_over_time(resource, unnamed)))
            .layer(Layer::crosses("Eviction", Color::BLACK, evictions));
        figure.panel(panel.when_empty("No job ran"))
    })
}
