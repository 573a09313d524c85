//! Checks that appear only when the workload was not replayed as written: the others then judge another experiment.

use super::{Check, Verdict};
use crate::engine::analysis::history::Step;
use crate::engine::analysis::naming::abridge;
use crate::engine::analysis::{History, Summary};
use crate::engine::model::event::{Ending, StepKind};
use crate::engine::model::{Span, Speed};

/// Real time. A driver that is merely busy is later by milliseconds.
const LATE: Span = Span::millis(500);

pub fn evaluate(summary: &Summary, history: &History) -> impl Iterator<Item = Check> {
    failed_steps(history).or_else(|| cut_short(summary, history)).into_iter().chain(untested(summary.speed, history))
}

fn name(step: &Step) -> String {
    format!("{} at {} s", step.kind, step.planned.seconds())
}

fn failed_steps(history: &History) -> Option<Check> {
    let (causes, count) = (
        history.failed_steps.iter().map(|(step, cause)| format!("{}: {cause}", name(step))),
        history.failed_steps.len(),
    );
    (count > 0).then(|| Check::new("failed_steps", 0.0).with(Some(count as f64)).naming(|| abridge(causes, "; ")))
}

fn cut_short(summary: &Summary, history: &History) -> Option<Check> {
    let (verdict, detail) = match summary.ending {
        Some(Ending::Finished) => return None,
        Some(Ending::Deadline) => {
            (Verdict::Fail, format!("the replay reached its deadline at {:.0} s", history.end().seconds()))
        }
        Some(Ending::Failed) => (Verdict::Unknown, "the driver stopped with an error".into()),
        Some(Ending::Interrupted) => (Verdict::Unknown, "the replay was interrupted".into()),
        None => (Verdict::Unknown, "no replay has ended".into()),
    };
    Some(Check { value: Some(1.0), verdict, detail: Some(detail), ..Check::new("replay_cut_short", 0.0) })
}

fn untested(speed: Speed, history: &History) -> Option<Check> {
    let doubt = |step: &Step| match step {
        Step { missed: true, kind: StepKind::Fault, .. } => Some(format!("{} cannot be simulated", name(step))),
        Step { missed: true, kind: StepKind::KillJob, .. } => Some(format!("{} found no job's process", name(step))),
        Step { missed: true, .. } => Some(format!("{} struck no worker", name(step))),
        _ if came_too_late(step, speed, history) => {
            Some(format!("{} came {:.1} s late", name(step), speed.to_workload(step.last_lag).seconds()))
        }
        _ => None,
    };
    let doubts: Vec<String> = history.steps.iter().filter_map(doubt).collect();
    (!doubts.is_empty()).then(|| Check::of_doubts("untested_faults", doubts))
}

/// A late fault with a length is shorter than planned. A late KILL is as good, if no job has moved meanwhile.
fn came_too_late(step: &Step, speed: Speed, history: &History) -> bool {
    if step.kind == StepKind::Submit || step.last_lag < LATE {
        return false;
    }
    let delay = |step: &Step| step.planned..step.planned + speed.to_workload(step.last_lag);
    let missed = delay(step);
    let is_submit_meanwhile =
        |other: &Step| other.kind == StepKind::Submit && other.planned < missed.end && delay(other).end > missed.start;
    step.kind != StepKind::Kill
        || history.steps.iter().any(is_submit_meanwhile)
        || history.attempts.iter().any(|attempt| missed.contains(&attempt.start) || missed.contains(&attempt.end))
}
