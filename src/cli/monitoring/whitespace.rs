//! `whitespace`: who asked for more than they used.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use jiff::tz::TimeZone;

use super::cluster::{Cluster, SavedListings};
use super::flags::Given;
use crate::cli::{block_on, output};
use crate::engine::model::wording::suggestion;
use crate::hpc::slurm::State;
use crate::hpc::slurm::sacct::{COMMAND, Reader};
use crate::monitor::period::Period;
use crate::monitor::whitespace;
use crate::monitor::whitespace::{Report, Selection, live};
use crate::report::monitor::pages;
use crate::report::monitor::pages::{Frame, Page};
use crate::report::monitor::whitespace::csv::CsvTable;
use crate::report::monitor::whitespace::{csv, sentences, tables};
use crate::site::publish;
use crate::sys::exit::Exit;
use crate::sys::textfile::dates::{DateFlag, Dates};

/// Rank Slurm's users, accounts, jobs and nodes by the CPU time they left unused
#[derive(Args)]
#[command(after_help = format!("Examples:
  epumgmt whitespace       # yesterday's finished jobs
  epumgmt whitespace --since 7d --html week.html
  {COMMAND} > jobs.txt
  epumgmt whitespace --sacct jobs.txt --top all --csv"))]
pub struct Arguments {
    /// Read saved output of sacct, with -P or --json, and ask no cluster; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "ssh")]
    sacct: Option<PathBuf>,
    /// Jobs that ended at or after this: a date, a date and time, today, or 7d for 7 days ago
    /// [default: yesterday, or all of a file]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Jobs that ended before this
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Jobs in these states, such as failed,timeout; or finished, or all [default: finished]
    #[arg(long, value_delimiter = ',')]
    state: Vec<String>,
    /// Only these users' jobs
    #[arg(long, value_delimiter = ',')]
    user: Vec<String>,
    /// Only jobs of these accounts
    #[arg(long, value_delimiter = ',')]
    account: Vec<String>,
    /// Only jobs in these partitions
    #[arg(long, value_delimiter = ',')]
    partition: Vec<String>,
    /// How many rows each table has
    #[arg(long, value_name = "N|all", default_value_t = Selection::USUAL_TOP, value_parser = top)]
    top: usize,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Print one table as CSV
    #[arg(long, value_name = "TABLE", num_args = 0..=1, default_missing_value = "jobs", conflicts_with = "json")]
    csv: Option<CsvTable>,
    /// Also write a page, in which each job links to its details; - prints only the page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Show users' job scripts and command lines, which may hold secrets, in that page too
    #[arg(long, requires = "html", conflicts_with = "no_scripts")]
    scripts: bool,
    /// Do not fetch users' job scripts
    #[arg(long)]
    no_scripts: bool,
    #[command(flatten)]
    dates: DateFlag,
    #[command(flatten)]
    listings: SavedListings,
    #[command(flatten)]
    cluster: Cluster,
}

fn top(text: &str) -> Result<usize, &'static str> {
    let top = if text.eq_ignore_ascii_case("all") { Some(usize::MAX) } else { text.parse().ok() };
    top.filter(|top| *top > 0).ok_or("write a number from 1 up, or all")
}

impl Arguments {
    /// Refuses the flags that mean nothing for what is asked.
    fn check_flags(&self) -> Result<()> {
        match self.sacct {
            Some(_) => self.cluster.given().without(&["--zone"]).refuse("with --sacct")?,
            None => Given::of([("--dates", self.dates.dates.is_some())]).refuse("without --sacct")?,
        }
        if !self.listings.given().without(&["--squeue"]).has_any() {
            self.listings.given().refuse("without --sinfo")?;
        }
        match (self.html.as_deref(), self.csv) {
            (Some(page), _) if output::is_stdout(page) => {
                Given::of([("--json", self.json), ("--csv", self.csv.is_some())]).refuse("with --html -")
            }
            (None, Some(CsvTable::Nodes)) => Given::of([
                ("--since", self.since.is_some()),
                ("--until", self.until.is_some()),
                ("--state", !self.state.is_empty()),
                ("--account", !self.account.is_empty()),
            ])
            .refuse("on the table of nodes"),
            (None, Some(_)) => self.listings.given().refuse("on this table; --csv nodes uses it"),
            _ => Ok(()),
        }
    }

