//! Stored histories, their marks and their pages.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use super::column;
use crate::sandbox::{Sandbox, shipped};

const AFTER_THE_RECORDING: &str = "--zone UTC --until 2026-12-25T17:30";

/// Recorded from a real cluster by the first release. Every later one must open it, so never record it again.
fn with_first_format() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("home/monitor/local.sqlite", fs::read(shipped("tests/fixtures/monitor/format-1.sqlite")).unwrap());
    sandbox
}

#[test]
fn a_history_of_format_1_gives_its_before_and_after() {
    let changes = &with_first_format().ok("monitor changes --json").json()["changes"];
    assert_eq!(column(changes, "text"), json!(["upgraded Slurm"]));
    let measures = changes[0]["measures"].as_array().unwrap();
    let running = measures.iter().find(|measure| measure["series"] == "jobs.running").unwrap();
    assert_eq!(running["before"], json!({"mean": 1.4, "samples": 5}));
    assert_eq!(running["after"], json!({"mean": 10.0 / 142.0, "samples": 142}));
    assert!(measures.iter().any(|measure| measure["series"] == "probe.pending_s.debug"));
}

#[test]
fn static_pages_draw_a_mark_on_every_plot_of_every_length() {
    let sandbox = with_first_format();
    sandbox.ok("monitor mark '<script>x</script>' --zone UTC --at '2026-12-25 16:45'");
    sandbox.ok(&format!("monitor pages www --no-whitespace {AFTER_THE_RECORDING}"));
    for page in ["index", "hour", "day", "week", "month", "year"] {
        let html = sandbox.read(&format!("www/{page}.html"));
        assert_eq!(
            (html.matches("<figure").count(), html.matches("aria-label=\"Change\"").count()),
            (15, 15),
            "{page}"
        );
        assert!(!html.contains("<script>") && !html.contains("aria-label=\"No samples"), "{page}");
        let links = html.split("<a href=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
        assert_eq!(links.filter(|link| sandbox.path("www").join(link).exists()).count(), 6, "{page}");
    }
    assert_eq!(sandbox.read("www/hour.html").matches("aria-label=\"upgraded Slurm\"").count(), 15);
    let changes = sandbox.read("www/changes.html");
    assert!(
        changes.contains("Probe wait in debug") && changes.contains("script&#62;x") && !changes.contains("<script")
    );
}

#[test]
fn another_mark_cuts_a_side_short_until_it_is_removed() {
    let sandbox = with_first_format();
    let samples_before =
        || sandbox.ok("monitor changes --json").json()["changes"][0]["measures"][0]["before"]["samples"].clone();
    sandbox.ok("monitor mark earlier --at 2026-12-25T17:16:12Z").prints("Mark 2");
    assert_eq!(samples_before(), 2);
    sandbox.ok("monitor unmark 2");
    assert_eq!(samples_before(), 5);
    sandbox.run("monitor unmark 2").exits(1).warns("no mark 2");
}

#[test]
fn marks_a_second_apart_share_a_comparison_and_keep_their_labels() {
    let sandbox = with_first_format();
    let alone = sandbox.ok("monitor changes --json").json()["changes"][0]["measures"][0].clone();
    for (text, at) in [("second", "17"), ("third", "17.5"), ("fourth", "18")] {
        sandbox.ok(&format!("monitor mark {text} --at 2026-12-25T17:16:{at}Z"));
    }
    let changes = sandbox.ok("monitor changes --json").json()["changes"].take();
    assert_eq!(column(&changes, "together_with"), json!([[1, 2, 3], [1, 2, 4], [1, 3, 4], [2, 3, 4]]));
    for measures in column(&changes, "measures").as_array().unwrap() {
        assert!(measures[0]["before"] == alone["before"] && measures[0]["after"]["samples"].as_u64() > Some(100));
    }
    sandbox.ok(&format!("monitor pages www --no-whitespace {AFTER_THE_RECORDING}"));
    for text in ["upgraded Slurm", "second", "third", "fourth"] {
        assert_eq!(sandbox.read("www/day.html").matches(&format!("aria-label=\"{text}\"")).count(), 15, "{text}");
    }
    assert!(sandbox.read("www/changes-week.html").contains("The week before each change"));
    sandbox.run("monitor mark typo --at 2062-01-01").exits(2).warns("in the future");
}

#[test]
fn other_files_are_refused_and_left_alone() {
    let sandbox = with_first_format().with_env("PATH", "/nonexistent");
    Connection::open(sandbox.path("home/monitor/local.sqlite"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    sandbox.run("monitor changes").exits(1).warns("format 99").warns("upgrade");
    Connection::open(sandbox.path("other.db")).unwrap().execute_batch("CREATE TABLE theirs (x)").unwrap();
    sandbox.run("monitor --once --record --history other.db").exits(1).warns("not a monitor's history");
    sandbox.write("notes.txt", "not a database");
    sandbox.run("monitor --once --record --history notes.txt").exits(1).warns("notes.txt");
    assert_eq!(sandbox.read("notes.txt"), "not a database");
    sandbox.run("monitor mark x --history missing").exits(1).warns("no history");
}
