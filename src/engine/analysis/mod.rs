//! From events to figures and a verdict. No clock and no I/O.

pub mod checks;
mod concurrency;
pub mod confidence;
mod demand;
pub mod elasticity;
pub mod findings;
pub mod history;
mod history_builder;
pub mod metrics;
mod naming;
pub mod schedule;
pub mod series;
pub mod sharing;
pub mod summary;
#[cfg(test)]
mod tests;
pub mod unit;
pub mod verdict;
pub mod waits;

pub use history::History;
pub use history_builder::HistoryBuilder;
pub use summary::Summary;

use self::verdict::Verdict;
use super::model::Span;
use super::model::run::RunInfo;

/// What a job with one attempt takes while its run is summarized: its two records, and a place in one list.
pub const BYTES_PER_JOB: u64 = (size_of::<history::Job>() + size_of::<history::Attempt>() + size_of::<Span>()) as u64;

impl Summary {
    pub fn of(info: &RunInfo, history: &History) -> Self {
        let mut summary = Self::measure(info, history);
        summary.checks = checks::evaluate(&info.limits, &summary, history);
        summary.verdict = summary.checks.iter().map(|check| check.verdict).max().unwrap_or(Verdict::Unknown);
        let findings = findings::of(info, &summary.checks, history);
        match summary.verdict {
            Verdict::Pass => summary.notes.extend(findings.into_iter().map(|finding| finding.text)),
            Verdict::Unknown | Verdict::Fail => summary.findings = findings,
        }
        summary
    }
}
