//! Small queues whose schedules follow from Slurm's rules.

use super::{Twin, mean};

const BOTH: &str = "NNodes=2 NCPUS=8";

/// The largest cause of waiting.
fn waited_for(twin: &Twin) -> String {
    let summary = twin.summary("");
    let causes = summary["twin"]["waited_for_s"].as_object().unwrap().iter();
    causes.max_by_key(|(_, seconds)| seconds.as_f64().unwrap() as u64).unwrap().0.clone()
}

#[test]
fn backfill_starts_only_what_ends_before_a_booking() {
    let twin = Twin::new("", "", &[(0, 1000, 17, ""), (5, 1000, 17, BOTH), (6, 500, 30, ""), (7, 500, 10, "")]);
    assert_eq!(twin.starts(""), [0, 1000, 2000, 0]);
    assert_eq!(twin.starts("--set SchedulerType=sched/builtin"), [0, 1000, 2000, 2000]);
    assert_eq!(twin.starts("--set bf_max_job_user=2"), [0, 1000, 2000, 2000]);
    // The wide job's start lies beyond the window, so it books nothing.
    assert_eq!(twin.starts("--set bf_window=5")[2], 0);
    assert_eq!(twin.starts("--requests exact")[2], 0);
}

#[test]
fn jobs_wait_for_cores_memory_gpus_and_features() {
    let gpus = "NodeName=g1 CPUs=4 RealMemory=4000 Gres=gpu:a100:1 Feature=fast Weight=9";
    for (asked, cause) in [
        ("NCPUS=1 ReqGRES=gpu:1", "gpus"),
        ("NCPUS=1 ReqMem=3000Mn Constraints=fast", "memory"),
        ("Constraints=fast", "cores"),
    ] {
        let twin = Twin::new(gpus, "", &[(0, 1000, 20, asked), (1, 1000, 20, asked), (2, 100, 20, "")]);
        assert_eq!(twin.starts(""), [0, 1000, 0], "{asked}");
        assert_eq!(waited_for(&twin), cause);
    }
}

#[test]
fn the_user_who_has_used_less_goes_first_under_each_algorithm() {
    let bob = "User=bob Account=b NNodes=2 NCPUS=8";
    let twin =
        Twin::new("PriorityWeightFairshare=1000", "", &[(0, 1000, 20, BOTH), (5, 1000, 20, BOTH), (6, 1000, 20, bob)]);
    for flags in ["", "NO_FAIR_TREE", "DEPTH_OBLIVIOUS"] {
        assert_eq!(twin.starts(&format!("--set PriorityFlags={flags}")), [0, 2000, 1000], "{flags}");
    }
    assert_eq!(twin.starts("--set PriorityWeightFairshare=0"), [0, 1000, 2000]);
    assert_eq!(twin.starts("--set account.b.Fairshare=0"), [0, 1000, 2000]);
    twin.0.write("sshare.txt", "Account|User|RawShares|RawUsage\nroot|||900000\n b||1|900000\n  b|bob|1|900000\n");
    assert_eq!(twin.starts("--sshare sshare.txt"), [0, 1000, 2000]);
}

#[test]
fn a_higher_tier_goes_before_any_priority() {
    let more = "PartitionName=urgent Nodes=ALL PriorityTier=2\nPriorityWeightQOS=1000";
    let jobs = [
        (0, 1000, 20, BOTH),
        (5, 1000, 20, BOTH),
        (6, 1000, 20, "QOS=high NNodes=2 NCPUS=8"),
        (7, 1000, 20, "Partition=urgent NNodes=2 NCPUS=8"),
    ];
    assert_eq!(Twin::new(more, "add qos high priority=5", &jobs).starts(""), [0, 3000, 2000, 1000]);
}

#[test]
fn a_job_over_a_limit_waits_and_blocks_nobody() {
    let jobs = [(0, 1000, 20, ""), (1, 1000, 20, ""), (2, 500, 60, "User=bob Account=b")];
    let limits = [
        "modify user ann set MaxJobs=1",
        "modify account a set GrpTRES=cpu=7",
        "modify account a set GrpTRESRunMins=cpu=80",
        "modify qos normal set MaxTRESPerUser=node=1",
        "modify qos normal set MaxJobsPerAccount=1",
    ];
    for limit in limits {
        let twin = Twin::new("", limit, &jobs);
        assert_eq!(twin.starts(""), [0, 1000, 0], "{limit}");
        assert_eq!(waited_for(&twin), "limit");
        assert_eq!(twin.starts("--set AccountingStorageEnforce=associations"), [0, 0, 1000]);
    }
    let overridden = Twin::new("", "modify user ann set MaxJobs=1\nmodify qos normal set MaxJobsPU=2", &jobs);
    assert_eq!(overridden.starts(""), [0, 0, 1000]);
}

