//! The cluster's keys for selection, priority and the two loops, with each release's defaults.

use anyhow::Result;

use super::fields::Fields;
use crate::engine::model::Span;
use crate::engine::model::cluster::Amounts;
use crate::engine::sched::slurm::config::{Algorithm, Backfill, Loops, MEMORY, Version, Weights};
use crate::hpc::slurm::values;

/// The `SchedulerParameters` that `loops` reads.
pub const PARAMETERS: &str = "assoc_limit_stop batch_sched_delay bf_interval bf_job_part_count_reserve \
    bf_max_job_array_resv bf_max_job_assoc bf_max_job_part bf_max_job_start bf_max_job_test bf_max_job_user \
    bf_max_job_user_part bf_min_age_reserve bf_min_prio_reserve bf_node_space_size bf_resolution bf_window \
    bf_window_linear default_queue_depth defer partition_job_depth sched_interval sched_max_job_start";
pub const PRIORITY_FLAGS: &str = "CALCULATE_RUNNING DEPTH_OBLIVIOUS FAIR_TREE MAX_TRES NO_FAIR_TREE NO_NORMAL_ALL \
    NO_NORMAL_ASSOC NO_NORMAL_PART NO_NORMAL_QOS NO_NORMAL_TRES SMALL_RELATIVE_TO_TIME";
/// Those that are modelled, and those that only order a job's tasks.
pub const SELECT_PARAMETERS: &str = "CR_CPU CR_CPU_MEMORY CR_CORE CR_CORE_MEMORY CR_SOCKET CR_SOCKET_MEMORY CR_MEMORY \
    CR_LLN CR_CORE_DEFAULT_DIST_BLOCK";

const WEEK: Span = Span::secs(7 * 86_400);
const MODERN: Version = Version(23, 11);

pub struct Selection {
    pub is_cons_tres: bool,
    pub gives_whole_nodes: bool,
    pub counts_memory: bool,
    pub picks_least_loaded: bool,
    pub grain: Grain,
}

#[derive(Clone, Copy)]
pub enum Grain {
    Cpu,
    Core,
    Socket,
}

