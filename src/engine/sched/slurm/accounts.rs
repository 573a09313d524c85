//! Slurm's accounting database: the tree of associations, the QOS, and the limits of both.

use std::collections::BTreeMap;
use std::fmt;

pub const ROOT: &str = "root";

/// Whose jobs a limit is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// All those of a QOS, or of an association and those below it.
    Group,
    User,
    Account,
    Job,
    /// A job, on each of its nodes.
    Node,
    /// A job, from below.
    Least,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    Tres(String),
    /// A resource times the minutes that are left of the time limit.
    Minutes(String),
    Running,
    Submitted,
    /// In minutes.
    Wall,
}

pub type Limits = BTreeMap<(Scope, Measure), f64>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Association {
    pub account: String,
    /// Empty for an account's own.
    pub user: String,
    /// Empty if it is for all.
    pub partition: String,
    /// Absent for the root.
    pub parent: Option<usize>,
    /// Absent for `Fairshare=parent`.
    pub shares: Option<u32>,
    pub priority: Option<u32>,
    pub default_qos: Option<String>,
    pub limits: Limits,
    /// As `sshare` gave it.
    pub usage: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Qos {
    pub name: String,
    pub priority: u32,
    pub usage_factor: f64,
    /// In lower case.
    pub flags: Vec<String>,
    pub limits: Limits,
}

/// The first association is the root, and a parent need not come before its children.
#[derive(Clone, Debug, PartialEq)]
pub struct Accounts {
    pub associations: Vec<Association>,
    pub qos: Vec<Qos>,
    pub default_accounts: BTreeMap<String, String>,
    /// By account, user and partition.
    places: BTreeMap<[String; 3], usize>,
}

impl Default for Accounts {
    /// What a new database has.
    fn default() -> Self {
        let root = Association { account: ROOT.into(), shares: Some(1), ..Association::default() };
        let mut accounts = Self {
            associations: vec![root],
            qos: Vec::new(),
            default_accounts: BTreeMap::new(),
            places: [([ROOT, "", ""].map(String::from), 0)].into(),
        };
        accounts.add(0, [ROOT, ROOT, ""]);
        accounts.add_qos("normal");
        accounts
    }
}

impl Accounts {
    /// By account, user and partition. Slurm keeps the first two in lower case.
    pub fn find(&self, [account, user, partition]: [&str; 3]) -> Option<usize> {
        self.places.get(&[account.to_lowercase(), user.to_lowercase(), partition.to_owned()]).copied()
    }

    /// Gives the one that is there already, if any.
    pub fn add(&mut self, parent: usize, [account, user, partition]: [&str; 3]) -> usize {
        let key = [account.to_lowercase(), user.to_lowercase(), partition.to_owned()];
        *self.places.entry(key).or_insert_with_key(|key| {
            let [account, user, partition] = key.clone();
            let (parent, shares) = (Some(parent), Some(1));
            self.associations.push(Association { account, user, partition, parent, shares, ..Association::default() });
            self.associations.len() - 1
        })
    }

    /// The account of a job that names none.
    pub fn default_account(&self, user: &str) -> &str {
        let user = user.to_lowercase();
        let first = || self.associations.iter().find(|it| it.user == user).map(|it| &it.account);
        self.default_accounts.get(&user).or_else(first).map_or(ROOT, String::as_str)
    }

    pub fn find_qos(&self, name: &str) -> Option<usize> {
        self.qos.iter().position(|qos| qos.name.eq_ignore_ascii_case(name))
    }

    pub fn add_qos(&mut self, name: &str) -> usize {
        self.find_qos(name).unwrap_or_else(|| {
            let name = name.to_lowercase();
            self.qos.push(Qos { name, priority: 0, usage_factor: 1.0, flags: Vec::new(), limits: Limits::new() });
            self.qos.len() - 1
        })
    }

    /// From this association up to the root.
    pub fn lineage(&self, association: usize) -> impl Iterator<Item = usize> + Clone {
        std::iter::successors(Some(association), |&child| self.associations[child].parent)
    }

    /// The nearest value on the way up.
    pub fn inherited<'a, T>(&'a self, association: usize, value: impl Fn(&'a Association) -> Option<T>) -> Option<T> {
        self.lineage(association).find_map(|index| value(&self.associations[index]))
    }
}

impl Qos {
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own.eq_ignore_ascii_case(flag))
    }
}

impl fmt::Display for Association {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.user.as_str() {
            "" => write!(out, "account {}", self.account),
            user => write!(out, "user {user} in account {}", self.account),
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tres(name) => out.write_str(name),
            Self::Minutes(name) => write!(out, "{name} minutes"),
            Self::Running => out.write_str("running jobs"),
            Self::Submitted => out.write_str("submitted jobs"),
            Self::Wall => out.write_str("minutes of wall time"),
        }
    }
}
