//! A sorted bag for the ends of running attempts.
//!
//! For the few dozen attempts that usually run, a sorted array that is searched from its soonest end is faster than a
//! heap, a B-tree or a binary search. Blocks bound the cost of a change on a large machine.

/// Small in unit tests, so that they reach the second block.
const BLOCK: usize = if cfg!(test) { 3 } else { 128 };

pub struct Agenda<T> {
    /// All the items from the greatest to the least, cut into blocks that are never empty.
    blocks: Vec<Vec<T>>,
}

impl<T: Ord> Agenda<T> {
    pub fn new() -> Self {
        Self { blocks: Vec::new() }
    }

    pub fn first(&self) -> Option<&T> {
        self.blocks.last()?.last()
    }

    pub fn pop_first(&mut self) -> Option<T> {
        let item = self.blocks.last_mut()?.pop();
        self.blocks.pop_if(|block| block.is_empty());
        item
    }

    #[inline]
    fn block_for(&self, item: &T) -> usize {
        self.blocks[1..].partition_point(|block| block[0] >= *item)
    }

    pub fn insert(&mut self, item: T) {
        if self.blocks.is_empty() {
            return self.blocks.push(vec![item]);
        }
        let index = self.block_for(&item);
        let block = &mut self.blocks[index];
        block.insert(block.iter().rposition(|other| *other >= item).map_or(0, |place| place + 1), item);
        if block.len() > BLOCK {
            let lesser = block.split_off(BLOCK / 2);
            self.blocks.insert(index + 1, lesser);
        }
    }

    pub fn remove(&mut self, item: &T) {
        let index = self.block_for(item);
        let block = &mut self.blocks[index];
        // Each item that the search passes moves up one place.
        let mut carried = block.pop().expect("no block is empty");
        let mut greater = block.iter_mut().rev();
        while carried != *item {
            std::mem::swap(&mut carried, greater.next().expect("the bag holds the item"));
        }
        if block.is_empty() {
            self.blocks.remove(index);
        }
    }

    /// Cuts the bag where `is_late` starts to hold. Gives the early and the late items, each from the cut outwards.
    pub fn around(&self, is_late: impl Fn(&T) -> bool) -> (impl Iterator<Item = &T>, impl Iterator<Item = &T>) {
        let (late, rest) =
            self.blocks.split_at(self.blocks.partition_point(|block| block.last().is_some_and(&is_late)));
        let (mixed, early) = rest.split_first().map_or((&[][..], rest), |(mixed, early)| (&mixed[..], early));
        let (just_late, just_early) = mixed.split_at(mixed.partition_point(is_late));
        (just_early.iter().chain(early.iter().flatten()), late.iter().flatten().chain(just_late).rev())
    }
}
