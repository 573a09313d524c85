//! `list`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::status::local_time;
use crate::cli::output;
use crate::engine::model::RunName;
use crate::engine::model::run::Source;
use crate::live::teardown::{is_proven_down, remains};
use crate::live::zombies::{self, Census};
use crate::plan::PlanFile;
use crate::pool::strays::{Place, Stray};
use crate::report::table::Table;
use crate::store::{Home, RunFolder};
use crate::sys::exit::Exit;

/// List the stored runs
#[derive(Args)]
#[command(after_help = "Examples:\n  epumgmt list\n  epumgmt list --zombies --region us-east-1")]
pub struct List {
    /// List instead what ended or unknown runs have left on EC2 and on hosts
    #[arg(long)]
    zombies: bool,
    /// Look where this plan's machines are, beside where stored runs' were
    #[arg(short, long, value_name = "FILE", requires = "zombies")]
    plan: Vec<PathBuf>,
    /// Look in this EC2 region too [default: AWS_REGION]
    #[arg(long, requires = "zombies")]
    region: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry {
    run: RunName,
    id: String,
    source: Source,
    created: Timestamp,
    /// `up`, `down` or, for a run that never had workers, `stored`.
    state: &'static str,
    /// What its last teardown left.
    remains: Vec<String>,
    replays: usize,
    setup: String,
}

#[derive(Serialize)]
struct Zombie<'a> {
    #[serde(flatten)]
    stray: &'a Stray,
    /// Its run was not launched from this home, so someone may be using it.
    may_be_living: bool,
}

impl Entry {
    fn of(folder: RunFolder) -> Result<Self> {
        let state = match folder.manifest.info.source {
            Source::Live if is_proven_down(&folder) => "down",
            Source::Live => "up",
            _ => "stored",
        };
        let remains = remains(&folder);
        let (run, replays, manifest) = (folder.name().clone(), folder.replays()?.len(), folder.manifest);
        Ok(Self {
            run,
            id: manifest.id,
            source: manifest.info.source,
            created: manifest.created,
            state,
            remains,
            replays,
            setup: manifest.info.setup,
        })
    }
}

impl List {
    pub async fn run(self) -> Result<()> {
        let home = Home::locate()?;
        if self.zombies {
            return self.zombies(&home).await;
        }
        let entries: Vec<Entry> = home.list()?.into_iter().map(Entry::of).collect::<Result<_>>()?;
        if self.json {
            return output::json(&json!({"runs": entries}));
        }
        if entries.is_empty() {
            output::note(format_args!("There are no runs in {}; try `epumgmt run`.", home.path().display()));
            return Ok(());
        }
        let mut table = Table::new("", &["Run", "Source", "Created", "State", "Replays", "Setup"]);
        for Entry { run, source, created, state, remains, replays, setup, .. } in entries {
            table.push([
                run.to_string(),
                source.to_string(),
                local_time(created),
                if remains.is_empty() {
                    state.to_owned()
                } else {
                    format!("{state} ({} left by killrun)", remains.len())
                },
                replays.to_string(),
                setup,
            ]);
        }
        output::line(table)
    }

    async fn zombies(&self, home: &Home) -> Result<()> {
        let mut places = Vec::new();
        for path in &self.plan {
            let file = PlanFile::read(path)?;
            file.check_live()?;
            places.extend(Place::all_of(&file.plan, &std::env::current_dir()?));
        }
        let inherited = ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(|name| std::env::var(name).ok());
        let inherited = inherited.filter(|name| cfg!(feature = "ec2") && self.region.is_empty() && !name.is_empty());
        places.extend(self.region.iter().cloned().chain(inherited).map(|name| Place::Region { name, profile: None }));
        let Census { zombies, known, searched, unasked } = zombies::find(home, places).await?;
        if self.json {
            let zombie = |stray| Zombie { stray, may_be_living: !known.contains(&stray.run_id) };
            let zombies: Vec<Zombie<'_>> = zombies.iter().map(zombie).collect();
            output::json(&json!({"searched": searched, "zombies": zombies}))?;
        } else if searched.is_empty() && zombies.is_empty() {
            output::note("No stored run can have left anything; say where to look with --region or -p.");
        } else if !zombies.is_empty() {
            let (ours, others): (Vec<_>, Vec<_>) = zombies.into_iter().partition(|one| known.contains(&one.run_id));
            let unknown = "Not launched from this home, so these may be someone's living runs";
            for (title, strays) in [("Left by this home's runs that are over or lost", ours), (unknown, others)] {
                if !strays.is_empty() {
                    output::line(format_args!("{title}:\n{}", stray_table(&strays)))?;
                }
            }
            output::note("End a run with `epumgmt killrun -n RUN -p PLAN --run-id ID --yes`.");
        } else if unasked.is_empty() {
            output::line(format_args!("No zombies in {}.", Vec::from_iter(searched).join(", ")))?;
        }
        if unasked.is_empty() {
            return Ok(());
        }
        Err(Exit::Environment.because(format!("some places could not be searched:\n  {}", unasked.join("\n  "))))
    }
}

pub fn stray_table(strays: &[Stray]) -> Table {
    let mut table = Table::new("", &["Run", "Run id", "Owner", "Kind", "Id", "State", "Place"]);
    for Stray { run, run_id, owner, kind, id, state, place } in strays {
        table.push([run, run_id, owner.as_deref().unwrap_or("-"), kind, id, state, place]);
    }
    table
}
