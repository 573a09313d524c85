//! The jobs of a stored run as a trace.

use anyhow::{Result, ensure};

use super::Options;
use super::intake::{Flaw, Intake};
use super::log::Logged;
use super::size::Size;
use crate::analysis::Ledger;
use crate::analysis::ledger::{Job, JobState};
use crate::model::cluster::Unit;
use crate::model::resources::CPU;
use crate::model::run::Source;
use crate::model::trace::{GPUS, Trace};
use crate::spelling::counted;

pub fn read(ledger: &Ledger, source: Source, origin: &str, options: &Options) -> Result<Trace> {
    ensure!(ledger.damage.is_empty(), "{origin} may lack jobs, as its logs are damaged: {}", ledger.damage.join("; "));
    let machine = ledger.cluster.as_ref();
    let counts_cpus = machine.is_some_and(|machine| machine.unit == Unit::Cpus);
    let keeps_machine = options.nodes.is_none() && !options.has_cluster;
    let options =
        Options { unit: if counts_cpus && keeps_machine { Unit::Cpus } else { options.unit }, ..options.clone() };
    let mut intake = Intake::new(&options);
    // A machine whose tasks shared nodes is more than its size.
    intake.trace.nodes = machine.filter(|machine| machine.capacity.is_empty()).map(|machine| machine.nodes);
    let mut retried = 0;
    for job in &ledger.jobs {
        let resources = ledger.details.get(&job.id).map(|detail| &detail.resources);
        let total = |name: &str| resources?.get(name).copied();
        let size = if counts_cpus {
            Size { cpus_each: Some(job.width.into()), ..Size::default() }
        } else {
            Size { width: Some(job.width), counts_nodes: source == Source::Imported, ..Size::default() }
        };
        let arrival = job.submit_known.then_some(job.submitted);
        let logged = Logged {
            id: &ledger.label_of(job.id),
            user: ledger.user_of(job).unwrap_or_default(),
            submit: arrival.map(|at| at - ledger.holds.get(&job.id).copied().unwrap_or_default()),
            arrival,
            run: ledger.run_time_of(job).ok_or_else(|| flaw_of(job)),
            limit: None,
            size: size.with_totals(total(CPU), total(GPUS)),
            has_failed: job.state == JobState::Failed,
        };
        let Some(mut replayed) = logged.job(origin, &mut intake)? else { continue };
        for (name, total) in resources.into_iter().flatten().filter(|_| options.has_cluster) {
            let each = total / f64::from(job.width.max(1));
            replayed.extra.get_or_insert_default().resources.entry(name.clone()).or_insert(each);
        }
        let requests = ledger.requests_of(job);
        if source == Source::Imported {
            replayed.request = requests.last().copied().unwrap_or_default();
            intake.cut_to_request(&mut replayed);
            retried += u64::from(job.attempts.len() > 1);
        } else if !requests.is_empty() {
            replayed.set_requests(&requests);
        }
        intake.keep(replayed)?;
    }
    if retried > 0 {
        intake.trace.notes.push(format!("took only the last attempt of {} that had several", counted(retried, "job")));
    }
    intake.finish(origin)
}

fn flaw_of(job: &Job) -> Flaw {
    match job.state {
        JobState::Unfinished => Flaw::NotEnded,
        JobState::Completed => Flaw::NoRunTime,
        JobState::Failed | JobState::Lost => Flaw::NeverStarted,
    }
}
