//! Supporting services, such as a broker. Levels come up in order and go down in reverse, each all at once.

mod service;
mod state;

use std::rc::Rc;

use anyhow::{Context, Result};
use futures_util::future::{join_all, try_join_all};
use serde::Serialize;

use self::service::Service;
pub use self::state::Phase;
use self::state::State;
use super::run::LiveRun;
use crate::engine::model::Time;
use crate::engine::model::event::Event;
use crate::plan::PlanFile;
use crate::plan::pool::PoolPlan;
use crate::plan::services::{Level, outside_references};
use crate::pool::ec2::{Fleet, Scope};
use crate::pool::launched;
use crate::pool::strays::Place;
use crate::sys::clock;
use crate::sys::exit::Exit;
use crate::sys::remote::Agent;

fn members<'a>(run: &'a Rc<LiveRun>, state: &'a State, level: &'a Level) -> Vec<Service<'a>> {
    level.iter().map(|(name, plan)| Service { run, state, name, plan }).collect()
}

/// Keeps the values that come from the run itself and from this process's environment, and fails if one is missing.
pub fn check(run: &LiveRun) -> Result<()> {
    let state = State::read(&run.folder)?;
    let outside = outside_references(PlanFile::read_stored(&run.folder.file("plan.yaml"))?.document.root());
    let inside = run.plan.services.iter().flatten().flat_map(|(name, service)| service.references(name));
    for (_, reference) in outside.into_iter().chain(inside) {
        let Some((source, name)) = reference.split_once('.') else { continue };
        let value = match (source, name) {
            _ if state.value(source, name).is_some() => continue,
            ("run", "name") => run.folder.launch_name().to_string(),
            ("run", "id") => run.folder.manifest.id.clone(),
            ("run", _) => uuid::Uuid::new_v4().simple().to_string(),
            ("env", _) => std::env::var(name)
                .map_err(|_| Exit::Usage.because(format!("the plan uses ${{{reference}}}, and {name} is not set")))?,
            _ => continue,
        };
        state.set(source, [(name, value)])?;
    }
    Ok(())
}

/// Refuses the services' SSH files if they could not be used, before machines are paid for.
pub fn check_logins(run: &LiveRun) -> Result<()> {
    let mut logins = run.plan.services.iter().flatten().filter_map(|(_, service)| service.ssh.as_ref());
    logins.try_for_each(|ssh| run.access().check_ssh_files(ssh))
}

/// Starts what is not up yet, and fills in the plan for whoever opens the run afterwards.
pub async fn bring_up(run: &Rc<LiveRun>, announce: &dyn Fn(usize, &Level)) -> Result<()> {
    check(run)?;
    if !run.plan.services.is_empty() || !Place::all_of(&run.plan, &run.launch_env.working_dir).is_empty() {
        launched::remember(&run.folder)?;
    }
    let state = State::read(&run.folder)?;
    for (index, level) in run.plan.services.iter().enumerate() {
        announce(index + 1, level);
        let start = async |service: &Service<'_>| {
            service
                .bring_up()
                .await
                .with_context(|| format!("service `{}` of level {} failed", service.name, index + 1))
        };
        try_join_all(members(run, &state, level).iter().map(start)).await?;
    }
    run.store_values(state.values().clone())
}

/// Returns what may be left. An error means that EC2 could not be asked.
pub async fn tear_down(run: &Rc<LiveRun>, warnings: &mut Vec<String>) -> Result<Vec<String>> {
    let mut survivors = Vec::new();
    match State::read(&run.folder) {
        Ok(state) => {
            for level in run.plan.services.iter().rev() {
                let level = members(run, &state, level);
                for (service, ended) in level.iter().zip(join_all(level.iter().map(end)).await) {
                    let Err(error) = ended else { continue };
                    // An instance takes its services with it.
                    let list = if service.landlord().1.ec2.is_some() { &mut *warnings } else { &mut survivors };
                    list.push(format!("service `{}` ({error:#})", service.name));
                }
            }
        }
        Err(error) => survivors.push(format!("any services ({error:#})")),
    }
    if let PoolPlan::Ec2(pool) = &run.plan.pool
        && run.plan.service_instances().next().is_some()
    {
        let ended = clock::now().min(run.expires());
        let left =
            Fleet::open((**pool).clone(), &run.access(), run.expires(), None).await?.sweep(Scope::Everything).await?;
        if left.is_empty()
            && let Err(error) = record_ends(run, ended)
        {
            warnings.push(format!("{error:#}"));
        }
        survivors.extend(left);
    }
    Ok(survivors)
}

