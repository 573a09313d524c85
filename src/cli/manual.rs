//! The tool's own documentation: `--help` by task, shell completions and man pages.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Subcommand;
use clap_complete::Shell;

use super::output;

const GROUPS: [(&str, &[&str]); 7] = [
    ("Start here", &["run", "starter-plan", "simulate", "search", "report"]),
    ("Run in steps", &["launch", "execute-workload-test", "killrun", "worker", "work-producer"]),
    (
        "Look at or steer a live run",
        &[
            "status",
            "find-workers",
            "load",
            "fetchkill",
            "reconfigure-n",
            "logfetch",
            "torque-logfetch",
            "update-events",
            "find-versions",
        ],
    ),
    ("Read results", &["list", "summary", "generate-graph", "export", "compare", "import", "remove"]),
    (
        "Ask what if",
        &[
            "generate-workload-definition",
            "sweep",
            "try-scaler",
            "schedule",
            "request-sequence",
            "experiment",
            "pools",
            "offers-bench",
        ],
    ),
    ("Watch a Slurm cluster", &["monitor", "whitespace", "gather"]),
    ("Set up your shell", &["completions", "man-pages"]),
];

/// Lists the commands by task. clap has headings only for flags.
pub fn group_commands(grammar: clap::Command) -> clap::Command {
    let (heading, literal) = (*grammar.get_styles().get_header(), *grammar.get_styles().get_literal());
    let width = grammar.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);
    let mut listing = String::new();
    for (title, names) in GROUPS {
        listing += &format!("{heading}{title}:{heading:#}\n");
        for command in names.iter().filter_map(|name| grammar.find_subcommand(name)) {
            let (name, about) = (command.get_name(), command.get_about().unwrap_or_default());
            listing += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
        }
        listing += "\n";
    }
    grammar.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{heading}Options:{heading:#}\n{{options}}\n\n\
         `epumgmt COMMAND --help` gives a command's flags and an example.\n"
    ))
}

#[derive(Subcommand)]
pub enum Command {
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  epumgmt completions bash > ~/.local/share/bash-completion/completions/epumgmt")]
    Completions {
        /// Which shell
        shell: Shell,
    },
    /// Write a man page for each command
    #[command(after_help = "Example:\n  epumgmt man-pages ~/.local/share/man/man1")]
    ManPages {
        /// The folder, which is made if it is missing
        dir: PathBuf,
    },
}

impl Command {
    pub fn run(self, mut grammar: clap::Command) -> Result<()> {
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut grammar, "epumgmt", &mut script);
                output::write(|out| out.write_all(&script))
            }
            Self::ManPages { dir } => {
                let written = std::fs::create_dir_all(&dir).and_then(|()| clap_mangen::generate_to(grammar, &dir));
                written.with_context(|| format!("cannot write man pages in {}", dir.display()))?;
                output::line(dir.join("epumgmt.1").display())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_in_one_group_and_has_an_example() {
        let grammar = crate::cli::Arguments::command();
        let shown: Vec<_> = grammar.get_subcommands().filter(|command| !command.is_hide_set()).collect();
        let mut names: Vec<&str> = shown.iter().map(|command| command.get_name()).collect();
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        names.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, names);
        for command in shown {
            let example = command.get_after_help().unwrap_or_default().to_string();
            assert!(example.contains(&format!("epumgmt {}", command.get_name())), "{}", command.get_name());
        }
    }
}
