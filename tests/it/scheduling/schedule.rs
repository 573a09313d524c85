use std::io::Write;

use serde_json::json;

use super::{assert_near, attempts};
use crate::sandbox::{Sandbox, shipped};

const HEADER: &str = "id,submit,nodes,walltime,requests\n";
const SCHEDULERS: [&str; 6] = ["fcfs", "easy", "conservative", "reservation", "speculative", "greedy"];

fn with_trace(rows: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("{HEADER}{rows}"));
    sandbox
}

#[test]
fn the_classic_schedulers_differ_in_who_may_overtake() {
    // Job 2 is blocked. Starting job 4 early delays job 3 but not job 2; starting job 5 early delays nobody.
    let sandbox = with_trace("1,0,3,100,100\n2,1,3,100,100\n3,2,4,100,100\n4,3,1,250,250\n5,4,1,50,50\n");
    let expected =
        [("fcfs", [0, 100, 200, 300, 300]), ("easy", [0, 100, 253, 3, 200]), ("conservative", [0, 100, 200, 300, 4])];
    for (index, (flags, starts)) in expected.into_iter().enumerate() {
        sandbox.ok(&format!("schedule -n r{index} -f t.csv --nodes 4 --scheduler {flags}"));
        let found: Vec<i32> = attempts(&sandbox, &format!("r{index}")).values().map(|runs| runs[0][0] as i32).collect();
        assert_eq!(found, starts, "{flags}");
    }
}

#[test]
fn the_order_decides_who_goes_next() {
    let sandbox = with_trace("1,0,4,10,10\n2,1,3,50,50\n3,2,4,40,40\n4,3,3,45,45\n5,4,4,60,60\n");
    for (order, next) in [("arrival", "2"), ("shortest", "3"), ("smallest-area", "4"), ("largest-area", "5")] {
        sandbox.ok(&format!("schedule -n {order} -f t.csv --nodes 4 --scheduler easy --order {order}"));
        assert_eq!(attempts(&sandbox, order)[next][0][0], 10.0, "{order}");
    }
}

#[test]
fn the_figures_count_killed_work_as_waste() {
    let sandbox = with_trace("1,100,2,30,20;40\n2,100,2,5,10\n");
    let summary = sandbox.ok("schedule -f t.csv --nodes 2 --scheduler fcfs --json").json();
    // Job 1 is killed at 120, job 2 runs to 125, and job 1 again to 155.
    assert_eq!((&summary["source"], &summary["makespan_s"]), (&json!("scheduled"), &json!(55.0)));
    let figures = [
        ("utilization", 35.0 / 55.0),
        ("occupancy", 1.0),
        ("utilization_from_zero", 35.0 / 155.0),
        ("mean_bounded_slowdown", (55.0 / 30.0 + 2.5) / 2.0),
        ("mean_stretch", (55.0 / 30.0 + 5.0) / 2.0),
        ("mean_job_utilization", 0.5),
        ("mean_attempt_wait_s", 25.0 / 3.0),
        ("failures", 1.0),
    ];
    for (name, figure) in figures {
        assert_near(&summary["batch"][name], figure, 1e-9, name);
    }
    assert!(!sandbox.path("home/runs").exists(), "only -n stores a run");
}

#[test]
fn a_job_that_can_never_run_or_finish_gets_a_message() {
    let sandbox = with_trace("1,0,9,10,10\n2,0,1,10,1\n3,0,1,10,10\n");
    for scheduler in SCHEDULERS {
        let line = format!("schedule -f t.csv --nodes 4 --scheduler {scheduler} --json");
        let ran = sandbox.ok(&format!("{line} --resubmit-factor 1.5"));
        let summary =
            ran.prints("job 1: it is 9 nodes wide, and the whole machine has 4").prints("can never grow").json();
        assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["failed"]], [1, 2], "{scheduler}");
        sandbox.ok(&line).prints("job 2 failed at the time limit: no longer request is listed");
    }
    sandbox.run("schedule -f t.csv --nodes 4 --scheduler easy --resubmit-factor 1").exits(2).warns("could never grow");
    let creeping = with_trace("1,0,1,3000000000,1000000\n");
    creeping
        .ok("schedule -f t.csv --nodes 1 --scheduler easy --resubmit-factor 1.00001")
        .prints("at most 10000 attempts");
}

