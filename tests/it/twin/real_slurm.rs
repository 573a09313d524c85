//! The twin against a throw-away Slurm, through the files that `gather` takes from it.

use serde_json::Value;

use super::starts;
use crate::sandbox::{Sandbox, wait_until};
use crate::services::Service;

const CONFIGURATION: &str = "\
PriorityType=priority/multifactor
PriorityWeightAssoc=300
PriorityWeightJobSize=70000
PriorityWeightPartition=5000
PriorityWeightQOS=20000
PriorityWeightTRES=CPU=4000,Mem=900
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SlurmdTimeout=300
AccountingStorageEnforce=limits,qos
PartitionName=work Nodes=n[1-3] PriorityJobFactor=4 TRESBillingWeights=CPU=100,Mem=51.2G";
/// One user in several accounts, as a test cannot submit for others. Slurm's own user may use any of them.
const DATABASE: &str = r#"
    set -e
    add() { sacctmgr -i add "$@"; }
    add qos high priority=10 usagefactor=2
    add qos middle priority=4 maxjobsperuser=1
    add account physics fairshare=5 priority=7
    add account biology fairshare=2 priority=2
    add account idle,unused fairshare=1
    add account optics parent=physics fairshare=3
    add account shared parent=physics fairshare=parent
    add user "$(id -un)" account=physics,biology,optics,shared qos=normal,high,middle
    add user nobody account=biology,idle,unused fairshare=4
    add user daemon account=optics fairshare=parent
    add user bin account=idle fairshare=0
    wait_for 60 sbatch --test-only -A shared -q middle -p work --wrap true
"#;

fn cluster(more: &str) -> (Service, Sandbox) {
    let slurm = Service::start("slurm", &[("MORE_CONF", &format!("{CONFIGURATION}\n{more}"))]);
    slurm.bash(DATABASE).exits(0);
    let sandbox = Sandbox::new().with_env("SLURM_CONF", slurm.variable("SLURM_CONF"));
    (slurm, sandbox)
}

fn table(slurm: &Service, command: &str) -> Vec<Vec<String>> {
    let row = |line: &str| line.split('|').map(|cell| cell.trim().to_owned()).collect();
    slurm.bash(command).exits(0).stdout.lines().map(row).collect()
}

fn wait_for_jobs(slurm: &Service, state: &str, count: usize) {
    let states = || table(slurm, "sacct -anXP -S now-1days -o State");
    wait_until("accounting to have the jobs", || states().iter().filter(|row| row[0] == state).count() == count);
}

/// The command that replays what was gathered.
fn gather(sandbox: &Sandbox, flags: &str) -> String {
    sandbox.ok(&format!("gather {flags}")).stdout.trim().trim_start_matches("epumgmt ").to_owned()
}

#[track_caller]
fn assert_near(own: &Value, real: &str, tolerance: f64, what: impl std::fmt::Debug) {
    assert!((own.as_f64().unwrap() - real.parse::<f64>().unwrap()).abs() <= tolerance, "{what:?}: {own} is not {real}");
}

