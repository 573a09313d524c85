//! What is to happen in a replay, and when.

pub mod arrivals;
mod batches;
pub mod fault;
pub mod generator;
pub mod lists;
mod parse;
mod usual_line;
mod words;

use std::fmt;
use std::ops::Range;

pub use batches::{Batch, Batches};
pub use parse::{MAX_JOBS, MAX_SIZE_MIB, Reader};

use self::batches::Packed;
use self::fault::Fault;
use crate::engine::model::event::StepKind;
use crate::engine::model::random::Draw;
use crate::engine::model::{JobId, Span, Time};

/// Steps in time order; those of one instant are in file order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    batches: Packed,
    /// Each with its index among the steps.
    faults: Vec<(u32, Time, Fault)>,
    step_count: u32,
    job_count: u64,
    total_work: Span,
    longest_job: Span,
    last_event: Time,
}

#[derive(Clone)]
pub struct Steps<'a> {
    batches: Batches<'a>,
    faults: &'a [(u32, Time, Fault)],
    indices: Range<u32>,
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
    pub fn steps(&self) -> Steps<'_> {
        Steps { batches: self.batches(), faults: &self.faults, indices: 0..self.step_count }
    }

    pub fn batches(&self) -> Batches<'_> {
        self.batches.iter()
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.faults.iter().map(|(.., fault)| fault)
    }

    /// That of the step with this index, unless it is a SUBMIT.
    pub fn fault_of(&self, step: u32) -> Option<&Fault> {
        self.faults.binary_search_by_key(&step, |&(index, ..)| index).ok().map(|place| &self.faults[place].2)
    }

    pub fn job_count(&self) -> u64 {
        self.job_count
    }

    pub fn total_work(&self) -> Span {
        self.total_work
    }

    pub fn longest_job(&self) -> Span {
        self.longest_job
    }

    /// When the last step is over, its notice or pause included.
    pub fn last_event(&self) -> Time {
        self.last_event
    }

    pub fn bytes_in_memory(&self) -> u64 {
        (self.batches.size() + size_of_val(&*self.faults)) as u64
    }

    /// Whether it comes between the workers and the broker, for which a live run needs a proxy.
    pub fn disturbs_network(&self) -> bool {
        self.faults().any(|fault| fault.definition().onset.is_on_network())
    }

    /// What is random about a fault goes by its time and kind, and not by the lines around it.
    pub fn draw_of(&self, step: u32, seed: u64) -> Draw {
        let place = self.faults.partition_point(|&(index, ..)| index < step);
        let (_, at, Fault { kind, .. }) = self.faults[place];
        let same_instant = self.faults[..place].iter().rev().take_while(|other| other.1 == at);
        let alike = same_instant.filter(|(.., other)| other.kind == kind && other.target.count.is_any()).count();
        Draw::new(seed, "victims").of(at.0 as u64).of(kind as u64).of(alike as u64)
    }
}

/// A workload whose steps are still coming, in any order.
#[derive(Default)]
struct Draft {
    workload: Workload,
    latest: Option<Time>,
    is_shuffled: bool,
}

impl Draft {
    #[inline(always)]
    fn push(&mut self, Step { at, action }: Step) {
        let workload = &mut self.workload;
        self.is_shuffled |= self.latest.replace(at) > Some(at);
        match action {
            Action::Submit { count, sleep, first } => {
                workload.batches.push(Batch { at, count, sleep, first });
                workload.job_count += u64::from(count);
                workload.total_work += Span(sleep.0.saturating_mul(count.into()));
                workload.longest_job = workload.longest_job.max(if count > 0 { sleep } else { Span::ZERO });
                workload.last_event = workload.last_event.max(at);
            }
            Action::Fault(fault) => {
                workload.faults.push((workload.step_count, at, fault));
                workload.last_event = workload.last_event.max(at + fault.length);
            }
        }
        workload.step_count += 1;
    }

    fn finish(self) -> Workload {
        let mut workload = self.workload;
        workload.batches.shrink_to_fit();
        if !self.is_shuffled {
            return workload;
        }
        let mut steps = Vec::from_iter(std::mem::take(&mut workload).steps());
        steps.sort_by_key(|step| step.at);
        Workload::from_iter(steps)
    }
}

/// Puts the steps in time order.
impl FromIterator<Step> for Workload {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        let mut draft = Draft::default();
        steps.into_iter().for_each(|step| draft.push(step));
        draft.finish()
    }
}

impl Iterator for Steps<'_> {
    type Item = Step;

    #[inline(always)]
    fn next(&mut self) -> Option<Step> {
        let next = self.indices.next()?;
        match *self.faults {
            [(index, at, fault), ref later @ ..] if index == next => {
                self.faults = later;
                Some(Step { at, action: Action::Fault(fault) })
            }
            _ => {
                let Batch { at, count, sleep, first } = self.batches.next()?;
                Some(Step { at, action: Action::Submit { count, sleep, first } })
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl ExactSizeIterator for Steps<'_> {}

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
        self.steps().try_for_each(|step| writeln!(out, "{step}"))
    }
}
