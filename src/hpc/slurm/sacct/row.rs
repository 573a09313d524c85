//! Turns the cells of one line into an allocation or a step.

use std::ops::Range;

use super::attempt::{Asked, Attempt, Names, Steps};
use super::faults::Fault;
use super::header::{Column, Header};
use super::layout::Layout;
use crate::engine::model::{Span, Time};
use crate::hpc::slurm::values::MIB;
use crate::hpc::slurm::{JobRef, State, values};
use crate::sys::textfile::dates::{Dates, Order, Precision, Reading, Stamp};

/// No task fills more in less than the millisecond that TotalCPU would show.
const MOST_IDLE_MEMORY: u64 = 8 << 20;

pub struct Row<'a> {
    header: &'a Header,
    line: &'a str,
    cells: &'a [Range<usize>],
    /// The column that takes the surplus cells, and how many there are.
    stretched: (usize, usize),
    unreadable: Vec<Column>,
}

impl<'a> Row<'a> {
    /// `None` if the line has too few cells, or too many and no column that could hold a delimiter.
    pub fn new(header: &'a Header, line: &'a str, cells: &'a [Range<usize>]) -> Option<Self> {
        let row = |stretched| Self { header, line, cells, stretched, unreadable: Vec::new() };
        if cells.len() == header.width || (header.trailing_delimiter && cells.len() + 1 == header.width) {
            return Some(row((usize::MAX, 0)));
        }
        let surplus = cells.len().checked_sub(header.width)?;
        header.free_text.iter().map(|&place| row((place, surplus))).min_by_key(Row::misfits)
    }

    /// How many cells look as if they belong to another column.
    fn misfits(&self) -> usize {
        use Column::{Cpus, Elapsed, End, JobId, MaxRss, Nodes, ReqMem, Start, Submit, Timelimit, TotalCpu};
        let numeric = [JobId, Submit, Start, End, Elapsed, Timelimit, Nodes, Cpus, TotalCpu, ReqMem, MaxRss];
        let fits = |text: &str| values::is_blank(text) || text.starts_with(|c: char| c.is_ascii_digit());
        let strange_state = matches!(State::parse(self.text(Column::State)), State::Other(_));
        let broken = [Column::JobName, Column::User, Column::Account, Column::Partition, Column::Cluster];
        numeric.into_iter().filter(|column| !fits(self.text(*column))).count()
            + broken.into_iter().filter(|column| self.text(*column).contains('\n')).count()
            + usize::from(strange_state)
    }

