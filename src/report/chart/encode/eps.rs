//! Encapsulated PostScript. Letters are outlines, so no printer needs the font.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use ab_glyph::{Font as _, GlyphId, OutlineCurve, Point};

use super::rounded;
use crate::report::chart::canvas::{Anchor, Canvas, Form, Shape, Text};
use crate::report::chart::font::FACE;
use crate::report::chart::{Color, Rect};

/// Makes a figure 7.5 inches wide.
const POINTS_PER_PIXEL: f64 = 0.6;

pub struct Eps<'a>(pub &'a Canvas);

impl Display for Eps<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (width, height) = (self.0.size.0 * POINTS_PER_PIXEL, self.0.size.1 * POINTS_PER_PIXEL);
        writeln!(
            out,
            "%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 {} {}\n%%Creator: epumgmt\n%%LanguageLevel: 2\n%%EndComments\n\
             save 200 dict begin\n/M {{moveto}} def /L {{lineto}} def /C {{curveto}} def\n\
             0 {height:.2} translate {POINTS_PER_PIXEL} -{POINTS_PER_PIXEL} scale 1 setlinejoin",
            width.round(),
            height.ceil(),
        )?;
        let (mut ink, mut defined) = (None, BTreeSet::new());
        for Shape { form, color, .. } in &self.0.shapes {
            if ink.replace(*color) != Some(*color) {
                let Color(red, green, blue) = *color;
                let [red, green, blue] = [red, green, blue].map(|channel| f64::from(channel) / 255.0);
                writeln!(out, "{red:.3} {green:.3} {blue:.3} setrgbcolor")?;
            }
            match form {
                Form::Line { points, width } => {
                    trace(out, points).and_then(|()| writeln!(out, "{width} setlinewidth stroke"))?;
                }
                Form::Polygon(points) => trace(out, points).and_then(|()| writeln!(out, "fill"))?,
                Form::Rect(Rect { x, y }) => {
                    let [left, top, width, height] = [x.start, y.start, x.end - x.start, y.end - y.start].map(rounded);
                    writeln!(out, "{left} {top} {width} {height} rectfill")?;
                }
                &Form::Dot { centre: (x, y), radius } => {
                    writeln!(out, "{} {} {radius} 0 360 arc fill", rounded(x), rounded(y))?;
                }
                Form::Text(words) => text(out, words, &mut defined)?,
            }
        }
        writeln!(out, "end restore showpage\n%%EOF")
    }
}

fn trace(out: &mut Formatter<'_>, points: &[(f64, f64)]) -> fmt::Result {
    let mut steps = points.iter().zip(['M'].into_iter().chain(std::iter::repeat('L')));
    steps.try_for_each(|(&(x, y), step)| writeln!(out, "{} {} {step}", rounded(x), rounded(y)))
}

/// Each letter is a procedure, `defined` where it is first used.
fn text(out: &mut Formatter<'_>, Text { words, at, anchor, font }: &Text, defined: &mut BTreeSet<u16>) -> fmt::Result {
    let ((letters, length), scale) = (font.set(words), font.scale());
    letters.iter().filter(|(glyph, _)| defined.insert(glyph.0)).try_for_each(|&(glyph, _)| define(out, glyph))?;
    let turn = if *anchor == Anchor::Upright { -90 } else { 0 };
    writeln!(out, "gsave {} {} translate {turn} rotate {scale:.6} -{scale:.6} scale", rounded(at.0), rounded(at.1))?;
    let mut pen = length * anchor.share();
    for (glyph, start) in letters {
        writeln!(out, "{:.1} 0 translate g{}", (start - std::mem::replace(&mut pen, start)) / scale, glyph.0)?;
    }
    writeln!(out, "grestore")
}

fn define(out: &mut Formatter<'_>, glyph: GlyphId) -> fmt::Result {
    let toward = |from: Point, to: Point| Point { x: (from.x + 2.0 * to.x) / 3.0, y: (from.y + 2.0 * to.y) / 3.0 };
    writeln!(out, "/g{} {{", glyph.0)?;
    let mut pen = None;
    for curve in FACE.outline(glyph).into_iter().flat_map(|outline| outline.curves) {
        let (from, points, step) = match curve {
            OutlineCurve::Line(from, to) => (from, vec![to], 'L'),
            OutlineCurve::Quad(from, via, to) => (from, vec![toward(from, via), toward(to, via), to], 'C'),
            OutlineCurve::Cubic(from, first, second, to) => (from, vec![first, second, to], 'C'),
        };
        if std::mem::replace(&mut pen, points.last().copied()) != Some(from) {
            writeln!(out, "{:.0} {:.0} M", from.x, from.y)?;
        }
        points.iter().try_for_each(|point| write!(out, "{:.0} {:.0} ", point.x, point.y))?;
        writeln!(out, "{step}")?;
    }
    writeln!(out, "fill}} def")
}
