//! Makes a workload that fails a check as small and plain as it can be, while it still fails that check.

use anyhow::Result;

use super::probe::Probe;
use crate::engine::model::event::StepKind;
use crate::engine::model::{JobId, Span, Time};
use crate::engine::workload::arrivals::whole_millis;
use crate::engine::workload::fault::{Fault, Target, VictimCount, Victims};
use crate::engine::workload::{Action, Step, Workload};

/// Shrinking stops where it is after this many simulations, or this many simulated jobs.
const MOST_SIMULATIONS: u64 = 50_000;
const MOST_JOBS: u64 = 100_000_000;
/// Times and lengths are rounded to the first of these that will do.
const ROUND: [Span; 7] =
    [Span::secs(600), Span::secs(60), Span::secs(30), Span::secs(10), Span::secs(5), Span::secs(1), Span::millis(100)];

struct Shrinker<'a> {
    probe: &'a Probe<'a>,
    check: &'static str,
    steps: Vec<Step>,
    steadiness: usize,
    /// Whether the jobs pass on their own. A smaller load that does not would tell another story.
    needs_faults: bool,
}

pub fn shrink(probe: &Probe<'_>, workload: Workload, check: &'static str) -> Result<Workload> {
    let steadiness = probe.steadiness(&workload, check)?.0;
    let needs_faults = !probe.fails(&without_faults(&workload), check)?;
    let mut shrinker = Shrinker { probe, check, steps: workload.steps().collect(), steadiness, needs_faults };
    // First what leaves it as sure to fail, and only then lines that it merely can do without.
    for keeps_steady in [true, false] {
        // Rounding a time up can undo a move, so the same workload may come round again.
        let mut seen = Vec::new();
        while !seen.contains(&shrinker.steps) {
            seen.push(shrinker.steps.clone());
            shrinker.remove_lines(keeps_steady)?;
            shrinker.close_gaps()?;
            (0..shrinker.steps.len()).try_for_each(|place| shrinker.simplify(place))?;
        }
    }
    shrinker.renumber()?;
    Ok(Workload::from_iter(shrinker.steps))
}

fn without_faults(workload: &Workload) -> Workload {
    workload.steps().filter(|step| step.action.fault().is_none()).collect()
}

fn roundness(span: Span) -> usize {
    ROUND.iter().position(|unit| span.0 % unit.0 == 0).unwrap_or(ROUND.len())
}

/// The multiples on either side of it, of each unit that is rounder than it is.
fn rounder(span: Span) -> impl Iterator<Item = Span> {
    let near = move |unit: &Span| [Span(span.0 / unit.0 * unit.0), Span((span.0 / unit.0 + 1) * unit.0)];
    ROUND[..roundness(span)].iter().flat_map(near)
}

/// Round lengths below it, the shortest first.
fn shorter(span: Span) -> impl Iterator<Item = Span> {
    let usual = [1, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 300, 600, 1200, 1800, 3600].map(Span::secs);
    usual
        .into_iter()
        .chain([whole_millis(span.times(0.5))].into_iter().filter(move |_| span > Span::secs(7200)))
        .filter(move |&less| less < span)
}

/// The smallest first.
fn fewer(count: u32) -> impl Iterator<Item = u32> {
    let steps = (1..u32::BITS).map(move |shift| count >> shift).filter(|&step| step > 0).map(move |step| count - step);
    (count > 1).then_some(1).into_iter().chain(steps)
}

