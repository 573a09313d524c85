//! A figure for a page: its picture, and the data from which the page's script draws it again.
//!
//! scripts/data.js has the same types.

use std::ops::Range;

use serde::Serialize;

use super::svg::hex;
use crate::engine::model::JobId;
use crate::report::chart::axis::Described;
use crate::report::chart::figure::{Mark, Point, Shown};
use crate::report::chart::{Figure, Layer, Packed, Panel, Rect, Subject, layout, thin};
use crate::report::script;

/// An axis with more names than this would outweigh the rest of a page.
const MOST_NAMES: usize = 50_000;
/// Into how many columns thinning cuts the whole axis, and each stretch in focus.
const COLUMNS: usize = 4000;
const FOCUS_COLUMNS: usize = 1500;

/// How much of a figure's data a page holds.
pub struct Detail {
    /// A layer with more points than this, or a panel with more rectangles, is thinned.
    pub most: usize,
    /// Stretches of time that keep all their points and rectangles even then, and finer lines.
    pub focus: Vec<Range<f64>>,
}

#[derive(Serialize)]
struct FigureData<'a> {
    title: &'a str,
    subtitle: &'a str,
    x: Described<'a>,
    panels: Vec<PanelData<'a>>,
    is_thinned: bool,
}

#[derive(Serialize)]
struct PanelData<'a> {
    y: Described<'a>,
    height: f64,
    when_empty: &'a str,
    layers: Vec<LayerData<'a>>,
    /// If rectangles are left out, the stretches in which none is. Elsewhere the panel counts as crowded.
    whole: Option<Vec<[f64; 2]>>,
}

#[derive(Serialize)]
struct LayerData<'a> {
    label: &'a str,
    color: String,
    mark: &'static str,
    dashed: bool,
    shown: Shown,
    /// x and y, and for rectangles those of the opposite corner.
    numbers: Vec<Packed>,
    texts: Vec<&'a str>,
    jobs: Packed,
    workers: Packed,
}

struct Packer<'a> {
    most: usize,
    focus: &'a [Range<f64>],
    x: Range<f64>,
    edges: Vec<f64>,
    job_key: &'a mut dyn FnMut(JobId) -> f64,
    is_thinned: bool,
}

impl Figure {
    /// The content of a `figure` element, on a page that has no list of jobs.
    pub fn html(&self) -> String {
        self.html_with(&Detail { most: 2 * COLUMNS, focus: Vec::new() }, &mut |_| f64::NAN)
    }

    /// `job_key` gives the key, in the page's list of jobs, of each job that the data keeps.
    pub fn html_with(&self, detail: &Detail, job_key: &mut dyn FnMut(JobId) -> f64) -> String {
        if self.panels.iter().any(|panel| panel.right.is_some() || panel.y.names().len() > MOST_NAMES) {
            return self.svg();
        }
        let (low, high) = layout::fit_x(self).ends;
        let focus = if self.x.is_over_time() { &detail.focus[..] } else { &[] };
        let mut edges = thin::edges(&(low..high), COLUMNS);
        edges.extend(focus.iter().flat_map(|x| thin::edges(x, FOCUS_COLUMNS)));
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        let mut packer = Packer { most: detail.most, focus, x: low..high, edges, job_key, is_thinned: false };
        let panels = self.panels.iter().map(|panel| packer.panel(panel)).collect();
        let (title, subtitle, x) = (&self.title, &self.subtitle, self.x.described(Some((low, high))));
        self.svg() + &script::data(&FigureData { title, subtitle, x, panels, is_thinned: packer.is_thinned })
    }
}

fn rects_of(layer: &Layer) -> &[Rect] {
    if let Mark::Rects(rects) = &layer.mark { rects } else { &[] }
}

