//! One user's jobs, indexed so that a pass need not read all those that wait.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};

use super::{Job, Load};
use crate::engine::model::Time;

/// Queue order: by priority, then oldest first, then by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub priority: i64,
    pub submitted: Time,
    pub job: usize,
}

/// Where one job of a shape cannot start, no other can.
type Shape = (Load, u32, i64);

#[derive(Default)]
pub struct Queue {
    /// Running or waiting, so a pass changes neither this nor `youngest_first`.
    pub all: VecDeque<Place>,
    pub youngest_first: VecDeque<Place>,
    /// No set is empty.
    waiting: BTreeMap<Shape, BTreeSet<Place>>,
}

impl Place {
    pub const BEFORE_ALL: Self = Self { priority: i64::MIN, submitted: Time(i64::MIN), job: 0 };
    pub const AFTER_ALL: Self = Self { priority: i64::MAX, submitted: Time::NEVER, job: usize::MAX };

    pub fn of(jobs: &[Job], job: usize) -> Self {
        Self { priority: jobs[job].priority, submitted: jobs[job].submitted, job }
    }

    fn age(self) -> (Reverse<Time>, usize) {
        (Reverse(self.submitted), self.job)
    }
}

fn shape(job: &Job) -> Shape {
    (job.task, job.tasks, job.priority)
}

impl Queue {
    pub fn enter(&mut self, place: Place) {
        self.all.insert(self.all.partition_point(|other| *other < place), place);
        self.youngest_first.insert(self.youngest_first.partition_point(|other| other.age() < place.age()), place);
    }

    pub fn leave(&mut self, place: Place) {
        self.all.remove(self.all.partition_point(|other| *other < place));
        self.youngest_first.remove(self.youngest_first.partition_point(|other| other.age() < place.age()));
    }

    pub fn start_waiting(&mut self, place: Place, job: &Job) {
        self.waiting.entry(shape(job)).or_default().insert(place);
    }

    pub fn stop_waiting(&mut self, place: Place, job: &Job) {
        let alike = self.waiting.entry(shape(job)).or_default();
        alike.remove(&place);
        if alike.is_empty() {
            self.waiting.remove(&shape(job));
        }
    }

    /// In queue order.
    pub fn waiting(&self) -> Vec<usize> {
        let places: BTreeSet<&Place> = self.waiting.values().flatten().collect();
        places.into_iter().map(|place| place.job).collect()
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// The first waiting job of each shape that comes after `place`, in no particular order.
    pub fn samples_after(&self, place: Place) -> impl Iterator<Item = Place> {
        self.waiting.values().filter_map(move |alike| alike.range((Excluded(place), Unbounded)).next().copied())
    }
}
