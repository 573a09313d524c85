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
        let first = self.step_at(time.start);
        let last = first + self.steps[first + 1..].iter().take_while(|&&(at, _)| at < time.end).count();
        let (before, after) = (self.steps[first], self.steps[last].1);
        self.steps[first..=last].iter_mut().for_each(|(_, free)| *free = change(*free));
        let (opening, closing) = (self.steps[first].1, self.steps[last].1);
        let next = self.steps.get(last + 1).filter(|&&(at, _)| at == time.end).map(|&(_, free)| free);
        let joins_previous = before.0 == time.start && first > 0 && self.steps[first - 1].1 == opening;
        // Most changes only move an edge, for which the later steps need not shift.
        if joins_previous && next.is_none() {
            self.steps.copy_within(first + 1..=last, first);
            self.steps[last] = (time.end, after);
            return;
        } else if before.0 < time.start && next == Some(closing) {
            self.steps.copy_within(first..=last, first + 1);
            (self.steps[first], self.steps[first + 1].0) = (before, time.start);
            return;
        }
        match next {
            None => self.steps.insert(last + 1, (time.end, after)),
            Some(free) if free == closing => _ = self.steps.remove(last + 1),
            Some(_) => {}
        }
        if joins_previous {
            self.steps.remove(first);
        } else if before.0 < time.start {
            self.steps[first].0 = time.start;
            self.steps.insert(first, before);
        }
    }

    /// The steps that `time` meets. It is not empty.
    pub fn stretch(&self, time: Range<Time>) -> Stretch<'_> {
        let first = self.step_at(time.start);
        let count = self.steps[first..].iter().take_while(|&&(at, _)| at < time.end).count();
        Stretch { steps: &self.steps, met: first..first + count }
    }

    /// From when on `width` nodes are free without a break until `end`.
    pub fn free_since(&self, end: Time, width: u32) -> Time {
        let before = self.steps[..self.steps.partition_point(|&(at, _)| at < end)].iter().rev();
        before.take_while(|&&(_, free)| free >= width).last().map_or(end, |&(at, _)| at)
    }

    /// Where bookings of one size would go if each in turn moved as early as it could. `starts` are in order, and the
    /// first would go to `from`. One sweep does it: jobs start wherever there is room, and the last to have started
    /// are taken back where it runs out.
    pub fn repack(&self, from: Time, starts: &[Time], width: u32, length: Span, packed: &mut Vec<Time>) {
        let (mut at, mut step) = (from, self.step_at(from));
        let (mut begun, mut over, mut packed_over) = (0, 0, 0);
        let pass = |times: &[Time], count: &mut usize, offset: Span, at: Time| {
            while times.get(*count).is_some_and(|time| time.0 + offset.0 <= at.0) {
                *count += 1;
            }
            times.get(*count).map_or(Time::NEVER, |time| *time + offset)
        };
        packed.clear();
        loop {
            let next_old = pass(starts, &mut begun, Span::ZERO, at).min(pass(starts, &mut over, length, at));
            pass(packed, &mut packed_over, length, at);
            let room = (self.steps[step].1 / width) as usize + begun - over;
            packed.resize((packed_over + room).min(starts.len()), at);
            if begun == starts.len() {
                return;
            }
            let next_step = self.steps.get(step + 1).map_or(Time::NEVER, |&(at, _)| at);
            at = next_old.min(next_step).min(pass(packed, &mut packed_over, length, at));
            step += usize::from(at == next_step);
        }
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

/// Some neighbouring steps of a profile.
pub struct Stretch<'a> {
    steps: &'a [(Time, u32)],
    met: Range<usize>,
}

impl Stretch<'_> {
    /// The fewest and the most nodes that are free in it.
    pub fn levels(&self) -> (u32, u32) {
        self.steps[self.met.clone()]
            .iter()
            .fold((u32::MAX, 0), |(least, most), &(_, free)| (least.min(free), most.max(free)))
    }

    /// Its time, with what adjoins it while `width` nodes stay free.
    pub fn widened(&self, width: u32) -> Range<Time> {
        let has_room = |step: &&(Time, u32)| step.1 >= width;
        let first = self.met.start - self.steps[..self.met.start].iter().rev().take_while(has_room).count();
        let last = self.met.end + self.steps[self.met.end..].iter().take_while(has_room).count();
        self.steps[first].0..self.steps.get(last).map_or(Time::NEVER, |&(at, _)| at)
    }
}
