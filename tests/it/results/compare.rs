use super::{labels, store, with_demo};
use crate::sandbox::{Sandbox, shipped};

fn row(table: &str, name: &str) -> String {
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.find(|cells| cells.first() == Some(&name)).unwrap_or_else(|| panic!("no {name} in {table}"))[1..].join(" ")
}

#[test]
fn columns_show_each_change_from_the_first_run() {
    let sandbox = with_demo();
    store(&sandbox, "slow", ["1|u1|COMPLETED|0|10|200"]);
    store(&sandbox, "fast", ["1|u1|FAILED|0|5|190"]);
    let table =
        sandbox.ok("compare slow fast demo-amqp:1 --all").warns("demo-amqp:1: The original's logs cannot").stdout;
    assert_eq!(row(&table, "wait_s.max"), "10 5 (-50%) 45 (+350%)");
    assert_eq!(row(&table, "makespan_s"), "200 190 (-5.0%) 135 (-32%)");
    assert_eq!(row(&table, "nodes.killed"), "- - 1");
    assert_eq!(row(&table, "checks.max_failed"), "pass fail pass");
    assert_eq!(row(table.lines().last().unwrap(), "verdict"), "pass fail pass");

    let json = sandbox.ok("compare slow fast --json").json();
    let mut summary = sandbox.ok("summary -n fast --json").json();
    assert_eq!(Some(json["format"].clone()), summary.as_object_mut().unwrap().remove("format"));
    assert_eq!(json["runs"][1], summary);
}

#[test]
fn schedules_are_compared_by_their_batch_figures_and_overlaid() {
    let sandbox = Sandbox::new();
    let trace = shipped("workloads/small-cluster.swf");
    for scheduler in ["fcfs", "easy"] {
        sandbox.ok(&format!("schedule -n {scheduler} -f '{trace}' --scheduler {scheduler}"));
    }
    let table = sandbox.ok("compare fcfs easy --all -o both.html --graphs figures -t svg").stdout;
    assert!(row(&table, "batch.mean_bounded_slowdown").contains("(-"), "{table}");
    assert!(table.contains("sharing.jain_index"), "{table}");
    let plain = sandbox.ok("compare fcfs easy").prints("Mean wait of").prints("Utilization");
    assert!(!plain.stderr.contains("caution") && !plain.stdout.contains("Verdict"), "{}", plain.stderr);
    assert!(sandbox.read("both.html").contains("batch.utilization"));
    assert_eq!(sandbox.read("both.html").matches("<title>Use of the cluster").count(), 2);
    for file in ["both.html", "figures/compare-over-time-0.svg", "figures/compare-waits-0.svg"] {
        let text = sandbox.read(file);
        assert!(labels(&text).contains(&"fcfs") && labels(&text).contains(&"easy"), "{file}");
    }
    sandbox.ok("report -n easy -o easy.html");
    let report = sandbox.read("easy.html");
    assert!(report.find("id=\"gantt\"").unwrap() < report.find("id=\"stacked-vms\"").unwrap());
}

#[test]
fn pools_are_compared_by_their_elasticity() {
    let sandbox = Sandbox::new();
    sandbox.write("workload.def", "SUBMIT 0 8 100 0\nKILL 50 1\n");
    for workers in [2, 8] {
        sandbox.write("plan.yaml", format!("controller: {{policy: {{type: preserve-n, n: {workers}}}}}\n"));
        sandbox.ok(&format!("simulate -n n{workers} -p plan.yaml -f workload.def"));
    }
    let table = sandbox.ok("compare n2 n8 --all -o both.html").stdout;
    assert_eq!(row(&table, "nodes.peak"), "2 8 (+300%)");
    assert_eq!(row(&table, "elasticity.wasted_work_s"), "50 50");
    assert!(labels(&sandbox.read("both.html")).contains(&"Workers"));
    sandbox.ok("generate-graph -n n2 -t svg").prints("n2-supply-demand-0.svg");
}

#[test]
fn the_main_table_says_how_plans_differ_without_their_secrets_and_warns_of_other_work() {
    let sandbox = Sandbox::new();
    sandbox.write("eight.def", "SUBMIT 0 8 1h 0\n");
    sandbox.write("six.def", "SUBMIT 0 6 1h 0\n");
    sandbox
        .ok("simulate -n a -f eight.def --set 'queue={type: amqp, consumer_timeout: 1d, url: \"amqp://u:hunter2@a\"}'");
    sandbox.ok(
        "simulate -n b -f six.def --set 'queue={type: amqp, consumer_timeout: 1d, url: \"amqp://u:hunter2@b\"}' --set controller.policy.n=2",
    );
    let table = sandbox.ok("compare a b -o page.html").warns("caution: b holds 25% less work than a").stdout;
    assert_eq!(row(&table, "controller.policy.n"), "4 2");
    assert_eq!(row(&table, "queue.url"), "amqp://u:***@a amqp://u:***@b");
    assert_eq!(row(&table, "Makespan"), "2 h 3 h (+50%)");
    let page = sandbox.read("page.html");
    assert!(page.contains("25% less work") && !page.contains("hunter2") && !table.contains("pool.type"));
}

#[test]
fn a_key_that_one_plan_leaves_out_shows_its_default() {
    let sandbox = Sandbox::new();
    sandbox.write("workload.def", "SUBMIT 0 2 10 0\n");
    sandbox.write("a.yaml", "controller: {policy: {type: keda}}");
    sandbox.write("b.yaml", "pool: {boot: 1m, slots: 1}\ncontroller: {policy: {type: keda, cooldown: 1m, target: 2}}\nchecks: {max_wait: 1h}");
    sandbox.write("c.yaml", "{}");
    for run in ["a", "b", "c"] {
        sandbox.ok(&format!("simulate -n {run} -p {run}.yaml -f workload.def"));
    }
    let table = sandbox.ok("compare a b c").stdout;
    assert_eq!(row(&table, "controller.policy.cooldown"), "5m (default) 1m does not apply");
    assert_eq!(row(&table, "controller.policy.target"), "5 (default) 2 does not apply");
    assert_eq!(row(&table, "controller.policy.type"), "keda keda preserve-n (default)");
    assert_eq!(row(&table, "pool.boot"), "0s (default) 1m 0s (default)");
    assert_eq!(row(&table, "checks.max_wait"), "not set 1h not set");
    assert!(!table.contains("pool.slots"), "{table}");
}

#[test]
fn it_takes_two_runs_that_exist() {
    let sandbox = with_demo();
    sandbox.run("compare demo-amqp").exits(2);
    sandbox.run("compare demo-amqp other").exits(1).warns("no run `other`");
    sandbox.run("compare demo-amqp demo-amqp:x").exits(2).warns("RUN:N");
    sandbox.run("compare demo-amqp demo-amqp -o both.png").exits(2).warns(".html");
}
