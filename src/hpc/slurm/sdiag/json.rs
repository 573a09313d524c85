//! `sdiag --json`, from 23.02 on.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::{Backfill, Diagnostics, Jobs, Rpc, Scheduler};

/// A parsed document takes many times its size. One with 10,000 users has about 2 MiB.
const LARGEST_MIB: usize = 8;

/// From 23.11 on, some numbers are `{"set": true, "infinite": false, "number": 1}`.
fn number(value: &Value) -> Option<u64> {
    match value {
        Value::Object(_) if value["set"] == false || value["infinite"] == true => None,
        Value::Object(_) => value["number"].as_u64(),
        _ => value.as_u64(),
    }
}

fn rpcs(list: &Value, name: &str) -> Vec<Rpc> {
    let rpc = |entry: &Value| {
        let name = entry[name].as_str()?.to_owned();
        Some(Rpc { name, count: number(&entry["count"])?, total_us: number(&entry["total_time"])? })
    };
    list.as_array().into_iter().flatten().filter_map(rpc).collect()
}

pub fn parse(output: &str) -> Result<Diagnostics> {
    ensure!(output.len() <= LARGEST_MIB << 20, "it is JSON, and larger than the limit of {LARGEST_MIB} MiB");
    let document: Value = serde_json::from_str(output)?;
    if let Some(error) = document["errors"].get(0) {
        bail!("Slurm reported an error: {error}");
    }
    let statistics = &document["statistics"];
    let get = |name: &str| number(&statistics[name]);
    let time = |name: &str| i64::try_from(get(name)?).ok();
    let exits = |name: &str| {
        let reasons = statistics[name].as_object().into_iter().flatten();
        reasons.filter_map(|(reason, count)| Some((reason.clone(), number(count)?))).collect()
    };
    Ok(Diagnostics {
        sampled_at: time("req_time"),
        data_since: time("req_time_start"),
        window_s: None,
        server_threads: get("server_thread_count"),
        agent_queue: get("agent_queue_size"),
        agents: get("agent_count"),
        agent_threads: get("agent_thread_count"),
        dbd_agent_queue: get("dbd_agent_queue_size"),
        jobs: Jobs {
            submitted: get("jobs_submitted"),
            started: get("jobs_started"),
            completed: get("jobs_completed"),
            canceled: get("jobs_canceled"),
            failed: get("jobs_failed"),
            pending: get("jobs_pending"),
            running: get("jobs_running"),
            started_per_minute: None,
        },
        main: Scheduler {
            cycles: get("schedule_cycle_total"),
            last_cycle_us: get("schedule_cycle_last"),
            max_cycle_us: get("schedule_cycle_max"),
            mean_cycle_us: get("schedule_cycle_mean"),
            mean_depth: get("schedule_cycle_mean_depth"),
            cycles_per_minute: get("schedule_cycle_per_minute"),
            last_queue_length: get("schedule_queue_length"),
            exits: exits("schedule_exit"),
        },
        backfill: Backfill {
            scheduler: Scheduler {
                cycles: get("bf_cycle_counter"),
                last_cycle_us: get("bf_cycle_last"),
                max_cycle_us: get("bf_cycle_max"),
                mean_cycle_us: get("bf_cycle_mean"),
                mean_depth: get("bf_depth_mean"),
                cycles_per_minute: None,
                last_queue_length: get("bf_queue_len"),
                exits: exits("bf_exit"),
            },
            jobs_since_start: get("bf_backfilled_jobs"),
            jobs_since_reset: get("bf_last_backfilled_jobs"),
            heterogeneous_components: get("bf_backfilled_het_jobs"),
            last_depth: get("bf_last_depth"),
            last_depth_tried: get("bf_last_depth_try"),
            mean_depth_tried: get("bf_depth_mean_try"),
            mean_queue_length: get("bf_queue_len_mean"),
            last_table_size: get("bf_table_size"),
            // Slurm's own `bf_table_size_mean` repeats the mean queue length.
            mean_table_size: get("bf_table_size_sum").zip(get("bf_cycle_counter")).and_then(|(s, n)| s.checked_div(n)),
        },
        rpcs_by_type: rpcs(&statistics["rpcs_by_message_type"], "message_type"),
        rpcs_by_user: rpcs(&statistics["rpcs_by_user"], "user"),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_figure_is_its_number_in_either_spelling_or_else_unknown(count: u64, other in r#"-1|0\.5|"7"|null|\[\]|\{\}"#) {
            let started = |value: &str| parse(&format!(r#"{{"statistics": {{"jobs_started": {value}}}}}"#)).unwrap().jobs.started;
            let object = |set: bool| format!(r#"{{"set": {set}, "infinite": false, "number": {count}}}"#);
            prop_assert_eq!([started(&count.to_string()), started(&object(true))], [Some(count); 2]);
            prop_assert_eq!([started(&other), started(&object(false))], [None; 2]);
        }
    }
}
