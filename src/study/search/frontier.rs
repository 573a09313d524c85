//! Decides which scenarios to try next: single aimed faults, one more on top of what hurt most, and some at random.
//!
//! Once the aimed scenarios are used up, all are drawn at random.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::probe::{Probe, Reading};
use super::{Search, aim, with_steps};
use crate::engine::analysis::History;
use crate::engine::model::random::Draw;
use crate::engine::model::{Span, Time};
use crate::engine::workload::Step;

/// Of one batch. It is the same on any number of threads.
const SINGLES: usize = 4;
const FOLLOW_UPS: usize = 6;
const DRAWN: usize = 2;
/// After this many draws in a row that were tried before, there is taken to be nothing new to draw.
const MOST_REPEATS: usize = 50;

pub struct Candidate {
    pub faults: Vec<Step>,
    pub is_drawn: bool,
}

/// A scenario that passed, and may take one more fault.
struct Lead {
    faults: Vec<Step>,
    strain: (f64, f64),
    /// Absent until it is first followed.
    next_faults: Option<VecDeque<Step>>,
    turns: usize,
}

pub struct Frontier<'a> {
    search: &'a Search<'a>,
    /// How long the run lasts without new faults.
    length: Span,
    singles: VecDeque<Step>,
    /// By their kinds of faults, so that one that does no harm alone still gets its turn. The most strained first.
    leads: BTreeMap<Vec<u8>, Vec<Lead>>,
    draws: u64,
    tried: FxHashSet<String>,
}

impl<'a> Frontier<'a> {
    pub fn new(search: &'a Search<'a>, history: &History) -> Self {
        let singles = if search.budget.at_random { Vec::new() } else { aim::faults(history, search.budget, None) };
        let length = history.end() - Time::ZERO;
        Self { search, length, singles: singles.into(), leads: BTreeMap::new(), draws: 0, tried: FxHashSet::default() }
    }

    pub fn learn(&mut self, candidate: Candidate, reading: &Reading) {
        if candidate.faults.len() >= self.search.budget.max_faults || self.search.budget.at_random {
            return;
        }
        let mut kinds = Vec::from_iter(candidate.faults.iter().map(|step| step.action.kind() as u8));
        kinds.sort_unstable();
        let alike = self.leads.entry(kinds).or_default();
        let place = alike.partition_point(|lead| lead.strain >= reading.strain);
        alike.insert(place, Lead { faults: candidate.faults, strain: reading.strain, next_faults: None, turns: 0 });
    }

    /// Also returns how many simulations it took to aim them.
    pub fn next_batch(&mut self, most: usize, probe: &Probe<'_>) -> Result<(Vec<Candidate>, u64)> {
        let (mut batch, before) = (Vec::new(), probe.simulations());
        while batch.len() < SINGLES
            && let Some(fault) = self.singles.pop_front()
        {
            self.add(&mut batch, vec![fault], false);
        }
        let wanted = batch.len() + FOLLOW_UPS;
        while batch.len() < wanted
            && let Some(scenarios) = self.follow_a_lead(FOLLOW_UPS.min(wanted - batch.len()), probe)?
        {
            scenarios.into_iter().for_each(|faults| _ = self.add(&mut batch, faults, false));
        }
        let (wanted, mut repeats) =
            (if batch.is_empty() { SINGLES + FOLLOW_UPS + DRAWN } else { batch.len() + DRAWN }, 0);
        while batch.len() < wanted && repeats < MOST_REPEATS {
            self.draws += 1;
            let faults = aim::at_random(
                self.length,
                self.search.budget,
                Draw::new(self.search.trial.seed, "search").of(self.draws),
            );
            repeats = if self.add(&mut batch, faults, true) { 0 } else { repeats + 1 };
        }
        let aiming = probe.simulations() - before;
        batch.truncate(most.saturating_sub(aiming as usize));
        Ok((batch, aiming))
    }

    /// Returns whether it is new.
    fn add(&mut self, batch: &mut Vec<Candidate>, faults: Vec<Step>, is_drawn: bool) -> bool {
        let mut lines = Vec::from_iter(faults.iter().map(Step::to_string));
        lines.sort_unstable();
        let is_new = self.tried.insert(lines.join("\n"));
        batch.extend(is_new.then_some(Candidate { faults, is_drawn }));
        is_new
    }

    /// A lead gets turns by its rank among those of its kinds, and ever more rarely.
    fn follow_a_lead(&mut self, count: usize, probe: &Probe<'_>) -> Result<Option<Vec<Vec<Step>>>> {
        let ranked = self.leads.values_mut().flat_map(|alike| alike.iter_mut().enumerate());
        let open = ranked.filter(|(_, lead)| lead.next_faults.as_ref().is_none_or(|faults| !faults.is_empty()));
        let wait = |(rank, lead): &(usize, &mut Lead)| (rank + 1) * (rank + 1) * (lead.turns + 1);
        let best = open.min_by(|a, b| {
            wait(a)
                .cmp(&wait(b))
                .then(b.1.strain.0.total_cmp(&a.1.strain.0))
                .then(b.1.strain.1.total_cmp(&a.1.strain.1))
        });
        let Some((_, lead)) = best else { return Ok(None) };
        lead.turns += 1;
        let next_faults = match &mut lead.next_faults {
            Some(faults) => faults,
            none => {
                let (_, history) = probe.simulate(&with_steps(self.search.trial.workload, &lead.faults))?;
                none.insert(aim::faults(&history, self.search.budget, lead.faults.last()).into())
            }
        };
        let taken = next_faults.drain(..count.min(next_faults.len()));
        Ok(Some(taken.map(|fault| [&lead.faults[..], &[fault]].concat()).collect()))
    }
}
