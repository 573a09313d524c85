//! Sends a batch as few arrays as the site allows, and none of them twice.

use anyhow::Result;
use backon::{ConstantBuilder, Retryable};

use super::cluster::Cluster;
use super::labels::ArrayName;
use super::script::script;
use super::submit_log::Entry;
use super::system::{Request, Site};
use crate::engine::model::{JobId, Span};
use crate::queue::broker::Batch;
use crate::sys::clock;
use crate::sys::remote::TimedOut;

const MOST_SENDS: u32 = 5;
/// Accounting leaves out the jobs of the present second.
const SECOND_LOOK: Span = Span::secs(2);
/// Added to a job's sleep to make its time limit.
const TIME_MARGIN: Span = Span::secs(120);
/// For this many times `queue.timeout`, a cluster that does not answer is asked again.
const PATIENCE: f64 = 10.0;
/// Parts of the complaints that say nothing of the job itself.
const PASSING_TROUBLE: [&str; 10] = [
    "timed out",
    "unable to contact",
    "zero bytes",
    "temporarily",
    "try again",
    "cannot connect",
    "end of file",
    "cannot reach",
    "ended by a signal",
    "no job id",
];

fn is_passing(error: &anyhow::Error) -> bool {
    let complaint = format!("{error:#}").to_lowercase();
    error.is::<TimedOut>() || PASSING_TROUBLE.iter().any(|trouble| complaint.contains(trouble))
}

pub async fn submit(cluster: &Cluster, batch: &Batch) -> Result<()> {
    let (site, plan, job) = (cluster.site().await?, &cluster.plan, &batch.first);
    let limit = site.array_limit.into_iter().chain(plan.max_array_size).min().unwrap_or(u32::MAX).max(1);
    let command = cluster.command.as_deref();
    let time_limit = plan.time_limit.or(command.is_none().then(|| job.sleep + TIME_MARGIN));
    cluster.submit_log.borrow_mut().catch_up()?;
    for offset in (0..batch.count).step_by(limit as usize) {
        let (first, count) = (JobId(job.job.0 + u64::from(offset)), limit.min(batch.count - offset));
        let name = ArrayName { run: job.run.clone(), replay: job.replay, first };
        let earlier = cluster.submit_log.borrow().sent(&name);
        let found = match earlier {
            Some(sent) if sent.number.is_some() => continue,
            Some(_) => find(cluster, &site, &name).await?,
            None => None,
        };
        // A single job must not take an index from a driver that is itself a member of an array.
        let index = if count > 1 { format!("${}", cluster.system.dialect().index_variable) } else { "0".to_owned() };
        let script = script(job, first, &index, command, plan.output.as_deref())?;
        cluster.submit_log.borrow_mut().add(&Entry::Sending { replay: job.replay, first, count, at: clock::now() })?;
        let number = match found {
            Some(number) => number,
            None => send(cluster, &site, &Request { name: &name, count, time_limit, script: &script }).await?,
        };
        cluster.submit_log.borrow_mut().add(&Entry::Accepted { replay: job.replay, first, number })?;
    }
    Ok(())
}

async fn send(cluster: &Cluster, site: &Site, request: &Request<'_>) -> Result<u64> {
    let (system, mut sends) = (cluster.name(), 0);
    loop {
        sends += 1;
        let error = match cluster.system.submit(request).await {
            Ok((number, warnings)) if warnings.is_empty() => return Ok(number),
            Ok((number, warnings)) => {
                return cluster
                    .recorder
                    .notice(&format!("{system} accepted jobs with a warning: {warnings}"))
                    .map(|()| number);
            }
            Err(error) if is_passing(&error) => error,
            Err(error) => return Err(error),
        };
        let found = find(cluster, site, request.name).await.map_err(|unasked| {
            unasked.context(format!(
                "{error:#}; whether {system} has the jobs is unknown, and `execute-workload-test --resume` asks again"
            ))
        })?;
        let sequel = match found {
            Some(_) => "had accepted the jobs all the same",
            None if sends < MOST_SENDS => "did not have the jobs, so they were sent again",
            None => return Err(error.context(format!("gave up after {MOST_SENDS} tries"))),
        };
        cluster.recorder.notice(&format!("{error:#}; {system} {sequel}"))?;
        if let Some(number) = found {
            return Ok(number);
        }
    }
}

/// The array's id, if the batch system has it. It looks twice, as a busy server may take a request up late.
async fn find(cluster: &Cluster, site: &Site, name: &ArrayName) -> Result<Option<u64>> {
    let look = async || -> Result<Option<u64>> {
        match cluster.jobs().await?.iter().filter(|job| job.array == *name).map(|job| job.number).min() {
            None if site.has_history => cluster.system.find_in_history(name, cluster.before_launch(site)).await,
            listed => Ok(listed),
        }
    };
    let pause = cluster.poll_period().max(SECOND_LOOK).duration();
    let limit = clock::now() + cluster.plan.timeout.times(PATIENCE);
    let steadily = ConstantBuilder::new().with_delay(pause).without_max_times();
    let look_patiently = || look.retry(steadily).when(|_| clock::now() < limit);
    if let Some(number) = look_patiently().await? {
        return Ok(Some(number));
    }
    tokio::time::sleep(pause).await;
    look_patiently().await
}
