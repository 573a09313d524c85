//! The `command` policy's program, working and broken.

use serde_json::{Value, json};

use super::{scenario, simulate};
use crate::sandbox::{Sandbox, wait_until};

fn with_script(script: &str, keys: &str) -> Sandbox {
    let plan = format!("controller: {{interval: 5, policy: {{type: command, command: sh scaler.sh, {keys}}}}}");
    let sandbox = scenario(&plan, "SUBMIT 0 4 12 0");
    sandbox.write("scaler.sh", script);
    sandbox
}

fn questions(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read("questions").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_program_is_shown_the_pool_and_gets_its_state_back_until_the_controller_dies() {
    let sandbox = with_script("cat >> questions; printf '{\n\"size\": 9, \"state\": [1]}'", "max: 2, timeout: 5m");
    sandbox.write("workload.def", "SUBMIT 0 3 12 0\nKILL_CONTROLLER 7 1");
    assert_eq!(simulate(&sandbox, "").exits(0).json()["nodes"]["peak"], 2);
    let questions = questions(&sandbox);
    let worker = |id| json!({"id": id, "busy": 1, "ready": true, "idle_s": null});
    let second = json!({
        "format": 1, "time_s": 5.0, "waiting": 1, "running": 2, "slots": 1, "workers": [worker("w1"), worker("w2")],
        "state": [1],
    });
    assert_eq!(questions[1], second);
    assert_eq!((&questions[2]["time_s"], &questions[2]["state"]), (&json!(0.0), &Value::Null));
}

#[test]
fn a_program_that_keeps_running_may_launch_and_remove_and_be_left_alone() {
    let script = r#"answer='{"launch": 3}'
        while read -r question; do
            echo "$question" >> questions; echo "$answer"
            case $answer in *": 3}") answer='{"remove": ["w2"]}';; *) answer='{"launch": 0, "quiet_s": "30d"}';; esac
        done"#;
    let sandbox = with_script(script, "keep_running: true, timeout: 5m");
    sandbox.write("workload.def", "SUBMIT 11h 4 12 0");
    let summary = simulate(&sandbox, "").exits(0).json();
    assert_eq!((&summary["makespan_s"], &summary["notes"]), (&json!(24.0), &json!([])));
    assert!(questions(&sandbox).len() < 10);
    wait_until("the program to end", || sandbox.processes().is_empty());
}

#[test]
fn a_period_spaces_the_questions() {
    let sandbox = with_script("cat >> questions; echo '{\"size\": 1}'", "period: 20, timeout: 5m");
    simulate(&sandbox, "").exits(0);
    assert_eq!(questions(&sandbox).iter().map(|question| &question["time_s"]).collect::<Vec<_>>(), [0.0, 20.0, 40.0]);
}

#[test]
fn a_broken_program_gives_a_notice_and_the_pool_keeps_its_size() {
    let cases = [
        ("exit 3", "timeout: 5m", "failed (exit status: 3)"),
        ("no-such-program", "timeout: 5m", "failed (exit status: 127)"),
        ("true", "timeout: 5m", "printed nothing"),
        ("exit 4", "timeout: 5m, keep_running: true", "ended without an answer (exit status: 4)"),
        ("echo five", "timeout: 5m", "gave an answer that cannot be used"),
        ("echo '{\"size\": -1}'", "timeout: 5m", "cannot be used: invalid value: integer `-1`"),
        ("echo '{\"sise\": 1}'", "timeout: 5m", "unknown field `sise`"),
        ("echo '{}'", "timeout: 5m", "it needs `size`"),
        ("echo '{\"remove\": [\"w9\"]}'", "timeout: 5m", "names a worker that is not in `workers`"),
        ("yes", "timeout: 5m", "printed more than the limit of 4 MiB"),
        ("sleep 900 & sleep 900", "timeout: 50ms", "gave no answer within its timeout of 0.05s"),
        ("cat > /dev/null", "timeout: 50ms, keep_running: true", "one line for each line, and flush it"),
    ];
    for (script, keys, cause) in cases {
        let sandbox = with_script(script, &format!("min: 1, {keys}"));
        let summary = simulate(&sandbox, "").exits(0).json();
        let notes = summary["notes"].to_string();
        assert!(notes.contains("the command policy's program") && notes.contains(cause), "{script}: {notes}");
        assert!(notes.contains("is not asked again"), "{script}: {notes}");
        assert_eq!(summary["makespan_s"], 48.0);
        wait_until("the program to end", || sandbox.processes().is_empty());
    }
}

#[test]
fn the_program_dies_with_the_process_that_asked_it() {
    let sandbox = with_script("touch asked; sleep 900", "timeout: 15m");
    let running = sandbox.start("simulate -p plan.yaml -f workload.def");
    wait_until("the question", || sandbox.path("asked").exists());
    running.signal(rustix::process::Signal::KILL);
    running.finish();
    wait_until("the program to end", || sandbox.processes().is_empty());
}
