//! Tries each suspect of one failed check, and weighs those that helped.

use std::cmp::Reverse;
use std::rc::Rc;

use super::change::{Change, Faults};
use super::reruns::{Outcome, Reruns};
use super::sizes::Sizes;
use super::suspects::{self, Suspect};
use crate::engine::analysis::History;
use crate::engine::analysis::findings::{Cause, Trouble, is_on_speed};
use crate::engine::analysis::verdict::{Check, Remedy, Verdict};
use crate::engine::model::Span;
use crate::engine::model::event::StepKind;
use crate::engine::model::sorting::SharedSort;
use crate::engine::workload::Step;
use crate::plan::settings::plan_with;

/// A change helps if it takes away this share of what is over the limit.
const HELPS: f64 = 0.5;
/// With a smaller share it changes nothing to speak of.
const FELT: f64 = 0.1;
/// How many faults are left out one at a time.
const MOST_SINGLED_OUT: usize = 4;

pub struct Inquiry<'a, 'b> {
    pub reruns: &'a mut Reruns<'b>,
    pub check: &'a Check,
    pub history: &'a History,
    pub trouble: &'a Trouble,
}

#[derive(Clone)]
pub struct Tried {
    pub words: String,
    pub remedy: Remedy,
    /// The share of what was over the limit that it took away: 1 if it passes.
    gain: f64,
    peak: u32,
}

/// A cause that held up.
pub struct Lead {
    pub cause: Cause,
    pub headline: String,
    pub tried: Vec<Tried>,
    weight: f64,
}

pub struct Answer {
    /// The weightiest first.
    pub leads: Vec<Lead>,
    /// The run without any fault, if it has faults and that is not the weightiest cause, nor enough.
    pub faultless: Option<Tried>,
    pub is_complete: bool,
    pub is_priced: bool,
}

impl Tried {
    pub fn helps(&self) -> bool {
        self.gain >= HELPS
    }

    fn passes(&self) -> bool {
        self.remedy.passes
    }
}

impl Lead {
    fn new(cause: Cause, headline: String, tried: Tried) -> Self {
        // What mends one check and breaks another is the lesser remedy.
        let weight = if tried.remedy.breaks.is_empty() { tried.gain } else { tried.gain * 0.9 };
        Self { cause, headline, weight, tried: vec![tried] }
    }
}

impl Inquiry<'_, '_> {
    /// A fault comes before the other causes that weigh the same, except before delivery that the record shows at work.
    pub fn answer(mut self, has_delivery_cases: bool) -> Answer {
        let (file, mut sizes) = (self.reruns.file.clone(), Sizes::of(&self.reruns.file.plan, &self.reruns.steps));
        let has_faults = self.reruns.steps.iter().any(|step| Faults::All.include(step));
        let no_faults = Change::without(Faults::All, "the faults");
        let faultless = has_faults.then(|| self.attempt(&no_faults)).flatten();
        let (is_on_speed, is_on_cost) = (is_on_speed(self.check), self.check.name == "max_cost");

        let mut suspects = suspects::delivery(&file.plan, &self.reruns.steps, self.check.name == "max_duplicated");
        suspects.extend(suspects::boot(&file.plan).filter(|_| is_on_speed));
        suspects.retain(|suspect| plan_with(&file.document, &suspect.change.set).is_ok());
        let standing = is_on_speed.then(|| self.least(sizes.min, sizes.ample, |size| sizes.standing(size))).flatten();
        let mut leads = Vec::from_iter(is_on_speed.then(|| self.maximum(&mut sizes)).flatten());
        leads.extend(is_on_cost.then(|| self.surplus(&sizes)).flatten());
        let scaling = match (is_on_speed, is_on_cost) {
            (true, _) => suspects::quicker_scaling(&file, self.history),
            (_, true) => suspects::thriftier_scaling(&file),
            _ => Vec::new(),
        };
        suspects.iter().chain(&scaling).for_each(|suspect| self.test(suspect, &mut leads));
        leads.extend(faultless.clone().filter(Tried::helps).map(|faultless| self.narrow(faultless)));
        if let Some((size, tried)) = standing {
            add_standing(&mut leads, &sizes, size, tried, faultless.as_ref());
        }
        if !leads.iter().flat_map(|lead| &lead.tried).any(Tried::passes) {
            let headline = "The faults have a part in it.".to_owned();
            let faults = has_faults.then_some(Suspect { cause: Cause::Fault, headline, change: no_faults });
            self.combine(faults.into_iter().chain(suspects).collect(), is_on_speed.then_some(&sizes), &mut leads);
        }
        let rank = |lead: &Lead| (!(has_delivery_cases && lead.cause == Cause::Delivery), lead.cause);
        leads.shared_sort_by(|a, b| b.weight.total_cmp(&a.weight).then(rank(a).cmp(&rank(b))));
        let is_first = leads.first().is_some_and(|lead| lead.cause == Cause::Fault);
        let (faultless, is_priced) =
            (faultless.filter(|it| !it.passes() && !is_first), file.plan.pool.price().is_some());
        Answer { leads, faultless, is_complete: !self.reruns.is_spent, is_priced }
    }

