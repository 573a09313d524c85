//! Draws a panel's layers inside its frame.

use std::borrow::Cow;

use super::axis::Scale;
use super::canvas::{Anchor, Canvas};
use super::crop::steps_within;
use super::figure::{MOST_SHAPES, Mark, Point, Shown};
use super::font::Font;
use super::{Color, Layer, Rect, thin};

const LINE_WIDTH: f64 = 1.6;
/// A rectangle is widened to this, so that it shows.
const THINNEST: f64 = 0.8;

/// Maps data to pixels. Values beyond an axis land on the frame.
pub(super) struct Plot<'a> {
    pub frame: &'a Rect,
    pub x: &'a Scale,
    pub y: &'a Scale,
}

/// A panel's areas on common edges: for each area, the top of the stack between each two edges.
pub(super) struct Stack {
    edges: Vec<f64>,
    pub tops: Vec<(Color, Vec<f64>)>,
}

/// Whether the rectangles that must be to scale cannot be, in a frame of this width.
pub(super) fn is_crowded(layers: &[Layer], x: &Scale, width: f64) -> bool {
    const FEW: usize = 100;
    let (mut count, mut area, mut added) = (0, 0.0, 0.0);
    for layer in layers.iter().filter(|layer| layer.shown == Shown::UnlessCrowded) {
        let Mark::Rects(rects) = &layer.mark else { continue };
        for rect in rects.iter().filter(|rect| rect.x.end >= x.ends.0 && rect.x.start <= x.ends.1) {
            let across = (x.fraction(rect.x.end).min(1.0) - x.fraction(rect.x.start).max(0.0)) * width;
            let height = rect.y.end - rect.y.start;
            (count, area, added) = (count + 1, area + across * height, added + (THINNEST - across).max(0.0) * height);
        }
    }
    count > MOST_SHAPES || (count > FEW && added > 0.02 * area)
}

impl Stack {
    pub fn of(layers: &[&Layer], x: &Scale) -> Self {
        const MOST_EDGES: usize = 800;
        let areas = layers.iter().filter_map(|layer| match &layer.mark {
            Mark::Area(points) => Some((layer.color, points)),
            _ => None,
        });
        let (low, high) = x.ends;
        let inner = areas.clone().flat_map(|(_, points)| points).map(|&(x, _)| x).filter(|&x| low < x && x < high);
        let mut edges: Vec<f64> = inner.take(20 * MOST_EDGES).chain([low, high]).collect();
        let is_whole = edges.len() < 20 * MOST_EDGES;
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        if !is_whole || edges.len() > MOST_EDGES {
            edges = thin::edges(&(low..high), MOST_EDGES);
        }
        let mut top = vec![0.0; edges.len() - 1];
        let tops = areas.map(|(color, points)| {
            top.iter_mut().zip(thin::means(points, &edges)).for_each(|(top, mean)| *top += mean);
            (color, top.clone())
        });
        Self { tops: tops.collect(), edges }
    }
}

