//! Commands that read stored runs.

mod compare;
mod files;
mod generate_graph;
mod junit;
mod window;

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
pub use files::{ShownCommands, check_page_name, page_is_stdout, write_figure, write_graphs, write_report};
pub use junit::Junit;

use self::window::WindowChoice;
use super::output;
use super::selection::ReplayChoice;
use crate::engine::analysis::Summary;
use crate::report;
use crate::report::export::Export;
use crate::study::diagnosis;

#[derive(Subcommand)]
pub enum Command {
    /// Print a run's figures, checks, findings and verdict
    #[command(after_help = "Examples:\n  epumgmt summary -n testrun --json\n  \
        epumgmt summary -n testrun --markdown --junit checks.xml")]
    Summary {
        #[command(flatten)]
        run: ReplayChoice,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
        /// Print Markdown, for a CI job's page or a comment
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
        #[command(flatten)]
        junit: Junit,
    },
    /// Draw a run's graphs
    #[command(after_help = "Examples:\n  epumgmt generate-graph -n testrun\n  \
        epumgmt generate-graph -n testrun -r job-tts -o waits.eps")]
    GenerateGraph(generate_graph::Options),
    /// Write a run's report as one self-contained HTML file
    #[command(after_help = "Examples:\n  epumgmt report -n testrun -o testrun.html\n  \
        epumgmt report -n testrun --from 45m --to 1h")]
    Report {
        #[command(flatten)]
        run: ReplayChoice,
        /// The file to write, or - for standard output [default: RUN-report.html]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        window: WindowChoice,
        #[command(flatten)]
        commands: ShownCommands,
    },
    /// Print a table of a run as CSV
    #[command(after_help = "Example:\n  epumgmt export -n testrun --table attempts > attempts.csv")]
    Export {
        #[command(flatten)]
        run: ReplayChoice,
        /// Which table
        #[arg(long, ignore_case = true)]
        table: Export,
    },
    /// Show runs side by side, as a table and overlaid graphs
    #[command(after_help = "Examples:\n  epumgmt compare real predicted -o comparison.html\n  \
        epumgmt compare testrun:1 testrun:2 --graphs figures -t eps\n  \
        epumgmt compare baseline.json testrun --max-change p95_wait=10% --max-change cost=5%")]
    Compare(compare::Options),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Summary { run, json, markdown, junit } => {
                let (folder, results) = run.load()?;
                let summary = diagnosis::summary_of(&folder, &results);
                if markdown {
                    output::line(report::summary::markdown(&summary))
                } else {
                    print_summary(&summary, json)
                }?;
                junit.write_checks(&summary)
            }
            Self::GenerateGraph(options) => options.run(),
            Self::Report { run, output: path, window, commands } => {
                check_page_name(path.as_deref(), "`epumgmt generate-graph`")?;
                let (folder, results) = run.load()?;
                let path = path.unwrap_or_else(|| format!("{}-report.html", folder.name()).into());
                write_report(&folder, &results, &path, commands.masking(), window.of(&results.history)?)?;
                files::announce(&path)
            }
            Self::Export { run, table } => {
                let (_, results) = run.load()?;
                output::write(|out| table.write(&results.history, results.info.source, out))
            }
            Self::Compare(options) => options.run(),
        }
    }
}

pub fn print_summary(summary: &Summary, json: bool) -> Result<()> {
    if json { output::json(summary) } else { output::line(report::summary::text(summary)) }
}
