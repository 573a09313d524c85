//! Finds why a run failed, by simulating it again without its faults and with other settings.

mod change;
mod excerpt;
mod inquiry;
mod reruns;
mod sizes;
mod suspects;
mod telling;

use self::change::Change;
use self::excerpt::Excerpt;
use self::inquiry::Inquiry;
use self::reruns::Reruns;
use super::calibration::Calibration;
use crate::engine::analysis::findings::{Cause, Trouble};
use crate::engine::analysis::unit::Unit;
use crate::engine::analysis::verdict::{Check, Verdict};
use crate::engine::analysis::{History, Summary};
use crate::engine::control::policy::PolicyPlan;
use crate::engine::model::event::Ending;
use crate::engine::model::run::Source;
use crate::engine::workload::Workload;
use crate::plan::PlanFile;
use crate::store::{Results, RunFolder};

/// What a run was made from, and what came of it.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub file: &'a PlanFile,
    pub workload: &'a Workload,
    pub history: &'a History,
}

/// The summary of a stored run, with the causes of its failed checks tested.
pub fn summary_of(folder: &RunFolder, results: &Results) -> Summary {
    let mut summary = results.summary();
    if summary.verdict != Verdict::Fail || !summary.source.is_replay() {
        return summary;
    }
    let inputs = || {
        let file = PlanFile::parse(folder.plan_text().ok()??, "").ok()?;
        Some((file, Workload::parse(&folder.workload_text(results.replay?).ok()??, "").ok()?))
    };
    match inputs() {
        Some((file, workload)) => {
            Case { file: &file, workload: &workload, history: &results.history }.explain(&mut summary)
        }
        None => {
            let unexplained = summary.findings.iter_mut().filter(|finding| finding.cause == Cause::Unknown);
            unexplained.for_each(|finding| telling::untested(finding, "the run's plan or workload cannot be read"));
        }
    }
    summary
}

impl Case<'_> {
    /// Puts tested findings in the place of those that the record alone gave.
    pub fn explain(self, summary: &mut Summary) {
        let (mut evident, mut findings) = (std::mem::take(&mut summary.findings), Vec::new());
        let has_delivery_cases = evident.iter().any(|finding| finding.cause == Cause::Delivery);
        let measured = (summary.source == Source::Live).then(|| {
            let Calibration { measured, .. } = Calibration::of(self.history, self.file.plan.pool.shared().slots);
            measured.into_iter().map(|(assignment, _)| assignment).collect()
        });
        let mut reruns = Reruns::new(self.file, summary.seed, measured);
        for check in summary.checks.iter().filter(|check| check.verdict == Verdict::Fail) {
            let Some(place) = evident.iter().position(|finding| finding.check == check.name) else { continue };
            let mut finding = evident.remove(place);
            let is_beyond_any_pool = finding.cause == Cause::Job && check.name != "max_failed";
            if is_beyond_any_pool || finding.cause == Cause::Environment {
                findings.push(finding);
                continue;
            }
            let trouble = Trouble::of(check, self.history);
            match self.reproduce(summary, check, &trouble, &mut reruns) {
                Ok(preamble) => {
                    let inquiry = Inquiry { reruns: &mut reruns, check, history: self.history, trouble: &trouble };
                    let answer = inquiry.answer(has_delivery_cases);
                    findings.extend(telling::findings(answer, finding, check, &trouble, &preamble));
                }
                Err(reason) => {
                    telling::untested(&mut finding, &reason);
                    findings.push(finding);
                }
            }
        }
        summary.findings = findings.into_iter().chain(evident).collect();
    }

    /// Sets up a simulation that fails the check alike. Gives the words that say what is simulated, or why nothing is.
    fn reproduce(
        self,
        summary: &Summary,
        check: &Check,
        trouble: &Trouble,
        reruns: &mut Reruns<'_>,
    ) -> Result<String, String> {
        match (&self.file.plan.controller.policy, summary.ending) {
            (PolicyPlan::External(_), _) => return Err("the plan does not say how the pool is scaled".into()),
            // Reading a run must not start a program that its plan names, and nothing would bound its time.
            (PolicyPlan::Command(_), _) => return Err("that would run the command policy's program".into()),
            (_, Some(Ending::Finished | Ending::Deadline)) => {}
            _ => return Err("the replay did not come to its end".into()),
        }
        let excerpt = Excerpt::around(self.workload, trouble.time.start)
            .filter(|excerpt| excerpt.is_whole() || !["max_cost", "max_makespan"].contains(&check.name))
            .ok_or("the workload is too large to simulate many times")?;
        let mut value = None;
        for delays in reruns.measured.clone().into_iter().chain([Vec::new()]) {
            let is_calibrated = !delays.is_empty();
            reruns.start_from(&excerpt, delays);
            let Some(outcome) = reruns.run(&Change::default()) else { continue };
            let simulated = outcome.check(check.name);
            value = Some(simulated.and_then(|simulated| simulated.value));
            if let Some(simulated) = simulated.filter(|simulated| is_like(check, simulated, &excerpt)) {
                return Ok(telling::preamble(&excerpt, is_calibrated, check, simulated));
            }
        }
        Err(value.map_or("the work for findings is limited, and was used up".into(), |value| {
            telling::mismatch(&excerpt, check, value, summary.speed)
        }))
    }
}

/// What mends a simulation that only just fails says nothing of a run that failed by far.
fn is_like(check: &Check, simulated: &Check, excerpt: &Excerpt) -> bool {
    let is_far_milder = check.value.zip(simulated.value).is_some_and(|(real, simulated)| simulated < real / 2.0);
    simulated.verdict == Verdict::Fail && !(is_far_milder && check.unit == Unit::Seconds && excerpt.is_whole())
}
