//! sacct's output as the twin's jobs, with what Slurm really did to each.

mod request;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use self::request::Requests;
use super::document::MOST_NODES;
use crate::engine::model::trace::MOST_JOBS;
use crate::engine::model::wording::counted;
use crate::engine::model::{JobId, Span};
use crate::engine::sched::slurm::config::Config;
use crate::engine::sched::slurm::features;
use crate::engine::sched::slurm::job::{Job, Past};
use crate::hpc::slurm::sacct::{Allocation, Column, Reader, into_jobs};
use crate::hpc::slurm::{State, hostlist};
use crate::sys::exit::{Exit, OrExit};
use crate::sys::textfile::dates::Dates;
use crate::sys::{memory, textfile};

/// From measurements, with a run's record.
pub const BYTES_PER_JOB: u64 = 1200;
/// For each node that a job ran on: a shared name, in two lists.
const BYTES_PER_HOST: u64 = 2 * size_of::<Arc<str>>() as u64;
const BYTES_BETWEEN_CHECKS: u64 = 100_000 * BYTES_PER_JOB;

pub struct Recorded {
    /// At least one of them ran.
    pub jobs: Vec<Job>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// Why jobs may be missing.
    pub damage: Vec<String>,
}

/// `config` is that under which they ran, which tells what a job asked for from what it was given.
pub fn read(path: &Path, dates: Dates, config: &Config) -> Result<Recorded> {
    let origin = textfile::name(path);
    let mut reader = Reader::open(path, dates)?;
    reader.keep_requests();
    let needed: [&[Column]; 3] = [
        &[Column::Submit],
        &[Column::Elapsed, Column::ElapsedRaw, Column::End],
        &[Column::Cpus, Column::ReqCpus, Column::AllocTres, Column::ReqTres],
    ];
    if let Some(any_of) = needed.iter().find(|any_of| !any_of.iter().any(|column| reader.has(*column))) {
        let column = any_of[0].name();
        return Err(
            Exit::Input.because(format!("{origin} has no {column} column; `epumgmt gather` saves all that is needed"))
        );
    }
    let (mut requests, mut rows, mut details) = (Requests::new(config), Vec::new(), FxHashMap::default());
    let (mut names, mut remarks) = (FxHashSet::<Arc<str>>::default(), Remarks::default());
    let mut unchecked_bytes = 0;
    for attempt in &mut reader {
        let attempt = attempt.or_exit(Exit::Input)?;
        if rows.len() == MOST_JOBS {
            return Err(Exit::Input.because(format!("{origin} has more than the limit of {MOST_JOBS} jobs")));
        } else if unchecked_bytes >= BYTES_BETWEEN_CHECKS {
            memory::require(BYTES_BETWEEN_CHECKS, format_args!("reading more than {} jobs", rows.len()))?;
            unchecked_bytes = 0;
        }
        let hosts = hostlist::expand(&attempt.node_list);
        if hosts.len() > MOST_NODES {
            let id = textfile::excerpt(attempt.id.as_str(), 40);
            return Err(
                Exit::Input.because(format!("{origin}: job {id} has more than the limit of {MOST_NODES} nodes"))
            );
        }
        unchecked_bytes += BYTES_PER_JOB + BYTES_PER_HOST * hosts.len() as u64;
        let row = Allocation::of(&attempt);
        let mut share = |name: String| {
            let known = names.get(name.as_str()).cloned().unwrap_or_else(|| name.into());
            names.insert(known.clone());
            known
        };
        let nodes: Vec<Arc<str>> = hosts.into_iter().map(&mut share).collect();
        if attempt.asked.as_ref().is_some_and(|asked| !asked.reservation.is_empty()) {
            remarks.add("ran in reservations queue like any other, as those are not modelled", &row);
        }
        if row.start.is_some() && nodes.iter().any(|node| !requests.knows_node(node)) {
            remarks.add("ran on nodes that the configuration lacks compete for those that it has", &row);
        }
        details.insert((row.id.clone(), row.end), (requests.of(&attempt, &nodes, row.start.is_some()), nodes));
        rows.push(row);
    }
    if let Some(other) = rows.iter().find(|row| row.cluster != rows[0].cluster) {
        let (one, other) = (&rows[0].cluster, &other.cluster);
        return Err(
            Exit::Input.because(format!("{origin} has jobs of the clusters {one} and {other}; `sacct -M` picks one"))
        );
    }

    let mut attempts: Vec<(&Allocation, usize)> = into_jobs(&mut rows).flat_map(|job| job.iter().zip(1..)).collect();
    // Slurm takes the jobs of one instant by their number.
    attempts.sort_by_cached_key(|(row, _)| {
        (row.id.base().parse::<u64>().ok(), row.id.as_str().len(), row.id.clone(), row.submit)
    });
    let number = |row: &Allocation| row.id.as_str().parse::<u32>().ok().map(u64::from);
    let mut next_id = attempts.iter().filter_map(|(row, _)| number(row)).max().unwrap_or(0);
    let (mut jobs, mut last_id, mut unreadable) = (Vec::new(), None, 0);
    for (row, nth) in attempts {
        let has_run = row.start.is_some()
            || row.elapsed > Some(Span::ZERO)
            || !matches!(row.state, Some(State::Pending | State::Cancelled | State::Deadline));
        let known =
            details.get(&(row.id.clone(), row.end)).and_then(|(request, nodes)| Some((request.clone()?, nodes)));
        let (Some((request, nodes)), Some(submit), Some(eligible)) = (known, row.submit, row.arrival()) else {
            unreadable += u64::from(has_run);
            continue;
        };
        let past = match row.start {
            Some(at) => Past::Started { at: at.max(eligible), nodes: nodes.clone() },
            None if has_run => Past::Unknown,
            None if reader.has(Column::Eligible) && row.eligible.is_none() => {
                remarks.add("never became eligible are left out", row);
                continue;
            }
            None => Past::NeverStarted { cancelled: row.end.filter(|_| row.has_ended()) },
        };
        let Some(run) = row.elapsed.or((!has_run).then_some(Span::ZERO)) else {
            unreadable += 1;
            continue;
        };
        let said = [
            (!has_run, "never started hold others back, but do not run and are in no figure"),
            (
                has_run && row.state.as_ref().is_some_and(|it| !it.has_ended()),
                "were still running end where the history does",
            ),
            (
                has_run && row.has_ended() && row.state != Some(State::Completed),
                "failed, timed out or were cancelled as they ran count as completed",
            ),
            (nth > 1, "were requeued count once for each further attempt"),
            (row.id.as_str().contains('+'), "are parts of heterogeneous jobs start on their own"),
            (
                features::is_loosened(&request.constraints),
                "have counts or brackets in their constraints are held to less",
            ),
        ];
        said.into_iter().filter(|(holds, _)| *holds).for_each(|(_, remark)| remarks.add(remark, row));
        let own = number(row).filter(|id| last_id.replace(*id) != Some(*id));
        let id = own.unwrap_or_else(|| {
            next_id += 1;
            next_id
        });
        let label = own.is_none().then(|| if nth > 1 { format!("{}#{nth}", row.id) } else { row.id.to_string() });
        let limit = row.time_limit.filter(|limit| *limit > Span::ZERO).map(|limit| limit.min(Span::LONGEST));
        jobs.push(Job { id: JobId(id), label, submit, eligible, run: run.min(Span::LONGEST), limit, request, past });
    }
    if jobs.iter().all(Job::never_ran) {
        return Err(Exit::Input.because(format!("{origin} has no job that ran")));
    }
    let mut damage = Vec::from_iter(reader.damage());
    damage.extend(
        (unreadable > 0)
            .then(|| format!("{origin} has {} whose times or size cannot be read", counted(unreadable, "job"))),
    );
    let notes = reader.warnings().into_iter().chain(remarks.sentences()).collect();
    Ok(Recorded { jobs, notes, warnings: Vec::from_iter(lacking(&reader, config)), damage })
}

