//! `compare`.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::files::{write_file, write_numbered};
use crate::analysis::Summary;
use crate::cli::output;
use crate::exit::Exit;
use crate::model::RunName;
use crate::render::chart::Format;
use crate::render::compare::{self, Entry};
use crate::spelling::printable;
use crate::store::{Home, Results};

#[derive(Args)]
pub struct Options {
    /// The runs, the baseline first. RUN:N is a run's Nth workload
    #[arg(value_name = "RUN", num_args = 2.., required = true)]
    runs: Vec<Wanted>,
    /// Also write the table and the overlaid graphs as one HTML file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write the overlaid graphs as pictures in this folder
    #[arg(long, value_name = "DIR")]
    graphs: Option<PathBuf>,
    /// The kind of picture
    #[arg(short = 't', long = "graphtype", value_name = "TYPE", default_value = "png")]
    #[arg(ignore_case = true, requires = "graphs")]
    format: Format,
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

impl Options {
    pub fn run(self) -> Result<()> {
        if self.output.as_deref().is_some_and(|path| Format::of_path(path).is_ok()) {
            return Err(Exit::Usage.because("-o writes an HTML page; for pictures, use --graphs DIR"));
        }
        let home = Home::locate()?;
        let load = |wanted: Wanted| {
            let results = Results::load(&home.open(&wanted.run)?, wanted.replay)?;
            Ok(Entry { label: wanted.label, summary: results.summary(), info: results.info, ledger: results.ledger })
        };
        let entries: Vec<Entry> = self.runs.into_iter().map(load).collect::<Result<_>>()?;
        if self.json {
            output::json(&Comparison { runs: entries.iter().map(|entry| &entry.summary).collect() })?;
        } else {
            output::line(compare::table(&entries)?)?;
            compare::notes(&entries).iter().for_each(|note| output::note(format_args!("note: {}", printable(note))));
        }
        if let Some(path) = &self.output {
            write_file(path, compare::page(&entries)?.as_bytes())?;
            output::note(format_args!("Wrote {}", path.display()));
        }
        if let Some(folder) = &self.graphs {
            for (name, figure) in compare::figures(&entries) {
                let path = write_numbered(&figure, folder, &format!("compare-{name}"), self.format)?;
                output::note(format_args!("Wrote {}", path.display()));
            }
        } else if self.output.is_none() && !self.json {
            output::note("For overlaid graphs, add -o comparison.html or --graphs DIR.");
        }
        Ok(())
    }
}
