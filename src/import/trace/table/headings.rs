//! What the columns of a CSV trace mean: our own names, and those of other people's tables of jobs.

use csv::StringRecord;

use crate::engine::model::cluster::Unit;
use crate::engine::model::resources::{CPU, MEMORY};
use crate::engine::model::trace::{GPUS, Trace};
use crate::import::trace::cells::{seconds_in, words};
use crate::import::trace::{Options, Purpose};
use crate::sys::textfile::excerpt;

const MOST_COLUMNS: usize = 1000;
pub const EXPECTED: &str = "a CSV trace starts with the header `id,submit,nodes,walltime,requests`";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Id,
    Submit,
    Eligible,
    Held,
    Start,
    End,
    Walltime,
    Requests,
    /// A log's one time limit, which a job may overrun by the time that a kill takes.
    Limit,
    /// In whatever the machine's size counts.
    Width,
    Nodes,
    /// Of each task.
    Each(&'static str),
    /// Of the whole job.
    Total(&'static str),
    Distribution,
    User,
    Priority,
    State,
}

/// Each column's first name is the one in messages.
const OWN_NAMES: [(&str, Column); 19] = [
    ("id", Column::Id),
    ("jobid", Column::Id),
    ("submit", Column::Submit),
    ("nodes", Column::Width),
    ("tasks", Column::Width),
    ("walltime", Column::Walltime),
    ("runtime", Column::Walltime),
    ("requests", Column::Requests),
    ("request", Column::Requests),
    ("distribution", Column::Distribution),
    ("user", Column::User),
    ("priority", Column::Priority),
    ("cpu", Column::Each(CPU)),
    ("cpus", Column::Each(CPU)),
    ("memory", Column::Each(MEMORY)),
    ("mem", Column::Each(MEMORY)),
    ("gpus", Column::Each(GPUS)),
    ("gpu", Column::Each(GPUS)),
    ("disk", Column::Each("disk")),
];

/// Where several headings mean one thing, the first here counts. A time's name may end in `time`, `date` or `at`.
const OTHER_NAMES: [(&str, Column); 15] = [
    ("job jobnumber jobidraw taskid", Column::Id),
    ("submit submitted submission sub arrival arrived created creation ctime enqueued queued", Column::Submit),
    ("eligible", Column::Eligible),
    ("held", Column::Held),
    ("start started starting", Column::Start),
    ("end ended stop finish finished completion completed", Column::End),
    ("run wallclockruntime elapsed elapsedraw execution exec duration", Column::Walltime),
    ("requestedtime reqtime timereq timelimit wallclockreq wallclocklimit reqwalltime walltimereq", Column::Limit),
    ("requestedwalltime walltimelimit", Column::Limit),
    ("width requestednumberofresources requestednumberofprocessors res", Column::Width),
    ("cpuspertask cpuspernode corespernode ppn", Column::Each(CPU)),
    ("gpuspertask gpuspernode", Column::Each(GPUS)),
    ("username userid uid owner", Column::User),
    ("state finalstate jobstate status", Column::State),
    ("nodect", Column::Nodes),
];

/// A size is one of these, perhaps between `COUNT_WORDS`: `node_num`, `NCPUS`, `requested_gpus`.
const SIZES: [(&str, Column); 4] = [
    ("node host", Column::Nodes),
    ("cpu core proc processor slot", Column::Total(CPU)),
    ("gpu", Column::Total(GPUS)),
    ("task", Column::Width),
];
const COUNT_WORDS: [&str; 12] =
    ["requested", "req", "allocated", "alloc", "total", "numberof", "number", "num", "count", "cnt", "nb", "n"];
/// These make a heading look like a size, unless it has one of the next.
const SIZE_WORDS: [&str; 11] =
    ["node", "cpu", "core", "proc", "gpu", "gres", "tasks", "size", "width", "slots", "tres"];
/// As whole words, perhaps with an `n` or `num` before them.
const COUNTED_THINGS: &str = "threads np pes ranks hosts machines instances replicas workers executors \
    pods vms containers sockets chunks parallelism concurrency";
/// The columns of `export --table jobs` that a replay has no use for.
const RESULTS: [&str; 5] = ["wait_s", "attempts", "completions", "cause", "output"];
const OTHER_WORDS: [&str; 16] = [
    "time", "hour", "sec", "util", "used", "usage", "eff", "list", "name", "type", "model", "mem", "score", "file",
    "byte", "stres",
];

#[derive(Clone)]
pub struct Heading {
    pub column: Column,
    pub text: String,
    /// The seconds in the unit that it names, as `run_time_ms` does.
    pub unit: Option<f64>,
    /// Zero for our own names.
    rank: usize,
}

impl Column {
    pub fn name(self) -> &'static str {
        OWN_NAMES.iter().find(|(_, column)| *column == self.role()).map_or("", |(name, _)| name)
    }

    /// The same for columns of which only one can count.
    fn role(self) -> Self {
        match self {
            Self::Limit => Self::Requests,
            Self::Nodes => Self::Width,
            Self::Total(name) => Self::Each(name),
            other => other,
        }
    }

    fn is_size(self) -> bool {
        matches!(self.role(), Self::Width | Self::Each(CPU | GPUS))
    }

    pub fn is_time(self) -> bool {
        use Column::{Eligible, End, Held, Limit, Requests, Start, Submit, Walltime};
        matches!(self, Submit | Eligible | Held | Start | End | Walltime | Requests | Limit)
    }
}

