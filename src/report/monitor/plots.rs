//! slurmmon's thirteen plots, and two of cores and memory.

use std::ops::Range;

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::engine::model::wording::shortened;
use crate::engine::model::{Span, Time};
use crate::monitor::history::{History, Mark, Point};
use crate::monitor::measures::{PROBE_PENDING, PROBE_TURNAROUND};
use crate::report::chart::{Axis, Color, Figure, Layer, Panel};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Length {
    pub name: &'static str,
    pub span: Span,
    least_step: Span,
}

const fn length(name: &'static str, hours: i64, least_step_s: i64) -> Length {
    Length { name, span: Span::secs(hours * 3600), least_step: Span::secs(least_step_s) }
}

pub const HOUR: Length = length("hour", 1, 0);
pub const DAY: Length = length("day", 24, 0);
pub const WEEK: Length = length("week", 7 * 24, 1800);
pub const LENGTHS: [Length; 5] = [HOUR, DAY, WEEK, length("month", 31 * 24, 1800), length("year", 365 * 24, 21_600)];

#[derive(Clone, Copy)]
enum Style {
    Line,
    Dashed,
    Stacked,
    /// A line of each step's highest sample, where a mean would hide what matters.
    Peak,
    /// A line in a panel of its own, since another may be a thousand times as high.
    Apart,
}

use Style::{Apart, Dashed, Line, Peak, Stacked};

