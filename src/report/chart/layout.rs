//! Places a figure's title, legends, frames and axes. Legends stand above their panels, clear of the data.

use super::axis::{Direction, Extent, Scale};
use super::canvas::{Anchor, Canvas};
use super::figure::{Mark, Point, Shown};
use super::font::Font;
use super::marks::{Plot, Stack};
use super::{Color, Figure, Layer, Panel, Rect, marks};

const WIDTH: f64 = 900.0;
const MARGIN: f64 = 14.0;
const ROW: f64 = 19.0;
const WIDEST_TICK: f64 = 170.0;
const TITLE: Font = Font { size: 17.0, ..Font::PLAIN };
const QUIET: Font = Font { color: Color(95, 95, 95), ..Font::PLAIN };
const TICK: Font = Font { size: 11.0, ..Font::PLAIN };
const GRID: Color = Color(230, 230, 230);

struct Fitted<'a> {
    panel: &'a Panel,
    /// Those of the panel's that are shown.
    layers: Vec<&'a Layer>,
    left: Scale,
    right: Option<Scale>,
    stack: Stack,
}

struct Placed<'a> {
    fitted: Fitted<'a>,
    frame: Rect,
    legend: Vec<(Point, &'a Layer, String)>,
}

pub(super) fn draw(figure: &Figure) -> Canvas {
    let x = fit_x(figure);
    let fitted: Vec<Fitted<'_>> = figure.panels.iter().map(|panel| Fitted::new(panel, &x)).collect();
    let left = fitted.iter().map(|fitted| axis_width(&fitted.left)).fold(0.0, f64::max) + MARGIN;
    let right = WIDTH - MARGIN - fitted.iter().flat_map(|fitted| &fitted.right).map(axis_width).fold(22.0, f64::max);

    let mut reached = if figure.subtitle.is_empty() { 42.0 } else { 60.0 };
    let mut explained = Vec::new();
    let mut panels = Vec::new();
    for fitted in fitted {
        let legend = place_legend(&fitted.layers, (left, reached + 8.0), &mut explained);
        let top = legend.last().map_or(reached + 4.0, |((_, y), ..)| y + 14.0);
        let height = if fitted.panel.has_data() { fitted.panel.height } else { fitted.panel.height.min(110.0) };
        let frame = Rect { x: left..right, y: top..top + height };
        reached = frame.y.end + 14.0;
        panels.push(Placed { fitted, frame, legend });
    }
    let (mut canvas, room) = (Canvas::new((WIDTH, reached + 38.0)), WIDTH - MARGIN - left);
    canvas.text(&TITLE.fit(&figure.title, room), (left, 24.0), Anchor::Left, TITLE);
    canvas.text(&QUIET.fit(&figure.subtitle, room), (left, 45.0), Anchor::Left, QUIET);
    panels.iter().for_each(|panel| panel.draw(&mut canvas, &x));
    let across = |value: f64| left + x.fraction(value) * (right - left);
    let spacing = if let [(a, _), (b, _), ..] = x.ticks[..] { across(b) - across(a) } else { room };
    for (value, text) in &x.ticks {
        let text = if x.has_grid { text.clone() } else { TICK.fit(text, spacing) };
        canvas.text(&text, (across(*value), reached + 1.0), Anchor::Middle, TICK);
    }
    canvas.text(&x.label, (left.midpoint(right), reached + 21.0), Anchor::Middle, Font::PLAIN);
    canvas
}

pub(super) fn fit_x(figure: &Figure) -> Scale {
    let marks = || figure.panels.iter().flat_map(|panel| &panel.layers).map(|layer| &layer.mark);
    let mut extent = Extent::default();
    marks().filter(|_| !figure.x.has_range()).for_each(|mark| mark.corners(|(x, _)| extent.include(x)));
    let padded = marks().any(|mark| mark.is_symbol() && !mark.is_empty());
    figure.x.scale(extent, Direction::Across { padded }, WIDTH - 120.0)
}

/// The room that a y axis's ticks and label take beside the frame.
fn axis_width(scale: &Scale) -> f64 {
    scale.ticks.iter().map(|(_, text)| TICK.width(text).min(WIDEST_TICK)).fold(10.0, f64::max) + 30.0
}

