//! What is to happen in a replay, and when.

pub mod arrivals;
pub mod fault;
pub mod generator;
pub mod lists;
mod parse;
mod words;

use std::fmt;

pub use parse::{MAX_JOBS, MAX_SIZE_MIB};

use self::fault::Fault;
use crate::engine::model::event::StepKind;
use crate::engine::model::random::Draw;
use crate::engine::model::{JobId, Span, Time};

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
    Submit { count: u32, sleep: Span, first: JobId },
    Fault(Fault),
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
        self.steps
            .iter()
            .map(|step| step.at + step.action.fault().map_or(Span::ZERO, |fault| fault.length))
            .max()
            .unwrap_or_default()
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.steps.iter().filter_map(|step| step.action.fault())
    }

    /// Whether it comes between the workers and the broker, for which a live run needs a proxy.
    pub fn disturbs_network(&self) -> bool {
        self.faults().any(|fault| fault.definition().onset.is_on_network())
    }

    /// What is random about a step goes by its time and kind, and not by the lines around it.
    pub fn draw_of(&self, step: u32, seed: u64) -> Draw {
        let (Step { at, action }, earlier) = (&self.steps[step as usize], &self.steps[..step as usize]);
        let same_instant = earlier.iter().rev().take_while(|other| other.at == *at);
        let strikes = |other: &&Step| other.action.fault().is_some_and(|fault| fault.target.count.is_any());
        let alike = same_instant.filter(|other| other.action.kind() == action.kind()).filter(strikes).count();
        Draw::new(seed, "victims").of(at.0 as u64).of(action.kind() as u64).of(alike as u64)
    }
}

impl Action {
    pub fn kind(&self) -> StepKind {
        self.fault().map_or(StepKind::Submit, |fault| fault.kind)
    }

    pub fn fault(&self) -> Option<&Fault> {
        if let Self::Fault(fault) = self { Some(fault) } else { None }
    }

    pub fn jobs(&self) -> u32 {
        if let Self::Submit { count, .. } = *self { count } else { 0 }
    }
}

/// The step's line in a workload file.
impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.action.kind(), self.at.seconds())?;
        match self.action {
            Action::Submit { count, sleep, first } => write!(out, " {count} {} {first}", sleep.seconds()),
            Action::Fault(fault) => fault.write_fields(out),
        }
    }
}

/// Its file.
impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.iter().try_for_each(|step| writeln!(out, "{step}"))
    }
}
