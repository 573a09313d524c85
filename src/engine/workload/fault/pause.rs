//! Workers stand still for a while, and then go on with what they had.

use super::{Definition, Delay, Effect, Field, Mark, Sequel, Tone};

pub const PAUSE: Definition = Definition {
    fields: &[Field::Count, Field::Length("length"), Field::Victims],
    onset: Effect::FreezeWorkers,
    sequel: Some(Sequel { effect: Effect::ThawWorkers, after: Delay::Length }),
    mark: Mark { label: "Worker paused", tone: Tone::Purple, is_band: true },
    telling: "{workers} frozen for {length}",
};
