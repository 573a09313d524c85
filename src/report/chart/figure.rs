//! What a figure shows, in the data's own units.
//!
//! Rust draws it for files, and for a page also packs it for `report/scripts`, which draws any part again. A new kind
//! of mark needs both.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Axis, Color};
use crate::engine::analysis::series::Series;
use crate::engine::model::JobId;

/// Above this many, shapes are merged into the area that they cover.
pub(super) const MOST_SHAPES: usize = 3000;

pub(super) type Point = (f64, f64);

#[derive(Clone, Debug)]
pub struct Figure {
    pub(super) title: String,
    pub(super) subtitle: String,
    pub(super) x: Axis,
    pub(super) panels: Vec<Panel>,
    pub(super) names: Names,
}

/// What a picture calls its subjects.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    pub jobs: FxHashMap<JobId, String>,
    pub workers: FxHashMap<u32, String>,
}

#[derive(Clone, Debug)]
pub struct Panel {
    pub(super) y: Axis,
    pub(super) right: Option<Axis>,
    pub(super) height: f64,
    pub(super) layers: Vec<Layer>,
    pub(super) when_empty: String,
}

/// Bands are drawn first, then areas, rectangles, markers and the rest, each kind in order. A layer with an empty
/// label or no data has no legend entry.
#[derive(Clone, Debug)]
pub struct Layer {
    pub(super) label: String,
    pub(super) color: Color,
    pub(super) mark: Mark,
    pub(super) dashed: bool,
    pub(super) on_right: bool,
    pub(super) shown: Shown,
    /// Empty, or one for each of the mark's points or rectangles.
    pub(super) subjects: Vec<Subject>,
}

/// A panel is crowded when its rectangles are too many or too thin to be drawn to scale.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shown {
    Always,
    UnlessCrowded,
    WhenCrowded,
}

/// What a point or a rectangle stands for, so that a page can lead from it to its job or worker.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Subject {
    pub job: Option<JobId>,
    /// An index into `History::workers`.
    pub worker: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rect {
    pub x: Range<f64>,
    pub y: Range<f64>,
}

#[derive(Clone, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Mark {
    Steps(Vec<Point>),
    Line(Vec<Point>),
    Area(Vec<Point>),
    Points(Vec<Point>),
    Crosses(Vec<Point>),
    Stems(Vec<Point>),
    ErrorBars(Vec<Rect>),
    Rects(Vec<Rect>),
    Labels(Vec<(Point, String)>),
    Captions(Vec<(Rect, String)>),
    Markers(Vec<f64>),
    Bands(Vec<Range<f64>>),
}

impl Rect {
    pub(super) fn overlaps(&self, Self { x, y }: &Self) -> bool {
        x.start < self.x.end && self.x.start < x.end && y.start < self.y.end && self.y.start < y.end
    }

    pub(super) fn holds(&self, Self { x, y }: &Self) -> bool {
        self.x.start <= x.start && x.end <= self.x.end && self.y.start <= y.start && y.end <= self.y.end
    }
}

impl Figure {
    pub fn new(title: impl Into<String>, x: Axis) -> Self {
        Self { title: title.into(), subtitle: String::new(), x, panels: Vec::new(), names: Names::default() }
    }

    pub fn subtitle(self, subtitle: impl Into<String>) -> Self {
        Self { subtitle: subtitle.into(), ..self }
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    pub fn panel(mut self, panel: Panel) -> Self {
        self.panels.push(panel);
        self
    }

    /// Names the subjects of the layers that are drawn shape by shape.
    pub fn naming(mut self, job: impl Fn(JobId) -> String, worker: impl Fn(u32) -> String) -> Self {
        let layers = self.panels.iter().flat_map(|panel| &panel.layers);
        for subject in layers.filter(|layer| layer.subjects.len() <= MOST_SHAPES).flat_map(|layer| &layer.subjects) {
            self.names.jobs.extend(subject.job.map(|id| (id, job(id))));
            self.names.workers.extend(subject.worker.map(|index| (index, worker(index))));
        }
        self
    }
}

impl Panel {
    pub fn new(y: Axis) -> Self {
        Self { y, right: None, height: 220.0, layers: Vec::new(), when_empty: "No data".into() }
    }

