//! `compare`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use serde_json::Value;

use super::Junit;
use super::files::{ShownCommands, check_page_name, page_is_stdout, write_numbered};
use crate::cli::inputs::StoredRun;
use crate::cli::output;
use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::RunName;
use crate::engine::model::wording::printable;
use crate::engine::workload::Workload;
use crate::plan::PlanFile;
use crate::plan::masking::Masking;
use crate::report::chart::Format;
use crate::report::compare;
use crate::report::compare::{Comparison, Entry};
use crate::store::{Home, Results};
use crate::study::comparison::{Column, Judged, MaxChange};
use crate::study::diagnosis;
use crate::sys::exit::{Exit, OrExit};
use crate::sys::textfile;

const MAX_SUMMARY_MIB: u64 = 256;

#[derive(Args)]
#[command(mut_arg("show_commands", |flag| flag.requires("output")), mut_arg("junit", |flag| flag.requires("max_change")))]
pub struct Options {
    /// The runs, the baseline first. RUN:N is a run's Nth workload, and FILE.json a summary that --json printed
    #[arg(value_name = "RUN", num_args = 2.., required = true)]
    runs: Vec<Wanted>,
    /// Exit with 6 if a run's figure is worse than the baseline's by more than this, as in p95_wait=10% or max_wait=30s
    #[arg(long, value_name = "FIGURE=AMOUNT", value_delimiter = ',')]
    max_change: Vec<MaxChange>,
    #[command(flatten)]
    junit: Junit,
    /// Also write the table and the overlaid graphs as one HTML file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    commands: ShownCommands,
    /// Also write the overlaid graphs as pictures in this folder
    #[arg(long, value_name = "DIR")]
    graphs: Option<PathBuf>,
    /// The kind of picture
    #[arg(short = 't', long = "graphtype", value_name = "TYPE", default_value = "png")]
    #[arg(ignore_case = true, requires = "graphs")]
    format: Format,
    /// Also print every figure, by its name in the JSON
    #[arg(long, conflicts_with = "json")]
    all: bool,
    /// Print the runs' summaries as one JSON document
    #[arg(long)]
    json: bool,
    /// Print Markdown, for a CI job's page or a comment
    #[arg(long, conflicts_with_all = ["json", "all"])]
    markdown: bool,
}

#[derive(Clone)]
struct Wanted {
    label: String,
    /// Absent for what can only be a file.
    run: Option<RunName>,
    replay: Option<u32>,
}

#[derive(Serialize)]
struct Document<'a> {
    runs: Vec<&'a Value>,
    answer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    changes: &'a [Judged],
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('/') || text.ends_with(".json") {
            return Ok(Self { label: text.to_owned(), run: text.parse().ok(), replay: None });
        }
        let StoredRun { name, replay } = text.parse()?;
        Ok(Self { label: text.to_owned(), run: Some(name), replay })
    }
}

impl Wanted {
    /// A run comes before a file of the same name.
    fn load(self, home: &Home, with_findings: bool) -> Result<(Column, Option<Entry>)> {
        let Self { label, run, replay } = self;
        let folder = match run {
            Some(run) if label.ends_with(".json") => home.find(&run)?,
            run => run.map(|run| home.open(&run)).transpose()?,
        };
        let Some(folder) = folder else {
            let text = textfile::read(Path::new(&label), MAX_SUMMARY_MIB).or_exit(Exit::Input)?;
            return Ok((Column::saved(label, &text)?, None));
        };
        let results = Results::load(&folder, replay)?;
        let summary = if with_findings { diagnosis::summary_of(&folder, &results) } else { results.summary() };
        let plan = folder.plan_text()?.and_then(|text| PlanFile::parse(text, "").ok());
        let text = results.replay.map(|replay| folder.workload_text(replay)).transpose()?.flatten();
        let workload = text.and_then(|text| Workload::parse(&text, "").ok());
        let (column, Results { info, history, .. }) = (Column::of(label.clone(), &summary)?, results);
        Ok((column, Some(Entry { label, summary, info, history, plan, workload })))
    }
}

fn load(runs: Vec<Wanted>, limits: &[MaxChange], with_findings: bool) -> Result<Comparison> {
    let home = Home::locate()?;
    let (columns, entries): (Vec<_>, Vec<_>) =
        runs.into_iter().map(|wanted| wanted.load(&home, with_findings)).collect::<Result<_>>()?;
    let changes =
        columns[1..].iter().flat_map(|run| limits.iter().map(|limit| limit.judge(&columns[0], run))).collect();
    Ok(Comparison { columns, entries: entries.into_iter().flatten().collect(), changes })
}

impl Options {
    pub fn run(self) -> Result<()> {
        check_page_name(self.output.as_deref(), "--graphs DIR")?;
        let page_is_stdout = page_is_stdout(self.output.as_deref(), self.json || self.all || self.markdown)?;
        if self.graphs.as_deref().is_some_and(output::is_stdout) {
            return Err(Exit::Usage.because("--graphs writes several pictures; name a folder"));
        }
        let comparison = load(self.runs, &self.max_change, self.json)?;
        let Comparison { columns, entries, changes } = &comparison;
        if self.graphs.is_some() && entries.is_empty() {
            return Err(Exit::Usage.because("--graphs needs a stored run, as a saved summary has no times to draw"));
        }
        let answer = compare::answer(&comparison);
        if self.json {
            let runs = columns.iter().map(|column| &column.summary).collect();
            output::json(&Document { runs, answer, verdict: comparison.verdict(), changes })?;
        } else if self.markdown {
            output::line(compare::markdown(&comparison))?;
        } else if !page_is_stdout {
            compare::notes(entries).iter().for_each(|note| output::note(format_args!("note: {}", printable(note))));
            let mut tables = compare::tables(&comparison, Masking::Patterns);
            tables.extend(self.all.then(|| compare::every_figure(columns)));
            let parts = [printable(&answer)].into_iter().chain(tables.iter().map(ToString::to_string));
            output::line(parts.collect::<Vec<_>>().join("\n\n"))?;
        }
        for caution in compare::cautions(&comparison) {
            output::note(format_args!("caution: {}", printable(&caution)));
        }
        self.junit.write(&compare::junit(&comparison))?;
        if let Some(path) = &self.output {
            output::to_path(path, compare::page(&comparison, self.commands.masking())?.as_bytes())?;
            if !page_is_stdout {
                output::note(format_args!("Wrote {}", path.display()));
            }
        }
        if let Some(folder) = &self.graphs {
            for (name, figure) in compare::figures(entries) {
                let path = write_numbered(&figure, folder, &format!("compare-{name}"), self.format)?;
                output::note(format_args!("Wrote {}", path.display()));
            }
        } else if self.output.is_none() && !self.json && !self.markdown && changes.is_empty() {
            output::note("--all prints every figure. For overlaid graphs, add -o comparison.html or --graphs DIR.");
        }
        compare::breach(&comparison).map_or(Ok(()), |breach| Err(Exit::Verdict.because(printable(&breach))))
    }
}
