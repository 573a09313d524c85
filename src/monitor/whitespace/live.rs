//! The report of a running cluster: its accounting, its nodes as they are now, and the scripts that Slurm still has.

use anyhow::Result;
use jiff::tz::TimeZone;

use super::{Job, Report, Selection, idle_nodes, rank};
use crate::hpc::slurm::Slurm;
use crate::monitor::period;

/// Each script costs a query or two.
const MOST_SCRIPTS: usize = 50;

/// The accounting alone, which says nothing of the present.
pub async fn of_jobs(slurm: &Slurm, selection: Selection) -> Result<Report> {
    let bound = |option, at| format!("--{option}={}", period::zoned(at, &TimeZone::UTC).strftime("%Y-%m-%dT%H:%M:%S"));
    let mut filters = vec![match selection.users.as_slice() {
        [] => "--allusers".to_owned(),
        users => format!("--user={}", users.join(",")),
    }];
    filters.extend(selection.period.since.map(|at| bound("starttime", at)));
    filters.extend(selection.period.until.map(|at| bound("endtime", at)));
    let filters: Vec<&str> = filters.iter().map(String::as_str).collect();
    let accounting = match slurm.sacct(&[&filters[..], &["--format=TRESUsageInTot"]].concat()).await {
        // The field came with 18.08.
        Err(error) if error.to_string().contains("Invalid field") => slurm.sacct(&filters).await?,
        other => other?,
    };
    tokio::task::spawn_blocking(|| rank(accounting, selection)).await?
}

pub async fn report(slurm: &Slurm, selection: Selection, with_scripts: bool) -> Result<Report> {
    let mut report = of_jobs(slurm, selection).await?;
    match tokio::join!(slurm.nodes(), slurm.squeue(&["--states=RUNNING"])) {
        (Ok(nodes), Ok(jobs)) => report.nodes = Some(idle_nodes(&nodes, &jobs, &report.selection)),
        (Err(error), _) | (_, Err(error)) => report.warnings.push(format!("nodes are left out: {error:#}")),
    }
    if with_scripts {
        add_scripts(slurm, &mut report).await;
    }
    Ok(report)
}

/// Most clusters keep no scripts, or show a user only their own, so a refusal is no fault.
pub async fn add_scripts(slurm: &Slurm, report: &mut Report) {
    let (mut ask_accounting, mut ask_controller) = (true, report.nodes.is_some());
    let gpu_jobs = report.idle_gpu_jobs.iter_mut().take(MOST_SCRIPTS).map(|idle| &mut idle.job);
    let jobs: Vec<&mut Job> = report.jobs.iter_mut().take(MOST_SCRIPTS).chain(gpu_jobs).collect();
    for job in jobs.into_iter().filter(|job| job.tasks == 1) {
        let mut script = None;
        if ask_accounting {
            let answer = slurm.stored_script(&job.id).await;
            (ask_accounting, script) = (answer.is_ok(), answer.ok().flatten());
        }
        if script.is_none() && ask_controller {
            match slurm.scontrol(&["write", "batch_script", job.id.as_str(), "-"]).await {
                Ok(text) => script = Some(text).filter(|text| text.starts_with("#!")),
                Err(error) => {
                    ask_controller = ["Invalid job id", "denied"].iter().any(|cause| error.to_string().contains(cause))
                }
            }
        }
        if let Some(script) = script {
            job.add_script(&script);
        }
    }
}
