//! The newest sample in OpenMetrics text, for Prometheus. What could not be sampled is left out.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, MetricEncoder, text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;

use crate::engine::model::wording::printable;
use crate::hpc::slurm::sdiag::Diagnostics;
use crate::monitor::measures::{count, seconds};
use crate::monitor::sample::{Resource, Sample};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
struct Family {
    kind: MetricType,
    name: &'static str,
    help: &'static str,
    values: BTreeMap<Labels, f64>,
}

#[derive(Debug, Default)]
struct Families(Vec<Family>);

impl Families {
    fn start(&mut self, kind: MetricType, name: &'static str, help: &'static str) -> &mut Family {
        self.0.push_mut(Family { kind, name, help, values: BTreeMap::new() })
    }
}

impl Family {
    fn put(&mut self, labels: &[(&'static str, &str)], value: Option<f64>) {
        let labels: Labels = labels.iter().map(|&(name, value)| (name, printable(value))).collect();
        // Prometheus refuses a repeated series, and sdiag lists every uid without a name as `nobody`.
        if let Some(value) = value {
            *self.values.entry(labels).or_default() += value;
        }
    }

    fn each<'a>(&mut self, label: &'static str, values: impl IntoIterator<Item = (&'a str, Option<f64>)>) {
        values.into_iter().for_each(|(name, value)| self.put(&[(label, name)], value));
    }
}

impl Collector for Families {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for Family { kind, name, help, values } in self.0.iter().filter(|family| !family.values.is_empty()) {
            let mut family = encoder.encode_descriptor(name, help, None, *kind)?;
            let write = |mut out: MetricEncoder, value: f64| match kind {
                Counter => ConstCounter::new(value).encode(out),
                _ => out.encode_gauge(&value),
            };
            match values.get(&Labels::new()) {
                Some(value) => write(family, *value)?,
                None => values.iter().try_for_each(|(labels, value)| write(family.encode_family(labels)?, *value))?,
            }
        }
        Ok(())
    }
}

fn add_diagnostics(out: &mut Families, sdiag: &Diagnostics) {
    let backfill = &sdiag.backfill;
    out.start(Gauge, "server_threads", "Threads that serve calls to the controller")
        .put(&[], count(sdiag.server_threads));
    out.start(Gauge, "agent_queue", "Messages waiting to go to nodes").put(&[], count(sdiag.agent_queue));
    out.start(Gauge, "dbd_agent_queue", "Records waiting to go to the database").put(&[], count(sdiag.dbd_agent_queue));
    out.start(Counter, "job_events", "Jobs since the last reset")
        .each("event", sdiag.job_counts().map(|(event, jobs)| (event, count(jobs))));

    let schedulers = sdiag.schedulers();
    out.start(Counter, "scheduler_cycles", "Cycles since the last reset")
        .each("scheduler", schedulers.map(|(name, scheduler)| (name, count(scheduler.cycles))));
    out.start(Gauge, "scheduler_queue_length", "Jobs in the queue at the last cycle")
        .each("scheduler", schedulers.map(|(name, scheduler)| (name, count(scheduler.last_queue_length))));
    out.start(Gauge, "scheduler_mean_depth", "Jobs that a cycle considers")
        .each("scheduler", schedulers.map(|(name, scheduler)| (name, count(scheduler.mean_depth))));
    out.start(Gauge, "backfill_last_depth", "Jobs in the last backfill cycle")
        .each("jobs", [("considered", count(backfill.last_depth)), ("tried", count(backfill.last_depth_tried))]);
    let cycle = out.start(Gauge, "scheduler_cycle_seconds", "Length of a cycle");
    for (name, it) in schedulers {
        for (statistic, micros) in [("last", it.last_cycle_us), ("mean", it.mean_cycle_us), ("max", it.max_cycle_us)] {
            cycle.put(&[("scheduler", name), ("statistic", statistic)], seconds(micros));
        }
    }
    let exits = out.start(Counter, "scheduler_exits", "Cycles by the reason for which they ended");
    for (name, scheduler) in schedulers {
        for (reason, cycles) in &scheduler.exits {
            exits.put(&[("scheduler", name), ("reason", reason)], Some(*cycles as f64));
        }
    }
    let rpcs = [
        ("rpcs", "rpc_seconds", "type", &sdiag.rpcs_by_type),
        ("user_rpcs", "user_rpc_seconds", "user", &sdiag.rpcs_by_user),
    ];
    for (calls, time, label, rpcs) in rpcs {
        out.start(Counter, calls, "Calls to the controller")
            .each(label, rpcs.iter().map(|rpc| (&*rpc.name, Some(rpc.count as f64))));
        out.start(Counter, time, "Time that the controller spent on calls")
            .each(label, rpcs.iter().map(|rpc| (&*rpc.name, seconds(Some(rpc.total_us)))));
    }
}

pub fn text(sample: &Sample) -> Result<String> {
    let mut out = Families::default();
    let queries = || sample.queries.iter().map(|(name, query)| (*name, query));
    out.start(Gauge, "query_success", "Whether the latest query was answered")
        .each("query", queries().map(|(name, query)| (name, Some(f64::from(query.error.is_none())))));
    out.start(Gauge, "query_seconds", "How long the latest query took")
        .each("query", queries().map(|(name, query)| (name, Some(query.seconds))));
    out.start(Gauge, "query_timestamp_seconds", "When the latest query began")
        .each("query", queries().map(|(name, query)| (name, Some(query.at))));
    if let Some(sdiag) = &sample.sdiag {
        add_diagnostics(&mut out, sdiag);
    }
    if let Some(jobs) = &sample.jobs {
        let states =
            |running: u64, pending: u64| [("running", Some(running as f64)), ("pending", Some(pending as f64))];
        out.start(Gauge, "jobs", "Jobs in the queue").each("state", states(jobs.running, jobs.pending));
        let by_user = out.start(Gauge, "user_jobs", "A user's jobs in the queue");
        for user in &jobs.users {
            for (state, jobs) in states(user.running, user.pending) {
                by_user.put(&[("user", &user.user), ("state", state)], jobs);
            }
        }
    }
    if let Some(nodes) = &sample.nodes {
        let kinds = |Resource { total, allocated, used }| [("total", total), ("allocated", allocated), ("used", used)];
        out.start(Gauge, "cores", "Cores of all nodes").each("kind", kinds(nodes.cores));
        out.start(Gauge, "memory_bytes", "Memory of all nodes").each("kind", kinds(nodes.memory_bytes));
        out.start(Gauge, "nodes", "Nodes")
            .each("state", nodes.states.iter().map(|(state, nodes)| (&**state, Some(*nodes as f64))));
    }
    out.start(Gauge, "reserved_cores", "Cores in active reservations").put(&[], count(sample.reserved_cores));
    let probes = || sample.probes.iter().map(|probe| (&*probe.partition, probe));
    out.start(Gauge, "probe_pending_seconds", "Wait of the last probe, or the age of a waiting one if longer")
        .each("partition", probes().map(|(name, probe)| (name, probe.pending_s)));
    out.start(Gauge, "probe_turnaround_seconds", "Submission to end of the last probe that finished")
        .each("partition", probes().map(|(name, probe)| (name, probe.turnaround_s)));
    out.start(Gauge, "probe_waiting", "Whether a probe is pending now")
        .each("partition", probes().map(|(name, probe)| (name, Some(f64::from(probe.waiting_for.is_some())))));
    out.start(Gauge, "probe_refused", "Whether Slurm refused the last probe")
        .each("partition", probes().map(|(name, probe)| (name, Some(f64::from(probe.error.is_some())))));

    let mut registry = Registry::with_prefix("slurm");
    registry.register_collector(Box::new(out));
    let mut encoded = String::new();
    text::encode(&mut encoded, &registry)?;
    Ok(encoded)
}
