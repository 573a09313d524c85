//! Finds and ends a run whose folder cannot say what it has, and tells it from others' runs of the same name.

use std::collections::BTreeMap;

use anyhow::Result;

use super::run::LiveRun;
use super::teardown::is_proven_down;
use crate::engine::model::RunName;
use crate::plan::Plan;
use crate::pool::strays::{Place, Stray};
use crate::pool::{launched, strays};
use crate::store::{Home, RunFolder};
use crate::sys::detached::mark::Mark;
use crate::sys::exit::Exit;
use crate::sys::identity::owner;

pub struct Search {
    name: RunName,
    /// Where the user, or a stored run of that name, says which is meant.
    run_id: Option<String>,
    places: Vec<Place>,
}

pub struct Findings {
    pub meant: Meant,
    /// The ids of namesakes that are not meant, each with its owner if that is someone else.
    pub passed_over: Vec<(String, Option<String>)>,
    /// Why some places could not be asked.
    pub unasked: Vec<String>,
}

pub enum Meant {
    Nobody,
    Run {
        id: String,
        strays: Vec<Stray>,
    },
    /// Any of these runs may be someone's living one.
    Unsure {
        runs: usize,
        strays: Vec<Stray>,
    },
}

/// Whether the stored run of this name is the one that is meant, and can be torn down from its folder.
pub fn is_stored(home: &Home, name: &RunName, run_id: Option<&str>) -> bool {
    let is_usable = |folder: &RunFolder| !is_proven_down(folder) && LiveRun::open(folder.clone(), "killrun").is_ok();
    let stored = home.find(name).ok().flatten().filter(is_usable);
    stored.is_some_and(|folder| run_id.is_none_or(|id| id == folder.manifest.id))
}

impl Search {
    pub fn new(home: &Home, name: &RunName, run_id: Option<String>, plan: &Plan) -> Result<Self> {
        let places = Place::all_of(plan, &std::env::current_dir()?);
        if places.is_empty() && plan.services.is_empty() {
            let cause =
                format!("a {} pool cannot be found by name; only hosts, ec2 and kubernetes can", plan.pool.name());
            return Err(Exit::Usage.because(cause));
        }
        // While a folder has the name, the name means that run, and not that of a colleague with our login name.
        let stored =
            home.find(name).ok().flatten().filter(|folder| run_id.as_ref().is_none_or(|id| *id == folder.manifest.id));
        Ok(match stored {
            Some(folder) => Self { name: folder.launch_name().clone(), run_id: Some(folder.manifest.id), places },
            None => Self { name: name.clone(), run_id, places },
        })
    }

    pub async fn find(&self, home: &Home) -> Result<Findings> {
        let (lost, (mut found, unasked)) = (launched::lost(home)?, strays::find(&self.places).await);
        found.extend(strays::on_this_machine(&lost));
        let (mut runs, me, mut passed_over) = (BTreeMap::<String, Vec<Stray>>::new(), owner(), Vec::new());
        for stray in found.into_iter().filter(|stray| stray.run == self.name.as_str()) {
            runs.entry(stray.run_id.clone()).or_default().push(stray);
        }
        let ours: Vec<String> = runs.keys().filter(|&id| lost.contains_key(id)).cloned().collect();
        let meant = self.run_id.as_deref().or(ours.first().filter(|_| ours.len() == 1).map(String::as_str));
        let chosen = meant.and_then(|id| runs.remove_entry(id));
        runs.retain(|id, strays| {
            let other = strays.iter().find_map(|stray| stray.owner.as_ref().filter(|&owner| *owner != me));
            let is_passed_over = meant.is_some() || (other.is_some() && !lost.contains_key(id));
            if is_passed_over {
                passed_over.push((id.clone(), other.cloned()));
            }
            !is_passed_over
        });
        let meant = match runs.len() {
            0 => chosen.map_or(Meant::Nobody, |(id, strays)| Meant::Run { id, strays }),
            count => Meant::Unsure { runs: count, strays: runs.into_values().flatten().collect() },
        };
        Ok(Findings { meant, passed_over, unasked })
    }

    /// Returns what is left. An error means that nothing is proven.
    pub async fn end(&self, run_id: &str) -> Result<Vec<String>> {
        let mut left = strays::clear(&self.places, run_id).await?;
        left.extend(Mark::of_run(run_id).sweep().await.iter().map(|process| format!("{process} on this machine")));
        if left.is_empty() {
            launched::forget(run_id);
        }
        Ok(left)
    }
}

/// The services whose `terminate` cannot be run without the run's folder. An instance takes its services with it.
pub fn unterminated(plan: &Plan) -> impl Iterator<Item = &String> {
    let is_on_instance = |name| plan.landlord(name).is_some_and(|(_, service)| service.ec2.is_some());
    let services = plan.services.iter().flatten();
    services.filter(move |(name, it)| it.terminate.is_some() && !is_on_instance(name)).map(|(name, _)| name)
}
