//! Describes a figure as data, and draws it as SVG, PNG or EPS with an embedded font.
//!
//! A figure is panels stacked over one x axis. Layers take every point there is: drawing thins them to what the
//! picture can show.

mod axis;
mod canvas;
mod encode;
mod figure;
mod font;
mod layout;
mod marks;
mod palette;
#[cfg(test)]
mod tests;
mod thin;

pub use axis::Axis;
pub use encode::Format;
pub use figure::{Figure, Layer, Panel, Rect, Subject};
pub use palette::Color;
