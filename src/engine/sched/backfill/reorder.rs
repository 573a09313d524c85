//! Holds first attempts back until they can go on record in the order in which their jobs arrived. Analysis sorts
//! attempts by job, which costs next to nothing if they come that way.

use std::collections::VecDeque;

/// A job that this many have overtaken is no longer waited for.
const WINDOW: usize = if cfg!(test) { 8 } else { 1 << 14 };

pub struct Reorder<T> {
    /// The ticket of the first slot.
    first: u64,
    slots: VecDeque<Option<T>>,
}

impl<T> Reorder<T> {
    pub fn new() -> Self {
        Self { first: 0, slots: VecDeque::new() }
    }

    pub fn ticket(&mut self) -> u64 {
        self.slots.push_back(None);
        self.first + self.slots.len() as u64 - 1
    }

    /// Passes on every item that is due. Once each ticket has been handed in, none is left.
    pub fn hand_in(&mut self, ticket: u64, item: T, mut pass_on: impl FnMut(T)) {
        match ticket.checked_sub(self.first) {
            Some(place) => self.slots[place as usize] = Some(item),
            None => pass_on(item),
        }
        while self.slots.len() > WINDOW || self.slots.front().is_some_and(Option::is_some) {
            self.first += 1;
            if let Some(Some(item)) = self.slots.pop_front() {
                pass_on(item);
            }
        }
    }
}
