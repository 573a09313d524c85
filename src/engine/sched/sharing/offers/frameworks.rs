//! Sets of frameworks, a bit for each.

/// Counted from 0 in the order of addition, and never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FrameworkId(pub u32);

impl FrameworkId {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    fn word_and_bit(self) -> (usize, u64) {
        (self.index() / 64, 1 << (self.0 % 64))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Frameworks(Vec<u64>);

impl Frameworks {
    pub fn insert(&mut self, framework: FrameworkId) {
        let (word, bit) = framework.word_and_bit();
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= bit;
    }

    /// Whether it was in the set.
    pub fn remove(&mut self, framework: FrameworkId) -> bool {
        let (word, bit) = framework.word_and_bit();
        let present = self.contains(framework);
        if present {
            self.0[word] &= !bit;
        }
        present
    }

    pub fn contains(&self, framework: FrameworkId) -> bool {
        let (word, bit) = framework.word_and_bit();
        self.0.get(word).is_some_and(|word| word & bit != 0)
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    /// Becomes a copy of `other` without allocating.
    pub fn assign(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    pub fn remove_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= !other);
    }

    pub fn keep_only(&mut self, other: &Self) {
        self.0.truncate(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= other);
    }

    pub fn iter(&self) -> impl Iterator<Item = FrameworkId> {
        self.0.iter().zip(0..).flat_map(|(&word, index): (&u64, u32)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                let lowest = (rest != 0).then(|| FrameworkId(index * 64 + rest.trailing_zeros()));
                rest &= rest.wrapping_sub(1);
                lowest
            })
        })
    }
}
