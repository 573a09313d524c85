//! Starts and kills a run's controller, wherever that is.

mod on_service;

use std::rc::Rc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::json;

use super::run::LiveRun;
use crate::engine::model::event::Event;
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

    /// Called at each bring-up.
    async fn take_up(&self) -> Result<()> {
        self.start().await
    }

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
    Ok(match (run.plan.has_outside_scaler(), &run.plan.controller.service) {
        (true, _) => Box::new(OutsideScaler(run.clone())),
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

    /// It is taken to be running, unless an earlier driver left it switched off.
    async fn take_up(&self) -> Result<()> {
        let (run, controller) = (&self.0, &self.0.plan.controller);
        for (key, command) in [("controller.kill", &controller.kill), ("controller.restart", &controller.restart)] {
            if let Some(command) = command {
                run.commands().check(key, command).await?;
            }
        }
        if self.is_alive().await? == Some(false) {
            self.start().await
        } else if run.folder.replays()?.is_empty() && controller.kill.is_some() {
            run.recorder.record(Event::ControllerStarted)
        } else {
            Ok(())
        }
    }

    async fn start(&self) -> Result<()> {
        let command = self.0.plan.controller.restart.as_ref().context("the plan has no controller.restart command")?;
        self.0.commands().run("controller.restart", command, &[]).await?;
        _ = std::fs::remove_file(self.0.folder.file(SCALER_OFF));
        self.0.recorder.record(Event::ControllerStarted)
    }

    async fn kill(&self) -> Result<()> {
        let command = self.0.plan.controller.kill.as_ref().context("the plan has no controller.kill command")?;
        document::write(&self.0.folder.file(SCALER_OFF), &json!({"at": clock::now()}))?;
        self.0.commands().run("controller.kill", command, &[]).await.map(drop)
    }
}
