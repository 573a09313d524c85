//! Makes a run and brings its pool up.

use std::time::Duration;

use anyhow::{Result, bail};

use super::journal::{Facts, Journal};
use super::{Rig, orders};
use crate::clock;
use crate::exit::Exit;
use crate::live_run::{Surroundings, introduction};
use crate::model::event::Event;
use crate::model::run::Source;
use crate::model::{RunName, Span, Speed, Time};
use crate::plan::PlanFile;
use crate::plan::pool::{ExternalPlan, PoolPlan};
use crate::pool::plan_commands;
use crate::queue::{QueueState, retry_delay};
use crate::store::{Home, RunFolder, document};
use crate::worker::{SETTINGS_FILE, Settings};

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
        Surroundings::current()?.store(folder)
    })
}

/// Starts whatever is not running. Safe to repeat, also after a launch that was cut short.
pub async fn bring_up(rig: &Rig) -> Result<()> {
    let (run, plan) = (&rig.run, &rig.run.plan);
    run.record(introduction("driver", run.log.source()))?;
    rig.queue.prepare().await?;
    if let PoolPlan::External(pool) = &plan.pool {
        return greet_outside_pool(rig, pool).await;
    }
    let settings = Settings {
        run: Some(run.folder.manifest.id.clone()),
        source: rig.queue.work_source()?,
        slots: plan.pool.shared().slots,
        command: plan.job.command.clone(),
        heartbeat: plan.controller.heartbeat,
        expires: run.expires(),
    };
    document::write(&run.folder.file(SETTINGS_FILE), &settings)?;
    rig.controller.start().await
}

async fn greet_outside_pool(rig: &Rig, pool: &ExternalPlan) -> Result<()> {
    let (run, controller) = (&rig.run, &rig.run.plan.controller);
    let commands =
        [("pool.kill", &pool.kill), ("controller.kill", &controller.kill), ("controller.restart", &controller.restart)];
    for (key, command) in commands.into_iter().filter_map(|(key, command)| Some((key, command.as_ref()?))) {
        plan_commands::check(run, key, command).await?;
    }
    if let Some(command) = &pool.list {
        let advice =
            |error| Exit::Usage.because(format!("{error:#}\nit must exit with 0, even if it finds no workers"));
        plan_commands::run(run, "pool.list", command, &[]).await.map_err(advice)?;
    }
    if rig.controller.is_alive().await? == Some(false) {
        rig.controller.start().await
    } else if run.folder.replays()?.is_empty() && controller.kill.is_some() {
        run.record(Event::ControllerStarted)
    } else {
        Ok(())
    }
}

/// Returns the number of ready workers, once that is the policy's initial size or all that the pool can give.
pub async fn wait_until_ready(rig: &Rig) -> Result<usize> {
    let (run, pool, began) = (&rig.run, rig.run.plan.pool.shared(), clock::now());
    let limit =
        (began + pool.ready_timeout + pool.ready_timeout + run.speed().to_real(pool.boot.mean())).min(run.expires());
    let mut journal = Journal::read(&run.folder, None)?;
    let (mut next_report, mut told) = (began + FIRST_REPORT, began);
    loop {
        let wanted = orders::target(&run.folder)?.unwrap_or(run.plan.controller.policy.initial_size()) as usize;
        rig.controller.fetch_logs().await?;
        let workers = ask_queue(rig).await?.workers;
        journal.catch_up()?;
        if let Some((at, text)) = journal.facts.latest_notice.as_ref().filter(|(at, _)| *at > told) {
            told = *at;
            tracing::warn!("{text}");
        }
        let is_dead = |node| journal.facts.nodes.get(node).is_some_and(|node| node.ended.is_some());
        let ready = workers.iter().filter(|worker| !worker.beat.draining && !is_dead(&worker.beat.node)).count();
        if ready >= wanted {
            return Ok(ready);
        }
        match journal.facts.refusal.as_ref().filter(|(at, ..)| *at >= began) {
            Some((_, cause, true)) if ready > 0 && ready >= journal.facts.living_nodes().count() => {
                run.notice(&format!("only {ready} of {wanted} workers could be launched: {cause}"))?;
                return Ok(ready);
            }
            Some((_, cause, shortage)) if !shortage || journal.facts.living_nodes().next().is_none() => {
                return Err(Exit::Environment.because(format!("no workers could be launched: {cause}")));
            }
            _ => {}
        }
        let gave_up = stillborn(&journal.facts, began) >= wanted + SPARE_TRIES || clock::now() > limit;
        if gave_up || run.has_ended() || rig.controller.is_alive().await? == Some(false) {
            let notice = journal.facts.latest_notice.map(|(_, text)| format!(" ({text})")).unwrap_or_default();
            let advice = match rig.owns_pool() {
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

async fn ask_queue(rig: &Rig) -> Result<QueueState> {
    let (limit, mut failures) = (clock::now() + QUEUE_PATIENCE, 0);
    loop {
        let asked = async {
            rig.queue.collect_events(false).await?;
            rig.queue.observe().await
        };
        match asked.await {
            Err(error) if clock::now() < limit && !rig.run.has_ended() => {
                if failures == 0 {
                    tracing::warn!("{error:#}; trying again for {QUEUE_PATIENCE}");
                }
                tokio::time::sleep(retry_delay(failures).duration()).await;
                failures += 1;
            }
            answer => return answer,
        }
    }
}

fn stillborn(facts: &Facts, since: Time) -> usize {
    facts.nodes.values().filter(|node| node.ready.is_none() && node.ended.is_some_and(|(at, _)| at >= since)).count()
}

/// Whether any machine was ever started for the run.
pub fn has_had_machines(folder: &RunFolder) -> Result<bool> {
    Ok(!Journal::read(folder, None)?.facts.nodes.is_empty())
}
