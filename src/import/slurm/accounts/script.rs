//! A command of sacctmgr: `add user ann account=physics fairshare=3`.

use anyhow::Result;

use super::Database;
use crate::engine::sched::slurm::accounts::{Association, ROOT};
use crate::import::slurm::fields::{Place, Value, join_pairs, split};
use crate::sys::textfile::excerpt;

/// One command makes one for each of its users in each of its accounts and partitions.
const MOST_ASSOCIATIONS: usize = 1_000_000;
/// They change nothing.
const QUERIES: [&str; 8] = ["list", "show", "dump", "exit", "quit", "set", "echo", "reconfigure"];

#[derive(Default)]
struct Command {
    names: Vec<String>,
    accounts: Vec<String>,
    partitions: Vec<String>,
    is_for_another_cluster: bool,
    options: Vec<Value>,
}

pub fn take(database: &mut Database, line: &str, place: &Place) -> Result<()> {
    let code = line.split(" #").next().unwrap_or(line);
    let words = split(code, None, &['\'', '"']).ok_or_else(|| place.error("a quote is not closed"))?;
    let mut words = join_pairs(words).into_iter().filter(|word| !word.starts_with('-') && !word.ends_with("sacctmgr"));
    let verb = words.next().unwrap_or_default().to_lowercase();
    if QUERIES.contains(&verb.as_str()) {
        return Ok(());
    }
    let subject = words.next().unwrap_or_default().to_lowercase();
    let adds = ["add", "create"].contains(&verb.as_str());
    let removes = ["remove", "delete"].contains(&verb.as_str());
    if !adds && !removes && !["modify", "update"].contains(&verb.as_str()) {
        return Err(place.error(format!(
            "`{}` is no sacctmgr command, no line of `sacctmgr dump`, and no row under a header of `sacctmgr -P show`",
            excerpt(line, 40)
        )));
    }
    let command = Command::parse(words, &subject, adds, database.cluster, place);
    if command.is_for_another_cluster {
        return Ok(());
    } else if adds && command.names.is_empty() {
        return Err(place.error("the name is missing"));
    }
    let is_named =
        |name: &str| command.names.is_empty() || command.names.iter().any(|own| own.eq_ignore_ascii_case(name));
    let is_user = subject.starts_with("user");
    let associations: Vec<usize> = match subject.trim_end_matches('s') {
        "qo" => {
            command.names.iter().filter(|_| adds).for_each(|name| _ = database.accounts.add_qos(name));
            if removes {
                database.accounts.qos.retain(|qos| !is_named(&qos.name));
            }
            let meant = Vec::from_iter(
                (0..database.accounts.qos.len()).filter(|&it| is_named(&database.accounts.qos[it].name)),
            );
            return meant
                .into_iter()
                .try_for_each(|qos| command.options.iter().try_for_each(|it| database.set_qos(qos, it)));
        }
        "account" | "acct" | "user" if removes => {
            return Err(place.error("a script may not remove users or accounts; give `sacctmgr dump` of the result"));
        }
        "cluster" => vec![0],
        "account" | "acct" if adds => {
            command.names.iter().map(|name| database.accounts.add(0, [name, "", ""])).collect()
        }
        "user" if adds => command.add_users(database, place)?,
        "account" | "acct" | "user" => {
            let lists =
                |list: &[String], name: &str| list.is_empty() || list.iter().any(|it| it.eq_ignore_ascii_case(name));
            let is_meant = |it: &Association| {
                it.user.is_empty() != is_user
                    && is_named(if is_user { &it.user } else { &it.account })
                    && lists(&command.accounts, &it.account)
                    && lists(&command.partitions, &it.partition)
            };
            let all = database.accounts.associations.iter().enumerate();
            all.filter(|(_, association)| is_meant(association)).map(|(index, _)| index).collect()
        }
        "coordinator" | "tre" | "resource" | "wckey" | "federation" => Vec::new(),
        _ => return Err(place.error(format!("`{subject}` is not a cluster, account, user or QOS"))),
    };
    associations.into_iter().try_for_each(|index| command.options.iter().try_for_each(|it| database.set(index, it)))
}

impl Command {
    /// What follows `set` is an option; in `add`, so is all that does not say what is added.
    fn parse(words: impl Iterator<Item = String>, subject: &str, adds: bool, cluster: &str, place: &Place) -> Self {
        let (mut command, mut is_setting) = (Self::default(), false);
        for word in words {
            if ["set", "where"].iter().any(|mark| word.eq_ignore_ascii_case(mark)) {
                is_setting = word.eq_ignore_ascii_case("set");
                continue;
            }
            let (key, text) = word.split_once('=').unwrap_or(("name", &word));
            let (value, plain) = (place.value(key, text), key.to_lowercase());
            let list = value.list().map(String::from).collect::<Vec<_>>();
            match plain.trim_end_matches('s') {
                _ if is_setting && !adds && word.contains('=') => command.options.push(value),
                key if key == "name" || key == subject.trim_end_matches('s') => command.names.extend(list),
                "account" => command.accounts.extend(list),
                "partition" => command.partitions.extend(list),
                "cluster" => {
                    command.is_for_another_cluster =
                        !cluster.is_empty() && !list.iter().any(|it| it.eq_ignore_ascii_case(cluster));
                }
                _ if adds => command.options.push(value),
                _ => {}
            }
        }
        command
    }

    fn add_users(&self, database: &mut Database, place: &Place) -> Result<Vec<usize>> {
        let default = self.options.iter().find(|it| it.is("DefaultAccount")).map_or(ROOT, |it| it.text.as_str());
        let (default, any) = ([default.to_owned()], [String::new()]);
        let lists = [&self.names, &self.accounts, &self.partitions];
        let count = lists.iter().fold(1_usize, |count, list| count.saturating_mul(list.len().max(1)));
        if count.saturating_add(database.accounts.associations.len()) > MOST_ASSOCIATIONS {
            return Err(place.error(format!("there are more than the limit of {MOST_ASSOCIATIONS} associations")));
        }
        let mut added = Vec::new();
        for account in if self.accounts.is_empty() { &default[..] } else { &self.accounts } {
            let parent = database.account(account, place)?;
            for partition in if self.partitions.is_empty() { &any[..] } else { &self.partitions } {
                added.extend(self.names.iter().map(|user| database.accounts.add(parent, [account, user, partition])));
            }
        }
        Ok(added)
    }
}
