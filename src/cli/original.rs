//! The original epumgmt's command line: `-a ACTION`, any letter case, flags before the action, and every flag on
//! every action.

use std::ffi::OsString;

use clap::{Arg, ArgAction, ArgMatches, Command};

const ACTIONS: [&str; 12] = [
    "execute-workload-test",
    "fetchkill",
    "find-versions",
    "find-workers",
    "generate-graph",
    "killrun",
    "load",
    "logfetch",
    "reconfigure-n",
    "status",
    "torque-logfetch",
    "update-events",
];

/// The long name, the short name, and whether it takes a value.
const FLAGS: [(&str, Option<char>, bool); 13] = [
    ("name", Some('n'), true),
    ("conf", Some('c'), true),
    ("cloudinitdir", Some('C'), true),
    ("killnum", Some('k'), true),
    ("controller", None, true),
    ("newn", None, true),
    ("write-report", None, true),
    ("workloadfilename", Some('f'), true),
    ("workloadtype", Some('w'), true),
    ("graphname", Some('r'), true),
    ("graphtype", Some('t'), true),
    ("no-update", None, false),
    ("no-fetch", None, false),
];

const IGNORED: &str = "ignored --";

/// Lets each of the original's actions take the flags that it has no use for.
pub fn accept_flags(grammar: Command) -> Command {
    grammar.mut_subcommands(|mut action| {
        if !ACTIONS.contains(&action.get_name()) {
            return action;
        }
        for (long, short, takes_value) in FLAGS {
            let names = |flag: &Arg| {
                flag.get_long() == Some(long) || flag.get_all_aliases().is_some_and(|all| all.contains(&long))
            };
            if !action.get_arguments().any(names) {
                let flag =
                    Arg::new(format!("{IGNORED}{long}")).long(long).short(short).hide(true).action(ArgAction::Append);
                action = action.arg(if takes_value { flag } else { flag.num_args(0).default_missing_value("") });
            }
        }
        action
    })
}

pub fn ignored_flags(matches: &ArgMatches) -> Vec<String> {
    let Some((action, flags)) = matches.subcommand() else { return Vec::new() };
    let ignored = flags.ids().filter_map(|id| id.as_str().strip_prefix(IGNORED));
    let notice = |flag: &str| match flag {
        "conf" | "cloudinitdir" => format!("notice: --{flag} is ignored; a run's settings are in its plan (-p)"),
        _ => format!("notice: --{flag} is ignored; {action} has no use for it"),
    };
    ignored.map(notice).collect()
}

fn takes_value(word: &str) -> bool {
    let is = |long: &str, short: Option<char>| {
        word.strip_prefix("--") == Some(long) || short.is_some_and(|short| word == format!("-{short}"))
    };
    FLAGS.iter().any(|&(long, short, takes_value)| takes_value && is(long, short))
}

/// Moves the action to the front, in lower case. A positional action wins over `-a`, as in the original.
pub fn action_first(grammar: &Command, words: Vec<OsString>) -> Vec<OsString> {
    let mut words = words.into_iter();
    let mut arranged: Vec<OsString> = words.next().into_iter().collect();
    let (mut positional, mut flagged) = (None, None);
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        let attached =
            text.strip_prefix("--action=").or_else(|| text.strip_prefix("-a")).filter(|action| !action.is_empty());
        if text == "-a" || text == "--action" {
            match words.next() {
                Some(action) => flagged = Some(action.to_string_lossy().to_lowercase()),
                None => arranged.push(word),
            }
        } else if let Some(action) = attached {
            flagged = Some(action.to_lowercase());
        } else if takes_value(&text) {
            arranged.push(word);
            arranged.extend(words.next());
        } else if positional.is_none() && is_action(grammar, &text.to_lowercase(), flagged.as_deref()) {
            let action = text.to_lowercase();
            let is_original = ACTIONS.contains(&action.as_str());
            positional = Some(action);
            if !is_original {
                arranged.extend(words.by_ref());
            }
        } else {
            arranged.push(word);
        }
    }
    if let Some(action) = positional.or(flagged) {
        arranged.insert(arranged.len().min(1), action.into());
    }
    arranged
}

/// After `-a`, only the original's actions can override it: another word may be a run's name.
fn is_action(grammar: &Command, word: &str, flagged: Option<&str>) -> bool {
    match flagged {
        Some(flagged) => ACTIONS.contains(&word) && ACTIONS.contains(&flagged),
        None => word == "help" || grammar.find_subcommand(word).is_some(),
    }
}
