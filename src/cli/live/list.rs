//! `list` and `remove`.

use anyhow::{Context, Result};
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::status::local_time;
use crate::cli::output;
use crate::exit::Exit;
use crate::live::teardown::is_proven_down;
use crate::model::RunName;
use crate::model::run::Source;
use crate::render::table::Table;
use crate::store::{Home, RunFolder};

/// List the stored runs
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt list")]
pub struct List {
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
