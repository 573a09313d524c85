//! Replays a trace on a fixed cluster: prepares the jobs and the machine, runs a scheduler, and keeps the result.

mod counting;
mod jobs;
mod limits;
mod question;

use anyhow::Result;

use self::counting::Counting;
use self::jobs::{NOTABLE_WORK, weigh_wide_jobs};
pub use self::limits::{Limits, Requests};
pub use self::question::{Choice, Question};
use crate::engine::analysis::{HistoryBuilder, Summary};
use crate::engine::model::cluster::Cluster;
use crate::engine::model::event::{Event, EventSink};
use crate::engine::model::resources::{Resources, Scalar};
use crate::engine::model::run::{RunInfo, Source};
use crate::engine::model::trace::{Trace, TraceJob};
use crate::engine::model::wording::percent;
use crate::engine::model::{RunName, Time};
use crate::engine::sched::admission::admit;
use crate::engine::sched::backfill::{self, DEFAULT_BATCH_SIZE, Scheduler, Settings};
use crate::engine::sched::sharing::{self, Setup, Sharer};
use crate::import::trace::Options;
use crate::plan::cluster::ClusterFile;
use crate::store::{Home, Inputs, Results};
use crate::sys::exit::{Exit, OrExit};

pub struct Replay {
    label: String,
    seed: u64,
    trace: Trace,
    machine: Machine,
}

/// The cluster and its scheduler, with nothing left open.
enum Machine {
    /// The setup is the cluster file's.
    Backfill(Settings, Option<Setup>),
    Sharing(Sharer, Setup),
}

impl Replay {
    /// `read` gives the trace, from a file or a stored run.
    pub fn prepare(question: &Question, read: impl FnOnce(&Options) -> Result<Trace>) -> Result<Self> {
        let file = question.cluster.as_deref().map(ClusterFile::read).transpose()?;
        let given = match (question.scheduler, &file) {
            (Choice::Backfill(_), Some(file)) => Some(file.setup.node_count()),
            _ => question.size,
        };
        let mut trace = question.jobs(given, read)?;
        let (setup, size) = (file.map(|file| file.setup_for(&trace)).transpose()?, given.or(trace.nodes));
        let (machine, label) = match question.scheduler {
            Choice::Backfill(scheduler) => prepare_backfill(question, scheduler, setup, size, &mut trace),
            Choice::Sharing(sharer) => prepare_sharing(question, sharer, setup, size, &mut trace),
        }?;
        let mut label = format!("{}, {label}", question.title);
        label.extend(question.load_factor.map(|factor| format!(", load factor {factor}")));
        if trace.dropped_work >= NOTABLE_WORK {
            label += &format!(", without {} of the work", percent(trace.dropped_work));
        }
        Ok(Self { label, seed: question.limits.seed, trace, machine })
    }

    /// The summary has them too, among its notes.
    pub fn warnings(&self) -> &[String] {
        &self.trace.warnings
    }

    /// How often `run` will report progress. Absent under the schedulers that no backlog slows.
    pub fn steps(&self) -> Option<u64> {
        let may_be_slow = match &self.machine {
            Machine::Backfill(settings, _) => settings.scheduler == Scheduler::Conservative,
            Machine::Sharing(..) => true,
        };
        may_be_slow.then_some(self.trace.jobs.len() as u64)
    }

    /// With a name, the result is stored as a run.
    pub fn run(self, name: Option<&RunName>, progress: Option<&dyn Fn()>) -> Result<Summary> {
        let Self { label, seed, trace, machine } = self;
        let play = |trace, sink: &mut dyn EventSink| match progress {
            Some(progress) => machine.run(trace, &mut Counting { sink, progress }),
            None => machine.run(trace, sink),
        };
        let info = RunInfo { seed, ..RunInfo::new(name.cloned(), Source::Scheduled, label) };
        let Some(name) = name else {
            let mut builder = HistoryBuilder::with_capacity(trace.jobs.len());
            play(trace, &mut builder)?;
            return Ok(Summary::of(&info, &builder.finish()));
        };
        let folder = Home::locate()?.keep(name, &info, Inputs::default(), |events| play(trace, events))?;
        Ok(Results::load(&folder, None)?.summary())
    }
}

