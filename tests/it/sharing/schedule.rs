use serde_json::{Value, json};

use crate::sandbox::{Sandbox, shipped};

/// Stores the run `run`, and returns its summary.
fn schedule(sandbox: &Sandbox, scheduler: &str, cluster: &str, jobs: &str) -> Value {
    sandbox.write("cluster.yaml", cluster);
    sandbox.write("jobs.csv", format!("user,submit,nodes,walltime,cpu,memory\n{jobs}"));
    sandbox.ok(&format!("schedule -n run -f jobs.csv --cluster cluster.yaml --scheduler {scheduler} --json")).json()
}

/// When each job first started under `drf`, in the order of the trace.
fn starts(cluster: &str, jobs: &str) -> Vec<f64> {
    let sandbox = Sandbox::new();
    schedule(&sandbox, "drf", cluster, jobs);
    sandbox.ok("export -n run --table attempts").csv().iter().map(|row| row["start_s"].parse().unwrap()).collect()
}

/// How many jobs of each user start at once, when each submits `each` like jobs.
fn first_wave(cluster: &str, users: &[(&str, &str)], each: usize) -> Vec<usize> {
    let jobs: String = users.iter().map(|(user, task)| format!("{user},0,1,100,{task}\n").repeat(each)).collect();
    starts(cluster, &jobs).chunks(each).map(|own| own.iter().filter(|&&start| start == 0.0).count()).collect()
}

#[test]
fn drf_gives_the_allocation_of_its_paper() {
    assert_eq!(first_wave("nodes: [{resources: 'cpus:9;mem:18'}]", &[("A", "1,4"), ("B", "3,1")], 6), [3, 2]);
}

#[test]
fn drf_follows_weights_groups_and_reservations() {
    let users = [("a", "1,1"), ("b", "1,1"), ("c", "1,1")];
    let twelve = |rest: &str| first_wave(&format!("nodes: [{{count: 3, cpu: 4, memory: 4}}]\n{rest}"), &users, 12);
    assert_eq!(twelve("users: {a: {weight: 1}, b: {weight: 2}, c: {weight: 3}}"), [2, 4, 6]);
    assert_eq!(twelve("users: {a: {}, b: {group: lab}, c: {group: lab}}"), [6, 3, 3]);
    assert_eq!(twelve("users: {a: {}, b: {group: lab}, c: {group: lab}}\ngroups: {lab: {weight: 5}}"), [2, 5, 5]);
    assert_eq!(first_wave("nodes: [{resources: 'cpus:2;cpus(c):6;mem:99'}]", &users, 12), [1, 1, 6]);
}

#[test]
fn nodes_are_held_for_a_job_within_its_users_fair_part() {
    // The flood's jobs end one at a time, at 5, 10, 15 and 20 s.
    let first: String = [5, 10, 15, 20].map(|end| format!("flood,0,1,{end},1,1\n")).concat();
    let start = |tasks: u32, rest: &str| {
        let jobs = format!("wide,1,{tasks},10,1,1\n{first}{}", "flood,0,1,20,1,1\n".repeat(8));
        starts(&format!("nodes: [{{count: 4, cpu: 1, memory: 1}}]\n{rest}"), &jobs)[0]
    };
    assert_eq!([start(2, ""), start(2, "hold: never")], [10.0, 50.0]);
    assert_eq!([start(3, ""), start(3, "hold: always")], [55.0, 15.0]);
    assert_eq!(start(3, "users: {wide: {weight: 3}, flood: , absent: {weight: 9}}"), 15.0);
    assert_eq!(start(3, "users: {wide: {group: lab}, flood: {weight: 2}}\ngroups: {lab: {weight: 6}}"), 15.0);
}

#[test]
fn a_user_who_holds_nodes_keeps_the_turn() {
    let jobs = "a,0,1,10,1,1\nwide,1,2,10,1,1\nnew,2,1,100,1,1\n";
    let cluster = "nodes: [{count: 2, cpu: 1, memory: 1}]\nhold: always";
    assert_eq!(starts(cluster, jobs), [0.0, 10.0, 20.0]);
    assert_eq!(schedule(&Sandbox::new(), "drf --hold never", cluster, jobs)["wait_s"]["max"], 101.0);
}

