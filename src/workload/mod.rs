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
    Kill(Target),
    KillController,
    /// The workers are told to drain, and killed once `notice` has passed.
    Reclaim {
        target: Target,
        notice: Span,
    },
    Pause {
        target: Target,
        length: Span,
    },
    NoCapacity {
        length: Span,
    },
}

/// Whom a fault strikes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub count: Toll,
    pub victims: Victims,
    /// Whether it may find no worker, as one that comes at a random time may.
    pub optional: bool,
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
            Self::Kill(_) => StepKind::Kill,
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
            Self::Submit { .. } | Self::Kill(_) | Self::KillController => Span::ZERO,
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
        let target = match self.action {
            Action::Submit { count, sleep, first } => return write!(out, " {count} {} {first}", sleep.seconds()),
            Action::KillController => return write!(out, " 1"),
            Action::NoCapacity { length } => return write!(out, " {}", length.seconds()),
            Action::Kill(target) => write!(out, " {}", target.count).map(|()| target)?,
            Action::Reclaim { target, notice: length } | Action::Pause { target, length } => {
                write!(out, " {} {}", target.count, length.seconds()).map(|()| target)?
            }
        };
        if target.victims != Victims::Oldest {
            write!(out, " {}", format!("{:?}", target.victims).to_lowercase())?;
        }
        out.write_str(if target.optional { " optional" } else { "" })
    }
}