    /// In pixels of a figure that is 900 wide. The default is 220.
    pub fn height(self, height: f64) -> Self {
        Self { height, ..self }
    }

    pub fn right_axis(self, axis: Axis) -> Self {
        Self { right: Some(axis), ..self }
    }

    /// What the panel says if no layer has data.
    pub fn when_empty(self, text: impl Into<String>) -> Self {
        Self { when_empty: text.into(), ..self }
    }

    pub fn layer(self, layer: Layer) -> Self {
        self.layers([layer])
    }

    pub fn layers(mut self, layers: impl IntoIterator<Item = Layer>) -> Self {
        self.layers.extend(layers);
        self
    }

    pub(super) fn has_data(&self) -> bool {
        self.layers.iter().any(|layer| !layer.mark.is_backdrop() && !layer.mark.is_empty())
    }
}

impl Layer {
    fn new(label: impl Into<String>, color: Color, mark: Mark) -> Self {
        let (label, shown) = (label.into(), Shown::Always);
        Self { label, color, mark, dashed: false, on_right: false, shown, subjects: Vec::new() }
    }

    /// Each value holds until the next x, and the last to the axis's end. X ascends; a NaN value leaves a gap.
    pub fn steps(label: impl Into<String>, color: Color, points: impl IntoIterator<Item = Point>) -> Self {
        Self::new(label, color, Mark::Steps(points.into_iter().collect()))
    }

    /// A count over seconds, as steps that start from zero at the left edge.
    pub fn series(label: impl Into<String>, color: Color, series: &Series) -> Self {
        let start = series.points().first().map(|_| (f64::NEG_INFINITY, 0.0));
        let points = series.points().iter().map(|&(at, value)| (at.seconds(), value as f64));
        Self::steps(label, color, start.into_iter().chain(points))
    }

    /// The same as an area.
    pub fn series_area(label: impl Into<String>, color: Color, series: &Series) -> Self {
        Self::area(label, color, series.points().iter().map(|&(at, value)| (at.seconds(), value as f64)))
    }

    /// A dashed line across the panel, such as a limit.
    pub fn level(label: impl Into<String>, color: Color, y: f64) -> Self {
        Self::steps(label, color, [(f64::NEG_INFINITY, y)]).dashed()
    }

    /// A NaN value leaves a gap.
    pub fn line(label: impl Into<String>, color: Color, points: impl IntoIterator<Item = Point>) -> Self {
        Self::new(label, color, Mark::Line(points.into_iter().collect()))
    }

    /// Filled steps, stacked on the panel's earlier areas.
    pub fn area(label: impl Into<String>, color: Color, points: impl IntoIterator<Item = Point>) -> Self {
        Self::new(label, color, Mark::Area(points.into_iter().collect()))
    }

    pub fn points(label: impl Into<String>, color: Color, points: impl IntoIterator<Item = Point>) -> Self {
        Self::new(label, color, Mark::Points(points.into_iter().collect()))
    }

    /// An infinite y puts the cross on the panel's upper edge.
    pub fn crosses(label: impl Into<String>, color: Color, points: impl IntoIterator<Item = Point>) -> Self {
        Self::new(label, color, Mark::Crosses(points.into_iter().collect()))
    }

    pub fn stems(label: impl Into<String>, color: Color, points: impl IntoIterator<Item = Point>) -> Self {
        Self::new(label, color, Mark::Stems(points.into_iter().collect()))
    }

    /// Each interval in x and in y is drawn through the middle of the other.
    pub fn error_bars(color: Color, intervals: impl IntoIterator<Item = Rect>) -> Self {
        Self::new("", color, Mark::ErrorBars(intervals.into_iter().collect()))
    }

    /// From zero to each value, centred on its x.
    pub fn bars(label: impl Into<String>, color: Color, width: f64, points: impl IntoIterator<Item = Point>) -> Self {
        let bar = |(x, y): Point| Rect { x: x - width / 2.0..x + width / 2.0, y: 0.0..y };
        Self::rects(label, color, points.into_iter().filter(|&(_, y)| y.is_finite() && y != 0.0).map(bar))
    }

