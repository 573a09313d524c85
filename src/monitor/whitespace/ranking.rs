//! Finds the worst jobs and users in one pass, holding little more than the jobs that it will list.

use std::cmp::Reverse;
use std::io::BufRead;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::job::{self, IdleGpus, Job};
use super::{Report, Totals, UserTotals, ratio};
use crate::exit::Exit;
use crate::model::Span;
use crate::monitor::period::Period;
use crate::slurm::State;
use crate::slurm::sacct::{Attempt, Column, Reader};

/// An empty list selects everything.
#[derive(Clone, Debug)]
pub struct Selection {
    /// A job belongs to the period in which it ended, so that daily reports count it once.
    pub period: Period,
    pub states: Vec<State>,
    pub users: Vec<String>,
    pub partitions: Vec<String>,
    pub top: usize,
    pub keep_details: bool,
}

impl Selection {
    pub const USUAL_TOP: usize = 15;

    fn includes(&self, attempt: &Attempt) -> bool {
        let listed = |list: &[String], value: &String| list.is_empty() || list.contains(value);
        let is_unfinished = attempt.state.as_ref().is_some_and(|state| !state.has_ended());
        let in_period = match attempt.end {
            _ if self.period == Period::default() => true,
            Some(end) => self.period.contains(end),
            None => is_unfinished && attempt.submit.zip(self.period.until).is_none_or(|(submit, until)| submit < until),
        };
        in_period
            && attempt.state.as_ref().is_none_or(|state| self.states.is_empty() || self.states.contains(state))
            && listed(&self.users, &attempt.user)
            && listed(&self.partitions, &attempt.partition)
    }

    fn check_columns(&self, input: &Reader<impl BufRead>) -> Result<()> {
        let needs = [
            (self.period != Period::default(), Column::End, "--since or --until"),
            (!self.users.is_empty(), Column::User, "--user"),
            (!self.partitions.is_empty(), Column::Partition, "--partition"),
        ];
        match needs.into_iter().find(|(is_used, column, _)| *is_used && !input.has(*column)) {
            Some((_, column, option)) => {
                Err(Exit::Input.because(format!("{option} needs the column {}, which the file lacks", column.name())))
            }
            None => Ok(()),
        }
    }
}

/// The `top` items with the highest scores. Of equal ones, the first offered wins.
struct Leaders<T> {
    top: usize,
    offered: u64,
    /// No item with a score at or below this can make the list.
    floor: Option<Option<Span>>,
    items: Vec<(Reverse<Option<Span>>, u64, T)>,
}

impl<T> Leaders<T> {
    fn new(top: usize) -> Self {
        Self { top, offered: 0, floor: None, items: Vec::new() }
    }

    fn offer(&mut self, score: Option<Span>, item: impl FnOnce() -> T) {
        if self.floor.is_some_and(|floor| score <= floor) {
            return;
        }
        self.offered += 1;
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

impl Totals {
    fn add(&mut self, attempt: &Attempt) {
        self.jobs += attempt.id.tasks();
        if let Some(wasted) = job::wasted(attempt) {
            let sums = [&mut self.allocated_cpu_s, &mut self.used_cpu_s, &mut self.wasted_cpu_s];
            for (sum, span) in sums.into_iter().zip([attempt.cpu_allocated, attempt.cpu_used, Some(wasted)]) {
                *sum.get_or_insert(0.0) += span.unwrap_or_default().seconds();
            }
            self.cpu_efficiency = ratio(self.used_cpu_s, self.allocated_cpu_s);
        }
    }
}

fn missing_columns(input: &Reader<impl BufRead>) -> Option<String> {
    let any = |columns: &[Column]| columns.iter().any(|column| input.has(*column));
    let has_cpu_time = any(&[Column::CpuTime, Column::CpuTimeRaw]);
    let needs = [
        (any(&[Column::TotalCpu]) || (any(&[Column::UserCpu]) && any(&[Column::SystemCpu])), "TotalCPU"),
        (has_cpu_time || any(&[Column::Cpus, Column::ReqCpus, Column::AllocTres, Column::ReqTres]), "AllocCPUS"),
        (has_cpu_time || any(&[Column::Elapsed, Column::ElapsedRaw]), "Elapsed"),
    ];
    let missing: Vec<&str> = needs.into_iter().filter_map(|(has, name)| (!has).then_some(name)).collect();
    (!missing.is_empty()).then(|| format!("CPU waste is unknown; add {} to sacct's --format", missing.join(",")))
}

pub fn rank(mut input: Reader<impl BufRead>, selection: Selection) -> Result<Report> {
    selection.check_columns(&input)?;
    let (mut jobs, mut gpu_jobs) = (Leaders::new(selection.top), Leaders::new(selection.top));
    let (mut totals, mut users, mut left_out) = (Totals::default(), FxHashMap::<String, Totals>::default(), 0);
    for attempt in &mut input {
        let attempt = attempt?;
        if !selection.includes(&attempt) {
            left_out += 1;
            continue;
        }
        totals.add(&attempt);
        match users.get_mut(&attempt.user) {
            Some(user) => user.add(&attempt),
            None => users.entry(attempt.user.clone()).or_default().add(&attempt),
        }
        if let Some(idle) = IdleGpus::of(&attempt, selection.keep_details) {
            gpu_jobs.offer(Some(Span::from_seconds(idle.gpu_s)), || idle);
        }
        jobs.offer(job::wasted(&attempt), || Job::of(attempt, selection.keep_details));
    }
    let mut warnings = input.warnings();
    if totals.jobs + left_out == 0 && input.bad_lines() > 0 {
        return Err(Exit::Input.because(format!("no job could be read; {}", warnings.join("; "))));
    }
    warnings.extend(missing_columns(&input));
    users.remove("");
    let mut users: Vec<UserTotals> = users.into_iter().map(|(user, totals)| UserTotals { user, totals }).collect();
    let wasted = |user: &UserTotals| user.totals.wasted_cpu_s.unwrap_or(-1.0);
    users.sort_by(|a, b| wasted(b).total_cmp(&wasted(a)).then_with(|| a.user.cmp(&b.user)));
    users.truncate(selection.top);
    let (jobs, idle_gpu_jobs) = (jobs.finish(), gpu_jobs.finish());
    let mut report = Report { jobs, users, idle_gpu_jobs, nodes: None, totals, warnings, selection, left_out };
    if input.usage_is_empty() {
        forget_usage(&mut report);
    }
    Ok(report)
}

/// Zeros that stand for missing figures would brand every job as wholly wasted.
fn forget_usage(report: &mut Report) {
    report.warnings.push(
        "the usage is empty: there are no steps and no CPU time, as when sacct is run with -X (--allocations). \
         Jobs are ranked by the CPU time allocated; run sacct without -X to see the waste"
            .to_owned(),
    );
    report.jobs.iter_mut().for_each(Job::forget_usage);
    report.idle_gpu_jobs.retain(|idle| idle.gpu_utilization.is_some());
    for totals in report.users.iter_mut().map(|user| &mut user.totals).chain([&mut report.totals]) {
        (totals.used_cpu_s, totals.wasted_cpu_s, totals.cpu_efficiency) = (None, None, None);
    }
}
