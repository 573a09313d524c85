//! A workload's SUBMIT steps, packed into about six bytes each, as there may be twenty million.

use crate::engine::model::{JobId, Span, Time};

const MICROS_PER_MILLI: i64 = 1000;

/// The jobs of one SUBMIT.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Batch {
    pub at: Time,
    pub count: u32,
    pub sleep: Span,
    pub first: JobId,
}

/// Each is four numbers: its count, with whether its times are in milliseconds; its time after the batch before; its
/// sleep; and how far its ids are from following that batch's.
#[derive(Clone, Debug, PartialEq)]
pub struct Packed {
    bytes: Vec<u8>,
    last: Batch,
}

#[derive(Clone)]
pub struct Batches<'a> {
    bytes: std::slice::Iter<'a, u8>,
    last: Batch,
}

impl Batch {
    pub const EMPTY: Self = Self { at: Time::ZERO, count: 0, sleep: Span::ZERO, first: JobId(0) };

    /// The id after its last.
    pub fn end(&self) -> u64 {
        self.first.0.wrapping_add(self.count.into())
    }
}

impl Default for Packed {
    fn default() -> Self {
        Self { bytes: Vec::new(), last: Batch::EMPTY }
    }
}

impl Packed {
    #[inline(always)]
    pub fn push(&mut self, batch: Batch) {
        let (gap, sleep) = (batch.at.0.wrapping_sub(self.last.at.0), batch.sleep.0);
        let in_millis = gap % MICROS_PER_MILLI == 0 && sleep % MICROS_PER_MILLI == 0;
        let leap = batch.first.0.wrapping_sub(self.last.end()) as i64;
        self.put(u64::from(batch.count) << 1 | u64::from(in_millis));
        for micros in [gap, sleep] {
            self.put(if in_millis { micros / MICROS_PER_MILLI } else { micros } as u64);
        }
        // With its sign in the lowest bit, a short leap back is a small number too.
        self.put((leap << 1 ^ leap >> 63) as u64);
        self.last = batch;
    }

    /// Seven bits to a byte, whose eighth says that more follow.
    #[inline(always)]
    fn put(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    pub fn iter(&self) -> Batches<'_> {
        Batches { bytes: self.bytes.iter(), last: Batch::EMPTY }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
    }
}

impl Batches<'_> {
    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = *self.bytes.next()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
    }
}

impl Iterator for Batches<'_> {
    type Item = Batch;

    #[inline(always)]
    fn next(&mut self) -> Option<Batch> {
        let [head, gap, sleep, leap] = [self.number()?, self.number()?, self.number()?, self.number()?];
        let unit = if head & 1 == 1 { MICROS_PER_MILLI } else { 1 };
        self.last = Batch {
            at: Time(self.last.at.0.wrapping_add(gap as i64 * unit)),
            count: (head >> 1) as u32,
            sleep: Span(sleep as i64 * unit),
            first: JobId(self.last.end().wrapping_add(leap >> 1 ^ (leap & 1).wrapping_neg())),
        };
        Some(self.last)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn batch() -> impl Strategy<Value = Batch> {
        let micros = || prop_oneof![any::<i64>(), (-999..99_999_i64).prop_map(|millis| millis * 1000)];
        let batch = |(at, count, sleep, first)| Batch { at: Time(at), count, sleep: Span(sleep), first: JobId(first) };
        (micros(), any::<u32>(), micros(), prop_oneof![any::<u64>(), 0..999_u64]).prop_map(batch)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_batches_come_back_as_they_went_in(batches in prop::collection::vec(batch(), 0..9)) {
            let mut packed = Packed::default();
            batches.iter().for_each(|&batch| packed.push(batch));
            prop_assert_eq!(Vec::from_iter(packed.iter()), batches);
        }
    }
}
