//! Sums over jobs: of all, of each user and of each account.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::cause::Kind;
use super::job::Usage;
use super::ratio;
use crate::engine::model::sorting::SharedSort;

/// Over all selected jobs, not only those listed. CPU figures cover the jobs whose usage is known.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Totals {
    pub jobs: u64,
    pub allocated_cpu_s: Option<f64>,
    pub used_cpu_s: Option<f64>,
    pub wasted_cpu_s: Option<f64>,
    pub cpu_efficiency: Option<f64>,
    /// Allocated to jobs for which Slurm gathered no usage.
    #[serde(skip)]
    unmeasured_cpu_s: f64,
}

impl Totals {
    pub(super) fn add(&mut self, usage: &Usage) {
        self.jobs += usage.jobs;
        if let Some(wasted) = usage.wasted() {
            let sums = [&mut self.allocated_cpu_s, &mut self.used_cpu_s, &mut self.wasted_cpu_s];
            // What one job used beyond its allocation does not make up for what another wasted.
            for (sum, span) in sums.into_iter().zip([usage.allocated, usage.used.min(usage.allocated), Some(wasted)]) {
                *sum.get_or_insert(0.0) += span.unwrap_or_default().seconds();
            }
            self.cpu_efficiency = ratio(self.used_cpu_s, self.allocated_cpu_s);
        } else if usage.is_unmeasured {
            self.unmeasured_cpu_s += usage.allocated.unwrap_or_default().seconds();
        }
    }

    pub(super) fn forget_usage(&mut self) {
        (self.used_cpu_s, self.wasted_cpu_s, self.cpu_efficiency) = (None, None, None);
        if self.unmeasured_cpu_s > 0.0 {
            *self.allocated_cpu_s.get_or_insert(0.0) += self.unmeasured_cpu_s;
        }
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Owner {
    User(String),
    Account(String),
}

impl Owner {
    pub fn name(&self) -> &str {
        let (Self::User(name) | Self::Account(name)) = self;
        name
    }
}

#[derive(Debug, Serialize)]
pub struct Group {
    #[serde(flatten)]
    pub owner: Owner,
    #[serde(flatten)]
    pub totals: Totals,
    /// What explains more than half of the waste.
    pub main_cause: Option<Kind>,
}

/// The totals under each name, and the seconds that each kind of cause wasted.
#[derive(Default)]
pub(super) struct Groups(FxHashMap<String, (Totals, [f64; Kind::ALL.len()])>);

impl Groups {
    pub fn add(&mut self, name: &str, usage: &Usage, kind: Option<Kind>) {
        if name.is_empty() {
            return;
        }
        let (totals, by_kind) = match self.0.get_mut(name) {
            Some(group) => group,
            None => self.0.entry(name.to_owned()).or_default(),
        };
        totals.add(usage);
        if let Some((kind, wasted)) = kind.zip(usage.wasted()) {
            by_kind[kind as usize] += wasted.seconds();
        }
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn worst(self, top: usize, owner: fn(String) -> Owner) -> Vec<Group> {
        let group = |(name, (totals, by_kind)): (String, (Totals, [f64; Kind::ALL.len()]))| {
            let is_main = |kind: &Kind| totals.wasted_cpu_s.is_some_and(|all| by_kind[*kind as usize] > all / 2.0);
            Group { owner: owner(name), totals, main_cause: Kind::ALL.into_iter().find(is_main) }
        };
        let mut groups: Vec<Group> = self.0.into_iter().map(group).collect();
        let wasted = |group: &Group| group.totals.wasted_cpu_s.unwrap_or(-1.0);
        let unmeasured = |group: &Group| group.totals.unmeasured_cpu_s;
        groups.shared_sort_by(|a, b| {
            wasted(b)
                .total_cmp(&wasted(a))
                .then(unmeasured(b).total_cmp(&unmeasured(a)))
                .then_with(|| a.owner.name().cmp(b.owner.name()))
        });
        groups.truncate(top);
        groups
    }
}
