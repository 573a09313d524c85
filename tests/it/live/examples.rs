use super::*;
use crate::sandbox::shipped;

#[test]
fn the_local_plans_pass_the_shipped_workloads() {
    for (plan, workload, jobs) in
        [("local", "original", 10), ("local-queue-length", "demo", 56), ("local-command", "demo", 56)]
    {
        let sandbox = Sandbox::new();
        sandbox.write("plan.yaml", sandbox.ok(&format!("starter-plan {plan}")).stdout);
        assert_eq!(sandbox.read("plan.yaml"), std::fs::read_to_string(shipped(&format!("plans/{plan}.yaml"))).unwrap());
        let workload = shipped(&format!("workloads/{workload}.def"));
        let summary =
            sandbox.ok(&format!("execute-workload-test -n t -p plan.yaml -f '{workload}' --speed 200 --json")).json();
        assert_eq!(summary["jobs"]["completed"], jobs, "{plan}");
    }
}
