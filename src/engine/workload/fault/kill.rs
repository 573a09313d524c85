//! Workers die without warning.

use super::{Definition, Effect, Field, Mark, Tone};
use crate::engine::model::event::EndCause;

pub const KILL: Definition = Definition {
    fields: &[Field::Count, Field::Victims],
    onset: Effect::EndWorkers(EndCause::Killed),
    sequel: None,
    mark: Mark { label: "Worker kill", tone: Tone::Red, is_band: false },
    telling: "{workers} killed",
};
