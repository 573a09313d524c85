//! Which limits of associations and QOS bind a job, and how much of each is in use.

use std::collections::BTreeMap;
use std::ops::Range;

use super::accounts::{Accounts, Limits, Measure, Scope};
use super::config::NODE;
use super::need::Placement;
use crate::engine::model::cluster::Amounts;
use crate::engine::model::wording::number;
use crate::engine::model::{Span, Time};

const MINUTE: f64 = 60e6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Qos(usize),
    Association(usize),
}

/// A job's part in one limit that several jobs share.
#[derive(Clone, Debug)]
pub struct Rule {
    counter: usize,
    unit: Unit,
    amount: f64,
    /// Infinite where another limit overrides this one. The job counts against it all the same.
    limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Unit {
    Running,
    Submitted,
    Minutes,
    /// Jobs that share a node count it once.
    Nodes,
}

/// The job that limits are looked up for.
pub struct Subject<'a> {
    pub association: usize,
    pub user: usize,
    /// The one that decides first comes first.
    pub qos: &'a [usize],
    pub tres: &'a Amounts,
    pub limit: Span,
}

/// Numbers the counters: one for each limit, and for each user or account that it holds for separately.
#[derive(Default)]
pub struct CounterIds(BTreeMap<(Owner, Scope, Measure, usize), usize>);

impl CounterIds {
    pub fn counters(&self) -> Counters {
        Counters { each: vec![Counter::default(); self.0.len()], aged: Time::ZERO }
    }

    /// Fails with the cause if the job breaks a limit all by itself. The first definition of a limit holds, but for
    /// the group limits of associations, which hold at every level.
    pub fn rules(&mut self, accounts: &Accounts, job: &Subject) -> Result<Vec<Rule>, String> {
        let of_qos = job.qos.iter().map(|&qos| (Owner::Qos(qos), &accounts.qos[qos].limits));
        let of_tree =
            accounts.lineage(job.association).map(|it| (Owner::Association(it), &accounts.associations[it].limits));
        let (mut rules, mut decided) = (Vec::<Rule>::new(), Limits::new());
        for (owner, limits) in of_qos.chain(of_tree) {
            for (key @ (scope, measure), &limit) in limits {
                let (binds, is_qos) = (!decided.contains_key(key), matches!(owner, Owner::Qos(_)));
                if is_qos || *scope != Scope::Group {
                    decided.insert(key.clone(), limit);
                }
                let (unit, amount) = job.amount(measure);
                let alone = match (scope, unit) {
                    (Scope::Node, _) => amount / job.tres[NODE],
                    (_, Unit::Minutes) => amount * job.limit.0 as f64 / MINUTE,
                    _ => amount,
                };
                if binds && if *scope == Scope::Least { alone < limit } else { alone > limit } {
                    let whose = match owner {
                        Owner::Qos(qos) => format!("QOS {}", accounts.qos[qos].name),
                        Owner::Association(index) => accounts.associations[index].to_string(),
                    };
                    return Err(format!("it needs {} {measure}, and the limit of {whose} is {limit}", number(alone)));
                }
                let (owner, member) = match scope {
                    Scope::Group => (owner, 0),
                    Scope::User if is_qos => (owner, job.user),
                    Scope::User => (Owner::Association(job.association), 0),
                    Scope::Account => (owner, accounts.associations[job.association].parent.unwrap_or(0)),
                    _ => continue,
                };
                if amount > 0.0 {
                    let next = self.0.len();
                    let counter = *self.0.entry((owner, *scope, measure.clone(), member)).or_insert(next);
                    // A user's limit may be given again on the accounts above.
                    if rules.iter().all(|rule| rule.counter != counter) {
                        rules.push(Rule { counter, unit, amount, limit: if binds { limit } else { f64::INFINITY } });
                    }
                }
            }
        }
        Ok(rules)
    }
}

