//! Levels of services, on this machine.

use rustix::process::Signal;

use crate::sandbox::{Sandbox, wait_until};

#[test]
fn levels_pass_values_on_and_go_down_in_reverse() {
    let sandbox = Sandbox::new().with_env("MOTTO", "it's $(touch injected)");
    sandbox.write(
        "plan.yaml",
        r#"
services:
  - left:
      boot: touch left; until [ -e right ]; do sleep 0.05; done; echo port=7 >>"$EPUMGMT_OUTPUT"
      terminate: echo "left ${.port}" >>ended
    right:
      attributes: {motto: "${env.MOTTO}", size: 3}
      boot: touch right; until [ -e left ]; do sleep 0.05; done
      ready: echo >>tries; [ $(wc -l <tries) -ge 2 ]
  - top:
      boot: echo "${left.port} ${right.size} ${right.motto} ${run.name}" >seen
      terminate: echo top >>ended
job:
  command: echo "${right.motto}" >job
controller:
  policy: {n: 1}
"#,
    );
    sandbox.write("workload.def", "SUBMIT 0 1 0 0\n");
    sandbox.ok("execute-workload-test -n t -p plan.yaml");
    assert_eq!(sandbox.read("seen"), "7 3 it's $(touch injected) t\n");
    assert_eq!(sandbox.read("job"), "it's $(touch injected)\n");
    assert_eq!(sandbox.read("tries"), "\n\n");
    assert!(!sandbox.path("injected").exists() && !sandbox.path("ended").exists());
    sandbox.ok("status -n t").prints("level 2, up");
    sandbox.ok("killrun -n t");
    sandbox.ok("killrun -n t");
    assert_eq!(sandbox.read("ended"), "top\nleft 7\n");
}

const TWO_LEVELS: &str = "
services:
  - base: {terminate: echo base >>ended}
  - slow: {boot: 'touch booting; sleep 1000', terminate: echo slow >>ended}
";

#[test]
fn a_failed_level_is_rolled_back() {
    let failures = [
        ("boot: 'WAIT; echo no disk; exit 3'", "exit status 3: no disk"),
        ("boot: 'WAIT', ready: 'echo not yet; false', timeout: 10", "not ready in 10s"),
        ("boot: 'WAIT', ready: 'echo ${base.port}'", "${base.port} has no value"),
    ];
    for (keys, cause) in failures {
        let (sandbox, keys) = (Sandbox::new(), keys.replace("WAIT", "until [ -e booting ]; do sleep 0.05; done"));
        sandbox.write("plan.yaml", format!("{TWO_LEVELS}    bad: {{{keys}}}\n  - never: {{terminate: touch never}}\n"));
        sandbox.run("launch -n t -p plan.yaml").exits(4).warns("service `bad` of level 2 failed").warns(cause);
        assert_eq!(sandbox.read("ended"), "slow\nbase\n");
        assert!(!sandbox.path("never").exists());
        wait_until("the boot commands to end", || sandbox.processes().is_empty());
    }
}

#[test]
fn services_whose_launch_was_interrupted_or_killed_are_ended() {
    for signal in [Signal::INT, Signal::KILL] {
        let sandbox = Sandbox::new();
        sandbox.write("plan.yaml", TWO_LEVELS);
        let launch = sandbox.start("launch -n t -p plan.yaml");
        wait_until("level 2", || sandbox.path("booting").exists());
        launch.signal(signal);
        if launch.finish().code != Some(5) {
            assert_eq!(signal, Signal::KILL);
            sandbox.ok("killrun -n t");
        }
        assert_eq!(sandbox.read("ended"), "slow\nbase\n");
        wait_until("the boot commands to end", || sandbox.processes().is_empty());
    }
}

#[test]
fn a_service_that_will_not_terminate_is_a_survivor() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.yaml", "services: [{stubborn: {terminate: test -e willing}}]\ncontroller: {policy: {n: 0}}");
    sandbox.ok("launch -n t -p plan.yaml");
    sandbox.run("killrun -n t").exits(4).warns("service `stubborn`");
    sandbox.write("willing", "");
    sandbox.ok("killrun -n t");
}

#[test]
fn what_boot_leaves_running_ends_with_the_run_even_without_its_folder() {
    let boot = "setsid sleep 900 5>&- & env -i EPUMGMT_HOME=$EPUMGMT_HOME setsid -f sleep 901";
    let plan = format!("services: [{{daemon: {{boot: '{boot}'}}}}]\ncontroller: {{policy: {{n: 0}}}}");
    let (sandbox, neighbour) = (Sandbox::new(), Sandbox::new());
    let daemons = |home: &Sandbox| home.processes().iter().filter(|(_, line)| line.starts_with("sleep 90")).count();
    for home in [&sandbox, &neighbour] {
        home.write("plan.yaml", &plan);
        home.ok("launch -n t -p plan.yaml");
        wait_until("the daemons", || daemons(home) == 2);
    }
    assert!(sandbox.ok("killrun -n t").stdout.contains("nothing is left"));
    assert_eq!((sandbox.processes(), daemons(&neighbour)), (vec![], 2));

    wait_until("the deletion", || std::fs::remove_dir_all(neighbour.run_dir("t")).is_ok());
    assert!(neighbour.ok("killrun -n t -p plan.yaml --yes").stdout.contains("no machine or process is left"));
    assert_eq!(neighbour.processes(), []);
}

#[test]
fn a_service_whose_terminate_can_never_run_is_not_called_gone() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.yaml", "services: [{half: {boot: 'sleep 900 & false', terminate: 'echo ${.id}'}}]");
    let complaint = sandbox.run("launch -n t -p plan.yaml").exits(4).stderr;
    assert!(complaint.contains("is not down") && complaint.contains("${half.id} has no value"), "{complaint}");
    assert_eq!(sandbox.processes(), []);
    sandbox.run("remove -n t").exits(1);
    assert!(sandbox.ok("remove -n t --abandon").stdout.starts_with("Abandoned: service `half`"));
}