enum Unit {
    Count(&'static str),
    Number(&'static str),
    Seconds(&'static str),
}

struct Plot {
    section: &'static str,
    title: &'static str,
    unit: Unit,
    /// The series, its label, and how it is drawn. A name that ends in a dot stands for every series under it.
    series: &'static [(&'static str, &'static str, Style)],
}

const PLOTS: [Plot; 15] = [
    Plot {
        section: "Jobs",
        title: "Total jobs",
        unit: Unit::Count("Jobs"),
        series: &[("jobs.running", "Running", Apart), ("jobs.pending", "Pending", Apart)],
    },
    Plot {
        section: "Jobs",
        title: "Most jobs of one user",
        unit: Unit::Count("Jobs"),
        series: &[("top_user.running", "Running", Apart), ("top_user.pending", "Pending", Apart)],
    },
    Plot {
        section: "Jobs",
        title: "Job counters",
        unit: Unit::Number("Jobs a minute"),
        series: &[
            ("jobs.submitted_per_minute", "Submitted", Line),
            ("jobs.started_per_minute", "Started", Line),
            ("jobs.completed_per_minute", "Completed", Stacked),
            ("jobs.failed_per_minute", "Failed", Stacked),
            ("jobs.canceled_per_minute", "Canceled", Stacked),
        ],
    },
    Plot {
        section: "Jobs",
        title: "Backfilled jobs",
        unit: Unit::Number("Jobs a minute"),
        series: &[
            ("jobs.backfilled_per_minute", "Backfilled", Line),
            ("jobs.started_per_minute", "All started", Dashed),
        ],
    },
    Plot {
        section: "Jobs",
        title: "Probe jobs",
        unit: Unit::Seconds("Time"),
        series: &[(PROBE_PENDING, "pending", Peak), (PROBE_TURNAROUND, "turnaround", Dashed)],
    },
    Plot {
        section: "Allocated and used",
        title: "Cores",
        unit: Unit::Count("Cores"),
        series: &[
            ("cores.allocated", "Allocated", Line),
            ("cores.used", "Used", Line),
            ("cores.total", "Total", Dashed),
            ("cores.reserved", "Reserved", Line),
        ],
    },
    Plot {
        section: "Allocated and used",
        title: "Memory",
        unit: Unit::Number("GiB"),
        series: &[
            ("memory_gib.allocated", "Allocated", Line),
            ("memory_gib.used", "Used, with cache", Line),
            ("memory_gib.total", "Total", Dashed),
        ],
    },
    Plot {
        section: "Controller",
        title: "Threads and agent queue",
        unit: Unit::Count("Count"),
        series: &[
            ("server_threads", "Server threads", Peak),
            ("agent_queue", "Agent queue", Peak),
            ("dbd_agent_queue", "Database queue", Peak),
        ],
    },
    Plot {
        section: "Controller",
        title: "Cycles per minute",
        unit: Unit::Number("Cycles a minute"),
        series: &[
            ("main.cycles_per_minute", "Main", Line),
            ("backfill.cycles_per_minute", "Backfill", Line),
            ("main.mean_cycles_per_minute", "Main, mean since reset", Dashed),
        ],
    },
    Plot {
        section: "Main scheduler",
        title: "Main scheduler: cycle time",
        unit: Unit::Seconds("Time"),
        series: &[
            ("main.last_cycle_s", "Last", Line),
            ("main.mean_cycle_s", "Mean since reset", Dashed),
            ("main.max_cycle_s", "Longest since reset", Peak),
        ],
    },
    Plot {
        section: "Main scheduler",
        title: "Main scheduler: cycle count",
        unit: Unit::Count("Cycles"),
        series: &[("main.cycles", "Since reset", Peak)],
    },
    Plot {
        section: "Main scheduler",
        title: "Main scheduler: depth and queue length",
        unit: Unit::Count("Jobs"),
        series: &[("main.queue_length", "Queue length", Line), ("main.mean_depth", "Mean depth", Dashed)],
    },
    Plot {
        section: "Backfill scheduler",
        title: "Backfill: cycle time",
        unit: Unit::Seconds("Time"),
        series: &[
            ("backfill.last_cycle_s", "Last", Line),
            ("backfill.mean_cycle_s", "Mean since reset", Dashed),
            ("backfill.max_cycle_s", "Longest since reset", Peak),
        ],
    },
    Plot {
        section: "Backfill scheduler",
        title: "Backfill: cycle count",
        unit: Unit::Count("Cycles"),
        series: &[("backfill.cycles", "Since reset", Peak)],
    },
    Plot {
        section: "Backfill scheduler",
        title: "Backfill: depth and queue length",
        unit: Unit::Count("Jobs"),
        series: &[
            ("backfill.queue_length", "Queue length", Line),
            ("backfill.last_depth", "Depth", Line),
            ("backfill.last_depth_tried", "Tried", Line),
            ("backfill.mean_queue_length", "Mean queue length", Dashed),
            ("backfill.mean_depth", "Mean depth", Dashed),
            ("backfill.mean_depth_tried", "Mean tried", Dashed),
        ],
    },
];

pub struct Drawn {
    pub during: Range<Time>,
    /// Zero for single samples.
    pub step: Span,
    /// Each with its section.
    pub figures: Vec<(&'static str, Figure)>,
    /// Those in the period.
    pub marks: Vec<Mark>,
}

/// Steps that break off wherever a point that was due did not come.
fn steps(points: &[Point], style: Style) -> Vec<(f64, f64)> {
    let mut steps = Vec::with_capacity(points.len() + 1);
    for (index, point) in points.iter().enumerate() {
        steps.push((point.at.seconds(), if matches!(style, Peak) { point.peak } else { point.mean }));
        if points.get(index + 1).is_none_or(|next| next.at - point.at > point.holds.times(1.5)) {
            steps.push(((point.at + point.holds).seconds(), f64::NAN));
        }
    }
    steps
}

fn mark_lines(marks: &[Mark]) -> Layer {
    Layer::markers("Change", Color::BLACK, marks.iter().map(|mark| mark.at.seconds()))
}

fn mark_labels(marks: &[Mark]) -> Layer {
    Layer::labels(
        Color::BLACK,
        marks.iter().map(|mark| ((mark.at.seconds(), f64::INFINITY), shortened(&mark.text, 40))),
    )
}

/// The day, unless a new history would be a sliver of it, or an old one would leave it empty.
pub fn opening(history: &History, until: Time) -> Result<Length> {
    let last = history.last_points(until)?.into_iter().map(|(_, point)| point.at).max();
    let is_new = history.oldest()?.is_none_or(|oldest| oldest <= until && until - oldest < HOUR.span.times(2.0));
    let mut lengths = LENGTHS.into_iter().skip((!is_new).into());
    Ok(lengths.find(|length| last.is_none_or(|last| until - last < length.span)).unwrap_or(LENGTHS[4]))
}

/// The plots of the `length` that ends at `until`.
pub fn draw(history: &History, length: Length, until: Time, zone: &TimeZone) -> Result<Drawn> {
    let during = until - length.span..until;
    let (tier, mut marks) = (history.tier(during.start, length.least_step)?, history.marks()?);
    marks.retain(|mark| (during.start..=during.end).contains(&mark.at));
    // In a page of the past, a step that reaches beyond its end would mix in later samples.
    let beyond = if history.newest()? > Some(until) { tier.step() } else { Span::ZERO };
    let with_first_step = during.start - tier.step()..until - beyond + Span(1);
    let mut figures = Vec::new();
    for plot in &PLOTS {
        let (mut areas, mut lines, mut panels) = (Vec::new(), Vec::new(), Vec::new());
        for (place, &(name, label, style)) in plot.series.iter().enumerate() {
            let mut members = vec![(place, name.to_owned(), label.to_owned())];
            if name.ends_with('.') {
                let partitions = history.series_under(PROBE_PENDING)?.into_iter().enumerate();
                members =
                    partitions.map(|(place, own)| (place, format!("{name}{own}"), format!("{own} {label}"))).collect();
            }
            for (place, name, label) in members {
                let (steps, color) = (steps(&history.points(&name, tier, &with_first_step)?, style), Color::nth(place));
                match style {
                    Stacked => areas.push(Layer::area(label, color.tint(0.6), steps)),
                    Dashed => lines.push(Layer::steps(label, color, steps).dashed()),
                    Line | Peak => lines.push(Layer::steps(label, color, steps)),
                    Apart => {
                        panels.push(Panel::new(Axis::count(label)).height(110.0).layer(Layer::steps("", color, steps)))
                    }
                }
            }
        }
        let y = match plot.unit {
            Unit::Count(label) => Axis::count(label),
            Unit::Number(label) => Axis::number(label),
            Unit::Seconds(label) => Axis::seconds(label),
        };
        if panels.is_empty() {
            panels.push(Panel::new(y).height(150.0).layers(areas).layers(lines));
        }
        let when_empty = if plot.series[0].0 == PROBE_PENDING { "No probes; see --probe" } else { "No samples" };
        let x = Axis::calendar("Time", zone.clone()).range(during.start.seconds()..until.seconds());
        let mut labels = Some(mark_labels(&marks));
        let panels = panels
            .into_iter()
            .map(|panel| panel.when_empty(when_empty).layer(mark_lines(&marks)).layers(labels.take()));
        figures.push((plot.section, panels.fold(Figure::new(plot.title, x), Figure::panel)));
    }
    Ok(Drawn { during, step: tier.step(), figures, marks })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_missed_sample_breaks_the_line_and_a_late_one_does_not() {
        let point = |at| Point { at: Time::from_seconds(at), holds: Span::secs(120), samples: 1, mean: 7.0, peak: 7.0 };
        let steps = steps(&[0.0, 130.0, 360.0].map(point), Line);
        let breaks: Vec<f64> = steps.iter().filter(|(_, y)| y.is_nan()).map(|(x, _)| *x).collect();
        assert_eq!(breaks, [250.0, 480.0]);
        assert!(steps.iter().all(|(_, y)| *y != 0.0));
    }
}