#[test]
fn nodes_that_a_waiting_job_cannot_use_are_not_held() {
    let jobs = "a,0,1,50,4,4\nb,1,1,10,4,4\na,2,1,10,1,1\n";
    assert_eq!(starts("nodes: [{cpu: 4, memory: 4}, {cpu: 1, memory: 1}]\nhold: always", jobs), [0.0, 50.0, 2.0]);
}

#[test]
fn an_eviction_is_an_attempt_and_its_work_is_lost() {
    let sandbox = Sandbox::new();
    let cluster = "nodes: [{count: 2, cpu: 100, memory: 1000}]\nusers: {a: {cpu: 100, memory: 1000}, b: {}}";
    let sharing = &schedule(&sandbox, "pools", cluster, "b,0,2,100,100,500\na,30,1,20,50,1000\n")["sharing"];
    let attempts = sandbox.ok("export -n run --table attempts").csv();
    let ends = attempts.iter().map(|row| (row["outcome"].as_str(), row["end_s"].parse().unwrap()));
    assert_eq!(Vec::from_iter(ends), [("evicted", 30.0), ("completed", 150.0), ("completed", 50.0)]);
    let figures =
        |user: &str| json!(["guaranteed_share", "evictions", "work_lost_s"].map(|key| &sharing["users"][user][key]));
    assert_eq!((figures("a"), figures("b")), (json!([0.5, 0, 0.0]), json!([null, 1, 60.0])));
    assert_eq!([&sharing["users"]["b"]["wait_s"]["mean"], &sharing["users"]["b"]["mean_queued_s"]], [0.0, 20.0]);
    // a holds half the memory for all of its 20 s, and b all the CPU for 130 of its 150 s.
    let (a, b): (f64, f64) = (0.5, 130.0 / 150.0);
    let jain = (a + b).powi(2) / (2.0 * (a * a + b * b));
    for (figure, expected) in
        [(&sharing["users"]["a"]["share"], a), (&sharing["users"]["b"]["share"], b), (&sharing["jain_index"], jain)]
    {
        assert!((figure.as_f64().unwrap() - expected).abs() < 1e-9, "{figure} is not {expected}");
    }
}

#[test]
fn a_task_without_a_request_takes_a_node_or_the_stated_default() {
    let (nodes, jobs) = ("nodes: [{cpu: 4, memory: 8}]", "a,0,1,10,,\na,0,1,10,,\n");
    assert_eq!(starts(nodes, jobs), [0.0, 10.0]);
    assert_eq!(starts(&format!("{nodes}\ntask: {{cpu: 2, memory: 1}}"), jobs), [0.0, 0.0]);
}

#[test]
fn swf_users_share_whole_nodes_without_a_cluster_file() {
    let sandbox = Sandbox::new();
    let job = |id, submit, user| format!("{id} {submit} -1 100 1 -1 -1 1 100 -1 1 {user} -1 -1 -1 -1 -1 -1\n");
    let flood: String = (1..=6).map(|id| job(id, 0, 7)).collect();
    sandbox.write("jobs.swf", format!("; MaxProcs: 2\n{flood}{}", job(7, 10, 8)));
    for (scheduler, wait) in [("fcfs", 290.0), ("drf", 90.0), ("pools", 0.0)] {
        let summary = sandbox.ok(&format!("schedule -f jobs.swf --scheduler {scheduler} --json")).json();
        assert_eq!(summary["sharing"]["users"]["8"]["wait_s"]["max"], wait, "{scheduler}");
    }
}

#[test]
fn sacct_users_carry_over() {
    let sandbox = Sandbox::new();
    let job = |id, user| {
        format!(
            "{id}|{user}|2024-01-01T00:00:00|2024-01-01T00:00:00|2024-01-01T00:01:00|00:01:00|00:10:00|1|COMPLETED\n"
        )
    };
    let header = "JobID|User|Submit|Start|End|Elapsed|Timelimit|NNodes|State\n";
    sandbox.write("sacct.txt", [header, &job(1, "u1"), &job(2, "u1"), &job(3, "u2")].concat());
    let summary = sandbox.ok("schedule -f sacct.txt --nodes 2 --scheduler drf --json").json();
    assert_eq!(
        ["u1", "u2"].map(|user| summary["sharing"]["users"][user]["wait_s"]["max"].as_f64()),
        [Some(60.0), Some(0.0)]
    );
}

