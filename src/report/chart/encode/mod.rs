//! Turns a figure into a file's bytes.

mod eps;
mod page;
mod png;
mod svg;

use std::path::Path;

use anyhow::Result;

pub use self::page::Detail;
use super::{Figure, layout};
use crate::sys::exit::Exit;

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

impl Figure {
    pub fn encode(&self, format: Format) -> Result<Vec<u8>> {
        match format {
            Format::Svg => Ok(self.svg().into_bytes()),
            Format::Eps => Ok(eps::Eps(&layout::draw(self)).to_string().into_bytes()),
            Format::Png => png::encode(&layout::draw(self)),
        }
    }

    /// Has no `id`, so a page can hold several.
    pub fn svg(&self) -> String {
        svg::Svg { canvas: &layout::draw(self), title: &self.title, names: &self.names }.to_string()
    }
}

/// Pixels, to the tenth that any screen or printer can show.
fn rounded(pixels: f64) -> f64 {
    (pixels * 10.0).round() / 10.0
}
