//! The header line, which tells the delimiter and the place of each column.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    JobId,
    JobIdRaw,
    JobName,
    User,
    Account,
    Partition,
    State,
    ExitCode,
    Submit,
    Start,
    End,
    Elapsed,
    ElapsedRaw,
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
    ReqMem,
    MaxRss,
    AllocTres,
    ReqTres,
    AllocGres,
    TresUsageInTot,
    TresUsageInAve,
    SubmitLine,
}

/// Where a column has two names, the first that the file has is read.
const NAMES: [(&str, Column); 36] = [
    ("JobID", Column::JobId),
    ("JobIDRaw", Column::JobIdRaw),
    ("JobName", Column::JobName),
    ("User", Column::User),
    ("UID", Column::User),
    ("Account", Column::Account),
    ("Partition", Column::Partition),
    ("State", Column::State),
    ("ExitCode", Column::ExitCode),
    ("Submit", Column::Submit),
    ("Start", Column::Start),
    ("End", Column::End),
    ("Elapsed", Column::Elapsed),
    ("ElapsedRaw", Column::ElapsedRaw),
    ("Timelimit", Column::Timelimit),
    ("TimelimitRaw", Column::TimelimitRaw),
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
    ("ReqMem", Column::ReqMem),
    ("MaxRSS", Column::MaxRss),
    ("AllocTRES", Column::AllocTres),
    ("ReqTRES", Column::ReqTres),
    ("AllocGRES", Column::AllocGres),
    ("TRESUsageInTot", Column::TresUsageInTot),
    ("TRESUsageInAve", Column::TresUsageInAve),
    ("SubmitLine", Column::SubmitLine),
];

/// Columns that may hold the delimiter, which sacct does not escape.
const FREE_TEXT: [&str; 7] =
    ["JobName", "Constraints", "SubmitLine", "Comment", "AdminComment", "SystemComment", "WorkDir"];

impl Column {
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, column)| *column == self).map_or("", |(name, _)| name)
    }
}

#[derive(Clone, Debug)]
pub struct Header {
    delimiter: String,
    places: [Option<usize>; NAMES.len()],
    pub width: usize,
    /// `-p` ends each line with the delimiter.
    pub trailing_delimiter: bool,
    /// The places of the columns that may hold the delimiter, the likeliest first.
    pub free_text: Vec<usize>,
}

impl Header {
    /// `None` unless the line names a job id among delimited columns.
    pub fn parse(line: &str) -> Option<Self> {
        let is_padding = |c: char| c == ' ' || c == '"';
        let mut gaps = line.split(|c: char| c.is_alphanumeric() || c == '_').map(|gap| gap.trim_matches(is_padding));
        let gap = gaps.find(|gap| !gap.is_empty()).unwrap_or("|");
        // An unnamed column leaves two delimiters side by side.
        let first = &gap[..gap.chars().next()?.len_utf8()];
        let delimiter = if gap.split(first).all(|rest| rest.trim_matches(is_padding).is_empty()) { first } else { gap };
        let names: Vec<&str> = line.split(delimiter).map(|name| name.trim_matches(is_padding)).collect();
        let place =
            |wanted: &str| names.iter().position(|name| name.replace([' ', '_'], "").eq_ignore_ascii_case(wanted));
        let mut places = [None; NAMES.len()];
        for (name, column) in NAMES {
            places[column as usize] = places[column as usize].or_else(|| place(name));
        }
        let id = places[Column::JobId as usize].or(places[Column::JobIdRaw as usize])?;
        places[Column::JobId as usize] = Some(id);
        Some(Self {
            delimiter: delimiter.to_owned(),
            places,
            width: names.len(),
            trailing_delimiter: names.last() == Some(&""),
            free_text: FREE_TEXT.into_iter().filter_map(place).collect(),
        })
    }

    pub fn place(&self, column: Column) -> Option<usize> {
        self.places[column as usize]
    }

    /// Finds the cells of `line`. A line that a spreadsheet quoted is rewritten without its quotes.
    pub fn split(&self, line: &mut String, cells: &mut Vec<Range<usize>>) {
        cells.clear();
        let mut start = 0;
        match *self.delimiter.as_bytes() {
            [delimiter] => {
                let quoted = match delimiter {
                    b',' | b';' | b'\t' => line.contains('"'),
                    _ => line.starts_with('"') && line.ends_with('"'),
                };
                if quoted {
                    return unquote(line, delimiter, cells);
                }
                for (at, _) in line.bytes().enumerate().filter(|(_, byte)| *byte == delimiter) {
                    cells.push(start..at);
                    start = at + 1;
                }
            }
            _ => {
                for (at, delimiter) in line.match_indices(&self.delimiter) {
                    cells.push(start..at);
                    start = at + delimiter.len();
                }
            }
        }
        cells.push(start..line.len());
    }
}

fn unquote(line: &mut String, delimiter: u8, cells: &mut Vec<Range<usize>>) {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).delimiter(delimiter).buffer_capacity(line.len());
    let record = builder.from_reader(line.as_bytes()).records().next().and_then(Result::ok).unwrap_or_default();
    line.clear();
    for cell in &record {
        cells.push(line.len()..line.len() + cell.len());
        line.push_str(cell);
        line.push(char::from(delimiter));
    }
}
