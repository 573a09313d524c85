//! The jobs that the controller knows.

use anyhow::Result;
use jiff::tz::TimeZone;

use super::listing::Listed;
use super::{JobRef, State, listing, values};
use crate::engine::model::Time;

/// The name comes last, since it may hold anything.
pub(super) const FORMAT: &str = "--format=%i|%u|%T|%P|%C|%D|%V|%S|%e|%N|%r|%j";

#[derive(Clone, Debug)]
pub struct QueuedJob {
    pub id: JobRef,
    pub user: String,
    pub state: State,
    pub partition: String,
    pub cpus: Option<u32>,
    pub nodes: Option<u32>,
    pub submit: Option<Time>,
    /// A forecast while the job is pending.
    pub start: Option<Time>,
    /// A forecast until the job has ended.
    pub end: Option<Time>,
    pub node_list: String,
    pub reason: String,
}

/// Empty output means no jobs. `zone` is that of times without an offset.
pub fn parse(text: &str, zone: &TimeZone) -> Result<Listed<QueuedJob>> {
    listing::parse(text, "JOBID", "NAME", |row| {
        let time = |heading| values::instant(row.get(&[heading]), zone).map(|at| at.earlier);
        let place = row.get(&["NODELIST", "NODELIST(REASON)"]);
        let reason = place.strip_prefix('(').map(|reason| reason.trim_end_matches(')'));
        Some(QueuedJob {
            id: JobRef::parse(row.get(&["JOBID"]))?,
            user: row.get(&["USER"]).to_owned(),
            state: Some(row.get(&["STATE", "ST"])).filter(|state| !state.is_empty()).map(State::parse)?,
            partition: row.get(&["PARTITION"]).to_owned(),
            cpus: values::count(row.get(&["CPUS"])),
            nodes: values::count(row.get(&["NODES"])),
            submit: time("SUBMIT_TIME"),
            start: time("START_TIME"),
            end: time("END_TIME"),
            node_list: if reason.is_some() { "" } else { place }.to_owned(),
            reason: reason.unwrap_or(row.get(&["REASON"])).to_owned(),
        })
    })
}