/// Each is smaller or plainer than the step in one way, so that trying them in turn comes to an end.
fn simpler(step: Step) -> Vec<Step> {
    let since = step.at - Time::ZERO;
    let is_near = |near: &Span| *near <= since + Span::secs(1);
    let times = rounder(since).filter(is_near).map(|near| Step { at: Time::ZERO + near, ..step });
    let actions: Vec<Action> = match step.action {
        Action::Submit { count, sleep, first } => {
            // A job stays about as long as the user's are.
            let sleeps = rounder(sleep).filter(|near| (near.0 - sleep.0).abs() * 10 <= sleep.0);
            let counts = fewer(count).map(|count| Action::Submit { count, sleep, first });
            counts.chain(sleeps.map(|sleep| Action::Submit { count, sleep, first })).collect()
        }
        Action::Fault(fault @ Fault { target, length, delay, .. }) => {
            let counts = match target.count {
                VictimCount::Workers(count) => fewer(count).collect(),
                VictimCount::Percent(_) => vec![1, 2, 3, 5, 10],
            };
            let counts = counts.into_iter().map(|count| Target { count: VictimCount::Workers(count), ..target });
            // Workers that are alike take jobs in any order, so live only `busiest` is sure to have one.
            let named = [Victims::Busiest, Victims::Oldest].into_iter().filter(|_| target.victims == Victims::Random);
            let named =
                named.chain((target.victims != Victims::Busiest && target.count.is_any()).then_some(Victims::Busiest));
            let targets = counts.chain(named.map(|victims| Target { victims, ..target }));
            let targets = targets.chain(target.optional.then_some(Target { optional: false, ..target }));
            let lengths = shorter(length).chain(rounder(length).filter(|&near| near > Span::ZERO && near < length));
            // A shorter notice is a harsher fault.
            let lengths = lengths.filter(|_| fault.kind != StepKind::Reclaim);
            (targets.map(|target| Fault { target, ..fault }))
                .chain(lengths.map(|length| Fault { length, ..fault }))
                .chain(shorter(delay).map(|delay| Fault { delay, ..fault }))
                .map(Action::Fault)
                .collect()
        }
    };
    actions.into_iter().map(|action| Step { action, ..step }).chain(times).collect()
}

impl Shrinker<'_> {
    /// Takes these steps for the present ones, if they fail too.
    fn adopt(&mut self, steps: Vec<Step>, keeps_steady: bool) -> Result<bool> {
        let (workload, probe) = (Workload::from_iter(steps), self.probe);
        if probe.simulations() > MOST_SIMULATIONS
            || probe.jobs() > MOST_JOBS
            || workload.steps().eq(self.steps.iter().copied())
            || !probe.fails(&workload, self.check)?
            || (self.needs_faults && probe.fails(&without_faults(&workload), self.check)?)
        {
            return Ok(false);
        }
        let steadiness = probe.steadiness(&workload, self.check)?.0;
        if keeps_steady && steadiness < self.steadiness {
            return Ok(false);
        }
        (self.steps, self.steadiness) = (workload.steps().collect(), steadiness);
        Ok(true)
    }

    /// In halves, then quarters, and at last one by one; the latest first, as they can have caused least.
    fn remove_lines(&mut self, keeps_steady: bool) -> Result<()> {
        let mut size = self.steps.len();
        while size > 1 {
            size = size.div_ceil(2);
            let mut end = self.steps.len();
            while end > 0 {
                let start = end.saturating_sub(size);
                self.adopt([&self.steps[..start], &self.steps[end..]].concat(), keeps_steady)?;
                end = start;
            }
        }
        Ok(())
    }

    /// Moves all that follows a pause forward together.
    fn close_gaps(&mut self) -> Result<()> {
        for place in 0..self.steps.len() {
            let gap = self.steps[place].at - place.checked_sub(1).map_or(Time::ZERO, |before| self.steps[before].at);
            for rest in [Span::ZERO].into_iter().filter(|&none| none < gap).chain(shorter(gap)) {
                let mut steps = self.steps.clone();
                steps[place..].iter_mut().for_each(|step| step.at = step.at - (gap - rest));
                if self.adopt(steps, true)? {
                    break;
                }
            }
        }
        Ok(())
    }

    fn simplify(&mut self, place: usize) -> Result<()> {
        for step in simpler(self.steps[place]) {
            let mut steps = self.steps.clone();
            steps[place] = step;
            if self.adopt(steps, true)? {
                return self.simplify(place);
            }
        }
        Ok(())
    }

    fn renumber(&mut self) -> Result<()> {
        let (mut steps, mut next) = (self.steps.clone(), 0);
        for step in &mut steps {
            if let Action::Submit { count, first, .. } = &mut step.action {
                (*first, next) = (JobId(next), next + u64::from(*count));
            }
        }
        self.adopt(steps, true).map(drop)
    }
}
