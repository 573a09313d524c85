//! The nodes that bookings leave free, from now on.

use std::ops::Range;

use crate::engine::model::{Span, Time};

pub struct Profile {
    nodes: u32,
    /// Each count holds until the next step. The first step is now, neighbours differ, and the last is `nodes`.
    steps: Vec<(Time, u32)>,
}

impl Profile {
    pub fn new(nodes: u32) -> Self {
        Self { nodes, steps: vec![(Time::ZERO, nodes)] }
    }

    pub fn advance(&mut self, now: Time) {
        self.steps.drain(..self.step_at(now));
        self.steps[0].0 = now;
    }

    fn step_at(&self, time: Time) -> usize {
        self.steps.partition_point(|&(at, _)| at <= time).saturating_sub(1)
    }

    /// From the first booked instant to the last; empty without bookings.
    pub fn booked(&self) -> Range<Time> {
        let end = self.steps[self.steps.len() - 1].0;
        self.steps.iter().find(|&&(_, free)| free < self.nodes).map_or(end, |&(at, _)| at)..end
    }

    pub fn book(&mut self, time: Range<Time>, width: u32) {
        self.change(time, |free| free - width);
    }

    pub fn cancel(&mut self, time: Range<Time>, width: u32) {
        self.change(time, |free| free + width);
    }

    fn change(&mut self, time: Range<Time>, change: impl Fn(u32) -> u32) {
        if time.is_empty() {
            return;
        }
        let (first, last) = (self.cut_at(time.start), self.cut_at(time.end));
        for (_, free) in &mut self.steps[first..last] {
            *free = change(*free);
        }
        for edge in [last, first] {
            if edge > 0 && self.steps[edge - 1].1 == self.steps[edge].1 {
                self.steps.remove(edge);
            }
        }
    }

    fn cut_at(&mut self, time: Time) -> usize {
        let index = self.step_at(time);
        if self.steps[index].0 == time {
            return index;
        }
        self.steps.insert(index + 1, (time, self.steps[index].1));
        index + 1
    }

    /// The maximal stretches of `window` with at least `width` nodes free, in order.
    pub fn holes(&self, window: Range<Time>, width: u32) -> impl Iterator<Item = Range<Time>> {
        let mut steps = self.steps[self.step_at(window.start)..].iter().take_while(move |&&(at, _)| at < window.end);
        std::iter::from_fn(move || {
            let &(start, _) = steps.find(|&&(_, free)| free >= width)?;
            let end = steps.find(|&&(_, free)| free < width).map_or(window.end, |&(at, _)| at);
            Some(start.max(window.start)..end)
        })
    }

    /// The start of the first hole in `window` that lasts for `length`.
    pub fn fit(&self, window: Range<Time>, width: u32, length: Span) -> Option<Time> {
        self.holes(window, width).find(|hole| hole.start + length <= hole.end).map(|hole| hole.start)
    }

    /// The earliest start that disturbs no booking.
    pub fn earliest(&self, width: u32, length: Span) -> Time {
        self.fit(self.steps[0].0..Time::NEVER, width, length).unwrap_or(Time::NEVER)
    }

    /// The earliest of equals.
    pub fn longest_hole(&self, window: Range<Time>, width: u32) -> Option<Range<Time>> {
        self.holes(window, width).min_by_key(|hole| hole.start - hole.end)
    }
}
