//! The line that says which run a table, graph or page is of.

use crate::engine::analysis::Summary;
use crate::engine::model::run::{RunInfo, Source};
use crate::engine::model::{RunName, Speed};

pub fn of_run(info: &RunInfo) -> String {
    line(info.name.as_ref(), info.source, info.speed, info.seed, &info.setup)
}

pub fn of_summary(summary: &Summary) -> String {
    line(summary.run.as_ref(), summary.source, summary.speed, summary.seed, &summary.setup)
}

/// "Run testrun: live at speed 60, seed 0; embedded queue, local pool".
fn line(run: Option<&RunName>, source: Source, speed: Speed, seed: u64, setup: &str) -> String {
    let name = run.map_or("Run".to_owned(), |name| format!("Run {name}"));
    let speed = if speed == Speed::REAL { String::new() } else { format!(" at speed {speed}") };
    let seed = if seed == 0 { String::new() } else { format!(", seed {seed}") };
    format!("{name}: {source}{speed}{seed}; {setup}")
}
