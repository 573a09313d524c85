//! A recorded curve as arrivals: each value holds for one step.

use std::collections::BTreeMap;

use crate::engine::model::Span;
use crate::engine::model::trace::curve::Curve;
use crate::engine::model::wording::counted;

/// A sample may be early or late by this share of a step. Months differ by less.
const JITTER: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Jobs in a step.
    Counts,
    /// Jobs in a second.
    Rates,
}

/// A time from the curve's first sample, and the jobs that came in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    pub start: Span,
    pub length: Span,
    pub jobs: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RecordedLoad {
    /// In order. There is none where the curve has a gap or a missing value.
    pub stretches: Vec<Stretch>,
    pub length: Span,
    pub step: Span,
}

impl RecordedLoad {
    /// Without `step`, it is told from the samples' times.
    pub fn of(curve: &Curve, meaning: Meaning, step: Option<Span>) -> Result<Self, String> {
        if curve.period.is_some() && meaning == Meaning::Counts {
            return Err("its unit is that of a rate; read it with rates:FILE".into());
        }
        refuse_counter(curve)?;
        let times = Vec::from_iter(curve.samples.iter().map(|sample| sample.at - curve.samples[0].at));
        let step = step.map_or_else(|| step_of(&times), Ok)?;
        let length = times[times.len() - 1] + step;
        if step < Span::millis(1) || length > Span::LONGEST {
            return Err(format!("its step is {step} and its length {length}; the limits are 1ms and 100 years"));
        }
        let mut stretches = Vec::with_capacity(times.len());
        for (index, (&start, sample)) in times.iter().zip(&curve.samples).enumerate() {
            let Some(value) = sample.value else { continue };
            if value < 0.0 {
                return Err(format!("its value {start} after its start is {value}, and no load is negative"));
            }
            let to_next = times.get(index + 1).map(|next| *next - start);
            let length = to_next.filter(|gap| *gap <= step.times(1.0 + JITTER)).unwrap_or(step);
            let jobs = if meaning == Meaning::Rates { value * length.seconds() } else { value };
            stretches.push(Stretch { start, length, jobs });
        }
        if stretches.is_empty() {
            return Err("every value is missing".into());
        }
        Ok(Self { stretches, length, step })
    }

    /// Says how much of the curve has no value, if any.
    pub fn gaps(&self) -> Option<String> {
        let missing = self.length - self.stretches.iter().map(|stretch| stretch.length).sum();
        let ends = [Span::ZERO].into_iter().chain(self.stretches.iter().map(|stretch| stretch.start + stretch.length));
        let starts = self.stretches.iter().map(|stretch| stretch.start).chain([self.length]);
        let mut gaps = ends.zip(starts).filter(|(end, next)| end < next);
        let ((first, _), count) = (gaps.next()?, 1 + gaps.count() as u64);
        Some(format!(
            "values are missing for {missing} of its {}, in {}, the first at {first}; no jobs arrive there",
            self.length,
            counted(count, "gap")
        ))
    }
}

/// A counter's value is all the jobs since its process started.
fn refuse_counter(curve: &Curve) -> Result<(), String> {
    let metric = curve.name.split('{').next().unwrap_or_default();
    let values = Vec::from_iter(curve.samples.iter().filter_map(|sample| sample.value));
    let restarts = values.array_windows().filter(|[before, after]| after < before).count();
    let has_labels = metric.len() < curve.name.len();
    let is_named_so = !metric.contains('(') && (metric.ends_with("_total") || has_labels && metric.ends_with("_count"));
    if is_named_so && (has_labels && metric.ends_with("_total") || values.len() > 2 && restarts <= values.len() / 10) {
        return Err(format!(
            "`{metric}` is a counter, which only grows; query sum(rate({metric}[5m])) and use rates:FILE"
        ));
    }
    // `sum(NAME_total)` has no name. A rate is seldom whole, and a ramp that was typed grows evenly.
    let rises = Vec::from_iter(values.array_windows().map(|[before, after]| after - before).filter(|rise| *rise > 0.0));
    let only_grows = values.len() >= 30 && restarts <= values.len() / 20 && rises.len() > values.len() / 2;
    let is_uneven = || rises.iter().any(|rise| (rise - rises[0]).abs() > 1.0);
    if has_labels && metric.is_empty() && only_grows && is_uneven() && values.iter().all(|value| value.fract() == 0.0) {
        return Err("its values only grow, as a counter's do; query sum(rate(NAME[5m])) and use rates:FILE".into());
    }
    Ok(())
}

/// The shortest time between samples, if every other is a multiple of it: the others then span gaps.
fn step_of(times: &[Span]) -> Result<Span, String> {
    const FIX: &str = "say how long a value holds with --curve-step";
    let mut gaps = BTreeMap::<Span, usize>::new();
    times.array_windows().for_each(|[before, after]| *gaps.entry(*after - *before).or_default() += 1);
    let Some((&shortest, _)) = gaps.first_key_value() else {
        return Err(format!("it has one sample, and so no step; ask for a range of time, or {FIX}"));
    };
    let commonest = |longest: Span| gaps.range(..=longest).max_by_key(|(_, count)| **count).map(|(gap, n)| (*gap, *n));
    let (step, steps) = commonest(shortest.times(1.0 + 2.0 * JITTER)).unwrap_or((shortest, 1));
    let is_multiple = |gap: &Span| {
        let ratio = gap.seconds() / step.seconds();
        (ratio - ratio.round()).abs() <= JITTER.max(ratio / 50.0)
    };
    // One stray sample in an even curve would make the rest look like gaps.
    let usual = commonest(Span(i64::MAX)).filter(|(_, count)| *count > 2 * steps && 2 * count >= times.len());
    match gaps.keys().copied().find(|gap| !is_multiple(gap)).or(usual.map(|(gap, _)| gap)) {
        Some(other) => Err(format!("its samples are unevenly spaced, some {step} and some {other} apart; {FIX}")),
        None => Ok(step),
    }
}