    pub fn rects(label: impl Into<String>, color: Color, rects: impl IntoIterator<Item = Rect>) -> Self {
        Self::new(label, color, Mark::Rects(rects.into_iter().collect()))
    }

    /// Text beside points, left out where it would cover a symbol or an earlier label. An infinite y means the highest
    /// place that is free.
    pub fn labels(color: Color, labels: impl IntoIterator<Item = (Point, String)>) -> Self {
        Self::new("", color, Mark::Labels(labels.into_iter().collect()))
    }

    /// White text inside the rectangles that have room for it.
    pub fn captions(captions: impl IntoIterator<Item = (Rect, String)>) -> Self {
        Self::new("", Color::WHITE, Mark::Captions(captions.into_iter().collect()))
    }

    /// Vertical lines across the panel.
    pub fn markers(label: impl Into<String>, color: Color, xs: impl IntoIterator<Item = f64>) -> Self {
        Self::new(label, color, Mark::Markers(xs.into_iter().collect())).dashed()
    }

    /// Stretches of x, shaded in a tint of the colour, and named where they are wide enough.
    pub fn bands(label: impl Into<String>, color: Color, xs: impl IntoIterator<Item = Range<f64>>) -> Self {
        Self::new(label, color.tint(0.3), Mark::Bands(xs.into_iter().collect()))
    }

    /// One for each point or rectangle.
    pub fn about(self, subjects: impl IntoIterator<Item = Subject>) -> Self {
        Self { subjects: subjects.into_iter().collect(), ..self }
    }

    /// For rectangles whose area is their meaning, which merging or widening them would overstate.
    pub fn unless_crowded(self) -> Self {
        Self { shown: Shown::UnlessCrowded, ..self }
    }

    /// It stands in for those.
    pub fn when_crowded(self) -> Self {
        Self { shown: Shown::WhenCrowded, ..self }
    }

    pub fn dashed(self) -> Self {
        Self { dashed: true, ..self }
    }

    pub fn on_right(self) -> Self {
        Self { on_right: true, ..self }
    }
}

impl Mark {
    /// Whether it only gives context to the data.
    pub(super) fn is_backdrop(&self) -> bool {
        matches!(self, Self::Markers(_) | Self::Bands(_))
    }

    /// Whether it is drawn around its points, and so needs room beyond them.
    pub(super) fn is_symbol(&self) -> bool {
        matches!(self, Self::Points(_) | Self::Crosses(_) | Self::Stems(_) | Self::ErrorBars(_))
    }

    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Steps(points) | Self::Line(points) | Self::Area(points) => points.iter().all(|(_, y)| y.is_nan()),
            Self::Points(points) | Self::Crosses(points) | Self::Stems(points) => points.is_empty(),
            Self::ErrorBars(rects) | Self::Rects(rects) => rects.is_empty(),
            Self::Labels(labels) => labels.is_empty(),
            Self::Captions(captions) => captions.is_empty(),
            Self::Markers(xs) => xs.is_empty(),
            Self::Bands(xs) => xs.is_empty(),
        }
    }

    /// Visits the points that the axes must reach. A coordinate that the mark lacks is NaN.
    pub(super) fn corners(&self, visit: impl FnMut(Point)) {
        match self {
            Self::Steps(points)
            | Self::Line(points)
            | Self::Area(points)
            | Self::Points(points)
            | Self::Crosses(points)
            | Self::Stems(points) => points.iter().copied().for_each(visit),
            Self::ErrorBars(rects) | Self::Rects(rects) => {
                rects.iter().flat_map(|Rect { x, y }| [(x.start, y.start), (x.end, y.end)]).for_each(visit);
            }
            Self::Labels(labels) => labels.iter().map(|&(point, _)| point).for_each(visit),
            Self::Captions(_) => {}
            Self::Markers(xs) => xs.iter().map(|&x| (x, f64::NAN)).for_each(visit),
            Self::Bands(xs) => xs.iter().flat_map(|x| [(x.start, f64::NAN), (x.end, f64::NAN)]).for_each(visit),
        }
    }
}
