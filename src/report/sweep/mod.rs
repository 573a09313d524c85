//! A sweep as text, a page and CSV.

mod answer;
mod csv;
mod plot;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use askama::Template;

use self::answer::answer;
pub use self::answer::junit;
pub use self::csv::write_csv;
pub use self::plot::plot;
use super::table::Table;
use crate::engine::analysis::checks;
use crate::engine::analysis::confidence::Estimate;
use crate::engine::analysis::unit::Unit;
use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::{UNKNOWN, counted, number, percent, printable, shortened};
use crate::plan::settings::{Assignment, describe};
use crate::study::sweep::{Setting, Sweep, WAIT};

const LONGEST_SCENARIO: usize = 200;
/// A longer table keeps only the Pareto front and the cheapest settings that pass.
const MOST_ROWS: usize = 60;
const MOST_NOTES: usize = 5;

fn with_interval(estimate: Option<Estimate>) -> String {
    match estimate.map(|estimate| (number(estimate.mean), estimate.ci95.map(number))) {
        Some((mean, Some(half))) if half != "0" => format!("{mean} ±{half}"),
        Some((mean, _)) => mean,
        None => UNKNOWN.into(),
    }
}

fn keys(sweep: &Sweep) -> impl Iterator<Item = &str> {
    sweep.settings.iter().take(1).flat_map(|setting| &setting.values).map(|assignment| assignment.key.as_str())
}

fn pick<'a>(setting: &'a Setting, places: &[usize]) -> impl Iterator<Item = &'a Assignment> {
    places.iter().map(|&place| &setting.values[place])
}

/// The last part of each key, unless two would then be the same.
fn short_keys<'a>(sweep: &'a Sweep, places: &[usize]) -> Vec<&'a str> {
    fn last(key: &str) -> &str {
        key.rsplit('.').next().unwrap_or(key)
    }
    let is_unique = |key| keys(sweep).filter(|other| last(other) == last(key)).count() == 1;
    let keys = pick(&sweep.settings[0], places).map(|assignment| assignment.key.as_str());
    keys.map(|key| if is_unique(key) { last(key) } else { key }).collect()
}

fn cost_name(sweep: &Sweep) -> &'static str {
    if sweep.ranked_by == "cost" { "cost" } else { "node-seconds" }
}

fn check_names(checks: &BTreeMap<&str, u64>, separator: &str) -> String {
    checks.keys().copied().collect::<Vec<_>>().join(separator)
}

fn failed_checks(setting: &Setting, separator: &str) -> String {
    setting
        .breach()
        .map_or_else(|| check_names(&setting.failed_checks, separator), |(check, _)| format!("{check} (search)"))
}

fn table(sweep: &Sweep) -> Table {
    let (mut shown, places) = (sweep.by_cost(), sweep.varied.clone());
    let mut title = format!("{}, cheapest first", counted(shown.len() as u64, "setting"));
    if shown.len() > MOST_ROWS {
        let mut by_interest = shown.clone();
        by_interest.shared_sort_by_key(|&index| {
            let setting = &sweep.settings[index];
            (Some(index) != sweep.cheapest, !setting.pareto, setting.verdict)
        });
        shown.retain(|index| by_interest[..MOST_ROWS].contains(index));
        title = format!("The best {MOST_ROWS} of {title} (--csv has all)");
    }
    let figures = [
        "verdict",
        "passed",
        cost_name(sweep),
        "p95 wait (s)",
        "worst seed's (s)",
        "makespan (s)",
        "Pareto",
        "failed checks",
    ];
    let title = format!("{title}; means of {} ±95% confidence", counted(sweep.seeds, "seed"));
    let has_unknowns = shown.iter().any(|&index| !sweep.settings[index].unknown_checks.is_empty());
    let unknowns = &["unknown checks"][..has_unknowns.into()];
    let mut table = Table::new(&title, &[&short_keys(sweep, &places)[..], &figures, unknowns].concat());
    for (index, setting) in shown.into_iter().map(|index| (index, &sweep.settings[index])) {
        let winner = if sweep.cheapest == Some(index) { ", cheapest" } else { "" };
        let verdict = [format!("{}{winner}", setting.verdict), format!("{}/{}", setting.passed, sweep.seeds)];
        let [cost, wait, makespan] =
            [sweep.ranked_by, WAIT, "makespan_s"].map(|figure| with_interval(setting.estimate(figure)));
        let figures = [cost, wait, setting.worst_p95_wait_s.map_or(UNKNOWN.into(), number), makespan];
        let pareto = if setting.pareto { "*" } else { "" };
        let outcome = [pareto.into(), failed_checks(setting, ", ")];
        let unknown = has_unknowns.then(|| check_names(&setting.unknown_checks, ", "));
        let values = pick(setting, &places).map(Assignment::value_text);
        table.push(values.chain(verdict).chain(figures).chain(outcome).chain(unknown));
        table.tint(places.len(), tint(setting));
    }
    table
}

