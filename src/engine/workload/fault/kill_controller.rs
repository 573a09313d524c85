//! The controller dies, and a new one starts with no memory.

use super::{Definition, Delay, Effect, Field, Mark, Sequel, Tone};

pub const KILL_CONTROLLER: Definition = Definition {
    fields: &[Field::IgnoredCount],
    onset: Effect::StopController,
    sequel: Some(Sequel { effect: Effect::StartController, after: Delay::ControllerRestart }),
    mark: Mark { label: "Controller down", tone: Tone::Grey, is_band: true },
    telling: "the controller is killed",
};