impl Heading {
    pub fn of(text: &str) -> Option<Self> {
        let words = words(text);
        let heading = |(rank, column), unit| Self { column, text: excerpt(text.trim(), 100), unit, rank };
        let with_unit = || {
            let (unit, name) = words.split_last()?;
            let (unit, (rank, column)) = (seconds_in(unit)?, named(&name.concat())?);
            column.is_time().then(|| heading((rank.max(1), column), Some(unit)))
        };
        let joined = || {
            let letters = words.concat();
            let split = |unit: &str| Some((named(letters.strip_suffix(unit)?)?, seconds_in(unit)));
            let ((rank, column), unit) = ["ms", "millis", "sec", "secs", "seconds"].into_iter().find_map(split)?;
            column.is_time().then(|| heading((rank.max(1), column), unit))
        };
        with_unit().or_else(|| Some(heading(named(&words.concat())?, None))).or_else(joined)
    }

    pub fn is_own(&self) -> bool {
        self.rank == 0
    }
}

fn named(letters: &str) -> Option<(usize, Column)> {
    let own = OWN_NAMES.iter().find(|(name, _)| *name == letters).map(|&(_, column)| (0, column));
    let others = || OTHER_NAMES.iter().flat_map(|(names, column)| names.split(' ').map(|name| (name, *column)));
    let fits = |(name, column): (&str, Column)| {
        let suffixes: &[&str] = if column.is_time() { &["", "time", "timestamp", "date", "at"] } else { &[""] };
        letters.strip_prefix(name).is_some_and(|rest| suffixes.contains(&rest))
    };
    let other = || others().zip(2..).find(|(name, _)| fits(*name)).map(|((_, column), rank)| (rank, column));
    own.or_else(other).or_else(|| size(letters))
}

fn size(letters: &str) -> Option<(usize, Column)> {
    let is_count = |affix: &str| affix.is_empty() || COUNT_WORDS.contains(&affix);
    let names = SIZES.iter().flat_map(|(names, column)| names.split(' ').map(|name| (name, *column)));
    let fits = |name: &str| {
        let (before, after) = letters.split_once(name)?;
        let is_plural = after.strip_prefix('s').is_some_and(is_count);
        // A `node`, or `hosts`, is where the job ran, and Slurm's `TotalCPU` is a time.
        let is_counted = !before.is_empty() || !["", "s"].contains(&after) || is_plural && name != "host";
        Some(is_count(before) && (is_plural || is_count(after)) && is_counted && letters != "totalcpu")
    };
    names.zip(1000..).find(|((name, _), _)| fits(name) == Some(true)).map(|((_, column), rank)| (rank, column))
}

fn looks_like_a_size(heading: &str) -> bool {
    let words = words(heading);
    let letters = words.concat();
    let has = |parts: &[&str]| parts.iter().any(|part| letters.contains(part));
    let counts = |word: &String| {
        let mut things = COUNTED_THINGS.split(' ');
        things.any(|thing| word.strip_suffix(thing).is_some_and(|before| ["", "n", "num"].contains(&before)))
    };
    (has(&SIZE_WORDS) || words.iter().any(counts))
        && !has(&OTHER_WORDS)
        && !["node", "totalcpu"].contains(&letters.as_str())
}

/// Users of PBS call a job's time limit its walltime, and we its run time.
fn refuse_walltime_beside_run_time(known: &[Option<Heading>]) -> Result<(), String> {
    let times = known.iter().flatten().filter(|heading| heading.column == Column::Walltime);
    let starting = |name| times.clone().find(|heading| words(&heading.text).concat().starts_with(name));
    let Some((wall, run)) = starting("walltime").zip(starting("run")) else { return Ok(()) };
    Err(format!(
        "two columns both mean `walltime`, the time that a job ran: `{0}` and `{1}`; if `{0}` is the time limit, call it \
         `time_limit` or, to name a unit, `time_limit_min`, and otherwise remove one",
        wall.text, run.text
    ))
}

/// For each cell of a row, the column that it counts as.
pub struct Headings(pub Vec<Option<Heading>>);

