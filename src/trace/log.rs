//! What the accounting of Slurm and PBS and our own stored runs have in common: jobs that ran somewhere before.

use anyhow::{Result, anyhow};

use super::Purpose;
use super::intake::{Flaw, Intake, UNNUMBERED};
use super::size::Size;
use crate::model::trace::TraceJob;
use crate::model::{JobId, Span, Time};
use crate::spelling::counted;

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
    pub fn job(&self, origin: &str, intake: &mut Intake) -> Result<Option<TraceJob>> {
        let mut job = TraceJob {
            submit: self.arrival.unwrap_or_default(),
            walltime: self.run.unwrap_or_default().min(Span::LONGEST),
            request: self.limit.unwrap_or_default().clamp(Span::ZERO, Span::LONGEST),
            ..TraceJob::blank(UNNUMBERED)
        };
        let flaw = match self.run {
            Err(flaw) => Some(flaw),
            _ if self.arrival.is_none() && intake.options.purpose != Purpose::RunTimes => Some(Flaw::NoSubmitTime),
            _ => {
                intake.fit(&mut job, self.size).map_err(|cause| anyhow!("{origin}, job {}: {cause}", self.id))?;
                intake.flaw(&job)
            }
        };
        if let Some(flaw) = flaw {
            intake.reject(flaw, || self.id.to_owned());
            return Ok(None);
        }
        job.user = (!self.user.is_empty()).then(|| intake.user(self.user));
        job.set_held(self.submit.map_or(Span::ZERO, |submit| job.submit - submit));
        match self.id.parse::<i64>().ok().and_then(|number| number.try_into().ok()).map(JobId) {
            Some(id) if !intake.has_id(id) => job.id = id,
            _ => job.extra.get_or_insert_default().label = Some(self.id.to_owned()),
        }
        intake.unsuccessful += u64::from(self.has_failed);
        Ok(Some(job))
    }

    pub fn take(&self, origin: &str, intake: &mut Intake) -> Result<()> {
        let Some(mut job) = self.job(origin, intake)? else { return Ok(()) };
        intake.cut_to_request(&mut job);
        intake.keep(job)
    }
}

/// `system` is the one whose accounting it was.
pub fn explain(system: &str, intake: &mut Intake) {
    (intake.has_dates, intake.counts_from_1970) = (true, true);
    if matches!(intake.options.purpose, Purpose::RunTimes | Purpose::Workload) {
        return;
    }
    let notes = &mut intake.trace.notes;
    notes.push(format!("a replay has no partitions or {system} priorities, so set its waits against other replays"));
    if intake.unsuccessful > 0 {
        let jobs = counted(intake.unsuccessful, "job");
        notes.push(format!("a replay counts as completed the {jobs} that {system} ended in another state"));
    }
}
