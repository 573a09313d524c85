//! Turns a figure into a file's bytes. Text becomes outlines, so no reader needs the font.

use std::fmt::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use resvg::tiny_skia::{self, PathSegment, Pixmap, Transform};
use resvg::usvg::{self, FontData, FontKey, FontResolver, Group, Node, Paint, Tree};

use super::canvas::UNITS_PER_PIXEL;
use super::{Color, Figure, layout};
use crate::exit::Exit;

const PNG_SCALE: f32 = 2.0;
/// Makes a figure 7.5 inches wide.
const POINTS_PER_PIXEL: f64 = 0.6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Png,
    Eps,
    Svg,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Png => "png",
            Self::Eps => "eps",
            Self::Svg => "svg",
        }
    }

    pub fn of_path(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default();
        let known = [Self::Png, Self::Eps, Self::Svg];
        known.into_iter().find(|format| extension.eq_ignore_ascii_case(format.extension())).ok_or_else(|| {
            Exit::Usage.because(format!("{} names no kind of picture; end it with .png, .svg or .eps", path.display()))
        })
    }
}

struct EmbeddedFont;

impl FontResolver for EmbeddedFont {
    fn select_font(&self, _: &usvg::Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &usvg::Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(dejavu::sans::regular(), 0))
    }
}

/// Neighbouring shapes of one style, or one piece of text.
struct Shape {
    segments: Vec<PathSegment>,
    color: Color,
    /// Absent for a filled shape.
    stroke_width: Option<f32>,
    text: Option<String>,
}

impl Figure {
    pub fn encode(&self, format: Format) -> Result<Vec<u8>> {
        match format {
            Format::Svg => self.svg().map(String::into_bytes),
            Format::Eps => Ok(eps(&self.tree()?)?.into_bytes()),
            Format::Png => png(&self.tree()?),
        }
    }

    /// Has no ids, so a page can hold several. Each piece of text is also its outline's `aria-label`.
    pub fn svg(&self) -> Result<String> {
        Ok(svg(&self.tree()?, &self.title)?)
    }

    fn tree(&self) -> Result<Tree> {
        let resolvers = usvg::Resolvers { font: &EmbeddedFont, ..usvg::Resolvers::default() };
        Ok(Tree::from_str(&layout::draw(self)?, &usvg::Options::default(), &resolvers)?)
    }
}

fn png(tree: &Tree) -> Result<Vec<u8>> {
    let scale = PNG_SCALE / UNITS_PER_PIXEL as f32;
    let (width, height) = ((tree.size().width() * scale) as u32, (tree.size().height() * scale) as u32);
    let mut pixmap = Pixmap::new(width, height).context("the figure has no area")?;
    resvg::render(tree, Transform::from_scale(scale, scale), &mut pixmap.as_mut());
    Ok(pixmap.encode_png()?)
}

fn shapes(tree: &Tree) -> Vec<Shape> {
    let mut shapes = Vec::new();
    gather(tree.root(), Transform::identity(), None, &mut shapes);
    shapes
}

fn gather(group: &Group, outer: Transform, text: Option<&str>, shapes: &mut Vec<Shape>) {
    let transform = outer.pre_concat(group.transform());
    for node in group.children() {
        match node {
            Node::Group(inner) => gather(inner, transform, text, shapes),
            Node::Text(label) => {
                let text: String = label.chunks().iter().map(usvg::TextChunk::text).collect();
                gather(label.flattened(), transform, Some(&text), shapes);
            }
            Node::Path(path) => {
                let paint = path.stroke().map(usvg::Stroke::paint).or(path.fill().map(usvg::Fill::paint));
                let (Some(Paint::Color(color)), Some(placed)) = (paint, path.data().clone().transform(transform))
                else {
                    continue;
                };
                let color = Color(color.red, color.green, color.blue);
                let stroke_width = path.stroke().map(|stroke| stroke.width().get());
                let is_alike =
                    |last: &Shape| (last.color, last.stroke_width, last.text.as_deref()) == (color, stroke_width, text);
                if !shapes.last().is_some_and(is_alike) {
                    shapes.push(Shape { segments: Vec::new(), color, stroke_width, text: text.map(str::to_owned) });
                }
                shapes.last_mut().into_iter().for_each(|shape| shape.segments.extend(placed.segments()));
            }
            Node::Image(_) => {}
        }
    }
}

