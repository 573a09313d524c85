//! What is free on each node.

use super::Load;

/// Nodes, and how many of a job's tasks each runs.
pub type Placement = Vec<(usize, u32)>;

pub struct Nodes {
    free: Vec<Load>,
    pub total: Load,
    pub total_free: Load,
}

impl Nodes {
    pub fn new(sizes: Vec<Load>) -> Self {
        let total = sizes.iter().fold(Load::default(), |sum, &size| sum + size);
        Self { free: sizes, total, total_free: total }
    }

    pub fn room_on(&self, node: usize, task: Load) -> u32 {
        self.free[node].room_for(task)
    }

    /// First fit. A job's tasks are alike, so this finds room whenever there is any.
    pub fn find(&self, task: Load, tasks: u32) -> Option<Placement> {
        if !self.total_free.contains(task.times(tasks)) {
            return None;
        }
        let (mut placement, mut missing) = (Vec::new(), tasks);
        for (node, free) in self.free.iter().enumerate().filter(|(_, free)| free.contains(task)) {
            let count = free.room_for(task).min(missing);
            placement.push((node, count));
            missing -= count;
            if missing == 0 {
                return Some(placement);
            }
        }
        None
    }

    pub fn occupy(&mut self, task: Load, placement: &Placement) {
        for &(node, count) in placement {
            self.free[node] = self.free[node] - task.times(count);
            self.total_free = self.total_free - task.times(count);
        }
    }

    pub fn vacate(&mut self, task: Load, placement: &Placement) {
        for &(node, count) in placement {
            self.free[node] = self.free[node] + task.times(count);
            self.total_free = self.total_free + task.times(count);
        }
    }
}