fn record_ends(run: &LiveRun, at: Time) -> Result<()> {
    let mut billed = State::read(&run.folder)?.stop_billing()?.into_iter();
    billed.try_for_each(|service| run.recorder.record_at(at, Event::ServiceInstanceEnded { service }))
}

async fn end(service: &Service<'_>) -> Result<()> {
    let (state, name, (landlord, machine)) = (service.state, service.name, service.landlord());
    let Some(phase) = state.phase(name) else { return Ok(()) };
    let terminated = service.terminate().await;
    if machine.ec2.is_some() {
        return state.enter(name, Phase::Terminated).and(terminated);
    }
    // A command that runs after its machine was released makes the run's folder there again.
    let is_due = if state.is_released(landlord) { phase != Phase::Terminated } else { name == landlord };
    // Another try of `terminate` may need the service's processes.
    if is_due && (terminated.is_ok() || !service.can_terminate()) {
        service.agent()?.release().await?;
        state.note_release(landlord)?;
    }
    terminated.context("its terminate command has not succeeded")
}

/// Whether all have come up and none has gone down. Otherwise the plan's addresses may be nobody's, or anybody's.
pub fn are_up(run: &LiveRun) -> bool {
    let is_up = |service: &ServiceStatus| service.state == Some(Phase::Up);
    run.plan.services.is_empty() || (run.has_values() && status(run).is_ok_and(|all| all.iter().all(is_up)))
}

/// Whether the queue was on a service that has been terminated. Its address may then be anybody's.
pub fn have_taken_the_queue(run: &LiveRun) -> bool {
    let (Ok(file), Ok(state)) = (PlanFile::read_stored(&run.folder.file("plan.yaml")), State::read(&run.folder)) else {
        return false;
    };
    // A batch system on a host was there before the service, and keeps its jobs.
    let is_broker = run.plan.queue.capabilities().is_broker;
    let has_taken = |name: &str| {
        let is_on_instance = run.plan.landlord(name).is_some_and(|(_, service)| service.ec2.is_some());
        (is_broker || is_on_instance) && state.phase(name) == Some(Phase::Terminated)
    };
    let references = outside_references(file.document.root()).into_iter();
    references.filter(|(path, _)| *path == "queue").any(|(_, it)| it.split('.').next().is_some_and(has_taken))
}

pub fn controller_has_instance(run: &LiveRun) -> bool {
    let landlord = run.plan.controller.service.as_deref().and_then(|name| run.plan.landlord(name));
    landlord.is_some_and(|(_, service)| service.ec2.is_some())
}

/// The machine of the service with this name.
pub fn machine(run: &Rc<LiveRun>, name: &str) -> Result<Agent> {
    let plan = run.plan.service(name).with_context(|| format!("the plan has no service `{name}`"))?;
    Service { run, state: &State::read(&run.folder)?, name, plan }.agent()
}

/// Returns what could not be fetched, and why.
pub async fn fetch_logs(run: &Rc<LiveRun>) -> Result<Vec<String>> {
    let state = State::read(&run.folder)?;
    let mut services: Vec<Service<'_>> =
        run.plan.services.iter().flat_map(|level| members(run, &state, level)).collect();
    services.retain(|service| service.plan.beside.is_none() && state.phase(service.name) == Some(Phase::Up));
    let fetch = async |service: &Service<'_>| {
        let fetched = async { service.agent()?.fetch(".", &["logs"], run.folder.path()).await }.await;
        Some(format!("service `{}`: {:#}", service.name, fetched.err()?))
    };
    Ok(join_all(services.iter().map(fetch)).await.into_iter().flatten().collect())
}

#[derive(Debug, Serialize)]
pub struct ServiceStatus {
    pub name: String,
    pub level: usize,
    /// Absent before it boots.
    pub state: Option<Phase>,
    pub host: Option<String>,
}

/// As recorded; no machine is asked.
pub fn status(run: &LiveRun) -> Result<Vec<ServiceStatus>> {
    let (state, mut services) = (State::read(&run.folder)?, Vec::new());
    for (level, members) in (1..).zip(&run.plan.services) {
        let status = |name: &String| ServiceStatus {
            name: name.clone(),
            level,
            state: state.phase(name),
            host: state.value(name, "hostname"),
        };
        services.extend(members.keys().map(status));
    }
    Ok(services)
}