impl Subject<'_> {
    fn amount(&self, measure: &Measure) -> (Unit, f64) {
        let of = |name: &String| self.tres.get(name).copied().unwrap_or(0.0);
        match measure {
            Measure::Tres(name) => (if name == NODE { Unit::Nodes } else { Unit::Running }, of(name)),
            Measure::Minutes(name) => (Unit::Minutes, of(name)),
            Measure::Running => (Unit::Running, 1.0),
            Measure::Submitted => (Unit::Submitted, 1.0),
            Measure::Wall => (Unit::Running, self.limit.0 as f64 / MINUTE),
        }
    }
}

#[derive(Clone, Default)]
struct Counter {
    used: f64,
    /// The sum of each amount times what is left of its job's limit, in whole numbers so that it returns to zero.
    left: i128,
    /// How many jobs are on each node.
    nodes: BTreeMap<usize, i32>,
}

#[derive(Clone, Default)]
pub struct Counters {
    each: Vec<Counter>,
    /// Slurm takes the time that jobs have run off their minutes only when it computes priorities.
    aged: Time,
}

impl Counters {
    pub fn has_room_to_submit(&self, rules: &[Rule]) -> bool {
        rules.iter().all(|rule| rule.unit != Unit::Submitted || self.each[rule.counter].used < rule.limit)
    }

    /// `sign` is 1 when a job comes, and -1 when it leaves.
    pub fn count_submitted(&mut self, rules: &[Rule], sign: i32) {
        let submitted = rules.iter().filter(|rule| rule.unit == Unit::Submitted);
        submitted.for_each(|rule| self.each[rule.counter].used += f64::from(sign));
    }

    /// `sign` is 1 when a job starts, and -1 when it ends.
    pub fn count_running(&mut self, rules: &[Rule], placement: &Placement, allowed: &Range<Time>, sign: i32) {
        self.count_minutes(rules, allowed, sign);
        for rule in rules.iter().filter(|rule| rule.unit != Unit::Submitted) {
            let counter = &mut self.each[rule.counter];
            counter.used += f64::from(sign) * rule.amount;
            for (node, _) in placement.iter().filter(|_| rule.unit == Unit::Nodes) {
                let jobs = counter.nodes.entry(*node).or_default();
                *jobs += sign;
                if *jobs == 0 {
                    counter.nodes.remove(node);
                }
            }
        }
    }

    fn count_minutes(&mut self, rules: &[Rule], allowed: &Range<Time>, sign: i32) {
        let left = (allowed.end - allowed.start.max(self.aged)).max(Span::ZERO);
        for rule in rules.iter().filter(|rule| rule.unit == Unit::Minutes) {
            self.each[rule.counter].left += i128::from(sign) * rule.amount as i128 * i128::from(left.0);
        }
    }

    /// `running` gives each job's rules, and the time from its start to the end of its limit.
    pub fn age<'a>(&mut self, now: Time, running: impl Iterator<Item = (&'a [Rule], Range<Time>)>) {
        self.aged = now;
        if self.each.iter().any(|counter| counter.left != 0) {
            self.each.iter_mut().for_each(|counter| counter.left = 0);
            running.for_each(|(rules, allowed)| self.count_minutes(rules, &allowed, 1));
        }
    }

    /// All but the limits on nodes, which depend on where the job goes.
    pub fn allow(&self, rules: &[Rule], length: Span) -> bool {
        rules.iter().all(|rule| {
            let Counter { used, left, .. } = self.each[rule.counter];
            match rule.unit {
                Unit::Running => used + rule.amount <= rule.limit,
                Unit::Minutes => left as f64 + rule.amount * length.0 as f64 <= rule.limit * MINUTE,
                Unit::Submitted | Unit::Nodes => true,
            }
        })
    }

    /// Without a placement, each of the job's nodes counts as a further one.
    pub fn allow_nodes(&self, rules: &[Rule], placement: Option<&Placement>) -> bool {
        rules.iter().filter(|rule| rule.unit == Unit::Nodes).all(|rule| {
            let held = &self.each[rule.counter].nodes;
            let new = |placement: &Placement| placement.iter().filter(|(node, _)| !held.contains_key(node)).count();
            held.len() as f64 + placement.map_or(rule.amount, |placement| new(placement) as f64) <= rule.limit
        })
    }
}
