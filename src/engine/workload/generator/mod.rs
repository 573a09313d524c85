//! Workloads drawn from arrival processes, job time distributions, fault rates and traces.

pub mod job_time;
pub mod load_factor;
pub mod recorded_load;

use anyhow::{Result, bail, ensure};

use self::job_time::JobTime;
use self::load_factor::LoadFactor;
use super::arrivals::{Arrivals, Phase, Rate, whole_millis};
use super::{Action, Draft, MAX_JOBS, Step, Workload};
use crate::engine::model::trace::{Trace, TraceJob};
use crate::engine::model::{JobId, Span, Time, random};

#[derive(Clone, Debug, Default)]
pub struct Generator {
    pub duration: Span,
    pub arrivals: Vec<Phase>,
    pub job_time: JobTime,
    pub load_factor: LoadFactor,
    /// Jobs that are the same for every seed: when each batch comes, its size and its jobs' time.
    pub recorded: Vec<(Time, u32, Span)>,
    /// Each strikes at random, at its rate.
    pub faults: Vec<(Rate, Action)>,
    pub first_id: u64,
}

impl Generator {
    /// Adds the trace's jobs from its first submission on, up to `duration` or else to its last. With `each_task`, a
    /// job on several nodes becomes one job for each.
    pub fn replay(&mut self, trace: &Trace, duration: Option<Span>, each_task: bool) {
        let first = trace.jobs.iter().map(|job| job.submit).min().unwrap_or_default();
        let jobs = trace.jobs.iter().filter(|job| duration.is_none_or(|duration| job.submit - first < duration));
        let batch =
            |job: &TraceJob| (Time::ZERO + (job.submit - first), if each_task { job.nodes } else { 1 }, job.walltime);
        self.recorded = jobs.map(batch).collect();
        self.recorded.sort_by_key(|&(at, ..)| at);
        self.duration = self.duration.max(self.recorded.last().map_or(Span::ZERO, |&(at, ..)| at - Time::ZERO));
        let copies = self.load_factor.copies(self.recorded.len());
        self.recorded.iter_mut().zip(copies).for_each(|((_, count, _), copies)| *count = count.saturating_mul(copies));
        self.recorded.retain(|&(_, count, _)| count > 0);
    }

    fn faults(&self) -> impl Iterator<Item = (Arrivals, Action)> {
        self.faults.iter().map(|&(rate, action)| (Arrivals::Poisson(rate), action))
    }

    /// About how many steps there can be. Fails if the workload cannot be drawn.
    pub fn most_steps(&self) -> Result<u64> {
        if let Some(start) = self.arrivals.iter().find_map(|phase| phase.start_beyond(self.duration)) {
            bail!("a window of --arrivals begins at {start}, but the workload lasts only {}", self.duration);
        }
        let jobs = self.arrivals.iter().map(|phase| phase.most(self.duration, self.load_factor));
        let most: f64 =
            jobs.chain(self.faults().map(|(process, _)| process.most(self.duration, LoadFactor::ONE))).sum();
        ensure!(
            most <= MAX_JOBS as f64,
            "at their highest, these rates give {most:.0} events in {}; the limit is {MAX_JOBS}",
            self.duration
        );
        let recorded: u64 = self.recorded.iter().map(|&(_, count, _)| u64::from(count)).sum();
        ensure!(recorded <= MAX_JOBS, "the trace gives {recorded} jobs; the limit is {MAX_JOBS}");
        Ok(most as u64 + self.recorded.len() as u64)
    }

    /// Each process and each kind of fault has a random stream of its own.
    pub fn workload(&self, seed: u64) -> Workload {
        let mut batches = self.recorded.clone();
        for (index, process) in (0..).zip(&self.arrivals) {
            let mut job_times = random::stream(seed, "job times", index);
            let mut arrivals = random::stream(seed, "arrivals", index);
            let instants = process.instants(self.duration, self.load_factor, &mut arrivals);
            batches.extend(instants.map(|at| (at, 1, whole_millis(self.job_time.sample(&mut job_times)))));
        }
        batches.sort_by_key(|&(at, ..)| at);
        let mut draft = Draft::default();
        submissions(&batches, self.first_id).for_each(|step| draft.push(step));
        drop(batches);
        for (process, action) in self.faults() {
            let mut rng = random::stream(seed, "faults", action.kind() as u64);
            let instants = process.instants(self.duration, LoadFactor::ONE, &mut rng);
            instants.into_iter().for_each(|at| draft.push(Step { at, action }));
        }
        draft.finish()
    }
}

/// Numbers the jobs, which come in time order. Equal jobs of one instant share a line.
fn submissions(batches: &[(Time, u32, Span)], mut next_id: u64) -> impl Iterator<Item = Step> {
    let step = move |equals: &[(Time, u32, Span)]| {
        let ((at, _, sleep), first) = (equals[0], JobId(next_id));
        let count = equals.iter().fold(0_u32, |count, batch| count.saturating_add(batch.1));
        next_id = next_id.saturating_add(count.into());
        Step { at, action: Action::Submit { count, sleep, first } }
    };
    batches.chunk_by(|a, b| (a.0, a.2) == (b.0, b.2)).map(step)
}