#[test]
fn sacct_jobs_share_the_nodes_of_a_cluster_file_and_a_log_has_each_users_waits() {
    let sandbox = Sandbox::new();
    let job = |id| format!("{id}|u{id}|2024-01-01T00:00:00|2024-01-01T00:0{id}:00|00:01:00|2|8|COMPLETED\n");
    let header = "JobID|User|Submit|Start|Elapsed|NNodes|NCPUS|State\n";
    sandbox.write("sacct.txt", [header, &job(1), &job(2), &job(3)].concat());
    sandbox.write("cluster.yaml", "nodes: [{count: 2, cpu: 8, memory: 64}]");
    let summary = sandbox.ok("schedule -f sacct.txt --cluster cluster.yaml --scheduler drf --json").json();
    assert_eq!([&summary["wait_s"]["p50"], &summary["wait_s"]["max"]], [0.0, 60.0]);
    sandbox.ok("import -n real --sacct sacct.txt");
    let user = &sandbox.ok("summary -n real --json").json()["sharing"]["users"]["u2"];
    assert_eq!((&user["wait_s"]["mean"], &user["share"]), (&json!(120.0), &Value::Null));
}

#[test]
fn the_flood_reads_as_its_page_says() {
    let sandbox = Sandbox::new();
    let files = format!("-f {} --cluster {}", shipped("workloads/flood.csv"), shipped("plans/clusters/flood.yaml"));
    let page = std::fs::read_to_string(shipped("docs/guides/flood.md")).unwrap();
    for (run, scheduler) in [("easy", "easy"), ("drf", "drf"), ("pools", "pools"), ("score", "pools --strategy score")]
    {
        let summary = sandbox.ok(&format!("schedule -n {run} {files} --scheduler {scheduler} --json")).json();
        let (sharing, figure) = (&summary["sharing"], |value: &Value| value.as_f64().unwrap());
        let waits = ["genomics", "physics", "chemistry", "teaching"]
            .map(|user| format!("{:.0}", figure(&sharing["users"][user]["wait_s"]["mean"]) / 60.0));
        let (jain, lost) = (figure(&sharing["jain_index"]), figure(&sharing["work_lost_s"]) / 3600.0);
        let (evictions, hours) = (&sharing["evictions"], figure(&summary["makespan_s"]) / 3600.0);
        let row = format!("| `{run}` | {} | {jain:.2} | {evictions} | {lost:.1} | {hours:.1} |", waits.join(" | "));
        assert!(page.contains(&row), "docs/guides/flood.md lacks {row}");
    }
    sandbox.ok("summary -n pools").prints("Jain's index").prints("no guarantee");
    sandbox.ok("compare easy drf pools").prints("physics").prints("Jain's index").prints("Evictions");
    sandbox.ok("compare easy drf pools --all").prints("jain_index").prints("physics");
    sandbox.ok("generate-graph -n pools -r share -t svg -o share.svg");
    sandbox.ok("report -n pools -o report.html");
    for text in ["Share of cpu", "Share of memory", "genomics", "Eviction"] {
        assert!(sandbox.read("share.svg").contains(text) && sandbox.read("report.html").contains(text), "{text}");
    }
}

#[test]
fn the_values_of_flags_have_help_and_aliases_and_take_any_case() {
    let sandbox = Sandbox::new();
    sandbox.write("one.csv", "submit,nodes,runtime\n0,1,10\n");
    let schedule = |flags: &str| sandbox.run(&format!("schedule -f one.csv --nodes 1 {flags}"));
    schedule("--help").exits(0).prints("- per-instant: All ends, then all arrivals, then one pass");
    schedule("--scheduler EASY --order Smallest --simultaneous per-instant")
        .exits(0)
        .prints("easy scheduler, 1 node, smallest-area order, one pass per instant");
    schedule("--scheduler Pools --strategy FIFO").exits(0).prints("pools (fifo) on 1 node");
    schedule("--scheduler pool")
        .exits(2)
        .warns("[possible values: fcfs, easy, conservative, reservation, speculative, greedy, drf, pools, slurm]");
}
