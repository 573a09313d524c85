//! What a CI job uses: JUnit's XML, Markdown, and limits on the change from a saved summary.

use std::path::Path;
use std::process::Command;

use quick_xml::events::Event;
use serde_json::json;

use super::store;
use crate::sandbox::{BINARY, Ran, Sandbox, provided, scenario, shipped};

/// With n workers the last of six jobs waits ceil(6 / n) - 1 hours, and the pool costs n * ceil(6 / n).
fn with_pools(sizes: &[u32]) -> Sandbox {
    let sandbox = scenario("pool: {price_per_hour: 1}\nchecks: {p95_wait: 1h}", "SUBMIT 0 6 1h 0");
    for n in sizes {
        let line = format!("simulate -n n{n} -p plan.yaml -f workload.def --set controller.policy.n={n} --json");
        sandbox.write(&format!("n{n}.json"), sandbox.run(&line).stdout);
    }
    sandbox
}

/// Each element of a well-formed file, by its `name` or else by its tag.
fn outline(xml: &str) -> String {
    let (mut reader, mut names) = (quick_xml::Reader::from_str(xml), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                let text = tag.to_string();
                let name = text.split(" name=\"").nth(1).map_or(text.split(' ').next(), |rest| rest.split('"').next());
                names.extend(name.map(str::to_owned));
            }
            Event::Eof => return names[1..].join(", "),
            _ => {}
        }
    }
}

