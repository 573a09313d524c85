//! What a comparison comes to, in a few sentences.

use super::Comparison;
use super::changes::breach;
use crate::engine::analysis::confidence::differ;
use crate::engine::analysis::metrics::{self, Metric};
use crate::engine::model::run::Source;
use crate::engine::model::wording::{counted, percent};
use crate::study::comparison::Column;

/// Figures within this share of each other count as the same.
const SAME: f64 = 0.005;

/// The run with the least of a figure, and the one that comes next.
struct Contest<'a> {
    best: &'a Column,
    next: &'a Column,
    /// As in "p95 wait 5 s against 9 s".
    figures: String,
    saving: f64,
    is_noise: bool,
}

fn seeds_of_all(columns: &[Column], metric: &Metric) -> Option<Vec<Vec<f64>>> {
    columns.iter().map(|column| column.seeds(metric)).collect()
}

fn contest<'a>(columns: &'a [Column], (metric, name): (&Metric, &str)) -> Option<Contest<'a>> {
    let seeds = seeds_of_all(columns, metric);
    let (figure, basis): (fn(&Column, &Metric) -> Option<f64>, _) =
        if seeds.is_some() { (Column::mean_of_seeds, " over all seeds") } else { (Column::figure, "") };
    let figures: Vec<f64> = columns.iter().map(|column| figure(column, metric)).collect::<Option<_>>()?;
    let least = |other_than: Option<usize>| {
        (0..figures.len()).filter(|&place| Some(place) != other_than).min_by(|&a, &b| figures[a].total_cmp(&figures[b]))
    };
    let best = least(None)?;
    let next = least(Some(best))?;
    let (low, high) = (figures[best], figures[next]);
    let (show, saving) =
        (metric.unit.show_alike(&[Some(low), Some(high)]), if high > 0.0 { 1.0 - low / high } else { 0.0 });
    let figures = format!("{name}{basis} {} against {}", show(low), show(high));
    let is_noise = seeds.is_some_and(|seeds| differ(&seeds[best], &seeds[next], 1) == Some(false));
    Some(Contest { best: &columns[best], next: &columns[next], figures, saving, is_noise })
}

fn cheaper_and_faster(columns: &[Column]) -> Option<String> {
    let costs = [(&metrics::COST, "cost"), (&metrics::WORKER_SECONDS, "node-seconds")];
    let speeds = [
        (&metrics::P95_WAIT, "p95 wait"),
        (&metrics::P95_TURNAROUND, "p95 turnaround"),
        (&metrics::MEAN_WAIT, "mean wait"),
        (&metrics::MAKESPAN, "makespan"),
    ];
    let is_clear = |contest: &Contest<'_>| contest.saving >= SAME && !contest.is_noise;
    // Where there are several seeds, a figure that was kept of only one must not decide.
    let has_seeds = |metric: &Metric| seeds_of_all(columns, metric).is_some();
    let may_decide = |speed: &(&Metric, &str)| has_seeds(speed.0) || !has_seeds(&metrics::MEAN_WAIT);
    let speeds = || speeds.into_iter().filter(may_decide).filter_map(|speed| contest(columns, speed));
    let (cost, speed) =
        (costs.into_iter().find_map(|cost| contest(columns, cost)), speeds().find(is_clear).or(speeds().next()));
    let are_two = columns.len() == 2;
    let tell = |contest: Contest<'_>, [more, most, same]: [&str; 3], by: String| {
        let Contest { best: Column { label: best, .. }, next: Column { label: next, .. }, figures, .. } = &contest;
        let dropped =
            |run: &Column| [&metrics::UNFINISHED, &metrics::LOST].iter().filter_map(|it| run.figure(it)).sum::<f64>();
        match (is_clear(&contest), are_two) {
            (true, _) if dropped(contest.best) > dropped(contest.next) => {
                format!("{best} may only seem {more}, as it left more jobs undone ({figures} for {next})")
            }
            (true, true) => format!("{best} is {by}{more} ({figures})"),
            (true, false) => format!("{best} is the {most} ({figures} for {next})"),
            (false, true) => format!("both are {same} ({figures})"),
            (false, false) => format!("{best} and {next} are the {most} ({figures})"),
        }
    };
    let cost = cost.map(|cost| {
        let by = format!("{} ", percent(cost.saving));
        tell(cost, ["cheaper", "cheapest", "as cheap"], by)
    });
    let speed = speed.map(|speed| tell(speed, ["faster", "fastest", "as fast"], String::new()));
    let sentence = cost.into_iter().chain(speed).reduce(|cost, speed| format!("{cost}, and {speed}"))?;
    Some(sentence.strip_prefix("both are as").map_or(format!("{sentence}."), |rest| format!("Both are as{rest}.")))
}

/// What takes away from a run's figures.
fn reservation(column: &Column) -> Option<String> {
    let (label, verdict) = (&column.label, column.word("verdict"));
    let deciding = Vec::from_iter(column.checks().filter(|check| check.1 == verdict).map(|check| check.0)).join(", ");
    let undone =
        (column.undone() > 0.0).then(|| format!(", and did not complete {}", counted(column.undone() as u64, "job")));
    match verdict {
        _ if !column.source().is_some_and(Source::is_replay) => None,
        "fail" => Some(format!("{label} fails {deciding}{}.", undone.unwrap_or_default())),
        "unknown" => Some(format!("The verdict of {label} is unknown.")),
        _ => None,
    }
}

pub fn answer(comparison: &Comparison) -> String {
    let gate = comparison.verdict().map(|_| match breach(comparison) {
        Some(breach) => format!("The gate does not pass: {breach}."),
        None => "Every change is within its limit.".to_owned(),
    });
    let figures =
        cheaper_and_faster(&comparison.columns).unwrap_or("The runs have no cost or time in common.".to_owned());
    let sentences = gate.into_iter().chain([figures]).chain(comparison.columns.iter().filter_map(reservation));
    sentences.collect::<Vec<_>>().join(" ")
}
