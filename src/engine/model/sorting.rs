//! The standard sort is compiled anew for each call, which came to a tenth of a release build. These share one copy.

use std::cmp::Ordering;

/// Stable sorts that are a few times slower than the standard ones, so not for inner loops or a million jobs.
pub trait SharedSort<T> {
    fn shared_sort_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn shared_sort_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.shared_sort_by(|a, b| key(a).cmp(&key(b)));
    }

    fn shared_sort(&mut self)
    where
        T: Ord,
    {
        self.shared_sort_by(T::cmp);
    }
}

impl<T> SharedSort<T> for [T] {
    fn shared_sort_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        for (a, b) in swaps(self.len(), &|a, b| compare(&self[a], &self[b])) {
            self.swap(a, b);
        }
    }
}

/// The swaps that put so many items in order, given how the items at two places compare.
#[inline(never)]
fn swaps(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut sources: Vec<usize> = (0..length).collect();
    sources.sort_by(|&a, &b| compare(a, b));
    let mut swaps = Vec::new();
    for first in 0..length {
        let mut place = first;
        loop {
            let source = std::mem::replace(&mut sources[place], place);
            if source == first || source == place {
                break;
            }
            swaps.push((place, source));
            place = source;
        }
    }
    swaps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::model::random::Draw;

    #[test]
    fn gives_the_order_of_the_standard_stable_sort() {
        for length in 0..200 {
            let mut items: Vec<_> =
                (0..length).map(|n| ((Draw::new(length, "").of(n).share() * 9.0) as u8, n)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            items.shared_sort_by_key(|item| item.0);
            assert_eq!(items, expected);
        }
    }
}
