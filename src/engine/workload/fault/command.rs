//! One of the plan's `faults` is run, and later undone.

use super::{Definition, Delay, Effect, Field, Mark, Sequel, Tone};

pub const FAULT: Definition = Definition {
    fields: &[Field::Name, Field::OptionalLength],
    onset: Effect::RunCommand,
    sequel: Some(Sequel { effect: Effect::UndoCommand, after: Delay::LengthIfAny }),
    mark: Mark { label: "Plan's fault", tone: Tone::Blue, is_band: true },
    telling: "a fault of the plan begins",
};
