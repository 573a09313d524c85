//! The top of the monitor's pages: the current numbers, and the warnings when they cannot be trusted.

use std::fs;

use rusqlite::Connection;

use super::daemon::cluster;
use super::{Monitor, samples};
use crate::sandbox::{Sandbox, wait_for, wait_until};

const HISTORY: &str = "home/monitor/local.sqlite";
const WARNING: &str = "class=\"warning\"";

/// Twelve users wait and two run. Of four nodes one is drained and one is silent.
fn busy_cluster() -> Sandbox {
    let sandbox = cluster("echo Server thread count: 3");
    let pending: String = (10..22).map(|user| format!("{user}_[1-4000]|u{user}|PENDING\n")).collect();
    sandbox.write("jobs", format!("JOBID|USER|STATE\n{pending}1|runs1|RUNNING\n2|runs2|RUNNING\n"));
    let nodes = "NODELIST|PARTITION|STATE|CPUS(A/I/O/T)|REASON\nn1|a|drained|0/0/2/2|new <disk>\n\
                 n2|a|down*|0/0/2/2|Not responding\nn3|a|idle~|0/2/0/2|none\nn4|a|allocated|2/0/0/2|none\n";
    sandbox.write("nodes", nodes);
    sandbox.write("bin/squeue", "#!/bin/sh\ncat jobs");
    sandbox.write("bin/sinfo", "#!/bin/sh\ncat nodes");
    sandbox
}

/// The words before the first plot.
fn top(page: &str) -> String {
    let top = page.split_once("<body>").unwrap().1.split("<figure").next().unwrap().split("<script").next().unwrap();
    let texts = top.split('<').filter_map(|tag| Some(tag.split_once('>')?.1));
    texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn wait_for_top(monitor: &Monitor, wanted: &str) -> String {
    wait_for(wanted, || Some(monitor.get("/")).filter(|page| top(page).contains(wanted)))
}

#[test]
fn the_numbers_come_first_with_the_nodes_that_are_out_and_the_users_who_run() {
    let sandbox = busy_cluster();
    sandbox.ok("monitor --once --record").prints("new <disk>");
    sandbox.ok("monitor pages www --no-whitespace");
    let page = sandbox.read("www/index.html");
    let wanted = [
        "Running jobs 2 Pending jobs 48,000 Nodes down 1 of 4 Nodes drained 1 of 4",
        "down, not responding n2 Not responding drained n1 new &#60;disk&#62; Jobs",
        "the 10 of 14 users",
        "runs1 1 0 runs2 1 0 u10 0 4000",
        "4 other users 0 16000",
        "The hour until",
    ];
    assert!(wanted.iter().all(|text| top(&page).contains(text)) && !page.contains(WARNING), "{}", top(&page));
}

#[test]
fn old_numbers_say_so_and_open_on_a_period_that_has_them() {
    let sandbox = busy_cluster();
    sandbox.ok("monitor --once --record");
    let three_days_ago = "UPDATE points SET at = at - 3 * 86400000000";
    Connection::open(sandbox.path(HISTORY)).unwrap().execute(three_days_ago, []).unwrap();
    sandbox.ok("monitor pages www --no-whitespace");
    let top = top(&sandbox.read("www/index.html"));
    assert!(top.contains("These numbers are 3d") && top.contains("The week until"), "{top}");
}

#[test]
fn a_history_that_cannot_be_written_or_is_gone_is_told_and_the_numbers_stay_current() {
    let sandbox = busy_cluster();
    let monitor = Monitor::start(&sandbox, "");
    wait_for_top(&monitor, "Running jobs 2");
    let refusal = "CREATE TRIGGER refuse BEFORE INSERT ON points BEGIN SELECT RAISE(FAIL, 'disk is full'); END";
    Connection::open(sandbox.path(HISTORY)).unwrap().execute(refusal, []).unwrap();
    sandbox.write("jobs", "JOBID|USER|STATE\n1|runs1|RUNNING\n");
    wait_for_top(&monitor, "Running jobs 1");
    wait_for_top(&monitor, "disk is full");

    fs::remove_file(sandbox.path(HISTORY)).unwrap();
    assert!(monitor.get("/").starts_with("HTTP/1.0 200"));
    wait_for_top(&monitor, "so a new one was begun");
    wait_until("a sample in the new history", || !samples(&sandbox, "jobs.running").is_empty());
}

#[test]
fn an_outage_is_one_warning_and_no_report_keeps_it() {
    let sandbox = busy_cluster();
    let fails = "#!/bin/sh\necho \"$0: Unable to contact slurm controller\" >&2; exit 1";
    for command in ["sdiag", "scontrol", "sacct"] {
        sandbox.write(&format!("bin/{command}"), fails);
    }
    for listing in ["jobs", "nodes"] {
        fs::rename(sandbox.path(listing), sandbox.path(&format!("{listing}-later"))).unwrap();
    }
    let monitor = Monitor::start(&sandbox, "");
    let page = wait_for_top(&monitor, "No sample of jobs, nodes, reservations, sdiag");
    assert!(page.matches(WARNING).count() == 1 && top(&page).contains("Running jobs -"), "{}", top(&page));

    let report = || monitor.get("/whitespace.html");
    assert!(report().contains("There is no report"));
    sandbox.write("bin/sacct", "#!/bin/sh\necho called >>sacct.log; echo 'JobID|User|State|End'");
    let lacks_nodes = || report().contains("nodes are left out");
    assert!(lacks_nodes() && lacks_nodes());
    for listing in ["jobs", "nodes"] {
        fs::rename(sandbox.path(&format!("{listing}-later")), sandbox.path(listing)).unwrap();
    }
    wait_for_top(&monitor, "Nodes down 1");
    assert!(!lacks_nodes() && !lacks_nodes());
    assert_eq!(sandbox.read("sacct.log"), "called\ncalled\n", "a report is kept until it can be bettered");
}

#[test]
fn pages_of_the_past_hold_nothing_of_the_present() {
    let sandbox = busy_cluster();
    sandbox.ok("monitor --once --record");
    let db = Connection::open(sandbox.path(HISTORY)).unwrap();
    db.execute("UPDATE points SET at = at - 3 * 86400000000", []).unwrap();
    sandbox.write("jobs", "JOBID|USER|STATE\n1|newcomer|RUNNING\n");
    sandbox.ok("monitor --once --record");
    sandbox.ok("monitor mark today");
    sandbox.write("bin/sacct", "#!/bin/sh\necho \"$*\" >>sacct.log; echo 'JobID|User|State|End'");
    sandbox.ok("monitor pages www --until 2d23h59m --zone UTC");
    let top = top(&sandbox.read("www/day.html"));
    assert!(top.contains("Running jobs 2 Pending jobs 48,000") && !top.contains("newcomer"), "{top}");
    assert!(sandbox.read("www/changes.html").contains("No change is marked"));
    let today = jiff::Timestamp::now().strftime("%F").to_string();
    assert!(!sandbox.read("sacct.log").contains(&today) && !sandbox.read("www/day.html").contains("name=\"made\""));
}
