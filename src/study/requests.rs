//! Learns the best time limits from past run times.

use std::path::Path;

use anyhow::Result;

use crate::engine::model::Span;
use crate::engine::model::wording::{counted, suggestion};
use crate::engine::sched::backfill::requests::Advice;
use crate::import::trace::{self, Options, Purpose};
use crate::sys::exit::Exit;

pub fn learn_from(path: &Path, options: Options, user: Option<&str>) -> Result<Advice> {
    let mut trace = trace::read(path, &Options { purpose: Purpose::RunTimes, ..options })?;
    let all = trace.jobs.len();
    trace.jobs.retain(|job| job.walltime > Span::ZERO);
    if trace.jobs.is_empty() {
        return Err(Exit::Input.because(format!("{} has no run time above 0", path.display())));
    } else if trace.jobs.len() < all {
        trace.notes.push(format!("left out {} of 0 s", counted((all - trace.jobs.len()) as u64, "run")));
    }
    if let Some(name) = user {
        trace.jobs.retain(|job| job.user.is_some_and(|index| *trace.users[index as usize] == *name));
        if trace.jobs.is_empty() {
            let hint = suggestion(name, trace.users.iter().map(|user| &**user).filter(|user| *user != name));
            return Err(Exit::Input.because(format!("{} has no jobs of user `{name}`{hint}", path.display())));
        }
    }
    let mut advice = Advice::for_history(&trace.jobs);
    advice.notes.extend(trace.notes.into_iter().chain(trace.warnings).chain(trace.damage));
    Ok(advice)
}
