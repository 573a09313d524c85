//! Each user's share of the cluster over time.

use super::time_axis;
use crate::engine::analysis::history::Job;
use crate::engine::analysis::sharing::Resources;
use crate::engine::analysis::{History, sharing};
use crate::engine::model::cluster::{NO_USER, NODES};
use crate::engine::model::event::Outcome;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::counted;
use crate::report::chart::{Axis, Color, Figure, Layer, Panel};

/// As many as there are distinct colours, less the one that marks evictions.
const MOST_AREAS: usize = 6;

/// A panel for each resource, with the users' shares stacked.
pub(super) fn share(history: &History) -> Figure {
    let figure = Figure::new("Each user's share of the cluster", time_axis(history));
    let Some((resources, sharing)) = Resources::of(history).zip(sharing::measure(history)) else {
        return figure
            .panel(Panel::new(Axis::percent("Share")).when_empty("Only a scheduled run with users has shares"));
    };
    let mut named: Vec<&str> = sharing.busiest(MOST_AREAS).into_iter().map(|(name, _)| name.as_str()).collect();
    // So that a user keeps one colour in the runs of a trace.
    named.shared_sort();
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
