use super::*;

#[test]
fn the_twelve_actions_work_in_both_spellings() {
    let sandbox = scenario(&workers(2), "SUBMIT 0 2 0 0");
    sandbox.ok("launch -n t -p plan.yaml");
    for (action, flags, code, text) in [
        ("load", "", 0, "Loaded"),
        ("execute-workload-test", "-f workload.def -w embedded", 0, "Verdict: pass"),
        ("update-events", "", 0, "events"),
        ("find-workers", "", 0, "2 workers alive"),
        ("logfetch", "", 0, "events"),
        ("torque-logfetch", "", 1, "not torque"),
        ("status", "--no-update", 0, "w2"),
        ("fetchkill", "-k 1 --controller epu-onesleeper", 0, "Killed 1 worker"),
        ("reconfigure-n", "--newn epu-onesleeper:2", 0, "holds 2 workers"),
        ("find-versions", "--no-fetch", 0, env!("CARGO_PKG_VERSION")),
        ("generate-graph", "-r job-tts -t eps -w amqp", 0, "t-job-tts-"),
        ("killrun", "--no-fetch", 0, "nothing is left"),
    ] {
        for line in [format!("{action} -n t {flags}"), format!("--name t -a {} {flags}", action.to_uppercase())] {
            let ran = sandbox.run(&line).exits(code);
            if code == 0 {
                ran.prints(text)
            } else {
                ran.warns(text)
            };
        }
    }
}

#[test]
fn the_originals_flags_parse_on_every_action() {
    let sandbox = scenario(&workers(1), "");
    sandbox.ok("launch -n status -p plan.yaml");
    let ran = sandbox.ok("-c main.conf -C dir -n status -a killrun Status -k 3 --no-fetch -t png");
    ran.warns("--conf is ignored").warns("--cloudinitdir is ignored").warns("--killnum is ignored").prints("running");
    sandbox.ok("--action=load -n status").prints("Loaded");
    sandbox.run("-a fly -n status").exits(2);
    sandbox.run("killrun").exits(2).warns("--name");
    sandbox.ok("--version").prints(env!("CARGO_PKG_VERSION"));
}

#[test]
fn find_versions_reports_every_process_and_overwrites_nothing() {
    let sandbox = scenario(&workers(2), "");
    sandbox.ok("launch -n t -p plan.yaml");
    let found = sandbox.ok("find-versions --json --write-report versions.txt").json();
    let mut roles: Vec<&str> =
        found["processes"].as_array().unwrap().iter().map(|process| process["role"].as_str().unwrap()).collect();
    roles.sort_unstable();
    assert_eq!(roles, ["controller", "driver", "worker", "worker"]);
    assert!(sandbox.read("versions.txt").contains(env!("CARGO_PKG_VERSION")));
    sandbox.write("versions.txt", "mine");
    sandbox.run("find-versions --write-report versions.txt").exits(1).warns("versions.txt");
    assert_eq!(sandbox.read("versions.txt"), "mine");
}
