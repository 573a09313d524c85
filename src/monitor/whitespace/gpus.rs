//! Jobs that held GPUs and left them idle.

use serde::Serialize;

use super::cause::IDLE_CORES;
use super::job::{Job, cpu_used};
use super::leaders::Leaders;
use crate::engine::model::Span;
use crate::hpc::slurm::sacct::Attempt;

/// If this many jobs are measured and all at 0%, the site accounts for GPU use but cannot measure it.
const ENOUGH_TO_DOUBT: u64 = 20;

#[derive(Debug, Serialize)]
pub struct IdleGpus {
    #[serde(flatten)]
    pub job: Job,
    pub gpus: u32,
    /// GPUs × elapsed time.
    pub gpu_s: f64,
    /// Without it, the job is listed because its CPUs were idle: nothing can have been feeding the GPUs.
    pub gpu_utilization: Option<f64>,
}

pub(super) struct Idle {
    pub leaders: Leaders<IdleGpus>,
    pub gpu_s: f64,
}

/// Keeps two lists, since only the whole input tells whether its measurements can be trusted.
pub(super) struct GpuRanking {
    as_measured: Idle,
    by_cpu_use: Idle,
    measured: u64,
    saw_use: bool,
}

impl GpuRanking {
    pub fn new(top: usize) -> Self {
        let [as_measured, by_cpu_use] = [(); 2].map(|()| Idle { leaders: Leaders::new(top), gpu_s: 0.0 });
        Self { as_measured, by_cpu_use, measured: 0, saw_use: false }
    }

    /// Takes every job of the input, selected or not.
    pub fn observe(&mut self, attempt: &Attempt) {
        if let Some(percent) = attempt.steps.gpu_percent.filter(|_| attempt.gpus > Some(0)) {
            self.measured += 1;
            self.saw_use |= percent > 0;
        }
    }

    pub fn offer(&mut self, attempt: &Attempt, keep_details: bool) {
        let (Some(gpus @ 1..), Some(elapsed @ Span(1..))) = (attempt.gpus, attempt.elapsed) else { return };
        let gpu_s = f64::from(gpus) * elapsed.seconds();
        let idles = cpu_used(attempt).is_some_and(|used| used.seconds() / elapsed.seconds() < IDLE_CORES);
        for (list, percent) in [(&mut self.as_measured, attempt.steps.gpu_percent), (&mut self.by_cpu_use, None)] {
            if percent.map_or(idles, |percent| percent == 0) && !attempt.has_impossible_usage() {
                list.gpu_s += gpu_s;
                list.leaders.offer((Some(Span::from_seconds(gpu_s)), None), || IdleGpus {
                    job: Job::of(attempt.clone(), keep_details),
                    gpus,
                    gpu_s,
                    gpu_utilization: percent.map(|percent| f64::from(percent) / 100.0),
                });
            }
        }
    }

    pub fn finish(self, warnings: &mut Vec<String>) -> Idle {
        if self.saw_use || self.measured < ENOUGH_TO_DOUBT {
            return self.as_measured;
        }
        warnings.push(format!(
            "GPU use is 0% in all {} jobs, as where Slurm cannot measure it; only those that used almost no CPU are \
             listed as idle",
            self.measured
        ));
        self.by_cpu_use
    }
}
