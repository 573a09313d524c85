//! The two resources that guarantees know, and their use against a guarantee.

use std::ops::{Add, Sub};

use crate::engine::model::resources::{CPU, MEMORY, Resources, Scalar};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Load {
    pub cpu: Scalar,
    pub memory: Scalar,
}

/// Ratios, each absent without a guarantee.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Utilization {
    pub cpu: Option<f64>,
    pub memory: Option<f64>,
}

impl Load {
    pub fn of(resources: &Resources) -> Self {
        Self { cpu: resources.scalar(CPU), memory: resources.scalar(MEMORY) }
    }

    pub fn resources(self) -> Resources {
        Resources::of_scalars([(CPU, self.cpu), (MEMORY, self.memory)])
    }

    pub fn times(self, count: u32) -> Self {
        Self { cpu: self.cpu.times(count), memory: self.memory.times(count) }
    }

    pub fn contains(self, other: Self) -> bool {
        self.cpu >= other.cpu && self.memory >= other.memory
    }

    pub fn room_for(self, task: Self) -> u32 {
        if self.contains(task) { self.cpu.room_for(task.cpu).min(self.memory.room_for(task.memory)) } else { 0 }
    }

    pub fn against(self, whole: Self) -> Utilization {
        Utilization { cpu: self.cpu.fraction_of(whole.cpu), memory: self.memory.fraction_of(whole.memory) }
    }
}

impl Utilization {
    pub fn average(self) -> Option<f64> {
        self.cpu.and(self.memory).map(|_| self.rank())
    }

    /// The average with the largest float for a missing guarantee. Halving first keeps it finite, so that a user who
    /// lacks one guarantee still ranks below a user who lacks both.
    pub fn rank(self) -> f64 {
        self.cpu.unwrap_or(f64::MAX) / 2.0 + self.memory.unwrap_or(f64::MAX) / 2.0
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { cpu: self.cpu + other.cpu, memory: self.memory + other.memory }
    }
}

impl Sub for Load {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { cpu: self.cpu - other.cpu, memory: self.memory - other.memory }
    }
}
