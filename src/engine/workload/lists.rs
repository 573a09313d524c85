//! The original generator: a workload from parallel lists of seconds, counts and sleeps.

use anyhow::{Result, ensure};

use super::fault::{Fault, Target, VictimCount, Victims};
use super::{Action, Step};
use crate::engine::model::event::StepKind;
use crate::engine::model::{JobId, Span, Time};

#[derive(Debug, Default)]
pub struct Lists {
    pub kill_controller: Vec<Span>,
    pub kill_seconds: Vec<Span>,
    pub kill_counts: Vec<u32>,
    pub victims: Victims,
    pub submit_seconds: Vec<Span>,
    pub submit_counts: Vec<u32>,
    pub submit_sleep: Vec<Span>,
    pub first_id: u64,
}

impl Lists {
    /// Controller kills, then kills, then submits.
    pub fn steps(&self) -> Result<Vec<Step>> {
        let (kills, submits) = (self.kill_seconds.len(), self.submit_seconds.len());
        for (name, length, partner, wanted) in [
            ("--kill-counts", self.kill_counts.len(), "--kill-seconds", kills),
            ("--submit-counts", self.submit_counts.len(), "--submit-seconds", submits),
            ("--submit-sleep", self.submit_sleep.len(), "--submit-seconds", submits),
        ] {
            ensure!(
                length == wanted,
                "{name} and {partner} must be equally long, but have {length} and {wanted} values"
            );
        }
        let step = |second: Span, action: Action| Step { at: Time::ZERO + second, action };
        let mut steps: Vec<Step> = self
            .kill_controller
            .iter()
            .map(|&second| step(second, Action::Fault(Fault::new(StepKind::KillController))))
            .collect();
        for (&second, &count) in self.kill_seconds.iter().zip(&self.kill_counts) {
            let target = Target { count: VictimCount::Workers(count), victims: self.victims, optional: false };
            steps.push(step(second, Action::Fault(Fault { target, ..Fault::new(StepKind::Kill) })));
        }
        let mut first = self.first_id;
        for ((&second, &count), &sleep) in self.submit_seconds.iter().zip(&self.submit_counts).zip(&self.submit_sleep) {
            steps.push(step(second, Action::Submit { count, sleep, first: JobId(first) }));
            first = first.saturating_add(count.into());
        }
        Ok(steps)
    }
}
