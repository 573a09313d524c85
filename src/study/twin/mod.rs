//! Replays a Slurm cluster's history in its twin: unchanged, against what really happened, and with what-ifs.

mod question;
mod samples;

use anyhow::Result;
use rayon::prelude::*;

pub use self::question::{Jobs, Outage, Question, TimeLimits, When};
use self::samples::Figures;
use crate::engine::analysis::{HistoryBuilder, Summary};
use crate::engine::model::event::{Event, EventSink};
use crate::engine::model::run::{Price, RunInfo, Source};
use crate::engine::model::twin::{Starts, Twin};
use crate::engine::model::wording::counted;
use crate::engine::model::{RunName, Span, Time};
use crate::engine::sched::slurm::config::Config;
use crate::engine::sched::slurm::schedule::{Schedule, Snapshot};
use crate::engine::sched::slurm::{self, Conditions, Mode, Model};
use crate::import::slurm::{Site, history};
use crate::store::{Home, Inputs, Results};
use crate::sys::exit::{Exit, OrExit};
use crate::sys::textfile;

pub struct Study<'a> {
    question: &'a Question,
    unchanged: Model,
    /// Absent without what-ifs.
    changed: Option<Model>,
    /// Second 0.
    origin: Time,
    has_real_starts: bool,
    notes: Vec<String>,
    /// The summary has them too, among its notes.
    pub warnings: Vec<String>,
    /// Why jobs may be missing.
    pub damage: Vec<String>,
}

/// One run of the twin, as far as it is kept.
enum Kept {
    Starts(Starts),
    Figures(Figures, Option<Box<Schedule>>),
}

impl<'a> Study<'a> {
    pub fn prepare(question: &'a Question) -> Result<Self> {
        let site = Site::read(&question.conf, &question.database, question.version)?;
        let (config, mut notes) = site.config()?;
        let recorded = history::read(&question.jobs.path, question.jobs.reading.dates(), &config)?;
        let mut warnings = [site.warnings.clone(), recorded.warnings].concat();
        if question.database.is_empty() && (config.priority.fair_share > 0.0 || config.enforces_limits) {
            warnings.push("without --associations, every user and account has one share and no limits".into());
        }
        let first = recorded.jobs.iter().map(|job| job.submit).min().unwrap_or_default();
        let conditions = Conditions {
            from: question.from.as_ref().map(|from| question.instant(from, first)).transpose()?,
            end_delay: question.end_delay,
            boot_time: question.boot_time.unwrap_or_default(),
            ..Conditions::default()
        };
        let copy = if question.changes().is_empty() { Vec::new() } else { recorded.jobs.clone() };
        let unchanged = Model::new(config, recorded.jobs, conditions.clone(), |_, limit| limit);
        let counted_jobs = || (0..unchanged.jobs.len()).filter(|&job| unchanged.counts(job));
        let origin = counted_jobs().map(|job| unchanged.jobs[job].submit).min();
        let origin = origin.ok_or_else(|| Exit::Usage.because("no job started after --from"))?;
        let has_real_starts = counted_jobs().all(|job| unchanged.jobs[job].real_start().is_some());
        let misfits: Vec<usize> = counted_jobs().filter(|&job| unchanged.misfit(job).is_some()).collect();
        if let Some((job, cause)) = misfits.first().and_then(|&job| Some((job, unchanged.misfit(job)?))) {
            warnings.push(format!(
                "this configuration cannot run {} of the history, so it may have changed since (job {}: {cause})",
                counted(misfits.len() as u64, "job"),
                unchanged.jobs[job].name()
            ));
        }

        let mut changed = None;
        if !copy.is_empty() {
            let config;
            (config, notes) = site.changed(&question.set)?.config()?;
            warnings.extend(site.idle(&question.set).into_iter().map(|change| {
                format!("--set {change} changes nothing in the twin: it has that value already, or does not model it")
            }));
            let conditions = Conditions {
                outages: question.outages(&config, origin)?,
                refuses_real_jobs: question.jobs.load_factor.is_some()
                    || question.set.iter().any(|it| it.limits_submissions()),
                ..conditions
            };
            let last_end = copy.iter().map(|job| job.real_start().unwrap_or(job.eligible) + job.run).max();
            if conditions.outages.iter().any(|it| it.time.end <= origin || Some(it.time.start) > last_end) {
                warnings.push("an outage of --down lies before the first job or after the last".into());
            }
            let jobs = question.jobs.at_load(copy, conditions.from)?;
            changed = Some(Model::new(config, jobs, conditions, |job, limit| question.jobs.limits.of(job, limit)));
        }
        let asked = changed.as_ref().unwrap_or(&unchanged);
        [&unchanged, asked].iter().try_for_each(|model| check_boot_time(&model.config, question.boot_time))?;
        notes.extend(recorded.notes.into_iter().chain(asked.notes.iter().cloned()));
        let mut study =
            Self { question, unchanged, changed, origin, has_real_starts, notes, warnings, damage: recorded.damage };
        study.explain()?;
        Ok(study)
    }

