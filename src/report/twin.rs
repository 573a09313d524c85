//! A twin of Slurm: how far to trust it, what jobs waited for, and what a change does.

use std::collections::BTreeMap;

use super::table::Table;
use crate::engine::analysis::confidence::differ;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::twin::{Cause, Samples, Starts, Twin};
use crate::engine::model::wording::{UNKNOWN, counted, duration, number, percent};
use crate::engine::sched::slurm::schedule::{Ranked, Snapshot};

/// Of each group.
const MOST_ROWS: usize = 12;

type Figure = (&'static str, fn(&Samples) -> &[f64], fn(f64) -> String);
const FIGURES: [Figure; 5] = [
    ("Mean wait", |samples| &samples.mean_wait_s, duration),
    ("Median wait", |samples| &samples.p50_wait_s, duration),
    ("95th percentile wait", |samples| &samples.p95_wait_s, duration),
    ("Makespan", |samples| &samples.makespan_s, duration),
    ("Failed jobs", |samples| &samples.failed, number),
];
type Group = (&'static str, fn(&Samples) -> &BTreeMap<String, Vec<f64>>);
const GROUPS: [Group; 3] = [
    ("user", |samples| &samples.users),
    ("account", |samples| &samples.accounts),
    ("partition", |samples| &samples.partitions),
];

fn mean(samples: &[f64]) -> Option<f64> {
    (!samples.is_empty()).then(|| samples.iter().sum::<f64>() / samples.len() as f64)
}

/// "3h24m (3h11m to 3h35m)".
fn spread(samples: &[f64], show: fn(f64) -> String) -> String {
    let [least, most] = [f64::min, f64::max].map(|pick| samples.iter().copied().reduce(pick).map(show));
    match (mean(samples).map(show), least, most) {
        (Some(mean), Some(least), Some(most)) if least != most => format!("{mean} ({least} to {most})"),
        (mean, ..) => mean.unwrap_or(UNKNOWN.into()),
    }
}

fn change(before: &[f64], after: &[f64]) -> String {
    let ratio = mean(before).filter(|before| *before > 0.0).zip(mean(after)).map(|(before, after)| after / before);
    ratio.map_or_else(String::new, |ratio| format!("{:+.1}%", (ratio - 1.0) * 100.0))
}

/// Those that are in both, the largest difference first.
fn pairs<'a>(group: Group, one: &'a Samples, other: &'a Samples) -> Vec<(&'a str, &'a [f64], &'a [f64])> {
    let both =
        group.1(one).iter().filter_map(|(name, own)| Some((name.as_str(), &own[..], &group.1(other).get(name)?[..])));
    let gap = |(_, own, other): &(&str, &[f64], &[f64])| (mean(own).unwrap_or(0.0) - mean(other).unwrap_or(0.0)).abs();
    let mut pairs = Vec::from_iter(both);
    pairs.shared_sort_by(|a, b| gap(b).total_cmp(&gap(a)));
    pairs
}

fn left_out(table: &mut Table, count: usize, noun: &str) {
    if count > MOST_ROWS {
        table.push([format!("and {}", counted((count - MOST_ROWS) as u64, &format!("more {noun}")))]);
    }
}

/// What comes before the figures of the one seed: how far to trust the twin, and then what the what-if does.
pub fn opening(twin: &Twin) -> Vec<Table> {
    let what_if =
        twin.unchanged.iter().flat_map(|unchanged| difference(("unchanged", unchanged), ("what-if", &twin.seeds)));
    trust(twin).into_iter().chain(what_if).collect()
}

/// Of the figures that every run has.
pub fn overview_title(twin: &Twin) -> &'static str {
    if twin.unchanged.is_some() { "The what-if, with one seed" } else { "The twin, with one seed" }
}

fn trust(twin: &Twin) -> Vec<Table> {
    let Some(trust) = &twin.trust else { return Vec::new() };
    let own = twin.baseline();
    let header = ["", "real", &format!("twin, {}", counted(own.count, "seed")), "off by"];
    let mut waits = Table::new("How far to trust it: the unchanged twin against history", &header);
    for (name, of, show) in &FIGURES[..4] {
        waits.push([
            (*name).to_owned(),
            spread(of(&trust.real), *show),
            spread(of(own), *show),
            change(of(&trust.real), of(own)),
        ]);
    }
    for group in GROUPS {
        let pairs = pairs(group, &trust.real, own);
        for (name, real, own) in pairs.iter().take(MOST_ROWS) {
            waits.push([
                format!("Mean wait of {} {name}", group.0),
                spread(real, duration),
                spread(own, duration),
                change(real, own),
            ]);
        }
        left_out(&mut waits, pairs.len(), group.0);
    }
    let Starts { real, named, named_wrongly } = trust.starts;
    let mut jobs = Table::new("Job by job", &[]);
    let share = percent(named as f64 / real.max(1) as f64);
    let starts =
        format!("the twin makes {named} of the {real} real starts ({share}), and {named_wrongly} that Slurm did not");
    jobs.push(["Held to the real past", &starts]);
    let error = trust.mean_start_error_s.map_or(UNKNOWN.into(), duration);
    let correlation = trust.correlation.map_or(UNKNOWN.into(), |it| format!("{it:.2}"));
    jobs.push([
        "Left to itself",
        &format!("the mean job starts {error} off; the correlation of waits is {correlation}"),
    ]);
    vec![waits, jobs]
}

