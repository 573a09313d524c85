//! Reads what a twin of a Slurm cluster is made from: its configuration, its accounting database and its history.

mod accounts;
mod change;
mod document;
mod fields;
pub mod history;
mod nodes;
mod partitions;
mod scheduling;
mod topology;
mod unmodelled;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::change::Change;
use self::document::Document;
use self::fields::Fields;
use crate::engine::model::Span;
use crate::engine::sched::slurm::accounts::Accounts;
use crate::engine::sched::slurm::config::{Config, Version};
use crate::hpc::slurm::gather::BLURRED_FLAG;

/// The release that the tests hold the twin to.
const ASSUMED_VERSION: Version = Version(22, 5);

/// A cluster as its files give it, before any default is filled in.
#[derive(Clone)]
pub struct Site {
    version: Version,
    document: Document,
    accounts: Accounts,
    notes: Vec<String>,
    /// What may make a result misleading.
    pub warnings: Vec<String>,
}

impl Site {
    /// `database` are files of associations, QOS and usage, in any of their forms.
    pub fn read(conf: &Path, database: &[PathBuf], version: Option<Version>) -> Result<Self> {
        let document = Document::read(conf)?;
        let stated = document.settings.parse("SLURM_VERSION", |text| text.parse().ok(), "a release of Slurm")?;
        let (mut notes, mut warnings) = (Vec::new(), Vec::new());
        if version.or(stated).is_none() {
            warnings.push(format!(
                "took the release to be {ASSUMED_VERSION}; give --slurm-version, as the defaults differ: fair share is \
                 classic before 19.05, and priorities and shared nodes are on from 23.11"
            ));
        }
        if document.is_shown && document.settings.text("PriorityFlags").contains(BLURRED_FLAG) {
            warnings.push(format!(
                "scontrol shows {BLURRED_FLAG} for any NO_NORMAL_ flag; list those of your slurm.conf one by one in \
                 the PriorityFlags of {}",
                document.origin
            ));
        }
        let accounts = accounts::read(database, document.settings.text("ClusterName"), &mut notes, &mut warnings)?;
        Ok(Self { version: version.or(stated).unwrap_or(ASSUMED_VERSION), document, accounts, notes, warnings })
    }

    /// With notes on what is not modelled.
    pub fn config(&self) -> Result<(Config, Vec<String>)> {
        let (Self { version, document, .. }, mut notes) = (self, self.notes.clone());
        let settings = &document.settings;
        let selection = scheduling::selection(settings, *version)?;
        let mut nodes = nodes::read(document, &selection, &mut notes)?;
        let mut accounts = self.accounts.clone();
        let partitions = partitions::read(document, &nodes, &selection, &mut accounts, &mut notes)?;
        nodes::save_power(document, &partitions, &mut nodes, &mut notes)?;
        let switches = topology::read(document, &mut nodes, &mut notes)?;
        let slots: Option<usize> = settings.number("MaxNodeCount")?.filter(|_| *version == Version(22, 5));
        let rate = |key, default| anyhow::Ok(Some(settings.number(key)?.unwrap_or(default)).filter(|rate| *rate > 0));
        let enforced = settings.words("AccountingStorageEnforce");
        let expiry = Fields::of_list(settings.get("AuthInfo")).number("cred_expire")?.unwrap_or(120_u32);
        let config = Config {
            version: *version,
            // That release counts the room for dynamic nodes too.
            node_slots: slots.unwrap_or(0).max(nodes.len()),
            nodes,
            switches,
            partitions,
            is_cons_tres: selection.is_cons_tres,
            counts_memory: selection.counts_memory,
            priority: scheduling::weights(settings, *version)?,
            loops: scheduling::loops(settings, *version)?,
            resume_rate: rate("ResumeRate", 300)?.unwrap_or(usize::MAX),
            suspend_rate: rate("SuspendRate", 60)?.unwrap_or(usize::MAX),
            enforces_limits: enforced.iter().any(|word| ["LIMITS", "SAFE", "ALL", "2"].contains(&word.as_str())),
            requeue_delay: Span::secs(i64::from(expiry) + 1),
            accounts,
        };
        let Accounts { associations, qos, .. } = &config.accounts;
        let has_limits =
            associations.iter().any(|it| !it.limits.is_empty()) || qos.iter().any(|it| !it.limits.is_empty());
        if has_limits && !config.enforces_limits {
            notes.push("no limit of an association or QOS holds, as AccountingStorageEnforce lacks `limits`".into());
        }
        notes.extend(unmodelled::note(document));
        Ok((config, notes))
    }
}
