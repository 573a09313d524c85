//! `search`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::budget::BudgetFlags;
use super::inputs::Inputs;
use super::threads::Threads;
use crate::cli::inputs::{PlanChanges, WorkloadFile};
use crate::cli::live::run_once;
use crate::cli::output;
use crate::engine::analysis::BYTES_PER_JOB;
use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::wording::{counted, printable};
use crate::engine::model::{RunName, Speed};
use crate::engine::workload::fault::Fault;
use crate::plan::PlanFile;
use crate::plan::masking::Masking;
use crate::report::search::{nothing_found, scope, story};
use crate::store::Home;
use crate::study::diagnosis::Case;
use crate::study::search::{Budget, Found, Margin, Search};
use crate::study::trial::Trial;
use crate::sys::exit::Exit;

/// What the commands call a workload that was not saved.
const UNSAVED: &str = "found.def";

/// Find the smallest scenario of faults that makes a plan fail
#[derive(Args)]
#[command(after_help = "Examples:\n  epumgmt search -p plans/celery.yaml -f workloads/steady.def -o found.def\n  \
    epumgmt search -p plan.yaml -f workload.def --faults KILL,PARTITION --max-faults 3 --confirm")]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    changes: PlanChanges,
    /// The same seed gives the same answer
    #[arg(long, default_value_t = 0, value_name = "S")]
    seed: u64,
    /// Write the scenario that is found to this workload file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Then run it live, and say whether the real system fails the same check
    #[arg(long)]
    confirm: bool,
    /// The name of that run [default: run-DATE-TIME]
    #[arg(short, long, value_name = "RUN", requires = "confirm")]
    name: Option<RunName>,
    /// Run it this many times faster, which no timer of the broker or the workers does [default: 1]
    #[arg(long, value_name = "X", requires = "confirm")]
    speed: Option<Speed>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    budget: BudgetFlags,
}

#[derive(Serialize)]
struct Answer<'a> {
    found: bool,
    check: Option<&'static str>,
    workload: Option<String>,
    seed: u64,
    simulations: u64,
    shrinking_simulations: Option<u64>,
    story: Option<String>,
    robust: Option<bool>,
    commands: Vec<String>,
    budget: &'a Budget,
    margins: &'a [Margin],
    live: Option<Confirmation>,
}

#[derive(Serialize)]
struct Confirmation {
    run: RunName,
    /// Absent if the live run could not decide the check.
    confirmed: Option<bool>,
    text: String,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { inputs, changes, seed, json, .. } = &arguments;
    let (file, given) = (inputs.plan()?.with(&changes.set)?, inputs.load()?.workload(*seed)?.into_owned());
    let budget = arguments.budget.budget(&file.plan);
    arguments.refuse_misuse(&file, &budget)?;
    let pool =
        arguments.threads.pool(given.job_count(), given.job_count() * BYTES_PER_JOB + given.bytes_in_memory())?;

    output::note(format_args!("Trying {}.", scope(&budget)));
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("{spinner} {pos} simulations")?);
    let search = Search {
        trial: Trial { plan: &file.plan, workload: &given, seed: *seed },
        budget: &budget,
        progress: &|| bar.inc(1),
    };
    let outcome = pool.install(|| search.run());
    bar.finish_and_clear();
    let outcome = outcome?;

    let found = outcome.found.as_ref();
    let mut answer = Answer {
        found: found.is_some(),
        check: found.map(|found| found.check),
        workload: found.map(|found| format!("# {}\n{}", story(found), found.workload)),
        seed: *seed,
        simulations: outcome.simulations,
        shrinking_simulations: found.map(|found| found.simulations),
        story: found.map(story),
        robust: found.map(|found| found.is_robust),
        commands: found.map(|_| arguments.commands()).unwrap_or_default(),
        budget: &budget,
        margins: if found.is_some() { &[] } else { &outcome.margins },
        live: None,
    };
    let (Some(found), Some(text)) = (found, &answer.workload) else {
        return if *json {
            output::json(&answer)
        } else {
            output::line(nothing_found(&outcome, &budget, &file.plan.checks))
        };
    };
    arguments.output.as_deref().map_or(Ok(()), |path| output::to_path(path, text.as_bytes()))?;
    if !json {
        output::line(arguments.account(&file, found, &answer)?)?;
    }
    let live = arguments.confirm.then(|| arguments.run_live(&file, found, text.clone())).transpose();
    let failure = live.map(|live| answer.live = live).err();
    match &answer.live {
        _ if *json => output::json(&answer)?,
        Some(live) => output::line(format_args!("\n{}", live.text))?,
        None => {}
    }
    Err(failure.unwrap_or_else(|| Exit::Verdict.because("a failure was found")))
}

