//! A job, as guarantees count it.

use super::Load;
use crate::engine::model::Time;

/// Smaller numbers matter more.
pub const DEFAULT_PRIORITY: i64 = 29;

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub user: usize,
    pub priority: i64,
    /// Uptime counts from here, whether the job runs or waits.
    pub submitted: Time,
    pub tasks: u32,
    pub task: Load,
}

impl Job {
    pub fn request(&self) -> Load {
        self.task.times(self.tasks)
    }
}
