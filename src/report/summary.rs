//! A summary as tables and text for people.

use super::junit::{Case, Suite};
use super::table::{self, Table};
use super::{elasticity, heading, markdown, schedule, sharing, twin};
use crate::engine::analysis::Summary;
use crate::engine::analysis::unit::Unit;
use crate::engine::analysis::verdict::{Check, Finding, Verdict};
use crate::engine::analysis::waits::Waits;
use crate::engine::model::wording::{UNKNOWN, counted, duration, money, number, printable, seconds};

const HOUR_S: f64 = 3600.0;

/// The known figures, each between its prefix and suffix.
fn known<const N: usize>(figures: [(&str, Option<String>, &str); N]) -> String {
    let known = figures.into_iter().filter_map(|(before, figure, after)| Some(format!("{before}{}{after}", figure?)));
    Some(known.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty()).unwrap_or(UNKNOWN.into())
}

fn spread(times: &Waits) -> String {
    let figures =
        [("mean ", times.mean), ("p50 ", times.p50), ("p95 ", times.p95), ("p99 ", times.p99), ("max ", times.max)];
    let show = |time: f64| if time < HOUR_S { seconds(time) } else { duration(time) };
    known(figures.map(|(name, time)| (name, time.map(show), "")))
}

fn overview(summary: &Summary) -> Table {
    let Summary { jobs, wait_s, workers: nodes, controller, lag_ms, .. } = summary;
    let count = |count: Option<u64>| count.map(|count| count.to_string());
    let mut table = Table::new(summary.twin.as_deref().map_or("", twin::overview_title), &[]);
    let mut row = |name: &str, text: String| table.push([name, &text]);
    let cancelled = if jobs.cancelled > 0 { format!(" ({} cancelled)", jobs.cancelled) } else { String::new() };
    row(
        "Jobs",
        format!(
            "{} submitted, {} completed, {} failed{cancelled}, {} unfinished, {} lost",
            jobs.submitted, jobs.completed, jobs.failed, jobs.unfinished, jobs.lost
        ),
    );
    let started = counted(jobs.started, "started job");
    row("Attempts", format!("{} for {started}; {} completed more than once", jobs.attempts, jobs.duplicated));
    let left_out = match jobs.submitted - jobs.started {
        0 => String::new(),
        count => format!("; without {} that never started", counted(count, "job")),
    };
    row("Wait", spread(wait_s) + &left_out);
    if let Some(held) = &summary.held_s {
        row("Held before that", spread(held));
    }
    row("Turnaround", spread(&summary.turnaround_s));
    row("Makespan", known([("", summary.makespan_s.map(seconds), "")]));
    if summary.batch.is_none() || nodes.launched.is_some() {
        let workers = [
            ("", count(nodes.launched), " launched"),
            ("", count(nodes.killed), " killed"),
            ("", count(nodes.peak), " at the peak"),
            ("", count(nodes.leaked), " leaked"),
            ("", nodes.node_seconds.map(number), " node-seconds to the last job's end"),
        ];
        row("Workers", known(workers));
    }
    if let Some(kills) = controller.kills {
        row(
            "Controller",
            known([("", Some(counted(kills, "kill")), ""), ("down ", controller.down_s.map(seconds), "")]),
        );
    }
    if let Some(cost) = summary.cost {
        row("Cost", format!("{} for the workers' whole lives, in the currency of the price", money(cost)));
    }
    if lag_ms.max.is_some_and(|max| max > 0.0) {
        let lags = [("p50 ", lag_ms.p50), ("p99 ", lag_ms.p99), ("max ", lag_ms.max)];
        row("Lag", known(lags.map(|(name, lag)| (name, lag.map(number), " ms"))));
    }
    table
}

fn failures(summary: &Summary) -> Option<Vec<Table>> {
    let title = match summary.failures.len() as u64 {
        0 => return None,
        shown if shown < summary.jobs.failed => format!("Failed jobs ({shown} of {})", summary.jobs.failed),
        _ => "Failed jobs".to_owned(),
    };
    let mut table = Table::new(&title, &["job", "cause", "output"]);
    for failure in &summary.failures {
        table.push([&failure.job, &failure.cause, failure.output.as_deref().unwrap_or_default()]);
    }
    Some(vec![table])
}

/// Each text once, under a heading such as "p95_wait, max_wait: Boot time".
fn topics(summary: &Summary) -> Vec<(String, &str)> {
    let alike = |finding: &Finding| Vec::from_iter(summary.findings.iter().filter(|other| other.text == finding.text));
    let firsts = summary.findings.iter().filter(|finding| std::ptr::eq(alike(finding)[0], *finding));
    let checks = |finding| Vec::from_iter(alike(finding).iter().map(|other| other.check)).join(", ");
    firsts.map(|finding| (format!("{}: {}", checks(finding), finding.cause.label()), finding.text.as_str())).collect()
}