impl Arguments {
    /// Before any time is spent.
    fn refuse_misuse(&self, file: &PlanFile, budget: &Budget) -> Result<()> {
        let is_input = |path: &Path| {
            path.canonicalize().is_ok_and(|path| {
                self.inputs.files().any(|input| input.canonicalize().is_ok_and(|input| input == path))
            })
        };
        if let Some(name) = &self.name {
            Home::locate()?.refuse_taken(name)?;
        }
        let flaw = match self.output.as_deref() {
            Some(path) if output::is_stdout(path) => Some("-o takes a file; the scenario is printed anyway".to_owned()),
            Some(path) if is_input(path) => Some(format!("-o would overwrite {}, which is an input", path.display())),
            _ if self.confirm => {
                file.check_live()?;
                let flaw = budget.faults.iter().find_map(|&kind| file.plan.fault_flaw(&Fault::new(kind)));
                flaw.map(|flaw| format!("--confirm could not run what may be found: {flaw}"))
            }
            _ => None,
        };
        flaw.map_or(Ok(()), |flaw| Err(Exit::Usage.because(flaw)))
    }

    fn commands(&self) -> Vec<String> {
        let (path, changes) = (self.output.as_deref().unwrap_or(UNSAVED.as_ref()), &self.changes.set);
        let changes = Vec::from_iter(changes.iter().map(|change| change.masked(Masking::Patterns)));
        self.inputs.replay_commands(path, &changes, self.seed).into()
    }

    fn account(&self, file: &PlanFile, found: &Found, answer: &Answer<'_>) -> Result<String> {
        let origin = match found.was_given {
            true => "The workload fails as it is".to_owned(),
            false => format!("Found a failure after {}", counted(answer.simulations, "simulation")),
        };
        let mut lines =
            vec![format!("{origin}. Shrinking it took {}.\n", counted(found.simulations, "simulation")), story(found)];
        let (workload, mut summary) = (&found.workload, found.summary.clone());
        Case { file, workload, history: &Trial { plan: &file.plan, workload, seed: self.seed }.history()? }
            .explain(&mut summary);
        let causes = summary.findings.iter().filter(|finding| finding.check == found.check);
        lines.extend(causes.map(|finding| format!("  {}", printable(&finding.text))));
        if !found.is_robust {
            lines.push(
                "It passes when its faults move by a second or are shorter, so a live run may pass too.".to_owned(),
            );
        }
        lines.push(String::new());
        lines.extend(found.workload.steps().map(|step| format!("    {step}")));
        lines.push(match &self.output {
            Some(path) => format!("\nThat is in {}. To replay it:", path.display()),
            None => format!("\nTo replay it, save that as {UNSAVED}, or search again with -o {UNSAVED}:"),
        });
        lines.extend(answer.commands.iter().map(|command| format!("    {command}")));
        Ok(lines.join("\n"))
    }

    fn run_live(&self, plan: &PlanFile, found: &Found, text: String) -> Result<Confirmation> {
        let file = WorkloadFile { text, workload: found.workload.clone() };
        let (run, summary) = run_once(self.name.clone(), plan, &file, self.speed.unwrap_or(Speed::REAL), self.seed)?;
        let check = summary.checks.iter().find(|check| check.name == found.check);
        let detail =
            check.and_then(|check| check.detail.as_ref()).map(|detail| format!(" ({detail})")).unwrap_or_default();
        let (name, is_in_doubt) = (found.check, summary.verdict == Verdict::Unknown);
        let (confirmed, words) = match check.map_or(Verdict::Pass, |check| check.verdict) {
            Verdict::Fail => (Some(true), format!("Confirmed: the real system failed {name} too{detail}.")),
            Verdict::Pass if !is_in_doubt => (
                Some(false),
                format!("Not confirmed: the real system passed {name}, and its verdict is {}.", summary.verdict),
            ),
            _ => {
                (None, format!("Neither confirmed nor refuted: the live run's verdict is {}{detail}.", summary.verdict))
            }
        };
        Ok(Confirmation { text: format!("{words} See `epumgmt summary -n {run}`."), run, confirmed })
    }
}
