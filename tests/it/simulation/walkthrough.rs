//! The walk-through's commands print what the page says that they do.

use std::fs;

use crate::sandbox::{Sandbox, shipped};

#[test]
fn the_page_shows_real_output() {
    let sandbox = Sandbox::new();
    for file in ["plans/kubernetes.yaml", "plans/kubernetes/worker.yaml", "workloads/long-jobs.def"] {
        sandbox.write(file, fs::read(shipped(file)).unwrap());
    }
    assert_shows_real_output(&sandbox, "docs/guides/keda.md", 4);
}

#[test]
fn so_does_the_page_on_findings() {
    assert_shows_real_output(&Sandbox::new(), "docs/guides/findings.md", 1);
}

fn assert_shows_real_output(sandbox: &Sandbox, page: &str, count: usize) {
    let page = fs::read_to_string(shipped(page)).unwrap().replace("\\\n", "");
    let sessions: Vec<&str> = page.split("```").filter_map(|block| block.strip_prefix("console\n$ epumgmt ")).collect();
    assert_eq!(sessions.len(), count);
    for session in sessions {
        let (command, shown) = session.split_once('\n').unwrap();
        let printed = sandbox.run(command).stdout;
        for excerpt in shown.split("…\n") {
            assert!(printed.contains(excerpt), "`{command}` printed no\n{excerpt}\nin\n{printed}");
        }
    }
}