/// A pass that any slow pool would get is no reason for green.
fn tint(setting: &Setting) -> Verdict {
    if setting.limits_time() { setting.verdict } else { setting.verdict.max(Verdict::Unknown) }
}

/// The checks of times and cost, and any others that the table names.
fn legend(sweep: &Sweep) -> Table {
    let mut table = Table::new("Checks", &["check", "meaning", "limit"]);
    let bounds = |setting: &Setting| checks::bounds(&setting.limits);
    let named =
        sweep.settings.iter().flat_map(|setting| setting.failed_checks.keys().chain(setting.unknown_checks.keys()));
    let on_figures = sweep.settings.iter().flat_map(bounds).filter(|bound| bound.metric.unit != Unit::Number);
    for name in on_figures.map(|bound| bound.name).chain(named.copied()).collect::<BTreeSet<_>>() {
        let of =
            |setting| bounds(setting).find(|bound| bound.name == name).map(|bound| (bound.limit, bound.metric.unit));
        let limit = match of(&sweep.settings[0]) {
            first if sweep.settings.iter().any(|setting| of(setting) != first) => "varies".to_owned(),
            Some((limit, Unit::Seconds)) => format!("{limit} s"),
            first => first.map_or(0.0, |(limit, _)| limit).to_string(),
        };
        table.push([name, checks::label_of(name), &limit]);
    }
    table
}

fn tables(sweep: &Sweep) -> impl Iterator<Item = Table> {
    [table(sweep), legend(sweep), notes(sweep)].into_iter().filter(|table| !table.rows.is_empty())
}

fn notes(sweep: &Sweep) -> Table {
    let mut notes: Vec<&String> = sweep.settings.iter().flat_map(|setting| &setting.notes).collect();
    notes.shared_sort();
    notes.dedup();
    let mut table = Table::new("Notes", &[]);
    if let Some(refusal) = sweep.skipped.first() {
        table.push([format!("skipped {}, the first {refusal}", counted(sweep.skipped.len() as u64, "setting"))]);
    }
    notes.into_iter().take(MOST_NOTES).for_each(|note| table.push([note]));
    table
}

fn name(sweep: &Sweep, setting: &Setting) -> String {
    let values: Vec<Assignment> = pick(setting, &sweep.varied).cloned().collect();
    if values.is_empty() { "the only setting".into() } else { describe(&values) }
}

/// The nearest miss, then the answer. Each is a sentence and, if it names a setting, a command that replays it.
fn conclusions(sweep: &Sweep) -> Vec<(String, Option<String>)> {
    let nearest_miss = sweep.nearest_miss.map(|index| {
        let setting = &sweep.settings[index];
        if let Some((check, workload)) = setting.breach() {
            let (name, lines) =
                (name(sweep, setting), shortened(&workload.trim_end().replace('\n', "; "), LONGEST_SCENARIO));
            return (format!("Nearest miss: {name} fails {check} under `{lines}`. To find that again:"), Some(setting));
        }
        let checks = setting.failed_checks.iter().map(|(check, seeds)| format!("{check} with {seeds}"));
        let failures = format!("{} of {}", checks.collect::<Vec<_>>().join(", "), counted(sweep.seeds, "seed"));
        (format!("Nearest miss: {} fails {failures}. To replay one:", name(sweep, setting)), Some(setting))
    });
    let undecided = undecided(sweep).map(|setting| {
        let (name, doubts) = (name(sweep, setting), setting.doubts.join(", "));
        let rank = if sweep.cheapest.is_some() { "A cheaper setting may pass" } else { "No setting is known to pass" };
        (format!("{rank}: {name} fails nothing, but this is unknown: {doubts}"), Some(setting))
    });
    let cheapest = sweep.cheapest.map(|index| {
        let setting = &sweep.settings[index];
        let [cost, wait] = [sweep.ranked_by, WAIT].map(|figure| with_interval(setting.estimate(figure)));
        let figures = format!("{} {cost}, p95 wait {wait} s", cost_name(sweep));
        (format!("Cheapest setting that passes: {} ({figures})", name(sweep, setting)), Some(setting))
    });
    let search =
        if sweep.settings.iter().any(|setting| setting.search.is_some()) { " and survives the search" } else { "" };
    let none = (cheapest.is_none() && undecided.is_none())
        .then(|| (format!("No setting passes its checks with every seed{search}."), None));
    let all = [nearest_miss, undecided, cheapest, none].into_iter().flatten();
    all.map(|(text, setting)| (text, setting.map(|setting| setting.replay.clone()))).collect()
}

