//! A controller on a service's machine. It works on a copy of the run's folder, whose logs are fetched back.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::Supervisor;
use crate::engine::model::Span;
use crate::engine::model::format::Format;
use crate::live::orders::{CAPACITY_FILE, RULES_FILE, TARGET_FILE};
use crate::live::run::{LAUNCH_ENV_FILE, LaunchEnv, LiveRun};
use crate::live::services;
use crate::pool::MARKERS_DIR;
use crate::pool::ec2::INTENTS_DIR;
use crate::sys::clock;
use crate::sys::remote::{Agent, Script, Word};

const PROCESS: &str = "controller";
/// While a launch waits it asks all the time, and an answer this old will do.
const FRESH: Duration = Duration::from_millis(300);
/// Each side measures clocks against its own.
const CLOCKS_FILE: &str = "clocks.json";

#[derive(Default, Deserialize)]
struct Clocks {
    ahead_us: BTreeMap<String, i64>,
}

pub struct OnService {
    run: Rc<LiveRun>,
    service: String,
    ahead: OnceCell<Span>,
    seen_alive: Cell<Option<Instant>>,
    fetched: Cell<Option<Instant>>,
}

fn is_fresh(moment: &Cell<Option<Instant>>) -> bool {
    moment.get().is_some_and(|moment| moment.elapsed() < FRESH)
}

impl OnService {
    pub fn new(run: Rc<LiveRun>, service: String) -> Self {
        Self { run, service, ahead: OnceCell::new(), seen_alive: Cell::new(None), fetched: Cell::new(None) }
    }

    fn agent(&self) -> Result<Agent> {
        services::machine(&self.run, &self.service)
    }

    /// It keeps its name if the folder here is renamed.
    fn copy(&self) -> String {
        format!("runs/{}", self.run.folder.launch_name())
    }

    /// Adds copying the run's documents that `wanted` picks.
    fn send(&self, mut script: Script, wanted: impl Fn(&str) -> bool) -> Result<Script> {
        for file in fs::read_dir(self.run.folder.path())? {
            let name = file?.file_name().to_string_lossy().into_owned();
            if [".json", ".yaml", ".pem"].iter().any(|end| name.ends_with(end)) && wanted(&name) {
                let text = fs::read_to_string(self.run.folder.file(&name))?;
                script = script.call("put", [&format!("{}/{name}", self.copy()), &text])?;
            }
        }
        Ok(script)
    }

    async fn store_clock_offsets(&self, agent: &Agent) -> Result<()> {
        let access = self.run.access();
        let ahead = *self.ahead.get_or_try_init(|| access.measure_clock(agent)).await?;
        let read = Script::default().call("show", [&format!("{}/{CLOCKS_FILE}", self.copy())])?;
        let theirs: Clocks = serde_json::from_slice(&agent.run(&read).await?.stdout).unwrap_or_default();
        let workers = theirs.ahead_us.into_iter().map(|(source, further)| (source, ahead + Span(further)));
        let logs = fs::read_dir(self.run.folder.events_dir())?.flatten();
        let sources = logs.filter_map(|log| Some(log.path().file_stem()?.to_str()?.to_owned()));
        let controllers = sources.filter(|source| source.starts_with(PROCESS)).map(|source| (source, ahead));
        let known = self.run.folder.clock_offsets()?;
        let new: Vec<_> = controllers.chain(workers).filter(|(source, _)| !known.contains_key(source)).collect();
        if new.is_empty() { Ok(()) } else { self.run.folder.add_clock_offsets(new) }
    }

    /// Nothing of a controller can exist before its machine has every service.
    fn may_exist(&self) -> bool {
        self.run.has_values()
            && !services::status(&self.run).is_ok_and(|all| {
                all.iter()
                    .any(|service| service.name == self.service && service.state == Some(services::Phase::Terminated))
            })
    }
}

#[async_trait(?Send)]
impl Supervisor for OnService {
    async fn is_alive(&self) -> Result<Option<bool>> {
        if !is_fresh(&self.seen_alive) {
            let alive = self.may_exist() && self.agent()?.is_alive(PROCESS).await?;
            self.seen_alive.set(alive.then(Instant::now));
        }
        Ok(Some(self.seen_alive.get().is_some()))
    }

    async fn start(&self) -> Result<()> {
        if self.run.has_ended() || self.is_alive().await? == Some(true) {
            return Ok(());
        }
        let (agent, binary, copy) = (self.agent()?, self.run.access().binary()?, self.copy());
        binary.install(&agent).await?;
        let there = LaunchEnv { working_dir: PathBuf::from("."), is_copy: true, ..self.run.launch_env.clone() };
        let script = (self.send(Script::default(), |name| ![CLOCKS_FILE, LAUNCH_ENV_FILE].contains(&name))?)
            .call(
                "put",
                [&format!("{copy}/{LAUNCH_ENV_FILE}"), &serde_json::to_string(&Format::RunDocument.stamp(there))?],
            )?
            .call("mkdir -p", [Word::Inside(format!("{copy}/events"))])?
            .call("forget", [PROCESS])?
            .start(PROCESS, clock::now(), 0, vec![binary.word(), "controller".into(), Word::Inside(copy)])?;
        agent.start(&script).await.map(drop)
    }

    async fn kill(&self) -> Result<()> {
        if !self.may_exist() {
            return Ok(());
        }
        let agent = self.agent()?;
        agent.kill(&[PROCESS]).await?;
        self.seen_alive.set(None);
        self.fetched.set(None);
        if !self.run.has_ended() {
            return Ok(());
        }
        _ = agent.run(&Script::default().call("rm -rf", [&self.run.access().control_dir(true).display()])?).await;
        // Teardown must know of a launch that it had under way, even when no logs are wanted.
        agent.fetch(&self.copy(), &[INTENTS_DIR, MARKERS_DIR], self.run.folder.path()).await
    }

    async fn deliver_orders(&self) -> Result<()> {
        let script = self.send(Script::default(), |name| [TARGET_FILE, CAPACITY_FILE, RULES_FILE].contains(&name))?;
        self.agent()?.run(&script).await.map(drop)
    }

    async fn fetch_logs(&self) -> Result<()> {
        if is_fresh(&self.fetched) || !self.may_exist() {
            return Ok(());
        }
        let (agent, folders) = (self.agent()?, ["events", "logs", "output", INTENTS_DIR, MARKERS_DIR]);
        agent.fetch(&self.copy(), &folders, self.run.folder.path()).await?;
        self.store_clock_offsets(&agent).await?;
        self.fetched.set(Some(Instant::now()));
        Ok(())
    }
}
