//! Graphs of what happened to the jobs.

use super::{NO_JOBS, Window, faults, pool, time_axis, time_range, wait_limits};
use crate::engine::analysis::history::{Job, JobState};
use crate::engine::analysis::series::Series;
use crate::engine::analysis::{History, series};
use crate::engine::model::Span;
use crate::engine::model::run::RunInfo;
use crate::report::chart::{Axis, Color, Figure, Layer, Panel, Rect, Subject};

const RESTARTED: &str = "Last start of a job that ran again";

pub(super) fn stacked_vms(history: &History) -> Figure {
    let given_up = history.jobs.iter().filter(|job| matches!(job.state, JobState::Failed | JobState::Lost));
    let totals = Panel::new(Axis::count("Jobs so far").tight()).height(170.0).layers([
        Layer::series("Submitted", Color::BLACK, &series::submitted(history)),
        Layer::series("Completed", Color::GREEN, &series::completed(history)),
        Layer::series("Failed or lost", Color::PURPLE, &Series::cumulative(given_up.map(|job| job.settled))),
    ]);
    // Each has a scale of its own, or the totals of a long run would flatten it.
    let level = |label: &str, color: Color, count: Series| {
        Panel::new(Axis::count(label)).height(100.0).layer(Layer::series("", color, &count)).layers(faults(history))
    };
    let figure = Figure::new("Jobs and instances", time_axis(history))
        .panel(totals.layers(faults(history)).when_empty(NO_JOBS))
        .panel(
            level("Queued jobs", Color::ORANGE, series::queued_without_hand_overs(history))
                .when_empty("No job had to wait"),
        )
        .panel(level("Running jobs", Color::SKY, series::running_through_hand_overs(history)).when_empty("No job ran"));
    pool::over_workers(figure, history)
}

pub(super) fn rate(history: &History, window: Window) -> Figure {
    const MOST_BINS: f64 = 150.0;
    let time = window.cut(time_range(history));
    let rough = (time.end - time.start) / MOST_BINS;
    let round = [1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 7200.0, 10_800.0, 21_600.0];
    let bin = round.into_iter().find(|&bin| bin >= rough).unwrap_or((rough / 86_400.0).ceil() * 86_400.0);
    let first_bin = (time.start / bin).floor();
    let mut counts = vec![0.0; MOST_BINS as usize + 2];
    for job in history.jobs.iter().filter(|job| job.state == JobState::Completed) {
        let index = job.settled.seconds() / bin - first_bin;
        if let Some(count) = counts.get_mut(index as usize).filter(|_| index >= 0.0) {
            *count += 1.0;
        }
    }
    let is_brisk = counts.iter().any(|count| count / bin >= 0.1);
    let (unit, per) = if is_brisk { ("Jobs per second", 1.0) } else { ("Jobs per hour", 3600.0) };
    let bars = counts.into_iter().enumerate().filter(|&(_, count)| count > 0.0).map(|(index, count)| {
        let start = (first_bin + index as f64) * bin;
        Rect { x: start..start + bin, y: 0.0..count / bin * per }
    });
    let completions = Layer::rects(format!("Completed, in bins of {}", Span::from_seconds(bin)), Color::GREEN, bars);
    let rate = Panel::new(Axis::number(unit)).height(260.0).layer(completions).layers(faults(history));
    let figure = Figure::new("Job rate and instances", time_axis(history));
    pool::over_workers(figure.panel(rate.when_empty("No job completed")), history)
}

