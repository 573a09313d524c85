//! Makes a run and brings its pool up.

use std::time::Duration;

use anyhow::{Result, bail};
use backon::Retryable;

use super::log_tail::{Facts, LogTail};
use super::run::{LaunchEnv, introduction};
use super::worker::{SETTINGS_FILE, Settings};
use super::{OpenRun, network, orders, users_workers};
use crate::engine::model::delivery::Retries;
use crate::engine::model::run::Source;
use crate::engine::model::{RunName, Span, Speed, Time};
use crate::plan::PlanFile;
use crate::queue::{BACKOFF, QueueState};
use crate::store::{Home, RunFolder, document};
use crate::sys::clock;
use crate::sys::exit::Exit;

const POLL: Duration = Duration::from_millis(10);
/// This many workers more than were wanted may die unready before the launch is given up.
const SPARE_TRIES: usize = 2;
/// A queue that was reached once may stay away for this long, as machines that are booting are costly to lose.
const QUEUE_PATIENCE: Span = Span::secs(30);
/// When a slow launch first says what it waits for, and how often after that.
const FIRST_REPORT: Span = Span::secs(5);
const BETWEEN_REPORTS: Span = Span::secs(60);

/// Stores the intent. Nothing runs yet.
pub fn create(home: &Home, name: &RunName, plan: &PlanFile, speed: Speed, seed: u64) -> Result<RunFolder> {
    plan.check_live()?;
    home.create(name, &plan.plan.run_info(None, Source::Live, speed, seed), |folder| {
        folder.write_plan(&plan.text)?;
        LaunchEnv::current()?.store(folder)
    })
}

/// Starts whatever is not running. Safe to repeat, also after a launch that was cut short.
pub async fn bring_up(open: &OpenRun) -> Result<()> {
    let (run, plan) = (&open.run, &open.run.plan);
    run.recorder.record(introduction("driver", run.recorder.log.source()))?;
    open.queue.prepare().await?;
    open.pool.prepare().await?;
    network::provide(open, None)?;
    network::start_proxy(run).await?;
    if !run.has_outside_workers() {
        let (retries, once) = (plan.delivery().retries, plan.has_single_use_workers());
        let settings = Settings {
            run: Some(run.folder.manifest.id.clone()),
            source: open.queue.work_source().clone(),
            slots: if once { 1 } else { plan.pool.shared().slots },
            once,
            command: plan.job.command.clone(),
            heartbeat: plan.controller.heartbeat,
            expires: run.expires(),
            grace: plan.grace().map(|grace| run.speed().to_real(grace)),
            retries: Retries { delay: run.speed().to_real(retries.delay), ..retries },
            seed: run.folder.manifest.info.seed,
            hosted: plan.worker.command.clone().map(|command| users_workers::hosted(plan, command)),
            proxy: network::desk(&run.folder)?,
        };
        document::write(&run.folder.file(SETTINGS_FILE), &settings)?;
    }
    open.controller.take_up().await
}

/// Returns the number of ready workers, once that is the policy's initial size or all that the pool can give.
pub async fn wait_until_ready(open: &OpenRun) -> Result<usize> {
    let (run, pool, began) = (&open.run, open.run.plan.pool.shared(), clock::now());
    let limit =
        (began + pool.ready_timeout + pool.ready_timeout + run.speed().to_real(pool.boot.mean())).min(run.expires());
    let mut tail = LogTail::read(&run.folder, None)?;
    let (mut next_report, mut told) = (began + FIRST_REPORT, began);
    loop {
        let wanted = orders::target(&run.folder)?.unwrap_or(run.plan.controller.policy.initial_size()) as usize;
        open.controller.fetch_logs().await?;
        open.follow_logs().await;
        let workers = ask_queue(open).await?.workers;
        tail.catch_up()?;
        if let Some((at, text)) = tail.facts.latest_notice.as_ref().filter(|(at, _)| *at > told) {
            told = *at;
            tracing::warn!("{text}");
        }
        let ready =
            workers.iter().filter(|worker| !worker.beat.draining && !tail.facts.has_ended(&worker.beat.worker)).count();
        if ready >= wanted {
            return Ok(ready);
        }
        if let Some((_, misfit)) = tail.facts.misfit(began).filter(|(at, _)| *at >= began && ready == 0) {
            return Err(Exit::Environment.because(misfit));
        }
        match tail.facts.refusal.as_ref().filter(|(at, ..)| *at >= began) {
            Some((_, cause, true)) if ready > 0 && ready >= tail.facts.living_workers().count() => {
                run.recorder.notice(&format!("only {ready} of {wanted} workers could be launched: {cause}"))?;
                return Ok(ready);
            }
            Some((_, cause, shortage)) if !shortage || tail.facts.living_workers().next().is_none() => {
                return Err(Exit::Environment.because(format!("no workers could be launched: {cause}")));
            }
            _ => {}
        }
        let gave_up = stillborn(&tail.facts, began) >= wanted + SPARE_TRIES || clock::now() > limit;
        if gave_up || run.has_ended() || open.controller.is_alive().await? == Some(false) {
            let notice = tail.facts.latest_notice.map(|(_, text)| format!(" ({text})")).unwrap_or_default();
            let advice = match open.sees_pool() {
                true => format!("see the logs in {}", run.folder.file("logs").display()),
                false => "start the workers first, or lower controller.policy.min".to_owned(),
            };
            bail!("only {ready} of {wanted} workers became ready{notice}; {advice}");
        }
        if clock::now() > next_report {
            let left = Span::from_seconds((limit - clock::now()).seconds().max(0.0).round());
            tracing::info!("{ready} of {wanted} workers are ready; waiting up to {left} for the others");
            next_report = clock::now() + BETWEEN_REPORTS;
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn ask_queue(open: &OpenRun) -> Result<QueueState> {
    let (limit, mut has_warned) = (clock::now() + QUEUE_PATIENCE, false);
    let ask = || async {
        open.queue.collect_events(false).await?;
        open.queue.observe().await
    };
    let warn = |error: &anyhow::Error, _| {
        if !std::mem::replace(&mut has_warned, true) {
            tracing::warn!("{error:#}; trying again for {QUEUE_PATIENCE}");
        }
    };
    ask.retry(BACKOFF).when(|_| clock::now() < limit && !open.run.has_ended()).notify(warn).await
}

fn stillborn(facts: &Facts, since: Time) -> usize {
    facts
        .workers
        .values()
        .filter(|worker| worker.ready.is_none() && worker.ended.is_some_and(|(at, _)| at >= since))
        .count()
}

/// Whether any machine was ever started for the run.
pub fn has_had_machines(folder: &RunFolder) -> Result<bool> {
    Ok(!LogTail::read(folder, None)?.facts.workers.is_empty())
}
