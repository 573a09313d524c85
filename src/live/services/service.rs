//! One service: its machine, and its boot, ready and terminate commands.

use std::cell::RefCell;
use std::iter::repeat;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use backon::Retryable;

use super::state::{Phase, State};
use crate::engine::model::event::Event;
use crate::live::run::LiveRun;
use crate::plan::pool::PoolPlan;
use crate::plan::references::{fill_script, fill_text, is_name};
use crate::plan::services::ServicePlan;
use crate::pool::ec2::{Fleet, await_user_data, explain_login};
use crate::pool::strays::service_key;
use crate::sys::clock;
use crate::sys::remote::{Agent, Script, Shell, Word};

const RETRY: Duration = Duration::from_millis(500);
const MACHINE_VALUES: [&str; 4] = ["hostname", "private_ip", "public_ip", "instance_id"];
/// Runs the script `$1` in the folder `$2`. What the script leaves running holds none of our locks.
const RUNNER: &str = r#"cd "$2" && (EPUMGMT_OUTPUT="$1.output" exec sh -e "$1" </dev/null); echo $? >"$1.status""#;

pub struct Service<'a> {
    pub run: &'a Rc<LiveRun>,
    pub state: &'a State,
    pub name: &'a str,
    pub plan: &'a ServicePlan,
}