impl Packer<'_> {
    fn is_in_focus(&self, x: &Range<f64>) -> bool {
        self.focus.iter().any(|focus| focus.start <= x.end && x.start <= focus.end)
    }

    fn panel<'a>(&mut self, panel: &'a Panel) -> PanelData<'a> {
        let rects = || panel.layers.iter().flat_map(rects_of);
        let lacks_room = rects().nth(self.most).is_some();
        let keeps_focus = lacks_room && rects().filter(|rect| self.is_in_focus(&rect.x)).nth(2 * self.most).is_none();
        let mut layers = Vec::new();
        // The script writes captions of its own.
        for layer in
            panel.layers.iter().filter(|layer| !layer.mark.is_empty() && !matches!(layer.mark, Mark::Captions(_)))
        {
            match &layer.mark {
                Mark::Rects(rects) if lacks_room && (rects.len() > self.most / 8 || layer.shown != Shown::Always) => {
                    let kept = (0..rects.len()).filter(|&index| keeps_focus && self.is_in_focus(&rects[index].x));
                    let kept: Vec<usize> = kept.collect();
                    let (mark, subjects) = (Mark::Rects(pick(rects, &kept)), pick(&layer.subjects, &kept));
                    layers.push(self.pack(layer, &mark, &subjects, Shown::UnlessCrowded));
                    if layer.shown == Shown::Always {
                        let cover = Mark::Rects(thin::cover_of_data(rects, &self.x));
                        layers.push(self.pack(layer, &cover, &[], Shown::WhenCrowded));
                    }
                    self.is_thinned = true;
                }
                mark => layers.push(match self.thinned(layer) {
                    Some((mark, subjects)) => self.pack(layer, &mark, &subjects, layer.shown),
                    None => self.pack(layer, mark, &layer.subjects, layer.shown),
                }),
            }
        }
        let whole = self.focus.iter().filter(|_| keeps_focus).map(|x| [x.start, x.end]);
        let (y, whole) = (panel.y.described(None), lacks_room.then(|| whole.collect()));
        PanelData { y, height: panel.height, when_empty: &panel.when_empty, layers, whole }
    }

    /// Absent if the layer is small enough as it is.
    fn thinned(&mut self, layer: &Layer) -> Option<(Mark, Vec<Subject>)> {
        let symbols = |points: &[Point], mark: fn(Vec<Point>) -> Mark| {
            let mut kept = thin::scatter(points, &self.x, self.most);
            kept.extend(
                (0..points.len()).filter(|&at| self.is_in_focus(&(points[at].0..points[at].0))).take(self.most),
            );
            kept.sort_unstable();
            kept.dedup();
            (mark(pick(points, &kept)), pick(&layer.subjects, &kept))
        };
        let thinned = match &layer.mark {
            Mark::Steps(points) if points.len() > self.most => {
                (Mark::Steps(thin::steps(points, &self.edges)), Vec::new())
            }
            Mark::Area(points) if points.len() > self.most => {
                (Mark::Area(self.edges.iter().copied().zip(thin::means(points, &self.edges)).collect()), Vec::new())
            }
            Mark::Points(points) if points.len() > self.most => symbols(points, Mark::Points),
            Mark::Crosses(points) if points.len() > self.most => symbols(points, Mark::Crosses),
            Mark::Stems(points) if points.len() > self.most => symbols(points, Mark::Stems),
            _ => return None,
        };
        self.is_thinned = true;
        Some(thinned)
    }

    /// `mark` and `subjects` take the place of the layer's own.
    fn pack<'a>(&mut self, layer: &'a Layer, mark: &Mark, subjects: &[Subject], shown: Shown) -> LayerData<'a> {
        let of_points = |points: &[Point]| {
            vec![Packed::of(points.iter().map(|point| point.0)), Packed::of(points.iter().map(|point| point.1))]
        };
        let of_rects = |rects: &[Rect]| {
            let starts = Vec::from_iter(rects.iter().map(|rect| (rect.x.start, rect.y.start)));
            let ends = Vec::from_iter(rects.iter().map(|rect| (rect.x.end, rect.y.end)));
            of_points(&starts).into_iter().chain(of_points(&ends)).collect()
        };
        let numbers = match mark {
            Mark::Steps(points)
            | Mark::Line(points)
            | Mark::Area(points)
            | Mark::Points(points)
            | Mark::Crosses(points)
            | Mark::Stems(points) => of_points(points),
            Mark::ErrorBars(rects) | Mark::Rects(rects) => of_rects(rects),
            Mark::Labels(labels) => of_points(&Vec::from_iter(labels.iter().map(|(point, _)| *point))),
            Mark::Captions(_) => Vec::new(),
            Mark::Markers(xs) => of_points(&Vec::from_iter(xs.iter().map(|&x| (x, f64::NAN)))),
            Mark::Bands(xs) => {
                of_rects(&Vec::from_iter(xs.iter().map(|x| Rect { x: x.clone(), y: f64::NAN..f64::NAN })))
            }
        };
        let texts = match &layer.mark {
            Mark::Labels(labels) => labels.iter().map(|(_, text)| text.as_str()).collect(),
            _ => Vec::new(),
        };
        LayerData {
            label: &layer.label,
            color: hex(layer.color),
            mark: mark.into(),
            dashed: layer.dashed,
            shown,
            numbers,
            texts,
            jobs: Packed::of(subjects.iter().map(|subject| subject.job.map_or(f64::NAN, &mut *self.job_key))),
            workers: Packed::of(subjects.iter().map(|subject| subject.worker.map_or(f64::NAN, f64::from))),
        }
    }
}

fn pick<T: Clone>(items: &[T], places: &[usize]) -> Vec<T> {
    places.iter().filter_map(|&place| items.get(place).cloned()).collect()
}
