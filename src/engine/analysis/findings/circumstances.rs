//! What faults and the scaler did while things went wrong, a sentence each. None of it need be the cause.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::engine::analysis::history::History;
use crate::engine::model::scaling::Limit;
use crate::engine::model::wording::{counted, moment, percent};
use crate::engine::model::{Span, Time};

const MOST_FAULTS: usize = 4;
/// A queue takes a while to build up after a fault.
const LEAD: Span = Span::secs(300);
/// A limit that held for a smaller share of the time is not worth a sentence.
const LEAST_SHARE: f64 = 0.1;

fn share(part: &Range<Time>, whole: &Range<Time>) -> f64 {
    let common = part.end.min(whole.end) - part.start.max(whole.start);
    if common > Span::ZERO { common.seconds() / (whole.end - whole.start).seconds() } else { 0.0 }
}

pub(super) fn faults(history: &History, time: &Range<Time>) -> Option<String> {
    let near =
        history.faults.iter().filter(|fault| fault.time.start <= time.end && fault.time.end + LEAD >= time.start);
    let faults: BTreeSet<(Time, &str)> = near.map(|fault| (fault.planned, fault.kind.into())).collect();
    let named = faults.iter().take(MOST_FAULTS).map(|&(at, kind)| format!("{kind} at {}", moment(at)));
    let more = faults.len().checked_sub(MOST_FAULTS + 1).map(|more| format!("and {} more", more + 1));
    let list = named.chain(more).collect::<Vec<_>>().join(", ");
    (!faults.is_empty()).then(|| format!("Faults then or just before: {list}."))
}

fn is_cap(limit: Limit) -> bool {
    matches!(limit, Limit::Maximum | Limit::MaxNodes)
}

/// With the share of the time that the pool spent there. A scaler need not ask for more at each of its ticks.
pub(super) fn maximum(history: &History, time: &Range<Time>) -> Option<(f64, String)> {
    let capped = || history.held_back().filter(|(held, limit, _)| is_cap(*limit) && share(held, time) > 0.0);
    let (cap, wanted) = (capped().map(|held| held.2.size()).max()?, capped().map(|held| held.2.wanted).max()?);
    let full = history.decided_times().filter(|(_, decided)| decided.size() >= cap);
    let spent: f64 = full.map(|(during, _)| share(&during, time)).sum();
    let (cap, part) = (counted(cap.into(), "worker"), percent(spent));
    let text = format!(
        "The pool sat at its maximum of {cap} for {part} of that time, and the scaler asked for up to {wanted}."
    );
    (spent >= LEAST_SHARE).then_some((spent, text))
}

/// The limit that held the pool for longest, other than its maximum.
pub(super) fn brake(history: &History, time: &Range<Time>) -> Option<String> {
    let mut shares: BTreeMap<Limit, f64> = BTreeMap::new();
    for (held, limit, _) in history.held_back().filter(|&(_, limit, _)| !is_cap(limit)) {
        *shares.entry(limit).or_default() += share(&held, time);
    }
    let (limit, spent) = shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|most| most.1 >= LEAST_SHARE)?;
    Some(format!(
        "For {} of that time the scaler wanted more workers, and was held by {}.",
        percent(spent),
        limit.words()
    ))
}
