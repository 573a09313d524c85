//! One allocation of one job, with its steps folded in.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::engine::model::{Span, Time};
use crate::hpc::slurm::{JobRef, State};

/// A requeued job has several attempts with one id. A field is `None` or empty if its column is missing, if Slurm has
/// no value for it (`Unknown`, `UNLIMITED`), or if its cell is unreadable.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub id: JobRef,
    pub name: String,
    pub cluster: Arc<str>,
    pub user: Arc<str>,
    pub account: Arc<str>,
    pub partition: Arc<str>,
    pub state: Option<State>,
    pub cancelled_by_root: bool,
    /// The exit code and the signal.
    pub exit: Option<(u8, u8)>,
    /// Since the Unix epoch, as are the other times.
    pub submit: Option<Time>,
    /// When no hold, dependency or `--begin` kept it back any more.
    pub eligible: Option<Time>,
    pub start: Option<Time>,
    pub end: Option<Time>,
    /// Without the time for which it was suspended.
    pub elapsed: Option<Span>,
    pub suspended: Option<Span>,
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
    /// Of a table, only after `Reader::keep_requests`.
    pub asked: Option<Box<Asked>>,
}

/// What only a scheduler needs of a job's request, in Slurm's words.
#[derive(Clone, Debug, Default)]
pub struct Asked {
    pub qos: String,
    pub constraints: String,
    pub reservation: String,
    pub nodes: Option<u32>,
    pub cpus: Option<u32>,
    pub memory: String,
    /// For each node, as releases before 20.11 give it.
    pub gres: String,
    pub tres: String,
    pub allocated_tres: String,
}

/// No job has run for this long. Slurm prints such times where a start is missing or a difference is negative.
const ENDLESS: Span = Span::secs(5 * 365 * 86_400);

impl Attempt {
    /// The same for the rows of one attempt in files that overlap.
    pub(super) fn fingerprint(&self) -> u64 {
        let Self { id, cluster, state, exit, submit, start, end, elapsed, cpu_used, .. } = self;
        let facts = (id, cluster, state.as_ref().map(State::as_str), exit, [submit, start, end], [elapsed, cpu_used]);
        FxBuildHasher.hash_one(facts)
    }

    /// Corrects the job's own CPU time by what its steps tell, once all of them are in.
    pub(super) fn settle_usage(&mut self) {
        // Slurm 25.05.0 to 25.05.6 and 25.11.0 to 25.11.2 leave the steps of `srun` out of TotalCPU.
        let is_more = |sum: &Span| self.cpu_used.is_none_or(|own| *sum > own.times(1.01) + Span::secs(1));
        if let Some(sum) = self.steps.cpu_time.filter(is_more).filter(|sum| self.could_use(*sum)) {
            self.cpu_used = Some(sum);
        }
    }

    /// Whether it has steps, and nothing was gathered in them. A job that really idles still has some memory.
    pub fn is_unmeasured(&self) -> bool {
        self.steps.measured == Some(false) && self.cpu_used == Some(Span::ZERO) && self.elapsed > Some(Span::ZERO)
    }

    pub fn has_impossible_usage(&self) -> bool {
        self.elapsed > Some(ENDLESS) || self.cpu_used.is_some_and(|used| !self.could_use(used))
    }

    /// A core that counts as one CPU may have two threads. Elapsed is rounded, and processes outlive their job a while.
    fn could_use(&self, cpu_time: Span) -> bool {
        let lingering = Span::secs(5 * i64::from(self.cpus.unwrap_or(1).max(1)));
        self.cpu_allocated.is_none_or(|allocated| cpu_time <= allocated + allocated + lingering)
    }
}

/// Holds one copy of each of the few names that many rows repeat.
#[derive(Default)]
pub struct Names(FxHashSet<Arc<str>>);

impl Names {
    pub(super) fn share(&mut self, name: &str) -> Arc<str> {
        // Most files lack some column, and an empty text is slow to compare.
        if name.is_empty() {
            return Arc::default();
        }
        self.0.get(name).cloned().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            self.0.insert(name.clone());
            name
        })
    }
}

/// What the steps of an attempt add to its own row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Steps {
    /// Bytes, of the largest step: the sum of its tasks' peaks, or failing that MaxRSS × NTasks.
    pub peak_memory: Option<u64>,
    /// The most tasks in any step that `srun` started.
    pub most_tasks: Option<u32>,
    /// Percent, of the step that used its GPUs most.
    pub gpu_percent: Option<u32>,
    /// The sum of what was sampled in each step, which Slurm keeps apart from TotalCPU.
    pub(super) cpu_time: Option<Span>,
    /// Whether any step has figures of usage. Unknown without steps, or without the columns for them.
    pub(super) measured: Option<bool>,
    /// A step of `srun` filled memory in no CPU time at all, and no other column tells what it used.
    pub lacks_cpu_time: bool,
    /// Some step's memory could not be read, so the peak of the others may be too low.
    pub(super) memory_in_doubt: bool,
}

impl Steps {
    /// The others are named `batch`, `extern` or `interactive`.
    pub(super) fn is_of_srun(name: &str) -> bool {
        name.starts_with(|c: char| c.is_ascii_digit())
    }

    pub(super) fn add(&mut self, step: Self) {
        self.lacks_cpu_time |= step.lacks_cpu_time;
        self.memory_in_doubt |= step.memory_in_doubt;
        self.peak_memory = self.peak_memory.max(step.peak_memory).filter(|_| !self.memory_in_doubt);
        self.most_tasks = self.most_tasks.max(step.most_tasks);
        self.gpu_percent = self.gpu_percent.max(step.gpu_percent);
        self.cpu_time = self.cpu_time.into_iter().chain(step.cpu_time).reduce(|sum, more| sum + more);
        self.measured = self.measured.max(step.measured);
    }
}