/// A line for each sentence and each simulation, as a terminal would break a paragraph in the middle of a word.
fn findings(summary: &Summary) -> Table {
    let mut table = Table::new("Findings", &[]);
    for (heading, text) in topics(summary) {
        table.push([heading]);
        let lines = printable(text).replace(". ", ".\n").replace("; with", ";\n  with");
        lines.lines().for_each(|line| table.push([format!("  {line}")]));
    }
    table
}

/// Every figure of the summary, without its checks.
pub fn tables(summary: &Summary) -> Vec<Table> {
    let sections = [
        summary.twin.as_deref().map(twin::opening),
        Some(vec![overview(summary)]),
        failures(summary),
        summary.elasticity.as_ref().map(elasticity::tables),
        summary.batch.as_ref().map(schedule::tables),
        summary.sharing.as_ref().map(sharing::tables),
        summary.twin.as_deref().map(twin::findings),
    ];
    sections.into_iter().flatten().flatten().collect()
}

/// A check's value and limit, with enough digits to tell them apart.
pub fn value_and_limit(check: &Check) -> (String, String) {
    let unit = if check.unit == Unit::Seconds { " s" } else { "" };
    let value = check.value.map_or(UNKNOWN.to_owned(), |value| {
        let rounded = number(value);
        let misleads = rounded.parse().is_ok_and(|shown: f64| (shown <= check.limit) != (value <= check.limit));
        if misleads { format!("{value}{unit}") } else { rounded + unit }
    });
    (value, format!("{}{unit}", check.limit))
}

fn checks(summary: &Summary) -> Table {
    let mut table = Table::new("Checks", &["verdict", "check", "meaning", "value", "limit", "detail"]);
    for check in &summary.checks {
        let (value, limit) = value_and_limit(check);
        let detail = check.detail.clone().unwrap_or_default();
        table.push([check.verdict.to_string(), check.name.to_owned(), check.label.to_owned(), value, limit, detail]);
        table.tint(0, check.verdict);
    }
    if summary.checks.iter().all(|check| check.detail.is_none()) {
        table.header.pop();
        table.rows.iter_mut().for_each(|row| _ = row.pop());
    }
    table
}

/// Which checks decided the verdict.
pub fn reason(summary: &Summary) -> String {
    let deciding = summary.checks.iter().filter(|check| check.verdict == summary.verdict);
    let names = deciding.map(|check| check.name).collect::<Vec<_>>().join(", ");
    match summary.verdict {
        Verdict::Pass => format!("all {} checks hold", summary.checks.len()),
        Verdict::Fail => format!("over the limit: {names}"),
        Verdict::Unknown => format!("the evidence is incomplete: {names}"),
    }
}

/// Ends with the verdict, where a terminal leaves the eye. Has no final newline.
pub fn text(summary: &Summary) -> String {
    let mut notes = Table::new("Notes", &[]);
    summary.notes.iter().flat_map(|note| note.lines()).for_each(|line| notes.push([line]));
    let tables = table::text(tables(summary).into_iter().chain([notes, checks(summary), findings(summary)]));
    format!(
        "{}\n\n{tables}\n\nVerdict: {} ({})",
        printable(&heading::of_summary(summary)),
        summary.verdict,
        reason(summary)
    )
}

/// Starts with the verdict. Has no final newline.
pub fn markdown(summary: &Summary) -> String {
    let heading = heading::of_summary(summary);
    let opening = [format!("## Verdict: {} ({})", summary.verdict, reason(summary)), markdown::text(&heading)];
    let list = |title: &str, items: Vec<String>| {
        (!items.is_empty()).then(|| format!("### {title}\n\n- {}", items.join("\n- ")))
    };
    let finding = |(heading, text)| format!("**{heading}.** {}", markdown::text(text));
    let findings = list("Findings", topics(summary).into_iter().map(finding).collect());
    let notes = list("Notes", summary.notes.iter().map(|note| markdown::text(note)).collect());
    let mut figures = overview(summary);
    figures.title = "Figures".to_owned();
    let tables = [checks(summary), figures].into_iter().chain(failures(summary).into_iter().flatten());
    let parts = opening.into_iter().chain(findings).chain(tables.map(|table| markdown::table(&table)));
    parts.chain(notes).collect::<Vec<_>>().join("\n\n")
}

/// A test for each check, with its findings.
pub fn junit(summary: &Summary) -> Suite {
    let case = |check: &Check| {
        let ((value, limit), detail) =
            (value_and_limit(check), check.detail.as_ref().map(|detail| format!(": {detail}")));
        let findings = summary.findings.iter().filter(|finding| finding.check == check.name);
        Case {
            name: check.name.to_owned(),
            verdict: check.verdict,
            message: format!("{} is {value}, and its limit is {limit}{}", check.label, detail.unwrap_or_default()),
            text: Vec::from_iter(findings.map(|finding| finding.text.as_str())).join("\n"),
        }
    };
    let name = summary.run.as_ref().map_or_else(|| summary.source.to_string(), ToString::to_string);
    Suite { name, cases: summary.checks.iter().map(case).collect() }
}
