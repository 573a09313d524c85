//! Backfill's plan: the whole nodes that are booked for pending jobs, over time. Running jobs are not in it.

use std::ops::Range;

use super::need::Placement;
use super::node_set::NodeSet;
use crate::engine::model::Time;

pub struct Bookings {
    /// Each slot lasts until the next, and the last until `end`.
    starts: Vec<Time>,
    end: Time,
    /// For each slot, the words of the set of nodes that are not booked in it.
    unbooked: Vec<u64>,
    words: usize,
    /// When each node's first booking starts.
    pub first: Vec<Time>,
    /// How many slots Slurm's table would have used, which bounds a pass.
    pub records: usize,
}

impl Bookings {
    pub fn new(time: Range<Time>, up: &NodeSet) -> Self {
        let (unbooked, words) = (up.0.clone(), up.0.len());
        Self {
            starts: vec![time.start],
            end: time.end,
            unbooked,
            words,
            first: vec![Time::NEVER; words * 64],
            records: 1,
        }
    }

    fn slot(&self, index: usize) -> &[u64] {
        &self.unbooked[index * self.words..][..self.words]
    }

    fn slot_at(&self, time: Time) -> usize {
        self.starts.partition_point(|start| *start <= time).saturating_sub(1)
    }

    /// Makes `free` those of `eligible` that have no booking from `start` to `end`. Answers when a try would next
    /// find another node.
    pub fn free_during(&self, eligible: &NodeSet, start: Time, end: Time, free: &mut NodeSet) -> Option<Time> {
        free.0.clone_from(&eligible.0);
        let mut later = None;
        for index in self.slot_at(start)..self.starts.len() {
            let slot = self.slot(index);
            if later.is_none() && index + 1 < self.starts.len() {
                let next = self.slot(index + 1);
                let gains = |word: usize| next[word] & eligible.0[word] & !(free.0[word] & slot[word]) != 0;
                later = (0..self.words).any(gains).then(|| self.starts[index + 1]);
            }
            if self.starts[index] > end || (later.is_some() && free.is_empty()) {
                break;
            }
            free.0.iter_mut().zip(slot).for_each(|(free, unbooked)| *free &= unbooked);
        }
        later
    }

    pub fn overlaps(&self, time: &Range<Time>, placement: &Placement) -> bool {
        let slots = (self.slot_at(time.start)..self.starts.len()).take_while(|&index| self.starts[index] < time.end);
        let is_booked = |index: usize, node: usize| self.slot(index)[node / 64] >> (node % 64) & 1 == 0;
        time.start < self.end
            && slots.into_iter().any(|index| placement.iter().any(|&(node, _)| is_booked(index, node)))
    }

    /// Answers the slot that starts then.
    fn cut_at(&mut self, time: Time) -> usize {
        let index = self.slot_at(time);
        if time >= self.end || self.starts[index] >= time {
            return if time >= self.end { self.starts.len() } else { index };
        }
        self.starts.insert(index + 1, time);
        let (from, length) = (index * self.words, self.unbooked.len());
        self.unbooked.resize(length + self.words, 0);
        self.unbooked.copy_within(from..length, from + self.words);
        self.records += 1;
        index + 1
    }

    pub fn book(&mut self, time: Range<Time>, placement: &Placement) {
        let slots = self.cut_at(time.start)..self.cut_at(time.end);
        for &(node, _) in placement.iter().filter(|_| !slots.is_empty()) {
            self.first[node] = self.first[node].min(time.start);
            slots.clone().for_each(|index| self.unbooked[index * self.words + node / 64] &= !(1 << (node % 64)));
        }
    }
}
