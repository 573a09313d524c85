//! Cancels a run's unfinished jobs, and asks until it is sure that they are gone.

use anyhow::Result;

use super::cluster::Cluster;
use super::collector::arrays_of;
use super::system::{Phase, Sighting};
use crate::engine::model::Span;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::counted;
use crate::sys::clock;

const BETWEEN_LOOKS: Span = Span::millis(500);
/// A busy server may take up a request this long after its sender was interrupted.
const LATE_ACCEPTANCE: Span = Span::secs(3);
/// A job that was asked to end is given this long before it is asked again.
const BETWEEN_CANCELS: Span = Span::secs(10);

/// Returns those that are still there after `queue.timeout`.
pub async fn cancel_jobs(cluster: &Cluster) -> Result<Vec<String>> {
    let is_in_doubt = cluster.submit_log.borrow().all_sent().any(|sent| sent.number.is_none());
    let (limit, mut next_cancel) = (clock::now() + cluster.plan.timeout, clock::now());
    let (mut refusal, mut was_clear) = (None, false);
    loop {
        let mut jobs = cluster.jobs().await?;
        // One that is completing, or in a state that is unknown here, may still run or be requeued.
        jobs.retain(|job| !matches!(job.phase, Phase::Ended(_)));
        // Twice, as a job that is being requeued is listed as ended for a moment.
        if std::mem::replace(&mut was_clear, jobs.is_empty()) && was_clear {
            return Ok(Vec::new());
        }
        if !was_clear && clock::now() > limit {
            return Ok(describe(cluster, jobs, refusal));
        }
        let arrays = arrays_of(cluster, jobs.iter());
        if !arrays.is_empty() && (clock::now() >= next_cancel || refusal.is_some()) {
            // A job that has just ended makes the command fail, so the next listing decides.
            refusal = cluster.system.cancel(&arrays).await.err();
            next_cancel = clock::now() + BETWEEN_CANCELS;
        }
        tokio::time::sleep(if was_clear && is_in_doubt { LATE_ACCEPTANCE } else { BETWEEN_LOOKS }.duration()).await;
    }
}

fn describe(cluster: &Cluster, mut jobs: Vec<Sighting>, refusal: Option<anyhow::Error>) -> Vec<String> {
    let cause = refusal.map(|error| format!(" ({error:#})")).unwrap_or_default();
    jobs.shared_sort_by_key(|job| job.number);
    let line = |members: &[Sighting]| {
        let (count, system) = (counted(members.len() as u64, "job"), cluster.name());
        format!("{count} under {system}'s id {}{cause}", members[0].number)
    };
    jobs.chunk_by(|a, b| a.number == b.number).map(line).collect()
}
