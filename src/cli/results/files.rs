//! Writes figures and pages where the user asks for them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::exit::Exit;
use crate::render::chart::{Figure, Format};
use crate::render::graph::Graph;
use crate::render::report::{self, Origin};
use crate::store::{Results, RunFolder};

pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    crate::cli::output::to_path(path, bytes)
}

/// Refuses a name that promises something other than HTML.
pub fn check_page_name(path: &Path) -> Result<()> {
    let is_pdf = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pdf"));
    if is_pdf || Format::of_path(path).is_ok() {
        let fix = if is_pdf { "a browser can print it as a PDF" } else { "--help names the flags for pictures" };
        return Err(Exit::Usage.because(format!("-o writes an HTML page, so end its name with .html; {fix}")));
    }
    Ok(())
}

/// In the format that the path's extension names.
pub fn write_figure(figure: &Figure, path: &Path) -> Result<()> {
    write_file(path, &figure.encode(Format::of_path(path)?)?)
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

pub(super) fn write_graph(results: &Results, graph: Graph, folder: &Path, format: Format) -> Result<PathBuf> {
    let run = results.info.name.as_ref().map_or("run", |name| name.as_str());
    write_numbered(&graph.draw(&results.info, &results.ledger), folder, &format!("{run}-{graph}"), format)
}

/// Writes every graph that applies to the run, and returns their paths.
pub fn write_graphs(results: &Results, folder: &Path, format: Format) -> Result<Vec<PathBuf>> {
    Graph::all_of(&results.info, &results.ledger).map(|graph| write_graph(results, graph, folder, format)).collect()
}

pub fn write_report(folder: &RunFolder, results: &Results, path: &Path) -> Result<()> {
    let plan = folder.plan_text()?.map(|plan| crate::plan::redact(&plan));
    let workload = results.replay.map(|replay| folder.workload_text(replay)).transpose()?.flatten();
    let origin = Origin { created: folder.manifest.created, plan: plan.as_deref(), workload: workload.as_deref() };
    write_file(path, report::page(&results.info, &results.ledger, &origin)?.as_bytes())
}