#[test]
fn a_job_that_is_too_wide_fails_under_every_scheduler() {
    let sandbox = with_trace("a,0,9,10,10\n");
    for scheduler in SCHEDULERS.into_iter().chain(["drf", "pools"]) {
        let summary = sandbox.ok(&format!("schedule -f t.csv --nodes 4 --scheduler {scheduler} --json")).json();
        assert_eq!([&summary["jobs"]["submitted"], &summary["jobs"]["failed"]], [1, 1], "{scheduler}");
        assert_eq!((&summary["verdict"], &summary["batch"]["dropped_work"]), (&json!("fail"), &json!(1.0)));
    }
    sandbox.ok("schedule -n none -f t.csv --nodes 4 --scheduler easy");
    sandbox.ok("report -n none -o none.html");
}

#[test]
fn work_that_is_too_wide_fails_loudly_or_is_narrowed() {
    let (sandbox, line) = (with_trace("1,0,8,30,30\n2,0,4,20,20\n"), "schedule -f t.csv --cpus 4 --scheduler easy");
    let ran = sandbox.ok(&format!("{line} -n small")).prints("it is 8 CPUs wide").prints("100% of 4 CPUs");
    assert!(ran.stderr.starts_with("warning: 75% of the work is in jobs wider"), "{}", ran.stderr);
    assert!(ran.stdout.lines().next().unwrap().ends_with("without 75% of the work"));
    assert_eq!(sandbox.ok("summary -n small --json").json()["batch"]["dropped_work"], 0.75);
    for scheduler in ["easy", "drf"] {
        let summary = sandbox.ok(&format!("{} --narrow --json", line.replace("easy", scheduler))).json();
        assert_eq!([&summary["makespan_s"], &summary["batch"]["dropped_work"]], [80.0, 0.0]);
    }
}

#[test]
fn a_flag_gets_a_notice_exactly_where_it_has_no_effect() {
    let sandbox = with_trace("1,0,1,10,10\n");
    let batch = "fcfs easy conservative reservation speculative greedy";
    let flags = [
        ("--order shortest", batch),
        ("--requests exact", batch),
        ("--resubmit-factor 2", batch),
        ("--simultaneous per-instant", "fcfs easy conservative"),
        ("--batch-size 5", "reservation speculative"),
        ("--distribution 1m", "speculative"),
        ("--margin 1m", ""),
        ("--seed 1", ""),
        ("--zone UTC", ""),
        ("--strategy FIFO", "pools"),
        ("--hold never", "drf"),
    ];
    let line = format!("schedule -f t.csv --nodes 1 --json {}", flags.map(|(flag, _)| flag).join(" "));
    for scheduler in SCHEDULERS.into_iter().chain(["drf", "pools"]) {
        let notices = sandbox.ok(&format!("{line} --scheduler {scheduler}")).stderr;
        for (flag, users) in flags {
            let is_ignored = notices.contains(&format!("{} is ignored", flag.split(' ').next().unwrap()));
            assert_eq!(is_ignored, !users.contains(scheduler), "{flag} with {scheduler}");
        }
    }
    for flags in ["--requests masi --margin 1m --seed 1", "--requests hpc --distribution 1m"] {
        assert_eq!(sandbox.ok(&format!("schedule -f t.csv --nodes 1 --scheduler easy {flags}")).stderr, "");
    }
}

#[test]
fn a_schedule_too_long_for_the_clock_is_refused() {
    let sandbox = with_trace(&(0..4000).map(|id| format!("{id},0,1,3e9,3e9\n")).collect::<String>());
    for scheduler in SCHEDULERS {
        sandbox.run(&format!("schedule -f t.csv --nodes 1 --scheduler {scheduler}")).exits(1).warns("time unit");
    }
}

