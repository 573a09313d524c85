//! `generate-graph`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::files::{announce, write_graph, write_graphs};
use super::window::WindowChoice;
use crate::cli::output;
use crate::cli::selection::ReplayChoice;
use crate::plan::queue::QueueKind;
use crate::report::chart::Format;
use crate::report::graph::Graph;
use crate::sys::exit::Exit;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    run: ReplayChoice,
    /// The graph [default: every graph that applies to the run]
    #[arg(short = 'r', long = "graphname", value_name = "GRAPH", ignore_case = true)]
    graph: Option<Graph>,
    /// The kind of picture [default: the extension of -o, or png]
    #[arg(short = 't', long = "graphtype", value_name = "TYPE", ignore_case = true)]
    format: Option<Format>,
    /// Accepted for old scripts; a run knows its own queue
    #[arg(short = 'w', long = "workloadtype", value_name = "TYPE", ignore_case = true)]
    _queue: Option<QueueKind>,
    /// The file for one graph (- is standard output), or the folder for RUN-GRAPH-K.EXT [default: .]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    window: WindowChoice,
}

impl Options {
    pub fn run(self) -> Result<()> {
        let path = self.output.as_deref().unwrap_or(Path::new("."));
        let is_stdout = output::is_stdout(path);
        let is_folder = !is_stdout
            && (path.is_dir()
                || (path.extension().is_none() && self.format.is_none())
                || path.as_os_str().as_encoded_bytes().ends_with(b"/"));
        let named = Format::of_path(path).ok().filter(|_| !is_folder);
        if (named.is_some() || is_stdout) && self.graph.is_none() {
            return Err(Exit::Usage.because(format!("{} holds one graph; choose it with -r", path.display())));
        }
        let format = match (self.format, named) {
            (Some(asked), Some(named)) if asked != named => {
                return Err(Exit::Usage.because(format!("-t {} contradicts {}", asked.extension(), path.display())));
            }
            (None, None) if self.graph.is_some() && !is_folder && !is_stdout => Format::of_path(path)?,
            (asked, named) => asked.or(named).unwrap_or(Format::Png),
        };
        let (_, results) = self.run.load()?;
        let window = self.window.of(&results.history)?;
        let written = match self.graph {
            None => write_graphs(&results, window, path, format)?,
            Some(graph) if is_folder => vec![write_graph(&results, graph, window, path, format)?],
            Some(graph) => {
                output::to_path(path, &graph.draw_during(&results.info, &results.history, window).encode(format)?)?;
                vec![path.to_owned()]
            }
        };
        written.iter().try_for_each(|path| announce(path))
    }
}