    fn selection(&self, zone: &TimeZone) -> Result<Selection> {
        let period = match (&self.sacct, &self.since, &self.until) {
            (None, None, None) => Period::yesterday(zone)?,
            (None, None, Some(_)) => return Err(Exit::Usage.because("--until needs --since, unless --sacct is given")),
            (_, since, until) => Period::parse(since.as_deref(), until.as_deref(), zone)?,
        };
        let mut states: Vec<State> = self.state.iter().map(|state| State::parse(state.trim())).collect();
        let mut take = |word: &str| states.extract_if(.., |state| state.as_str() == word).count() > 0;
        let (all_states, finished) = (take("ALL"), take("FINISHED") || self.state.is_empty());
        Ok(Selection {
            period,
            finished: finished && !all_states,
            states: if all_states { Vec::new() } else { states },
            users: self.user.clone(),
            accounts: self.account.clone(),
            partitions: self.partition.clone(),
            top: self.top,
            keep_details: self.html.is_some(),
        })
    }

    fn hints(&self, report: &Report, zone: &TimeZone) -> Vec<String> {
        let rows = self.csv.and_then(|table| table.full_length(report)).filter(|rows| *rows > self.top);
        let lacks_nodes = self.csv == Some(CsvTable::Nodes) && report.nodes.is_none();
        let hints = [
            sentences::other_states(report).map(|sentence| format!("{sentence}; --state all adds them.")),
            sentences::why_empty(report, zone).map(|sentence| format!("{sentence}.")),
            rows.map(|rows| format!("These are the top {} of {rows} rows; --top all gives the rest.", self.top)),
            lacks_nodes.then(|| "An sacct file tells nothing of nodes; add --sinfo and --squeue.".to_owned()),
        ];
        hints.into_iter().flatten().collect()
    }

    pub fn run(self) -> Result<()> {
        self.check_flags()?;
        let zone = self.cluster.zone();
        let selection = self.selection(&zone)?;
        let mut report = match &self.sacct {
            Some(path) => whitespace::rank(Reader::open(path, Dates::new(zone.clone(), self.dates.dates))?, selection)?,
            None => block_on(live::report(&self.cluster.slurm(), selection, !self.no_scripts))?,
        };
        if let Some(nodes) = self.listings.nodes()? {
            let jobs = self.listings.jobs(&zone)?.unwrap_or_default();
            report.nodes = Some(whitespace::idle_nodes(&nodes, &jobs, &report.selection));
            if nodes.iter().all(|node| node.load.is_none()) {
                report.warnings.push("no node has a load; add CPUsLoad to sinfo's --Format".to_owned());
            }
        }
        for state in report.selection.states.iter().filter(|state| matches!(state, State::Other(_))) {
            let hint = suggestion(state.as_str(), State::names());
            report.warnings.push(format!("`{state}` is not one of Slurm's usual states{hint}"));
        }
        report.warnings.iter().for_each(output::warn);
        self.hints(&report, &zone).iter().for_each(output::note);
        let printed = match self.csv {
            _ if self.html.as_deref().is_some_and(output::is_stdout) => Ok(()),
            Some(table) => output::write(|out| csv::write(out, &report, table)),
            None if self.json => output::json(&report),
            None => print_tables(&report, &zone),
        };
        // The page is written even if whoever read the tables has gone.
        self.html.as_deref().map_or(Ok(()), |path| self.write_page(path, report, zone)).and(printed)
    }

    fn write_page(&self, path: &Path, mut report: Report, zone: TimeZone) -> Result<()> {
        if !self.scripts {
            report.forget_commands();
        }
        let page = pages::whitespace(&Frame { pages: Vec::new(), current: Page::WhitespaceYesterday, zone }, &report)?;
        if output::is_stdout(path) { output::line(page) } else { publish(path, &page) }
    }
}

fn print_tables(report: &Report, zone: &TimeZone) -> Result<()> {
    let tables =
        [tables::users, tables::accounts, tables::jobs, tables::idle_gpus, tables::nodes].map(|table| table(report));
    output::write(|out| {
        writeln!(out, "{}", sentences::heading(report, zone))?;
        tables.iter().filter(|table| !table.rows.is_empty()).try_for_each(|table| writeln!(out, "\n{table}"))
    })
}