    fn asked(&self) -> &Model {
        self.changed.as_ref().unwrap_or(&self.unchanged)
    }

    fn explain(&mut self) -> Result<()> {
        let (question, Model { config, jobs, .. }) = (self.question, self.asked());
        let date = jiff::Timestamp::from_microsecond(self.origin.0)?.to_zoned_datetime(question.jobs.reading.zone());
        let mut notes = vec![format!("second 0 is the first submit, {}", date.strftime("%F %T %:z"))];
        let earlier = (0..jobs.len()).filter(|&job| !self.asked().counts(job) && !jobs[job].never_ran()).count();
        let has_usage = config.accounts.associations.iter().any(|association| association.usage.is_some());
        let saves_power = config.nodes.iter().any(|node| node.power_saving.is_some());
        let said = [
            (
                earlier > 0,
                format!("the warm-up of {} ran as it really did, and is in no figure", counted(earlier as u64, "job")),
            ),
            (
                earlier == 0 && !has_usage && config.priority.fair_share > 0.0,
                "fair share starts with no past usage; --from or --sshare gives it some".into(),
            ),
            (!self.has_real_starts, "the history lacks real starts, so the twin cannot be set against it".into()),
            (
                self.has_real_starts && saves_power,
                "a real start includes its nodes' boot, so fewer of them are named than the twin gets right".into(),
            ),
            (question.boot_time.is_some() && !saves_power, "--boot-time is ignored; no node saves power".into()),
            (
                question.price.is_some() && !config.nodes.iter().any(|node| node.is_cloud && !node.is_down),
                "--price is ignored; there are no cloud nodes".into(),
            ),
        ];
        notes.extend(said.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note));
        self.notes.append(&mut notes);
        Ok(())
    }

    /// The unchanged twin first.
    fn runs(&self) -> Vec<(&Model, Mode, u64)> {
        let (first, models) = (self.question.seed, [&self.unchanged].into_iter().chain(&self.changed));
        let seeds = (0..self.question.seeds).map(|offset| first.wrapping_add(offset));
        let free = models.flat_map(|model| seeds.clone().map(move |seed| (model, Mode::Free, seed)));
        free.chain(self.has_real_starts.then_some((&self.unchanged, Mode::Audit, first))).collect()
    }

    /// How often `run` will report progress: once for each job of each run.
    pub fn steps(&self) -> u64 {
        self.runs().iter().map(|(model, ..)| model.jobs.len() as u64).sum()
    }

    /// The priorities at that time of the real past.
    pub fn snapshot(&self, when: &When) -> Result<Snapshot> {
        let mode = Mode::Snapshot(self.question.instant(when, self.origin)?);
        if !self.has_real_starts {
            return Err(Exit::Input.because("--priorities-at needs a history with real starts"));
        }
        Ok(slurm::run(self.asked(), mode, self.question.seed, &|| ()).or_exit(Exit::Input)?.snapshot)
    }

    /// With a name, the first seed's schedule is stored as a run.
    pub fn run(&self, name: Option<&RunName>, progress: &(dyn Fn() + Sync)) -> Result<Summary> {
        let Self { question, unchanged, .. } = self;
        let play = |(model, mode, seed): (&Model, Mode, u64)| {
            let schedule = slurm::run(model, mode, seed, progress).or_exit(Exit::Input)?;
            let is_shown = std::ptr::eq(model, self.asked()) && seed == question.seed;
            anyhow::Ok(match mode {
                Mode::Free => Kept::Figures(Figures::of_twin(model, &schedule), is_shown.then(|| Box::new(schedule))),
                _ => Kept::Starts(schedule.starts),
            })
        };
        let (mut figures, mut starts, mut shown) = (Vec::new(), None, Box::default());
        for kept in self.runs().into_par_iter().map(play).collect::<Result<Vec<_>>>()? {
            match kept {
                Kept::Starts(counts) => starts = Some(counts),
                Kept::Figures(own, schedule) => {
                    figures.push(own);
                    shown = schedule.unwrap_or(shown);
                }
            }
        }
        let (baseline, changed) = figures.split_at(question.seeds as usize);
        let twin = Twin {
            slurm_version: unchanged.config.version.to_string(),
            changes: question.changes(),
            trust: starts.map(|starts| samples::trust(unchanged, baseline, starts)),
            waited_for_s: shown.waited.clone(),
            seeds: samples::collect(if changed.is_empty() { baseline } else { changed }),
            unchanged: (!changed.is_empty()).then(|| samples::collect(baseline)),
        };

        let title = textfile::name(question.jobs.path.file_name().unwrap_or_default().as_ref());
        let nodes = counted(self.asked().config.nodes.iter().filter(|node| !node.is_down).count() as u64, "node");
        let label = [vec![title, format!("a twin of Slurm {} on {nodes}", twin.slurm_version)], twin.changes.clone()];
        let price = question.price.map(|per_hour| Price {
            per_hour,
            minimum: Span::ZERO,
            free_if_reclaimed_within: Span::ZERO,
        });
        let info = RunInfo {
            seed: question.seed,
            price,
            ..RunInfo::new(name.cloned(), Source::Scheduled, label.concat().join(", "))
        };
        let record = |sink: &mut dyn EventSink| {
            self.notes
                .iter()
                .chain(&self.warnings)
                .for_each(|note| sink.record(Time::ZERO, Event::Notice(note.clone())));
            self.damage.iter().for_each(|cause| sink.record(Time::ZERO, Event::InputDamaged(cause.clone())));
            sink.record(Time::ZERO, Event::TwinReported(Box::new(twin)));
            shown.record(self.asked(), self.origin, sink);
            anyhow::Ok(())
        };
        let Some(name) = name else {
            let mut builder = HistoryBuilder::with_capacity(self.asked().jobs.len());
            record(&mut builder)?;
            return Ok(Summary::of(&info, &builder.finish()));
        };
        let folder = Home::locate()?.keep(name, &info, Inputs::default(), |events| record(events))?;
        Ok(Results::load(&folder, None)?.summary())
    }
}

fn check_boot_time(config: &Config, boot_time: Option<Span>) -> Result<()> {
    let timeouts = config.nodes.iter().filter_map(|node| Some(node.power_saving?.resume_timeout));
    match (timeouts.min(), boot_time) {
        (Some(_), None) => {
            Err(Exit::Usage.because("nodes save power, and no file says how long one takes to boot; give --boot-time"))
        }
        (Some(timeout), Some(boot)) if boot > timeout => Err(Exit::Usage.because(format!(
            "a --boot-time of {boot} exceeds the ResumeTimeout of {timeout}, after which Slurm takes a node for dead"
        ))),
        _ => Ok(()),
    }
}