impl Service<'_> {
    pub fn landlord(&self) -> (&str, &ServicePlan) {
        self.run.plan.landlord(self.name).unwrap_or((self.name, self.plan))
    }

    pub fn agent(&self) -> Result<Agent> {
        let ((name, plan), run) = (self.landlord(), self.run);
        let (ssh, key) = (plan.ssh.clone().unwrap_or_else(|| run.plan.pool.kind().access().0), service_key(name));
        Ok(match (&plan.host, &plan.ec2) {
            (Some(host), _) => run.access().reach_host(&ssh, host, &key),
            (_, Some(_)) => {
                let known = self.state.value(name, "hostname").zip(self.state.value(name, "instance_id"));
                let (address, id) = known.with_context(|| format!("service `{name}` has no instance yet"))?;
                run.access().reach_instance(&ssh, &address, &id, &key)
            }
            _ => run.access().agent(Shell::Local, run.folder.file("services").join(name).display().to_string()),
        })
    }

    /// Carries on from wherever an earlier try stopped.
    pub async fn bring_up(&self) -> Result<()> {
        let obstacle = RefCell::new(String::new());
        match tokio::time::timeout(self.plan.timeout.duration(), self.advance(&obstacle)).await {
            Ok(outcome) => outcome,
            Err(_) => bail!("it was not ready in {}: {}", self.plan.timeout, obstacle.borrow()),
        }
    }

    /// `obstacle` always says what is being waited for.
    async fn advance(&self, obstacle: &RefCell<String>) -> Result<()> {
        if matches!(self.state.phase(self.name), None | Some(Phase::Booting)) {
            self.find_machine(obstacle).await?;
            for (name, text) in &self.plan.attributes {
                let value = fill_text(&text.0, self.name, &self.state.values())?;
                self.state.set(self.name, [(name, value)])?;
            }
            self.agent()?.run(&Script::default().line("prepare")).await?;
            if self.run.has_ended() {
                bail!("the run was torn down");
            }
            self.state.enter(self.name, Phase::Booting)?;
            obstacle.replace("its boot command was still running".to_owned());
            let output = self.command("boot", &self.plan.boot).await?;
            let pairs = output.lines().filter_map(|line| line.split_once('=')).filter(|(name, _)| is_name(name));
            self.state.set(self.name, pairs.map(|(name, value)| (name, value.to_owned())))?;
            self.state.enter(self.name, Phase::Booted)?;
        }
        obstacle.replace("its ready command was still running".to_owned());
        // A missing value would be missing at every try.
        fill_script(self.plan.ready.as_deref().unwrap_or_default(), self.name, &self.state.values())?;
        let ask = || self.command("ready", &self.plan.ready);
        ask.retry(repeat(RETRY)).notify(|error, _| _ = obstacle.replace(format!("{error:#}"))).await?;
        self.state.enter(self.name, Phase::Up)
    }

    async fn find_machine(&self, obstacle: &RefCell<String>) -> Result<()> {
        if let Some(other) = &self.plan.beside {
            let shared = MACHINE_VALUES.map(|name| Some((name, self.state.value(other, name)?)));
            return self.state.set(self.name, shared.into_iter().flatten());
        }
        let (Some(own), PoolPlan::Ec2(pool)) = (&self.plan.ec2, &self.run.plan.pool) else {
            return self.state.set(self.name, [("hostname", self.agent()?.shell.host_name().await?)]);
        };
        obstacle.replace("EC2 had not started its instance".to_owned());
        let fleet =
            Fleet::open(pool.for_service(own), &self.run.access(), self.run.expires(), Some(self.name.to_owned()))
                .await?;
        fleet.refresh().await?;
        if fleet.living().is_empty()
            && let (_, Some(shortage)) = fleet.launch(1, None).await?
        {
            bail!(shortage);
        }
        if let Some(instance) = fleet.living().first() {
            let (service, price_per_hour) = (self.name.to_owned(), fleet.plan.shared().price_per_hour);
            self.state.start_billing(self.name)?;
            self.run
                .recorder
                .record_at(instance.requested(), Event::ServiceInstanceStarted { service, price_per_hour })?;
        }
        loop {
            fleet.refresh().await?;
            let instance = fleet.living().into_iter().next().context("its instance was terminated")?;
            if let Some(address) = instance.address(pool.address).map(str::to_owned) {
                let values = [Some(address), instance.private_ip, instance.public_ip, Some(instance.id)];
                self.state.set(
                    self.name,
                    MACHINE_VALUES.iter().zip(values).filter_map(|(name, value)| Some((name, value?))),
                )?;
                match self.agent()?.living().await {
                    Ok(_) => break,
                    Err(error) => _ = obstacle.replace(explain_login(&error)),
                }
            }
            tokio::time::sleep(fleet.poll_period()).await;
        }
        obstacle.replace("its user data was still running".to_owned());
        await_user_data(&fleet.plan, &self.agent()?).await
    }

    /// Returns what the command wrote to `$EPUMGMT_OUTPUT`. It runs detached, so that teardown can end it.
    async fn command(&self, key: &str, command: &Option<String>) -> Result<String> {
        let Some(command) = command else { return Ok(String::new()) };
        let (agent, name) = (self.agent()?, format!("{}.{key}", self.name));
        let text = fill_script(command, self.name, &self.state.values())?;
        let is_local = matches!(agent.shell, Shell::Local);
        let folder = if is_local { self.run.launch_env.working_dir.display().to_string() } else { ".".to_owned() };
        let runner =
            vec!["sh".into(), "-c".into(), RUNNER.into(), "sh".into(), Word::Inside(name.clone()), (&folder).into()];
        let script = (Script::default().line("prepare").call("put", [&name, &text])?.call("forget", [&name])?)
            .line("{")
            .start(&name, clock::now(), 0, runner)?
            .line("} >/dev/null")
            .call("outcome", [&name])?;
        let output = agent.run_within(&script, self.plan.timeout.duration() + RETRY).await;
        Ok(output.map_err(|error| anyhow!("its {key} command failed on {error:#}"))?.text().into_owned())
    }

    /// Not if its `terminate` needs a value that `boot` never gave.
    pub fn can_terminate(&self) -> bool {
        fill_script(self.plan.terminate.as_deref().unwrap_or_default(), self.name, &self.state.values()).is_ok()
    }

    /// Does nothing for a service that never began to boot.
    pub async fn terminate(&self) -> Result<()> {
        if matches!(self.state.phase(self.name), None | Some(Phase::Terminated)) {
            return Ok(());
        }
        let agent = self.agent()?;
        agent.kill(&[&format!("{}.boot", self.name), &format!("{}.ready", self.name)]).await?;
        let terminated = self.command("terminate", &self.plan.terminate).await;
        _ = agent.fetch(".", &["logs"], self.run.folder.path()).await;
        terminated?;
        self.state.enter(self.name, Phase::Terminated)
    }
}
