//! What a sweep comes to, in a sentence or two.

use super::{check_names, cost_name, headline, pick, short_keys};
use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::wording::{UNKNOWN, counted, number, percent};
use crate::report::junit::{Case, Suite};
use crate::report::search::scope;
use crate::study::sweep::{Setting, Sweep, WAIT};

fn mean(setting: &Setting, figure: &str) -> String {
    setting.mean(figure).map_or(UNKNOWN.to_owned(), number)
}

/// By the keys as the table heads them.
fn name(sweep: &Sweep, setting: &Setting) -> String {
    let values = short_keys(sweep, &sweep.varied).into_iter().zip(pick(setting, &sweep.varied));
    let values = values.map(|(key, assignment)| format!("{key}={}", assignment.value_text()));
    values.reduce(|first, second| format!("{first} {second}")).unwrap_or("the only setting".to_owned())
}

pub fn answer(sweep: &Sweep) -> String {
    let setting = &sweep.settings[headline(sweep)];
    let figures =
        format!("{} {}, p95 wait {} s", cost_name(sweep), mean(setting, sweep.ranked_by), mean(setting, WAIT));
    let (which, seeds) = (name(sweep, setting), counted(sweep.seeds, "seed"));
    let subject = match sweep.settings.len() {
        1 => "The only setting".to_owned(),
        count => format!("Of {count} settings, {which} is the cheapest that"),
    };
    match (setting.verdict, &setting.search) {
        (Verdict::Pass, Some(search)) => {
            format!("{subject} passes with {seeds} and survives a search of {}: {figures}.", scope(&search.budget))
        }
        (_, Some(search)) => {
            format!("No setting survives a search of {}. The nearest is {which}: {figures}.", scope(&search.budget))
        }
        (Verdict::Pass, None) if setting.limits_time() => format!("{subject} passes with {seeds}: {figures}."),
        (Verdict::Pass, None) => format!(
            "{subject} finishes its jobs, but no check limits how long they wait: {figures}.{}",
            quickest(sweep, setting).unwrap_or_default()
        ),
        (Verdict::Unknown, None) => {
            let checks = check_names(&setting.unknown_checks, ", ");
            format!("No setting is known to pass. Nothing fails for {which}, but this is unknown: {checks}.")
        }
        (Verdict::Fail, None) => {
            let (checks, passed) = (check_names(&setting.failed_checks, ", "), setting.passed);
            format!(
                "No setting passes. The nearest is {which}, which fails {checks} and passes {passed} of {seeds}: {figures}."
            )
        }
    }
}

/// The passing setting with the shortest wait, if that is another.
fn quickest(sweep: &Sweep, cheapest: &Setting) -> Option<String> {
    let passing =
        sweep.by_cost().into_iter().map(|index| &sweep.settings[index]).filter(|it| it.verdict == Verdict::Pass);
    let (wait, setting) = passing.filter_map(|it| Some((it.mean(WAIT)?, it))).min_by(|a, b| a.0.total_cmp(&b.0))?;
    let more =
        percent(setting.mean(sweep.ranked_by)? / cheapest.mean(sweep.ranked_by).filter(|&cost| cost > 0.0)? - 1.0);
    let sentence = format!(" With {} it is {} s, for {more} more.", name(sweep, setting), number(wait));
    (wait < cheapest.mean(WAIT)?).then_some(sentence)
}

/// One test, since most settings of a grid are meant to fail.
pub fn junit(sweep: &Sweep) -> Suite {
    let Setting { verdict, replay, .. } = &sweep.settings[headline(sweep)];
    let case =
        Case { name: "a setting passes".to_owned(), verdict: *verdict, message: answer(sweep), text: replay.clone() };
    Suite { name: "sweep".to_owned(), cases: vec![case] }
}
