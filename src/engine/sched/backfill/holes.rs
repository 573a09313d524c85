//! Where the profile may have holes for each width, so that moving a job does not mean reading all that lies before it.

use std::ops::Range;

use super::profile::Profile;
use crate::engine::model::{Span, Time};

struct Width {
    width: u32,
    /// The shortest request of this width. Shorter holes are of no use.
    shortest: Span,
    /// In order and apart. Each hole of use lies within one, and a search narrows those that it reads.
    ranges: Vec<Range<Time>>,
}

/// It holds while the profile changes only by bookings, and by cancellations that `freed` is told of.
#[derive(Default)]
pub struct Holes {
    /// In order.
    widths: Vec<Width>,
    found: Vec<Range<Time>>,
}

impl Holes {
    /// Forgets all. `jobs` are the widths and requests that will be asked for.
    pub fn reset(&mut self, now: Time, jobs: impl Iterator<Item = (u32, Span)>) {
        self.widths.iter_mut().for_each(|own| own.shortest = Span(i64::MAX));
        let mut place = 0;
        for (width, request) in jobs {
            if self.widths.get(place).is_none_or(|own| own.width != width) {
                place = self.widths.binary_search_by_key(&width, |own| own.width).unwrap_or_else(|place| {
                    self.widths.insert(place, Width { width, shortest: request, ranges: Vec::new() });
                    place
                });
            }
            self.widths[place].shortest = self.widths[place].shortest.min(request);
        }
        self.widths.retain(|own| own.shortest < Span(i64::MAX));
        for own in &mut self.widths {
            own.ranges.clear();
            own.ranges.push(now..Time::NEVER);
        }
    }

    /// The start of the first hole that lasts for `length` before `end`.
    pub fn fit(&mut self, profile: &Profile, width: u32, length: Span, end: Time) -> Option<Time> {
        let place = self.widths.partition_point(|own| own.width < width);
        let (Width { shortest, ranges, .. }, mut next) = (&mut self.widths[place], 0);
        loop {
            let could_do = |range: &Range<Time>| range.end.0 - range.start.0 >= length.0 || range.start >= end;
            next += ranges[next..].iter().position(could_do)?;
            let range = ranges[next].clone();
            let window = range.start..range.end.min(end);
            if window.start + length > window.end {
                return None;
            }
            let (mut rest, mut start) = (window.end, None);
            self.found.clear();
            for hole in profile.holes(window.clone(), width) {
                start = (hole.start + length <= hole.end).then_some(hole.start);
                if start.is_some() || hole.end == window.end {
                    rest = hole.start;
                    break;
                }
                self.found.extend((hole.start + *shortest <= hole.end).then_some(hole));
            }
            self.found.extend((rest + *shortest <= range.end).then_some(rest..range.end));
            ranges.splice(next..=next, self.found.iter().cloned());
            if start.is_some() || window.end == end {
                return start;
            }
            next += self.found.len();
        }
    }

    /// The profile has just been given `width` nodes back for this time.
    pub fn freed(&mut self, profile: &Profile, time: Range<Time>, width: u32) {
        let stretch = profile.stretch(time);
        let (least, most) = stretch.levels();
        let first = self.widths.partition_point(|own| own.width + width <= least);
        for own in self.widths[first..].iter_mut().take_while(|own| own.width <= most) {
            let grown = stretch.widened(own.width);
            if grown.start + own.shortest > grown.end {
                continue;
            }
            let from = own.ranges.partition_point(|range| range.end < grown.start);
            let to = from + own.ranges[from..].iter().take_while(|range| range.start <= grown.end).count();
            let all = own.ranges[from..to].iter().fold(grown, |all, it| all.start.min(it.start)..all.end.max(it.end));
            own.ranges.splice(from..to, [all]);
        }
    }
}
