//! One pass over user pools, for people and as JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use super::NO_GUARANTEE;
use crate::engine::model::resources::Scalar;
use crate::engine::model::wording::{number, percent};
use crate::engine::sched::sharing::guarantees::snapshot::{Outcome, Queues, UserReport};
use crate::engine::sched::sharing::guarantees::{Eviction, Reason, Strategy, Utilization};
use crate::report::table::{self, Table};

#[derive(Serialize)]
pub struct Document<'a> {
    strategy: Strategy,
    running: Vec<&'a str>,
    evicted: Vec<&'a str>,
    waiting: Vec<&'a str>,
    started: Vec<&'a str>,
    invalid: BTreeMap<&'a str, &'a str>,
    evictions: Vec<EvictionEntry<'a>>,
    users: BTreeMap<&'a str, UserEntry<'a>>,
}

#[derive(Serialize)]
struct EvictionEntry<'a> {
    job: &'a str,
    by: &'a str,
    rule: &'static str,
    restarted: bool,
    explanation: String,
}

#[derive(Serialize)]
struct UserEntry<'a> {
    running: Vec<&'a str>,
    pending: Vec<&'a str>,
    attempted: Vec<&'a str>,
    invalid: Vec<&'a str>,
    cpu_used: f64,
    cpu_guaranteed: Option<f64>,
    memory_used: f64,
    memory_guaranteed: Option<f64>,
    cpu_utilization: Option<f64>,
    memory_utilization: Option<f64>,
    average_utilization: Option<f64>,
}

fn ids<'a>(outcome: &'a Outcome, jobs: &[usize]) -> Vec<&'a str> {
    jobs.iter().map(|&job| outcome.jobs[job].id.as_str()).collect()
}

fn stated(guarantee: Scalar) -> Option<f64> {
    (guarantee > Scalar::ZERO).then(|| guarantee.value())
}

fn is_restarted(outcome: &Outcome, eviction: &Eviction) -> bool {
    outcome.running.binary_search(&eviction.victim).is_ok()
}

pub fn document(outcome: &Outcome, strategy: Strategy) -> Document<'_> {
    let id = |job: usize| outcome.jobs[job].id.as_str();
    let evictions = outcome.evictions.iter().map(|eviction| EvictionEntry {
        job: id(eviction.victim),
        by: id(eviction.by),
        rule: match eviction.reason {
            Reason::WithinGuarantee { .. } => "within_guarantee",
            Reason::FurtherAbove { .. } => "further_above",
            Reason::LowerPriority => "lower_priority",
            Reason::Outranked { .. } => "outranked",
        },
        restarted: is_restarted(outcome, eviction),
        explanation: explain(outcome, eviction, strategy),
    });
    let users = outcome.users.iter().map(|UserReport { name, guarantee, after, .. }| {
        let entry = UserEntry {
            running: ids(outcome, &after.running),
            pending: ids(outcome, &after.pending),
            attempted: ids(outcome, &after.attempted),
            invalid: ids(outcome, &after.invalid),
            cpu_used: after.used.cpu.value(),
            cpu_guaranteed: stated(guarantee.cpu),
            memory_used: after.used.memory.value(),
            memory_guaranteed: stated(guarantee.memory),
            cpu_utilization: after.utilization.cpu,
            memory_utilization: after.utilization.memory,
            average_utilization: after.utilization.average(),
        };
        (name.as_str(), entry)
    });
    Document {
        strategy,
        running: ids(outcome, &outcome.running),
        evicted: ids(outcome, &outcome.evicted),
        waiting: ids(outcome, &outcome.waiting),
        started: ids(outcome, &outcome.started),
        invalid: outcome.invalid.iter().map(|(&job, cause)| (id(job), cause.as_str())).collect(),
        evictions: evictions.collect(),
        users: users.collect(),
    }
}

fn standing(user: &str, utilization: Utilization) -> String {
    match (utilization.average(), utilization.cpu, utilization.memory) {
        (Some(average), ..) => format!("{user} is furthest above theirs, at {}", percent(average)),
        (_, Some(_), _) => format!("{user} has {NO_GUARANTEE} of memory"),
        (_, _, Some(_)) => format!("{user} has {NO_GUARANTEE} of CPU"),
        _ => format!("{user} has {NO_GUARANTEE}"),
    }
}

