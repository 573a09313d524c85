//! The broker resets its connections, and refuses new ones for a while. It keeps its messages.

use super::{Definition, Effect, Field, Mark, Sequel, Tone};

pub const BROKER_DOWN: Definition = Definition {
    fields: &[Field::Length("length")],
    onset: Effect::StopBroker,
    sequel: Some(Sequel::MENDING),
    mark: Mark { label: "Broker down", tone: Tone::Black, is_band: true },
    telling: "the broker is down for {length}",
};