    /// Inlined, since most of the columns that are asked for are absent.
    #[inline(always)]
    pub fn text(&self, column: Column) -> &'a str {
        self.header.place(column).map_or("", |place| self.cell(place))
    }

    fn cell(&self, place: usize) -> &'a str {
        let (stretched, surplus) = self.stretched;
        let first = if place > stretched { place + surplus } else { place };
        let last = if place >= stretched { place + surplus } else { place };
        self.line[self.cells[first].start..self.cells[last].end].trim_ascii()
    }

    fn has(&self, column: Column) -> bool {
        self.header.place(column).is_some()
    }

    /// A padded column ends with `+` where its text does not fit.
    fn is_cut(&self, column: Column) -> bool {
        matches!(self.header.layout, Layout::Padded(_)) && self.text(column).ends_with('+')
    }

    /// What was amiss in the cells that have been read. A cut name or state changes no figure.
    pub fn faults(&self, is_step: bool) -> impl Iterator<Item = (Fault, Column)> {
        use Column::{AllocTres, JobId, MaxRss, NodeList, Partition, ReqMem, Timelimit, TotalCpu, User};
        let matter: &[Column] =
            if is_step { &[MaxRss] } else { &[JobId, User, Partition, Timelimit, TotalCpu, AllocTres, NodeList] };
        let matter = if matches!(self.header.layout, Layout::Padded(_)) { matter } else { &[] };
        let cut = matter.iter().chain(&self.unreadable).find(|column| self.is_cut(**column));
        let rounded = self.text(ReqMem).starts_with("0.").then_some((Fault::RoundedMemory, ReqMem));
        let unreadable = self.unreadable.iter().filter(|column| !self.is_cut(**column));
        unreadable
            .map(|column| (Fault::Cell, *column))
            .chain(cut.map(|column| (Fault::CutCell, *column)))
            .chain(rounded)
    }

    /// Whether the row lacks something that `job` has, and that only steps lack.
    pub fn could_be_step_of(&self, job: &Attempt) -> bool {
        let own = [
            (Column::User, !job.user.is_empty()),
            (Column::Partition, !job.partition.is_empty()),
            (Column::Timelimit, job.time_limit.is_some()),
        ];
        own.into_iter().any(|(column, job_has)| job_has && self.has(column) && self.text(column).is_empty())
    }

    fn read<T>(&mut self, column: Column, parse: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let text = self.text(column);
        if values::is_blank(text) {
            return None;
        }
        let value = parse(text);
        if value.is_none() {
            self.unreadable.push(column);
        }
        value
    }

    /// Reads the column in `[D-]HH:MM:SS`, or else its twin that counts in `unit` seconds.
    fn span(&mut self, formatted: Column, raw: Column, unit: f64) -> Option<Span> {
        if self.has(formatted) {
            return self.read(formatted, duration);
        }
        self.read(raw, values::seconds).map(|span| span.times(unit))
    }

    fn resource(&self, name: &str) -> Option<&'a str> {
        [Column::AllocTres, Column::ReqTres].into_iter().find_map(|list| values::resource(self.text(list), name))
    }

    /// A job that has not started has no allocation, so its request stands in.
    fn count(&mut self, column: Column, resource: &str) -> Option<u32> {
        let requested = |row: &Self| values::count(row.resource(resource)?);
        match self.read(column, values::count) {
            Some(0) => requested(self).or(Some(0)),
            read => read.or_else(|| requested(self)),
        }
    }

    fn gpus(&self) -> Option<u32> {
        let stated = self.has(Column::AllocTres) || self.has(Column::AllocGres);
        let names_gpus = |list| self.has(list) && self.text(list).contains("gpu");
        if ![Column::AllocTres, Column::ReqTres, Column::AllocGres].into_iter().any(names_gpus) {
            return stated.then_some(0);
        }
        let untyped = self.resource("gres/gpu").and_then(values::count);
        let typed = |column, prefix: &str| {
            let items = self.text(column).split(',').filter(|item| item.starts_with(prefix));
            items.filter_map(|item| values::count(item.rsplit([':', '=']).next()?)).reduce(u32::saturating_add)
        };
        let lists = [(Column::AllocTres, "gres/gpu:"), (Column::ReqTres, "gres/gpu:"), (Column::AllocGres, "gpu:")];
        let found = untyped.or_else(|| lists.into_iter().find_map(|(list, prefix)| typed(list, prefix)));
        found.or(stated.then_some(0))
    }

    /// Before 21.08 a request is per node (`4Gn`) or per CPU (`4Gc`).
    fn memory(&mut self, nodes: Option<u32>, cpus: Option<u32>) -> Option<u64> {
        let request = |text: &str| {
            let (size, times) = match text.as_bytes().last() {
                Some(b'n' | b'N') => (&text[..text.len() - 1], nodes),
                Some(b'c' | b'C') => (&text[..text.len() - 1], cpus),
                _ => (text.trim_end_matches('?'), Some(1)),
            };
            let size = values::scaled(size, MIB)?;
            Some(times.map(|times| size.saturating_mul(times.into())))
        };
        let bytes = match self.text(Column::ReqMem) {
            "" => values::scaled(self.resource("mem")?, MIB),
            _ => self.read(Column::ReqMem, request)?,
        };
        bytes.filter(|bytes| *bytes > 0)
    }

    /// Without its column, a job is known to be unfinished by its end.
    fn state(&self, elapsed: Option<Span>) -> Option<State> {
        match self.text(Column::State) {
            "" if !self.text(Column::End).eq_ignore_ascii_case("Unknown") => None,
            "" => Some(if elapsed > Some(Span::ZERO) { State::Running } else { State::Pending }),
            text => Some(State::parse(text)),
        }
    }

    pub fn step(&mut self, name: &str) -> Steps {
        let before = self.unreadable.len();
        let tasks = self.read(Column::Tasks, values::count);
        let per_task = self.read(Column::MaxRss, |text| values::scaled(text, 1));
        let mut step = Steps { most_tasks: tasks.filter(|_| Steps::is_of_srun(name)), ..Steps::default() };
        for (resource, amount) in self.text(Column::TresUsageInTot).split(',').filter_map(|item| item.split_once('=')) {
            match resource {
                "cpu" => step.cpu_time = values::duration(amount),
                "mem" => step.peak_memory = values::scaled(amount, 1).filter(|bytes| *bytes > 0),
                "gres/gpuutil" => step.gpu_percent = values::count(amount),
                _ => {}
            }
        }
        let times_tasks = u64::from(tasks.unwrap_or(1).max(1));
        if step.peak_memory.is_none() {
            step.memory_in_doubt = self.unreadable.len() > before;
            step.peak_memory =
                per_task.filter(|_| !step.memory_in_doubt).map(|bytes| bytes.saturating_mul(times_tasks));
        }
        step.cpu_time = step.cpu_time.or_else(|| Some(duration(self.text(Column::AveCpu))?.times(times_tasks as f64)));
        step.lacks_cpu_time = step.cpu_time.is_none()
            && per_task > Some(MOST_IDLE_MEMORY)
            && Steps::is_of_srun(name)
            && duration(self.text(if self.has(Column::TotalCpu) { Column::TotalCpu } else { Column::UserCpu }))
                == Some(Span::ZERO);
        let average_use = || values::count(values::resource(self.text(Column::TresUsageInAve), "gres/gpuutil")?);
        step.gpu_percent = step.gpu_percent.or_else(average_use);
        let has_gauges = self.has(Column::MaxRss) || self.has(Column::TresUsageInTot);
        let is_measured = step.peak_memory.is_some() || step.cpu_time.is_some() || step.memory_in_doubt;
        Steps { measured: (is_measured || has_gauges && !name.is_empty()).then_some(is_measured), ..step }
    }

    /// Submit, Eligible, Start and End. A date without a time of day would pass for midnight.
    pub fn stamps(&mut self, dates: &mut Dates) -> [Option<Stamp>; 4] {
        Column::DATES
            .map(|column| self.read(column, |text| dates.read(text).filter(|stamp| stamp.precision != Precision::Day)))
    }

    /// Without an `order` of day and month, the times are unknown.
    pub fn attempt(
        &mut self,
        id: JobRef,
        stamps: [Option<Stamp>; 4],
        order: Option<Order>,
        names: &mut Names,
    ) -> Attempt {
        let elapsed = self.span(Column::Elapsed, Column::ElapsedRaw, 1.0);
        let suspended = self.read(Column::Suspended, duration);
        let [submit, eligible, start, end] =
            stamps.map(|stamp| Some(stamp?.at(order?)).filter(|at| at.earlier > Time::ZERO));
        let lasted = elapsed.map(|elapsed| elapsed + suspended.unwrap_or_default());
        let [submit, start, mut end] = settle([submit, start, end], lasted);
        let eligible = eligible.map(|at| if Some(at.earlier) < submit { at.later } else { at.earlier });
        // A spreadsheet drops the seconds of dates, but not those of Elapsed.
        if stamps[3].is_some_and(|stamp| stamp.precision == Precision::Minute)
            && let (Some(start), Some(shown), Some(lasted)) = (start, end, lasted)
            && ((start + lasted) - shown).0.abs() < Span::secs(60).0
        {
            end = Some(start + lasted);
        }
        let nodes = self.count(Column::Nodes, "node");
        let cpus = match self.count(Column::Cpus, "cpu") {
            Some(0) => self.read(Column::ReqCpus, values::count).or(Some(0)),
            None if !self.has(Column::Cpus) => self.read(Column::ReqCpus, values::count),
            cpus => cpus,
        };
        let has_factors = self.has(Column::Cpus) && (self.has(Column::Elapsed) || self.has(Column::ElapsedRaw));
        let cpu_allocated = if has_factors || !(self.has(Column::CpuTime) || self.has(Column::CpuTimeRaw)) {
            cpus.zip(elapsed).map(|(cpus, elapsed)| Span(elapsed.0.saturating_mul(cpus.into())))
        } else {
            self.span(Column::CpuTime, Column::CpuTimeRaw, 1.0)
        };
        let cpu_used = if self.has(Column::TotalCpu) {
            self.read(Column::TotalCpu, duration)
        } else {
            let user = self.read(Column::UserCpu, duration);
            user.zip(self.read(Column::SystemCpu, duration)).map(|(user, system)| user + system)
        };
        // Most sites leave usage to the rows of steps.
        let gauges = [Column::Tasks, Column::MaxRss, Column::AveCpu, Column::TresUsageInTot, Column::TresUsageInAve];
        let has_usage = gauges.into_iter().any(|column| !self.text(column).is_empty());
        Attempt {
            id,
            name: self.text(Column::JobName).to_owned(),
            cluster: names.share(self.text(Column::Cluster)),
            user: names.share(self.text(Column::User)),
            account: names.share(self.text(Column::Account)),
            partition: names.share(self.text(Column::Partition)),
            state: self.state(elapsed),
            cancelled_by_root: self.text(Column::State).ends_with(" by 0"),
            exit: self.read(Column::ExitCode, |text| {
                // A spreadsheet saves `124:0` as `124:00:00`.
                let mut parts = text.split(':');
                Some((parts.next()?.parse().ok()?, parts.next().unwrap_or("0").parse().ok()?))
            }),
            submit,
            eligible,
            start,
            end,
            elapsed,
            suspended,
            time_limit: self.span(Column::Timelimit, Column::TimelimitRaw, 60.0),
            nodes,
            node_list: self
                .read(Column::NodeList, |list| Some(list).filter(|_| !list.ends_with('+')))
                .unwrap_or_default()
                .to_owned(),
            cpus,
            gpus: self.gpus(),
            memory: self.memory(nodes, cpus),
            cpu_allocated,
            cpu_used,
            submit_line: self.text(Column::SubmitLine).to_owned(),
            steps: if has_usage { self.step("") } else { Steps::default() },
            asked: None,
        }
    }

    pub fn asked(&mut self) -> Asked {
        Asked {
            nodes: self.read(Column::ReqNodes, values::count),
            cpus: self.read(Column::ReqCpus, values::count),
            qos: self.text(Column::Qos).into(),
            constraints: self.text(Column::Constraints).into(),
            reservation: self.text(Column::Reservation).into(),
            memory: self.text(Column::ReqMem).into(),
            gres: self.text(Column::ReqGres).into(),
            tres: self.text(Column::ReqTres).into(),
            allocated_tres: self.text(Column::AllocTres).into(),
        }
    }
}

