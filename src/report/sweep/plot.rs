//! A sweep's settings in the plane of cost and wait.

use super::{headline, pick, short_keys};
use crate::engine::analysis::confidence::Estimate;
use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::Span;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::counted;
use crate::plan::settings::Assignment;
use crate::report::chart::{Axis, Color, Figure, Layer, Panel, Rect};
use crate::study::sweep::{Setting, Sweep, WAIT};

/// Of more settings than this, only the cheapest that passes and the Pareto front get labels.
const ALL_LABELLED: usize = 20;
/// Waits are on a logarithmic axis if the longest is this many times those that the choice turns on.
const FLATTENING: f64 = 8.0;

/// Whether a few slow settings would press the others onto the floor of a linear axis.
fn has_outliers(sweep: &Sweep) -> bool {
    let mut waits: Vec<f64> = sweep.settings.iter().filter_map(|setting| setting.mean(WAIT)).collect();
    waits.shared_sort_by(f64::total_cmp);
    let Some((&longest, &median)) = waits.last().zip(waits.get(waits.len().saturating_sub(1) / 2)) else {
        return false;
    };
    let limit = sweep.settings[headline(sweep)].limits.p95_wait.map(Span::seconds);
    longest > FLATTENING * limit.unwrap_or(median).max(1.0)
}

/// Cost against wait, with the Pareto front.
pub fn plot(sweep: &Sweep) -> Figure {
    let settings = || sweep.by_cost().into_iter().map(|index| &sweep.settings[index]);
    const WAITS: &str = "95th percentile of the wait";
    let (y, place): (Axis, fn(f64) -> f64) = if has_outliers(sweep) {
        (Axis::log_seconds(WAITS), Axis::log_of)
    } else {
        (Axis::seconds(WAITS), |wait| wait)
    };
    let point = |setting: &Setting| setting.mean(sweep.ranked_by).zip(setting.mean(WAIT).map(place));
    let points = |verdict: Verdict| settings().filter(move |setting| setting.verdict == verdict).filter_map(point);
    let interval = |estimate: Option<Estimate>| {
        estimate.and_then(|Estimate { mean, ci95 }| ci95.map(|half| mean - half..mean + half))
    };
    let bars = settings().filter_map(|setting| {
        let ((x, y), costs) = (point(setting)?, interval(setting.estimate(sweep.ranked_by))?);
        let waits = interval(setting.estimate(WAIT))?;
        Some([Rect { x: costs, y: y..y }, Rect { x: x..x, y: place(waits.start.max(0.0))..place(waits.end) }])
    });
    let (front, cheapest) =
        (|| settings().filter(|setting| setting.pareto), sweep.cheapest.map(|i| &sweep.settings[i]));
    // A mean below the limit fails if one seed is above it.
    let limit = sweep.settings[0].limits.p95_wait.filter(|&limit| settings().all(|s| s.limits.p95_wait == Some(limit)));
    let limit = limit.map(|limit| place(limit.seconds()));
    let worst_seeds = settings().filter_map(|setting| {
        let ((cost, mean), worst) = (point(setting)?, place(setting.worst_p95_wait_s?));
        (mean <= limit? && limit? < worst).then_some(Rect { x: cost..cost, y: mean..worst })
    });
    let worst_seeds: Vec<Rect> = worst_seeds.collect();
    let places = sweep.varied.clone();
    let label = |setting: &Setting| {
        Some((point(setting)?, pick(setting, &places).map(Assignment::value_text).collect::<Vec<_>>().join(", ")))
    };
    let others = sweep.by_cost().into_iter().filter(|&index| Some(index) != sweep.cheapest);
    let mut labelled: Vec<&Setting> = others.map(|index| &sweep.settings[index]).collect();
    labelled.retain(|setting| setting.pareto || sweep.settings.len() <= ALL_LABELLED);
    labelled.shared_sort_by_key(|setting| !setting.pareto);
    let winner = cheapest.and_then(label).map(|(point, text)| (point, format!("{text} (cheapest)").trim().to_owned()));
    let panel = Panel::new(y).height(400.0).layers([
        Layer::error_bars(Color::GREY.tint(0.5), bars.flatten()),
        Layer::error_bars(Color::RED.tint(0.35), worst_seeds.iter().cloned()),
        Layer::points(
            "Worst seed, where the mean would pass",
            Color::RED.tint(0.35),
            worst_seeds.iter().map(|bar| (bar.x.end, bar.y.end)),
        ),
        Layer::line("Pareto front", Color::BLACK, front().filter_map(point)).dashed(),
        Layer::crosses("Fails", Color::RED, points(Verdict::Fail)),
        Layer::points("Unknown", Color::GREY, points(Verdict::Unknown)),
        Layer::points("Passes", Color::BLUE, points(Verdict::Pass)),
        Layer::points("Cheapest that passes", Color::ORANGE, cheapest.and_then(point)),
        Layer::labels(Color::BLACK, winner.into_iter().chain(labelled.into_iter().filter_map(label))),
    ]);
    let x = Axis::number(if sweep.ranked_by == "cost" { "Cost" } else { "Node-seconds" }).tight();
    let labels = short_keys(sweep, &places).join(", ");
    let labels = if labels.is_empty() { labels } else { format!("; labels give {labels}") };
    let subtitle = format!("Means of {} with 95% confidence intervals{labels}", counted(sweep.seeds, "seed"));
    Figure::new("Cost against wait", x)
        .subtitle(subtitle)
        .panel(panel.layers(limit.map(|limit| Layer::level("Limit", Color::RED, limit))).when_empty("No job started"))
}
