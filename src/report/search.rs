//! What a search found, or how far it looked, in words.

use crate::engine::analysis::checks;
use crate::engine::analysis::verdict::Check;
use crate::engine::model::Span;
use crate::engine::model::limits::Limits;
use crate::engine::model::wording::{counted, duration, number};
use crate::engine::workload::fault::{Fault, VictimCount};
use crate::engine::workload::{Step, Workload};
use crate::study::search::{Budget, Found, Margin, Outcome};

/// Faults beyond these are only counted.
const MOST_TOLD: usize = 5;

fn length(span: Span) -> String {
    duration(span.seconds())
}

fn load(workload: &Workload) -> String {
    let submissions = workload.batches().map(|batch| (batch.at.seconds(), batch.sleep));
    let (times, sleeps): (Vec<f64>, Vec<Span>) = submissions.unzip();
    let (Some(&first), Some(&last)) = (times.first(), times.last()) else { return "no job comes".to_owned() };
    let (jobs, longest) = (workload.job_count(), workload.longest_job());
    let bound = if sleeps.iter().all(|&sleep| sleep == longest) { "" } else { "up to " };
    let when = match first == last {
        true => format!("at second {}", number(first)),
        false => format!("between seconds {} and {}", number(first), number(last)),
    };
    format!(
        "{} of {bound}{} {} {when}",
        counted(jobs, "job"),
        length(longest),
        if jobs == 1 { "comes" } else { "come" }
    )
}

fn telling(step: &Step, fault: &Fault) -> String {
    let workers = match fault.target.count {
        VictimCount::Workers(1) => "a worker is".to_owned(),
        VictimCount::Workers(count) => format!("{count} workers are"),
        VictimCount::Percent(share) => format!("{share}% of the workers are"),
    };
    let words = fault.definition().telling.replace("{workers}", &workers).replace("{length}", &length(fault.length));
    format!("at second {} {}", number(step.at.seconds()), words.replace("{delay}", &length(fault.delay)))
}

fn subject(check: &str, limits: &Limits) -> String {
    let bound = checks::bounds(limits).find(|bound| bound.name == check);
    bound.map_or(check.to_owned(), |bound| format!("{} ({check})", bound.metric.label.to_lowercase()))
}

fn failure(check: &Check) -> String {
    let show = check.unit.show();
    let value = check.value.map(|value| format!(", with {} against a limit of {}", show(value), show(check.limit)));
    format!("{} fails{}", check.name, value.unwrap_or_default())
}

pub fn story(found: &Found) -> String {
    let faults = Vec::from_iter(found.workload.steps().filter_map(|step| Some(telling(&step, step.action.fault()?))));
    let mut parts = Vec::from_iter(faults.iter().take(MOST_TOLD).cloned());
    let before_jobs = found.workload.steps().take_while(|step| step.action.fault().is_some()).count();
    parts.insert(before_jobs.min(parts.len()), load(&found.workload));
    parts.extend((faults.len() > MOST_TOLD).then(|| format!("more faults follow, {} in all", faults.len())));
    parts.extend(faults.is_empty().then(|| "there is no fault".to_owned()));
    let check = found.summary.checks.iter().find(|check| check.name == found.check);
    parts.extend(check.map(|check| format!("then {}", failure(check))));
    let mut sentence = parts.join("; ") + ".";
    sentence[..1].make_ascii_uppercase();
    sentence
}

pub fn margin(margin: &Margin, limits: &Limits) -> String {
    let show = margin.unit.show();
    format!("{} reached {} of {}", subject(margin.check, limits), show(margin.value), show(margin.limit))
}

pub fn scope(budget: &Budget) -> String {
    let kinds = Vec::from_iter(budget.faults.iter().map(ToString::to_string)).join(", ");
    format!(
        "up to {} among {kinds}, each on up to {} and for up to {}",
        counted(budget.max_faults as u64, "fault"),
        counted(budget.max_victims.into(), "worker"),
        budget.max_length
    )
}

pub fn nothing_found(outcome: &Outcome, budget: &Budget, limits: &Limits) -> String {
    let nearest = match outcome.margins.first() {
        Some(nearest) => format!("The nearest margin: {}.", margin(nearest, limits)),
        None => {
            "No check has a limit above 0, so there is no margin to give; add one such as checks.p95_wait.".to_owned()
        }
    };
    format!(
        "No failure was found in {}, {} of them with faults drawn at random: {}.\n{nearest}\n\
         That is evidence, not proof. It says nothing of other loads or seeds, of more or longer faults, or of what the \
         simulator leaves out.",
        counted(outcome.simulations, "simulation"),
        outcome.drawn,
        scope(budget)
    )
}