/// The longest times are those that a padded column cuts, as in `15-18:14:+`. They lose only their last digits.
fn duration(text: &str) -> Option<Span> {
    values::duration(text).or_else(|| as_time_of_day(text)).or_else(|| {
        let (days, clock) = text.strip_suffix('+')?.split_once('-')?;
        values::duration(&format!("{days}-{clock}{}", "00:00:00".get(clock.len()..)?))
    })
}

/// A spreadsheet may save `00:30:00` as `12:30:00 AM`.
fn as_time_of_day(text: &str) -> Option<Span> {
    let (clock, half) = text.split_once(' ')?;
    let half_day = Span::secs(12 * 3600).0;
    let halves = ["AM", "PM"].iter().position(|name| half.eq_ignore_ascii_case(name))? as i64;
    Some(Span(values::duration(clock).filter(|_| clock.len() >= "1:00:00".len())?.0 % half_day + halves * half_day))
}

/// Picks the meanings of submit, start and end that are in order and agree with the elapsed time.
fn settle(readings: [Option<Reading>; 3], elapsed: Option<Span>) -> [Option<Time>; 3] {
    let pick = |choice: usize| {
        std::array::from_fn(|i| readings[i].map(|at| if choice >> i & 1 == 0 { at.earlier } else { at.later }))
    };
    if readings.iter().flatten().all(|at| at.earlier == at.later) {
        return pick(0);
    }
    let misfit = |&[submit, start, end]: &[Option<Time>; 3]| {
        let ran = end.zip(start).map(|(end, start)| end - start);
        let waited = start.or(end).zip(submit).map(|(start, submit)| start - submit);
        let backwards = [ran, waited].into_iter().flatten().any(|span| span < Span::ZERO);
        (backwards, ran.zip(elapsed).map(|(ran, elapsed)| ran.0.abs_diff(elapsed.0)), waited)
    };
    (0..8).map(pick).min_by_key(misfit).unwrap_or_default()
}
