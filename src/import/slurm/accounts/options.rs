//! The options of associations and QOS, under every name that sacctmgr gives them.

use anyhow::Result;

use crate::engine::sched::slurm::accounts::{Accounts, Limits, Measure, Qos, Scope};
use crate::engine::sched::slurm::config::{CPU, MEMORY, NODE};
use crate::hpc::slurm::values;
use crate::import::slurm::fields::Value;

/// How `sacctmgr dump` writes `Fairshare=parent`.
const PARENTS_SHARES: &str = "2147483647";
const UNMODELLED: &str = "gracetime grpcpumins grpjobsaccrue grptresmins grpwall limitfactor maxjobsaccrue \
    maxjobsaccruepa maxjobsaccrueperaccount maxjobsaccruepu maxjobsaccrueperuser minpriothres minpriothreshold preempt \
    preemptexempttime preemptmode usagethres usagethreshold";
/// Which QOS a job may use is among these, since accounting says which it did use.
const IRRELEVANT: &str = "admin adminlevel classification cluster clusters comment coordinator defaultwckey description \
    flags id lft lineage organization qos qoslevel rgt wckey wckeys";
const FLAGS: &str = "denyonlimit noreserve overpartqos partitionmaxnodes partitionminnodes partitiontimelimit";

#[derive(Clone, Copy, PartialEq)]
pub enum Applied {
    Taken,
    Unmodelled,
    Irrelevant,
    Unknown,
}

fn plain(value: &Value) -> String {
    value.key.to_lowercase().replace([' ', '+', '-'], "")
}

fn number(value: &Value) -> Result<Option<u32>> {
    (!value.is_endless()).then(|| value.parse(|text| text.parse().ok(), "a whole number")).transpose()
}

pub fn of_association(accounts: &mut Accounts, index: usize, value: &Value) -> Result<Applied> {
    let association = &mut accounts.associations[index];
    match plain(value).as_str() {
        "fairshare" | "share" | "shares" => {
            let is_parents = value.text.eq_ignore_ascii_case("parent") || value.text == PARENTS_SHARES;
            association.shares = if is_parents { None } else { number(value)?.or(Some(1)) };
        }
        "priority" => association.priority = number(value)?,
        "defaultqos" | "defqos" => association.default_qos = Some(value.text.clone()),
        "defaultaccount" | "defacct" => {
            _ = accounts.default_accounts.insert(association.user.clone(), value.text.clone())
        }
        "parent" | "parentname" | "parname" => {
            let parent = accounts.find([&value.text, "", ""]);
            let parent =
                parent.ok_or_else(|| value.place.error(format!("no earlier line defines account {}", value.text)))?;
            if accounts.lineage(parent).any(|above| above == index) {
                return Err(value.place.error(format!("{} would be below itself", accounts.associations[index])));
            }
            accounts.associations[index].parent = Some(parent);
        }
        key => return limit(&mut association.limits, key, value),
    }
    Ok(Applied::Taken)
}

pub fn of_qos(qos: &mut Qos, value: &Value) -> Result<Applied> {
    match plain(value).as_str() {
        "priority" => qos.priority = number(value)?.unwrap_or(0),
        "usagefactor" if value.is_endless() => qos.usage_factor = 1.0,
        "usagefactor" => {
            qos.usage_factor =
                value.parse(|text| text.parse().ok().filter(|it| (0.0..1e9).contains(it)), "a factor")?;
        }
        "flags" => {
            let flags: Vec<String> = value.list().map(str::to_lowercase).filter(|_| !value.is_endless()).collect();
            let are_modelled = flags.iter().all(|flag| FLAGS.split(' ').any(|known| known == flag));
            qos.flags.retain(|own| value.key.ends_with(['+', '-']) && !flags.contains(own));
            qos.flags.extend(flags.into_iter().filter(|_| !value.key.ends_with('-')));
            return Ok(if are_modelled { Applied::Taken } else { Applied::Unmodelled });
        }
        key => return limit(&mut qos.limits, key, value),
    }
    Ok(Applied::Taken)
}

/// A limit's name is `Grp`, `Max` or `Min`, then what it measures, and then perhaps for whom.
fn limit(limits: &mut Limits, key: &str, value: &Value) -> Result<Applied> {
    let is_in = |list: &str| list.split_whitespace().any(|known| known == key);
    if is_in(UNMODELLED) {
        let is_off = value.is_endless() || ["0", "00:00:00", "cluster"].contains(&value.text.as_str());
        return Ok(if is_off { Applied::Irrelevant } else { Applied::Unmodelled });
    } else if is_in(IRRELEVANT) {
        return Ok(Applied::Irrelevant);
    }
    let endings = [
        ("peruser", Scope::User),
        ("pu", Scope::User),
        ("peraccount", Scope::Account),
        ("peracct", Scope::Account),
        ("pa", Scope::Account),
        ("perjob", Scope::Job),
        ("pernode", Scope::Node),
    ];
    let Some((start, rest)) = key.split_at_checked(3) else { return Ok(Applied::Unknown) };
    let ending = endings.iter().find_map(|(ending, scope)| Some((rest.strip_suffix(ending)?, Some(*scope))));
    let (what, whose) = ending.unwrap_or((rest, None));
    let scope = match (start, what) {
        ("grp", _) => Scope::Group,
        ("min", _) => Scope::Least,
        ("max", "jobs" | "submit" | "submitjobs") => whose.unwrap_or(Scope::User),
        ("max", _) => whose.unwrap_or(Scope::Job),
        _ => return Ok(Applied::Unknown),
    };
    let amount = |name: &str, text: &str| match text {
        "-1" => Some(None),
        _ if name == MEMORY => Some(Some((values::scaled(text, values::MIB)? / values::MIB) as f64)),
        _ => Some(Some(values::scaled(text, 1)? as f64)),
    };
    let one = |name: &str| value.parse(|text| amount(name, text), "an amount");
    let list = |measure: fn(String) -> Measure| {
        let item = |item: &str| {
            let (name, text) = item.split_once('=').map(|(name, text)| (name.trim().to_lowercase(), text))?;
            Some((measure(name.clone()), amount(&name, text)?))
        };
        value.parse(|text| text.split(',').map(item).collect::<Option<Vec<_>>>(), "a list such as cpu=64,gres/gpu=4")
    };
    let measures = match what {
        "jobs" => vec![(Measure::Running, one("")?)],
        "submit" | "submitjobs" => vec![(Measure::Submitted, one("")?)],
        "wall" | "wallduration" if value.is_endless() => vec![(Measure::Wall, None)],
        "wall" | "wallduration" => vec![(Measure::Wall, Some(value.minutes()?.seconds() / 60.0))],
        "tres" => list(Measure::Tres)?,
        "tresrunmins" | "tresmins" => list(Measure::Minutes)?,
        "cpus" => vec![(Measure::Tres(CPU.into()), one(CPU)?)],
        "nodes" => vec![(Measure::Tres(NODE.into()), one(NODE)?)],
        "mem" | "memory" => vec![(Measure::Tres(MEMORY.into()), one(MEMORY)?)],
        "cpurunmins" | "cpumins" => vec![(Measure::Minutes(CPU.into()), one(CPU)?)],
        _ => return Ok(Applied::Unknown),
    };
    for (measure, limit) in measures {
        match limit {
            Some(limit) => limits.insert((scope, measure), limit),
            None => limits.remove(&(scope, measure)),
        };
    }
    Ok(Applied::Taken)
}
