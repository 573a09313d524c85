//! The figures of each seed, and of the real history.

use std::collections::BTreeMap;

use statrs::statistics::Statistics;

use crate::engine::analysis::waits::Waits;
use crate::engine::model::twin::{Samples, Starts, Trust};
use crate::engine::model::{Span, Time};
use crate::engine::sched::slurm::Model;
use crate::engine::sched::slurm::schedule::Schedule;

pub struct Figures {
    waits: Waits,
    makespan: Option<f64>,
    failed: usize,
    users: BTreeMap<String, f64>,
    accounts: BTreeMap<String, f64>,
    partitions: BTreeMap<String, f64>,
    /// Against the real waits.
    correlation: Option<f64>,
    start_error: Option<f64>,
}

impl Figures {
    pub fn of_twin(model: &Model, schedule: &Schedule) -> Self {
        let mut starts = vec![None; model.jobs.len()];
        schedule.attempts.iter().for_each(|attempt| _ = starts[attempt.job].get_or_insert(attempt.time.start));
        Self::of(
            model,
            &starts,
            schedule.attempts.iter().map(|attempt| attempt.time.end).max(),
            schedule.failures.len(),
        )
    }

    fn of<'a>(model: &'a Model, starts: &[Option<Time>], last_end: Option<Time>, failed: usize) -> Self {
        let waits = || (0..starts.len()).filter_map(|job| Some((job, starts[job]? - model.jobs[job].eligible)));
        let means = |group: &dyn Fn(usize) -> &'a str| {
            let mut sums: BTreeMap<&str, (Span, f64)> = BTreeMap::new();
            for (job, wait) in waits().filter(|(job, _)| !group(*job).is_empty()) {
                let sum = sums.entry(group(job)).or_default();
                *sum = (sum.0 + wait, sum.1 + 1.0);
            }
            sums.into_iter().map(|(name, (sum, count))| (name.to_owned(), sum.seconds() / count)).collect()
        };
        let real = |job: usize| Some((model.jobs[job].real_start()? - model.jobs[job].eligible).seconds());
        let (own, real): (Vec<f64>, Vec<f64>) =
            waits().filter_map(|(job, wait)| Some((wait.seconds(), real(job)?))).unzip();
        let correlation = own.iter().covariance(real.iter()) / own.iter().std_dev() / real.iter().std_dev();
        let first = (0..starts.len()).filter(|&job| model.counts(job)).map(|job| model.jobs[job].eligible).min();
        Self {
            waits: Waits::of(waits().map(|(_, wait)| wait).collect()),
            makespan: last_end.zip(first).map(|(last, first)| (last - first).seconds()),
            failed,
            users: means(&|job| &model.jobs[job].request.user),
            accounts: means(&|job| &model.jobs[job].request.account),
            partitions: means(&|job| model.partition_of(job)),
            correlation: Some(correlation).filter(|it| it.is_finite()),
            start_error: Some(own.iter().zip(&real).map(|(own, real)| (own - real).abs()).mean())
                .filter(|it| it.is_finite()),
        }
    }
}

pub fn collect(seeds: &[Figures]) -> Samples {
    let mut samples = Samples { count: seeds.len() as u64, ..Samples::default() };
    for Figures { waits, makespan, failed, users, accounts, partitions, .. } in seeds {
        samples.mean_wait_s.extend(waits.mean);
        samples.p50_wait_s.extend(waits.p50);
        samples.p95_wait_s.extend(waits.p95);
        samples.makespan_s.extend(makespan);
        samples.failed.push(*failed as f64);
        for (all, own) in
            [(&mut samples.users, users), (&mut samples.accounts, accounts), (&mut samples.partitions, partitions)]
        {
            own.iter().for_each(|(name, wait)| all.entry(name.clone()).or_default().push(*wait));
        }
    }
    samples
}

pub fn trust(model: &Model, seeds: &[Figures], starts: Starts) -> Trust {
    let real: Vec<_> =
        (0..model.jobs.len()).map(|job| model.jobs[job].real_start().filter(|_| model.counts(job))).collect();
    let last_end = real.iter().zip(&model.jobs).filter_map(|(start, job)| Some((*start)? + job.run)).max();
    let mean =
        |figure: fn(&Figures) -> Option<f64>| Some(seeds.iter().filter_map(figure).mean()).filter(|it| it.is_finite());
    Trust {
        real: collect(&[Figures::of(model, &real, last_end, 0)]),
        starts,
        correlation: mean(|seed| seed.correlation),
        mean_start_error_s: mean(|seed| seed.start_error),
    }
}
