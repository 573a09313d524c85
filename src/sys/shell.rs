//! Runs a plan's command in `sh`.

use std::process::Command;

use super::secret::redact;
use crate::engine::model::wording::{printable, shortened};

pub const LAST_BYTES: usize = 4096;
const LAST_LINES: usize = 6;
/// Holds a command that must not be among a process's arguments.
pub const COMMAND_VARIABLE: &str = "EPUMGMT_JOB_COMMAND";
/// How a command begins once its references have been filled.
const FIRST_VALUE: &str = "epumgmt_0=";

pub fn command(script: &str) -> Command {
    let mut shell = Command::new("sh");
    if script.starts_with(FIRST_VALUE) {
        // The plan's values may be secrets, and every user can read a process's arguments.
        shell
            .args(["-c", &format!(r#"eval "unset {COMMAND_VARIABLE}; ${COMMAND_VARIABLE}""#)])
            .env(COMMAND_VARIABLE, script);
    } else {
        shell.args(["-c", script]).env_remove(COMMAND_VARIABLE);
    }
    shell
}

/// The end of what a command printed, to follow a sentence about it.
pub fn last_words(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(&output[output.len().saturating_sub(LAST_BYTES)..]);
    let lines: Vec<&str> = text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let shown =
        lines[lines.len().saturating_sub(LAST_LINES)..].iter().map(|line| printable(&shortened(&redact(line), 200)));
    match lines.len() {
        0 => ". It printed nothing".to_owned(),
        _ => format!(". Its last output:\n  {}", Vec::from_iter(shown).join("\n  ")),
    }
}
