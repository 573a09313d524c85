//! A line of `sacctmgr dump`: `User - 'ann':Fairshare=3:QOS='normal,high'`.

use anyhow::Result;

use super::Database;
use crate::import::slurm::fields::{Place, Value, split};

const KINDS: [&str; 6] = ["cluster", "machine", "parent", "account", "user", "qos"];

fn parts(line: &str) -> Option<(String, &str)> {
    let (kind, rest) = line.split_once('-')?;
    Some((kind.trim().to_lowercase(), rest.trim())).filter(|(kind, _)| KINDS.contains(&kind.as_str()))
}

pub fn is_line(line: &str) -> bool {
    parts(line).is_some()
}

/// `parent` is the account that the last `Parent` line named.
pub fn take(database: &mut Database, line: &str, place: &Place, parent: &mut usize) -> Result<()> {
    let (kind, rest) = parts(line).unwrap_or_default();
    let words = split(rest, Some(':'), &['\'', '"']).ok_or_else(|| place.error("a quote is not closed"))?;
    let (name, words) = words.split_first().ok_or_else(|| place.error("the name is missing"))?;
    let mut options: Vec<Value> = Vec::new();
    for word in words {
        match (word.split_once('='), options.last_mut()) {
            // The colon of a time, or of a type as in `gres/gpu:a100=2`, is not quoted.
            (_, Some(last))
                if last.text.contains("gres/") && last.text.rsplit(',').next().is_some_and(|it| !it.contains('=')) =>
            {
                last.text = format!("{}:{word}", last.text);
            }
            (None, Some(last)) if word.bytes().all(|byte| byte.is_ascii_digit()) => {
                last.text = format!("{}:{word}", last.text)
            }
            (Some((key, text)), _) => options.push(place.value(key.trim(), text.trim())),
            (None, _) => return Err(place.error(format!("`{word}` is not of the form Option=value"))),
        }
    }
    options.retain(|option| !option.text.is_empty());
    let association = match kind.as_str() {
        "parent" => return database.account(name, place).map(|account| *parent = account),
        "qos" => {
            let qos = database.accounts.add_qos(name);
            return options.iter().try_for_each(|option| database.set_qos(qos, option));
        }
        "account" => database.accounts.add(*parent, [name, "", ""]),
        "user" => {
            let partition = options.extract_if(.., |option| option.is("Partition")).last().map(|it| it.text);
            let account = database.accounts.associations[*parent].account.clone();
            database.accounts.add(*parent, [&account, name, &partition.unwrap_or_default()])
        }
        _ => 0,
    };
    options.iter().try_for_each(|option| database.set(association, option))
}
