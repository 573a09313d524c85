use crate::sandbox::Sandbox;

const NODES: &str = "nodes: [{count: 2, cpu: 100, memory: 1000}]";

#[test]
fn a_bad_cluster_gets_its_line_and_cause() {
    let sandbox = Sandbox::new();
    for (text, message) in [
        (
            "nodes:\n- resources: 'cpus:4;ports:[9-1]'",
            "2: nodes.0.resources: bad resource `ports:[9-1]`: the range 9-1 is",
        ),
        ("nodes:\n- {resources: 'cpus:four'}", "2: nodes.0.resources: bad resource `cpus:four`"),
        ("nodes:\n- {cpu: 1e9, resources: 'cpus(a):1'}", "2: nodes.0.resources: the total cpu of 1000000001 is above"),
        ("nodes:\n- {cpu: .nan}", "2: nodes.0.cpu: NaN is not a finite number"),
        ("nodes:\n- {count: 3}", "2: nodes.0: a node needs some cpu or memory"),
        ("nodes:\n- {cpu: 1, count: }", "2: nodes.0.count: the value is empty"),
        ("NODES\nusers:\n  a: {weight: }", "3: users.a.weight: the value is empty"),
        ("nodes: []", "1: nodes: a cluster has 1 to 1000000 nodes, not 0"),
        ("nodes: [{count: 4000000000, cpu: 1}]", "1: nodes: a cluster has 1 to 1000000 nodes, not 4000000000"),
        (
            "users: {physics: }\nnodes: [{resources: 'cpus(phisics):1'}]",
            "2: nodes.0.resources: the reservation is for `phisics`",
        ),
        ("NODES\nusers:\n  a: {memory: -5}", "3: users.a.memory: the guarantee -5 is negative"),
        ("NODES\nusers:\n  a: {weight: 0}", "3: users.a.weight: a weight is positive"),
        ("NODES\nusers:\n  a: {memroy: 5}", "did you mean `memory`?"),
        ("NODES\ngroups: {lab: {weight: 2}}", "2: groups.lab: no user is in this group"),
        ("NODES\nstrategy: clasic", "did you mean `classic`?"),
        ("NODES\nformat: 2\nlater: 1", "2: format: 2 is newer"),
        ("NODES\nusers: {physics: }\njobs:\n- {id: j, user: phisics}", "4: jobs.0.user: unknown user `phisics`"),
        ("NODES\njobs:\n- {id: j, user: a}\n- {id: j, user: a}", "4: jobs.1.id: `j` is the id of an earlier job"),
        ("NODES\njobs:\n- {id: j, user: a, cpu: -1}", "3: jobs.0.cpu: -1 is negative"),
        ("NODES\njobs:\n- {id: j, user: a, tasks: 0}", "3: jobs.0.tasks: a job has at least one task"),
        ("NODES\njobs:\n- {id: j, user: a, running: true, nodes: [3]}", "3: jobs.0.nodes: there is no node 3"),
        (
            "NODES\njobs:\n- {id: j, user: a, running: true, cpu: 101}",
            "3: jobs.0: job j cannot be running: it fits no node",
        ),
        (
            "NODES\njobs:\n- {id: j, user: a, running: true, cpu: 60}\n- {id: k, user: a, running: true, cpu: 60, tasks: 2}",
            "4: jobs.1: job k cannot be running: no room was found",
        ),
        ("", "missing key `nodes`"),
        ("just text", "expected a cluster's `nodes` and `users`"),
    ] {
        sandbox.write("state.yaml", text.replace("NODES", NODES));
        sandbox.run("pools -f state.yaml").exits(1).warns("state.yaml").warns(message);
    }
}

#[test]
fn a_trace_user_must_be_known_unless_others_are_admitted() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", "submit,nodes,walltime,user\n0,1,10,physics\n0,1,10,phisics\n");
    sandbox.write("closed.yaml", format!("{NODES}\nusers: {{physics: }}"));
    sandbox.write("open.yaml", format!("{NODES}\nusers: {{physics: }}\nother_users: {{weight: 3}}"));
    for scheduler in ["drf", "pools", "easy"] {
        let schedule = format!("schedule -f jobs.csv --scheduler {scheduler} --json --cluster");
        sandbox
            .run(&format!("{schedule} closed.yaml"))
            .exits(1)
            .warns("unknown user `phisics`")
            .warns("mean `physics`");
        assert_eq!(sandbox.ok(&format!("{schedule} open.yaml")).json()["sharing"]["users"]["phisics"]["weight"], 3.0);
    }
}

#[test]
fn a_job_that_can_never_run_fails_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("cluster.yaml", "nodes: [{cpu: 8, memory: 10}, {cpu: 1, memory: 99, resources: 'gpus(b):1'}]");
    for (scheduler, request, cause) in [
        ("drf", "1,9,,,", "a task asks for cpu:9, and no node has more cpu than 8"),
        ("pools", "1,9,,,", "a task asks for cpu:9, and no node has more cpu than 8"),
        ("pools", "1,2,50,,", "no one node has all of that"),
        ("drf", "1,1,,1,", "what it needs is reserved for other users"),
        ("drf", "1,1,,,5", "no node has any disk"),
        ("drf", "10,1,,,", "it has 10 tasks, and the whole cluster has room for 9"),
        ("pools", "1,0.0001,,,", "its cpu of 0.0001 is below the smallest amount"),
    ] {
        sandbox.write(
            "jobs.csv",
            format!("submit,walltime,user,nodes,cpu,memory,gpus,disk\n0,5,a,{request}\n0,5,a,1,1,,,\n"),
        );
        let ran = sandbox.ok(&format!("schedule -f jobs.csv --cluster cluster.yaml --scheduler {scheduler} --json"));
        let summary = ran.prints(cause).json();
        assert_eq!((summary["jobs"]["failed"].as_u64(), summary["jobs"]["completed"].as_u64()), (Some(1), Some(1)));
    }
}

#[test]
fn every_scheduler_refuses_a_schedule_that_outlasts_the_clock() {
    let sandbox = Sandbox::new();
    let a_century = "0,1,3153600000,3153600000\n";
    sandbox.write("long.csv", format!("submit,nodes,runtime,request\n{}", a_century.repeat(3000)));
    for scheduler in ["easy", "conservative", "reservation", "drf", "pools"] {
        let ran = sandbox.run(&format!("schedule -f long.csv --nodes 1 --scheduler {scheduler}"));
        ran.exits(1).warns("the schedule runs past 290,000 years");
    }
}
