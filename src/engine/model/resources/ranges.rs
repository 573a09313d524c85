//! Sets of whole numbers, such as ports, as inclusive ranges.

use std::fmt;
use std::rc::Rc;

/// Ascending, and no two overlap or touch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranges(Rc<[(u64, u64)]>);

impl Ranges {
    pub fn new(mut ranges: Vec<(u64, u64)>) -> Self {
        ranges.sort_unstable();
        ranges.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1.saturating_add(1);
            if touches {
                earlier.1 = earlier.1.max(later.1);
            }
            touches
        });
        Self(ranges.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, other: &Self) -> bool {
        let mut own = self.0.iter().peekable();
        Rc::ptr_eq(&self.0, &other.0)
            || other.0.iter().all(|&(low, high)| {
                while own.next_if(|range| range.1 < low).is_some() {}
                own.peek().is_some_and(|range| range.0 <= low && high <= range.1)
            })
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self::new([&self.0[..], &other.0].concat())
    }

    pub fn minus(&self, other: &Self) -> Self {
        let mut left = Vec::new();
        for &(low, high) in self.0.iter() {
            let cuts = &other.0[other.0.partition_point(|cut| cut.1 < low)..];
            let mut start = Some(low);
            for cut in cuts.iter().take_while(|cut| cut.0 <= high) {
                left.extend(start.filter(|&start| start < cut.0).map(|start| (start, cut.0 - 1)));
                start = cut.1.checked_add(1);
            }
            left.extend(start.filter(|&start| start <= high).map(|start| (start, high)));
        }
        Self(left.into())
    }
}

impl fmt::Display for Ranges {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges: Vec<String> = self.0.iter().map(|(low, high)| format!("{low}-{high}")).collect();
        write!(out, "[{}]", ranges.join(","))
    }
}
