//! SVG with real text, which the reader's own fonts complete.

use std::fmt::{self, Display, Formatter};

use super::rounded;
use crate::engine::model::wording::printable;
use crate::report::chart::canvas::{Anchor, Canvas, Form, Shape, Text};
use crate::report::chart::figure::{Names, Subject};
use crate::report::chart::font::FAMILY;
use crate::report::chart::{Color, Rect};

pub struct Svg<'a> {
    pub canvas: &'a Canvas,
    pub title: &'a str,
    pub names: &'a Names,
}

fn escaped(text: &str) -> String {
    // XML cannot hold these characters.
    quick_xml::escape::escape(printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}

pub(super) fn hex(Color(red, green, blue): Color) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

impl Display for Svg<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (width, height) = (rounded(self.canvas.size.0), rounded(self.canvas.size.1));
        writeln!(
            out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" role=\"img\" stroke-linejoin=\"round\" \
             font-family=\"'{FAMILY}', Verdana, sans-serif\">\n<title>{}</title>",
            escaped(self.title)
        )?;
        for alike in self.canvas.shapes.chunk_by(share_a_path) {
            match &alike[0].form {
                Form::Text(words) => text(out, words)?,
                _ => path(out, alike, self.names)?,
            }
        }
        writeln!(out, "</svg>")
    }
}

/// Shapes in one path cancel each other where they overlap and wind opposite ways, so polygons stay alone.
fn share_a_path(a: &Shape, b: &Shape) -> bool {
    let is_alike = match (&a.form, &b.form) {
        (Form::Line { width: a, .. }, Form::Line { width: b, .. }) => a == b,
        (Form::Rect(_), Form::Rect(_)) | (Form::Dot { .. }, Form::Dot { .. }) => true,
        _ => false,
    };
    is_alike && (a.color, &a.subject) == (b.color, &b.subject)
}

fn path(out: &mut Formatter<'_>, shapes: &[Shape], names: &Names) -> fmt::Result {
    let Shape { form, color, subject } = &shapes[0];
    match form {
        Form::Line { width, .. } => {
            write!(out, "<path fill=\"none\" stroke=\"{}\" stroke-width=\"{width}\"", hex(*color))?
        }
        _ => write!(out, "<path fill=\"{}\"", hex(*color))?,
    }
    if let Some(Subject { job, worker }) = subject {
        let (job, worker) =
            (job.and_then(|id| names.jobs.get(&id)), worker.and_then(|index| names.workers.get(&index)));
        job.iter().try_for_each(|job| write!(out, " data-job=\"{}\"", escaped(job)))?;
        worker.iter().try_for_each(|worker| write!(out, " data-worker=\"{}\"", escaped(worker)))?;
    }
    out.write_str(" d=\"")?;
    for shape in shapes {
        match &shape.form {
            Form::Line { points, .. } | Form::Polygon(points) => {
                for (index, &(x, y)) in points.iter().enumerate() {
                    write!(out, "{}{} {}", if index == 0 { 'M' } else { ' ' }, rounded(x), rounded(y))?;
                }
            }
            Form::Rect(Rect { x, y }) => {
                let [left, right, top, bottom] = [x.start, x.end, y.start, y.end].map(rounded);
                write!(out, "M{left} {top}H{right}V{bottom}H{left}Z")?;
            }
            // One arc cannot close, so this stops a hair short.
            &Form::Dot { centre: (x, y), radius } => {
                write!(out, "M{} {}a{radius} {radius} 0 1 0 .01 0Z", rounded(x), rounded(y - radius))?;
            }
            Form::Text(_) => {}
        }
    }
    writeln!(out, "\"/>")
}

fn text(out: &mut Formatter<'_>, Text { words, at, anchor, font }: &Text) -> fmt::Result {
    let (x, y, words) = (rounded(at.0), rounded(at.1), escaped(words));
    write!(out, "<text x=\"{x}\" y=\"{y}\" font-size=\"{}\" fill=\"{}\"", font.size, hex(font.color))?;
    match anchor {
        Anchor::Left => {}
        Anchor::Middle => out.write_str(" text-anchor=\"middle\"")?,
        Anchor::Right => out.write_str(" text-anchor=\"end\"")?,
        Anchor::Upright => write!(out, " text-anchor=\"middle\" transform=\"rotate(-90 {x} {y})\"")?,
    }
    writeln!(out, " aria-label=\"{words}\">{words}</text>")
}
