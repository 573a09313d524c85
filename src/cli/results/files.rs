//! Writes figures and pages where the user asks for them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use crate::cli::output;
use crate::plan::masking::Masking;
use crate::plan::yaml::Document;
use crate::report::chart::{Figure, Format};
use crate::report::graph::{Graph, Window};
use crate::report::run_page;
use crate::report::run_page::Origin;
use crate::store::{Results, RunFolder};
use crate::study::diagnosis;
use crate::sys::exit::Exit;
use crate::sys::secret::redact;

#[derive(Args)]
pub struct ShownCommands {
    /// Show the arguments of the plan's commands on the page. A secret among them may escape the masking
    #[arg(long)]
    pub show_commands: bool,
}

impl ShownCommands {
    pub fn masking(&self) -> Masking {
        if self.show_commands { Masking::Patterns } else { Masking::Arguments }
    }
}

/// Says on standard output where a file went, unless it went there itself.
pub(super) fn announce(path: &Path) -> Result<()> {
    if output::is_stdout(path) { Ok(()) } else { output::line(path.display()) }
}

/// Whether the page takes the place of what a command prints. `has_other_result` is for `--json` and the like.
pub fn page_is_stdout(path: Option<&Path>, has_other_result: bool) -> Result<bool> {
    match path.is_some_and(output::is_stdout) {
        true if has_other_result => Err(Exit::Usage.because("with `-o -` the page is the only output; name a file")),
        is_stdout => Ok(is_stdout),
    }
}

/// Refuses a name that promises something other than HTML. `drawer` is the flag or command that gives pictures.
pub fn check_page_name(path: Option<&Path>, drawer: &str) -> Result<()> {
    let fix = match path {
        Some(path) if Format::of_path(path).is_ok() => format!("for a picture, use {drawer}"),
        Some(path) if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pdf")) => {
            "a browser can print it as a PDF".to_owned()
        }
        _ => return Ok(()),
    };
    Err(Exit::Usage.because(format!("-o writes an HTML page, so end its name with .html; {fix}")))
}

/// In the format that the path's extension names.
pub fn write_figure(figure: &Figure, path: &Path) -> Result<()> {
    output::to_path(path, &figure.encode(Format::of_path(path)?)?)
}

/// Writes `STEM-K.EXT`, with K the first unused number from 0.
pub(super) fn write_numbered(figure: &Figure, folder: &Path, stem: &str, format: Format) -> Result<PathBuf> {
    let bytes = figure.encode(format)?;
    let write = || -> io::Result<PathBuf> {
        fs::create_dir_all(folder)?;
        let mut number = 0u64;
        loop {
            let path = folder.join(format!("{stem}-{number}.{}", format.extension()));
            match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                file => return file?.write_all(&bytes).map(|()| path),
            }
        }
    };
    write().with_context(|| format!("cannot write {stem} in {}", folder.display()))
}

pub(super) fn write_graph(
    results: &Results,
    graph: Graph,
    window: Window,
    folder: &Path,
    format: Format,
) -> Result<PathBuf> {
    let run = results.info.name.as_ref().map_or("run", |name| name.as_str());
    write_numbered(
        &graph.draw_during(&results.info, &results.history, window),
        folder,
        &format!("{run}-{graph}"),
        format,
    )
}

/// Writes every graph that applies to the run, and returns their paths.
pub fn write_graphs(results: &Results, window: Window, folder: &Path, format: Format) -> Result<Vec<PathBuf>> {
    Graph::all_of(&results.info, &results.history)
        .map(|graph| write_graph(results, graph, window, folder, format))
        .collect()
}

fn read_plan(folder: &RunFolder) -> Result<Option<serde_yaml::Value>> {
    let document = folder.plan_text()?.and_then(|text| Document::parse(&text, "").ok());
    Ok(document.map(|document| document.root().clone()))
}

pub fn write_report(
    folder: &RunFolder,
    results: &Results,
    path: &Path,
    masking: Masking,
    window: Window,
) -> Result<()> {
    let plan = read_plan(folder)?.map(|plan| masking.text(&plan));
    let workload = results.replay.map(|replay| folder.workload_text(replay)).transpose()?.flatten();
    let origin = Origin { created: folder.manifest.created, plan: plan.as_deref(), workload: workload.as_deref() };
    let mut summary = diagnosis::summary_of(folder, results);
    // One may quote what a failed job printed.
    summary.findings.iter_mut().for_each(|finding| finding.text = redact(&finding.text));
    output::to_path(path, run_page::page(&results.info, &results.history, summary, &origin, window)?.as_bytes())
}
