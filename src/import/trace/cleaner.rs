//! The cleaning that every format shares, and the account of what it dropped or changed.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::size::{Size, Sizes};
use super::{Options, Purpose};
use crate::engine::model::cluster::LONGEST_NAME;
use crate::engine::model::trace::{MOST_JOBS, Trace, TraceJob};
use crate::engine::model::wording::counted;
use crate::engine::model::{JobId, Span, Time};
use crate::sys::memory;
use crate::sys::textfile::excerpt;

/// What a job may need beside its place in the list: a label, requests, resources, and entries in sets of ids.
const BYTES_BESIDE_A_JOB: usize = 64;
/// Stands for an id that `finish` will choose. A trace's own ids are at most `i64::MAX`.
pub const UNNUMBERED: JobId = JobId(u64::MAX);

/// Why a record was dropped.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    NoWidth,
    NoRunTime,
    NoSubmitTime,
    NoRequest,
    NeverStarted,
    NotEnded,
    Part,
}

pub struct Cleaner<'a> {
    pub options: &'a Options,
    pub trace: Trace,
    /// Whether the file has dates, which `--zone` and `--dates` are for.
    pub has_dates: bool,
    /// `finish` then makes the first submit second 0.
    pub counts_from_1970: bool,
    /// Records that had the id of an earlier one.
    pub repeats: u64,
    /// Jobs that did not complete where they first ran.
    pub unsuccessful: u64,
    /// Jobs that had several attempts there.
    pub retried: u64,
    sizes: Sizes,
    user_indices: FxHashMap<String, u32>,
    greatest_id: Option<u64>,
    /// Only needed once ids have failed to ascend.
    ids: Option<FxHashSet<JobId>>,
    /// For each flaw, the first job with it and how many there were.
    dropped: BTreeMap<Flaw, (String, u64)>,
    unnumbered: usize,
    cut: u64,
    unrequested: u64,
}

