use super::*;

#[track_caller]
fn assert_refused(plan: &str, workload: &str, flags: &str, code: i32, message: &str) {
    let sandbox = scenario(plan, workload);
    for command in ["execute-workload-test", "run -f workload.def"] {
        sandbox.run(&format!("{command} -n t -p plan.yaml {flags}")).exits(code).warns(message);
        assert!(!sandbox.run_dir("t").exists());
    }
}

#[test]
fn a_bad_plan_is_refused_with_its_line_cause_and_fix() {
    for (plan, message) in [
        ("pool:\n  type: local\n  slotz: 2\n", "plan.yaml:3: pool.slotz: unknown key `slotz`"),
        ("pool:\n  slotz: 2\n", "did you mean `slots`?"),
        ("\n\nqeue: {}", "plan.yaml:3: qeue: unknown key"),
        ("# c\nqueue:\n  type: amqpp\n", "plan.yaml:2: queue: unknown choice `amqpp`"),
        ("controller:\n  policy:\n    n: -1\n", "plan.yaml:3: controller.policy.n: invalid value"),
        ("controller:\n  interval: soon\n", "plan.yaml:2: controller.interval: `soon` is not a duration"),
        ("pool:\n  boot: 1s\n  slots: 0\n", "plan.yaml:3: pool.slots: a worker has 1 to"),
        ("pool:\n\tslots: 1\n", "indent with spaces, not tabs"),
        ("pool: {slots: 1}\npool: {slots: 2}\n", "duplicate"),
        ("pool: {type: external}\n", "the embedded queue serves only the local pool"),
        ("controller: {policy: {n: 500}}", "pool.max_nodes is 200"),
        ("format: 2\nnovelty: 1\n", "upgrade epumgmt"),
        ("SUBMIT 0 1 1 0\n", "expected a plan"),
        ("queue: {type: amqp, url: 'rabbit:5672'}", "amqp://"),
        ("pool: {max_lifetime: 30s}", "raise pool.max_lifetime"),
    ] {
        assert_refused(plan, "SUBMIT 60 1 1 0", "", 2, message);
    }
    let aliases = format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a,".repeat(100_000));
    assert_refused(&aliases, "SUBMIT 0 1 1 0", "", 2, "expands to more than the limit");
    assert_refused(&"[".repeat(400_000), "SUBMIT 0 1 1 0", "", 2, "deeper than the limit");
    assert_refused(&"#".repeat(2 << 20), "SUBMIT 0 1 1 0", "", 2, "larger than the limit of 1 MiB");
    assert_refused("{}", "SUBMIT 0 1 1 0", "--set pool.slot=2", 2, "did you mean `slots`");
    assert_refused("{}", "SUBMIT 0 1 1 0", "--set pool.type=external", 2, "serves only the local pool");
    assert_refused("{}", "SUBMIT 0 1 1 0", "-w amqp", 2, "contradicts the plan");
}

#[test]
fn a_bad_workload_is_refused_before_anything_launches() {
    assert_refused(
        "{}",
        "SUBMIT 0 1 1 0\nKIL 1 1",
        "",
        1,
        "workload.def:2: unknown keyword `KIL`; did you mean `KILL`?",
    );
    assert_refused("{}", "SUBMIT 0 5 1 0\nSUBMIT 1 1 1 3", "", 1, "workload.def:2: job id 3 is also used on line 1");
    assert_refused("{}", "SUBMIT 0 99999999999 1 0", "", 1, "above the limit");
    Sandbox::new().run("execute-workload-test -n t").exits(1).warns("cannot read workload.def");
    Sandbox::new()
        .run("generate-workload-definition --kill-seconds=1,2 --kill-counts=1")
        .exits(1)
        .warns("equally long");
}

#[test]
fn files_saved_on_windows_read_like_clean_ones() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let sandbox = scenario("\u{feff}queue: {}\r\ncontroller:\r\n  policy:\r\n    type: Preserve-N\r\n    n: 1\r\n", "");
    sandbox.write("workload.def", utf16("\u{feff}# mine\r\n\r\n  submit\t0\t2\t0\t0\r\n"));
    let summary = sandbox.ok("execute-workload-test -n t -p plan.yaml --json").json();
    assert_eq!([&summary["jobs"]["completed"], &summary["nodes"]["launched"]], [2, 1]);
}

#[test]
fn a_run_name_cannot_leave_the_runs_folder() {
    let sandbox = scenario("", "SUBMIT 0 1 0 0");
    for name in ["../x", "a/b", "..", ".hidden", "/tmp/x", "''", "'a b'"] {
        for command in ["launch", "killrun", "remove", "summary"] {
            sandbox.run(&format!("{command} -n {name}")).exits(2).warns("a run name has");
        }
    }
    assert!(!sandbox.path("home").exists());
}

#[test]
fn what_a_run_was_launched_with_holds() {
    let sandbox = scenario(&workers(1), "SUBMIT 0 1 0 0");
    sandbox.write("other.yaml", workers(2));
    sandbox.ok("launch -n t -p plan.yaml --speed 10");
    sandbox.run("execute-workload-test -n t --speed 20").exits(2).warns("--speed 10");
    sandbox.run("execute-workload-test -n t -p other.yaml").exits(2).warns("another plan");
    sandbox.run("execute-workload-test -n t --set controller.policy.n=2").exits(2).warns("another plan");
    sandbox.run("execute-workload-test -n t -w amqp").exits(2).warns("contradicts");
    sandbox.run("execute-workload-test -n t -w pigeon").exits(2).warns("the queue types are");
    sandbox.run("run -n t").exits(1).warns("already exists");
    assert_eq!(sandbox.ok("execute-workload-test -n t -p plan.yaml -w EMBEDDED --json").json()["speed"], 10.0);
    sandbox.ok("killrun -n t");
    sandbox.run("execute-workload-test -n t").exits(1).warns("has been torn down");
    sandbox.run("fetchkill -n t -k 1").exits(1).warns("has been torn down");
    sandbox.ok("remove -n t");
    sandbox.run("status -n t").exits(1).warns("there is no run `t`");
}

#[test]
fn only_a_url_with_a_password_is_told_to_encode_it() {
    let refusal = |url: &str| Sandbox::new().with_env("AMQP_URL", url).run("worker --queue q").exits(2);
    refusal("redis://:pw@127.0.0.1:9").warns("write one such as amqp://");
    refusal("amqp://user:p/w@127.0.0.1:9").warns("percent-encode");
}
