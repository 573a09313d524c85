//! PNG. Plotters fills the shapes on a finer grid, which is then averaged, so that their edges are smooth.

use ab_glyph::{Font as _, point};
use anyhow::Result;
use plotters::prelude::{BitMapBackend, Color as _, DrawingBackend, RGBColor};

use crate::report::chart::canvas::{Anchor, Canvas, Form, Shape, Text};
use crate::report::chart::figure::Point;
use crate::report::chart::font::FACE;
use crate::report::chart::{Color, Rect};

/// The file's pixels to a pixel of the figure, along each side. The grid has twice as many again.
const SHARPNESS: f64 = 2.0;
const GRID: f64 = 2.0 * SHARPNESS;

pub fn encode(canvas: &Canvas) -> Result<Vec<u8>> {
    let (width, height) = ((canvas.size.0 * SHARPNESS) as u32, (canvas.size.1 * SHARPNESS) as u32);
    let mut fine = vec![0; (4 * width * height * 3) as usize];
    let mut grid = Grid(BitMapBackend::with_buffer(&mut fine, (2 * width, 2 * height)));
    canvas.shapes.iter().try_for_each(|shape| grid.draw(shape))?;
    drop(grid);

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_filter(png::Filter::Up);
    encoder.write_header()?.write_image_data(&halved(&fine, 2 * width as usize * 3))?;
    Ok(file)
}

/// The mean of each two by two pixels. A row is `stride` bytes long.
fn halved(fine: &[u8], stride: usize) -> Vec<u8> {
    let mut pixels = Vec::with_capacity(fine.len() / 4);
    for (upper, lower) in fine.chunks_exact(2 * stride).map(|rows| rows.split_at(stride)) {
        for (a, b) in upper.as_chunks::<6>().0.iter().zip(lower.as_chunks::<6>().0) {
            let sum = |at: usize| u16::from(a[at]) + u16::from(a[at + 3]) + u16::from(b[at]) + u16::from(b[at + 3]);
            pixels.extend_from_slice(&[(sum(0) / 4) as u8, (sum(1) / 4) as u8, (sum(2) / 4) as u8]);
        }
    }
    pixels
}

struct Grid<'a>(BitMapBackend<'a>);

fn cell((x, y): Point) -> (i32, i32) {
    ((x * GRID).round() as i32, (y * GRID).round() as i32)
}

impl Grid<'_> {
    fn draw(&mut self, Shape { form, color: Color(red, green, blue), .. }: &Shape) -> Result<()> {
        let color = RGBColor(*red, *green, *blue);
        match form {
            Form::Line { points, width } => {
                points.array_windows().try_for_each(|&[from, to]| self.segment(from, to, width / 2.0, color))?;
                let joins = points.iter().take(points.len().saturating_sub(1)).skip(1);
                joins.into_iter().try_for_each(|&join| self.dot(join, width / 2.0, color))
            }
            Form::Polygon(points) => Ok(self.0.fill_polygon(points.iter().copied().map(cell), &color)?),
            Form::Rect(Rect { x, y }) => self.rect((x.start, y.start), (x.end, y.end), color),
            Form::Dot { centre, radius } => self.dot(*centre, *radius, color),
            Form::Text(text) => self.text(text, color),
        }
    }

    /// Between two opposite corners.
    fn rect(&mut self, from: Point, to: Point, color: RGBColor) -> Result<()> {
        Ok(self.0.draw_rect(cell(from), cell(to), &color, true)?)
    }

    fn dot(&mut self, (x, y): Point, radius: f64, color: RGBColor) -> Result<()> {
        (0..(2.0 * radius * GRID).round() as u32).try_for_each(|row| {
            let top = f64::from(row) / GRID - radius;
            let half = (radius.powi(2) - (top + 0.5 / GRID).powi(2)).max(0.0).sqrt();
            self.rect((x - half, y + top), (x + half, y + top + 1.0 / GRID), color)
        })
    }

    fn segment(&mut self, from: Point, to: Point, half_width: f64, color: RGBColor) -> Result<()> {
        let (dx, dy) = (to.0 - from.0, to.1 - from.1);
        if (dx, dy) == (0.0, 0.0) {
            return Ok(());
        }
        let aside = |(x, y): Point, width: f64| (x + dy * width / dx.hypot(dy), y - dx * width / dx.hypot(dy));
        if dx == 0.0 || dy == 0.0 {
            return self.rect(aside(from, half_width), aside(to, -half_width), color);
        }
        // A polygon includes the cells of its edges.
        let half = half_width - 0.5 / GRID;
        let corners = [aside(from, half), aside(to, half), aside(to, -half), aside(from, -half)];
        Ok(self.0.fill_polygon(corners.map(cell), &color)?)
    }

    fn text(&mut self, Text { words, at, anchor, font }: &Text, color: RGBColor) -> Result<()> {
        let ((letters, length), (x, y)) = (font.set(words), cell(*at));
        let height = (font.scale() * GRID) as f32 * FACE.height_unscaled();
        for (glyph, start) in letters {
            let start = ((start - length * anchor.share()) * GRID) as f32;
            let Some(outline) = FACE.outline_glyph(glyph.with_scale_and_position(height, point(start, 0.0))) else {
                continue;
            };
            let (corner, mut drawn) = (outline.px_bounds().min, Ok(()));
            outline.draw(|column, row, cover| {
                let (along, down) = (corner.x as i32 + column as i32, corner.y as i32 + row as i32);
                let cell = if *anchor == Anchor::Upright { (x + down, y - along) } else { (x + along, y + down) };
                if cover > 0.02 && drawn.is_ok() {
                    drawn = self.0.draw_pixel(cell, color.mix(cover.min(1.0).into()).to_backend_color());
                }
            });
            drawn?;
        }
        Ok(())
    }
}