    fn baseline(&mut self) -> Option<Rc<Outcome>> {
        self.reruns.run(&Change::default())
    }

    fn attempt(&mut self, change: &Change) -> Option<Tried> {
        let (before, after, name) = (self.baseline()?, self.reruns.run(change)?, self.check.name);
        // A check that only says what went wrong is absent if nothing did.
        let holds = |outcome: &Outcome, name: &str| outcome.check(name).is_none_or(|it| it.verdict == Verdict::Pass);
        let (passes, value) = (holds(&after, name), after.check(name).and_then(|check| check.value));
        let gain = match (before.check(name)?.value, after.check(name).map(|check| check.verdict), value) {
            _ if passes => 1.0,
            (Some(old), Some(Verdict::Fail), Some(new)) => ((old - new) / (old - self.check.limit)).min(0.99),
            _ => 0.0,
        };
        let names = after.checks.iter().map(|check| check.name);
        let without = match change.without {
            Some(Faults::One(step)) => vec![step.to_string()],
            Some(faults) => self.kinds(faults).iter().map(ToString::to_string).collect(),
            None => Vec::new(),
        };
        let remedy = Remedy {
            set: change.set.iter().map(ToString::to_string).collect(),
            without,
            value,
            passes,
            breaks: names.filter(|name| holds(&before, name) && !holds(&after, name)).collect(),
            cost_change: before.cost.zip(after.cost).map(|(old, new)| new / old - 1.0).filter(|it| it.is_finite()),
        };
        Some(Tried { words: change.words.clone(), remedy, gain, peak: after.peak })
    }

    /// In the order of their first step.
    fn kinds(&self, faults: Faults) -> Vec<StepKind> {
        let mut kinds = Vec::new();
        for kind in self.reruns.steps.iter().filter(|step| faults.include(step)).map(|step| step.action.kind()) {
            kinds.extend((!kinds.contains(&kind)).then_some(kind));
        }
        kinds
    }

    /// Keeps the best for each cause and, of equals, the first.
    fn test(&mut self, Suspect { cause, headline, change }: &Suspect, leads: &mut Vec<Lead>) {
        if leads.iter().any(|lead| lead.cause == *cause && lead.weight == 1.0) {
            return;
        }
        let Some(tried) = self.attempt(change).filter(Tried::helps) else { return };
        let lead = Lead::new(*cause, headline.clone(), tried);
        match leads.iter_mut().find(|known| known.cause == *cause) {
            Some(known) if known.weight < lead.weight => *known = lead,
            Some(_) => {}
            None => leads.push(lead),
        }
    }

    /// A size above `low` that passes where one fewer does not, if `high` passes.
    fn least(&mut self, mut low: u32, high: u32, change: impl Fn(u32) -> Change) -> Option<(u32, Tried)> {
        let mut best = (high, self.attempt(&change(high)).filter(Tried::passes)?);
        while low + 1 < best.0 {
            let size = low.midpoint(best.0);
            match self.attempt(&change(size)) {
                Some(tried) if tried.passes() => best = (size, tried),
                Some(_) => low = size,
                None => break,
            }
        }
        Some(best)
    }

    fn maximum(&mut self, sizes: &mut Sizes) -> Option<Lead> {
        if sizes.is_fixed() || self.baseline()?.peak < sizes.max {
            return None;
        }
        let ample = sizes.ample.max(2 * sizes.max);
        let unbounded = self.attempt(&sizes.maximum(ample))?;
        sizes.is_max_felt = unbounded.gain >= FELT;
        if !unbounded.helps() {
            return None;
        }
        let tried = match self.least(sizes.max, ample, |size| sizes.maximum(size)) {
            Some((_, tried)) => tried,
            None => self.attempt(&sizes.maximum(unbounded.peak.min(ample))).filter(Tried::helps).unwrap_or(unbounded),
        };
        Some(Lead::new(Cause::PoolMaximum, sizes.too_low(), tried))
    }

    fn surplus(&mut self, sizes: &Sizes) -> Option<Lead> {
        let fitting = (f64::from(sizes.min) * self.check.limit / self.baseline()?.cost?) as u32;
        let smaller = [fitting, fitting / 2].map(|size| size.max(1)).into_iter().filter(|&size| size < sizes.min);
        let tried: Vec<Tried> = smaller.filter_map(|size| self.attempt(&sizes.standing(size))).collect();
        let tried = tried.iter().find(|tried| tried.passes()).or(tried.iter().find(|tried| tried.helps()))?;
        Some(Lead::new(Cause::Surplus, "The pool keeps more workers than that cost allows.".to_owned(), tried.clone()))
    }

