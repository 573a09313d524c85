//! One allocation of one job, with its steps folded in.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::model::{Span, Time};
use crate::slurm::{JobRef, State};

/// A requeued job has several attempts with one id. A field is `None` or empty if its column is missing, if Slurm has
/// no value for it (`Unknown`, `UNLIMITED`), or if its cell is unreadable.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub id: JobRef,
    pub name: String,
    pub user: String,
    pub account: String,
    pub partition: String,
    pub state: Option<State>,
    /// The exit code and the signal.
    pub exit: Option<(u8, u8)>,
    /// Since the Unix epoch, as are `start` and `end`.
    pub submit: Option<Time>,
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub elapsed: Option<Span>,
    pub time_limit: Option<Span>,
    pub nodes: Option<u32>,
    /// In the short form that `hostlist::expand` reads.
    pub node_list: String,
    pub cpus: Option<u32>,
    pub gpus: Option<u32>,
    /// Bytes asked for, over the whole job.
    pub memory: Option<u64>,
    /// CPUs × elapsed time.
    pub cpu_allocated: Option<Span>,
    pub cpu_used: Option<Span>,
    pub submit_line: String,
    pub steps: Steps,
}

impl Attempt {
    /// The same for the rows of one attempt in files that overlap.
    pub(super) fn fingerprint(&self) -> u64 {
        let Self { id, state, exit, submit, start, end, elapsed, cpu_used, .. } = self;
        let facts = (id, state.as_ref().map(State::as_str), exit, [submit, start, end], [elapsed, cpu_used]);
        FxBuildHasher.hash_one(facts)
    }
}

/// What the steps of an attempt add to its own row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Steps {
    /// Bytes: the largest MaxRSS × NTasks of any step.
    pub peak_memory: Option<u64>,
    /// The most tasks in any step that `srun` started.
    pub most_tasks: Option<u32>,
    /// Percent, of the step that used its GPUs most.
    pub gpu_percent: Option<u32>,
    /// Some step's memory could not be read, so the peak of the others may be too low.
    pub(super) memory_in_doubt: bool,
}

impl Steps {
    pub(super) fn add(&mut self, step: Self) {
        self.memory_in_doubt |= step.memory_in_doubt;
        self.peak_memory = self.peak_memory.max(step.peak_memory).filter(|_| !self.memory_in_doubt);
        self.most_tasks = self.most_tasks.max(step.most_tasks);
        self.gpu_percent = self.gpu_percent.max(step.gpu_percent);
    }
}
