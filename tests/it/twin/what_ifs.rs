//! What-ifs, seeds and comparisons.

use super::Twin;

const THREE: [(u64, u64, u64, &str); 3] = [(0, 1000, 20, ""), (1, 1000, 20, ""), (2, 1000, 60, "User=bob")];

#[test]
fn nodes_can_be_added_resized_and_taken_away() {
    let twin = Twin::new("", "", &THREE);
    assert_eq!(twin.starts(""), [0, 0, 1000]);
    assert_eq!(twin.starts("--set node.n[3-4].Like=n1"), [0, 0, 0]);
    assert_eq!(twin.starts("--set node.n2.CPUs=8"), [0, 0, 0]);
    assert_eq!(twin.starts("--set node.n2.State=DOWN"), [0, 1000, 2000]);
    assert_eq!(twin.summary("--load-factor 2")["jobs"]["completed"], 6);
}

#[test]
fn a_job_that_a_what_if_makes_impossible_fails_with_the_cause() {
    let twin = Twin::new("", "", &THREE);
    let cases = [
        ("--set partition.main.MaxTime=30", 1, "partition main allows 30m, and the job asks for 1h"),
        ("--set node.ALL.CPUs=2", 3, "has no nodes for 4 CPUs on 1 node"),
        ("--set user.bob.MaxTRES=cpu=2", 1, "it needs 4 cpu, and the limit of user bob in account a is 2"),
        ("--set qos.normal.MaxSubmitJobsPerUser=1", 1, "it was refused"),
        ("--set partition.main.DenyAccounts=a", 3, "does not admit account a"),
        ("--limit-cap 10m", 3, "killed at its time limit of 10m"),
        ("--limit-factor 0.5", 2, "killed at its time limit of 10m"),
    ];
    for (flags, failed, cause) in cases {
        let jobs = &twin.summary(flags)["jobs"];
        assert_eq!([&jobs["submitted"], &jobs["failed"], &jobs["completed"]], [3, failed, 3 - failed], "{flags}");
        twin.run(flags).prints(cause).prints("flatters the waits");
    }
}

#[test]
fn the_jobs_of_a_node_that_goes_down_run_again() {
    let twin = Twin::new("", "", &THREE[..2]);
    assert_eq!(twin.starts("--down n1@500+200"), [700, 0]);
    assert_eq!(twin.starts("--down ALL@500+10"), [600, 600]);
    assert_eq!(twin.summary("--down n1@500+200")["jobs"]["attempts"], 3);
    twin.run("--down n9@1h+1h").exits(2).warns("there is no node n9");
}

#[test]
fn seeds_tell_a_change_from_noise_and_a_seed_repeats_itself() {
    let twin = Twin::new("", "", &THREE);
    assert_eq!(twin.summary("--seed 3"), twin.summary("--seed 3"));
    let seeds = twin.summary("--seed 2 --seeds 3")["twin"]["seeds"]["mean_wait_s"].clone();
    assert_eq!(seeds[1], twin.summary("--seed 3")["wait_s"]["mean"]);
    assert_ne!(seeds[0], seeds[1]);

    twin.run("-n base --seeds 6").exits(0).prints("Over 6 seeds");
    twin.run("-n again --seeds 6 --seed 6").exits(0);
    twin.run("-n more --seeds 6 --set node.n3.Like=n1").exits(0).prints("what-if against unchanged");
    let verdict = |runs: &str, row: &str| {
        let text = twin.0.ok(&format!("compare {runs}")).stdout;
        text.lines().rfind(|line| line.trim().starts_with(row)).unwrap().rsplit("  ").next().unwrap().to_owned()
    };
    assert_eq!(verdict("base again", "Mean wait"), "within the noise");
    assert_eq!([verdict("base more", "Mean wait"), verdict("base more", "bob")], ["lower", "gains"]);
    assert_eq!(verdict("more base", "bob"), "loses");
    twin.0.ok("compare base again").prints("Both are as fast").prints("first run (the first seed alone)");
    twin.0.ok("compare base more").prints("more is faster (p95 wait over all seeds");
    let gate = twin.0.ok("compare base more --max-change mean_wait=0% --json").json();
    let means = [0, 1].map(|run| super::mean(&gate["runs"][run]["twin"]["seeds"]["mean_wait_s"]));
    for (judged, mean) in ["baseline", "value"].into_iter().zip(means) {
        assert!((gate["changes"][0][judged].as_f64().unwrap() - mean).abs() < 1e-9, "{}", gate["changes"]);
    }
    twin.0.ok("report -n more -o page.html");
    assert!(twin.0.read("page.html").contains("Who gains and who loses"));
}

#[test]
fn a_what_if_that_cannot_matter_is_warned_of() {
    let twin = Twin::new("", "", &THREE);
    let ran = twin.run("--set PreemptMode=REQUEUE --set bf_window=1440 --set bf_interval=5 --down n1@9d+1h").exits(0);
    let ran = ran.warns("PreemptMode=REQUEUE changes nothing").warns("bf_window=1440 changes nothing");
    assert!(!ran.warns("after the last").stderr.contains("bf_interval=5 changes nothing"));
    assert!(!twin.run("--down n1@10m+1h").stderr.contains("after the last"));
}

#[test]
fn a_partition_can_be_given_a_new_qos() {
    let twin = Twin::new("", "", &THREE);
    assert_eq!(twin.starts("--set partition.main.QOS=fair --set qos.fair.MaxJobsPU=1"), [0, 1000, 0]);
    twin.run("--set qos.fair.MaxJobsPU=1").exits(2).warns("no file defines the qos fair");
}

#[test]
fn priorities_warn_of_jobs_that_could_not_be_read() {
    let twin = Twin::new("", "", &[]);
    let jobs =
        "JobID|User|Submit|Start|ElapsedRaw|NCPUS\n1|ann|1800000000|1800000000|90|1\n2|bob|soon|1800000070|9|1\n";
    twin.0.write("jobs.txt", jobs);
    twin.run("--priorities-at 60").exits(0).warns("1 job whose times or size cannot be read");
}

#[test]
fn a_what_if_says_which_accounts_gain() {
    let twin = Twin::new("", "", &[THREE[0], THREE[1], (2, 1000, 60, "Account=b")]);
    let what_if = "--set node.n3.Like=n1";
    let figures = &twin.summary(what_if)["twin"];
    let waits = ["unchanged", "seeds"].map(|side| super::mean(&figures[side]["accounts"]["b"]) / 100.0).map(f64::round);
    assert_eq!(waits, [10.0, 0.0]);
    twin.run(what_if).prints("mean wait by account");
}

#[test]
fn jobs_that_ran_on_nodes_of_another_configuration_get_a_note() {
    let (twin, note) = (Twin::new("", "", &[]), "jobs that ran on nodes that the configuration lacks");
    let notes = |nodes: &str| {
        let row = format!("7|1800000000|1800000001|60|5|4|COMPLETED|{nodes}");
        twin.0.write("jobs.txt", format!("JobID|Submit|Start|ElapsedRaw|TimelimitRaw|NCPUS|State|NodeList\n{row}\n"));
        twin.summary("")["notes"].to_string()
    };
    assert!(notes("n[2-3]").contains(note));
    assert!(!notes("n[1-2]").contains(note));
}
