//! What can be told from a plan alone.

use crate::sandbox::{Sandbox, shipped};

#[test]
fn a_dry_run_shows_the_worst_case_and_starts_nothing() {
    let sandbox = Sandbox::new();
    let dry_run = |plan: &str, flag: &str| {
        sandbox.ok(&format!("launch -n t --dry-run {flag} -p '{}'", shipped(&format!("plans/{plan}.yaml"))))
    };
    dry_run("ec2", "").prints("t3.small or else t3a.small").prints("4 at first, and at most 10").prints("0.60");
    let cost = dry_run("ec2-head-node", "--json").json()["worst_case_cost"].as_f64().unwrap();
    assert!((cost - (10.0 * 0.03 + 0.05) * 2.0).abs() < 1e-9, "{cost}");
    dry_run("hosts", "").prints("at most 4").prints("unknown");
    for plan in ["slurm-ec2", "torque-ec2"] {
        dry_run(plan, "").prints("ami-");
    }
    assert!(!sandbox.path("home").exists());
}

#[test]
fn a_flawed_plan_is_refused_at_its_line() {
    let ec2 = "type: ec2, region: us-east-1, image: ami-1, instance_type: t3.small";
    let cases = [
        ("pool: {type: hosts}".to_owned(), "list at least one host"),
        ("pool: {type: hosts, hosts: [-oProxyCommand=x]}".to_owned(), "cannot start with `-`"),
        ("pool: {type: hosts, hosts: 'a, b'}".to_owned(), "a list such as [a, b]"),
        ("pool: {type: hosts, hosts: a, binary: {url: 'http://h/e'}}".to_owned(), "`url` and `sha256` go together"),
        ("pool: {type: ec2, image: ami-1}".to_owned(), "name a region"),
        (format!("pool: {{{ec2}, subnets: s}}"), "`subnet`"),
        (format!("pool: {{{ec2}, tags: {{'epumgmt:run-id': x}}}}"), "reserved"),
        (format!("pool: {{{ec2}, security_groups: web}}"), "start with sg-"),
        (format!("pool: {{{ec2}, start_by: user-data}}"), "cannot be copied"),
        (format!("pool: {{{ec2}, user_data: '#include a'}}"), "its first line must be"),
        (format!("services: [{{a: {{ec2: {{price_per_hour: -1}}}}}}]\npool: {{{ec2}}}"), "a price is a number"),
        ("services: [{a: {boot: 'echo ${b.port}'}, b: {}}]".to_owned(), "no service `b` comes before this"),
        ("services: [{a: {}}, {a: {}}]".to_owned(), "this name is taken"),
        ("services: [{a: {ec2: {}}}]".to_owned(), "needs `pool: {type: ec2}`"),
        ("controller: {service: head}".to_owned(), "no such service"),
    ];
    let sandbox = Sandbox::new();
    for (line, cause) in cases {
        sandbox.write("plan.yaml", format!("queue: {{type: amqp}}\n{line}\n"));
        sandbox.run("launch -n t -p plan.yaml --dry-run").exits(2).warns("plan.yaml:2").warns(cause);
    }
}

#[cfg(not(feature = "ec2"))]
#[test]
fn a_build_without_ec2_says_so() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("launch -n t -p '{}'", shipped("plans/ec2.yaml"))).exits(3).warns("built without EC2");
    assert!(!sandbox.run_dir("t").exists());
}

#[test]
fn faults_that_need_ssh_are_refused_before_instances_without_it_are_paid_for() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "plan.yaml",
        "queue: {type: amqp}\ncontroller: {scale_in: kill}\npool: {type: ec2, region: us-east-1, image: ami-1, \
         instance_type: t3.small, start_by: user-data, binary: {installed: epumgmt}}\n",
    );
    for fault in ["PAUSE", "RECLAIM"] {
        sandbox.write("workload.def", format!("{fault} 1 1 1\n"));
        let refusal = format!("{fault} lines, which need SSH, and pool.start_by is user-data");
        sandbox.run("run -n t -p plan.yaml -f workload.def").exits(2).warns(&refusal);
    }
}
