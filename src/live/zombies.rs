//! Finds what runs that are over, lost or unknown have left on machines.

use std::collections::BTreeSet;

use anyhow::Result;

use super::run::LiveRun;
use super::teardown::is_proven_down;
use crate::pool::strays::{Place, Stray};
use crate::pool::{launched, strays};
use crate::store::Home;
use crate::sys::clock;

pub struct Census {
    pub zombies: Vec<Stray>,
    /// The ids of the runs that were launched from this home. Any other may be someone's living run.
    pub known: BTreeSet<String>,
    pub searched: BTreeSet<String>,
    /// Why some places could not be asked.
    pub unasked: Vec<String>,
}

/// Looks in `places`, and wherever the stored runs' machines were.
pub async fn find(home: &Home, mut places: Vec<Place>) -> Result<Census> {
    let (mut active, lost) = (BTreeSet::new(), launched::lost(home)?);
    let stored = home.list()?;
    let known: BTreeSet<String> = stored.iter().map(|run| &run.manifest.id).chain(lost.keys()).cloned().collect();
    for run in stored.into_iter().filter_map(|folder| LiveRun::open(folder, "list").ok()) {
        // A host that was seen to be clean stays so, and may be long gone.
        let is_worth_asking = |place: &Place| !(matches!(place, Place::Host(_)) && is_proven_down(&run.folder));
        places.extend(Place::all_of(&run.plan, &run.launch_env.working_dir).into_iter().filter(is_worth_asking));
        if !run.has_ended() && clock::now() < run.expires() {
            active.insert(run.folder.manifest.id);
        }
    }
    let mut seen = BTreeSet::new();
    places.retain(|place| seen.insert(place.identity()));

    let (mut zombies, unasked) = strays::find(&places).await;
    zombies.retain(|stray| !active.contains(&stray.run_id));
    zombies.extend(strays::on_this_machine(&lost));
    let searched: BTreeSet<String> = seen.into_iter().map(|(name, _)| name).collect();
    Ok(Census { zombies, known, searched, unasked })
}
