//! Starts and kills a run's controller, wherever that is.

mod on_service;

use std::rc::Rc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::json;

use super::run::LiveRun;
use crate::engine::control::policy::PolicyPlan;
use crate::engine::model::event::Event;
use crate::pool::plan_commands;
use crate::store::document;
use crate::sys::clock;
use crate::sys::detached::{Detached, own_command};

/// Written before an outside scaler is killed, and removed once it has been restarted.
const SCALER_OFF: &str = "scaler-off.json";

#[async_trait(?Send)]
pub trait Supervisor {
    /// `None` where that cannot be seen.
    async fn is_alive(&self) -> Result<Option<bool>>;

    /// Does nothing if it is known to be running.
    async fn start(&self) -> Result<()>;

    /// Returns once it is dead.
    async fn kill(&self) -> Result<()>;

    /// Called after a file of `orders` has changed in the run's folder.
    async fn deliver_orders(&self) -> Result<()> {
        Ok(())
    }

    async fn fetch_logs(&self) -> Result<()> {
        Ok(())
    }
}

pub fn open(run: &Rc<LiveRun>) -> Result<Box<dyn Supervisor>> {
    Ok(match (&run.plan.controller.policy, &run.plan.controller.service) {
        (PolicyPlan::External(_), _) => Box::new(OutsideScaler(run.clone())),
        (_, Some(service)) => Box::new(on_service::OnService::new(run.clone(), service.clone())),
        _ => Box::new(BesideDriver { process: Detached::at(run.folder.file("controller.lock")), run: run.clone() }),
    })
}

struct BesideDriver {
    run: Rc<LiveRun>,
    process: Detached,
}

#[async_trait(?Send)]
impl Supervisor for BesideDriver {
    async fn is_alive(&self) -> Result<Option<bool>> {
        self.process.is_alive().map(Some)
    }

    async fn start(&self) -> Result<()> {
        if self.process.is_alive()? || self.run.has_ended() {
            return Ok(());
        }
        let mut command = own_command()?;
        command.arg("controller").arg(self.run.folder.path()).current_dir(&self.run.launch_env.working_dir);
        self.run.mark().put_on(&mut command)?;
        self.process.start(command, &self.run.folder.dir("logs")?.join("controller.log")).map(drop)
    }

    async fn kill(&self) -> Result<()> {
        self.process.kill().await
    }
}

struct OutsideScaler(Rc<LiveRun>);

#[async_trait(?Send)]
impl Supervisor for OutsideScaler {
    async fn is_alive(&self) -> Result<Option<bool>> {
        Ok(self.0.folder.file(SCALER_OFF).exists().then_some(false))
    }

    async fn start(&self) -> Result<()> {
        let command = self.0.plan.controller.restart.as_ref().context("the plan has no controller.restart command")?;
        plan_commands::run(&self.0, "controller.restart", command, &[]).await?;
        _ = std::fs::remove_file(self.0.folder.file(SCALER_OFF));
        self.0.recorder.record(Event::ControllerStarted)
    }

    async fn kill(&self) -> Result<()> {
        let command = self.0.plan.controller.kill.as_ref().context("the plan has no controller.kill command")?;
        document::write(&self.0.folder.file(SCALER_OFF), &json!({"at": clock::now()}))?;
        plan_commands::run(&self.0, "controller.kill", command, &[]).await.map(drop)
    }
}