#[test]
fn a_job_whose_qos_overrides_a_users_limit_still_counts_against_it() {
    let database = "modify account a set MaxJobs=2\nmodify user ann set MaxJobs=2\nadd qos high MaxJobsPU=5";
    let jobs = [(0, 1000, 20, "QOS=high NCPUS=1"), (10, 2000, 40, "NCPUS=1"), (20, 1000, 20, "NCPUS=1")];
    assert_eq!(Twin::new("", database, &jobs).starts(""), [0, 0, 1000]);
}

#[test]
fn the_minutes_of_running_jobs_fall_only_when_priorities_are_computed() {
    // 60 seconds after the first job's start, there would be room for the second.
    let twin =
        Twin::new("PriorityCalcPeriod=20", "modify account a set GrpTRESRunMins=cpu=476", &[(0, 3000, 60, ""); 2]);
    let twice_the_mean =
        |flags: &str| 2.0 * mean(&twin.summary(&format!("--seeds 20 {flags}"))["twin"]["seeds"]["mean_wait_s"]);
    assert!((400.0..1000.0).contains(&twice_the_mean("")), "{}", twice_the_mean(""));
    assert!((60.0..180.0).contains(&twice_the_mean("--set PriorityCalcPeriod=1")));
}

#[test]
fn a_jobs_end_brings_a_pass_at_once_only_after_an_epilog() {
    let slow = "SchedulerType=sched/builtin\nSchedulerParameters=batch_sched_delay=500,sched_interval=-1";
    let twin = Twin::new(slow, "", &[(0, 100, 20, BOTH), (0, 100, 20, BOTH)]);
    assert_eq!([twin.starts(""), twin.starts("--set Epilog=/clean")], [[0, 500], [0, 100]]);
}

#[test]
fn a_cloud_node_boots_for_its_job_and_is_paid_for_until_it_powers_down() {
    let cloud = "NodeName=c1 CPUs=4 RealMemory=4000 State=CLOUD\nSuspendProgram=/s\nResumeProgram=/r\nSuspendTime=600\n\
                 SuspendExcNodes=n[1-2]\nResumeTimeout=400";
    // The third job stays bound to the booting node, though another comes free.
    let twin = Twin::new(cloud, "", &[(0, 100, 60, ""), (0, 3000, 60, ""), (1, 900, 60, ""), (3500, 100, 60, "")]);
    twin.run("").exits(2).warns("give --boot-time");
    twin.run("--boot-time 10m").exits(2).warns("exceeds the ResumeTimeout");
    assert_eq!(twin.starts("--boot-time 5m"), [0, 0, 300, 3500]);
    let summary = twin.summary("--boot-time 5m --price 3600");
    assert_eq!(summary["nodes"]["launched"], 1);
    assert!((1800.0..1832.0).contains(&summary["cost"].as_f64().unwrap()), "{summary}");
    assert!(summary["twin"]["waited_for_s"]["boot"].as_f64() >= Some(300.0));
}

#[test]
fn the_warm_up_runs_as_it_did_and_a_cancelled_job_holds_others_back() {
    let twin = Twin::new("", "", &[]);
    let rows = "JobID|User|State|Submit|Start|End|Timelimit|NNodes|NCPUS|NodeList
1|ann|COMPLETED|1800000000|1800000500|1800002000|00:30:00|1|4|n1
2|ann|CANCELLED by 5|1800001000|None|1800001600|01:00:00|2|8|None assigned
3|bob|COMPLETED|1800001010|1800001600|1800001700|01:00:00|1|4|n2
";
    twin.0.write("jobs.txt", rows);
    let summary = twin.summary("--from 900");
    assert_eq!(summary["jobs"]["submitted"], 1);
    assert!((590.0..625.0).contains(&summary["wait_s"]["mean"].as_f64().unwrap()), "{summary}");
    assert_eq!(summary["twin"]["trust"]["starts"], serde_json::json!({"real": 1, "named": 1, "named_wrongly": 0}));
    twin.run("").exits(0).prints("How far to trust it").prints("2 of the 2 real starts");
}
