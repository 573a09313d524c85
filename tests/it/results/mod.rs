//! Commands that read stored runs.

mod compare;
mod evidence;
mod gate;
mod graphs;
mod report;
mod secrets;
mod tables;

use crate::sandbox::{Sandbox, shipped};

/// Holds `demo-amqp`: 12 jobs, 4 workers, a kill and a controller outage.
fn with_demo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("import -n demo-amqp --legacy '{}'", shipped("tests/fixtures/legacy-run/amqp")));
    sandbox
}

/// Stores a run from rows of `JobID|User|State|Submit|Start|End`, with times as seconds.
fn store(sandbox: &Sandbox, name: &str, rows: impl IntoIterator<Item = impl AsRef<str>>) {
    let mut text = String::from("JobID|User|State|Submit|Start|End\n");
    for row in rows {
        let cells = row.as_ref().split('|').enumerate().map(|(column, cell)| match cell.parse::<u64>() {
            Ok(second) if column >= 3 => (1_700_000_000 + second).to_string(),
            _ => cell.to_owned(),
        });
        text += &(cells.collect::<Vec<_>>().join("|") + "\n");
    }
    sandbox.write("sacct.txt", text);
    sandbox.ok(&format!("import -n {name} --sacct sacct.txt --zone UTC"));
}

/// The text in an SVG picture, or in a page's pictures.
fn labels(svg: &str) -> Vec<&str> {
    svg.split("aria-label=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect()
}
