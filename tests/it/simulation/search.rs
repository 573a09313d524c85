//! `search`, on the known weaknesses of `tests/fixtures/weaknesses.yaml` and at its edges.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::live::check;
use crate::sandbox::{Sandbox, shipped};

#[derive(Deserialize)]
struct Weakness {
    name: String,
    plan: Value,
    load: String,
    flags: String,
    check: String,
    faults: Vec<String>,
    mend: String,
}

fn sandbox(plan: &Value, load: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("plan.yaml", plan.to_string());
    sandbox.write("load.def", load);
    sandbox
}

fn steps(found: &Value) -> Vec<&str> {
    found["workload"].as_str().unwrap().lines().filter(|line| !line.starts_with('#')).collect()
}

fn early_acknowledgement() -> Value {
    json!({"queue": {"type": "amqp"}, "worker": {"framework": "celery"}, "controller": {"policy": {"n": 3}}})
}

#[test]
fn each_known_weakness_is_found_and_shrunk_and_its_mended_plan_holds() {
    let text = std::fs::read_to_string(shipped("tests/fixtures/weaknesses.yaml")).unwrap();
    for Weakness { name, plan, load, flags, check: failing, faults, mend } in
        serde_yaml::from_str::<Vec<_>>(&text).unwrap()
    {
        let (sandbox, search) = (sandbox(&plan, &load), format!("search -p plan.yaml -f load.def {flags} --json"));
        sandbox.ok("simulate -p plan.yaml -f load.def");
        let found = sandbox.run(&format!("{search} -o found.def --threads 1")).exits(6).json();
        assert_eq!((&found["check"], &found["robust"]), (&json!(failing), &json!(true)), "{name}: {found:#}");
        assert_eq!(sandbox.run(&format!("{search} -o found.def --threads 5")).json(), found, "{name}");
        assert_eq!(sandbox.read("found.def"), found["workload"]);

        let lines = steps(&found);
        let mut kinds =
            Vec::from_iter(lines.iter().filter_map(|line| line.split(' ').next()).filter(|kind| *kind != "SUBMIT"));
        kinds.sort_unstable();
        assert_eq!(
            (kinds, lines.len()),
            (faults.iter().map(String::as_str).collect(), faults.len() + 1),
            "{name}: {lines:?}"
        );
        let replay = found["commands"][0].as_str().unwrap().strip_prefix("epumgmt ").unwrap();
        assert_eq!(check(&sandbox.run(&format!("{replay} --json")).exits(6).json(), &failing)["verdict"], "fail");
        for left_out in 0..lines.len() {
            sandbox.write("less.def", [&lines[..left_out], &lines[left_out + 1..]].concat().join("\n"));
            let summary = sandbox.run("simulate -p plan.yaml -f less.def --json").json();
            assert_ne!(summary["verdict"], "fail", "{name}: {lines:?} without line {left_out}");
        }

        let mended = sandbox.run(&format!("{search} --set {mend}")).json();
        assert_eq!((&mended["found"], &mended["workload"]), (&json!(false), &Value::Null), "{name}: {mended:#}");
    }
}

#[test]
fn a_workload_that_fails_already_is_only_shrunk() {
    let load =
        "SUBMIT 13.37 40 20.4 7\nPAUSE 20 1 3\nKILL 101.234 3 random\nSUBMIT 500 9 1 100\nKILL_CONTROLLER 700 1\n";
    let sandbox = sandbox(&early_acknowledgement(), load);
    let found = sandbox.run("search -p plan.yaml -f load.def --json").exits(6).json();
    assert_eq!((steps(&found), &found["simulations"]), (vec!["SUBMIT 0 1 20 0", "KILL 2 1 busiest"], &json!(1)));
    sandbox
        .run("search -p plan.yaml -f load.def")
        .exits(6)
        .prints("The workload fails as it is")
        .prints("1 job of 20 s comes at second 0; at second 2 a worker is killed; then max_lost fails")
        .prints("set task_acks_late")
        .prints("epumgmt run -p plan.yaml -f found.def --seed 0");
}

#[test]
fn shrinking_keeps_a_load_that_passes_without_the_faults() {
    // The first job alone would break the limit, as it waits for a worker to boot.
    let plan = json!({
        "pool": {"boot": 20},
        "controller": {"policy": {"type": "keda", "min": 0, "max": 1}},
        "checks": {"p50_wait": 10},
    });
    let sandbox = sandbox(&plan, "SUBMIT 0 1 10 0\nSUBMIT 100 2 1 1\n");
    sandbox.ok("simulate -p plan.yaml -f load.def");
    let found = sandbox.run("search -p plan.yaml -f load.def --faults NO_CAPACITY,KILL --json").exits(6).json();
    let jobs = Vec::from_iter(steps(&found).into_iter().filter(|line| line.starts_with("SUBMIT")));
    sandbox.write("jobs.def", jobs.join("\n"));
    sandbox.ok("simulate -p plan.yaml -f jobs.def");
}

