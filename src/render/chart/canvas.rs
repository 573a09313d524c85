//! Draws shapes and text, in pixels, into an SVG document.

use std::sync::Once;

use anyhow::Result;
use plotters::prelude::{DrawingBackend, FontDesc, FontStyle, FontTransform, RGBColor, SVGBackend, ShapeStyle};
use plotters::style::register_font;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::figure::Point;
use super::{Color, Rect};

/// Plotters takes whole coordinates, so a pixel is this many of its units.
pub(super) const UNITS_PER_PIXEL: f64 = 10.0;
const FAMILY: &str = "DejaVu Sans";

pub(super) struct Canvas<'a>(SVGBackend<'a>);

#[derive(Clone, Copy)]
pub(super) struct Font {
    pub size: f64,
    pub color: Color,
}

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Left,
    Middle,
    Right,
    /// Centred, and reading upwards.
    Upright,
}

fn units((x, y): Point) -> (i32, i32) {
    ((x * UNITS_PER_PIXEL).round() as i32, (y * UNITS_PER_PIXEL).round() as i32)
}

fn style(Color(red, green, blue): Color, width: f64) -> ShapeStyle {
    ShapeStyle::from(RGBColor(red, green, blue)).stroke_width((width * UNITS_PER_PIXEL) as u32)
}

impl Font {
    pub const PLAIN: Self = Self { size: 12.0, color: Color::BLACK };

    fn description(self) -> FontDesc<'static> {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| _ = register_font(FAMILY, FontStyle::Normal, dejavu::sans::regular()));
        // Plotters sizes a font by its line height.
        FontDesc::new(FAMILY.into(), self.size * UNITS_PER_PIXEL * 1.24, FontStyle::Normal)
    }

    pub fn width(self, text: &str) -> f64 {
        self.description().box_size(text).map_or(0.0, |(width, _)| f64::from(width) / UNITS_PER_PIXEL)
    }

    /// Cut short with an ellipsis if it is wider than `room`.
    pub fn fit(self, text: &str, room: f64) -> String {
        if self.width(text) <= room {
            return text.to_owned();
        }
        let ends: Vec<usize> = text.char_indices().map(|(index, _)| index).take(400).collect();
        let cut = |end: usize| format!("{}…", &text[..end]);
        cut(ends[ends.partition_point(|&end| self.width(&cut(end)) <= room).saturating_sub(1)])
    }
}

impl Canvas<'_> {
    pub fn draw(size: Point, paint: impl FnOnce(&mut Canvas<'_>) -> Result<()>) -> Result<String> {
        let mut svg = String::new();
        let (width, height) = units(size);
        let mut canvas = Canvas(SVGBackend::with_string(&mut svg, (width.unsigned_abs(), height.unsigned_abs())));
        canvas.rect(&Rect { x: 0.0..size.0, y: 0.0..size.1 }, Color::WHITE)?;
        paint(&mut canvas)?;
        canvas.0.present()?;
        drop(canvas);
        Ok(svg)
    }

    pub fn line(&mut self, points: &[Point], color: Color, width: f64) -> Result<()> {
        Ok(self.0.draw_path(points.iter().copied().map(units), &style(color, width))?)
    }

    pub fn dashes(&mut self, points: &[Point], color: Color, width: f64) -> Result<()> {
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
                    self.line(&[at(start), at(end)], color, width)?;
                }
            }
            phase = (phase + length) % PERIOD;
        }
        Ok(())
    }

    pub fn rect(&mut self, Rect { x, y }: &Rect, color: Color) -> Result<()> {
        Ok(self.0.draw_rect(units((x.start, y.start)), units((x.end, y.end)), &style(color, 0.0), true)?)
    }

    pub fn polygon(&mut self, points: impl IntoIterator<Item = Point>, color: Color) -> Result<()> {
        Ok(self.0.fill_polygon(points.into_iter().map(units), &style(color, 0.0))?)
    }

    pub fn dot(&mut self, at: Point, radius: f64, color: Color) -> Result<()> {
        Ok(self.0.draw_circle(units(at), (radius * UNITS_PER_PIXEL) as u32, &style(color, 0.0), true)?)
    }

    pub fn cross(&mut self, (x, y): Point, radius: f64, color: Color) -> Result<()> {
        self.line(&[(x - radius, y - radius), (x + radius, y + radius)], color, 1.5)?;
        self.line(&[(x - radius, y + radius), (x + radius, y - radius)], color, 1.5)
    }

    /// `at` is halfway up a lower-case letter.
    pub fn text(&mut self, text: &str, at: Point, anchor: Anchor, font: Font) -> Result<()> {
        let (side, turn) = match anchor {
            Anchor::Left => (HPos::Left, FontTransform::None),
            Anchor::Middle => (HPos::Center, FontTransform::None),
            Anchor::Right => (HPos::Right, FontTransform::None),
            Anchor::Upright => (HPos::Center, FontTransform::Rotate270),
        };
        let Color(red, green, blue) = font.color;
        let style = font.description().transform(turn).color(&RGBColor(red, green, blue));
        // XML cannot hold these characters.
        let text = crate::spelling::printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        Ok(self.0.draw_text(&text, &style.pos(Pos::new(side, VPos::Center)), units(at))?)
    }
}
