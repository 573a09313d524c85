//! Workers are taken back as a spot market takes them, after a notice.

use super::kill::KILL;
use super::{Definition, Delay, Effect, Field, Sequel};
use crate::engine::model::event::EndCause;

pub const RECLAIM: Definition = Definition {
    fields: &[Field::Count, Field::Length("notice"), Field::Victims],
    onset: Effect::WarnWorkers,
    sequel: Some(Sequel { effect: Effect::EndWorkers(EndCause::Reclaimed), after: Delay::Length }),
    mark: KILL.mark,
    telling: "{workers} reclaimed with a notice of {length}",
};
