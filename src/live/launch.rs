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
use crate::model::{RunName, Speed, Time};
use crate::plan::PlanFile;
use crate::store::{Home, RunFolder, document};
use crate::worker::{SETTINGS_FILE, Settings};

const POLL: Duration = Duration::from_millis(10);
/// This many workers more than were wanted may die unready before the launch is given up.
const SPARE_TRIES: usize = 2;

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
    if !rig.owns_pool() {
        let is_new = run.folder.replays()?.is_empty();
        return if is_new && plan.controller.kill.is_some() { run.record(Event::ControllerStarted) } else { Ok(()) };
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

/// Returns the number of ready workers, once that is the policy's initial size or all that the pool can give.
pub async fn wait_until_ready(rig: &Rig) -> Result<usize> {
    let (run, pool, began) = (&rig.run, rig.run.plan.pool.shared(), clock::now());
    let limit =
        (began + pool.ready_timeout + pool.ready_timeout + run.speed().to_real(pool.boot.mean())).min(run.expires());
    let mut journal = Journal::read(&run.folder, None)?;
    loop {
        let wanted = orders::target(&run.folder)?.unwrap_or(run.plan.controller.policy.initial_size()) as usize;
        rig.controller.fetch_logs().await?;
        rig.queue.collect_events(false).await?;
        journal.catch_up()?;
        let workers = rig.queue.observe().await?.workers;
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
            bail!(
                "only {ready} of {wanted} workers became ready{notice}; see the logs in {}",
                run.folder.file("logs").display()
            );
        }
        tokio::time::sleep(POLL).await;
    }
}

fn stillborn(facts: &Facts, since: Time) -> usize {
    facts.nodes.values().filter(|node| node.ready.is_none() && node.ended.is_some_and(|(at, _)| at >= since)).count()
}

/// Whether any machine was ever started for the run.
pub fn has_had_machines(folder: &RunFolder) -> Result<bool> {
    Ok(!Journal::read(folder, None)?.facts.nodes.is_empty())
}
