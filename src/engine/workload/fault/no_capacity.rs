//! The pool has no machines to give for a while.

use super::{Definition, Effect, Field, Mark, Tone};

pub const NO_CAPACITY: Definition = Definition {
    fields: &[Field::Length("length")],
    onset: Effect::WithholdMachines,
    sequel: None,
    mark: Mark { label: "No capacity", tone: Tone::Yellow, is_band: true },
    telling: "no machines are to be had for {length}",
};
