//! The instances of a run's workers, or the one of a service.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use backon::Retryable;
use serde::{Deserialize, Serialize};

use super::api::Api;
use super::failure::{BACKOFF, Failure, worth_retrying};
use super::launch_intents::{CONSISTENCY, Entry, INTENTS_DIR, Intent, LaunchIntents};
use super::model::{LAUNCH_TAG, OWNER_TAG, REQUESTED_TAG, RUN_ID_TAG, RUN_TAG, Resource, SERVICE_TAG, Tags};
use super::sweep::Scope;
use super::{sweep, user_data};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time};
use crate::plan::pool::ec2::Ec2Plan;
use crate::pool::access::Access;
use crate::store::{Recorder, document};
use crate::sys::clock;
use crate::sys::exit::Exit;

/// EC2 advises against larger requests.
const BATCH: usize = 100;
const ACCOUNT_FILE: &str = "account.json";

#[derive(Serialize, Deserialize)]
struct Account {
    ids: Vec<String>,
}

pub struct Fleet {
    recorder: Rc<Recorder>,
    owner: String,
    expires: Time,
    pub plan: Ec2Plan,
    service: Option<String>,
    api: Api,
    intents: LaunchIntents,
    /// The latest that EC2 has said of each, except that one which was going never comes back.
    described: RefCell<BTreeMap<String, Resource>>,
}

impl Fleet {
    pub async fn open(plan: Ec2Plan, access: &Access, expires: Time, service: Option<String>) -> Result<Self> {
        // A controller on a service's machine has that machine's credentials, and none of the user's profiles.
        let api = Api::connect(&plan.region, plan.profile.as_deref().filter(|_| !access.is_copy)).await?;
        Ok(Self {
            intents: LaunchIntents::at(access.recorder.folder.dir(INTENTS_DIR)?),
            recorder: access.recorder.clone(),
            owner: access.owner.clone(),
            expires,
            plan,
            service,
            api,
            described: RefCell::default(),
        })
    }

    pub fn poll_period(&self) -> Duration {
        self.plan.poll.unwrap_or(Span::secs(2)).duration().max(Duration::from_millis(10))
    }

    /// Another account's credentials would find nothing, and so seem to prove that nothing is left. Returns whether
    /// they are known to be for the run's account.
    pub async fn check_account(&self) -> Result<bool> {
        let ids = match self.api.accounts().await {
            Err(failure) if failure.is_general() => return Err(failure.into()),
            other => other.unwrap_or_default(),
        };
        let path = self.recorder.folder.file(ACCOUNT_FILE);
        match (document::read::<Account>(&path).ok().flatten(), ids.first()) {
            (None, Some(_)) if !self.recorder.folder.has_ended() => _ = document::write(&path, &Account { ids }),
            (Some(ours), Some(theirs)) if !ours.ids.iter().any(|id| ids.contains(id)) => {
                let ours = ours.ids.first().cloned().unwrap_or_default();
                let cause = format!("the run is in AWS account {ours}, but these credentials are for {theirs}");
                return Err(Exit::Environment.because(cause));
            }
            (Some(_), Some(_)) => return Ok(true),
            _ => {}
        }
        Ok(false)
    }

    pub async fn refresh(&self) -> Result<(), Failure> {
        let run_id = Some(self.recorder.folder.manifest.id.as_str());
        let mut found = self.api.instances(RUN_ID_TAG, run_id).await?;
        found.retain(|one| one.tag(RUN_ID_TAG) == run_id && one.tag(SERVICE_TAG) == self.service.as_deref());
        self.report_mishaps(&found);
        let (mut described, now) = (self.described.borrow_mut(), clock::now());
        let earlier = std::mem::replace(&mut *described, found.into_iter().map(|one| (one.id.clone(), one)).collect());
        for (id, instance) in earlier {
            let is_young = now - instance.requested() < CONSISTENCY;
            if described.get(&id).map_or(is_young, |_| instance.is_going()) {
                described.insert(id, instance);
            }
        }
        Ok(())
    }

    /// The history keeps the run's other processes from repeating them.
    fn report_mishaps(&self, found: &[Resource]) {
        for (id, reason) in found.iter().filter_map(|instance| Some((&instance.id, instance.mishap()?))) {
            if !self.intents.read().terminated.contains(id) {
                _ = self.intents.add(Entry::Terminated { instances: vec![id.clone()] });
                _ = self.recorder.notice(&format!("EC2 ended an instance: {reason}"));
            }
        }
    }