/// Which of `names` the key gives, with or without the plugin's family before it.
fn plugin(settings: &Fields, key: &str, names: &[&'static str]) -> Result<Option<&'static str>> {
    let find = |text: &str| names.iter().copied().find(|name| text.rsplit('/').next() == Some(name));
    settings.parse(key, find, &format!("one of {}", names.join(", ")))
}

pub fn selection(settings: &Fields, version: Version) -> Result<Selection> {
    let stated = plugin(settings, "SelectType", &["cons_tres", "cons_res", "linear", "cray_aries", "cray"])?;
    let name = stated.unwrap_or(if version >= MODERN { "cons_tres" } else { "linear" });
    let mut words = settings.words("SelectTypeParameters");
    if words.is_empty() && name.starts_with("cons") {
        words.push(if version >= MODERN { "CR_CORE_MEMORY" } else { "CR_CORE" }.into());
    }
    let has = |names: &[&str]| words.iter().any(|word| names.contains(&word.as_str()));
    let is_cons_tres = name == "cons_tres" || has(&["OTHER_CONS_TRES"]);
    Ok(Selection {
        is_cons_tres,
        gives_whole_nodes: !(is_cons_tres || name == "cons_res" || has(&["OTHER_CONS_RES"])),
        counts_memory: words.iter().any(|word| word.ends_with("_MEMORY")),
        picks_least_loaded: has(&["CR_LLN"]),
        grain: match () {
            () if has(&["CR_SOCKET", "CR_SOCKET_MEMORY"]) => Grain::Socket,
            () if has(&["CR_CORE", "CR_CORE_MEMORY"]) => Grain::Core,
            () => Grain::Cpu,
        },
    })
}

/// `CPU=1,Mem=0.25G,GRES/gpu=2`. A suffix says for how much the weight is, and memory counts in MiB.
pub fn tres_weights(fields: &Fields, key: &str) -> Result<Amounts> {
    let item = |item: &str| {
        let (name, text) = item.split_once('=')?;
        let (name, number) = (name.trim().to_lowercase(), text.trim_end_matches(|c: char| c.is_ascii_alphabetic()));
        let unit = if name == MEMORY { values::MIB } else { 1 };
        let per = values::scaled(&format!("1{}", &text[number.len()..]), unit)? as f64 / unit as f64;
        Some((name, number.parse::<f64>().ok().filter(|weight| weight.abs() < 1e12)? / per))
    };
    let list = |text: &str| text.split(',').filter(|item| !item.is_empty()).map(item).collect();
    Ok(fields.parse(key, list, "a list such as CPU=1,Mem=0.25G,GRES/gpu=2")?.unwrap_or_default())
}

pub fn weights(settings: &Fields, version: Version) -> Result<Weights> {
    let weight =
        |name: &str| anyhow::Ok(settings.number::<u32>(&format!("PriorityWeight{name}"))?.map_or(0.0, f64::from));
    let flags = settings.words("PriorityFlags");
    let has = |flag: &str| flags.iter().any(|own| own == flag);
    let period = settings.minutes("PriorityCalcPeriod")?.unwrap_or(Span::secs(300));
    if let Some(value) = settings.get("PriorityCalcPeriod").filter(|_| period == Span::ZERO) {
        return Err(value.place.error("PriorityCalcPeriod must be at least a minute"));
    }
    let weights = Weights {
        age: weight("Age")?,
        association: weight("Assoc")?,
        fair_share: weight("Fairshare")?,
        size: weight("JobSize")?,
        partition: weight("Partition")?,
        qos: weight("QOS")?,
        tres: tres_weights(settings, "PriorityWeightTRES")?,
        max_age: settings.minutes("PriorityMaxAge")?.unwrap_or(WEEK),
        half_life: settings.minutes("PriorityDecayHalfLife")?.unwrap_or(WEEK),
        period,
        dampening: settings.positive("FairShareDampeningFactor")?.map_or(1.0, f64::from),
        algorithm: match () {
            () if has("DEPTH_OBLIVIOUS") => Algorithm::DepthOblivious,
            () if has("NO_FAIR_TREE") || (version < Version(19, 5) && !has("FAIR_TREE")) => Algorithm::Classic,
            () => Algorithm::FairTree,
        },
        favors_small: settings.is_on("PriorityFavorSmall")?,
        flags: flags.clone(),
    };
    let is_basic =
        plugin(settings, "PriorityType", &["multifactor", "basic"])?.map_or(version < MODERN, |it| it == "basic");
    let changed =
        settings.values().find(|value| value.is_change() && value.key.to_lowercase().starts_with("priorityweight"));
    match changed {
        _ if !is_basic => Ok(weights),
        Some(value) => Err(value.place.error("weights count only with --set PriorityType=priority/multifactor")),
        None => Ok(Weights { period, flags, ..Weights::default() }),
    }
}

pub fn loops(settings: &Fields, version: Version) -> Result<Loops> {
    let given = Fields::of_list(settings.get("SchedulerParameters"));
    let count = |key, default: usize| anyhow::Ok(given.number::<u32>(key)?.map_or(default, |count| count as usize));
    let bound = |key| anyhow::Ok(Some(count(key, 0)?).filter(|count| *count > 0).unwrap_or(usize::MAX));
    let seconds = |key, default| anyhow::Ok(given.seconds(key)?.unwrap_or(Span::secs(default)));
    let positive = |key, default| anyhow::Ok(given.positive(key)?.unwrap_or(default));
    let is_off = |key| given.text(key) == "-1";
    let has_backfill =
        plugin(settings, "SchedulerType", &["backfill", "builtin"])? != Some("builtin") && !is_off("bf_interval");
    let most_tests = positive("bf_max_job_test", if version < Version(21, 8) { 100 } else { 500 })?;
    let backfill = || {
        anyhow::Ok(Backfill {
            interval: Span::secs(positive("bf_interval", 30)?.into()),
            window: Span::secs(i64::from(positive("bf_window", 1440)?) * 60),
            resolution: Span::secs(positive("bf_resolution", 60)?.into()),
            window_step: given.seconds("bf_window_linear")?.filter(|step| *step > Span::ZERO),
            most_tests: most_tests as usize,
            most_starts: bound("bf_max_job_start")?,
            most_slots: positive("bf_node_space_size", most_tests)? as usize,
            per_user: bound("bf_max_job_user")?,
            per_partition: bound("bf_max_job_part")?,
            per_association: bound("bf_max_job_assoc")?,
            per_user_and_partition: bound("bf_max_job_user_part")?,
            bookings_per_array: count("bf_max_job_array_resv", 20)?.max(1),
            bookings_per_partition: bound("bf_job_part_count_reserve")?,
        })
    };
    Ok(Loops {
        batch_delay: seconds("batch_sched_delay", 3)?,
        full_interval: (!is_off("sched_interval")).then_some(seconds("sched_interval", 60)?.max(Span::secs(1))),
        queue_depth: count("default_queue_depth", 100)?,
        partition_depth: bound("partition_job_depth")?,
        most_starts: bound("sched_max_job_start")?,
        // Without an epilog to wait for, a node answers at once that the job is gone, which now only asks for a pass.
        defers: given.is_on("defer")? || (version >= Version(21, 8) && settings.get("Epilog").is_none()),
        stops_at_limits: given.is_on("assoc_limit_stop")?,
        least_age_to_reserve: seconds("bf_min_age_reserve", 0)?,
        least_priority_to_reserve: given.number("bf_min_prio_reserve")?.unwrap_or(0),
        backfill: has_backfill.then(backfill).transpose()?,
    })
}
