//! The cleaning that every format shares, and the account of what it dropped or changed.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Options, Purpose};
use crate::model::cluster::{LONGEST_NAME, Unit};
use crate::model::trace::{Trace, TraceJob};
use crate::model::{JobId, Span, Time};
use crate::spelling::counted;
use crate::textfile::excerpt;

const MOST_JOBS: usize = 20_000_000;
/// Stands for an id that `finish` will choose. A trace's own ids are at most `i64::MAX`.
pub const UNNUMBERED: JobId = JobId(u64::MAX);

/// Why a record was dropped.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    TooWide { nodes: u32 },
    NoWidth,
    NoRunTime,
    NoRequest,
    NoSubmitTime,
    NotEnded,
}

pub struct Intake<'a> {
    pub options: &'a Options,
    pub trace: Trace,
    user_indices: FxHashMap<String, u32>,
    greatest_id: Option<u64>,
    /// Only needed once ids have failed to ascend.
    ids: Option<FxHashSet<JobId>>,
    /// For each flaw, the first job with it and how many there were.
    dropped: BTreeMap<Flaw, (String, u64)>,
    /// Node-seconds.
    too_wide_work: f64,
    unnumbered: usize,
    cut: u64,
    unrequested: u64,
}

impl<'a> Intake<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            trace: Trace::default(),
            user_indices: FxHashMap::default(),
            greatest_id: None,
            ids: None,
            dropped: BTreeMap::new(),
            too_wide_work: 0.0,
            unnumbered: 0,
            cut: 0,
            unrequested: 0,
        }
    }

    pub fn user(&mut self, name: &str) -> u32 {
        if let Some(&index) = self.user_indices.get(name) {
            return index;
        }
        let index = self.trace.users.len() as u32;
        self.user_indices.insert(name.to_owned(), index);
        self.trace.users.push(name.into());
        index
    }

    #[inline]
    pub fn has_id(&mut self, id: JobId) -> bool {
        self.greatest_id.is_some_and(|greatest| id.0 <= greatest)
            && self.ids.get_or_insert_with(|| self.trace.jobs.iter().map(|job| job.id).collect()).contains(&id)
    }

    pub fn reject(&mut self, flaw: Flaw, work: f64, name: impl FnOnce() -> String) {
        if matches!(flaw, Flaw::TooWide { .. }) {
            self.too_wide_work += work;
        }
        self.dropped.entry(flaw).or_insert_with(|| (name(), 0)).1 += 1;
    }

    fn size(&self) -> Option<u32> {
        self.options.nodes.or(self.trace.nodes)
    }

    /// `extent` is the largest width that the record mentions.
    #[inline]
    pub fn flaw(&self, job: &TraceJob, extent: u32) -> Option<Flaw> {
        let purpose = self.options.purpose;
        let must_fit = || matches!(purpose, Purpose::Batch | Purpose::BatchWithNewRequests) && !self.options.narrow;
        match self.size() {
            Some(nodes) if extent > nodes && must_fit() => Some(Flaw::TooWide { nodes }),
            _ if job.nodes == 0 && purpose != Purpose::RunTimes => Some(Flaw::NoWidth),
            _ if job.walltime <= Span::ZERO => Some(Flaw::NoRunTime),
            _ if job.submit < Time::ZERO => Some(Flaw::NoSubmitTime),
            _ => None,
        }
    }

    /// A log's job that overran its limit, by the time that a kill takes, counts as ending at the limit.
    pub fn cut_to_request(&mut self, job: &mut TraceJob) {
        if job.request > Span::ZERO && job.walltime > job.request {
            job.walltime = job.request;
            self.cut += 1;
        }
    }

    pub fn lacks_request(&self, job: &TraceJob) -> bool {
        job.request == Span::ZERO && self.options.purpose == Purpose::Batch
    }

    pub fn supply_request(&mut self, job: &mut TraceJob) {
        if self.lacks_request(job) {
            job.request = job.walltime;
            self.unrequested += 1;
        }
    }

    #[inline(always)]
    pub fn keep(&mut self, job: TraceJob) -> Result<(), String> {
        if self.trace.jobs.len() == self.trace.jobs.capacity() {
            self.make_room()?;
        }
        if job.id == UNNUMBERED {
            self.unnumbered += 1;
        } else {
            self.greatest_id = self.greatest_id.max(Some(job.id.0));
            if let Some(ids) = &mut self.ids {
                ids.insert(job.id);
            }
        }
        self.trace.jobs.push(job);
        Ok(())
    }

    #[cold]
    fn make_room(&mut self) -> Result<(), String> {
        match self.trace.jobs.len() {
            MOST_JOBS.. => Err(format!("the trace has more than the limit of {MOST_JOBS} jobs")),
            count => (self.trace.jobs.try_reserve_exact(count.max(1024).min(MOST_JOBS - count)))
                .map_err(|_| format!("there is no memory for more than {count} jobs")),
        }
    }

    /// Answers how many jobs were too wide.
    fn narrow(&mut self, size: u32) -> u64 {
        let mut count = 0;
        for job in self.trace.jobs.iter_mut().filter(|job| job.nodes > size) {
            let factor = f64::from(job.nodes) / f64::from(size);
            let later = job.extra.iter_mut().flat_map(|extra| &mut extra.later_requests);
            for time in [&mut job.walltime, &mut job.request].into_iter().chain(later) {
                *time = time.times(factor).min(Span::LONGEST);
            }
            job.nodes = size;
            count += 1;
        }
        count
    }

    /// The first id that `finish` will give out.
    pub fn first_free_id(&self) -> u64 {
        self.greatest_id.map_or(1, |greatest| greatest + 1)
    }

    pub fn finish(mut self, origin: &str) -> Result<Trace> {
        for (id, job) in (self.first_free_id()..)
            .take(self.unnumbered)
            .zip(self.trace.jobs.iter_mut().filter(|job| job.id == UNNUMBERED))
        {
            job.id = JobId(id);
        }
        if let Some(name) = self.trace.users.iter().find(|name| name.len() > LONGEST_NAME) {
            bail!("{origin}: the user name `{}…` is longer than the limit of {LONGEST_NAME} bytes", excerpt(name, 20));
        }
        let dropped: u64 = self.dropped.values().map(|(_, count)| count).sum();
        let records = counted(dropped + self.trace.jobs.len() as u64, "record");
        let mut notes: Vec<String> = Vec::new();
        for (flaw, (first, count)) in &self.dropped {
            let which = if *count == 1 { "job" } else { "the first is job" };
            notes.push(format!("dropped {count} of {records}: {} ({which} {first})", flaw.cause(self.options.unit)));
        }
        if self.trace.jobs.is_empty() {
            bail!("{}", [vec![format!("{origin} has no jobs to use")], notes, self.trace.notes].concat().join("; "));
        }
        if let Some(narrowed @ 1..) = self.size().filter(|_| self.options.narrow).map(|size| self.narrow(size)) {
            notes.push(format!(
                "narrowed {} to the machine's size, with times longer in proportion",
                counted(narrowed, "job")
            ));
        }
        if self.too_wide_work > 0.0 {
            let kept: f64 = self.trace.jobs.iter().map(TraceJob::work).sum();
            self.trace.dropped_work = self.too_wide_work / (self.too_wide_work + kept);
        }
        let mut spellings = FxHashMap::default();
        let mut users = self.trace.users.iter();
        if let Some((first, second)) = users.find_map(|name| Some((spellings.insert(name.to_lowercase(), name)?, name)))
        {
            notes.push(format!("`{first}` and `{second}` differ only in letter case, and count as two users"));
        }
        if self.cut > 0 {
            notes.push(format!("cut {} to the requested time, which was shorter", counted(self.cut, "run time")));
        }
        if self.unrequested > 0 {
            notes.push(format!("took the run time as the request of {} without one", counted(self.unrequested, "job")));
        }
        self.trace.notes.append(&mut notes);
        Ok(self.trace)
    }
}

impl Flaw {
    fn cause(self, unit: Unit) -> String {
        match self {
            Self::TooWide { nodes } => format!("wider than the machine's {}", unit.count(nodes)),
            Self::NoWidth => "no nodes or processors".into(),
            Self::NoRunTime => "no run time above 0".into(),
            Self::NoRequest => "no requested time, which --requests can supply".into(),
            Self::NoSubmitTime => "no submit time".into(),
            Self::NotEnded => "still pending or running".into(),
        }
    }
}