    /// Oldest first, as of the last `refresh`, with those that EC2 has granted and does not list yet.
    pub fn living(&self) -> Vec<Resource> {
        let (described, records) = (self.described.borrow(), self.intents.read());
        let unlisted =
            records.fresh().filter(|(intent, id)| intent.service == self.service && !described.contains_key(*id));
        let unlisted =
            unlisted.map(|(intent, id)| Resource { id: id.clone(), tags: self.tags(intent), ..Resource::default() });
        let listed = described.values().filter(|one| !one.is_going() && !records.terminated.contains(&one.id));
        let mut living: Vec<Resource> = listed.cloned().chain(unlisted).collect();
        living.shared_sort_by_key(|instance| (instance.requested(), instance.id.clone()));
        living
    }

    /// As of the last `refresh`.
    pub fn described(&self, id: &str) -> Option<Resource> {
        self.described.borrow().get(id).cloned()
    }

    fn tags(&self, intent: &Intent) -> Tags {
        let (folder, role) = (&self.recorder.folder, self.service.as_deref().unwrap_or("worker"));
        let mut tags = Tags::from([("Name".to_owned(), format!("{}-{role}", folder.launch_name()))]);
        tags.extend(self.plan.tags.iter().map(|(key, value)| (key.clone(), value.0.clone())));
        let own = [
            (RUN_TAG, Some(folder.launch_name().to_string())),
            (RUN_ID_TAG, Some(folder.manifest.id.clone())),
            (OWNER_TAG, Some(self.owner.clone())),
            (SERVICE_TAG, self.service.clone()),
            (LAUNCH_TAG, Some(intent.token.clone())),
            (REQUESTED_TAG, Some(intent.requested.0.to_string())),
        ];
        tags.extend(own.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        tags
    }

    /// Returns the instances that `living` did not have before, and why they are fewer than `count`.
    pub async fn launch(&self, count: u32, worker_script: Option<String>) -> Result<(Vec<Resource>, Option<String>)> {
        let before: BTreeSet<String> = self.living().into_iter().map(|instance| instance.id).collect();
        let outcome = self.grow_to(before.len() + count as usize, worker_script).await;
        let new: Vec<Resource> = self.living().into_iter().filter(|instance| !before.contains(&instance.id)).collect();
        match outcome {
            Ok(shortage) => Ok((new, shortage)),
            Err(error) if new.is_empty() => Err(error),
            Err(error) => Ok((new, Some(format!("{error:#}")))),
        }
    }

    async fn grow_to(&self, size: usize, worker_script: Option<String>) -> Result<Option<String>> {
        let user_data = user_data::compose(&self.plan, self.expires, worker_script)?;
        // Nothing new is asked for while an earlier request may have launched something.
        let unanswered: Vec<Intent> =
            self.intents.read().unanswered().filter(|intent| intent.service == self.service).cloned().collect();
        for intent in unanswered {
            // If EC2 refuses it, the new request below will be refused too, and say why.
            _ = self.send(intent, &user_data, true).await?;
        }
        let (cap, mut refusals) = (self.plan.shared().max_nodes as usize, Vec::new());
        for instance_type in &self.plan.instance_type.0 {
            // Counted once, so that instances which die at once cannot keep this going.
            let mut missing = size.min(cap).saturating_sub(self.living().len());
            while missing > 0 {
                let (service, count) = (self.service.clone(), missing.min(BATCH) as u32);
                let intent = Intent { service, instance_type: instance_type.clone(), count, ..Intent::default() };
                match self.send(intent, &user_data, false).await? {
                    Ok(granted) => missing = missing.saturating_sub(granted.max(1)),
                    Err(refusal) if refusal.is_shortage() => {
                        refusals.push(format!("{instance_type}: {}", refusal.code));
                        break;
                    }
                    Err(refusal) => return Err(refusal.into()),
                }
            }
            if missing == 0 {
                return Ok((size > cap).then(|| format!("pool.max_nodes is {cap}")));
            }
        }
        Ok(Some(format!("EC2 has no more instances to give ({})", refusals.join(", "))))
    }

    /// The inner result is EC2's last word: how many it granted, or why none. After an outer error the request
    /// stays open, and is sent again with the same token, which EC2 never honours twice. A request that is not
    /// `in_doubt` gets its token and times here.
    async fn send(&self, intent: Intent, user_data: &str, in_doubt: bool) -> Result<Result<usize, Failure>> {
        let request = RefCell::new((intent, in_doubt));
        let attempt = || async {
            let (mut intent, mut in_doubt) = request.borrow().clone();
            let outcome = self.send_once(&mut intent, user_data, &mut in_doubt).await;
            request.replace((intent, in_doubt));
            outcome.map_or_else(|error| Ok(Err(error)), |answer| answer.map(Ok))
        };
        match attempt.retry(BACKOFF).when(worth_retrying()).await {
            Ok(granted) => granted.map(Ok),
            Err(failure) if request.borrow().1 => Err(failure.into()),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    async fn send_once(
        &self,
        intent: &mut Intent,
        user_data: &str,
        in_doubt: &mut bool,
    ) -> Result<Result<usize, Failure>> {
        let listed = if *in_doubt { self.launched_by(intent).await? } else { Vec::new() };
        if *in_doubt && (listed.len() >= intent.count as usize || clock::now() - intent.sent > CONSISTENCY) {
            return self.close(intent, listed).map(Ok);
        }
        intent.sent = clock::now();
        if !*in_doubt {
            (intent.token, intent.requested) = (uuid::Uuid::new_v4().to_string(), intent.sent);
        }
        self.intents.add(Entry::Asked(intent.clone()))?;
        // Only after the entry is written: a teardown then either finds the entry, or is seen here.
        if self.recorder.folder.has_ended() || intent.sent >= self.expires {
            if !*in_doubt {
                self.close(intent, Vec::new())?;
            }
            bail!("the run has ended");
        }
        let failure = match self.api.run_instances(&self.plan, intent, &self.tags(intent), user_data).await {
            Ok(granted) => return self.close(intent, granted).map(Ok),
            Err(failure) => failure,
        };
        let may_be_unlisted = failure.may_hide_a_launch() && intent.sent - intent.requested < CONSISTENCY;
        *in_doubt = failure.in_doubt || (*in_doubt && (failure.is_general() || may_be_unlisted));
        if !*in_doubt {
            // Also when it was only throttled, so that a teardown in the pause has nothing to watch for.
            self.close(intent, listed)?;
        }
        Ok(Err(failure))
    }

    async fn launched_by(&self, intent: &Intent) -> Result<Vec<String>, Failure> {
        self.refresh().await?;
        let is_its = |instance: &&Resource| instance.tag(LAUNCH_TAG) == Some(&intent.token);
        Ok(self.described.borrow().values().filter(is_its).map(|instance| instance.id.clone()).collect())
    }

    /// Returns how many instances the request got.
    fn close(&self, intent: &Intent, instances: Vec<String>) -> Result<usize> {
        let granted = instances.len();
        self.intents.add(Entry::Answered { token: intent.token.clone(), instances }).map(|()| granted)
    }

    /// Leaves alone whatever is not a living instance of this fleet.
    pub async fn terminate(&self, ids: &[&str]) -> Result<()> {
        let ours = || self.living().into_iter().map(|one| one.id).filter(|id| ids.contains(&id.as_str()));
        if ours().count() < ids.len() {
            self.refresh().await?;
        }
        loop {
            let refused = sweep::terminate(&self.api, &self.intents, &ours().collect::<Vec<_>>()).await?;
            if refused.is_empty() {
                return Ok(());
            }
            if let Some((_, failure)) = refused.into_iter().find(|(_, failure)| !failure.is_not_found()) {
                return Err(failure.into());
            }
            // Too new for EC2 to know of. `living` stops vouching for it in the end.
            tokio::time::sleep(self.poll_period()).await;
            self.refresh().await?;
        }
    }

    /// Returns what is left.
    pub async fn sweep(&self, scope: Scope) -> Result<Vec<String>> {
        let (is_our_account, run_id) = (self.check_account().await?, &self.recorder.folder.manifest.id);
        let left = sweep::sweep(&self.api, &self.intents, run_id, scope).await?;
        let is_open = !is_our_account && left.is_empty() && self.intents.read().has_unterminated();
        if is_open && self.api.instances(RUN_ID_TAG, Some(run_id)).await?.is_empty() {
            return Err(Exit::Environment.because(
                "EC2 lists none of the run's instances, and these credentials may be another account's; \
                 that can be told only with ec2:DescribeSecurityGroups, at launch and now",
            ));
        }
        Ok(left)
    }
}
