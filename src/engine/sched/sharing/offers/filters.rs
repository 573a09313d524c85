//! The decline filters on one agent.
//!
//! The answer to "who has refused this?" is kept, and brought up to date as filters arrive. It is worked out again only
//! when the candidate grows or a filter goes, and then costs one comparison for each distinct refusal.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{FrameworkId, Frameworks};
use crate::engine::model::Time;
use crate::engine::model::resources::Resources;

#[derive(Default)]
pub struct Filters {
    /// One that nobody holds any longer is a free slot.
    refusals: Vec<Refusal>,
    /// One for each filter.
    expiries: BinaryHeap<Reverse<Expiry>>,
    /// No filter ends before this. Kept here so that a cycle need not read the heap.
    next_expiry: Time,
    answer: Option<Answer>,
}

struct Refusal {
    resources: Resources,
    by: Frameworks,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Expiry {
    at: Time,
    refusal: u32,
    framework: FrameworkId,
}

struct Answer {
    candidate: Resources,
    blocked: Frameworks,
    /// The refusals that do not contain the candidate, but may contain a smaller one.
    too_small: Vec<usize>,
}

impl Filters {
    pub fn count(&self) -> usize {
        self.expiries.len()
    }

    pub fn add(&mut self, framework: FrameworkId, resources: &Resources, expires: Time) {
        let joinable = |refusal: &Refusal| {
            refusal.by.is_empty() || (refusal.resources == *resources && !refusal.by.contains(framework))
        };
        let index = self.refusals.iter().position(joinable).unwrap_or_else(|| {
            self.refusals.push(Refusal { resources: Resources::default(), by: Frameworks::default() });
            self.refusals.len() - 1
        });
        let refusal = &mut self.refusals[index];
        let is_new = refusal.by.is_empty();
        if is_new {
            refusal.resources = resources.clone();
        }
        refusal.by.insert(framework);
        self.expiries.push(Reverse(Expiry { at: expires, refusal: index as u32, framework }));
        self.next_expiry = self.next_expiry.min(expires);
        match &mut self.answer {
            Some(answer) if resources.contains(&answer.candidate) => answer.blocked.insert(framework),
            Some(answer) if is_new => answer.too_small.push(index),
            _ => {}
        }
    }

    pub fn expire(&mut self, now: Time) {
        if now < self.next_expiry {
            return;
        }
        while let Some(&Reverse(Expiry { at, refusal, framework })) = self.expiries.peek()
            && at <= now
        {
            self.expiries.pop();
            self.refusals[refusal as usize].by.remove(framework);
            self.answer = None;
        }
        self.next_expiry = self.expiries.peek().map_or(Time::NEVER, |Reverse(first)| first.at);
    }

    pub fn clear(&mut self, framework: FrameworkId) {
        let removed = self.refusals.iter_mut().map(|refusal| usize::from(refusal.by.remove(framework))).sum::<usize>();
        if removed > 0 {
            self.expiries.retain(|Reverse(expiry)| expiry.framework != framework);
            self.answer = None;
        }
    }

    /// The frameworks that have refused `candidate`, or more.
    pub fn blocked(&mut self, candidate: &Resources) -> &Frameworks {
        let refusals = &self.refusals;
        self.answer.take_if(|answer| !answer.candidate.contains(candidate));
        let up_to_date = self.answer.as_ref().is_some_and(|answer| candidate.contains(&answer.candidate));
        let Answer { candidate: asked, blocked, too_small } = self.answer.get_or_insert_with(|| Answer {
            candidate: Resources::default(),
            blocked: Frameworks::default(),
            too_small: (0..refusals.len()).filter(|&index| !refusals[index].by.is_empty()).collect(),
        });
        *asked = candidate.clone();
        if !up_to_date {
            for index in too_small.extract_if(.., |&mut index| refusals[index].resources.contains(candidate)) {
                blocked.add_all(&refusals[index].by);
            }
        }
        blocked
    }
}
