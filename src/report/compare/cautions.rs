//! Why a comparison may mislead.

use super::{Comparison, Entry};
use crate::engine::analysis::history::Job;
use crate::engine::analysis::metrics;
use crate::engine::model::run::Source;
use crate::engine::model::wording::percent;

/// Runs whose work differs by less than this share are taken to have the same.
const SAME_WORK: f64 = 0.01;

/// Seconds times width, of the last attempt where a job does not say how long it takes.
fn work(Entry { history, .. }: &Entry) -> f64 {
    let length = |job: &Job| match history.attempts_of(job).last() {
        Some(last) if job.work.0 == 0 => last.end - last.start - history.suspension_of(job),
        _ => job.work,
    };
    history.jobs.iter().map(|job| length(job).seconds() * f64::from(history.claim_of(job).width)).sum()
}

pub fn cautions(Comparison { columns, entries, .. }: &Comparison) -> Vec<String> {
    let mut cautions = Vec::new();
    // Of a saved summary's work, only the number of jobs is known.
    for column in columns.iter().skip(1).filter(|_| entries.len() < columns.len()) {
        let [own, first] = [column, &columns[0]].map(|column| column.figure(&metrics::SUBMITTED).unwrap_or_default());
        let (label, other) = (&column.label, &columns[0].label);
        cautions.extend((own != first).then(|| format!("{label} has {own} jobs, and {other} has {first}")));
    }
    for (index, entry) in entries.iter().enumerate() {
        // Widths are in one unit only among runs of one kind.
        let kind = |entry: &Entry| (entry.info.source.is_replay(), entry.info.source == Source::Scheduled);
        let Some(peer) = entries[..index].iter().find(|peer| kind(peer) == kind(entry)) else { continue };
        let (label, other, change) = (&entry.label, &peer.label, work(entry) / work(peer) - 1.0);
        if change.is_finite() && change.abs() > SAME_WORK {
            let (share, than) = (percent(change.abs()), if change < 0.0 { "less" } else { "more" });
            cautions.push(format!(
                "{label} holds {share} {than} work than {other}, so their figures differ for that reason too"
            ));
        } else if entry.workload.as_ref().zip(peer.workload.as_ref()).is_some_and(|(own, other)| own != other) {
            cautions.push(format!("{label} and {other} replayed different workloads"));
        }
    }
    let has = |source: Source| entries.iter().any(|entry| entry.info.source == source);
    let is_plain = |entry: &Entry| entry.info.source == Source::Scheduled && entry.summary.twin.is_none();
    if has(Source::Imported) && entries.iter().any(is_plain) {
        cautions.push(
            "a schedule leaves out the real cluster's priorities, limits, dependencies and outages; judge a change by \
             two schedules, and use the imported run to see how near they come"
                .into(),
        );
    }
    cautions
}

/// Each note once, after the names of the runs that have it.
pub fn notes(entries: &[Entry]) -> Vec<String> {
    let mut notes: Vec<(&String, Vec<&str>)> = Vec::new();
    for (entry, note) in entries.iter().flat_map(|entry| entry.summary.notes.iter().map(move |note| (entry, note))) {
        match notes.iter_mut().find(|(known, _)| *known == note) {
            Some((_, labels)) => labels.push(&entry.label),
            None => notes.push((note, vec![&entry.label])),
        }
    }
    notes.into_iter().map(|(note, labels)| format!("{}: {note}", labels.join(", "))).collect()
}
