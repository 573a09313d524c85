//! Says what is due: the workload's steps, and what follows from them later.

use std::collections::BTreeMap;

use crate::engine::model::wording::counted;
use crate::engine::model::{Span, Time};
use crate::engine::workload::fault::{Delay, Effect, Sequel};
use crate::engine::workload::{Action, Step, Steps, Workload};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cue {
    /// The step with this index among the workload's.
    Step(u32, Action),
    /// What that step's fault does later.
    Sequel(u32, Effect),
}

/// At one instant, what follows from earlier steps comes before new steps, which come in order.
pub struct Timeline<'a> {
    upcoming: Option<Step>,
    upcoming_index: u32,
    later: Steps<'a>,
    restart_after: Span,
    /// By time, then by the step that caused it.
    sequels: BTreeMap<(Time, u32), Effect>,
}

impl<'a> Timeline<'a> {
    pub fn new(workload: &'a Workload, restart_after: Span) -> Self {
        let mut later = workload.steps();
        Self { upcoming: later.next(), upcoming_index: 0, later, restart_after, sequels: BTreeMap::new() }
    }

    /// `None` once everything has been handed out.
    pub fn next_at(&self) -> Option<Time> {
        let sequel = self.sequels.first_key_value().map(|(&(at, _), _)| at);
        sequel.into_iter().chain(self.upcoming.map(|step| step.at)).min()
    }

    pub fn upcoming_step(&self) -> Option<Step> {
        self.upcoming
    }

    /// The next cue that is planned for `now` or earlier, with its planned time.
    #[inline(always)]
    pub fn pop_due(&mut self, now: Time) -> Option<(Time, Cue)> {
        let at = self.next_at().filter(|&at| at <= now)?;
        if let Some(sequel) = self.sequels.first_entry().filter(|sequel| sequel.key().0 == at) {
            return Some((at, Cue::Sequel(sequel.key().1, sequel.remove())));
        }
        let (index, action) = (self.upcoming_index, self.upcoming?.action);
        (self.upcoming, self.upcoming_index) = (self.later.next(), index + 1);
        if let Action::Fault(fault) = action
            && let Some(Sequel { effect, after }) = fault.definition().sequel
            && (after != Delay::LengthIfAny || fault.length > Span::ZERO)
        {
            let delay = match after {
                Delay::Length | Delay::LengthIfAny => fault.length,
                Delay::ControllerRestart => {
                    // A kill during an outage prolongs it.
                    self.sequels.retain(|_, pending| *pending != effect);
                    self.restart_after
                }
            };
            self.sequels.insert((at + delay, index), effect);
        }
        Some((at, Cue::Step(index, action)))
    }

    /// A notice of the steps that a replay which ends now leaves out.
    pub fn abandoned(&self) -> Option<String> {
        let first = self.upcoming?;
        let jobs: u64 = self.later.clone().chain([first]).map(|step| u64::from(step.action.jobs())).sum();
        let (from, steps, jobs) =
            (first.at.seconds(), counted(self.later.len() as u64 + 1, "event"), counted(jobs, "job"));
        Some(format!("the workload from second {from} on was not replayed: {steps}, with {jobs}"))
    }

    /// What would put right the faults that are still under way.
    pub fn healings(&self) -> impl Iterator<Item = Cue> {
        self.sequels.iter().filter(|(_, effect)| effect.heals()).map(|(&(_, step), &effect)| Cue::Sequel(step, effect))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cues(text: &str) -> Vec<(f64, String)> {
        let workload = Workload::parse(text, "").unwrap();
        let mut timeline = Timeline::new(&workload, Span::secs(5));
        assert_eq!(timeline.pop_due(Time(-1)), None);
        let name = |cue| match cue {
            Cue::Step(_, action) => Action::kind(&action).to_string(),
            Cue::Sequel(step, effect) => format!("{effect:?} {step}"),
        };
        std::iter::from_fn(|| timeline.pop_due(Time::NEVER)).map(|(at, cue)| (at.seconds(), name(cue))).collect()
    }

    #[test]
    fn a_kill_during_an_outage_prolongs_it() {
        let expected = [(0.0, "KILL_CONTROLLER"), (3.0, "KILL_CONTROLLER"), (8.0, "StartController 1")];
        assert_eq!(cues("KILL_CONTROLLER 0 1\nKILL_CONTROLLER 3 1"), expected.map(|(at, cue)| (at, cue.to_owned())));
    }

    #[test]
    fn steps_that_were_not_handed_out_are_named() {
        let workload = Workload::parse("SUBMIT 0 1 1 0\nSUBMIT 9 5 1 1\nKILL 10 1", "").unwrap();
        let mut timeline = Timeline::new(&workload, Span::ZERO);
        timeline.pop_due(Time::ZERO);
        assert_eq!(
            timeline.abandoned().unwrap(),
            "the workload from second 9 on was not replayed: 2 events, with 5 jobs"
        );
        while timeline.pop_due(Time::NEVER).is_some() {}
        assert_eq!(timeline.abandoned(), None);
    }

    #[test]
    fn sequels_come_before_steps_of_the_same_instant() {
        let expected =
            [(0.0, "PAUSE"), (1.0, "RECLAIM"), (2.0, "ThawWorkers 0"), (2.0, "EndWorkers(Reclaimed) 1"), (2.0, "KILL")];
        assert_eq!(cues("KILL 2 1\nPAUSE 0 1 2\nRECLAIM 1 1 1"), expected.map(|(at, cue)| (at, cue.to_owned())));
    }
}
