//! Faults. Each is a `Definition` in a file of its own: its line, what it does, what follows, and its mark on a graph.
//!
//! What it does is an `Effect`, which is mere data. The live driver and the simulator each carry that out.

mod kill;
mod kill_controller;
mod no_capacity;
mod pause;
mod reclaim;
mod target;

use std::fmt;

use strum::IntoEnumIterator;

pub use self::target::{Choice, Target, VictimCount, Victims};
use crate::engine::model::Span;
use crate::engine::model::event::{EndCause, StepKind};

/// `None` for SUBMIT.
pub fn definition(kind: StepKind) -> Option<&'static Definition> {
    match kind {
        StepKind::Submit => None,
        StepKind::Kill => Some(&kill::KILL),
        StepKind::KillController => Some(&kill_controller::KILL_CONTROLLER),
        StepKind::Reclaim => Some(&reclaim::RECLAIM),
        StepKind::Pause => Some(&pause::PAUSE),
        StepKind::NoCapacity => Some(&no_capacity::NO_CAPACITY),
    }
}

pub fn definitions() -> impl Iterator<Item = (StepKind, &'static Definition)> {
    StepKind::iter().filter_map(|kind| Some((kind, definition(kind)?)))
}

pub struct Definition {
    /// What its line has after the second, in order.
    pub fields: &'static [Field],
    pub onset: Effect,
    pub sequel: Option<Sequel>,
    pub mark: Mark,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Count,
    /// A count that says nothing, and may be left out.
    IgnoredCount,
    /// The fault's `length`, under this name.
    Length(&'static str),
    /// Whom it strikes first, and whether it is optional.
    Victims,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The victims die at once, with all that they run.
    EndWorkers(EndCause),
    /// The victims drain, and no other fault chooses them.
    WarnWorkers,
    FreezeWorkers,
    ThawWorkers,
    StopController,
    StartController,
    /// Every launch fails for the fault's length.
    WithholdMachines,
}

/// What happens to the same victims later.
#[derive(Clone, Copy)]
pub struct Sequel {
    pub effect: Effect,
    pub after: Delay,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delay {
    Length,
    /// The plan's `controller.restart_after`, from the latest fault of the kind.
    ControllerRestart,
}

/// How graphs over time show it. Faults with equal marks share an entry in the legend.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    pub label: &'static str,
    pub tone: Tone,
    /// A band over its whole time, or else a line at its end.
    pub is_band: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Red,
    Yellow,
    Purple,
    Grey,
}

/// One line's fault.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: StepKind,
    pub target: Target,
    pub length: Span,
}

impl Effect {
    /// Whether it puts right what a fault did, and so must also happen when a replay is cut short.
    pub fn heals(self) -> bool {
        match self {
            Self::ThawWorkers | Self::StartController => true,
            Self::EndWorkers(_)
            | Self::WarnWorkers
            | Self::FreezeWorkers
            | Self::StopController
            | Self::WithholdMachines => false,
        }
    }
}

impl Definition {
    pub fn effects(&self) -> impl Iterator<Item = Effect> + use<> {
        [self.onset].into_iter().chain(self.sequel.map(|sequel| sequel.effect))
    }

    pub fn strikes_workers(&self) -> bool {
        self.fields.contains(&Field::Count)
    }

    /// Whether its victims do not outlive it.
    pub fn is_fatal(&self) -> bool {
        self.effects().any(|effect| matches!(effect, Effect::EndWorkers(_)))
    }
}

impl Field {
    /// As an error shows the form of a line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Count | Self::IgnoredCount => "count",
            Self::Length(name) => name,
            Self::Victims => "[victims] [optional]",
        }
    }
}

impl Fault {
    /// `kind` is not SUBMIT.
    pub fn new(kind: StepKind) -> Self {
        Self { kind, target: Target::NOBODY, length: Span::ZERO }
    }

    pub fn definition(&self) -> &'static Definition {
        definition(self.kind).expect("a SUBMIT is no fault")
    }

    pub(super) fn write_fields(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Target { count, victims, optional } = self.target;
        self.definition().fields.iter().try_for_each(|field| match field {
            Field::Count => write!(out, " {count}"),
            Field::IgnoredCount => out.write_str(" 1"),
            Field::Length(_) => write!(out, " {}", self.length.seconds()),
            Field::Victims => {
                if victims != Victims::default() {
                    write!(out, " {victims}")?;
                }
                out.write_str(if optional { " optional" } else { "" })
            }
        })
    }
}
