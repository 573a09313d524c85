//! What is to happen in a replay, and when.

pub mod arrivals;
pub mod generator;
pub mod lists;
mod parse;
mod words;

use std::fmt;

pub use parse::{MAX_JOBS, MAX_SIZE_MIB};

use crate::model::event::StepKind;
use crate::model::{JobId, Span, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    /// In time order; steps of one instant are in file order.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub at: Time,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Submit {
        count: u32,
        sleep: Span,
        first: JobId,
    },
    Kill {
        count: Toll,
        victims: Victims,
    },
    KillController,
    /// The workers are told to drain, and killed once `notice` has passed.
    Reclaim {
        count: Toll,
        notice: Span,
        victims: Victims,
    },
    Pause {
        count: Toll,
        length: Span,
        victims: Victims,
    },
    NoCapacity {
        length: Span,
    },
}

/// How many workers a fault strikes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Toll {
    Workers(u32),
    /// Of those that are alive at the time.
    Percent(f32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Victims {
    #[default]
    Oldest,
    Newest,
    Random,
    Busiest,
    /// Only workers without a job.
    Idle,
}

impl Workload {
    pub fn job_count(&self) -> u64 {
        self.steps.iter().map(|step| u64::from(step.action.jobs())).sum()
    }

    pub fn total_work(&self) -> Span {
        self.submissions().map(|(count, sleep)| Span(sleep.0.saturating_mul(count.into()))).sum()
    }

    pub fn longest_job(&self) -> Span {
        self.submissions().map(|(_, sleep)| sleep).max().unwrap_or_default()
    }

    fn submissions(&self) -> impl Iterator<Item = (u32, Span)> {
        self.steps.iter().filter_map(|step| match step.action {
            Action::Submit { count, sleep, .. } if count > 0 => Some((count, sleep)),
            _ => None,
        })
    }

    /// When the last step is over, its notice or pause included.
    pub fn last_event(&self) -> Time {
        self.steps.iter().map(|step| step.at + step.action.length()).max().unwrap_or_default()
    }

    pub fn has(&self, kind: StepKind) -> bool {
        self.steps.iter().any(|step| step.action.kind() == kind)
    }
}

impl Action {
    pub fn kind(&self) -> StepKind {
        match self {
            Self::Submit { .. } => StepKind::Submit,
            Self::Kill { .. } => StepKind::Kill,
            Self::KillController => StepKind::KillController,
            Self::Reclaim { .. } => StepKind::Reclaim,
            Self::Pause { .. } => StepKind::Pause,
            Self::NoCapacity { .. } => StepKind::NoCapacity,
        }
    }

    pub fn jobs(&self) -> u32 {
        if let Self::Submit { count, .. } = *self { count } else { 0 }
    }

    fn length(&self) -> Span {
        match *self {
            Self::Reclaim { notice: length, .. } | Self::Pause { length, .. } | Self::NoCapacity { length } => length,
            Self::Submit { .. } | Self::Kill { .. } | Self::KillController => Span::ZERO,
        }
    }
}

impl fmt::Display for Toll {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workers(count) => write!(out, "{count}"),
            Self::Percent(percent) => write!(out, "{percent}%"),
        }
    }
}

/// The step's line in a workload file.
impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.action.kind(), self.at.seconds())?;
        let victims = match self.action {
            Action::Submit { count, sleep, first } => return write!(out, " {count} {} {first}", sleep.seconds()),
            Action::KillController => return write!(out, " 1"),
            Action::NoCapacity { length } => return write!(out, " {}", length.seconds()),
            Action::Kill { count, victims } => write!(out, " {count}").map(|()| victims)?,
            Action::Reclaim { count, notice: length, victims } | Action::Pause { count, length, victims } => {
                write!(out, " {count} {}", length.seconds()).map(|()| victims)?
            }
        };
        match victims {
            Victims::Oldest => Ok(()),
            other => write!(out, " {}", format!("{other:?}").to_lowercase()),
        }
    }
}