fn basis(score: f64, strategy: Strategy) -> String {
    match strategy {
        Strategy::Fifo if score < 0.0 => "within its guarantee".into(),
        Strategy::Fifo => format!("not below its guarantee, up {} s", number(score)),
        _ if score == f64::MAX => "the jobs before it use up the cluster".into(),
        _ => format!("score {}", number(score)),
    }
}

fn explain(outcome: &Outcome, eviction: &Eviction, strategy: Strategy) -> String {
    let (victim, by) = (&outcome.jobs[eviction.victim], &outcome.jobs[eviction.by]);
    let (owner, submitter) = (&outcome.users[victim.job.user].name, &outcome.users[by.job.user].name);
    let (victim_id, id) = (&victim.id, &by.id);
    let why = match eviction.reason {
        Reason::WithinGuarantee { victim } => format!(
            "{id} fits within {submitter}'s guarantee; {}, and {victim_id} is last in their queue",
            standing(owner, victim)
        ),
        Reason::FurtherAbove { victim, average_with_job } => format!(
            "{id} takes {submitter} to only {} of their guarantee; {}, and {victim_id} is last in their queue",
            percent(average_with_job),
            standing(owner, victim)
        ),
        Reason::LowerPriority => format!(
            "no other user's job could go, and {submitter}'s own {victim_id} (priority {}) matters less than {id} \
             (priority {})",
            victim.job.priority, by.job.priority
        ),
        Reason::Outranked { place, score, victim_place, victim_score } => format!(
            "{id} is number {place} in the order of all jobs ({}); {victim_id}, the last one running, is number \
             {victim_place} ({})",
            basis(score, strategy),
            basis(victim_score, strategy)
        ),
    };
    if is_restarted(outcome, eviction) { why + "; it restarts on other nodes" } else { why }
}

/// "2: a1, a2".
fn members(outcome: &Outcome, jobs: &[usize]) -> String {
    if jobs.is_empty() { "0".into() } else { format!("{}: {}", jobs.len(), ids(outcome, jobs).join(", ")) }
}

fn user_table(outcome: &Outcome, user: &UserReport) -> Table {
    let column = |queues: &Queues| {
        let guaranteed = |amount: Scalar| stated(amount).map_or(NO_GUARANTEE.into(), |amount| amount.to_string());
        let ratio = |ratio: Option<f64>| ratio.map_or(NO_GUARANTEE.into(), percent);
        [
            ("Running", members(outcome, &queues.running)),
            ("Pending", members(outcome, &queues.pending)),
            ("Attempted", members(outcome, &queues.attempted)),
            ("Invalid", members(outcome, &queues.invalid)),
            ("CPU used", queues.used.cpu.to_string()),
            ("CPU guaranteed", guaranteed(user.guarantee.cpu)),
            ("Memory used", queues.used.memory.to_string()),
            ("Memory guaranteed", guaranteed(user.guarantee.memory)),
            ("CPU utilization", ratio(queues.utilization.cpu)),
            ("Memory utilization", ratio(queues.utilization.memory)),
            ("Average utilization", ratio(queues.utilization.average())),
        ]
    };
    let mut table = Table::new(&format!("User {}", user.name), &["", "before", "after"]);
    for ((name, before), (_, after)) in column(&user.before).into_iter().zip(column(&user.after)) {
        table.push([name.into(), before, after]);
    }
    table
}

/// Ends with what the pass did, where a terminal leaves the eye. Has no final newline.
pub fn text(outcome: &Outcome, strategy: Strategy) -> String {
    let mut pass = Table::new(&format!("After one {strategy} pass"), &[]);
    let Outcome { running, started, evicted, waiting, .. } = outcome;
    for (name, jobs) in [("Running", running), ("Started", started), ("Evicted", evicted), ("Still waiting", waiting)] {
        pass.push([name.into(), members(outcome, jobs)]);
    }
    let mut evictions = Table::new("Evictions", &["job", "for", "why"]);
    for eviction in &outcome.evictions {
        let id = |job: usize| outcome.jobs[job].id.clone();
        evictions.push([id(eviction.victim), id(eviction.by), explain(outcome, eviction, strategy)]);
    }
    table::text(outcome.users.iter().map(|user| user_table(outcome, user)).chain([pass, evictions]))
}
