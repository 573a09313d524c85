//! The top of a page of plots: what is wrong with the monitor, and the cluster's numbers.

use jiff::tz::TimeZone;

use super::{NO_FIGURE, date, percent, sample};
use crate::engine::model::Time;
use crate::engine::model::wording::{duration, number};
use crate::monitor::snapshot::Snapshot;
use crate::report::chart::grouped;
use crate::report::table::Table;

pub struct Warning {
    pub text: String,
    /// Shown on request.
    pub details: Vec<String>,
}

pub struct Tile {
    pub name: &'static str,
    pub value: String,
    pub remark: String,
    pub is_bad: bool,
}

impl From<String> for Warning {
    fn from(text: String) -> Self {
        Self { text, details: Vec::new() }
    }
}

/// One for all the queries that fail, since an outage fails them all alike.
fn failures(snapshot: &Snapshot, zone: &TimeZone) -> Option<Warning> {
    let failed =
        snapshot.queries.iter().filter_map(|(name, query)| Some((name.as_str(), query.at, query.error.as_ref()?)));
    let failed: Vec<_> = failed.collect();
    let (&(_, at, error), others) = failed.split_first()?;
    let names = Vec::from_iter(failed.iter().map(|&(name, ..)| name)).join(", ");
    let details = others.iter().filter(|other| other.2 != error).map(|(name, _, error)| format!("{name}: {error}"));
    let text = format!("No sample of {names} at {}: {error}", date(Time::from_seconds(at), zone));
    Some(Warning { text, details: details.collect() })
}

/// `since` is where the page's plots begin.
pub fn warnings(snapshot: &Snapshot, since: Time, until: Time, zone: &TimeZone) -> Vec<Warning> {
    let failures = failures(snapshot, zone);
    let overdue = snapshot.overdue(until).map(|age| {
        let hint = if failures.is_some() { "" } else { " Was the monitor stopped, or unable to write its history?" };
        format!("These numbers are {} old.{hint}", duration(age.seconds()))
    });
    let unrecorded = snapshot.unrecorded.as_ref().map(|error| format!("The plots lack the latest samples: {error}"));
    let renewed = snapshot.renewed.filter(|at| *at >= since);
    let renewed =
        renewed.map(|at| format!("The history's file was gone at {}, so a new one was begun.", date(at, zone)));
    failures.into_iter().chain([overdue, unrecorded, renewed].into_iter().flatten().map(Warning::from)).collect()
}

pub fn tiles(snapshot: &Snapshot) -> Vec<Tile> {
    let whole = |value: Option<f64>| value.map_or(NO_FIGURE.to_owned(), |value| grouped(value, 0));
    let tile = |name, series: &str, remark: Option<String>| {
        let value = snapshot.value(series);
        let is_bad = series.starts_with("nodes.") && value >= Some(0.5);
        Tile { name, value: whole(value), remark: remark.unwrap_or_default(), is_bad }
    };
    let of = |total: &str| snapshot.value(total).map(|total| format!("of {}", whole(Some(total))));
    let used = snapshot.value("cores.used").zip(snapshot.value("cores.allocated").filter(|cores| *cores > 0.0));
    let used = used.map(|(used, allocated)| format!("{} of those allocated", percent(Some(used / allocated))));
    let memory = snapshot.value("memory_gib.total").map(|total| format!("of {} GiB", number(total)));
    vec![
        tile("Running jobs", "jobs.running", None),
        tile("Pending jobs", "jobs.pending", None),
        tile("Nodes down", "nodes.down", of("nodes.total")),
        tile("Nodes drained", "nodes.drained", of("nodes.total")),
        tile("Cores allocated", "cores.allocated", of("cores.total")),
        tile("Cores used", "cores.used", used),
        tile("Memory allocated", "memory_gib.allocated", memory),
    ]
}

pub fn tables(snapshot: &Snapshot) -> Vec<Table> {
    let (nodes, jobs) = (snapshot.nodes.as_ref().map(sample::unavailable), snapshot.jobs.as_ref().map(sample::jobs));
    let tables = [nodes, jobs, Some(sample::probes(&snapshot.probes))];
    tables.into_iter().flatten().filter(|table| !table.rows.is_empty()).collect()
}