impl Plot<'_> {
    pub fn across(&self, x: f64) -> f64 {
        self.frame.x.start + self.x.fraction(x).clamp(0.0, 1.0) * (self.frame.x.end - self.frame.x.start)
    }

    pub fn down(&self, y: f64) -> f64 {
        self.frame.y.end - self.y.fraction(y).clamp(0.0, 1.0) * (self.frame.y.end - self.frame.y.start)
    }

    fn at(&self, (x, y): Point) -> Point {
        (self.across(x), self.down(y))
    }

    fn shows(&self, x: f64) -> bool {
        (-1e-9..=1.0 + 1e-9).contains(&self.x.fraction(x))
    }

    fn visible<'a>(&'a self, points: &'a [Point]) -> impl Iterator<Item = Point> + Clone + 'a {
        points.iter().filter(|(x, y)| self.shows(*x) && !y.is_nan()).map(|&point| self.at(point))
    }

    fn place(&self, Rect { x, y }: &Rect) -> Option<Rect> {
        let (top, bottom) = (self.down(y.start), self.down(y.end));
        let is_shown = x.end >= self.x.ends.0 && x.start <= self.x.ends.1 && !(top + bottom).is_nan();
        is_shown.then(|| Rect { x: self.across(x.start)..self.across(x.end), y: top.min(bottom)..top.max(bottom) })
    }

    /// The tallest first, so that each lower area covers it and no seam shows.
    pub fn stack(&self, canvas: &mut Canvas, Stack { edges, tops }: &Stack) {
        for (color, top) in tops.iter().rev() {
            let outline = edges.windows(2).zip(top).flat_map(|(edge, &top)| [(edge[0], top), (edge[1], top)]);
            let base = [(self.x.ends.1, 0.0), (self.x.ends.0, 0.0)];
            canvas.polygon(outline.chain(base).map(|point| self.at(point)), *color);
        }
    }

    pub fn layer(&self, canvas: &mut Canvas, layer: &Layer, panel: &[&Layer]) {
        let color = layer.color;
        match &layer.mark {
            Mark::Area(_) => {}
            Mark::Steps(points) => self.steps(canvas, layer, points),
            Mark::Line(points) => points.split(|(x, y)| x.is_nan() || y.is_nan()).for_each(|stretch| {
                stroke(canvas, layer, &thin::line(stretch.iter().map(|&point| self.at(point))), LINE_WIDTH)
            }),
            Mark::Points(points) => self.symbols(canvas, layer, points, |canvas, at, size| canvas.dot(at, size, color)),
            Mark::Crosses(points) => {
                self.symbols(canvas, layer, points, |canvas, at, size| canvas.cross(at, size.max(2.5), color))
            }
            Mark::Stems(points) => self.symbols(canvas, layer, points, |canvas, at, size| {
                canvas.line(&[(at.0, self.down(0.0)), at], color, 1.0);
                canvas.dot(at, size, color)
            }),
            Mark::ErrorBars(bars) => {
                bars.iter().filter_map(|bar| self.place(bar)).for_each(|bar| error_bar(canvas, &bar, color))
            }
            Mark::Rects(rects) => self.fill(canvas, layer, rects.iter().cloned(), true),
            Mark::Labels(labels) => self.labels(canvas, labels, color, panel),
            Mark::Captions(captions) => self.captions(canvas, captions, color),
            Mark::Markers(xs) => self.markers(canvas, layer, xs),
            Mark::Bands(xs) => {
                let bands = xs.iter().map(|x| Rect { x: x.clone(), y: f64::NEG_INFINITY..f64::INFINITY });
                self.fill(canvas, layer, bands, false)
            }
        }
    }

    fn steps(&self, canvas: &mut Canvas, layer: &Layer, points: &[Point]) {
        let (low, high) = self.x.ends;
        let mut points = Cow::Borrowed(steps_within(points, &(low..high)));
        // This is quicker than placing every step first.
        if points.len() > 10 * MOST_SHAPES {
            points = thin::steps(&points, &thin::edges(&(low..high), MOST_SHAPES)).into();
        }
        for stretch in points.split_inclusive(|(_, y)| y.is_nan()) {
            let ends = stretch.iter().skip(1).map(|&(x, _)| x).chain([high]);
            let treads = stretch.iter().zip(ends).filter(|((_, y), _)| !y.is_nan());
            let corners = treads.flat_map(|(&(x, y), end)| [self.at((x, y)), self.at((end, y))]);
            stroke(canvas, layer, &thin::line(corners), LINE_WIDTH);
        }
    }

    fn symbols(&self, canvas: &mut Canvas, layer: &Layer, points: &[Point], draw: impl Fn(&mut Canvas, Point, f64)) {
        let size = match points.len() {
            ..100 => 3.2,
            100..=MOST_SHAPES => 1.8,
            _ => {
                let squares = self.visible(points).map(|(x, y)| Rect { x: x - 1.2..x + 1.2, y: y - 1.2..y + 1.2 });
                let Rect { x, y } = self.frame;
                let frame = Rect { x: x.start - 2.0..x.end + 2.0, y: y.start - 2.0..y.end + 2.0 };
                return thin::cover(squares, &frame).iter().for_each(|rect| canvas.rect(rect, layer.color));
            }
        };
        for (index, point) in points.chunks(1).enumerate() {
            canvas.about(layer.subjects.get(index), |canvas| self.visible(point).for_each(|at| draw(canvas, at, size)));
        }
    }

    /// `apart` leaves a hairline between rectangles that touch, where they are large enough to spare it.
    fn fill(&self, canvas: &mut Canvas, layer: &Layer, rects: impl Iterator<Item = Rect> + Clone, apart: bool) {
        let placed = rects.enumerate().filter_map(|(index, rect)| Some((index, self.place(&rect)?)));
        if placed.clone().nth(MOST_SHAPES).is_some() {
            let cover = thin::cover(placed.map(|(_, rect)| rect), self.frame);
            return cover.iter().for_each(|rect| canvas.rect(rect, layer.color));
        }
        let end = |side: &std::ops::Range<f64>| match side.end - side.start {
            3.0.. if apart => side.end - 0.6,
            _ => side.end.max(side.start + THINNEST),
        };
        for (index, Rect { x, y }) in placed {
            let rect = Rect { x: x.start..end(&x), y: y.start..end(&y) };
            canvas.about(layer.subjects.get(index), |canvas| canvas.rect(&rect, layer.color));
        }
    }

    /// So many that they would hide the data become ticks along the upper edge.
    fn markers(&self, canvas: &mut Canvas, layer: &Layer, xs: &[f64]) {
        let mut xs: Vec<f64> = xs.iter().filter(|&&x| self.shows(x)).map(|&x| self.across(x)).collect();
        xs.sort_by(f64::total_cmp);
        xs.dedup_by(|later, earlier| *later - *earlier < 1.0);
        let top = self.frame.y.start;
        let bottom = if xs.len() > 40 { top + 5.0 } else { self.frame.y.end };
        xs.iter().for_each(|&x| stroke(canvas, layer, &[(x, top), (x, bottom)], 1.0))
    }

    /// Writes each layer's label in those of its bands that have room, on the first line that is free.
    pub fn name_bands(&self, canvas: &mut Canvas, panel: &[&Layer]) {
        let (font, mut taken) = (Font { size: 10.5, ..Font::PLAIN }, Vec::<Rect>::new());
        for layer in panel {
            let Mark::Bands(bands) = &layer.mark else { continue };
            let (room, mut reached) = (font.width(&layer.label) + 6.0, f64::MIN);
            for band in bands {
                let (left, right) = (self.across(band.start), self.across(band.end));
                if left < reached || right - left < room {
                    continue;
                }
                let tops = (0..4).map(|line| self.frame.y.start + 2.0 + 12.0 * f64::from(line));
                let mut places = tops.map(|top| Rect { x: left..left + room, y: top..top + 12.0 });
                if let Some(place) = places.find(|place| !taken.iter().any(|other| other.overlaps(place))) {
                    canvas.text(&layer.label, (left + 3.0, place.y.start + 6.0), Anchor::Left, font);
                    taken.push(place);
                }
                reached = right;
            }
        }
    }

    fn captions(&self, canvas: &mut Canvas, captions: &[(Rect, String)], color: Color) {
        let font = Font { size: 9.5, color };
        for (Rect { x, y }, text) in captions.iter().filter_map(|(rect, text)| Some((self.place(rect)?, text))) {
            if y.end - y.start >= font.size && x.end - x.start >= font.width(text) + 3.0 {
                canvas.text(text, (x.start.midpoint(x.end), y.start.midpoint(y.end) + 0.6), Anchor::Middle, font);
            }
        }
    }

    fn labels(&self, canvas: &mut Canvas, labels: &[(Point, String)], color: Color, panel: &[&Layer]) {
        let symbols = panel.iter().flat_map(|layer| match &layer.mark {
            Mark::Points(points) | Mark::Crosses(points) => self.visible(points),
            _ => self.visible(&[]),
        });
        let font = Font { size: 10.5, color };
        let mut taken: Vec<Rect> = symbols.map(|(x, y)| Rect { x: x - 3.5..x + 3.5, y: y - 3.5..y + 3.5 }).collect();
        for (point, text) in labels.iter().filter(|((x, y), _)| self.shows(*x) && !y.is_nan()).take(MOST_SHAPES) {
            let ((x, y), text) = (self.at(*point), font.fit(text, 320.0));
            let width = font.width(&text);
            let lines = if point.1 == f64::INFINITY { ((self.frame.y.end - y) / 13.0) as i32 } else { 1 };
            let rises = [-10.0].into_iter().chain((0..lines).map(|line| 11.0 + 13.0 * f64::from(line)));
            let corners = rises.flat_map(|dy| [(5.0, dy), (-5.0 - width, dy)]);
            let mut places = corners.map(|(dx, dy)| Rect { x: x + dx..x + dx + width, y: y + dy - 6.0..y + dy + 6.0 });
            let is_free = |place: &Rect| self.frame.holds(place) && !taken.iter().any(|other| other.overlaps(place));
            if let Some(place) = places.find(is_free) {
                canvas.text(&text, (place.x.start, place.y.start + 6.0), Anchor::Left, font);
                taken.push(place);
            }
        }
    }
}

