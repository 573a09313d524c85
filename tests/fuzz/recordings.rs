//! Traces, curves and histograms, and the original's logs.

use std::collections::BTreeSet;
use std::fs;
use std::hint::black_box;
use std::path::Path;

use anyhow::{Result, anyhow};

use super::{Input, values, write};
use crate::engine::analysis::{HistoryBuilder, Summary, schedule};
use crate::engine::model::Span;
use crate::engine::model::cluster::Unit;
use crate::engine::model::event::EventSink;
use crate::engine::model::run::{self, RunInfo};
use crate::engine::model::trace::Trace;
use crate::engine::sched::backfill::{self, Scheduler, Settings};
use crate::engine::workload::arrivals::{Arrivals, Phase, Window};
use crate::engine::workload::generator::job_time::JobTime;
use crate::engine::workload::generator::recorded_load::{Meaning, RecordedLoad};
use crate::import::logs::{self, Import};
use crate::import::trace::curve::{self, Source};
use crate::import::trace::histogram::{self, Histogram};
use crate::import::trace::{self, Options, Purpose};

const NODES: u32 = 8;

fn options(input: Input<'_>) -> Options {
    use Purpose::{RunTimes, Schedule, ScheduleWithNewRequests, Tasks, Workload};
    let purpose = input.choose([Schedule, Tasks, Schedule, Workload, Schedule, ScheduleWithNewRequests, RunTimes]);
    Options {
        purpose,
        nodes: input.choose([Some(NODES), Some(NODES), None]),
        unit: input.choose([Unit::Nodes, Unit::Cpus]),
        has_cluster: purpose == Tasks,
        narrow: input.choose([false, false, false, false, true]),
        zone: Some(input.zone()),
        ..Options::default()
    }
}

pub fn trace(input: Input<'_>) -> Result<()> {
    let options = options(input);
    let trace = trace::read(&input.file(), &options)?;
    assert!(!trace.jobs.is_empty());
    assert!(options.purpose == Purpose::RunTimes || trace.jobs.iter().all(|job| job.nodes > 0));
    assert_eq!(BTreeSet::from_iter(trace.jobs.iter().map(|job| job.id)).len(), trace.jobs.len());
    match options.nodes.or(trace.nodes) {
        Some(nodes) if options.purpose == Purpose::Schedule => replay(trace, nodes),
        _ => Ok(()),
    }
}

/// A reader must not hand on what a scheduler cannot take.
fn replay(mut trace: Trace, nodes: u32) -> Result<()> {
    trace.jobs.retain(|job| job.nodes <= nodes);
    let (scheduler, mut history) = (Scheduler::Easy, HistoryBuilder::with_capacity(trace.jobs.len()));
    let (order, simultaneous) = (scheduler.default_order(), Default::default());
    let settings = Settings { scheduler, nodes, order, simultaneous, batch_size: 1, resubmit_factor: None };
    backfill::run(trace, &settings, None, &mut history)?;
    black_box(schedule::measure(&history.finish()));
    Ok(())
}

fn source(input: Input<'_>) -> Source {
    Source { path: input.file(), series: input.choose([None, None, Some("sum"), None, Some("a")]).map(str::to_owned) }
}

pub fn curve(input: Input<'_>) -> Result<()> {
    let source = source(input);
    if input.choose([false, false, false, false, false, false, true]) {
        return curve::read_metric(&source, input.dates()).map(drop);
    }
    let (curve, meaning) = (curve::read(&source, input.dates())?, input.choose([Meaning::Rates, Meaning::Counts]));
    let load = RecordedLoad::of(&curve, meaning, input.choose([None, None, None, Some(Span::secs(60))]));
    let load = load.map_err(|cause| anyhow!(cause))?;
    black_box(load.gaps());
    values::generate(Phase { arrivals: Arrivals::Recorded(load), window: Window::default() }, JobTime::default())
}

pub fn histogram(input: Input<'_>) -> Result<()> {
    let options = Options { time_unit: input.choose([None, None, Some(1e-3)]), nodes: None, ..options(input) };
    values::draw_jobs(match histogram::read(&source(input), &options)? {
        Histogram::Buckets { bounded, total, .. } => JobTime::of_buckets(&bounded, total),
        Histogram::RunTimes(trace) => JobTime::Recorded(trace.jobs.iter().map(|job| job.walltime).collect()),
    })
}

pub fn summarize(import: Import) -> Result<()> {
    let mut history = HistoryBuilder::with_capacity(import.jobs.len());
    import.replay(|at, event| history.record(at, event))?;
    black_box(Summary::of(&RunInfo::new(None, run::Source::Imported, String::new()), &history.finish()));
    Ok(())
}

/// The input is several logs in one, and each file gets the lines that are of its kind.
pub fn legacy(input: Input<'_>) -> Result<()> {
    let (mut machine, mut torque, mut controller) = (String::new(), String::new(), String::new());
    for line in input.text().split_inclusive('\n') {
        *match line {
            _ if line.contains("CLOUDYVENT") => &mut machine,
            _ if line.contains(';') => &mut torque,
            _ => &mut controller,
        } += line;
    }
    write("legacy/runlogs/run/i-0000a001/ioncontainer.log", machine);
    write("legacy/runlogs/run/epucontrollerkill_logs/controllerkill.log", controller);
    let server_log = write("legacy/runlogs/run/torque-server_logs/20110707", &torque);
    if torque.is_empty() {
        fs::remove_file(server_log)?;
    }
    let zone = input.choose([None, None, Some(input.zone())]);
    summarize(logs::read_legacy(Path::new("legacy"), "run", zone.as_ref())?)
}
