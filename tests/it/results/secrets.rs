//! What users pass on holds no secret, and no byte that a terminal would obey.

use crate::sandbox::Sandbox;

const COMMAND: &str = r#"curl -H "Authorization: Bearer s3cret" -u bob:s3cret --api-key s3cret --odd hunter2"#;

fn with_two_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("workload.def", "SUBMIT 0 1 1 0");
    for run in ["a", "b"] {
        sandbox.write("plan.yaml", format!("# was {COMMAND}\njob:\n  command: |\n    {COMMAND} {run}\n"));
        sandbox.ok(&format!("simulate -n {run} -p plan.yaml -f workload.def"));
    }
    sandbox
}

#[test]
fn pages_leave_out_the_arguments_of_commands_unless_asked() {
    let sandbox = with_two_runs();
    for command in ["report -n a", "compare a b", "sweep -p plan.yaml -f workload.def --seeds 1"] {
        let page = sandbox.ok(&format!("{command} -o -")).prints("curl …").stdout;
        assert!(page.starts_with("<!DOCTYPE html>") && page.trim_end().ends_with("</html>"), "{command}");
        assert!(!page.contains("s3cret") && !page.contains("hunter2"), "{command}");
        assert!(
            !sandbox.ok(&format!("{command} -o - --show-commands")).prints("--odd hunter2").stdout.contains("s3cret")
        );
    }
    assert!(!sandbox.path("-").exists());
}

#[test]
fn a_sweep_masks_what_was_set_and_its_command_still_runs() {
    let sandbox = with_two_runs();
    sandbox.write("scale.sh", r#"test "$1 $3" = '--token --size' && echo "{\"size\": $4}""#);
    let line = "sweep -f workload.def --seeds 1 --set queue.type=amqp --set queue.url=amqp://u1:s3cret@127.0.0.1/ \
                --set 'job.command=login --token s3cret' --set pool.slots=0,1,2 \
                --set 'controller.policy={type: command, command: sh scale.sh --token s3cret --size 1}'";
    for flags in ["", "--csv", "--json", "-o -", "-o - --show-commands"] {
        let ran = sandbox.ok(&format!("{line} {flags}"));
        assert!(!(ran.stdout + &ran.stderr).contains("s3cret"), "{flags}");
    }
    let with_env = sandbox.ok("sweep -f workload.def --set queue.type=slurm --set queue.env.A=s3cret --csv");
    assert!(!with_env.prints("queue.env.A").stdout.contains("s3cret"));
    let found = sandbox.ok(&format!("{line} --json")).json();
    let replay = found["settings"][1]["replay"].as_str().unwrap().strip_prefix("epumgmt ").unwrap();
    assert_eq!(sandbox.ok(&format!("{replay} --json")).json()["jobs"]["completed"], 1);
}

#[test]
fn a_dash_is_standard_output_for_a_graph_too() {
    let sandbox = with_two_runs();
    assert!(sandbox.ok("generate-graph -n a -r waits -t svg -o -").stdout.trim_end().ends_with("</svg>"));
    sandbox.run("generate-graph -n a -o -").exits(2).warns("choose it with -r");
    sandbox.run("compare a b --graphs -").exits(2).warns("name a folder");
    sandbox.run("compare a b --json -o -").exits(2).warns("name a file");
    assert!(!sandbox.path("-").exists());
}

#[test]
fn an_escape_byte_in_a_name_reaches_no_table_or_page() {
    let sandbox = Sandbox::new();
    super::store(&sandbox, "odd", ["1|u\x1b[2J|COMPLETED|0|1|2", "2|u2|COMPLETED|0|1|9"]);
    for line in ["export -n odd --table jobs", "report -n odd -o -", "compare odd odd -o -", "summary -n odd"] {
        assert!(!sandbox.ok(line).prints("u\u{fffd}[2J").stdout.contains('\x1b'), "{line}");
    }
}