#[test]
#[ignore = "needs Slurm; run scripts/test"]
fn the_factors_are_those_of_sprio_and_sshare() {
    let (slurm, sandbox) = cluster("PriorityWeightFairshare=100000\nPriorityWeightAge=600\nPriorityMaxAge=10");
    let past = "s() { sbatch -p work -t 1 \"$@\"; }
        s -A physics -n 1 --wrap 'sleep 2'; s -A optics -n 2 -q high --wrap 'sleep 3'
        s -A biology -n 1 --mem=1500 --wrap 'sleep 4'; s -A shared -n 1 --wrap 'sleep 7'";
    slurm.bash(past).exits(0);
    wait_for_jobs(&slurm, "COMPLETED", 4);
    let pending = "scontrol update nodename=n[1-3] state=drain reason=test; s() { sbatch -t 1 \"$@\" --wrap true; }
        s -p work -A physics -n 5; s -p work -A optics -N 2 -q middle --mem=700
        s -p debug -A biology -q high --nice=25; s -p work -A shared -n 2 --mem-per-cpu=300";
    slurm.bash(pending).exits(0);
    wait_for_jobs(&slurm, "PENDING", 4);

    // Slurm's depth-oblivious factors are right only from its second period, so they are held to a recording.
    for flags in ["", "NO_FAIR_TREE"] {
        // A controller computes priorities as it starts, which spares the test a period's wait.
        let restart = format!(
            "stop slurmctld; echo PriorityFlags=NO_NORMAL_ASSOC,{flags} >>slurm.conf; rm state/priority_last_decay_ran.old
             date +%s; PATH=$PATH:/usr/sbin spawn slurmctld slurmctld -D
             wait_for 60 test -e state/priority_last_decay_ran.old; wait_for 60 sprio"
        );
        let second = slurm.bash(&restart).exits(0).stdout.lines().next().unwrap().to_owned();
        let replay = gather(&sandbox, &format!("site{flags}"));
        let own = sandbox.ok(&format!("{replay} --priorities-at {second} --json")).json();
        let find = |list: &str, is_it: &dyn Fn(&Value) -> bool| {
            own[list].as_array().unwrap().iter().find(|it| is_it(it)).unwrap().clone()
        };
        let shares = table(&slurm, "sshare -anP -o Account,User,RawUsage,FairShare");
        assert_eq!(shares.iter().filter(|row| !row[1].is_empty()).count(), own["shares"].as_array().unwrap().len());
        for row in shares.iter().filter(|row| !row[1].is_empty()) {
            let share = find("shares", &|share| share["account"] == row[0] && share["user"] == row[1]);
            assert_near(&share["usage"], &row[2], 2.0, (flags, row));
            assert_near(&share["fair_share"], &row[3], 0.001, (flags, row));
        }
        let jobs = table(&slurm, "sprio -h -o '%i|%Y|%A|%B|%F|%J|%P|%Q'");
        assert_eq!(jobs.len(), 4);
        for row in jobs {
            let job = find("pending", &|job| job["job"] == row[0]);
            // Age grows by one a second, and the controller's start is known only to a few.
            let parts = [
                ("age", 15.0),
                ("association", 1.0),
                ("fair_share", 20.0),
                ("size", 1.0),
                ("partition", 1.0),
                ("qos", 1.0),
            ];
            for ((name, tolerance), real) in [("priority", 35.0)].into_iter().chain(parts).zip(&row[1..]) {
                assert_near(&job[name], real, tolerance, (flags, name, &row));
            }
        }
    }
}

#[test]
#[ignore = "needs Slurm; run scripts/test"]
fn a_scripted_queue_starts_in_the_same_order_from_every_form_of_the_files() {
    let (slurm, sandbox) = cluster("");
    // The second job waits for all nodes; the third is too long to backfill, and the fourth is not. Then
    // priorities and a limit decide. Accounting has only whole seconds, so the first job gets one to itself.
    let script = r#"s() { sbatch -p work -A physics -t "$1" "${@:3}" --wrap "sleep $2"; }
        s 5 12 -N 2 -n 4 -q high -o started; wait_for 60 test -e started; sleep 1
        s 5 3 -N 3 -n 6 -q high; s 9 3 -N 1 -n 2; s 1 3 -N 1 -n 1
        s 9 8 -N 2 -n 4 -q middle; s 9 3 -N 3 -n 3 -q middle --nice=30000"#;
    slurm.bash(script).exits(0);
    wait_for_jobs(&slurm, "COMPLETED", 6);
    let mut real = table(&slurm, "sacct -nXP -S now-1days -o Start,Priority,JobID");
    real.sort_by_key(|row| (row[0].clone(), -row[1].parse::<i64>().unwrap()));
    let real: Vec<u64> = real.iter().map(|row| row[2].parse().unwrap()).collect();
    assert_eq!([real[1] - real[0], real[2] - real[0]], [3, 1]);

    let (gathered, anonymous) = (gather(&sandbox, "site"), gather(&sandbox, "anonymous --anonymize"));
    slurm.bash(r#"sacctmgr dump test file=dump.txt; sacct -aD -S now-1days --json >jobs.json"#).exits(0);
    let folder = slurm.dir.display();
    let own_files = format!(
        "schedule --scheduler slurm -f {folder}/jobs.json --slurm-conf {folder}/slurm.conf --associations {folder}/dump.txt \
         --qos site/qos.txt --slurm-version 22.05"
    );
    for (name, replay) in [("gathered", gathered), ("anonymous", anonymous), ("own", own_files)] {
        let summary = sandbox.ok(&format!("{replay} -n {name} --json")).json();
        let starts = starts(&sandbox, name);
        let order: Vec<f64> = real.iter().map(|job| starts[job]).collect();
        assert!(order.is_sorted(), "{name}: {starts:?} against {real:?}");
        assert_eq!(summary["twin"]["trust"]["starts"]["real"], 6);
    }
    for file in ["slurm.conf", "associations.txt", "qos.txt", "sshare.txt", "sacct.txt"] {
        let text = sandbox.read(&format!("anonymous/{file}"));
        for name in ["physics", "nobody", "middle", "work", "sleep", "127.0.0.1", &folder.to_string()] {
            assert!(!text.contains(name), "{file} has {name}");
        }
    }
    sandbox.run("gather site").exits(2).warns("is in use");
}
