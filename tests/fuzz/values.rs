//! Workloads, and the values of flags and cells.

use std::fmt::{Debug, Display};
use std::hint::black_box;
use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};

use super::Input;
use crate::cli::simulation::generate::RandomWorkload;
use crate::engine::control::kubernetes::quantity::Quantity;
use crate::engine::model::distribution::Distribution;
use crate::engine::model::resources::{Resources, Scalar};
use crate::engine::model::trace::parse_requests;
use crate::engine::model::{JobKey, RunName, Span, Speed, Time, random};
use crate::engine::sched::backfill::strategy::Strategy;
use crate::engine::sched::slurm::config::Version;
use crate::engine::sched::slurm::features;
use crate::engine::workload::Workload;
use crate::engine::workload::arrivals::{Arrivals, Phase, Window};
use crate::engine::workload::generator::Generator;
use crate::engine::workload::generator::job_time::JobTime;
use crate::engine::workload::generator::load_factor::LoadFactor;
use crate::hpc::slurm::{JobRef, State, hostlist, values as slurm};
use crate::hpc::torque::TorqueId;
use crate::monitor::period::moment;
use crate::plan::hpc::{BatchPlan, parse_zone};
use crate::plan::settings::Choices;
use crate::queue::hpc::labels::{ArrayName, Tag};
use crate::study::comparison::MaxChange;
use crate::study::twin::Outage;
use crate::sys::secret::{SecretUrl, redact, redact_command};

/// More would only be slower.
const MOST_STEPS: u64 = 200;

pub fn workload(input: Input<'_>) -> Result<()> {
    let read = |text: &str| Workload::parse(text, "input").map_err(|refusal| refusal.to_string());
    let (text, workload) = (input.text(), read(&input.text()));
    // An indented line does not take the fast path.
    assert_eq!(read(&String::from_iter(text.split_inclusive('\n').flat_map(|line| [" ", line]))), workload);
    let workload = workload.map_err(|refusal| anyhow!(refusal))?;
    black_box((workload.total_work(), workload.last_event(), workload.disturbs_network()));
    assert_eq!(Workload::parse(&workload.to_string(), "written").unwrap(), workload);
    Ok(())
}

/// What the generator writes must be a workload.
pub fn generate(arrivals: Phase, job_time: JobTime) -> Result<()> {
    let duration = arrivals.end().unwrap_or(Span::secs(60));
    let generator = Generator { duration, arrivals: vec![arrivals], job_time, ..Generator::default() };
    if generator.most_steps()? <= MOST_STEPS {
        let workload = generator.workload(0);
        if workload.steps().len() > 0 {
            assert_eq!(Workload::parse(&workload.to_string(), "generated").unwrap(), workload);
        }
    }
    Ok(())
}

pub fn draw_jobs(job_time: JobTime) -> Result<()> {
    generate(Phase { arrivals: "burst:5:1m".parse().unwrap(), window: Window::default() }, job_time)
}

/// What `read` accepts must read back the same, once it is written.
#[track_caller]
fn round_trip<T: Display + Debug + PartialEq>(text: &str, read: impl Fn(&str) -> Option<T>) -> Option<T> {
    let value = read(text)?;
    assert_eq!(read(&value.to_string()).as_ref(), Some(&value), "`{text}` is written as `{value}`");
    Some(value)
}

fn parse<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

pub fn values(input: Input<'_>) -> Result<()> {
    let text = &input.text();
    of_the_engine(text);
    of_batch_systems(text);
    let url = SecretUrl::from(text.clone());
    black_box((url.host_and_port(), url.at("::1", 1), url.has_password(), redact(text), redact_command(text)));
    black_box((parse::<Choices>(text), parse::<MaxChange>(text), parse::<Outage>(text), parse_zone(text).ok()));
    let mut dates = input.dates();
    let stamps = Vec::from_iter(text.lines().filter_map(|line| dates.read(line)));
    black_box(dates.order().map(|order| Vec::from_iter(stamps.iter().map(|stamp| stamp.at(order)))).ok());
    black_box(moment(text, Time::from_seconds(1.7e9), &input.zone()).ok());
    let (form, window) = Window::split_off(text).map_err(|cause| anyhow!(cause))?;
    let arrivals = form.parse::<Arrivals>().map_err(|cause| anyhow!(cause))?;
    generate(Phase { arrivals, window }, JobTime::default())
}

/// `--generate`, and a plan's flags for sbatch and qsub.
pub fn flags(input: Input<'_>) -> Result<()> {
    let text = input.text();
    let words = shlex::split(&text).unwrap_or_default();
    let is_outside = |word: &String| word.contains("../") || word.split([':', '=']).any(|part| part.starts_with('/'));
    ensure!(!words.iter().any(is_outside), "a file is not in the scratch folder");
    let plan = BatchPlan { flags: words, ..BatchPlan::default() };
    black_box((plan.last_flag(&["-p", "--partition"]), plan.last_flag(&["-q"])));
    RandomWorkload::parse(&text).map(drop)
}

fn of_the_engine(text: &str) {
    round_trip(text, parse::<Span>);
    round_trip(text, parse::<Speed>);
    round_trip(text, parse::<RunName>);
    round_trip(text, parse::<Strategy>);
    black_box((parse::<Version>(text), parse_requests(text).ok(), parse::<Quantity>(text).map(Quantity::milli)));
    black_box(parse::<LoadFactor>(text).map(|factor| factor.copies(3)));
    if let Some(key) = JobKey::parse(text) {
        assert_eq!(JobKey::parse(&key.to_string()), Some(key));
    }
    // Amounts of one name add up, perhaps to more than may be written.
    let is_writable = |resources: &Resources| resources.scalars().all(|(_, amount)| amount <= Scalar::LARGEST);
    if let Some(resources) = round_trip(text, |text| parse(text).filter(is_writable)) {
        assert!(resources.plus(&resources).contains(&resources));
        assert!(resources.minus(&resources).is_empty());
    }
    if let Some(distribution) = round_trip(text, parse::<Distribution>) {
        let (drawn, (low, high)) = (distribution.sample(&mut random::stream(0, "fuzz", 0)), distribution.bounds());
        assert!(low <= drawn && high.is_none_or(|high| drawn <= high), "{distribution} gave {drawn}");
        black_box((distribution.mean(), distribution.cdf(drawn), distribution.quantile(0.9)));
        _ = draw_jobs(JobTime::Named(distribution));
    }
    if let Ok(job_time) = JobTime::of_percentiles(text) {
        _ = draw_jobs(job_time);
    }
}

fn of_batch_systems(text: &str) {
    black_box((slurm::seconds(text), slurm::duration(text), slurm::scaled(text, slurm::MIB), slurm::count(text)));
    black_box((slurm::resource(text, "cpu"), State::parse(text), hostlist::first(text), hostlist::expand(text)));
    black_box(round_trip(text, JobRef::parse).map(|job| (job.tasks(), job.indexes().take(100).count())));
    black_box(features::admit(text, &["a".to_owned()]));
    round_trip(text, TorqueId::parse);
    round_trip(text, ArrayName::parse);
    round_trip(text, Tag::parse);
}
