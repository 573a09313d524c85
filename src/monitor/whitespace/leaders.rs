//! The worst of a stream of jobs, kept without holding the rest.

use std::cmp::Reverse;

use crate::engine::model::Span;

/// Waste, or where that is unknown, less than any waste and then the allocation.
type Score = (Option<Span>, Option<Span>);

/// The `top` items with the highest scores. Of equal ones, the first offered wins.
pub struct Leaders<T> {
    top: usize,
    pub offered: usize,
    /// No item with a score at or below this can make the list.
    floor: Option<Score>,
    items: Vec<(Reverse<Score>, usize, T)>,
}

impl<T> Leaders<T> {
    pub fn new(top: usize) -> Self {
        Self { top, offered: 0, floor: None, items: Vec::new() }
    }

    pub fn offer(&mut self, score: Score, item: impl FnOnce() -> T) {
        self.offered += 1;
        if self.floor.is_some_and(|floor| score <= floor) {
            return;
        }
        self.items.push((Reverse(score), self.offered, item()));
        if self.items.len() > self.top.saturating_mul(2) {
            self.settle();
            self.floor = self.items.last().map(|(Reverse(score), ..)| *score);
        }
    }

    fn settle(&mut self) {
        self.items.sort_unstable_by_key(|(score, order, _)| (*score, *order));
        self.items.truncate(self.top);
    }

    pub fn finish(mut self) -> Vec<T> {
        self.settle();
        self.items.into_iter().map(|(.., item)| item).collect()
    }
}
