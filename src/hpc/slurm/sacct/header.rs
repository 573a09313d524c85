//! The header line, which tells the layout and the place of each column.

use super::layout::{Layout, is_padding};

/// `sacct --format=ALL` has a header of under 2,000 bytes.
const LONGEST_HEADER: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    JobId,
    JobIdRaw,
    JobName,
    User,
    Cluster,
    Account,
    Partition,
    State,
    ExitCode,
    Submit,
    Eligible,
    Start,
    End,
    Elapsed,
    ElapsedRaw,
    Suspended,
    Timelimit,
    TimelimitRaw,
    Nodes,
    NodeList,
    Cpus,
    ReqCpus,
    Tasks,
    CpuTime,
    CpuTimeRaw,
    TotalCpu,
    UserCpu,
    SystemCpu,
    AveCpu,
    ReqMem,
    MaxRss,
    AllocTres,
    ReqTres,
    AllocGres,
    TresUsageInTot,
    TresUsageInAve,
    SubmitLine,
    Qos,
    Constraints,
    ReqNodes,
    ReqGres,
    Reservation,
}

/// Where a column has two names, the first that the file has is read.
const NAMES: [(&str, Column); 46] = [
    ("JobID", Column::JobId),
    ("JobIDRaw", Column::JobIdRaw),
    ("JobName", Column::JobName),
    ("User", Column::User),
    ("UID", Column::User),
    ("Cluster", Column::Cluster),
    ("Account", Column::Account),
    ("Partition", Column::Partition),
    ("State", Column::State),
    ("ExitCode", Column::ExitCode),
    ("Submit", Column::Submit),
    ("Eligible", Column::Eligible),
    ("Start", Column::Start),
    ("End", Column::End),
    ("Elapsed", Column::Elapsed),
    ("ElapsedRaw", Column::ElapsedRaw),
    ("Suspended", Column::Suspended),
    ("Timelimit", Column::Timelimit),
    ("TimelimitRaw", Column::TimelimitRaw),
    // Its padded column is narrower than its name.
    ("TimelimitR", Column::TimelimitRaw),
    ("NNodes", Column::Nodes),
    ("AllocNodes", Column::Nodes),
    ("NodeList", Column::NodeList),
    ("AllocCPUS", Column::Cpus),
    ("NCPUS", Column::Cpus),
    ("ReqCPUS", Column::ReqCpus),
    ("NTasks", Column::Tasks),
    ("CPUTime", Column::CpuTime),
    ("CPUTimeRAW", Column::CpuTimeRaw),
    ("TotalCPU", Column::TotalCpu),
    ("UserCPU", Column::UserCpu),
    ("SystemCPU", Column::SystemCpu),
    ("AveCPU", Column::AveCpu),
    ("ReqMem", Column::ReqMem),
    ("MaxRSS", Column::MaxRss),
    ("AllocTRES", Column::AllocTres),
    ("ReqTRES", Column::ReqTres),
    ("AllocGRES", Column::AllocGres),
    ("TRESUsageInTot", Column::TresUsageInTot),
    ("TRESUsageInAve", Column::TresUsageInAve),
    ("SubmitLine", Column::SubmitLine),
    ("QOS", Column::Qos),
    ("Constraints", Column::Constraints),
    ("ReqNodes", Column::ReqNodes),
    ("ReqGRES", Column::ReqGres),
    ("Reservation", Column::Reservation),
];

/// Columns that may hold the delimiter, which sacct does not escape.
const FREE_TEXT: [&str; 8] =
    ["JobName", "Constraints", "SubmitLine", "Comment", "AdminComment", "SystemComment", "Extra", "WorkDir"];
/// Those of them in which a line break is no surprise.
const PROSE: [&str; 5] = ["SubmitLine", "Comment", "AdminComment", "SystemComment", "Extra"];

impl Column {
    pub(super) const DATES: [Self; 4] = [Self::Submit, Self::Eligible, Self::Start, Self::End];

    pub fn names_the_id(word: &str) -> bool {
        [Self::JobId, Self::JobIdRaw].iter().any(|id| word.eq_ignore_ascii_case(id.name()))
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, column)| *column == self).map_or("", |(name, _)| name)
    }
}

#[derive(Clone, Debug)]
pub struct Header {
    pub layout: Layout,
    places: [Option<usize>; NAMES.len()],
    pub width: usize,
    /// `-p` ends each line with the delimiter.
    pub trailing_delimiter: bool,
    /// The places of the columns that may hold the delimiter, the likeliest first.
    pub free_text: Vec<usize>,
    /// The place of the last column that may well hold several lines, each of which may hold the delimiter.
    pub last_prose: Option<usize>,
}

impl Header {
    /// `None` unless one of the line's cells names a job id.
    fn parse(line: &str, layout: Layout) -> Option<Self> {
        let (mut line, mut cells) = (line.to_owned(), Vec::new());
        layout.split(&mut line, &mut cells);
        let plain = |name: &str| name.replace(|c| is_padding(c) || c == '_', "");
        let names: Vec<String> = cells.into_iter().map(|cell| plain(&line[cell])).collect();
        let place = |wanted: &str| names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
        let id = place("JobID").or_else(|| place("JobIDRaw"))?;
        let mut places = [None; NAMES.len()];
        places[Column::JobId as usize] = Some(id);
        for (name, column) in NAMES {
            places[column as usize] = places[column as usize].or_else(|| place(name));
        }
        Some(Self {
            last_prose: PROSE.into_iter().filter_map(place).max(),
            layout,
            places,
            width: names.len(),
            trailing_delimiter: names.last().is_some_and(String::is_empty),
            free_text: FREE_TEXT.into_iter().filter_map(place).collect(),
        })
    }

    pub fn place(&self, column: Column) -> Option<usize> {
        self.places[column as usize]
    }
}

/// Looks for a header: one delimited line, or padded names and then their ruler.
#[derive(Default)]
pub struct Search {
    padded_names: Option<String>,
}

impl Search {
    pub fn offer(&mut self, line: &str) -> Option<Header> {
        let above = self.padded_names.take();
        if line.len() > LONGEST_HEADER {
            return None;
        } else if let Some(layout) = Layout::of_ruler(line) {
            return Header::parse(&above?, layout);
        }
        self.padded_names = line.split_whitespace().any(Column::names_the_id).then(|| line.to_owned());
        Header::parse(line, Layout::of_header(line))
    }

    /// Whether `line` is a header, or the start of one.
    pub fn notices(mut self, line: &str) -> bool {
        let may_be = line.as_bytes().windows(5).any(|word| word.eq_ignore_ascii_case(b"JobID"));
        // A script may well say `$JOBID`, but hardly beside the names of other columns.
        let names_others = |header: Header| header.places.iter().flatten().count() > 2;
        may_be && (self.offer(line).is_some_and(names_others) || self.awaits_ruler() && line.contains("  "))
    }

    pub fn awaits_ruler(&self) -> bool {
        self.padded_names.is_some()
    }
}
