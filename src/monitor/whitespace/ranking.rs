//! Finds the worst jobs and users in one pass, holding little more than the jobs that it will list.

use std::cmp::Reverse;
use std::io::Read;

use anyhow::Result;

use super::cause::Cause;
use super::job::{self, IdleGpus, Job};
use super::totals::{Groups, Owner};
use super::{Lengths, Report, Selection};
use crate::exit::Exit;
use crate::model::Span;
use crate::slurm::sacct::{COMMAND, Column, Reader};

/// Waste, or where that is unknown, less than any waste and then the allocation.
type Score = (Option<Span>, Option<Span>);

/// The `top` items with the highest scores. Of equal ones, the first offered wins.
struct Leaders<T> {
    top: usize,
    offered: usize,
    /// No item with a score at or below this can make the list.
    floor: Option<Score>,
    items: Vec<(Reverse<Score>, usize, T)>,
}

impl<T> Leaders<T> {
    fn new(top: usize) -> Self {
        Self { top, offered: 0, floor: None, items: Vec::new() }
    }

    fn offer(&mut self, score: Score, item: impl FnOnce() -> T) {
        self.offered += 1;
        if self.floor.is_some_and(|floor| score <= floor) {
            return;
        }
        self.items.push((Reverse(score), self.offered, item()));
        if self.items.len() > self.top.saturating_mul(2) {
            self.settle();
            self.floor = self.items.last().map(|(Reverse(score), ..)| *score);
        }
    }

    fn settle(&mut self) {
        self.items.sort_unstable_by_key(|(score, order, _)| (*score, *order));
        self.items.truncate(self.top);
    }

    fn finish(mut self) -> Vec<T> {
        self.settle();
        self.items.into_iter().map(|(.., item)| item).collect()
    }
}

fn missing_columns(input: &Reader<impl Read>) -> Option<String> {
    let any = |columns: &[Column]| columns.iter().any(|column| input.has(*column));
    let has_cpu_time = any(&[Column::CpuTime, Column::CpuTimeRaw]);
    let needs = [
        (any(&[Column::TotalCpu]) || (any(&[Column::UserCpu]) && any(&[Column::SystemCpu])), "TotalCPU"),
        (has_cpu_time || any(&[Column::Cpus, Column::ReqCpus, Column::AllocTres, Column::ReqTres]), "AllocCPUS"),
        (has_cpu_time || any(&[Column::Elapsed, Column::ElapsedRaw]), "Elapsed"),
    ];
    let missing: Vec<&str> = needs.into_iter().filter_map(|(has, name)| (!has).then_some(name)).collect();
    (!missing.is_empty())
        .then(|| format!("CPU waste is unknown without {}; save it with\n  {COMMAND}", missing.join(" and ")))
}

pub fn rank(mut input: Reader<impl Read>, mut selection: Selection) -> Result<Report> {
    selection.check_columns(&input)?;
    let mut report = Report::default();
    if !input.has(Column::State) && !std::mem::take(&mut selection.states).is_empty() {
        report.warnings.push("the file has no State column, so the jobs of every state count".to_owned());
    }
    let (mut jobs, mut gpu_jobs) = (Leaders::new(selection.top), Leaders::new(selection.top));
    let (mut users, mut accounts) = (Groups::default(), Groups::default());
    for attempt in &mut input {
        let attempt = attempt?;
        if !selection.includes_in_some_state(&attempt) {
            report.elsewhere.add(&attempt, &selection);
            continue;
        } else if !selection.includes_state(&attempt) {
            report.other_states.add(&attempt);
            continue;
        }
        report.totals.add(&attempt);
        report.ends.add(&attempt);
        let kind = job::likely_cause(&attempt).map(Cause::kind);
        users.add(&attempt.user, &attempt, kind);
        accounts.add(&attempt.account, &attempt, kind);
        if let Some(idle) = IdleGpus::of(&attempt, selection.keep_details) {
            report.idle_gpu_s += idle.gpu_s;
            gpu_jobs.offer((Some(Span::from_seconds(idle.gpu_s)), None), || idle);
        }
        let wasted = job::wasted(&attempt);
        let score = (wasted, attempt.cpu_allocated.filter(|_| wasted.is_none()));
        jobs.offer(score, || Job::of(attempt, selection.keep_details));
    }
    if report.totals.jobs + report.other_states.jobs + report.elsewhere.jobs == 0 && input.skipped_lines() {
        return Err(Exit::Input.because(format!("no job could be read; {}", input.warnings().join("; "))));
    }
    report.warnings.extend(input.warnings().into_iter().chain(missing_columns(&input)));
    report.full_lengths = Lengths {
        jobs: jobs.offered,
        users: users.count(),
        accounts: accounts.count(),
        idle_gpu_jobs: gpu_jobs.offered,
    };
    (report.jobs, report.idle_gpu_jobs) = (jobs.finish(), gpu_jobs.finish());
    report.users = users.worst(selection.top, Owner::User);
    report.accounts = accounts.worst(selection.top, Owner::Account);
    if input.usage_is_empty() {
        forget_usage(&mut report);
    }
    Ok(Report { selection, ..report })
}

/// Zeros that stand for missing figures would brand every job as wholly wasted.
fn forget_usage(report: &mut Report) {
    report.warnings.push(
        "the usage is empty: there are no steps and no CPU time, as when sacct is run with -X (--allocations). \
         Jobs are ranked by the CPU time allocated; run sacct without -X to see the waste"
            .to_owned(),
    );
    report.jobs.iter_mut().for_each(Job::forget_usage);
    // Only steps measure GPUs, so these were all listed for their zero CPU time.
    (report.idle_gpu_jobs, report.idle_gpu_s, report.full_lengths.idle_gpu_jobs) = (Vec::new(), 0.0, 0);
    for group in report.users.iter_mut().chain(&mut report.accounts) {
        group.totals.forget_usage();
        group.main_cause = None;
    }
    report.totals.forget_usage();
    report.other_states.forget_usage();
}