pub(super) fn time_to_start(history: &History, window: Window) -> Figure {
    // Beyond this, neighbouring ids are no longer distinct as coordinates.
    const LARGEST_ID: u64 = 1 << 36;
    const MOST_NAMED: usize = 10_000;
    // Ids that lie far apart would leave the picture mostly blank.
    let is_dense = |(first, last): (&Job, &Job)| {
        last.id.0 < LARGEST_ID && last.id.0 - first.id.0 < 100.max(3 * history.jobs.len() as u64)
    };
    let is_numbered = history.details.values().all(|detail| detail.label.is_none())
        && history.jobs.first().zip(history.jobs.last()).is_none_or(is_dense);
    let mut ordered: Vec<&Job> = history.jobs.iter().filter(|job| window.holds(job.submitted)).collect();
    if !is_numbered {
        ordered.sort_by_key(|job| job.submitted);
    }
    let jobs = || {
        ordered.iter().zip(0u64..).map(move |(&job, place)| (if is_numbered { job.id.0 } else { place } as f64, job))
    };
    let on_top = |label: &str, color: Color, wanted: &dyn Fn(&Job) -> bool| {
        let label = format!("{label} ({})", jobs().filter(|(_, job)| wanted(job)).count());
        of_jobs(jobs(), |job| wanted(job).then_some(f64::INFINITY), |points| Layer::crosses(label, color, points))
    };
    let mark = if ordered.len() < 100 { Layer::stems } else { Layer::points };
    let panel = Panel::new(Axis::seconds("Time from submission")).height(340.0).when_empty(NO_JOBS).layers([
        of_jobs(jobs(), |job| first_wait(history, job), |points| mark("First start", Color::BLUE, points)),
        of_jobs(jobs(), |job| last_restart(history, job), |points| Layer::points(RESTARTED, Color::ORANGE, points)),
        on_top("Never started", Color::RED, &Job::never_started),
        on_top("Wait not in the logs", Color::GREY, &|job| !job.never_started() && history.wait_of(job).is_none()),
    ]);
    let x = match ordered.len() {
        _ if is_numbered => Axis::count("Job id").tight(),
        ..=MOST_NAMED => {
            Axis::categories("Job id, in order of submission", ordered.iter().map(|job| history.label_of(job.id)))
        }
        _ => Axis::count("Job, counted in order of submission"),
    };
    Figure::new("Job time to start", x).panel(panel)
}

pub(super) fn waits(info: &RunInfo, history: &History) -> Figure {
    let jobs = || history.jobs.iter().map(|job| (job.submitted.seconds(), job));
    let colors = [Color::BLACK, Color::PURPLE, Color::GREEN, Color::SKY, Color::GREY];
    let limits = wait_limits(&info.limits)
        .zip(colors)
        .map(|((name, limit), color)| Layer::level(format!("Limit of {name}"), color, limit));
    let panel = Panel::new(Axis::seconds("Time from submission")).height(300.0).when_empty(NO_JOBS).layers([
        of_jobs(jobs(), |job| first_wait(history, job), |points| Layer::points("First start", Color::BLUE, points)),
        of_jobs(jobs(), |job| last_restart(history, job), |points| Layer::points(RESTARTED, Color::ORANGE, points)),
        of_jobs(
            jobs(),
            |job| job.never_started().then_some(f64::INFINITY),
            |points| Layer::crosses("Never started", Color::RED, points),
        ),
    ]);
    let x = Axis::time("Time of submission").range(time_range(history));
    Figure::new("Waits over time", x).panel(panel.layers(limits).layers(faults(history)))
}

/// A point for each of the jobs, at its x, that has a `y`.
fn of_jobs<'a>(
    jobs: impl Iterator<Item = (f64, &'a Job)>,
    y: impl Fn(&Job) -> Option<f64>,
    layer: impl FnOnce(Vec<(f64, f64)>) -> Layer,
) -> Layer {
    let shown = jobs.filter_map(|(x, job)| Some(((x, y(job)?), Subject { job: Some(job.id), worker: None })));
    let (points, subjects): (_, Vec<Subject>) = shown.unzip();
    layer(points).about(subjects)
}

fn first_wait(history: &History, job: &Job) -> Option<f64> {
    history.wait_of(job).map(Span::seconds)
}

/// In seconds from its submission, for a job with several attempts.
fn last_restart(history: &History, job: &Job) -> Option<f64> {
    match history.attempts_of(job) {
        [_, .., last] if job.submit_known => Some((last.start - job.submitted).max(Span::ZERO).seconds()),
        _ => None,
    }
}
