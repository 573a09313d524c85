use serde_json::json;

use super::assert_near;
use crate::sandbox::{Sandbox, shipped};

#[test]
fn a_distribution_gives_the_toptimal_sequence() {
    let sandbox = Sandbox::new();
    let advice = sandbox.ok("request-sequence --distribution truncnormal:1h:8h:4h:2h --json").json();
    assert_eq!((&advice["format"], &advice["requests_s"]), (&json!(1), &json!([22053, 28800])));
    assert_near(&advice["expected_cost_s"], 7.190457 * 3600.0, 0.01, "cost");
    let advice = sandbox.ok("request-sequence --distribution truncnormal:0:20h:8h:2h --steps 200 --json").json();
    assert_eq!(advice["requests_s"], json!([38880, 48240, 55440, 61560, 67320, 72000]));
    sandbox.ok("request-sequence --distribution truncnormal:1h:8h:4h:2h").prints("--time=6:08:00").prints("save 10.1%");
    sandbox.ok("request-sequence --distribution exponential:1h").prints("no upper bound");
}

#[test]
fn a_history_gives_limits_and_what_they_save() {
    let sandbox = Sandbox::new();
    let runs = ["00:10:00", "00:09:00", "00:08:00", "10:00:00"];
    sandbox.write("times.txt", "600\n540\n480\n36000\n");
    sandbox.write("elapsed.txt", format!("   Elapsed \n---------- \n  {}\n", runs.join(" \n  ")));
    let rows: Vec<_> = runs.iter().zip(1..).map(|(run, id)| format!("{id}|bio|COMPLETED|{run}|12:00:00\n")).collect();
    sandbox.write(
        "sacct.txt",
        format!("JobID|User|State|Elapsed|Timelimit\n{}9|hep|COMPLETED|05:00:00|06:00:00\n", rows.concat()),
    );
    for history in ["times.txt", "elapsed.txt", "sacct.txt --user bio"] {
        let advice = sandbox.ok(&format!("request-sequence --json --history {history}")).json();
        assert_eq!(advice["requests_s"], json!([600, 36000]), "{history}");
        assert_eq!(advice["expected_cost_s"], 9600.0, "{history}");
        assert_eq!(advice["mean_requested_s"].as_f64(), history.starts_with("sacct").then_some(43_200.0));
    }
    sandbox.ok("request-sequence --history sacct.txt --user bio").prints("save 73.3%").prints("save 77.8%");
    sandbox.run("request-sequence --history sacct.txt --user boi").exits(1).warns("no jobs of user `boi`");
    let swf = format!("request-sequence --json --user 1 --history '{}'", shipped("workloads/small-cluster.swf"));
    assert_eq!(sandbox.ok(&swf).json()["mean_requested_s"], 3600.0);
}

#[test]
fn bad_usage_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.run("request-sequence").exits(2).warns("--distribution");
    sandbox.run("request-sequence --distribution truncnormal:8h:1h:4h:2h").exits(2).warns("HIGH must be greater");
    sandbox.run("request-sequence --distribution 1h --steps 0").exits(2).warns("--steps");
    sandbox.write("empty.txt", "");
    sandbox.run("request-sequence --history empty.txt").exits(1).warns("empty.txt has no jobs");
}

#[test]
fn a_history_that_is_cut_short_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", "submit,state,walltime\n0,COMPLETED,60\n5,COMPLETED,700\n9,COMPLETED");
    sandbox.ok("request-sequence --history jobs.csv").prints("jobs.csv may lack jobs: line 4 is cut short");
}
