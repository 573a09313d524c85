//! Describes a figure as data, and draws it as SVG, PNG or EPS with an embedded font. A page also gets the data,
//! from which its script draws any part again.
//!
//! A figure is panels stacked over one x axis. Layers take every point there is: drawing thins them to what the
//! picture can show.

mod axis;
mod canvas;
mod crop;
mod encode;
mod figure;
mod font;
mod layout;
mod marks;
mod packing;
mod palette;
#[cfg(test)]
mod tests;
mod thin;

pub use axis::{Axis, grouped};
pub use encode::{Detail, Format};
pub use figure::{Figure, Layer, Panel, Rect, Subject};
pub use packing::Packed;
pub use palette::Color;
