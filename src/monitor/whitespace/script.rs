//! What a job's script tells at a glance.

use serde::Serialize;

use crate::engine::model::wording::shortened;

const PREVIEW_LINES: usize = 60;
const PREVIEW_COLUMNS: usize = 200;
/// Lines that start with these words tidy up after the real work.
const INCIDENTAL: [&str; 15] =
    ["echo", "exit", "date", "done", "fi", "esac", "}", "wait", "cd", "rm", "mv", "cp", "popd", "EOF", "printf"];

#[derive(Debug, Serialize)]
pub struct Script {
    /// The last line that does real work.
    pub last_command: Option<String>,
    pub preview: String,
}

fn commands(script: &str) -> impl DoubleEndedIterator<Item = &str> {
    script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

impl Script {
    pub fn preview(script: &str) -> Self {
        let narrow = |line: &str| shortened(line, PREVIEW_COLUMNS);
        let mut lines = script.trim_end().lines();
        let mut preview: Vec<String> = lines.by_ref().take(PREVIEW_LINES).map(narrow).collect();
        preview.extend(lines.next().map(|_| "…".to_owned()));
        let does_work = |line: &&str| !INCIDENTAL.contains(&line.split([' ', '\t', ';']).next().unwrap_or_default());
        let last_command = commands(&script.replace("\\\n", " ")).rfind(does_work).map(narrow);
        Self { last_command, preview: preview.join("\n") }
    }
}

/// The most ranks that any `mpirun` or `mpiexec` starts. Unknown if one of them leaves the number to Slurm or a variable.
pub fn most_ranks(script: &str) -> Option<u32> {
    if !script.contains("mpi") {
        return None;
    }
    let mut most = None;
    for line in commands(&script.replace("\\\n", " ")) {
        let words = line.split([' ', '\t', '"', '\'', '=']).filter(|word| !word.is_empty());
        let is_launcher = |word: &&str| {
            matches!(word.rsplit(['/', '.']).find(|part| part.starts_with("mpi")), Some("mpirun" | "mpiexec"))
        };
        let mut launch = words.skip_while(|word| !is_launcher(word)).peekable();
        if launch.peek().is_some() {
            launch.find(|word| matches!(*word, "-np" | "--np" | "-n" | "--n"))?;
            most = most.max(Some(launch.next()?.parse().ok()?));
        }
    }
    most
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn ranks_count_only_when_every_launch_states_them() {
        assert_eq!(
            most_ranks("#SBATCH -n 64\n# mpirun -np 64 a\n/opt/bin/mpirun \\\n -np 8 a\nmpiexec -n 2 b"),
            Some(8)
        );
        assert_eq!(most_ranks("sbatch -n 64 --wrap='mpirun -np 4 a'"), Some(4));
        for script in ["mpirun -np $SLURM_NTASKS a", "mpirun -np 2 a\nmpirun b", "module load openmpi\nsrun -n 2 a"] {
            assert_eq!(most_ranks(script), None, "{script}");
        }
    }

    #[test]
    fn the_last_command_skips_comments_and_tidying() {
        let script = Script::preview("#!/bin/sh\nfor i in 1 2; do\n  ./solve $i\ndone\necho finished\n# end\n");
        assert_eq!(script.last_command.as_deref(), Some("./solve $i"));
        assert_eq!(Script::preview(&"x\n".repeat(500)).preview.lines().count(), PREVIEW_LINES + 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_script_has_a_short_preview_and_only_ranks_that_it_states(
            script in r"((mpirun|mpiexec|-np|[0-9]{1,11}|#|é{0,300}|\\)[ \n=]){0,12}",
        ) {
            let preview = Script::preview(&script).preview;
            prop_assert!(preview.lines().all(|line| line.chars().count() <= PREVIEW_COLUMNS + 1));
            prop_assert!(most_ranks(&script).is_none_or(|ranks| script.contains(&ranks.to_string())));
        }
    }
}
