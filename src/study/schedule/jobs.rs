//! The jobs of a replay: read as its scheduler needs them, and at the load that was asked for.

use anyhow::Result;

use super::limits::Requests;
use super::question::{Choice, Question};
use crate::engine::model::trace::{MOST_JOBS, Trace, TraceJob};
use crate::engine::model::wording::{counted, percent};
use crate::engine::sched::backfill::strategy::Strategy;
use crate::engine::sched::sharing::Sharer;
use crate::engine::workload::generator::load_factor::LoadFactor;
use crate::import::trace::{Options, Purpose};
use crate::sys::exit::Exit;
use crate::sys::memory;

/// For less than this part of the work, the check on failed jobs says enough.
pub const NOTABLE_WORK: f64 = 0.001;
/// Not worth a pass over the trace to see whether they fit in memory.
const FEW_JOBS: u64 = 100_000;

impl Question {
    pub(super) fn jobs(&self, nodes: Option<u32>, read: impl FnOnce(&Options) -> Result<Trace>) -> Result<Trace> {
        let options = Options {
            purpose: match self.scheduler {
                Choice::Backfill(_) if self.limits.strategy().is_some() => Purpose::ScheduleWithNewRequests,
                Choice::Backfill(_) => Purpose::Schedule,
                Choice::Sharing(_) => Purpose::Tasks,
            },
            nodes,
            unit: self.unit,
            has_cluster: self.cluster.is_some(),
            only_stated_requests: self.limits.requests == Some(Requests::Stated),
            narrow: self.narrow && self.takes_whole_nodes(),
            ..self.reading.clone()
        };
        let mut trace = read(&options)?;
        if trace.gpu_jobs > 0 && !(options.has_cluster && self.scheduler == Choice::Sharing(Sharer::Drf)) {
            trace.warnings.push(format!(
                "{} for GPUs, which this replay does not count, so waits may be too short; --scheduler drf does, on a \
                 --cluster that lists them",
                counted(trace.gpu_jobs, "job") + if trace.gpu_jobs == 1 { " asks" } else { " ask" }
            ));
        }
        let size = nodes.or(trace.nodes);
        self.multiply(trace, size)
    }

    /// Applies the load factor, if the jobs that it leaves can be replayed.
    fn multiply(&self, mut trace: Trace, size: Option<u32>) -> Result<Trace> {
        let (factor, recorded) = (self.load_factor.unwrap_or_default(), trace.jobs.len());
        let jobs = factor.of(recorded as f64).round() as u64;
        if !(1..=MOST_JOBS as u64).contains(&jobs) {
            return Err(
                Exit::Input.because(format!("--load-factor {factor} gives {jobs} jobs; the limit is 1 to {MOST_JOBS}"))
            );
        }
        if jobs > FEW_JOBS {
            memory::require(jobs * self.bytes_per_job(&trace, size), format_args!("replaying {jobs} jobs"))?;
        }
        if factor != LoadFactor::ONE {
            let first_copy = factor.multiply(&mut trace);
            let copies =
                if jobs > recorded as u64 { format!("; the copies' ids start at {first_copy}") } else { String::new() };
            trace.notes.push(format!(
                "the load factor made {} of {recorded}{copies}",
                counted(trace.jobs.len() as u64, "job")
            ));
        }
        Ok(trace)
    }

    /// From measurements. A job costs more while it waits, and the more that it has beyond SWF's fields.
    fn bytes_per_job(&self, trace: &Trace, size: Option<u32>) -> u64 {
        let (jobs, factor) = (&trace.jobs, self.load_factor.unwrap_or_default());
        let share = |has: fn(&TraceJob) -> bool| jobs.iter().filter(|job| has(job)).count() as f64 / jobs.len() as f64;
        let submits = || jobs.iter().map(|job| job.submit);
        let length = submits().max().unwrap_or_default() - submits().min().unwrap_or_default();
        let work = factor.of(jobs.iter().map(TraceJob::work).sum());
        let waiting = (1.0 - f64::from(size.unwrap_or(1)) * length.seconds() / work.max(1.0)).max(0.0);
        let scheduling = if matches!(self.scheduler, Choice::Backfill(_)) { 130.0 + 250.0 * waiting } else { 460.0 };
        let copy = if factor == LoadFactor::ONE { 0.0 } else { size_of::<TraceJob>() as f64 };
        let all_get_more =
            self.limits.distribution.is_some() || self.limits.strategy().is_some_and(Strategy::gives_lists);
        let with_more = if all_get_more { 1.0 } else { share(|job| job.extra.is_some()) };
        let with_resources = share(|job| job.extra.as_ref().is_some_and(|extra| !extra.resources.is_empty()));
        (scheduling + copy + 400.0 * with_more + 900.0 * with_resources) as u64
    }
}

/// Jobs that are wider than the machine fail, and so hold up no others.
pub fn weigh_wide_jobs(trace: &mut Trace, size: u32) {
    let wide: f64 = trace.jobs.iter().filter(|job| job.nodes > size).map(TraceJob::work).sum();
    if wide > 0.0 {
        trace.dropped_work = wide / trace.jobs.iter().map(TraceJob::work).sum::<f64>();
    }
    if trace.dropped_work >= NOTABLE_WORK {
        trace.warnings.push(format!(
            "{} of the work is in jobs wider than the machine, which fail, so waits are too short; --narrow runs them",
            percent(trace.dropped_work)
        ));
    }
}
