//! `compare`.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::files::{ShownCommands, page_is_stdout, read_plan, write_numbered};
use crate::cli::output;
use crate::engine::analysis::Summary;
use crate::engine::model::RunName;
use crate::engine::model::wording::printable;
use crate::engine::workload::Workload;
use crate::plan::masking::Masking;
use crate::report::chart::Format;
use crate::report::compare;
use crate::report::compare::Entry;
use crate::store::{Home, Results};
use crate::sys::exit::Exit;

#[derive(Args)]
#[command(mut_arg("show_commands", |flag| flag.requires("output")))]
pub struct Options {
    /// The runs, the baseline first. RUN:N is a run's Nth workload
    #[arg(value_name = "RUN", num_args = 2.., required = true)]
    runs: Vec<Wanted>,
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
}

#[derive(Clone)]
struct Wanted {
    label: String,
    run: RunName,
    replay: Option<u32>,
}

#[derive(Serialize)]
struct Comparison<'a> {
    runs: Vec<&'a Summary>,
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (run, replay) = text.split_once(':').map_or((text, None), |(run, replay)| (run, Some(replay)));
        let replay = replay.map(str::parse).transpose().map_err(|_| "write RUN, or RUN:N for its Nth workload")?;
        Ok(Self { label: text.to_owned(), run: run.parse()?, replay })
    }
}

impl Wanted {
    fn load(self, home: &Home) -> Result<Entry> {
        let folder = home.open(&self.run)?;
        let results = Results::load(&folder, self.replay)?;
        let plan = read_plan(&folder)?;
        let text = results.replay.map(|replay| folder.workload_text(replay)).transpose()?.flatten();
        let workload = text.and_then(|text| Workload::parse(&text, "").ok());
        Ok(Entry {
            label: self.label,
            summary: results.summary(),
            info: results.info,
            history: results.history,
            plan,
            workload,
        })
    }
}

impl Options {
    pub fn run(self) -> Result<()> {
        let page_is_stdout = page_is_stdout(self.output.as_deref(), self.json || self.all)?;
        if self.graphs.as_deref().is_some_and(output::is_stdout) {
            return Err(Exit::Usage.because("--graphs writes several pictures; name a folder"));
        }
        let home = Home::locate()?;
        let entries: Vec<Entry> = self.runs.into_iter().map(|wanted| wanted.load(&home)).collect::<Result<_>>()?;
        if self.json {
            output::json(&Comparison { runs: entries.iter().map(|entry| &entry.summary).collect() })?;
        } else if !page_is_stdout {
            compare::notes(&entries).iter().for_each(|note| output::note(format_args!("note: {}", printable(note))));
            let mut tables = compare::tables(&entries, Masking::Patterns);
            tables.extend(self.all.then(|| compare::every_figure(&entries)).transpose()?);
            output::line(tables.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\n"))?;
        }
        compare::cautions(&entries).iter().for_each(|caution| output::note(format_args!("caution: {caution}")));
        if let Some(path) = &self.output {
            output::to_path(path, compare::page(&entries, self.commands.masking())?.as_bytes())?;
            if !page_is_stdout {
                output::note(format_args!("Wrote {}", path.display()));
            }
        }
        if let Some(folder) = &self.graphs {
            for (name, figure) in compare::figures(&entries) {
                let path = write_numbered(&figure, folder, &format!("compare-{name}"), self.format)?;
                output::note(format_args!("Wrote {}", path.display()));
            }
        } else if self.output.is_none() && !self.json {
            output::note("--all prints every figure. For overlaid graphs, add -o comparison.html or --graphs DIR.");
        }
        Ok(())
    }
}