impl<'a> Cleaner<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            trace: Trace { unit: options.unit, ..Trace::default() },
            has_dates: false,
            counts_from_1970: false,
            repeats: 0,
            unsuccessful: 0,
            retried: 0,
            sizes: Sizes::default(),
            user_indices: FxHashMap::default(),
            greatest_id: None,
            ids: None,
            dropped: BTreeMap::new(),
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

    pub fn reject(&mut self, flaw: Flaw, name: impl FnOnce() -> String) {
        self.dropped.entry(flaw).or_insert_with(|| (name(), 0)).1 += 1;
    }

    /// Whether a job that ran was dropped for want of a figure.
    pub fn lacks_figures(&self) -> bool {
        self.dropped.keys().any(|flaw| *flaw <= Flaw::NoSubmitTime)
    }

    /// Gives the job its width and resources.
    pub fn fit(&mut self, job: &mut TraceJob, size: Size) -> Result<(), String> {
        self.sizes.fit(job, size, self.options, &mut self.trace)
    }

    #[inline]
    pub fn flaw(&self, job: &TraceJob) -> Option<Flaw> {
        match self.options.purpose {
            purpose if job.nodes == 0 && purpose != Purpose::RunTimes => Some(Flaw::NoWidth),
            _ if job.walltime < Span::ZERO => Some(Flaw::NoRunTime),
            _ if job.submit < Time::ZERO => Some(Flaw::NoSubmitTime),
            _ if job.request == Span::ZERO && self.options.only_stated_requests => Some(Flaw::NoRequest),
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

    #[inline(always)]
    pub fn keep(&mut self, mut job: TraceJob) -> Result<()> {
        check_room(&mut self.trace.jobs)?;
        if job.request == Span::ZERO && self.options.purpose == Purpose::Schedule {
            job.request = job.exact_request();
            self.unrequested += 1;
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
    fn first_free_id(&self) -> u64 {
        self.greatest_id.map_or(1, |greatest| greatest + 1)
    }

    fn start_at_the_first_submit(&mut self) -> Result<()> {
        let Some(first) = self.trace.jobs.iter().map(|job| job.submit - job.held()).min() else { return Ok(()) };
        self.trace.jobs.iter_mut().for_each(|job| job.submit = Time::ZERO + (job.submit - first));
        let date = Timestamp::from_microsecond(first.0)?.to_zoned_datetime(self.options.zone());
        self.trace.notes.insert(0, format!("second 0 is the first submit, {}", date.strftime("%F %T %:z")));
        Ok(())
    }

    pub fn finish(mut self, origin: &str) -> Result<Trace> {
        if self.repeats > 0 {
            let (records, first) = (counted(self.repeats, "record"), self.first_free_id());
            self.trace.notes.push(format!("gave new ids, from {first}, to {records} with the id of an earlier one"));
        }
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
            // These were real work, so without many of them the waits are too short.
            let is_weighty = *flaw <= Flaw::NoSubmitTime && *count * 20 > self.trace.jobs.len() as u64;
            let said = if is_weighty { &mut self.trace.warnings } else { &mut notes };
            said.push(format!("dropped {count} of {records}: {} ({which} {first})", flaw.cause()));
        }
        if self.trace.jobs.is_empty() {
            bail!(
                "{}",
                [vec![format!("{origin} has no jobs to use")], notes, self.trace.notes, self.trace.warnings]
                    .concat()
                    .join("; ")
            );
        }
        if self.counts_from_1970 && self.options.purpose != Purpose::RunTimes {
            self.start_at_the_first_submit()?;
        }
        self.sizes.explain(self.options, &mut self.trace);
        let dating = [("--zone", self.options.zone.is_some()), ("--dates", self.options.dates.is_some())];
        for (flag, _) in dating.into_iter().filter(|(_, is_given)| *is_given && !self.has_dates) {
            notes.push(format!("{flag} is ignored; the trace has no dates"));
        }
        let size = self.options.nodes.or(self.trace.nodes);
        if let Some(narrowed @ 1..) = size.filter(|_| self.options.narrow).map(|size| self.narrow(size)) {
            notes.push(format!(
                "narrowed {} to the machine's size, with times longer in proportion",
                counted(narrowed, "job")
            ));
        }
        let mut spellings = FxHashMap::default();
        let mut users = self.trace.users.iter();
        if let Some((first, second)) = users.find_map(|name| Some((spellings.insert(name.to_lowercase(), name)?, name)))
        {
            notes.push(format!("`{first}` and `{second}` differ only in letter case, and count as two users"));
        }
        if self.retried > 0 {
            let jobs = counted(self.retried, "job");
            notes.push(format!("joined the attempts of {jobs} that had several, to run as long as all of them did"));
        }
        if self.cut > 0 {
            notes.push(format!("cut {} to the requested time, which was shorter", counted(self.cut, "run time")));
        }
        if self.unrequested > 0 {
            notes.push(format!("took the run time as the request of {} without one", counted(self.unrequested, "job")));
        }
        if self.unrequested == self.trace.jobs.len() as u64 {
            self.trace
                .warnings
                .push("without time limits in the trace, every job asks for exactly its run time".into());
        }
        self.trace.notes.append(&mut notes);
        Ok(self.trace)
    }
}

/// Makes room for one more of a trace's records, within the limit and the memory that there is.
#[inline(always)]
pub fn check_room<T>(records: &mut Vec<T>) -> Result<()> {
    if records.len() == records.capacity() { make_room(records) } else { Ok(()) }
}

#[cold]
fn make_room<T>(records: &mut Vec<T>) -> Result<()> {
    let count = records.len();
    ensure!(count < MOST_JOBS, "the trace has more than the limit of {MOST_JOBS} jobs");
    // Smaller steps for a long list leave less unused, and notice sooner what its records hold elsewhere.
    let more = count.clamp(1024, 1 << 20).min(MOST_JOBS - count);
    let bytes = more * (size_of::<T>() + BYTES_BESIDE_A_JOB);
    memory::require(bytes as u64, format_args!("reading more than {count} jobs"))?;
    records.reserve_exact(more);
    Ok(())
}

impl Flaw {
    fn cause(self) -> &'static str {
        match self {
            Self::NoWidth => "no nodes or processors",
            Self::NoRunTime => "no run time",
            Self::NoRequest => "no requested time",
            Self::NoSubmitTime => "no submit time",
            Self::NeverStarted => "never started",
            Self::Part => "a part of a job that has a record of the whole",
            Self::NotEnded => "still pending or running",
        }
    }
}