fn prepare_backfill(
    question: &Question,
    scheduler: Scheduler,
    setup: Option<Setup>,
    size: Option<u32>,
    trace: &mut Trace,
) -> Result<(Machine, String)> {
    let nodes = size.ok_or_else(|| size_unknown(question))?;
    weigh_wide_jobs(trace, nodes);
    question.limits.apply(trace);
    if scheduler == Scheduler::Speculative && trace.jobs.iter().all(|job| job.distribution().is_none()) {
        trace.notes.push("no job has a walltime distribution, so none can speculate; see --distribution".into());
    }
    let settings = Settings {
        scheduler,
        nodes,
        order: question.order.unwrap_or(scheduler.default_order()),
        simultaneous: question.simultaneous.filter(|_| scheduler.is_classic()).unwrap_or_default(),
        batch_size: question.batch_size.unwrap_or(DEFAULT_BATCH_SIZE),
        resubmit_factor: question.limits.resubmit_factor,
    };
    let mut label = settings.label(trace.unit);
    label.extend(question.limits.strategy().map(|strategy| format!(", {strategy} requests")));
    Ok((Machine::Backfill(settings, setup), label))
}

fn prepare_sharing(
    question: &Question,
    sharer: Sharer,
    setup: Option<Setup>,
    size: Option<u32>,
    trace: &mut Trace,
) -> Result<(Machine, String)> {
    let mut setup = match (setup, size) {
        (Some(setup), _) => setup,
        (None, Some(size @ ..=Setup::MOST_NODES)) => Setup::of_whole_nodes(size, trace.unit),
        (None, Some(size)) => {
            let most = trace.unit.count(Setup::MOST_NODES);
            return Err(Exit::Usage.because(format!("drf and pools take at most {most}, not {size}")));
        }
        (None, None) => return Err(size_unknown(question)),
    };
    setup.strategy = question.strategy.unwrap_or(setup.strategy);
    setup.hold = question.hold.unwrap_or(setup.hold);
    if setup.whole_nodes {
        weigh_wide_jobs(trace, setup.node_count());
    }
    let label = setup.label(sharer);
    Ok((Machine::Sharing(sharer, setup), label))
}

fn size_unknown(question: &Question) -> anyhow::Error {
    Exit::Usage.because(format!(
        "{} does not say how large the machine is; give --nodes, --cpus if jobs share nodes, or --cluster",
        question.source
    ))
}

impl Machine {
    fn run(&self, mut trace: Trace, sink: &mut dyn EventSink) -> Result<()> {
        for note in trace.notes.drain(..).chain(trace.warnings.drain(..)) {
            sink.record(Time::ZERO, Event::Notice(note));
        }
        trace.damage.drain(..).for_each(|cause| sink.record(Time::ZERO, Event::InputDamaged(cause)));
        let outcome = match self {
            Self::Backfill(settings, setup) => {
                let (nodes, unit, setup) = (settings.nodes, trace.unit, setup.as_ref());
                let cluster =
                    setup.map_or_else(|| Cluster::of(nodes, unit), |setup| setup.describe(&Setup::users_of(&trace)));
                let misfit = |job: &TraceJob| {
                    if job.nodes > nodes {
                        let width = unit.count(job.nodes);
                        return Some(format!("it is {width} wide, and the whole machine has {nodes}"));
                    }
                    misfit_in_resources(setup?, job)
                };
                admit(&mut trace, misfit, sink);
                backfill::run(trace, settings, Some(cluster), sink)
            }
            Self::Sharing(sharer, setup) => {
                admit(&mut trace, |_| None, sink);
                sharing::replay(*sharer, &trace, setup, sink)
            }
        };
        outcome.or_exit(Exit::Input)
    }
}

fn misfit_in_resources(setup: &Setup, job: &TraceJob) -> Option<String> {
    let asked = &job.extra.as_ref()?.resources;
    let amounts = asked.iter().filter_map(|(name, amount)| Some((name.as_str(), Scalar::new(*amount).ok()?)));
    setup.misfit_on_whole_nodes(&Resources::of_scalars(amounts), job.nodes)
}
