use std::process::Command;

use super::{labels, store, with_demo};
use crate::sandbox::{BINARY, Ran, Sandbox, shipped};

const MARKUP: &str = "<script>document.title='x'</script>";

/// The demo, with a plan and a workload that hold a password and markup.
fn report_with_users_text() -> Sandbox {
    let sandbox = with_demo();
    let plan = format!("queue:\n  type: amqp\n  name: {MARKUP}\n  url: amqp://u1:s3cret@127.0.0.1/\n");
    sandbox.write("home/runs/demo-amqp/plan.yaml", plan);
    sandbox.write("home/runs/demo-amqp/replays/1/workload.def", format!("# </pre>{MARKUP}\nSUBMIT 0 6 30 0\n"));
    assert_eq!(sandbox.ok("report").stdout, "demo-amqp-report.html\n");
    sandbox
}

#[test]
fn the_verdict_comes_first_and_the_inputs_last() {
    let page = report_with_users_text().read("demo-amqp-report.html");
    let parts = ["Verdict: pass", "max_lost", "id=\"stacked-vms\"", "id=\"timeline\"", "type: amqp", "SUBMIT 0 6 30 0"];
    let places = parts.map(|part| page.find(part).unwrap_or_else(|| panic!("no {part}")));
    assert!(places.is_sorted(), "{places:?}");
    assert!(page.contains("cannot tell cost") && labels(&page).contains(&"i-0000a004"));
}

#[test]
fn the_page_loads_nothing_and_holds_no_password_or_markup_of_the_users() {
    let page = report_with_users_text().read("demo-amqp-report.html");
    for unwanted in ["s3cret", "<script>", "src=", "url(", "@import"] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
    assert!(page.split("href=\"").skip(1).all(|link| link.starts_with('#')));
    assert!(page.contains("default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-"));
}

#[test]
fn a_stretch_of_the_run_has_its_own_jobs_and_the_whole_verdict() {
    let sandbox = Sandbox::new();
    store(&sandbox, "two", ["101|u1|TIMEOUT|0|1|9", "202|u1|COMPLETED|7200|7260|7300"]);
    let page = sandbox.ok("report --from 2h -o -").prints("Verdict: fail").prints("show only 2h to 2h4m").stdout;
    assert!(page.contains("data-name=\"Job\">202<") && !page.contains("data-name=\"Job\">101<"));
    sandbox.run("report --from 1h --to 1h").exits(2).warns("--from must come before --to");
    sandbox.run("report --from 3h").exits(2).warns("ends at 2h2m");
}

#[test]
fn a_failure_names_its_jobs_and_a_huge_workload_is_abridged() {
    let sandbox = Sandbox::new();
    store(&sandbox, "bad", ["1|u1|COMPLETED|0|1|2", "2|u1|TIMEOUT|0|1|9"]);
    let workload: String = (0..100_000).map(|job| format!("SUBMIT {job} 1 1 {job}\n")).collect();
    sandbox.write("home/runs/bad/replays/1/workload.def", workload);
    sandbox.ok("report -n bad -o out/page.html");
    let page = sandbox.read("out/page.html");
    for wanted in ["Verdict: fail", "job 2 (TIMEOUT", "SUBMIT 0 1 1 0", "99780 lines left out", "SUBMIT 99999 "] {
        assert!(page.contains(wanted), "{wanted}");
    }
    assert!(page.len() < 1_000_000);
}

#[test]
#[ignore = "needs Chromium and Node.js; run scripts/test"]
fn the_pages_work_in_a_browser() {
    let sandbox = Sandbox::new().with_env("EPUMGMT_BINARY", BINARY);
    let mut node = sandbox.prepare(Command::new("node"));
    Ran::from(node.args(["--test", &shipped("tests/pages/pages.test.mjs")]).output().unwrap()).exits(0);
}
