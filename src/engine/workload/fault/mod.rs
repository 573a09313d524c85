//! Faults. Each is a `Definition` in a file of its own: its line, what it does, what follows, and its mark on a graph.
//!
//! What it does is an `Effect`, which is mere data. The live driver and the simulator each carry that out.

mod broker_down;
mod command;
mod kill;
mod kill_controller;
mod kill_job;
mod metrics_down;
mod no_capacity;
mod partition;
mod pause;
mod reclaim;
mod slow;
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
        StepKind::Partition => Some(&partition::PARTITION),
        StepKind::Slow => Some(&slow::SLOW),
        StepKind::BrokerDown => Some(&broker_down::BROKER_DOWN),
        StepKind::MetricsDown => Some(&metrics_down::METRICS_DOWN),
        StepKind::KillJob => Some(&kill_job::KILL_JOB),
        StepKind::Fault => Some(&command::FAULT),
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
    /// What happens, in words. `{workers}` stands for its victims and their verb; `{length}` and `{delay}` for those.
    pub telling: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Count,
    /// A count that says nothing, and may be left out.
    IgnoredCount,
    /// The fault's `length`, under this name.
    Length(&'static str),
    /// A length that may be left out, and is then zero.
    OptionalLength,
    Delay,
    /// Of one of the plan's `faults`.
    Name,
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
    /// Nothing passes between the victims and the broker. This and the next three last for the fault's length.
    CutWorkers,
    /// All that passes between them takes the fault's delay.
    SlowWorkers,
    /// Nobody reaches the broker: neither workers, nor the scaler, nor whoever submits.
    StopBroker,
    BlindScaler,
    /// Ends any of those four.
    Mend,
    /// Each victim loses the process of one job.
    EndJobs,
    RunCommand,
    UndoCommand,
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
    /// A fault without a length has no sequel.
    LengthIfAny,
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
    Orange,
    Sky,
    Green,
    Blue,
    Black,
}

/// One line's fault.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: StepKind,
    pub target: Target,
    pub length: Span,
    pub delay: Span,
    /// Never freed, so that a step stays a small value that can be copied.
    pub name: Option<&'static String>,
}

impl Sequel {
    const MENDING: Self = Self { effect: Effect::Mend, after: Delay::Length };
}

impl Effect {
    /// Whether it puts right what a fault did, and so must also happen when a replay is cut short.
    pub fn heals(self) -> bool {
        match self {
            Self::ThawWorkers | Self::StartController | Self::Mend | Self::UndoCommand => true,
            Self::EndWorkers(_)
            | Self::WarnWorkers
            | Self::FreezeWorkers
            | Self::StopController
            | Self::WithholdMachines
            | Self::CutWorkers
            | Self::SlowWorkers
            | Self::StopBroker
            | Self::BlindScaler
            | Self::EndJobs
            | Self::RunCommand => false,
        }
    }

    /// Whether it holds until it is mended.
    pub fn lasts(self) -> bool {
        self.is_on_network() || self == Self::BlindScaler
    }

    /// Whether it acts between the workers and the broker.
    pub fn is_on_network(self) -> bool {
        matches!(self, Self::CutWorkers | Self::SlowWorkers | Self::StopBroker)
    }
}

impl Definition {
    pub fn effects(&self) -> impl Iterator<Item = Effect> + use<> {
        [self.onset].into_iter().chain(self.sequel.map(|sequel| sequel.effect))
    }

    pub fn strikes_workers(&self) -> bool {
        self.fields.contains(&Field::Count)
    }

    pub fn has_length(&self) -> bool {
        self.fields.iter().any(|field| matches!(field, Field::Length(_)))
    }

    /// Whether only a worker with a job can be its victim.
    pub fn needs_a_job(&self) -> bool {
        self.onset == Effect::EndJobs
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
            Self::OptionalLength => "[length]",
            Self::Delay => "delay",
            Self::Name => "name",
            Self::Victims => "[victims] [optional]",
        }
    }
}

impl Fault {
    /// `kind` is not SUBMIT.
    pub fn new(kind: StepKind) -> Self {
        Self { kind, target: Target::NOBODY, length: Span::ZERO, delay: Span::ZERO, name: None }
    }

    pub fn definition(&self) -> &'static Definition {
        definition(self.kind).expect("a SUBMIT is no fault")
    }

    pub(super) fn write_fields(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Target { count, victims, optional } = self.target;
        self.definition().fields.iter().try_for_each(|field| match field {
            Field::Count => write!(out, " {count}"),
            Field::IgnoredCount => out.write_str(" 1"),
            Field::OptionalLength if self.length == Span::ZERO => Ok(()),
            Field::Length(_) | Field::OptionalLength => write!(out, " {}", self.length.seconds()),
            Field::Delay => write!(out, " {}", self.delay.seconds()),
            Field::Name => write!(out, " {}", self.name.map_or("", String::as_str)),
            Field::Victims => {
                if victims != Victims::default() {
                    write!(out, " {victims}")?;
                }
                out.write_str(if optional { " optional" } else { "" })
            }
        })
    }
}
