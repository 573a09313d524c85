//! Finds the worst jobs and users in one pass, holding little more than the jobs that it will list.

use std::io::Read;

use anyhow::Result;

use super::cause::Cause;
use super::gpus::GpuRanking;
use super::job::{Job, Usage};
use super::leaders::Leaders;
use super::totals::{Groups, Owner};
use super::{Lengths, Report, Selection, job};
use crate::engine::model::wording::counted;
use crate::hpc::slurm::JobRef;
use crate::hpc::slurm::sacct::{Attempt, COMMAND, Column, Reader};
use crate::monitor::period::Period;
use crate::monitor::probe;
use crate::sys::exit::Exit;
use crate::sys::textfile::excerpt;

const MOST_NAMED: usize = 5;

/// Jobs whose CPU figures are left out, and the first few of them.
#[derive(Default)]
struct LeftOut {
    count: u64,
    first: Vec<JobRef>,
}

impl LeftOut {
    fn add(&mut self, attempt: &Attempt) {
        self.count += 1;
        if self.first.len() < MOST_NAMED {
            self.first.push(attempt.id.clone());
        }
    }

    fn warning(&self, cause: &str) -> Option<String> {
        let ids: Vec<String> = self.first.iter().map(|id| format!("job {}", excerpt(id.as_str(), 40))).collect();
        let more = if self.count > ids.len() as u64 { ", …" } else { "" };
        let jobs = counted(self.count, "job");
        (self.count > 0).then(|| format!("the CPU totals leave out {jobs} {cause} ({}{more})", ids.join(", ")))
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
    if selection.period == Period::default() {
        input.do_without_doubtful_dates();
    }
    let mut report = Report::default();
    if !input.has(Column::State) {
        selection.finished = false;
        if !std::mem::take(&mut selection.states).is_empty() {
            report.warnings.push("the file has no State column, so the jobs of every state count".to_owned());
        }
    }
    let (mut jobs, mut gpus) = (Leaders::new(selection.top), GpuRanking::new(selection.top));
    let [mut impossible, mut unmeasured, mut incomplete]: [LeftOut; 3] = Default::default();
    let (mut users, mut accounts) = (Groups::default(), Groups::default());
    for attempt in &mut input {
        let attempt = attempt?;
        gpus.observe(&attempt);
        if probe::is_named(&attempt.name) {
            continue;
        } else if !selection.includes_in_some_state(&attempt) {
            report.elsewhere.add(&attempt, &selection);
            continue;
        } else if !selection.includes_state(&attempt) {
            report.other_states.add(&Usage::of(&attempt));
            continue;
        }
        let usage = Usage::of(&attempt);
        if usage.used.is_none() && attempt.has_impossible_usage() {
            impossible.add(&attempt);
        } else if attempt.is_unmeasured() && job::should_have_usage(&attempt) {
            unmeasured.add(&attempt);
        } else if attempt.steps.lacks_cpu_time && job::should_have_usage(&attempt) {
            incomplete.add(&attempt);
        }
        report.totals.add(&usage);
        report.ends.add(&attempt);
        let kind = job::likely_cause(&attempt).map(Cause::kind);
        users.add(&attempt.user, &usage, kind);
        accounts.add(&attempt.account, &usage, kind);
        gpus.offer(&attempt, selection.keep_details);
        let score = (usage.wasted(), usage.allocated.filter(|_| usage.used.is_none()));
        jobs.offer(score, || Job::of(attempt, selection.keep_details));
    }
    if report.totals.jobs + report.other_states.jobs + report.elsewhere.jobs == 0 && input.skipped_lines() {
        return Err(Exit::Input.because(format!("no job could be read; {}", input.warnings().join("; "))));
    }
    report.warnings.extend(input.warnings().into_iter().chain(missing_columns(&input)));
    report
        .warnings
        .extend(impossible.warning("with impossible figures, such as more CPU time than the cores can give"));
    let cause = "whose srun steps have memory but no CPU time, as Slurm 25.05 and 25.11 may print them";
    report.warnings.extend(incomplete.warning(cause).map(|warning| warning + "; save the column TRESUsageInTot too"));
    let idle = gpus.finish(&mut report.warnings);
    report.full_lengths = Lengths {
        jobs: jobs.offered,
        users: users.count(),
        accounts: accounts.count(),
        idle_gpu_jobs: idle.leaders.offered,
    };
    (report.jobs, report.idle_gpu_jobs, report.idle_gpu_s) = (jobs.finish(), idle.leaders.finish(), idle.gpu_s);
    report.users = users.worst(selection.top, Owner::User);
    report.accounts = accounts.worst(selection.top, Owner::Account);
    if input.usage_is_empty() {
        forget_usage(&mut report);
    } else {
        report.warnings.extend(unmeasured.warning("for which Slurm gathered no usage"));
    }
    Ok(Report { selection, ..report })
}

/// Zeros that stand for missing figures would brand every job as wholly wasted.
fn forget_usage(report: &mut Report) {
    report.warnings.push(
        "the usage is empty: no job has any CPU time or memory, as when sacct is run with -X (--allocations) or the \
         cluster gathers no usage (JobAcctGatherType in slurm.conf). Jobs are ranked by the CPU time allocated"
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
