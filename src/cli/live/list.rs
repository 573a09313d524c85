//! `list` and `remove`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::status::local_time;
use crate::cli::output;
use crate::exit::Exit;
use crate::live::teardown::is_proven_down;
use crate::live_run::LiveRun;
use crate::model::RunName;
use crate::model::run::Source;
use crate::plan::PlanFile;
use crate::pool::strays::{self, Place, Stray};
use crate::render::table::Table;
use crate::store::{Home, RunFolder};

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
    replays: usize,
    setup: String,
}

impl Entry {
    fn of(folder: RunFolder) -> Result<Self> {
        let state = match folder.manifest.info.source {
            Source::Live if is_proven_down(&folder) => "down",
            Source::Live => "up",
            _ => "stored",
        };
        let (run, replays, manifest) = (folder.name().clone(), folder.replays()?.len(), folder.manifest);
        Ok(Self {
            run,
            id: manifest.id,
            source: manifest.info.source,
            created: manifest.created,
            state,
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
        for Entry { run, source, created, state, replays, setup, .. } in entries {
            table.push([
                run.to_string(),
                source.to_string(),
                local_time(created),
                state.to_owned(),
                replays.to_string(),
                setup,
            ]);
        }
        output::line(table)
    }

    async fn zombies(&self, home: &Home) -> Result<()> {
        let (mut places, mut active) = (Vec::new(), BTreeSet::new());
        for path in &self.plan {
            let file = PlanFile::read(path)?;
            file.check_live()?;
            places.extend(Place::all_of(&file.plan, &std::env::current_dir()?));
        }
        for run in home.list()?.into_iter().filter_map(|folder| LiveRun::open(folder, "list").ok()) {
            // A host that was seen to be clean stays so, and may be long gone.
            let is_worth_asking = |place: &Place| !(matches!(place, Place::Host(_)) && is_proven_down(&run.folder));
            places.extend(Place::all_of(&run.plan, &run.surroundings.working_dir).into_iter().filter(is_worth_asking));
            if !run.has_ended() && crate::clock::now() < run.expires() {
                active.insert(run.folder.manifest.id);
            }
        }
        let inherited = ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(|name| std::env::var(name).ok());
        let inherited = inherited.filter(|name| cfg!(feature = "ec2") && self.region.is_empty() && !name.is_empty());
        places.extend(self.region.iter().cloned().chain(inherited).map(|name| Place::Region { name, profile: None }));
        let mut seen = BTreeSet::new();
        places.retain(|place| seen.insert(place.identity()));

        let (mut zombies, unasked) = strays::find(&places).await;
        zombies.retain(|stray| !active.contains(&stray.run_id));
        let searched: BTreeSet<String> = seen.into_iter().map(|(name, _)| name).collect();
        if self.json {
            output::json(&json!({"searched": searched, "zombies": zombies}))?;
        } else if searched.is_empty() {
            output::note("No stored run can have left anything; say where to look with --region or -p.");
        } else if !zombies.is_empty() {
            output::line(stray_table(&zombies))?;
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

/// Delete a stored run that has been torn down
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt remove -n testrun")]
pub struct Remove {
    /// The run
    #[arg(short, long, value_name = "RUN")]
    name: RunName,
}

impl Remove {
    pub fn run(self) -> Result<()> {
        let (folder, name) = (Home::locate()?.open(&self.name)?, &self.name);
        if folder.manifest.info.source == Source::Live && !is_proven_down(&folder) {
            return Err(Exit::Input
                .because(format!("run `{name}` may still have workers; run `epumgmt killrun -n {name}` first")));
        }
        std::fs::remove_dir_all(folder.path()).with_context(|| format!("cannot delete {}", folder.path().display()))?;
        output::line(format_args!("Deleted run `{name}`."))
    }
}