#[test]
fn a_search_that_finds_nothing_says_what_it_tried_and_how_near_it_came() {
    let plan = json!({"pool": {"boot": 20}, "controller": {"policy": {"n": 1}}, "checks": {"max_wait": 30}});
    let sandbox = sandbox(&plan, "SUBMIT 100 1 10 0\n");
    let search = "search -p plan.yaml -f load.def --faults kill --max-faults 1 --simulations 50";
    sandbox
        .ok(search)
        .prints("No failure was found in 50 simulations")
        .prints("up to 1 fault among KILL")
        .prints(" of 30 s")
        .prints("evidence, not proof");
    let margin = &sandbox.ok(&format!("{search} --json")).json()["margins"][0];
    assert!(margin["check"] == "max_wait" && (18.0..=21.0).contains(&margin["value"].as_f64().unwrap()), "{margin}");
}

#[test]
fn what_cannot_be_searched_is_refused_at_once() {
    let sandbox = sandbox(&early_acknowledgement(), "SUBMIT 0 1 10 0\n");
    let search = |flags: &str| sandbox.run(&format!("search -p plan.yaml -f load.def {flags}"));
    search("--faults FAULT").exits(2).warns("the faults that can be simulated are KILL,");
    search("-o load.def").exits(2).warns("which is an input");
    search("--confirm").exits(2).warns("a live run needs `command`");
    sandbox.ok("simulate -n taken -p plan.yaml -f load.def");
    search("--confirm -n taken").exits(1).warns("already exists");
    search("--speed 2").exits(2).warns("--confirm");
    search("--set checks.max_cost=5").exits(1).warns("the check max_cost is unknown");
    assert_eq!(sandbox.read("load.def"), "SUBMIT 0 1 10 0\n");
    sandbox.write("load.def", "KILL 3 1\n");
    search("").exits(1).warns("the workload has no jobs");
}

#[test]
fn a_scenario_that_is_found_fails_live_too() {
    let sandbox = sandbox(&json!({"controller": {"policy": {"n": 1}}}), "SUBMIT 0 3 6 0\n");
    let found = sandbox.run("search -p plan.yaml -f load.def --faults KILL_JOB --confirm -n t --json").exits(6).json();
    assert_eq!((&found["live"]["confirmed"], &found["live"]["run"]), (&json!(true), &json!("t")), "{found:#}");
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn a_real_system_that_differs_from_its_plan_refutes_the_scenario() {
    // The simulator takes each job's sleep, and does not run the command.
    let plan = json!({"controller": {"policy": {"n": 1}}, "job": {"command": "true"}, "checks": {"max_wait": 20}});
    let sandbox = sandbox(&plan, "SUBMIT 0 2 60 0\n");
    sandbox
        .run("search -p plan.yaml -f load.def --confirm")
        .exits(6)
        .prints("Not confirmed: the real system passed max_wait");
}

#[test]
fn a_sweep_finds_the_cheapest_pool_that_holds_under_any_two_kills() {
    let sandbox =
        sandbox(&json!({"pool": {"boot": 60}, "checks": {"max_wait": 5}}), "SUBMIT 100 2 10 0\nSUBMIT 400 2 10 2\n");
    let sweep = "sweep -p plan.yaml -f load.def --set controller.policy.n=1..5 --seeds 2";
    let survives = format!("{sweep} --survives --faults KILL --simulations 200");
    assert_eq!(sandbox.ok(&format!("{sweep} --json")).json()["cheapest"], 1);
    let found = sandbox.ok(&format!("{survives} --json")).json();
    let holds = Vec::from_iter(found["settings"].as_array().unwrap().iter().map(|it| it["search"]["holds"].as_bool()));
    assert_eq!((&found["cheapest"], holds), (&json!(3), vec![None, Some(false), Some(false), Some(true), Some(true)]));

    let broken = &found["settings"][2];
    let again = broken["replay"].as_str().unwrap().strip_prefix("epumgmt ").unwrap();
    let again = sandbox.run(&format!("{again} --json")).exits(6).json();
    assert_eq!(steps(&again), steps(&broken["search"]));
    sandbox
        .ok(&survives)
        .prints("n=4 is the cheapest that passes with 2 seeds and survives a search")
        .prints("n=3 fails max_wait under `");
    sandbox.run(&format!("{sweep} --max-faults 3")).exits(2).warns("--survives");
}