#[test]
fn junit_has_a_test_for_each_check_and_an_unknown_is_no_pass() {
    let sandbox = with_pools(&[]);
    let sets = "--set controller.policy.n=2 --set pool.price_per_hour=null --set checks.max_cost=1";
    sandbox.run(&format!("simulate -n ci -p plan.yaml -f workload.def {sets} --junit out/ci.xml")).exits(6);
    let xml = sandbox.read("out/ci.xml");
    let counts = "max_lost, max_unfinished, max_failed, max_leaked, max_killed_without_fault";
    assert_eq!(outline(&xml), format!("ci, {counts}, p95_wait, failure, max_cost, error"));
    assert!(xml.contains(r#"tests="7" failures="1" errors="1""#) && xml.contains("controller.policy.n=3"), "{xml}");
    sandbox.ok("summary -n ci --junit again.xml");
    assert_eq!(sandbox.read("again.xml"), xml);
    sandbox.run("summary -n ci --junit -").exits(2).warns("name a file");
}

#[test]
fn markdown_opens_with_the_verdict_and_its_findings() {
    let sandbox = with_pools(&[2, 3]);
    let text =
        sandbox.ok("summary -n n2 --markdown").prints("| **fail** | p95_wait | Wait, p95 | 7200 s | 3600 s |").stdout;
    assert!(
        text.starts_with("## Verdict: fail") && text.find("controller.policy.n=3") < text.find("### Checks"),
        "{text}"
    );
    assert!(!sandbox.ok("summary -n n3 --markdown").stdout.contains("Findings"));
    sandbox.run("summary -n n2 --markdown --json").exits(2);
    sandbox.ok("compare n3 n2 --markdown").prints("| Verdict | pass | **fail** |");
}

#[test]
fn users_text_stays_text() {
    let sandbox = Sandbox::new();
    store(&sandbox, "odd", ["1|<b>*x*&|COMPLETED|0|1|2", "2|[y](z)|COMPLETED|0|1|2"]);
    sandbox.ok("compare odd odd --markdown").prints(r"| \<b\>\*x\*\& |").prints(r"| \[y\](z) |");
    let saved = sandbox.ok("summary -n odd --json").stdout;
    sandbox.write("a\"<&|.json", saved);
    sandbox
        .run("compare odd './a\"<&|.json' --max-change cost=1% --junit odd.xml --markdown")
        .exits(6)
        .prints(r"\<\&\|.json");
    assert_eq!(outline(&sandbox.read("odd.xml")), "compare odd, cost of ./a&quot;&lt;&amp;|.json, error");
}

#[test]
fn a_figure_may_get_better_but_only_so_much_worse() {
    let sandbox = with_pools(&[2, 3, 4]);
    let gate = |line: &str| sandbox.run(&format!("compare {line}"));
    gate("n3.json n3 --max-change p95_wait=0%,cost=0").exits(0).prints("Every change is within its limit.");
    gate("n3.json n2 --max-change p95_wait=10%")
        .exits(6)
        .prints("p95_wait of n2 went from 1 h to 2 h, and its limit is 1.1 h");
    gate("n2.json n3 --max-change p95_wait=10%").exits(0);
    gate("n3.json n2.json --max-change p95_wait=1h --max-change max_makespan=50% -o page.html").exits(0);
    assert!(sandbox.read("page.html").contains("<header class=\"pass\">"));
    gate("n3.json n2 --max-change p95_wait_s=59m").exits(6);
    gate("n3 n4 --max-change cost=34%").exits(0);
    let found = gate("n3.json n3 n4 --max-change cost=1.5 --json --junit gate.xml").exits(6).json();
    let change = json!({"run": "n4", "name": "cost", "baseline": 6.0, "value": 8.0, "limit": 7.5, "verdict": "fail"});
    assert_eq!((&found["verdict"], &found["changes"][1]), (&json!("fail"), &change));
    assert_eq!(outline(&sandbox.read("gate.xml")), "compare n3.json, cost of n3, cost of n4, failure");
}

#[test]
fn missing_evidence_does_not_pass_the_gate() {
    let sandbox = with_pools(&[3]);
    sandbox.run("simulate -n cut -f workload.def --set controller.policy.n=3 --set deadline=30m").exits(6);
    sandbox
        .run("compare n3.json cut --max-change p95_wait=10%")
        .exits(6)
        .prints("6 jobs did not complete")
        .prints("cut may only seem faster");
    sandbox.run("compare n3.json cut --max-change cost=10%").exits(6).prints("cut has no such figure");
}

#[test]
fn a_summary_of_the_first_release_is_a_baseline() {
    let (sandbox, saved) = (crate::stored::with_stored_runs(), shipped("tests/fixtures/stored/format-1/live.json"));
    sandbox.ok(&format!("compare '{saved}' live --max-change p95_wait=0%,makespan=0%,node_seconds=0% --all"));
}

#[test]
fn bad_limits_and_baselines_are_refused_with_their_cause() {
    let sandbox = with_pools(&[3]);
    for (limit, cause) in [
        ("p95_wait", "FIGURE=AMOUNT"),
        ("p95wait=1%", "did you mean `p95_wait`"),
        ("cost=-1%", "below 0"),
        ("cost=5s", "a number"),
    ] {
        sandbox.run(&format!("compare n3.json n3 --max-change {limit}")).exits(2).warns(cause);
    }
    for (text, cause) in
        [("", "not JSON"), ("[1]", "no `format`"), (r#"{"format": 1}"#, "no `source`"), (r#"{"format": 9}"#, "upgrade")]
    {
        sandbox.write("bad.json", text);
        sandbox.run("compare bad.json n3").exits(1).warns("bad.json").warns(cause);
    }
    sandbox.run("compare none.json n3").exits(1).warns("none.json");
    sandbox.run("compare n3.json n3 --junit x.xml").exits(2).warns("--max-change");
    sandbox.run("compare n3.json n3.json --graphs figures").exits(2).warns("needs a stored run");
}

#[test]
fn a_sweep_can_require_that_some_setting_passes() {
    let sandbox = with_pools(&[]);
    let sweep = |sizes: &str| {
        sandbox.run(&format!(
            "sweep -p plan.yaml -f workload.def --set controller.policy.n={sizes} --require-pass --junit s.xml"
        ))
    };
    sweep("2,3").exits(0);
    assert_eq!(outline(&sandbox.read("s.xml")), "sweep, a setting passes");
    sweep("1,2").exits(6).prints("No setting passes. The nearest is n=2");
    assert_eq!(outline(&sandbox.read("s.xml")), "sweep, a setting passes, failure");
}

#[test]
fn a_comparison_opens_with_which_run_is_cheaper_and_which_faster() {
    let sandbox = with_pools(&[2, 3, 7]);
    let opening = |runs: &str| sandbox.ok(&format!("compare {runs}")).stdout.lines().next().unwrap().to_owned();
    assert_eq!(
        opening("n3 n7"),
        "n3 is 14.3% cheaper (cost 6.00 against 7.00), and n7 is faster (p95 wait 0 h against 1 h)."
    );
    assert_eq!(
        opening("n3 n3"),
        "Both are as cheap (cost 6.00 against 6.00), and both are as fast (p95 wait 1 h against 1 h)."
    );
    assert!(opening("n2 n3 n7").ends_with("n7 is the fastest (p95 wait 0 h against 1 h for n3). n2 fails p95_wait."));
    let page = sandbox.ok("compare n2 n7 -o -").prints("n2 is 14.3% cheaper").prints("Turnaround, p95").stdout;
    assert!(page.contains("Check p95_wait (Wait, p95)") && page.contains(r#"class="verdict fail">fail<"#), "{page}");
}

#[test]
fn the_manuals_recipe_passes_an_unchanged_plan_and_stops_a_slower_one() {
    let page = std::fs::read_to_string(shipped("docs/guides/findings.md")).unwrap();
    let blocks = Vec::from_iter(page.split("```").filter_map(|block| block.strip_prefix("sh\n")));
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), provided("PATH"));
    let sandbox =
        with_pools(&[]).with_env("PATH", path).with_env("GITHUB_STEP_SUMMARY", "page.md").with_env("TMPDIR", ".");
    let shell = |script: &str| Ran::from(sandbox.prepare(Command::new("sh")).args(["-ec", script]).output().unwrap());
    sandbox.write("plan.yaml", "controller: {policy: {n: 6}}");
    shell(blocks[0]).exits(0);
    shell(blocks[1]).exits(0);
    sandbox.write("plan.yaml", "controller: {policy: {n: 3}}");
    shell(blocks[1]).exits(1);
    assert!(sandbox.read("page.md").contains("The gate does not pass: p95_wait of ci went from 0 h to 1 h"));
    assert!(
        sandbox.read("reports/changes.xml").contains("<failure")
            && !sandbox.read("reports/checks.xml").contains("<failure")
    );
}
