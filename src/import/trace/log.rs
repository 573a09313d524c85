//! What the accounting of Slurm and PBS and our own stored runs have in common: jobs that ran somewhere before.

use anyhow::{Result, anyhow};

use super::Purpose;
use super::cleaner::{Cleaner, Flaw, UNNUMBERED};
use super::size::Size;
use crate::engine::model::trace::{TraceJob, as_one_run};
use crate::engine::model::wording::counted;
use crate::engine::model::{JobId, Span, Time};

pub struct Logged<'a> {
    pub id: &'a str,
    /// Empty where it is not known.
    pub user: &'a str,
    pub submit: Option<Time>,
    /// When it became eligible, and so began to wait.
    pub arrival: Option<Time>,
    /// Or why it has none.
    pub run: Result<Span, Flaw>,
    pub limit: Option<Span>,
    pub size: Size,
    pub has_failed: bool,
}

impl Logged<'_> {
    /// Absent if the record is dropped.
    pub fn job(&self, origin: &str, cleaner: &mut Cleaner) -> Result<Option<TraceJob>> {
        let mut job = TraceJob {
            submit: self.arrival.unwrap_or_default(),
            walltime: self.run.unwrap_or_default().min(Span::LONGEST),
            request: self.limit.unwrap_or_default().clamp(Span::ZERO, Span::LONGEST),
            ..TraceJob::blank(UNNUMBERED)
        };
        let flaw = match self.run {
            Err(flaw) => Some(flaw),
            _ if self.arrival.is_none() && cleaner.options.purpose != Purpose::RunTimes => Some(Flaw::NoSubmitTime),
            _ => {
                cleaner.fit(&mut job, self.size).map_err(|cause| anyhow!("{origin}, job {}: {cause}", self.id))?;
                cleaner.flaw(&job)
            }
        };
        if let Some(flaw) = flaw {
            cleaner.reject(flaw, || self.id.to_owned());
            return Ok(None);
        }
        job.user = (!self.user.is_empty()).then(|| cleaner.user(self.user));
        job.set_held(self.submit.map_or(Span::ZERO, |submit| job.submit - submit));
        match self.id.parse::<i64>().ok().and_then(|number| number.try_into().ok()).map(JobId) {
            Some(id) if !cleaner.has_id(id) => job.id = id,
            _ => job.extra.get_or_insert_default().label = Some(self.id.to_owned()),
        }
        cleaner.unsuccessful += u64::from(self.has_failed);
        Ok(Some(job))
    }

    pub fn take(&self, origin: &str, cleaner: &mut Cleaner) -> Result<()> {
        let Some(mut job) = self.job(origin, cleaner)? else { return Ok(()) };
        cleaner.cut_to_request(&mut job);
        cleaner.keep(job)
    }
}

/// The run time and the limit of a job with these attempts. How long it needs is told by its last attempt alone.
pub fn join(
    attempts: impl Iterator<Item = (Span, Option<Span>)>,
    cleaner: &mut Cleaner,
) -> Option<(Span, Option<Span>)> {
    if cleaner.options.purpose == Purpose::RunTimes {
        return attempts.last();
    }
    let mut count = 0;
    let whole = as_one_run(attempts.inspect(|_| count += 1));
    cleaner.retried += u64::from(count > 1);
    whole
}

/// `system` is the one whose accounting it was.
pub fn explain(system: &str, cleaner: &mut Cleaner) {
    (cleaner.has_dates, cleaner.counts_from_1970) = (true, true);
    if matches!(cleaner.options.purpose, Purpose::RunTimes | Purpose::Workload) {
        return;
    }
    let notes = &mut cleaner.trace.notes;
    let twin = if system == "Slurm" { "; --scheduler slurm has them" } else { "" };
    notes.push(format!(
        "a replay has no partitions or {system} priorities, so set its waits against other replays{twin}"
    ));
    if cleaner.unsuccessful > 0 {
        let jobs = counted(cleaner.unsuccessful, "job");
        notes.push(format!("a replay counts as completed the {jobs} that {system} ended in another state"));
    }
}
