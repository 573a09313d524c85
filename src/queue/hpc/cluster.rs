//! One run's way to its cluster.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Context, Result};

use super::kind::Kind;
use super::submit_log::SubmitLog;
use super::system::{BatchSystem, Sighting, Site};
use crate::engine::model::{Span, Speed, Time};
use crate::plan::hpc::{BatchPlan, DEFAULT_POLL};
use crate::store::{Recorder, document};
use crate::sys::clock;
use crate::sys::exit::{Exit, OrExit};
use crate::sys::remote::{Invocation, Shell};

/// A cluster whose nodes are the run's own may be asked more often.
const ELASTIC_POLL: Span = Span::secs(1);
const SITE: &str = "batch-site.json";

pub struct Settings {
    pub kind: Kind,
    pub plan: BatchPlan,
    /// Where the batch system's commands run.
    pub head: Shell,
    pub nodes: NodeSupply,
    /// What each job runs, if it does not just sleep.
    pub command: Option<String>,
    pub launched: Time,
    pub speed: Speed,
}

/// Where the nodes that run the jobs come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeSupply {
    /// They are the cluster's own.
    Existing,
    /// They are the run's workers, all on this machine and so many at first.
    ThisMachine { workers: u32 },
    /// They are the run's workers on other machines, where some may have to share one.
    Machines { are_shared: bool },
}

/// What the broker's and the evidence's sides share. It asks nothing until it is used.
pub struct Cluster {
    pub(super) recorder: Rc<Recorder>,
    pub(super) plan: BatchPlan,
    pub(super) nodes: NodeSupply,
    pub(super) command: Option<String>,
    pub(super) launched: Time,
    pub(super) speed: Speed,
    pub(super) kind: Kind,
    pub(super) system: Box<dyn BatchSystem>,
    pub(super) submit_log: RefCell<SubmitLog>,
    /// When this process last sent jobs.
    pub(super) last_submit: Cell<Time>,
    shell: Shell,
}

impl Cluster {
    pub fn new(settings: Settings, recorder: Rc<Recorder>) -> Self {
        let Settings { kind, plan, head: shell, nodes, command, launched, speed } = settings;
        let submit_log = RefCell::new(SubmitLog::at(recorder.folder.file("batch.jsonl")));
        let (system, last_submit) = (kind.open(&plan, shell.clone()), Cell::default());
        Self { recorder, plan, nodes, command, launched, speed, kind, system, submit_log, last_submit, shell }
    }

    /// `slurm` or `torque`.
    pub fn name(&self) -> &'static str {
        self.kind.into()
    }

    pub fn run_id(&self) -> &str {
        &self.recorder.folder.manifest.id
    }

    /// Whether the run's own workers are the nodes.
    pub fn is_elastic(&self) -> bool {
        self.nodes != NodeSupply::Existing
    }

    pub fn poll_period(&self) -> Span {
        self.plan.poll.unwrap_or(if self.is_elastic() { ELASTIC_POLL } else { DEFAULT_POLL })
    }

    /// `None` for a run that never reached its cluster.
    pub fn known_site(&self) -> Result<Option<Site>> {
        document::read(&self.recorder.folder.file(SITE))
    }

    pub async fn site(&self) -> Result<Site> {
        if let Some(site) = self.known_site()? {
            return Ok(site);
        }
        let unusable = || format!("cannot use {} on {}", self.name(), self.shell);
        let site = self.survey().await.with_context(unusable).or_exit(Exit::Environment)?;
        document::write(&self.recorder.folder.file(SITE), &site)?;
        Ok(site)
    }

    async fn survey(&self) -> Result<Site> {
        // First, so that the clock is read over a connection that is open already.
        let (array_limit, has_history) = self.system.survey().await?;
        self.system.check_destination().await?;
        let identity = Some(self.system.identity().await?);
        let question = Invocation::script("id -u; date +%s.%N").timeout(self.plan.timeout.duration());
        let asked = clock::now();
        let answer = self.shell.run(&question).await?.success()?;
        let (answered, answer) = (clock::now(), answer.text());
        let mut lines = answer.lines().rev();
        let now = lines.next().and_then(|line| line.trim_end_matches(['N', '%']).parse().ok()).map(Time::from_seconds);
        let (now, user) = now.zip(lines.next()).with_context(|| format!("`id` and `date` printed: {answer}"))?;
        // A reading between the question and the answer shows no difference.
        Ok(Site {
            user: user.to_owned(),
            ahead: now - now.max(asked).min(answered),
            array_limit,
            has_history,
            identity,
        })
    }

    /// On another cluster, the run's jobs would seem to be gone.
    pub async fn require_same_site(&self) -> Result<()> {
        let Some(launched_on) = self.site().await?.identity else { return Ok(()) };
        let (reached, system) = (self.system.identity().await?, self.name());
        if reached == launched_on {
            return Ok(());
        }
        let variable = self.system.dialect().cluster_variable;
        Err(Exit::Environment.because(format!(
            "the run is on the {system} cluster `{launched_on}`, but the commands now reach `{reached}`; set \
             {variable} as at the launch"
        )))
    }

    pub async fn jobs(&self) -> Result<Vec<Sighting>> {
        self.system.jobs(&self.site().await?, self.run_id()).await
    }

    /// A time on the cluster's clock that is before anything of the run.
    pub fn before_launch(&self, site: &Site) -> Time {
        self.launched.min(self.launched + site.ahead) - Span::secs(60)
    }
}
