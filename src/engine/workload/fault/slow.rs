//! Whatever passes between workers and the broker takes longer, each way.

use super::{Definition, Effect, Field, Mark, Sequel, Tone};

pub const SLOW: Definition = Definition {
    fields: &[Field::Count, Field::Length("length"), Field::Delay, Field::Victims],
    onset: Effect::SlowWorkers,
    sequel: Some(Sequel::MENDING),
    mark: Mark { label: "Slow network", tone: Tone::Sky, is_band: true },
    telling: "{workers} slowed by {delay} each way for {length}",
};