/// In the form of a conclusion, if the answer changes a manifest.
fn patch(sweep: &Sweep) -> Option<(String, Option<String>)> {
    let commands: Vec<String> = sweep.patches.iter().map(ToString::to_string).collect();
    (!commands.is_empty())
        .then(|| ("The cheapest setting as a patch to the manifest:".to_owned(), Some(commands.join(" && "))))
}

/// The cheapest setting whose verdict is unknown, unless a cheaper one passes.
fn undecided(sweep: &Sweep) -> Option<&Setting> {
    let mut settings = sweep.by_cost().into_iter().map(|index| &sweep.settings[index]);
    settings.find(|setting| setting.verdict != Verdict::Fail).filter(|setting| setting.verdict == Verdict::Unknown)
}

/// The setting that the answer is about.
pub fn headline(sweep: &Sweep) -> usize {
    let undecided = || sweep.by_cost().into_iter().find(|&index| sweep.settings[index].verdict == Verdict::Unknown);
    sweep.cheapest.or_else(undecided).or(sweep.nearest_miss).unwrap_or(0)
}

/// The cautions, or else how often a setting that passed every seed may still fail.
fn reservations(sweep: &Sweep) -> Vec<String> {
    let assurance = (sweep.cheapest.is_some() && sweep.cautions.is_empty()).then(|| {
        let failing = 1.0 - 0.05_f64.powf(1.0 / sweep.seeds as f64);
        let (seeds, failing) = (counted(sweep.seeds, "seed"), percent(failing));
        format!(
            "Passing {seeds} means, with 95% confidence, that at most {failing} of runs fail; more --seeds lower that."
        )
    });
    sweep.cautions.iter().map(|caution| format!("Caution: {caution}.")).chain(assurance).collect()
}

/// Has no final newline.
pub fn text(sweep: &Sweep) -> String {
    let conclusions = conclusions(sweep).into_iter().chain(patch(sweep)).map(|(text, command)| match command {
        Some(command) => format!("{}\n  {}", printable(&text), printable(&command)),
        None => text,
    });
    let opening = [printable(&answer(sweep))].into_iter().chain(tables(sweep).map(|table| table.to_string()));
    opening.chain(conclusions).chain(reservations(sweep)).collect::<Vec<_>>().join("\n\n")
}

#[derive(Template)]
#[template(path = "sweep.html")]
struct Page<'a> {
    verdict: Verdict,
    answer: String,
    conclusions: Vec<(String, Option<String>)>,
    reservations: Vec<String>,
    plot: String,
    tables: Vec<Table>,
    /// Which setting the plan is of.
    setting: String,
    plan: &'a str,
}

/// `plan` is that of the `headline` setting. It is shown as it is given here, so its secrets must be gone.
pub fn page(sweep: &Sweep, plan: &str) -> Result<String> {
    let headline = &sweep.settings[headline(sweep)];
    let page = Page {
        verdict: tint(headline),
        answer: answer(sweep),
        setting: name(sweep, headline),
        conclusions: conclusions(sweep).into_iter().rev().chain(patch(sweep)).collect(),
        reservations: reservations(sweep),
        plot: plot(sweep).html(),
        tables: tables(sweep).collect(),
        plan,
    };
    super::html(&page)
}
