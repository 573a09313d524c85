//! Terminates instances, and proves that a run has nothing left in EC2.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;

use super::api::Api;
use super::failure::Failure;
use super::launch_intents::{CONSISTENCY, Entry, Intent, LaunchIntents};
use super::model::{LAUNCH_TAG, RUN_ID_TAG, Resource, SERVICE_TAG};
use crate::engine::model::Span;
use crate::sys::clock;

const BATCH: usize = 250;
const QUIET_WAIT: Span = Span::secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Workers,
    Everything,
}

/// Returns the instances that EC2 would not terminate. One such fails its whole batch, so the others are sent again.
pub async fn terminate(api: &Api, intents: &LaunchIntents, ids: &[String]) -> Result<Vec<(String, Failure)>, Failure> {
    let mut batches: Vec<Vec<String>> = ids.chunks(BATCH).map(<[String]>::to_vec).collect();
    let mut refused = Vec::new();
    while let Some(mut batch) = batches.pop() {
        match api.terminate(&batch).await {
            // A full disk must not stop a teardown.
            Ok(()) => _ = intents.add(Entry::Terminated { instances: batch }),
            Err(failure) if failure.is_general() => return Err(failure),
            Err(failure) => {
                let is_alone = batch.len() == 1;
                let named: Vec<String> =
                    batch.extract_if(.., |id| is_alone || failure.message.contains(&*id)).collect();
                if named.is_empty() {
                    batches.push(batch.split_off(batch.len() / 2));
                }
                batches.extend(Some(batch).filter(|rest| !rest.is_empty()));
                refused.extend(named.into_iter().map(|id| (id, failure.clone())));
            }
        }
    }
    Ok(refused)
}

/// Ends all that carries the run's id, waits until EC2 says so, and returns what is left.
pub async fn sweep(api: &Api, intents: &LaunchIntents, run_id: &str, scope: Scope) -> Result<Vec<String>> {
    let mut sweep = Sweep { api, intents, run_id, scope, hopeless: BTreeMap::new() };
    let (began, mut pause, mut has_told) = (clock::now(), Duration::from_millis(200), false);
    loop {
        let waited = clock::now() - began;
        let mut awaited = sweep.end_instances().await?;
        if awaited.is_empty() {
            awaited = sweep.end_volumes().await?;
        }
        if awaited.is_empty() || waited > CONSISTENCY {
            return Ok(sweep.hopeless.into_values().chain(awaited).collect());
        }
        if waited > QUIET_WAIT && !std::mem::replace(&mut has_told, true) {
            tracing::warn!("waiting up to {CONSISTENCY} for EC2: {}, of {} in all", awaited[0], awaited.len());
        }
        tokio::time::sleep(pause).await;
        pause = pause.mul_f64(1.5).min(Duration::from_secs(3));
    }
}

struct Sweep<'a> {
    api: &'a Api,
    intents: &'a LaunchIntents,
    run_id: &'a str,
    scope: Scope,
    /// What EC2 refuses to end, by id, in words.
    hopeless: BTreeMap<String, String>,
}

impl Sweep<'_> {
    fn covers(&self, resource: &Resource) -> bool {
        resource.tag(RUN_ID_TAG) == Some(self.run_id)
            && (self.scope == Scope::Everything || resource.tag(SERVICE_TAG).is_none())
    }

    /// Returns what is still to be waited for.
    async fn end_instances(&mut self) -> Result<Vec<String>> {
        let mut found = self.api.instances(RUN_ID_TAG, Some(self.run_id)).await?;
        found.retain(|instance| self.covers(instance));
        let (unlisted, unanswered) = self.not_yet_listed(&found);
        found.iter().filter(|instance| instance.is_going()).for_each(|instance| _ = self.hopeless.remove(&instance.id));
        found.extend(unlisted.iter().cloned());
        found.retain(|instance| !instance.is_gone() && !self.hopeless.contains_key(&instance.id));
        let doomed: Vec<String> = found.iter().filter(|one| !one.is_going()).map(|one| one.id.clone()).collect();
        for (id, failure) in terminate(self.api, self.intents, &doomed).await? {
            // A policy that goes by tags may refuse an instance whose tags EC2 does not know yet.
            if !failure.is_not_found() && unlisted.iter().all(|instance| instance.id != id) {
                self.hopeless.insert(id.clone(), format!("instance {id} ({})", failure.describe()));
            }
        }
        Ok(found.iter().map(|one| format!("instance {} ({})", one.id, one.state)).chain(unanswered).collect())
    }

    /// Instances that were granted, and launches that may have been.
    fn not_yet_listed(&self, found: &[Resource]) -> (Vec<Resource>, Vec<String>) {
        let (records, listed) = (self.intents.read(), found.iter().map(|one| &one.id).collect::<BTreeSet<_>>());
        let covers = |intent: &Intent| self.scope == Scope::Everything || intent.service.is_none();
        let unlisted = records.fresh().filter(|(intent, id)| covers(intent) && !listed.contains(id));
        let unlisted =
            unlisted.map(|(_, id)| Resource { id: id.clone(), state: "not listed yet".into(), ..Resource::default() });
        let is_open = |intent: &&Intent| {
            let seen = found.iter().filter(|instance| instance.tag(LAUNCH_TAG) == Some(&intent.token)).count();
            covers(intent) && seen < intent.count as usize && clock::now() - intent.sent < CONSISTENCY
        };
        let open = records.unanswered().filter(is_open).map(|intent| format!("unanswered launch {}", intent.token));
        (unlisted.collect(), open.collect())
    }

    /// An image may say that its volumes outlive the instance.
    async fn end_volumes(&mut self) -> Result<Vec<String>> {
        let (mut awaited, has_survivors) = (Vec::new(), self.hopeless.keys().any(|id| id.starts_with("i-")));
        for volume in self.api.volumes(RUN_ID_TAG, Some(self.run_id)).await? {
            let is_attached = volume.state == "in-use";
            if !self.covers(&volume) || volume.is_gone() || self.hopeless.contains_key(&volume.id) {
                continue;
            }
            let deleted = if is_attached { Ok(()) } else { self.api.delete_volume(&volume.id).await };
            match deleted {
                Err(failure) if failure.is_general() => return Err(failure.into()),
                Err(failure)
                    if !failure.is_not_found() && !["VolumeInUse", "IncorrectState"].contains(&&*failure.code) =>
                {
                    self.hopeless.insert(volume.id.clone(), format!("volume {} ({})", volume.id, failure.describe()));
                }
                _ if is_attached && has_survivors => {}
                _ => awaited.push(format!("volume {} ({})", volume.id, volume.state)),
            }
        }
        Ok(awaited)
    }
}
