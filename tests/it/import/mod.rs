//! `import`, from each kind of log.

mod legacy;
mod sacct;
mod torque;

use crate::sandbox::Sandbox;

/// These columns of each row of an export, joined by spaces.
fn exported(sandbox: &Sandbox, run: &str, table: &str, columns: &str) -> Vec<String> {
    let rows = sandbox.ok(&format!("export -n {run} --table {table}")).csv();
    rows.iter().map(|row| columns.split(' ').map(|column| &*row[column]).collect::<Vec<_>>().join(" ")).collect()
}
