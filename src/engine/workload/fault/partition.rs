//! Workers' packets to and from the broker vanish for a while. Neither side is told.

use super::{Definition, Effect, Field, Mark, Sequel, Tone};

pub const PARTITION: Definition = Definition {
    fields: &[Field::Count, Field::Length("length"), Field::Victims],
    onset: Effect::CutWorkers,
    sequel: Some(Sequel::MENDING),
    mark: Mark { label: "Partition", tone: Tone::Orange, is_band: true },
    telling: "{workers} cut off from the broker for {length}",
};