#[test]
fn strategies_replace_the_requests() {
    let sandbox = with_trace("1,0,1,23000,5\n");
    let granted = |run: &str, flags: &str| {
        let line = format!("schedule -n {run} -f t.csv --nodes 1 --scheduler easy {flags}");
        sandbox.ok(&format!("{line} --distribution truncnormal:1h:8h:4h:2h"));
        sandbox.events(run, "job_started").iter().map(|start| start["request"].as_f64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(granted("exact", "--requests exact"), [23_000.0]);
    assert_eq!(granted("hpc", "--requests HPC"), [28_800.0]);
    assert_eq!(granted("toptimal", "--requests toptimal"), [22_053.0, 28_800.0]);
    assert_eq!(granted("listed", "--requests 1h,2h --resubmit-factor 2"), [3600.0, 7200.0, 14_400.0, 28_800.0]);
    let margins =
        [1, 2].map(|seed| granted(&format!("masi{seed}"), &format!("--requests masi --seed {seed}"))[0] - 23_000.0);
    assert!(margins[0] != margins[1] && margins.iter().all(|margin| (3600.0..7200.0).contains(margin)), "{margins:?}");
}

#[test]
fn without_a_distribution_strategies_learn_from_each_users_runs() {
    let sandbox = Sandbox::new();
    let rows = (0..40).map(|id| if id % 2 == 0 { format!("{id},0,1,60,a\n") } else { format!("{id},0,1,900,b\n") });
    sandbox.write("t.csv", format!("id,submit,nodes,walltime,user\n{}", rows.collect::<String>()));
    for strategy in ["hpc", "toptimal"] {
        let ran = sandbox.ok(&format!("schedule -f t.csv --nodes 4 --scheduler easy --requests {strategy} --json"));
        assert_eq!(ran.prints("with hindsight").json()["batch"]["mean_job_utilization"], 1.0);
    }
    sandbox.ok("schedule -f t.csv --nodes 4 --scheduler speculative").prints("none can speculate");
}

#[test]
fn a_trace_reads_the_same_gzipped_or_in_utf16_and_a_cut_archive_is_refused() {
    let sandbox = Sandbox::new();
    let text = std::fs::read_to_string(shipped("workloads/small-cluster.swf")).unwrap();
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(text.as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    sandbox.write("plain", &text);
    sandbox.write("packed", &packed);
    sandbox.write("wide", format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.write("cut.gz", &packed[..packed.len() / 2]);
    let batch = |file: &str| sandbox.ok(&format!("schedule -f {file} --scheduler easy --json")).json()["batch"].clone();
    assert_eq!(batch("plain")["nodes"], 32);
    assert_eq!([batch("packed"), batch("wide")], [batch("plain"), batch("plain")]);
    sandbox.run("schedule -f cut.gz --scheduler easy").exits(1).warns("cannot read cut.gz");
    sandbox.run("schedule -f missing.swf --scheduler easy").exits(1).warns("cannot read missing.swf");
}

#[test]
fn recorded_sacct_output_replays_under_its_own_ids() {
    let sandbox = Sandbox::new();
    let line = format!("schedule -f '{}' --scheduler easy", shipped("tests/fixtures/slurm-22.05/sacct-duplicates.txt"));
    sandbox.run(&line).exits(2).warns("give --nodes");
    sandbox.ok(&format!("{line} --nodes 3 -n site")).prints("cut 1 run time");
    let jobs = attempts(&sandbox, "site");
    let lengths = ["1", "6_2", "10", "15"].map(|job| jobs[job][0][1] - jobs[job][0][0]);
    assert_eq!(lengths, [8.0, 4.0, 60.0, 29.0 + 3.0]);
}

#[test]
fn a_stored_schedule_is_an_ordinary_run() {
    let sandbox = Sandbox::new();
    let line = format!("schedule -f '{}' --json --scheduler", shipped("workloads/small-cluster.swf"));
    let [fcfs, easy] = ["fcfs", "easy"].map(|name| sandbox.ok(&format!("{line} {name} -n {name}")).json());
    assert!(easy["wait_s"]["mean"].as_f64() < fcfs["wait_s"]["mean"].as_f64());
    assert_eq!(sandbox.ok("summary -n easy --json").json(), easy);
    let mut unstored = sandbox.ok(&format!("{line} easy")).json();
    unstored["run"] = json!("easy");
    assert_eq!(unstored, easy);
    sandbox.run(&format!("{line} easy -n easy")).exits(1).warns("already exists");

    sandbox.ok("summary -n easy").prints("Mean bounded slowdown");
    sandbox.ok("compare fcfs easy").prints("slowdown");
    sandbox.ok("report -n easy -o report.html");
    for (graph, title) in [("gantt", "Attempts on the cluster"), ("utilization", "Use of the cluster")] {
        sandbox.ok(&format!("generate-graph -n easy -r {graph} -t svg -o {graph}.svg"));
        assert!(sandbox.read(&format!("{graph}.svg")).contains(title) && sandbox.read("report.html").contains(title));
    }
}