/// The columns that this configuration would schedule by, and that the file lacks.
fn lacking(reader: &Reader<impl std::io::Read>, config: &Config) -> Option<String> {
    let (weights, nodes) = (&config.priority, &config.nodes);
    let has_shares = weights.fair_share > 0.0 || config.enforces_limits;
    let wanted: [(&[Column], bool); 9] = [
        (&[Column::Timelimit, Column::TimelimitRaw], true),
        (&[Column::Partition], config.partitions.len() > 1),
        (&[Column::User], has_shares),
        (&[Column::Account], has_shares),
        (&[Column::Qos], config.accounts.qos.len() > 1),
        (&[Column::ReqNodes, Column::ReqTres], weights.size > 0.0),
        (&[Column::ReqMem, Column::ReqTres, Column::AllocTres], config.counts_memory),
        (
            &[Column::ReqTres, Column::AllocTres, Column::ReqGres, Column::AllocGres],
            nodes.iter().any(|it| !it.gres.is_empty()),
        ),
        (&[Column::Constraints], nodes.iter().any(|node| node.features != nodes[0].features)),
    ];
    let lacking =
        wanted.iter().filter(|(any_of, matters)| *matters && !any_of.iter().any(|column| reader.has(*column)));
    let names = Vec::from_iter(lacking.map(|(any_of, _)| any_of[0].name())).join(", ");
    (!names.is_empty())
        .then(|| format!("the history lacks {names}, which this cluster schedules by; `epumgmt gather` saves all"))
}

/// For each remark, how many jobs it is about, and the first.
#[derive(Default)]
struct Remarks(BTreeMap<&'static str, (u64, String)>);

impl Remarks {
    fn add(&mut self, remark: &'static str, row: &Allocation) {
        self.0.entry(remark).or_insert_with(|| (0, row.id.to_string())).0 += 1;
    }

    fn sentences(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|(remark, (count, first))| format!("jobs that {remark} ({count}, such as {first})"))
    }
}