/// Calls `write` with each segment's SVG letter and its points, in whole units. Curves are all cubic.
fn trace(segments: &[PathSegment], mut write: impl FnMut(char, &str) -> fmt::Result) -> fmt::Result {
    let mut pen = tiny_skia::Point::zero();
    let toward = |from: tiny_skia::Point, to: tiny_skia::Point| {
        tiny_skia::Point::from_xy((from.x + 2.0 * to.x) / 3.0, (from.y + 2.0 * to.y) / 3.0)
    };
    for segment in segments {
        let (letter, points) = match *segment {
            PathSegment::MoveTo(to) => ('M', vec![to]),
            PathSegment::LineTo(to) => ('L', vec![to]),
            PathSegment::QuadTo(via, to) => ('C', vec![toward(pen, via), toward(to, via), to]),
            PathSegment::CubicTo(first, second, to) => ('C', vec![first, second, to]),
            PathSegment::Close => ('Z', Vec::new()),
        };
        pen = points.last().copied().unwrap_or(pen);
        let numbers: Vec<String> = points.iter().map(|at| format!("{} {}", at.x.round(), at.y.round())).collect();
        write(letter, &numbers.join(" "))?;
    }
    Ok(())
}

fn svg(tree: &Tree, title: &str) -> Result<String, fmt::Error> {
    let escape = |text: &str| quick_xml::escape::escape(crate::spelling::printable(text)).into_owned();
    let (width, height) = (f64::from(tree.size().width()), f64::from(tree.size().height()));
    let mut out = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" viewBox=\"0 0 {width} {height}\" \
         role=\"img\" stroke-linejoin=\"round\">\n<title>{}</title>\n",
        width / UNITS_PER_PIXEL,
        height / UNITS_PER_PIXEL,
        escape(title),
    );
    for Shape { segments, color: Color(red, green, blue), stroke_width, text } in shapes(tree) {
        let color = format!("#{red:02x}{green:02x}{blue:02x}");
        match stroke_width {
            Some(width) => write!(out, "<path fill=\"none\" stroke=\"{color}\" stroke-width=\"{width}\"")?,
            None => write!(out, "<path fill=\"{color}\"")?,
        }
        if let Some(text) = text {
            write!(out, " aria-label=\"{}\"", escape(&text))?;
        }
        out += " d=\"";
        trace(&segments, |letter, numbers| write!(out, "{letter}{numbers}"))?;
        out += "\"/>\n";
    }
    Ok(out + "</svg>\n")
}

fn eps(tree: &Tree) -> Result<String, fmt::Error> {
    let scale = POINTS_PER_PIXEL / UNITS_PER_PIXEL;
    let (width, height) = (f64::from(tree.size().width()) * scale, f64::from(tree.size().height()) * scale);
    let mut out = format!(
        "%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 {} {}\n%%Creator: epumgmt\n%%LanguageLevel: 2\n%%EndComments\n\
         save 4 dict begin\n/M {{moveto}} def /L {{lineto}} def /C {{curveto}} def /Z {{closepath}} def\n\
         0 {height:.2} translate {scale:.4} -{scale:.4} scale 1 setlinejoin\n",
        width.round(),
        height.ceil(),
    );
    for Shape { segments, color: Color(red, green, blue), stroke_width, .. } in shapes(tree) {
        let [red, green, blue] = [red, green, blue].map(|channel| f64::from(channel) / 255.0);
        writeln!(out, "{red:.3} {green:.3} {blue:.3} setrgbcolor")?;
        trace(&segments, |letter, numbers| writeln!(out, "{numbers} {letter}"))?;
        match stroke_width {
            Some(width) => writeln!(out, "{width} setlinewidth stroke")?,
            None => out += "fill\n",
        }
    }
    Ok(out + "end restore showpage\n%%EOF\n")
}
