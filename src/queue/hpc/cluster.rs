//! One run's way to its cluster.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::submit_log::SubmitLog;
use super::system::{BatchSystem, Kind, Sighting, Site};
use crate::engine::model::{Span, Time};
use crate::live::run::LiveRun;
use crate::plan::hpc::BatchPlan;
use crate::plan::pool::PoolPlan;
use crate::store::document;
use crate::sys::clock;
use crate::sys::exit::{Exit, OrExit};
use crate::sys::remote::{Invocation, Shell};

const SITE: &str = "batch-site.json";

/// Where the batch system's commands run.
pub fn head_node(run: &LiveRun, plan: &BatchPlan) -> Shell {
    let reach = |host: &String| run.access().reach_host(&plan.ssh.clone().unwrap_or_default(), host, "head").shell;
    plan.host.as_ref().map_or(Shell::Local, reach)
}

pub struct Cluster {
    pub run: Rc<LiveRun>,
    pub plan: BatchPlan,
    pub kind: Kind,
    pub system: Box<dyn BatchSystem>,
    pub submit_log: RefCell<SubmitLog>,
    shell: Shell,
}

impl Cluster {
    pub fn new(run: Rc<LiveRun>, kind: Kind, plan: BatchPlan) -> Self {
        let shell = head_node(&run, &plan);
        let submit_log = RefCell::new(SubmitLog::at(run.folder.file("batch.jsonl")));
        Self { system: kind.open(&plan, shell.clone()), run, plan, kind, submit_log, shell }
    }

    pub fn run_id(&self) -> &str {
        &self.run.folder.manifest.id
    }

    /// Whether the run's own workers are the nodes.
    pub fn is_elastic(&self) -> bool {
        !matches!(self.run.plan.pool, PoolPlan::External(_))
    }

    pub fn poll_period(&self) -> Span {
        self.plan.poll.unwrap_or(Span::secs(if self.is_elastic() { 1 } else { 5 }))
    }

    /// `None` for a run that never reached its cluster.
    pub fn known_site(&self) -> Result<Option<Site>> {
        document::read(&self.run.folder.file(SITE))
    }

    pub async fn site(&self) -> Result<Site> {
        if let Some(site) = self.known_site()? {
            return Ok(site);
        }
        let unusable = || format!("cannot use {} on {}", self.kind.name(), self.shell);
        let site = self.survey().await.with_context(unusable).or_exit(Exit::Environment)?;
        document::write(&self.run.folder.file(SITE), &site)?;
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
        let (reached, system) = (self.system.identity().await?, self.kind.name());
        if reached == launched_on {
            return Ok(());
        }
        let variable = if self.kind == Kind::Slurm { "SLURM_CONF" } else { "PBS_DEFAULT" };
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
        self.run.launched().min(self.run.launched() + site.ahead) - Span::secs(60)
    }
}
