//! A stored run that a disk or a person has changed.

use std::hint::black_box;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::json;

use super::{FORM_FEED, Input, write};
use crate::engine::model::event::{Event, Submission};
use crate::engine::model::run::{RunInfo, Source};
use crate::evidence::{Heartbeat, read_event};
use crate::report::export::Export;
use crate::report::graph::Graph;
use crate::report::summary;
use crate::store::{Results, RunFolder};

/// More would only be slower.
const MOST_JOBS: u64 = 300;

/// The input has the run's events and then any of its documents, in their order here.
pub fn run(input: Input<'_>) -> Result<()> {
    let info = RunInfo::new(
        None,
        input.choose([Source::Live, Source::Simulated, Source::Imported, Source::Scheduled]),
        String::new(),
    );
    let usual = [
        ("events/w1.jsonl", String::new()),
        ("run.json", json!({"format": 1, "id": "abc", "created": "1970-01-01T00:00:00Z", "info": info}).to_string()),
        ("replays/1/replay.json", json!({"format": 1, "number": 1, "origin": 0}).to_string()),
        ("clocks.json", json!({"format": 1, "ahead_us": {}}).to_string()),
        ("seal.json", json!({"format": 1, "files": {}}).to_string()),
    ];
    let text = input.text();
    let mut parts = text.split(FORM_FEED);
    for (name, usual) in usual {
        let part = parts.next().filter(|part| !part.is_empty()).unwrap_or(&usual);
        // A seal names files.
        ensure!(
            name != "seal.json" || !(part.contains("..") || part.contains("\"/") || part.contains('\\')),
            "outside"
        );
        write(&format!("stored/{name}"), part);
    }
    black_box(parts.next().map(serde_json::from_str::<Heartbeat>).is_some());
    for record in
        fs::read("stored/events/w1.jsonl")?.split(|&byte| byte == b'\n').filter_map(|line| read_event(line).ok()?)
    {
        if let Event::JobsSubmitted(Submission { count, .. }) | Event::JobsLost { count, .. } = record.event {
            // What cannot fit in memory must be refused at once.
            ensure!(!(MOST_JOBS..1 << 32).contains(&count), "too many jobs");
        }
    }
    let results = Results::load(&RunFolder::open(Path::new("stored"))?.context("no run")?, None)?;
    let Results { info, history, .. } = &results;
    black_box(summary::text(&results.summary()));
    Export::value_variants().iter().try_for_each(|table| table.write(history, info.source, io::sink()))?;
    Graph::all_of(info, history).for_each(|graph| _ = black_box(graph.draw(info, history)));
    Ok(())
}
