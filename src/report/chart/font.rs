//! The embedded font: how wide text is, and the outlines of its letters.

use std::sync::LazyLock;

use ab_glyph::{Font as _, FontRef, GlyphId};

use super::Color;

pub(super) const FAMILY: &str = "DejaVu Sans";
/// A browser may set the text in another font, which gets this much more room.
const SLACK: f64 = 1.06;

pub(super) static FACE: LazyLock<FontRef<'static>> =
    LazyLock::new(|| FontRef::try_from_slice(dejavu::sans::regular()).expect("the embedded font is valid"));

#[derive(Clone, Copy)]
pub(super) struct Font {
    /// Pixels to the em.
    pub size: f64,
    pub color: Color,
}

impl Font {
    pub const PLAIN: Self = Self { size: 12.0, color: Color::BLACK };

    /// Pixels to a unit of the font's outlines.
    pub fn scale(self) -> f64 {
        self.size / f64::from(FACE.units_per_em().unwrap_or(1.0))
    }

    /// Each letter with its distance from the text's start, and the length of them all.
    pub fn set(self, text: &str) -> (Vec<(GlyphId, f64)>, f64) {
        let (mut letters, mut length) = (Vec::<(GlyphId, f64)>::new(), 0.0);
        for glyph in text.chars().map(|letter| FACE.glyph_id(letter)) {
            length +=
                letters.last().map_or(0.0, |&(before, _)| f64::from(FACE.kern_unscaled(before, glyph))) * self.scale();
            letters.push((glyph, length));
            // The letters that the font lacks are mostly Chinese, Japanese or Korean, and those are square.
            length +=
                if glyph == GlyphId(0) { self.size } else { f64::from(FACE.h_advance_unscaled(glyph)) * self.scale() };
        }
        (letters, length)
    }

    /// The room that the text needs.
    pub fn width(self, text: &str) -> f64 {
        self.set(text).1 * SLACK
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
