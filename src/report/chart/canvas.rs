//! A figure once it is laid out: one list of shapes in pixels, from which every kind of file is written.

use super::figure::{Point, Subject};
use super::font::Font;
use super::{Color, Rect};
use crate::engine::model::wording::printable;

pub(super) struct Canvas {
    pub size: Point,
    /// From the back to the front.
    pub shapes: Vec<Shape>,
}

pub(super) struct Shape {
    pub form: Form,
    pub color: Color,
    pub subject: Option<Subject>,
}

pub(super) enum Form {
    /// With round joins.
    Line {
        points: Vec<Point>,
        width: f64,
    },
    Polygon(Vec<Point>),
    Rect(Rect),
    Dot {
        centre: Point,
        radius: f64,
    },
    Text(Text),
}

pub(super) struct Text {
    pub words: String,
    /// On the baseline.
    pub at: Point,
    pub anchor: Anchor,
    pub font: Font,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Anchor {
    Left,
    Middle,
    Right,
    /// Centred, and reading upwards.
    Upright,
}

impl Anchor {
    /// The part of the text's length that lies before its point.
    pub fn share(self) -> f64 {
        match self {
            Self::Left => 0.0,
            Self::Middle | Self::Upright => 0.5,
            Self::Right => 1.0,
        }
    }
}

impl Canvas {
    pub fn new(size: Point) -> Self {
        let mut canvas = Self { size, shapes: Vec::new() };
        canvas.rect(&Rect { x: 0.0..size.0, y: 0.0..size.1 }, Color::WHITE);
        canvas
    }

    fn add(&mut self, form: Form, color: Color) {
        self.shapes.push(Shape { form, color, subject: None });
    }

    /// What `draw` adds stands for this job or worker.
    pub fn about(&mut self, subject: Option<&Subject>, draw: impl FnOnce(&mut Self)) {
        let first = self.shapes.len();
        draw(self);
        self.shapes[first..].iter_mut().for_each(|shape| shape.subject = subject.copied());
    }

    pub fn line(&mut self, points: &[Point], color: Color, width: f64) {
        self.add(Form::Line { points: points.iter().copied().filter(is_finite).collect(), width }, color);
    }

    pub fn dashes(&mut self, points: &[Point], color: Color, width: f64) {
        const DASH: f64 = 5.0;
        const PERIOD: f64 = 8.0;
        let lengths = points.windows(2).map(|pair| (pair[1].0 - pair[0].0).hypot(pair[1].1 - pair[0].1));
        // Dashes on a line that zigzags densely would be noise.
        if lengths.clone().sum::<f64>() > 1000.0 * PERIOD {
            return self.line(points, color, width / 2.0);
        }
        let mut phase = 0.0;
        for (pair, length) in points.windows(2).zip(lengths) {
            let ((x0, y0), (x1, y1)) = (pair[0], pair[1]);
            let at = |distance: f64| (x0 + (x1 - x0) * distance / length, y0 + (y1 - y0) * distance / length);
            for dash in 0..((phase + length) / PERIOD).ceil() as u32 {
                let start = f64::from(dash) * PERIOD - phase;
                let (start, end) = (start.max(0.0), (start + DASH).min(length));
                if start < end {
                    self.line(&[at(start), at(end)], color, width);
                }
            }
            phase = (phase + length) % PERIOD;
        }
    }

    pub fn rect(&mut self, rect: &Rect, color: Color) {
        if is_finite(&(rect.x.start + rect.x.end, rect.y.start + rect.y.end)) {
            self.add(Form::Rect(rect.clone()), color);
        }
    }

    pub fn polygon(&mut self, points: impl IntoIterator<Item = Point>, color: Color) {
        self.add(Form::Polygon(points.into_iter().filter(is_finite).collect()), color);
    }

    pub fn dot(&mut self, centre: Point, radius: f64, color: Color) {
        if is_finite(&centre) {
            self.add(Form::Dot { centre, radius }, color);
        }
    }

    pub fn cross(&mut self, (x, y): Point, radius: f64, color: Color) {
        self.line(&[(x - radius, y - radius), (x + radius, y + radius)], color, 1.5);
        self.line(&[(x - radius, y + radius), (x + radius, y - radius)], color, 1.5);
    }

    /// The point is halfway up a lower-case letter.
    pub fn text(&mut self, text: &str, (x, y): Point, anchor: Anchor, font: Font) {
        let drop = font.size * 0.27;
        let at = if anchor == Anchor::Upright { (x + drop, y) } else { (x, y + drop) };
        if !text.is_empty() && is_finite(&at) {
            self.add(Form::Text(Text { words: printable(text), at, anchor, font }), font.color);
        }
    }
}

fn is_finite(&(x, y): &Point) -> bool {
    x.is_finite() && y.is_finite()
}
