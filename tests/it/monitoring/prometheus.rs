//! A real Prometheus scrapes the monitor.

use std::process::Command;

use serde_json::{Value, json};

use super::daemon::cluster;
use super::{Monitor, get, recording};
use crate::sandbox::{Running, wait_for};
use crate::services::free_ports;

#[test]
#[ignore = "needs Prometheus; run scripts/test"]
fn prometheus_takes_every_sample_with_its_labels_and_types() {
    let sandbox = cluster(&format!("cat '{}'", recording("sdiag-under-load.txt")));
    sandbox.write("bin/squeue", "#!/bin/sh\necho 'JOBID|USER|STATE'; printf '%s\\n' '1_[1-7]|a\"}\\张|PENDING'");
    let monitor = Monitor::start(&sandbox, "");
    for query in ["sdiag", "jobs", "nodes", "reservations"] {
        monitor.wait_for_metric(&format!("slurm_query_success{{query=\"{query}\"}}"), |up| up == 1.0);
    }
    let job = json!({"job_name": "slurm", "scrape_interval": "1s", "static_configs": [{"targets": [monitor.address]}]});
    sandbox.write("prometheus.yml", json!({"scrape_configs": [job]}).to_string());
    let (address, mut prometheus) = (format!("127.0.0.1:{}", free_ports()), Command::new("prometheus"));
    prometheus.current_dir(sandbox.path("")).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    prometheus.arg(format!("--web.listen-address={address}"));
    let _prometheus = Running::start(prometheus);

    let ask = |path: &str| -> Option<Value> {
        let response = get(&address, &address, &format!("/api/v1/{path}")).ok()?;
        Some(serde_json::from_str::<Value>(response.split_once("\r\n\r\n")?.1).ok()?["data"].take())
    };
    let first = |query: &str| ask(&format!("query?query={query}"))?["result"].get(0).cloned();
    let pending = wait_for("a scrape", || first("slurm_user_jobs%3E0"));
    assert_eq!(
        [&pending["metric"]["user"], &pending["metric"]["state"], &pending["value"][1]],
        ["a\"}\\张", "pending", "7"]
    );
    assert_eq!(first("slurm_server_threads").unwrap()["value"][1], "3");
    let served = monitor.get("/metrics").lines().filter(|line| line.starts_with("slurm_")).count();
    assert_eq!(first("max_over_time(scrape_samples_scraped[1h])").unwrap()["value"][1], served.to_string());
    let kinds = ask("metadata").unwrap();
    assert_eq!([&kinds["slurm_job_events"][0]["type"], &kinds["slurm_jobs"][0]["type"]], ["counter", "gauge"]);
}
