//! Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Color(pub u8, pub u8, pub u8);

impl Color {
    pub const BLUE: Self = Self(0, 114, 178);
    pub const ORANGE: Self = Self(230, 159, 0);
    pub const GREEN: Self = Self(0, 158, 115);
    pub const RED: Self = Self(213, 94, 0);
    pub const PURPLE: Self = Self(204, 121, 167);
    pub const SKY: Self = Self(86, 180, 233);
    pub const BLACK: Self = Self(34, 34, 34);
    pub const YELLOW: Self = Self(240, 228, 66);
    pub const GREY: Self = Self(140, 140, 140);
    pub(super) const WHITE: Self = Self(255, 255, 255);

    /// The colour of the `index`th of several series. After the first eight come paler ones.
    pub fn nth(index: usize) -> Self {
        let colors =
            [Self::BLUE, Self::ORANGE, Self::GREEN, Self::RED, Self::PURPLE, Self::SKY, Self::BLACK, Self::YELLOW];
        let color = colors[index % colors.len()];
        if (index / colors.len()).is_multiple_of(2) { color } else { color.tint(0.5) }
    }

    /// Mixed with white, as EPS has no transparency. A strength of 1 is the colour itself.
    pub fn tint(self, strength: f64) -> Self {
        let mix = |channel: u8| (255.0 - f64::from(255 - channel) * strength).round() as u8;
        Self(mix(self.0), mix(self.1), mix(self.2))
    }
}
