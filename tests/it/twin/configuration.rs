//! The files of a cluster, as they are really saved, and their faults.

use super::{TWO_NODES, Twin};

const JOBS: [(u64, u64, u64, &str); 3] = [(0, 1000, 20, ""), (1, 1000, 20, ""), (2, 1000, 20, "User=bob")];

#[test]
fn a_fault_in_slurm_conf_is_given_with_its_file_and_line() {
    let cases = [
        ("PriorityWeightAg=5", "`PriorityWeightAg` is not a key of slurm.conf; did you mean `PriorityWeightAge`?"),
        ("PriorityWeightAge=many", "PriorityWeightAge: `many` is not a whole number"),
        ("PriorityMaxAge=1-2-3", "PriorityMaxAge: `1-2-3` is not a time"),
        ("SchedulerParameters=bf_interval=0", "bf_interval: `0` is not a number from 1"),
        ("SelectType=select/best", "SelectType: `select/best` is not one of"),
        ("just words", "`just` is not of the form Key=value"),
        ("NodeName=n2 CPUs=1", "node n2 is defined twice"),
        ("NodeName=m[3-1]", "NodeName: `m[3-1]` is not a list of names"),
        ("NodeName=m Gres=gpu:a:b:2", "Gres: `gpu:a:b:2` is not a list"),
        ("PartitionName=main", "partition main is defined twice"),
        ("PartitionName=p Nodes=n[1-3]", "no NodeName line defines node n3"),
        ("PartitionName=p MinNodes=2 MaxNodes=1", "the MinNodes of p exceeds its MaxNodes"),
        ("Include other.conf", "other.conf is not there"),
    ];
    for (line, cause) in cases {
        Twin::new(line, "", &JOBS).run("").exits(1).warns(&format!("slurm.conf:8: {cause}"));
    }
    let twin = Twin::new("TopologyPlugin=topology/tree\nNodeName=g Gres=gpu:4", "", &JOBS);
    twin.0.write("gres.conf", "\nNodeName=g Name=gpu File=/dev/nvidia[0-1]\n");
    twin.run("").exits(1).warns("gres.conf:2: node g has 2 gres/gpu here, and 4 in slurm.conf");
    twin.0.write("gres.conf", "");
    twin.0.write("topology.conf", "SwitchName=a Switches=b\nSwitchName=b Switches=a\n");
    twin.run("").exits(1).warns("topology.conf:1: the switches below a form a circle");
}

#[test]
fn a_fault_in_the_database_or_a_change_is_named() {
    let cases = [
        ("add user cat account=none", "no earlier line defines account none"),
        ("modify account a set Fairshare=lots", "Fairshare: `lots` is not a whole number"),
        ("modify account a set parent=a", "account a would be below itself"),
        ("Parent - 'none'", "no earlier line defines account none"),
        ("User - 'cat':Colour=red", "`Colour` is not an option of an association"),
        ("hello", "`hello` is no sacctmgr command"),
    ];
    for (line, cause) in cases {
        Twin::new("", line, &JOBS).run("").exits(1).warns(&format!("db.txt:3: {cause}"));
    }
    let twin = Twin::new("", "", &JOBS);
    twin.run("--set bf_windw=5").exits(2).warns("did you mean `bf_window`?");
    twin.run("--set partition.mian.MaxTime=5").exits(2).warns("did you mean `main`?");
    twin.run("--set user.ann.GrpWall=5").exits(2).warns("the twin has no `GrpWall`");
    twin.0
        .run("schedule -f jobs.txt --scheduler drf --cluster slurm.conf")
        .exits(1)
        .warns("--scheduler slurm --slurm-conf");
}

#[test]
fn what_is_not_modelled_is_named() {
    let more = "PreemptType=preempt/qos\nPreemptMode=OFF\nSchedulerParameters=bf_busy_nodes,bf_window=60\n\
                PartitionName=p Nodes=n1 OverSubscribe=FORCE:2";
    Twin::new(more, "modify account a set GrpTRESMins=cpu=5", &JOBS)
        .run("")
        .prints("not modelled: PreemptType, SchedulerParameters=bf_busy_nodes, a partition's OverSubscribe\n")
        .prints("not modelled, of associations and QOS: GrpTRESMins");
}

