//! A set of nodes, by their indices.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeSet(pub(super) Vec<u64>);

impl NodeSet {
    /// Sets that are used together are made for the same number of `nodes`.
    pub fn of(nodes: usize, members: impl IntoIterator<Item = usize>) -> Self {
        let mut set = Self(vec![0; nodes.div_ceil(64)]);
        members.into_iter().for_each(|node| set.set(node, true));
        set
    }

    pub fn set(&mut self, node: usize, is_member: bool) {
        let word = &mut self.0[node / 64];
        *word = *word & !(1 << (node % 64)) | u64::from(is_member) << (node % 64);
    }

    pub fn has(&self, node: usize) -> bool {
        self.0[node / 64] >> (node % 64) & 1 == 1
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(own, other)| own & other != 0)
    }

    pub fn keep(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= other);
    }

    pub fn remove(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= !other);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.and(self)
    }

    /// The members of both, in order.
    pub fn and<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = usize> + 'a {
        let (mut next, mut bits) = (0, 0_u64);
        std::iter::from_fn(move || {
            while bits == 0 {
                bits = self.0.get(next)? & other.0[next];
                next += 1;
            }
            let node = (next - 1) * 64 + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(node)
        })
    }
}
