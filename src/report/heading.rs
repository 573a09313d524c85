//! The line that says which run a table, graph or page is of.

use crate::engine::model::run::Source;
use crate::engine::model::{RunName, Speed};

/// "Run testrun: live at speed 60, seed 0; embedded queue, local pool".
pub fn heading(run: Option<&RunName>, source: Source, speed: Speed, seed: u64, setup: &str) -> String {
    let name = run.map_or("Run".to_owned(), |name| format!("Run {name}"));
    let speed = if speed == Speed::REAL { String::new() } else { format!(" at speed {speed}") };
    let seed = if seed == 0 { String::new() } else { format!(", seed {seed}") };
    format!("{name}: {source}{speed}{seed}; {setup}")
}
