//! The shell commands by which a plan reaches a pool and a scaler that are someone else's.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::engine::model::RunName;
use crate::sys::exit::Exit;
use crate::sys::remote::{Invocation, Output, Shell};

/// Parses the script `$1` without running it, and looks for the program `$2`.
const CHECK: &str = r#"sh -nc "$1" sh || exit
case $2 in
  '') ;;
  */*) test -f "$2" && test -x "$2" ;;
  *) command -v "$2" ;;
esac || { echo "$2 is not a program that can be run" >&2; exit 127; }"#;

pub struct PlanCommands {
    /// Where they run.
    pub working_dir: PathBuf,
    pub run: RunName,
}

impl PlanCommands {
    /// `values` are its `$1`, `$2`, … and also environment variables; they are never pasted into it.
    pub async fn run(&self, key: &str, command: &str, values: &[(&str, String)]) -> Result<Output> {
        let output = self.execute(key, command, values).await.and_then(Output::success);
        output.with_context(|| format!("the plan's {key} failed"))
    }

    /// Refuses what can be seen to be wrong with a command that must not be tried out.
    pub async fn check(&self, key: &str, command: &str) -> Result<()> {
        let program = first_program(command).unwrap_or_default();
        let output =
            self.execute(key, CHECK, &[("SCRIPT", command.to_owned()), ("PROGRAM", program.to_owned())]).await?;
        match output.code {
            Some(0) => Ok(()),
            _ => Err(Exit::Usage.because(format!("the plan's {key} cannot work: {}", output.stderr.trim()))),
        }
    }

    async fn execute(&self, key: &str, command: &str, values: &[(&str, String)]) -> Result<Output> {
        // A scaler that the command starts in the background would hold a pipe open, so output goes through files.
        let (stdout, stderr) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
        let paths = [self.working_dir.as_path(), stdout.path(), stderr.path()].map(|path| path.to_string_lossy());
        let script = r#"cd "$1" && exec >"$2" 2>"$3" </dev/null && shift 3 && exec sh -c "$@""#;
        let mut invocation =
            Invocation::script(script).args(paths).args([command, key]).env("EPUMGMT_RUN", self.run.as_str());
        for (name, value) in values {
            invocation = invocation.arg(value).env(name, value);
        }
        // A kill that hangs must not strike later. What a restart has started is the user's own scaler.
        let mut output = Shell::Local.run(&invocation.ends_whole(key != "controller.restart")).await?;
        output.stdout = std::fs::read(stdout.path())?;
        output.stderr += &String::from_utf8_lossy(&std::fs::read(stderr.path())?);
        Ok(output)
    }
}

/// `None` unless the command starts with a plain word that the shell will look up.
fn first_program(command: &str) -> Option<&str> {
    let mut words = command.split_whitespace();
    let word = words.next().filter(|word| word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c)))?;
    let defines_a_function = words.next().is_some_and(|next| next.starts_with('('));
    (!defines_a_function).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_first_word_is_taken_for_a_program() {
        assert_eq!(first_program(" ./scaler kill \"$1\""), Some("./scaler"));
        for command in ["A=1 kubectl", "$HOME/kill", "~/kill", "(cd x; y)", "f () { x; }; f", "'my scaler'", "# x\ny"] {
            assert_eq!(first_program(command), None, "{command}");
        }
    }
}
