//! The accounting of PBS or Torque as a trace, of the jobs that `import` finds in it.

use std::io::Read;

use anyhow::Result;

use super::cleaner::{Cleaner, Flaw};
use super::log;
use super::log::Logged;
use super::size::Size;
use crate::engine::model::Span;
use crate::hpc::torque::accounting;
use crate::import::logs;

pub fn is_record(line: &str) -> bool {
    accounting::parse(line.trim()).is_ok()
}

pub fn read(text: impl Read, origin: &str, cleaner: &mut Cleaner) -> Result<()> {
    let mut import = logs::read_accounting_text(text, origin, cleaner.options.zone.as_ref())?;
    cleaner.trace.warnings.extend(import.skipped);
    cleaner.trace.damage.append(&mut import.damage);
    for job in &import.jobs {
        let attempts = job.attempts.iter().filter_map(|run| Some((run.end?.0 - run.start?, run.time_limit)));
        let whole =
            if job.has_ended() { log::join(attempts, cleaner).ok_or(Flaw::NeverStarted) } else { Err(Flaw::NotEnded) };
        let logged = Logged {
            id: &job.label.clone().unwrap_or_else(|| job.number.to_string()),
            user: job.user.as_deref().unwrap_or_default(),
            submit: job.submitted,
            arrival: job.arrival(),
            run: whole.map(|(run, _)| (run - job.suspended).max(Span::ZERO)),
            limit: whole.ok().and_then(|(_, limit)| limit),
            size: Size::of_allocation(job.nodes, job.cpus, Some(job.gpus)),
            has_failed: job.failure.is_some(),
        };
        logged.take(origin, cleaner)?;
    }
    log::explain("PBS", cleaner);
    Ok(())
}
