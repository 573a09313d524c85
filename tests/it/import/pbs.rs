//! The logs of OpenPBS and PBS Professional, and who ended a job.

use serde_json::{Value, json};

use super::{exported, sample};
use crate::sandbox::Sandbox;

/// Records of `second kind text` for one job, whose seconds count from its submission.
fn import(records: &[(u32, &str, &str)]) -> (Sandbox, Value) {
    let line = |(second, kind, text): &(u32, &str, &str)| format!("11/14/2023 22:14:{second:02};{kind};7.s;{text}\n");
    let sandbox = Sandbox::new();
    sandbox.write("log", records.iter().map(line).collect::<String>());
    let summary = sandbox.ok("import -n r --torque-accounting log --zone UTC --json").json();
    (sandbox, summary)
}

const RAN: &str = "user=u1 ctime=1700000040 etime=1700000045 start=1700000050 exec_host=n1/0*8";

#[test]
fn pbs_has_exit_statuses_and_records_of_its_own() {
    let sandbox = Sandbox::new();
    let others = "03/03/2025 13:40:00;Y;R5.srv1;requestor=Scheduler@srv1\n03/03/2025 13:41:00;A;R5.srv1;\n";
    sandbox.write("log", sample("accounting/pbs-accounting.log") + others);
    let summary = sandbox.ok("import -n r --torque-accounting log").stdout;
    assert!(summary.contains("PBS accounting") && !summary.contains("unreadable"), "{summary}");
    assert_eq!(exported(&sandbox, "r", "attempts", "job outcome"), ["101 timeout", "102 completed", "103 failed"]);
    assert_eq!(
        exported(&sandbox, "r", "jobs", "width cause"),
        ["2 over its walltime limit, exit status -29", "1 ", "1 over its memory limit, exit status -27"]
    );
}

#[test]
fn one_status_means_different_things_in_pbs_and_in_torque() {
    let outcome = |mark: &str, status: i32| {
        let (sandbox, _) = import(&[(30, "E", &format!("{RAN} {mark} end=1700000070 Exit_status={status}"))]);
        exported(&sandbox, "r", "attempts", "outcome").concat()
            + " "
            + &exported(&sandbox, "r", "jobs", "state").concat()
    };
    assert_eq!([outcome("", -11), outcome("exec_vnode=(n1:ncpus=8)", -11)], ["timeout failed", "killed failed"]);
    assert_eq!([outcome("", -13), outcome("exec_vnode=(n1:ncpus=8)", -13)], ["killed unfinished", "failed failed"]);
}

#[test]
fn a_deletion_is_a_cancellation_only_if_a_person_wanted_it() {
    let judged = |request: &str, used: &str| {
        let end =
            format!("{RAN} Resource_List.walltime=20 end=1700000070 Exit_status=271 resources_used.walltime={used}");
        let (_, summary) = import(&[(10, "S", RAN), (29, "D", request), (30, "E", &end)]);
        json!([summary["jobs"]["failed"], summary["jobs"]["cancelled"], summary["verdict"]])
    };
    assert_eq!(judged("requestor=u1@login", "00:00:19"), json!([1, 1, "pass"]));
    let imposed =
        [("requestor=root@moab", "20"), ("requestor=Scheduler@s", "19"), ("Job deleted, execution node n1 down", "19")];
    for (request, used) in imposed {
        assert_eq!(judged(request, used), json!([1, 0, "fail"]), "{request}");
    }
}

#[test]
fn held_and_suspended_time_are_neither_wait_nor_work() {
    let end = format!("{RAN} account=\"a end=1\" end=1700000070 Exit_status=0");
    let (sandbox, summary) = import(&[(10, "S", RAN), (12, "z", ""), (27, "r", ""), (30, "E", &end)]);
    assert_eq!([&summary["held_s"]["max"], &summary["wait_s"]["max"]], [5.0, 5.0]);
    assert_eq!(sandbox.events("r", "job_suspended")[0]["length"], 15.0);
}

#[test]
fn a_number_that_comes_again_or_from_another_server_is_another_job() {
    let end = |id: &str, created: u32, second: u32, status: u32| {
        let [created, ended] = [created, second].map(|second| 1_700_000_040 + second);
        format!("11/14/2023 22:14:{second};E;{id};ctime={created} start={created} end={ended} Exit_status={status}\n")
    };
    let sandbox = Sandbox::new();
    sandbox.write("log", [end("7.a", 0, 10, 1), end("7.b", 0, 20, 1), end("7.a.example.org", 30, 40, 0)].concat());
    let jobs = &sandbox.ok("import -n r --torque-accounting log --json").json()["jobs"];
    assert_eq!([&jobs["submitted"], &jobs["failed"], &jobs["completed"]], [3, 2, 1]);
}