#[test]
fn every_form_of_the_files_gives_the_same_schedule() {
    let twin = Twin::new("", "modify user ann set MaxTRESPerJob=gres/gpu:a100=1 MaxJobs=1", &JOBS);
    assert_eq!(twin.starts(""), [0, 1000, 0]);
    let dump = "# A comment\nCluster - 'c':Fairshare=1:QOS='normal'\nParent - 'root'\nAccount - 'a':Description='x: y'\n\
                Parent - 'a'\nUser - 'ann':MaxTRESPerJob=gres/gpu:a100=1:MaxJobs=1:Fairshare=2147483647\nUser - 'bob'\n";
    let table = "Cluster|Account|User|Par Name|Share|MaxJobs|\nc|a||root|1||\nc|a|ann||parent|1|\nother|a|bob||1|0|\n";
    for database in [dump, table] {
        twin.0.write("db.txt", database.replace('\n', "\r\n"));
        assert_eq!(twin.starts(""), [0, 1000, 0], "{database}");
    }
    let (settings, _) = TWO_NODES.split_once("NodeName").unwrap();
    twin.0.write(
        "nodes.conf",
        "NodeName=DEFAULT Sockets=2 \\\n  CoresPerSocket = 2 # four\nnodename=n[1-2] RealMemory=4000\n",
    );
    let partitions = "NodeSet=both Nodes=n[1-2]\nPartitionName=main Nodes=both";
    twin.0.write(
        "slurm.conf",
        format!("\u{feff}{settings}include /etc/slurm/nodes.conf\n{partitions}").replace('\n', "\r\n"),
    );
    assert_eq!(twin.starts(""), [0, 1000, 0]);
    let node = |name| {
        format!(
            "NodeName={name} CoresPerSocket=4\n   CPUAlloc=0 CPUTot=4\n   OS=Linux 6 #1\n   RealMemory=4000 State=MIXED\n\n"
        )
    };
    let shown = format!(
        "Configuration data as of 2026-01-01\n{}\n{}{}",
        settings.replace('=', "   = "),
        node("n1"),
        node("n2")
    );
    twin.0.write(
        "slurm.conf",
        shown + "PartitionName=main\n   QoS=N/A DefaultTime=NONE MaxTime=UNLIMITED\n   Nodes=n[1-2]\n",
    );
    assert_eq!(twin.starts(""), [0, 1000, 0]);
}

#[test]
fn what_scontrol_shows_of_the_moment_is_not_taken_for_the_configuration() {
    let twin = Twin::new("", "", &JOBS);
    let (settings, _) = TWO_NODES.split_once("NodeName").unwrap();
    let shown = "NodeName=n1 CPUTot=4 OS=Linux 6.1.0 #1 SMP Tue Jan  1  RealMemory=4000 State=IDLE+POWERED_DOWN
NodeName=n2 CPUTot=4 OS=Linux 6.1.0 #1 SMP  RealMemory=4000 State=IDLE+DRAIN Reason=has RealMemory=9 [root@1]
PartitionName=main Nodes=n[1-2] State=DRAIN DefMemPerCPU=100";
    twin.0.write("slurm.conf", settings.replace('=', " = ") + shown);
    assert_eq!(twin.starts(""), [0, 0, 1000]);
    twin.run("").prints("1 node that scontrol showed as down").prints("partition main counts as up");
    assert_eq!(twin.summary("--set partition.main.State=DOWN")["jobs"]["failed"], 3);
    twin.0.write("slurm.conf", twin.0.read("slurm.conf") + "\nPriorityFlags = NO_NORMAL_ALL\nEpilog[0] = /clean");
    twin.run("").warns("for any NO_NORMAL_ flag").prints("not modelled: Epilog");
}

#[test]
fn an_included_file_is_found_below_a_copy_of_the_folder() {
    let twin = Twin::new("Include /opt/slurm/etc/queues/more.conf", "", &JOBS);
    std::fs::create_dir(twin.0.path("queues")).unwrap();
    twin.0.write("queues/more.conf", "NodeName=n3 CPUs=4 RealMemory=4000");
    assert_eq!(twin.starts(""), [0, 0, 0]);
}

#[test]
fn a_table_of_associations_gives_its_tree_by_indents_or_is_warned_of() {
    let twin = Twin::new("", "", &JOBS);
    let tree = "Cluster|Account|User|GrpJobs\nc|root||\nc| top||1\nc|  a||\nc|   a|ann|\nc|   a|bob|\n";
    twin.0.write("db.txt", tree);
    assert_eq!(twin.starts(""), [0, 1000, 2000]);
    assert!(!twin.run("").stderr.contains("show assoc tree"));
    twin.0.write("db.txt", tree.replace(' ', ""));
    twin.run("").warns("show assoc tree");
}
