//! The jobs of a stored run as a trace.

use anyhow::{Result, ensure};

use super::Options;
use super::cleaner::{Cleaner, Flaw};
use super::log::Logged;
use super::size::Size;
use crate::engine::analysis::History;
use crate::engine::analysis::history::{Job, JobState};
use crate::engine::model::Span;
use crate::engine::model::cluster::Unit;
use crate::engine::model::run::Source;
use crate::engine::model::trace::Trace;

pub fn read(history: &History, source: Source, origin: &str, options: &Options) -> Result<Trace> {
    ensure!(
        history.damage.is_empty(),
        "{origin} may lack jobs, as its logs are damaged: {}",
        history.damage.join("; ")
    );
    let machine = history.cluster.as_ref();
    let counts_cpus = machine.is_some_and(|machine| machine.unit == Unit::Cpus);
    let keeps_machine = options.nodes.is_none() && !options.has_cluster;
    let options =
        Options { unit: if counts_cpus && keeps_machine { Unit::Cpus } else { options.unit }, ..options.clone() };
    let mut cleaner = Cleaner::new(&options);
    // A machine whose tasks shared nodes is more than its size.
    cleaner.trace.nodes = machine.filter(|machine| machine.capacity.is_empty()).map(|machine| machine.nodes);
    for job in &history.jobs {
        let resources = history.details.get(&job.id).map(|detail| &detail.resources);
        let demand = history.demand_of(job, source);
        let size = if counts_cpus {
            Size::default()
        } else {
            Size { width: Some(history.claim_of(job).width), counts_nodes: true, ..Size::default() }
        };
        let arrival = job.submit_known.then_some(job.submitted);
        let logged = Logged {
            id: &history.label_of(job.id),
            user: history.user_of(job).unwrap_or_default(),
            submit: arrival.map(|at| at - history.holds.get(&job.id).copied().unwrap_or_default()),
            arrival,
            run: demand.run.ok_or_else(|| flaw_of(job)),
            limit: None,
            size: size.with_totals(demand.cpus, demand.gpus),
            has_failed: job.state == JobState::Failed,
        };
        let Some(mut replayed) = logged.job(origin, &mut cleaner)? else { continue };
        for (name, total) in resources.into_iter().flatten().filter(|_| options.has_cluster) {
            let each = total / f64::from(history.claim_of(job).width.max(1));
            replayed.extra.get_or_insert_default().resources.entry(name.clone()).or_insert(each);
        }
        if !demand.requests.is_empty() {
            replayed.set_requests(&demand.requests);
        }
        if source == Source::Imported {
            cleaner.cut_to_request(&mut replayed);
            cleaner.retried += u64::from(job.attempts.len() > 1 && job.work == Span::ZERO);
        }
        cleaner.keep(replayed)?;
    }
    cleaner.finish(origin)
}

fn flaw_of(job: &Job) -> Flaw {
    match job.state {
        JobState::Unfinished => Flaw::NotEnded,
        JobState::Completed => Flaw::NoRunTime,
        JobState::Failed | JobState::Lost => Flaw::NeverStarted,
    }
}
