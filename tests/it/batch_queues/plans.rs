//! What is refused before any job is sent.

use crate::sandbox::{Sandbox, shipped};

const EXISTING: &str = "pool: {type: external}\ncontroller: {policy: {type: external}}";

/// Its PATH holds no batch system.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new().with_env("PATH", "/nonexistent");
    sandbox.write("workload.def", "SUBMIT 0 1 1 0\nKILL 1 1\n");
    sandbox
}

#[test]
fn a_kill_without_a_command_points_to_a_plan_that_has_one() {
    for kind in ["slurm", "torque"] {
        let sandbox = sandbox();
        sandbox
            .run(&format!("execute-workload-test -n t -w {kind}"))
            .exits(2)
            .warns(&format!("starter-plan {kind}-kill"));
        sandbox.write("plan.yaml", sandbox.ok(&format!("starter-plan {kind}-kill")).stdout);
        sandbox.run("execute-workload-test -n t -p plan.yaml").exits(3).warns("cannot use");
        assert!(!sandbox.run_dir("t").exists());
    }
}

#[test]
fn the_plans_for_existing_clusters_get_as_far_as_the_cluster() {
    for (plan, program) in [("slurm", "scontrol"), ("torque", "qstat")] {
        let plan = shipped(&format!("plans/{plan}.yaml"));
        sandbox().run(&format!("launch -n t -p {plan:?}")).exits(3).warns(&format!("cannot run `{program}`"));
    }
}

#[test]
fn the_ec2_plans_are_valid() {
    for plan in ["slurm-ec2", "torque-ec2"] {
        let plan = shipped(&format!("plans/{plan}.yaml"));
        sandbox().ok(&format!("launch -n t --dry-run -p {plan:?}")).prints("at most 10");
    }
}

#[test]
fn settings_that_cannot_work_are_named() {
    let cases = [
        ("slurm, flags: [--array=1-3]", EXISTING, "may not hold `--array=1-3`"),
        ("slurm, flags: [-Jmine]", EXISTING, "may not hold `-Jmine`"),
        ("torque, flags: [-t, 1-3]", EXISTING, "may not hold `-t`"),
        ("slurm, flags: [qos=low]", EXISTING, "an option starts with `-`"),
        ("slurm, nodes: 'a b'", EXISTING, "queue.nodes"),
        ("torque, nodes: -a", EXISTING, "queue.nodes"),
        ("torque, zone: Mars", EXISTING, "queue.zone"),
        ("slurm, zone: UTC", EXISTING, "are for Torque"),
        ("slurm, env: {'A=B': c}", EXISTING, "queue.env"),
        ("slurm, poll: 0", EXISTING, "queue.poll"),
        ("slurm, daemon: slurmd", EXISTING, "queue.daemon"),
        ("slurm, partitoin: debug", EXISTING, "partition"),
        ("slurm, ssh: {user: u1}", EXISTING, "it needs queue.host"),
        ("slurm", "pool: {type: hosts, hosts: [127.0.0.1, 127.0.0.1]}\ncontroller: {policy: {n: 1}}", "one worker"),
        ("slurm", "", "pool: {type: external}"),
    ];
    for (queue, rest, complaint) in cases {
        let sandbox = sandbox();
        sandbox.write("plan.yaml", format!("queue: {{type: {queue}}}\n{rest}\n"));
        sandbox.run("launch -n t -p plan.yaml").exits(2).warns(complaint);
    }
}
