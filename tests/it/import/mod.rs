//! `import`, from each kind of log.

mod legacy;
mod pbs;
mod sacct;
mod sacct_exports;
mod torque;

use crate::sandbox::{Sandbox, shipped};

fn sample(name: &str) -> String {
    std::fs::read_to_string(shipped(&format!("tests/fixtures/{name}"))).unwrap()
}

/// These columns of each row of an export, joined by spaces.
fn exported(sandbox: &Sandbox, run: &str, table: &str, columns: &str) -> Vec<String> {
    let rows = sandbox.ok(&format!("export -n {run} --table {table}")).csv();
    rows.iter().map(|row| columns.split(' ').map(|column| &*row[column]).collect::<Vec<_>>().join(" ")).collect()
}
