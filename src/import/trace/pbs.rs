//! The accounting of PBS or Torque as a trace: a job for each record of an end.

use std::io::Read;

use anyhow::Result;

use super::cleaner::{Cleaner, Flaw};
use super::log;
use super::log::Logged;
use super::size::Size;
use crate::hpc::torque::finished;

pub fn read(text: impl Read, origin: &str, cleaner: &mut Cleaner) -> Result<()> {
    let mut finished = finished::read(text, origin)?;
    cleaner.trace.warnings.append(&mut finished.warnings);
    // The log is in the order of the ends, which must not decide between jobs of one instant.
    finished.jobs.sort_by_key(|job| (job.arrival(), job.id));
    for job in &finished.jobs {
        let logged = Logged {
            id: &job.id.to_string(),
            user: job.user.as_deref().unwrap_or_default(),
            submit: job.created,
            arrival: job.arrival(),
            run: job.started.map(|start| job.ended - start).ok_or(Flaw::NeverStarted),
            limit: job.time_limit,
            size: Size::of_allocation(job.nodes, job.cpus, job.gpus),
            has_failed: !job.completed,
        };
        logged.take(origin, cleaner)?;
    }
    log::explain("PBS", cleaner);
    Ok(())
}
