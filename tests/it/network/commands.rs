//! FAULT: the plan's own commands, and their undoing.

use rustix::process::Signal;

use crate::live::check;
use crate::sandbox::{Sandbox, scenario, wait_until};

const PLAN: &str = "
controller: {policy: {n: 1}}
faults:
  a: {command: echo a >> done, undo: echo undo-a >> done}
  b: {command: echo b >> done, undo: echo undo-b >> done}
  half: {command: echo half >> done; exit 3, undo: echo undo-half >> done}
  stuck: {command: echo stuck >> done, undo: test -e may-undo}
";

fn done(sandbox: &Sandbox) -> String {
    std::fs::read_to_string(sandbox.path("done")).unwrap_or_default().replace('\n', " ")
}

#[test]
fn a_fault_is_undone_after_its_length_or_else_at_the_end() {
    let sandbox = scenario(PLAN, "FAULT 0 a\nFAULT 1 b 0.5\nSUBMIT 2 1 0.1 0\n");
    sandbox.ok("execute-workload-test -n t -p plan.yaml");
    assert_eq!(done(&sandbox), "a b undo-b undo-a ");
    sandbox.ok("killrun -n t");
    assert_eq!(done(&sandbox), "a b undo-b undo-a ");
    let graph = sandbox.ok("generate-graph -n t -r stacked-vms -t svg -o -").prints(">Fault a<").prints(">Fault b<");
    assert!(!graph.stdout.contains("Plan&apos;s fault"));
}

#[test]
fn an_interrupt_undoes_it_and_so_does_killrun_after_the_drivers_death() {
    for (signal, left) in [(Signal::INT, "a undo-a "), (Signal::KILL, "a ")] {
        let sandbox = scenario(PLAN, "FAULT 0 a 600\n");
        let driver = sandbox.start("execute-workload-test -n t -p plan.yaml");
        sandbox.wait_for_events("t", "step_done", 1);
        driver.signal(signal);
        driver.finish();
        assert_eq!(done(&sandbox), left);
        sandbox.ok("killrun -n t");
        assert_eq!(done(&sandbox), "a undo-a ");
    }
}

#[test]
fn a_command_that_fails_is_undone_too_and_fails_the_verdict() {
    let sandbox = scenario(PLAN, "FAULT 0 half\n");
    let summary = sandbox.run("run -p plan.yaml -f workload.def --json").exits(6).json();
    assert_eq!(
        (&check(&summary, "failed_steps")["verdict"], done(&sandbox).as_str()),
        (&"fail".into(), "half undo-half ")
    );
}

#[test]
fn a_run_is_not_down_while_an_undo_is_owed() {
    let sandbox = scenario(PLAN, "FAULT 0 stuck\n");
    sandbox
        .run("run -n t -p plan.yaml -f workload.def")
        .exits(4)
        .warns("what a FAULT did (the plan's faults.stuck.undo failed");
    wait_until("the run's processes to end", || sandbox.processes().is_empty());
    sandbox.write("may-undo", "");
    sandbox.ok("killrun -n t");
}

#[test]
fn an_unknown_name_or_program_is_refused_before_anything_starts() {
    let sandbox = scenario(PLAN, "FAULT 0 stuk\n");
    sandbox.run("run -p plan.yaml -f workload.def").exits(2).warns("did you mean `stuck`?");
    sandbox.run("simulate -p plan.yaml -f workload.def").exits(2).warns("did you mean `stuck`?");
    sandbox.write("workload.def", "FAULT 0 a\n");
    sandbox
        .run("run -p plan.yaml -f workload.def --set faults.a.undo=no-such-program")
        .exits(2)
        .warns("faults.a.undo cannot work");
    assert_eq!(done(&sandbox), "");
}

#[test]
fn a_simulation_runs_no_command_and_does_not_pass() {
    let sandbox = scenario(PLAN, "SUBMIT 0 1 1 0\nFAULT 0 a\n");
    let summary = sandbox.run("simulate -p plan.yaml -f workload.def --json").exits(6).json();
    assert_eq!(check(&summary, "untested_faults")["detail"], "FAULT at 0 s cannot be simulated");
    assert_eq!(done(&sandbox), "");
}
