//! A table of `sacctmgr -P show assoc`, `sacctmgr -P show qos` or `sshare`.

use anyhow::Result;

use super::Database;
use crate::engine::sched::slurm::accounts::{Association, ROOT};
use crate::import::slurm::fields::{Fields, Place};

pub struct Table {
    columns: Vec<String>,
    /// The widths of padded columns, once the line of dashes has given them.
    widths: Option<Vec<usize>>,
    /// The accounts above the current row, by their indent, in a listing of the tree.
    above: Vec<usize>,
}

impl Table {
    pub fn of_header(line: &str) -> Option<Self> {
        let is_padded = !line.contains('|');
        let cells: Vec<&str> =
            if is_padded { line.split_whitespace().collect() } else { line.split('|').map(str::trim).collect() };
        let has = |name: &str| cells.contains(&name);
        // sacctmgr's padded tables cut names and limits short, and sshare's only names.
        let is_header = has("RawUsage") || (!is_padded && (has("Name") || has("Account") && has("User")));
        let columns = cells.iter().map(|cell| (*cell).to_owned()).collect();
        is_header.then(|| Self { columns, widths: is_padded.then(Vec::new), above: Vec::new() })
    }

    pub fn has_row(&self, line: &str) -> bool {
        self.widths.is_some() || line.contains('|')
    }

    pub fn take(&mut self, database: &mut Database, line: &str, place: &Place) -> Result<()> {
        let cells: Vec<&str> = match &mut self.widths {
            Some(widths) if line.starts_with('-') => {
                *widths = line.split_whitespace().map(str::len).collect();
                return Ok(());
            }
            Some(widths) => {
                let starts =
                    widths.iter().scan(0, |start, width| Some((std::mem::replace(start, *start + width + 1), width)));
                starts
                    .map(|(start, width)| line.get(start..(start + width).min(line.len())).unwrap_or_default())
                    .collect()
            }
            None => line.split('|').collect(),
        };
        if cells.len() != self.columns.len() {
            return Err(place.error(format!(
                "this row has {} cells, and its header {}",
                cells.len(),
                self.columns.len()
            )));
        }
        let mut row = Fields::default();
        self.columns.iter().zip(&cells).for_each(|(column, cell)| row.set(place.value(column, cell.trim())));
        let [name, cluster, account, user, partition] =
            ["Name", "Cluster", "Account", "User", "Partition"].map(|key| {
                let text = row.text(key).to_owned();
                row.remove(key);
                text
            });
        if !cluster.is_empty() && !database.cluster.is_empty() && !cluster.eq_ignore_ascii_case(database.cluster) {
            return Ok(());
        } else if account.is_empty() && name.is_empty() {
            return Err(place.error("this row names no account and no QOS"));
        } else if account.is_empty() {
            let qos = database.accounts.add_qos(&name);
            return row.values().try_for_each(|value| database.set_qos(qos, value));
        } else if account.ends_with('+') || user.ends_with('+') {
            return Err(place.error("a name is cut short; run sshare with -P"));
        }
        let depth = self.columns.iter().position(|column| column == "Account").map_or(0, |place| indent(cells[place]));
        let known = database.accounts.find([&account, &user, &partition]);
        let association = match known {
            Some(association) => association,
            None if user.is_empty() => {
                let has_parents = self.columns.iter().any(|column| column.starts_with("Par") && column != "Partition");
                database.unplaced += usize::from(depth == 0 && !has_parents);
                let parent = self.above.get(depth.wrapping_sub(1)).copied().unwrap_or(0);
                database.accounts.add(parent, [&account, "", ""])
            }
            None => {
                let parent = database.account(&account, place)?;
                // sshare lists a user's partitions only with -m.
                let is_theirs = |it: &Association| it.parent == Some(parent) && it.user == user;
                let all = &database.accounts.associations;
                let unfilled = row.get("RawUsage").filter(|_| partition.is_empty());
                let unfilled = unfilled.and_then(|_| all.iter().position(|it| is_theirs(it) && it.usage.is_none()));
                unfilled.unwrap_or_else(|| database.accounts.add(parent, [&account, &user, &partition]))
            }
        };
        if user.is_empty() {
            self.above.truncate(if account == ROOT { 0 } else { depth });
            self.above.push(association);
        }
        let usage = row.parse("RawUsage", |text| text.parse().ok().filter(|it| (0.0..1e30).contains(it)), "a usage")?;
        if usage.is_none() {
            return row.values().try_for_each(|value| database.set(association, value));
        }
        database.accounts.associations[association].usage = usage;
        let shares = row.get("RawShares").filter(|_| known.is_none());
        shares.map_or(Ok(()), |shares| database.set(association, &place.value("Fairshare", &shares.text)))
    }
}

fn indent(cell: &str) -> usize {
    cell.len() - cell.trim_start().len()
}
