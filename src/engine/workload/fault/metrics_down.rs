//! The scaler cannot read the load for a while.

use super::{Definition, Effect, Field, Mark, Sequel, Tone};

pub const METRICS_DOWN: Definition = Definition {
    fields: &[Field::Length("length")],
    onset: Effect::BlindScaler,
    sequel: Some(Sequel::MENDING),
    mark: Mark { label: "Metrics down", tone: Tone::Green, is_band: true },
    telling: "the scaler is blind for {length}",
};
