//! Slurm's accounting database, from `sacctmgr dump`, a script of sacctmgr commands, or the tables of `sacctmgr show`
//! and `sshare`. One file may hold several of these.

mod dump;
mod options;
mod script;
mod table;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use self::options::Applied;
use self::table::Table;
use super::fields::{Place, Value};
use crate::engine::model::wording::suggestion;
use crate::engine::sched::slurm::accounts::{Accounts, Association};
use crate::sys::exit::Exit;
use crate::sys::textfile;

const LIMIT_MIB: u64 = 256;

struct Database<'a> {
    accounts: Accounts,
    /// Empty if the configuration does not name it.
    cluster: &'a str,
    unmodelled: BTreeSet<String>,
    /// How many accounts come from a table that does not show their parents.
    unplaced: usize,
}

/// Tables of usage come after the files that define their associations.
pub fn read(paths: &[PathBuf], cluster: &str, notes: &mut Vec<String>, warnings: &mut Vec<String>) -> Result<Accounts> {
    let mut database = Database { accounts: Accounts::default(), cluster, unmodelled: BTreeSet::new(), unplaced: 0 };
    for path in paths {
        let (text, origin): (_, Arc<str>) = (textfile::read(path, LIMIT_MIB)?, textfile::name(path).into());
        let (mut table, mut parent, mut is_empty) = (None::<Table>, 0, true);
        for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
            let (place, code) = (Place::Line(origin.clone(), number), line.trim().trim_start_matches("sacctmgr: "));
            if code.is_empty() || code.starts_with('#') {
                continue;
            }
            is_empty = false;
            if let Some(header) = Table::of_header(line) {
                table = Some(header);
            } else if dump::is_line(code) {
                dump::take(&mut database, code, &place, &mut parent)?;
            } else if let Some(table) = table.as_mut().filter(|table| table.has_row(line)) {
                table.take(&mut database, line, &place)?;
            } else {
                script::take(&mut database, code, &place)?;
            }
        }
        if is_empty {
            return Err(Exit::Input.because(format!("{origin} has no associations, QOS or usage")));
        }
    }
    if !database.unmodelled.is_empty() {
        notes
            .push(format!("not modelled, of associations and QOS: {}", Vec::from_iter(database.unmodelled).join(", ")));
    }
    if database.unplaced > 1 {
        warnings.push(
            "the table of associations does not show each account's parent, so all are taken to be directly under \
             root; save `sacctmgr -P show assoc tree`"
                .into(),
        );
    }
    Ok(database.accounts)
}

impl Database<'_> {
    fn account(&self, name: &str, place: &Place) -> Result<usize> {
        self.accounts.find([name, "", ""]).ok_or_else(|| place.error(format!("no earlier line defines account {name}")))
    }

    fn note(&mut self, applied: Applied, value: &Value, of: &str) -> Result<()> {
        match applied {
            Applied::Unknown => return Err(value.place.error(format!("`{}` is not an option of {of}", value.key))),
            Applied::Unmodelled => _ = self.unmodelled.insert(value.key.clone()),
            Applied::Taken | Applied::Irrelevant => {}
        }
        Ok(())
    }

    fn set(&mut self, association: usize, value: &Value) -> Result<()> {
        let applied = options::of_association(&mut self.accounts, association, value)?;
        self.note(applied, value, "an association")
    }

    fn set_qos(&mut self, qos: usize, value: &Value) -> Result<()> {
        let applied = options::of_qos(&mut self.accounts.qos[qos], value)?;
        self.note(applied, value, "a QOS")
    }
}

/// `subject` is `account`, `user` or `qos`. A user's change is for each of their associations, and `ALL` is everyone.
pub fn change(accounts: &mut Accounts, subject: &str, name: &str, value: &Value) -> Result<()> {
    let names: Vec<String> = match subject {
        "qos" => accounts.qos.iter().map(|qos| qos.name.clone()).collect(),
        "user" => accounts.associations.iter().map(|it| it.user.clone()).collect(),
        _ => {
            let own = |it: &Association| if it.user.is_empty() { it.account.clone() } else { String::new() };
            accounts.associations.iter().map(own).collect()
        }
    };
    let is_meant = |own: &str| !own.is_empty() && (own.eq_ignore_ascii_case(name) || name == "ALL");
    if !names.iter().any(|own| is_meant(own)) {
        let hint = suggestion(name, names.iter().map(String::as_str));
        return Err(value.place.error(format!("no file defines the {subject} {name}{hint}")));
    }
    for index in (0..names.len()).filter(|&index| is_meant(&names[index])) {
        let applied = match subject {
            "qos" => options::of_qos(&mut accounts.qos[index], value)?,
            _ => options::of_association(accounts, index, value)?,
        };
        if applied != Applied::Taken {
            return Err(value.place.error(format!("the twin has no `{}` for this {subject}", value.key)));
        }
    }
    Ok(())
}