pub fn findings(twin: &Twin) -> Vec<Table> {
    let mut causes = Table::new("What jobs waited for", &[]);
    let total: f64 = twin.waited_for_s.values().sum();
    let mut parts = Vec::from_iter(twin.waited_for_s.iter().filter(|(_, seconds)| **seconds > total / 2000.0));
    parts.shared_sort_by(|a, b| b.1.total_cmp(a.1));
    for (cause, seconds) in parts {
        let (name, meaning) = match cause {
            Cause::Priority => ("Priority", "there was room, but it was kept for other jobs or no pass had come"),
            Cause::Cores => ("Cores", "too few were free on the nodes that the job could use"),
            Cause::Memory => ("Memory", "cores were free, but not with the memory"),
            Cause::Gpus => ("GPUs", "cores and memory were free, but not with the GPUs or other GRES"),
            Cause::Limit => ("A limit", "of the job's association or QOS"),
            Cause::Boot => ("Boot", "its nodes were powering up"),
        };
        causes.push([name, &percent(seconds / total), meaning]);
    }
    let mut seeds = Table::new(&format!("Over {} seeds: the mean and the range", twin.seeds.count), &[]);
    if twin.seeds.count > 1 && twin.unchanged.is_none() && twin.trust.is_none() {
        FIGURES.iter().for_each(|(name, of, show)| seeds.push([(*name).to_owned(), spread(of(&twin.seeds), *show)]));
    }
    [causes, seeds].into_iter().filter(|table| !table.rows.is_empty()).collect()
}

/// Each is a name with its seeds.
pub fn difference((first, before): (&str, &Samples), (second, after): (&str, &Samples)) -> Vec<Table> {
    let seeds = counted(before.count.min(after.count), "seed");
    let row = |name: &str, before: &[f64], after: &[f64], show, questions, words: [&str; 2]| {
        let verdict = match differ(before, after, questions) {
            Some(true) => words[usize::from(mean(after) > mean(before))],
            Some(false) if before == after => "the same",
            Some(false) => "within the noise",
            None => "noise unknown; use --seeds",
        };
        [name.to_owned(), spread(before, show), spread(after, show), change(before, after), verdict.to_owned()]
    };
    let mut overall =
        Table::new(&format!("{second} against {first}, over {seeds}"), &["", first, second, "change", ""]);
    for (name, of, show) in FIGURES.iter().filter(|(_, of, _)| of(before).iter().chain(of(after)).any(|it| *it > 0.0)) {
        overall.push(row(name, of(before), of(after), *show, 1, ["lower", "higher"]));
    }
    if mean(&after.failed) > mean(&before.failed) {
        overall.push(["", "", "", "", "failed jobs free the machine, which flatters the waits"]);
    }
    let mut tables = vec![overall];
    for group in GROUPS {
        let mut pairs = pairs(group, before, after);
        let count = pairs.len();
        pairs.shared_sort_by_key(|(_, before, after)| differ(before, after, count) != Some(true));
        let mut table = Table::new(
            &format!("Who gains and who loses: mean wait by {}", group.0),
            &[group.0, first, second, "change", ""],
        );
        for (name, before, after) in pairs.iter().take(MOST_ROWS) {
            table.push(row(name, before, after, duration, count, ["gains", "loses"]));
        }
        left_out(&mut table, count, group.0);
        tables.extend((count > 1).then_some(table));
    }
    tables
}

pub fn snapshot(snapshot: &Snapshot) -> [Table; 2] {
    let mut shares = Table::new("Fair share", &["account", "user", "usage", "factor"]);
    for share in &snapshot.shares {
        shares.push([
            share.account.clone(),
            share.user.clone(),
            format!("{:.0}", share.usage),
            format!("{:.6}", share.fair_share),
        ]);
    }
    let header =
        ["job", "user", "priority", "age", "association", "fair share", "size", "partition", "QOS", "TRES", "nice"];
    let mut pending = Table::new("Pending jobs, in order", &header);
    for Ranked { job, user, priority, factors: it } in &snapshot.pending {
        let parts = [it.age, it.association, it.fair_share, it.size, it.partition, it.qos, it.tres, it.nice];
        pending.push(
            [job.clone(), user.clone(), priority.to_string()].into_iter().chain(parts.map(|part| format!("{part:.0}"))),
        );
    }
    [shares, pending]
}
