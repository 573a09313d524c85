//! sdiag's text, in which a label means something only within its section.

use anyhow::{Context, Result};
use jiff::tz::TimeZone;

use super::{Diagnostics, Rpc};
use crate::hpc::slurm::values;
use crate::sys::textfile::excerpt;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Top,
    Main,
    MainExit,
    Backfill,
    BackfillExit,
    RpcsByType,
    RpcsByUser,
    Ignored,
}

const HEADINGS: [(&str, Section); 8] = [
    ("main schedule statistics", Section::Main),
    ("main scheduler exit", Section::MainExit),
    ("backfilling stats", Section::Backfill),
    ("backfill exit", Section::BackfillExit),
    ("remote procedure call statistics by message type", Section::RpcsByType),
    ("remote procedure call statistics by user", Section::RpcsByUser),
    ("pending rpc", Section::Ignored),
    ("latency for", Section::Ignored),
];

/// Words in a reason's label, and its name in Slurm's JSON.
const EXITS: [(&str, &str); 11] = [
    ("end of job queue", "end_job_queue"),
    ("default_queue_depth", "default_queue_depth"),
    ("sched_max_job_start", "max_job_start"),
    ("licenses", "licenses"),
    ("max_rpc_cnt", "max_rpc_cnt"),
    ("max_sched_time", "max_sched_time"),
    ("bf_max_job_start", "bf_max_job_start"),
    ("bf_max_job_test", "bf_max_job_test"),
    ("state changed", "state_changed"),
    ("bf_node_space_size", "bf_node_space_size"),
    ("bf_max_time", "bf_max_time"),
];

fn field<'a>(found: &'a mut Diagnostics, section: Section, label: &str) -> Option<&'a mut Option<u64>> {
    let Diagnostics { jobs, main, backfill, .. } = found;
    let scheduler = if section == Section::Main { main } else { &mut backfill.scheduler };
    Some(match (section, label) {
        (Section::Top, "server thread count") => &mut found.server_threads,
        (Section::Top, "agent queue size") => &mut found.agent_queue,
        (Section::Top, "agent count") => &mut found.agents,
        (Section::Top, "agent thread count") => &mut found.agent_threads,
        (Section::Top, "dbd agent queue size") => &mut found.dbd_agent_queue,
        (Section::Top, "jobs submitted") => &mut jobs.submitted,
        (Section::Top, "jobs started") => &mut jobs.started,
        (Section::Top, "jobs completed") => &mut jobs.completed,
        (Section::Top, "jobs canceled") => &mut jobs.canceled,
        (Section::Top, "jobs failed") => &mut jobs.failed,
        (Section::Top, "jobs pending") => &mut jobs.pending,
        (Section::Top, "jobs running") => &mut jobs.running,
        (Section::Main | Section::Backfill, "total cycles") => &mut scheduler.cycles,
        (Section::Main | Section::Backfill, "last cycle") => &mut scheduler.last_cycle_us,
        (Section::Main | Section::Backfill, "max cycle") => &mut scheduler.max_cycle_us,
        (Section::Main | Section::Backfill, "mean cycle") => &mut scheduler.mean_cycle_us,
        (Section::Main | Section::Backfill, "last queue length") => &mut scheduler.last_queue_length,
        (Section::Main, "mean depth cycle") | (Section::Backfill, "depth mean") => &mut scheduler.mean_depth,
        (Section::Main, "cycles per minute") => &mut scheduler.cycles_per_minute,
        (Section::Backfill, "total backfilled jobs (since last slurm start)") => &mut backfill.jobs_since_start,
        (Section::Backfill, "total backfilled jobs (since last stats cycle start)") => &mut backfill.jobs_since_reset,
        (Section::Backfill, "total backfilled heterogeneous job components") => &mut backfill.heterogeneous_components,
        (Section::Backfill, "last depth cycle") => &mut backfill.last_depth,
        (Section::Backfill, "last depth cycle (try sched)") => &mut backfill.last_depth_tried,
        (Section::Backfill, "depth mean (try depth)") => &mut backfill.mean_depth_tried,
        (Section::Backfill, "queue length mean") => &mut backfill.mean_queue_length,
        (Section::Backfill, "last table size") => &mut backfill.last_table_size,
        (Section::Backfill, "mean table size") => &mut backfill.mean_table_size,
        _ => return None,
    })
}

/// `Fri Dec 25 15:03:31 2026 (1798211011)`, with or without the epoch seconds.
fn date(text: &str, zone: &TimeZone) -> Option<i64> {
    let text = text.split_once('(').map_or(text, |(_, epoch)| epoch.trim_end_matches(')'));
    values::instant(text.trim(), zone).map(|at| at.earlier.seconds() as i64)
}

/// `REQUEST_PING ( 1008) count:12 ave_time:117 total_time:1415`
fn rpc(line: &str) -> Option<Rpc> {
    let number = |label: &str| line.split_once(label)?.1.split_whitespace().next()?.parse().ok();
    let name = line.split_once('(')?.0.trim().to_owned();
    Some(Rpc { name, count: number("count:")?, total_us: number("total_time:")? })
}

pub fn parse(output: &str, zone: &TimeZone) -> Result<Diagnostics> {
    let (mut found, mut section) = (Diagnostics::default(), Section::Top);
    for (number, original) in (1..).zip(output.lines()) {
        let line = original.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        if let Some((_, next)) = HEADINGS.iter().find(|(heading, _)| line.starts_with(heading)) {
            section = *next;
        } else if let Some(rest) = line.strip_prefix("sdiag output at") {
            // Of several reports in one file, the last counts.
            (found, section) = (Diagnostics { sampled_at: date(rest, zone), ..Diagnostics::default() }, Section::Top);
        } else if let Some(rest) = line.strip_prefix("data since") {
            found.data_since = date(rest, zone);
        } else if section == Section::RpcsByType {
            found.rpcs_by_type.extend(rpc(original));
        } else if section == Section::RpcsByUser {
            found.rpcs_by_user.extend(rpc(original));
        } else if let Some((label, value)) = line.split_once(':') {
            let (label, value) = (label.trim(), value.trim());
            let count = || {
                // Old releases print unsigned counters as signed ones.
                let wrapped = || value.parse::<i32>().map(|count| u64::from(count.cast_unsigned()));
                let count = value.parse::<u64>().or_else(|_| wrapped()).ok();
                count
                    .with_context(|| format!("line {number}: `{}` does not end in a whole number", excerpt(&line, 100)))
            };
            if let Some(field) = field(&mut found, section, label) {
                *field = Some(count()?);
            } else if let Some((_, name)) = EXITS.iter().find(|(words, _)| label.contains(words)) {
                match section {
                    Section::MainExit => found.main.exits.insert((*name).to_owned(), count()?),
                    Section::BackfillExit => found.backfill.scheduler.exits.insert((*name).to_owned(), count()?),
                    _ => None,
                };
            }
        }
    }
    Ok(found)
}