fn stroke(canvas: &mut Canvas, layer: &Layer, points: &[Point], width: f64) {
    match points {
        [] => {}
        [alone] => canvas.dot(*alone, width, layer.color),
        _ if layer.dashed => canvas.dashes(points, layer.color, width),
        _ => canvas.line(points, layer.color, width),
    }
}

fn error_bar(canvas: &mut Canvas, Rect { x, y }: &Rect, color: Color) {
    let (across, down) = (x.start.midpoint(x.end), y.start.midpoint(y.end));
    canvas.line(&[(x.start, down), (x.end, down)], color, 1.0);
    canvas.line(&[(across, y.start), (across, y.end)], color, 1.0)
}

/// A layer's sample in the legend, 22 pixels wide from `x`.
pub(super) fn swatch(canvas: &mut Canvas, layer: &Layer, (x, y): Point) {
    match layer.mark {
        Mark::Points(_) | Mark::Stems(_) => canvas.dot((x + 14.0, y), 3.2, layer.color),
        Mark::Crosses(_) => canvas.cross((x + 14.0, y), 3.2, layer.color),
        Mark::Area(_) | Mark::Rects(_) | Mark::Bands(_) => {
            canvas.rect(&Rect { x: x + 6.0..x + 21.0, y: y - 5.0..y + 5.0 }, layer.color)
        }
        Mark::Markers(_) => stroke(canvas, layer, &[(x + 16.0, y - 6.5), (x + 16.0, y + 6.5)], 1.0),
        _ => stroke(canvas, layer, &[(x, y), (x + 21.0, y)], LINE_WIDTH),
    }
}