impl Headings {
    /// Says on `trace` which columns it leaves unread.
    pub fn read(row: &StringRecord, options: &Options, trace: &mut Trace) -> Result<Self, String> {
        let needs_jobs = options.purpose != Purpose::RunTimes;
        if row.len() > MOST_COLUMNS {
            return Err(format!("the header has more than the limit of {MOST_COLUMNS} columns"));
        }
        let has = |name: &str| row.iter().any(|text| text.trim() == name);
        let is_exported = has("run_s") && has("completions");
        // Batsim lists there which processors a job got, and not how many.
        let is_list = |text: &str| text == "allocated_processors" && has("requested_number_of_processors");
        let read = |text: &str| match text.trim() {
            "width" if is_exported => Heading::of(text).map(|heading| Heading { column: Column::Nodes, ..heading }),
            text if is_list(text) => None,
            text => Heading::of(text),
        };
        let known: Vec<Option<Heading>> = row.iter().map(read).collect();
        refuse_walltime_beside_run_time(&known)?;
        let (mut headings, mut unknown, mut unread_sizes) = (Self(Vec::new()), Vec::new(), Vec::new());
        for (index, (text, heading)) in row.iter().map(str::trim).zip(&known).enumerate() {
            let Some(heading) = heading else {
                headings.0.push(None);
                match excerpt(text, 100) {
                    text if is_exported && RESULTS.contains(&text.as_str()) => {}
                    text if needs_jobs && !is_list(&text) && looks_like_a_size(&text) => unread_sizes.push(text),
                    text if !text.is_empty() => unknown.push(text),
                    _ => {}
                }
                continue;
            };
            let all = known.iter().enumerate().filter_map(|(place, other)| Some((other.as_ref()?, place)));
            let rivals = all.filter(|(other, _)| other.column.role() == heading.column.role());
            let best = rivals.min_by_key(|(other, place)| (other.rank, *place)).filter(|(_, place)| *place != index);
            headings.0.push(best.is_none().then(|| heading.clone()));
            let Some((best, _)) = best else { continue };
            if heading.is_own() {
                return Err(format!("two columns both mean `{}`", heading.column.name()));
            }
            let is_weighty = heading.column.is_size() && needs_jobs || heading.column == Column::Walltime;
            let said = if is_weighty { &mut trace.warnings } else { &mut trace.notes };
            said.push(format!("read the column `{}`, and not `{}`, which may mean the same", best.text, heading.text));
        }
        let ignored = headings.ignored(&unknown);
        if let Some(missing) = headings.missing(needs_jobs, unread_sizes.is_empty()) {
            let sizes = unread_sizes.iter().map(|name| format!("if `{name}` is the size, call it `nodes` or `cpus`"));
            let problem = format!("there is no column `{}`; {EXPECTED}", missing.name());
            return Err(Vec::from_iter([problem].into_iter().chain(sizes).chain(ignored)).join("; "));
        }
        // Where the machine counts CPUs, a task would be taken for one CPU, and the column may say otherwise.
        let counts_cpus = (options.unit == Unit::Cpus || options.has_cluster) && options.purpose != Purpose::Workload;
        if let Some(name) = unread_sizes.first().filter(|_| counts_cpus && !headings.has(Column::Each(CPU))) {
            return Err(format!(
                "the column `{name}` looks like a size, and no other gives a job's CPUs; call it `cpus` if it counts \
                 those of each task, or `ncpus` if the whole job's, or else remove it"
            ));
        }
        trace.notes.extend(ignored);
        trace.warnings.extend(unread_sizes.iter().map(|name| {
            format!("ignored the column `{name}`, which looks like a size; sizes are `nodes`, `cpus` and `gpus`")
        }));
        Ok(headings)
    }

    pub fn get(&self, column: Column) -> Option<&Heading> {
        self.0.iter().flatten().find(|heading| heading.column.role() == column)
    }

    pub fn has(&self, column: Column) -> bool {
        self.get(column).is_some()
    }

    fn missing(&self, needs_jobs: bool, has_read_all_sizes: bool) -> Option<Column> {
        let has_resources = self.0.iter().flatten().any(|heading| matches!(heading.column.role(), Column::Each(_)));
        let needs = [
            (Column::Submit, needs_jobs),
            (Column::Width, needs_jobs && !(has_resources && has_read_all_sizes)),
            (Column::Walltime, !(self.has(Column::Start) && self.has(Column::End))),
        ];
        needs.into_iter().find(|&(column, is_needed)| is_needed && !self.has(column)).map(|(column, _)| column)
    }

    /// One note for each heading that may be a missing one misspelt, and one for the rest.
    fn ignored(&self, headings: &[String]) -> Vec<String> {
        let (mut notes, mut rest) = (Vec::new(), Vec::new());
        for heading in headings {
            let is_slip_for =
                |name: &str| strsim::osa_distance(&heading.to_lowercase(), name) <= name.len().div_ceil(6);
            match OWN_NAMES.iter().find(|(name, column)| !self.has(column.role()) && is_slip_for(name)) {
                Some((name, _)) => notes.push(format!("ignored the column `{heading}`; did you mean `{name}`?")),
                None => rest.push(format!("`{heading}`")),
            }
        }
        let plural = if rest.len() == 1 { "" } else { "s" };
        notes.extend((!rest.is_empty()).then(|| format!("ignored the column{plural} {}", rest.join(", "))));
        notes
    }
}