/// Leaves out what an earlier panel's legend has `explained`.
fn place_legend<'a>(
    layers: &[&'a Layer],
    (left, top): Point,
    explained: &mut Vec<(&'a str, Color)>,
) -> Vec<(Point, &'a Layer, String)> {
    let (mut x, mut y) = (left, top);
    let mut legend = Vec::new();
    for &layer in layers.iter().filter(|layer| !layer.label.is_empty() && !layer.mark.is_empty()) {
        if explained.contains(&(&layer.label, layer.color)) {
            continue;
        }
        explained.push((&layer.label, layer.color));
        let text = Font::PLAIN.fit(&layer.label, 420.0) + if layer.on_right { " (right axis)" } else { "" };
        let width = 27.0 + Font::PLAIN.width(&text);
        if x > left && x + width > WIDTH - MARGIN {
            (x, y) = (left, y + ROW);
        }
        legend.push(((x, y), layer, text));
        x += width + 12.0;
    }
    legend
}

impl<'a> Fitted<'a> {
    fn new(panel: &'a Panel, x: &Scale) -> Self {
        let is_crowded = marks::is_crowded(&panel.layers, x, WIDTH - 120.0);
        let hidden = if is_crowded { Shown::UnlessCrowded } else { Shown::WhenCrowded };
        let layers: Vec<&Layer> = panel.layers.iter().filter(|layer| layer.shown != hidden).collect();
        let stack = Stack::of(&layers, x);
        let [mut left, mut right] = [Extent::default(); 2];
        stack.tops.iter().flat_map(|(_, top)| top).for_each(|&top| left.include(top));
        for layer in layers.iter().filter(|layer| !matches!(layer.mark, Mark::Area(_))) {
            let extent = if layer.on_right && panel.right.is_some() { &mut right } else { &mut left };
            layer.mark.corners(|(_, y)| extent.include(y));
        }
        let uses_right = panel.layers.iter().any(|layer| layer.on_right && !layer.mark.is_empty());
        let right =
            panel.right.as_ref().filter(|_| uses_right).map(|axis| axis.scale(right, Direction::Up, panel.height));
        Self { panel, layers, left: panel.y.scale(left, Direction::Up, panel.height), right, stack }
    }
}

impl Placed<'_> {
    fn draw(&self, canvas: &mut Canvas, x: &Scale) {
        let Self { fitted: Fitted { panel, layers, left, right, stack }, frame, legend } = self;
        let (across, down) = (&frame.x, &frame.y);
        let plot = Plot { frame, x, y: left };
        let right_plot = right.as_ref().map(|y| Plot { frame, x, y });
        let paint = |canvas: &mut Canvas, wanted: fn(&Mark) -> bool| {
            layers.iter().filter(|layer| wanted(&layer.mark)).for_each(|layer| {
                right_plot.as_ref().filter(|_| layer.on_right).unwrap_or(&plot).layer(canvas, layer, layers)
            })
        };
        paint(canvas, |mark| matches!(mark, Mark::Bands(_)));
        for (value, _) in left.ticks.iter().filter(|_| left.has_grid && panel.has_data()) {
            canvas.line(&[(across.start, plot.down(*value)), (across.end, plot.down(*value))], GRID, 0.7);
        }
        let corners = [(across.start, down.start), (across.start, down.end), (across.end, down.end)];
        canvas.line(&corners, Color::GREY, 0.8);
        for (value, _) in &x.ticks {
            canvas.line(&[(plot.across(*value), down.end), (plot.across(*value), down.end + 4.0)], Color::GREY, 0.8);
        }
        plot.stack(canvas, stack);
        paint(canvas, |mark| matches!(mark, Mark::Rects(_)));
        paint(canvas, |mark| matches!(mark, Mark::Markers(_)));
        paint(canvas, |mark| !matches!(mark, Mark::Bands(_) | Mark::Rects(_) | Mark::Markers(_)));
        // Rows leave no room for names.
        if left.has_grid {
            plot.name_bands(canvas, layers);
        }

        self.y_axis(canvas, &plot, across.start, -1.0);
        if let Some(plot) = &right_plot {
            canvas.line(&[(across.end, down.start), (across.end, down.end)], Color::GREY, 0.8);
            self.y_axis(canvas, plot, across.end, 1.0);
        }
        for ((x, y), layer, text) in legend {
            marks::swatch(canvas, layer, (*x, *y));
            canvas.text(text, (x + 27.0, y + 1.0), Anchor::Left, Font::PLAIN);
        }
        if !panel.has_data() {
            let middle = (across.start.midpoint(across.end), down.start.midpoint(down.end));
            canvas.text(&panel.when_empty, middle, Anchor::Middle, Font { size: 14.0, ..QUIET });
        }
    }

    /// `outward` is -1 on the left and 1 on the right.
    fn y_axis(&self, canvas: &mut Canvas, plot: &Plot<'_>, edge: f64, outward: f64) {
        let (anchor, label_x) =
            if outward < 0.0 { (Anchor::Right, MARGIN + 6.0) } else { (Anchor::Left, WIDTH - MARGIN - 6.0) };
        for (value, text) in plot.y.ticks.iter().filter(|_| self.fitted.panel.has_data()) {
            let y = plot.down(*value);
            canvas.line(&[(edge, y), (edge + 4.0 * outward, y)], Color::GREY, 0.8);
            canvas.text(&TICK.fit(text, WIDEST_TICK), (edge + 7.0 * outward, y + 1.0), anchor, TICK);
        }
        let middle = self.frame.y.start.midpoint(self.frame.y.end);
        canvas.text(&plot.y.label, (label_x, middle), Anchor::Upright, Font::PLAIN)
    }
}