    /// From all faults to one kind, and then to one fault, as long as leaving out no more than that passes.
    fn narrow(&mut self, faultless: Tried) -> Lead {
        if !faultless.passes() {
            return Lead::new(Cause::Fault, "The faults make it worse.".to_owned(), faultless);
        }
        let (kinds, mut suspected) = (self.kinds(Faults::All), Faults::All);
        let mut lead = Lead::new(Cause::Fault, "The faults cause it.".to_owned(), faultless);
        for &kind in &kinds {
            let what = format!("the {kind} faults");
            let alone = if kinds.len() == 1 {
                Some(lead.tried[0].clone())
            } else {
                self.attempt(&Change::without(Faults::OfKind(kind), &what))
            };
            if let Some(tried) = alone.filter(Tried::passes) {
                (lead, suspected) =
                    (Lead::new(Cause::Fault, format!("The {kind} faults cause it."), tried), Faults::OfKind(kind));
                break;
            }
        }
        let (from, to) = (self.trouble.time.start, self.trouble.time.end);
        let mut steps: Vec<Step> =
            self.reruns.steps.iter().filter(|step| suspected.include(step) && step.at <= to).copied().collect();
        steps.shared_sort_by_key(|step| ((step.at - from).0.abs(), Reverse(step.at)));
        for step in steps.into_iter().take(MOST_SINGLED_OUT) {
            if let Some(tried) = self.attempt(&Change::without(Faults::One(step), "that fault")).filter(Tried::passes) {
                return Lead::new(
                    Cause::Fault,
                    format!("The {} at {} causes it.", step.action.kind(), Span::from_seconds(step.at.seconds())),
                    tried,
                );
            }
        }
        lead
    }

    /// For causes of which none is enough alone: changes all at once, and then takes back whatever it can.
    fn combine(&mut self, mut parts: Vec<Suspect>, sizes: Option<&Sizes>, leads: &mut Vec<Lead>) -> Option<()> {
        let of_size = |sizes: &Sizes, size: u32| {
            let (cause, headline) = sizes.cause_of_needing(size, false);
            Suspect { cause, headline, change: sizes.standing(size) }
        };
        let together = |parts: &[Suspect]| Change::together(parts.iter().map(|part| &part.change));
        parts.extend(sizes.map(|sizes| of_size(sizes, sizes.ample)));
        let mut best = (parts.len() > 1).then(|| self.attempt(&together(&parts))).flatten().filter(Tried::passes)?;
        let mut place = 0;
        while place < parts.len() {
            let fewer = [&parts[..place], &parts[place + 1..]].concat();
            match self.attempt(&together(&fewer)).filter(Tried::passes) {
                Some(tried) => (parts, best) = (fewer, tried),
                None => place += 1,
            }
        }
        if let Some(sizes) =
            sizes.filter(|sizes| parts.last().is_some_and(|last| last.change == sizes.standing(sizes.ample)))
        {
            parts.pop();
            let with_size = |size: u32| together(&[parts.as_slice(), &[of_size(sizes, size)]].concat());
            let (size, tried) = self.least(sizes.min, sizes.ample, with_size)?;
            parts.push(of_size(sizes, size));
            best = tried;
        }
        for Suspect { cause, headline, .. } in parts {
            match leads.iter_mut().find(|lead| lead.cause == cause) {
                Some(lead) if lead.tried.iter().any(Tried::passes) => {}
                Some(lead) => lead.tried.push(best.clone()),
                None => leads.push(Lead { weight: HELPS, ..Lead::new(cause, headline, best.clone()) }),
            }
        }
        Some(())
    }
}

/// Enough standing workers mend nearly anything, so they show a cause only where nothing else explains as much.
fn add_standing(leads: &mut Vec<Lead>, sizes: &Sizes, size: u32, tried: Tried, faultless: Option<&Tried>) {
    let (cause, headline) = sizes.cause_of_needing(size, faultless.is_some());
    let cause = if faultless.is_some_and(Tried::passes) { Cause::Fault } else { cause };
    let sufficient = || leads.iter().position(|lead| lead.weight == 1.0).filter(|_| !sizes.is_fixed());
    match leads.iter().position(|lead| lead.cause == cause).or_else(sufficient).map(|place| &mut leads[place]) {
        Some(lead) if lead.cause == Cause::PoolMaximum && lead.weight == 1.0 => {}
        Some(lead) => lead.tried.push(tried),
        None if sizes.is_fixed() => leads.push(Lead::new(cause, headline, tried)),
        None => leads.push(Lead { weight: HELPS, ..Lead::new(cause, headline, tried) }),
    }
}
