//! A run whose logs have lost something never passes.

use std::fs;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, scenario};

const RUNS: [&str; 4] = ["simulated", "live", "scheduled", "imported"];

/// A run of each source, which fails by one job.
fn with_failing_runs() -> Sandbox {
    let sandbox = scenario("controller: {policy: {n: 2}}\nchecks: {max_wait: 0.9}", "SUBMIT 0 3 1 0");
    sandbox.run("simulate -n simulated -p plan.yaml -f workload.def").exits(6);
    sandbox.run("run -n live -p plan.yaml -f workload.def").exits(6);
    sandbox.write("trace.csv", "id,submit,nodes,walltime,requests\n1,0,1,10,10\n2,0,1,50,20\n");
    sandbox.ok("schedule -n scheduled -f trace.csv --nodes 1 --scheduler fcfs");
    super::store(&sandbox, "imported", ["1|u1|COMPLETED|0|1|2", "2|u1|TIMEOUT|0|1|9"]);
    RUNS.iter().for_each(|run| assert_eq!(summary(&sandbox, run)["verdict"], "fail", "{run}"));
    sandbox
}

fn summary(sandbox: &Sandbox, run: &str) -> Value {
    sandbox.ok(&format!("summary -n {run} --json")).json()
}

fn logs(sandbox: &Sandbox, run: &str) -> Vec<PathBuf> {
    let mut logs: Vec<_> =
        fs::read_dir(sandbox.run_dir(run).join("events")).unwrap().map(|log| log.unwrap().path()).collect();
    logs.sort();
    logs
}

#[derive(Clone, Debug)]
enum Harm {
    CutAtByte(Index),
    CutAtLine(Index),
    RemoveLine(Index),
    /// Into another digit, so that the line may still be an event.
    ChangeDigit(Index),
    ChangeByte(Index, u8),
}

impl Harm {
    fn done_to(&self, log: &[u8]) -> Vec<u8> {
        let (mut lines, mut bytes) = (Vec::from_iter(log.split_inclusive(|&byte| byte == b'\n')), log.to_vec());
        match *self {
            Self::CutAtByte(place) => bytes.truncate(place.index(log.len())),
            Self::CutAtLine(place) => return lines[..place.index(lines.len())].concat(),
            Self::RemoveLine(place) => {
                lines.remove(place.index(lines.len()));
                return lines.concat();
            }
            Self::ChangeDigit(place) => {
                let digits: Vec<usize> = (0..log.len()).filter(|&at| log[at].is_ascii_digit()).collect();
                bytes[*place.get(&digits)] = if log[*place.get(&digits)] == b'0' { b'1' } else { b'0' };
            }
            Self::ChangeByte(place, mask) => *place.get_mut(&mut bytes) ^= mask,
        }
        bytes
    }
}

#[test]
fn however_the_logs_are_harmed_a_failure_never_becomes_a_pass() {
    let sandbox = with_failing_runs();
    let harm = prop_oneof![
        any::<Index>().prop_map(Harm::CutAtByte),
        any::<Index>().prop_map(Harm::CutAtLine),
        any::<Index>().prop_map(Harm::RemoveLine),
        any::<Index>().prop_map(Harm::ChangeDigit),
        (any::<Index>(), 1..=255_u8).prop_map(|(place, mask)| Harm::ChangeByte(place, mask)),
    ];
    let cases = (prop::sample::select(&RUNS), prop::collection::vec((any::<Index>(), harm), 1..4));
    let config =
        ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let check = |(run, harms): (&str, Vec<(Index, Harm)>)| {
        let logs: Vec<_> = logs(&sandbox, run).into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
        for (which, harm) in harms {
            let (whole, path) = which.get(&logs);
            fs::write(path, harm.done_to(whole)).unwrap();
        }
        let ran = sandbox.run(&format!("summary -n {run} --json"));
        logs.iter().for_each(|(whole, path)| fs::write(path, whole).unwrap());
        // A changed digit may be that of the format.
        if !ran.stderr.contains("upgrade epumgmt") {
            prop_assert_eq!(&ran.json()["verdict"], "unknown");
        }
        Ok(())
    };
    TestRunner::new(config).run(&cases, check).unwrap();

    for run in RUNS {
        let log = logs(&sandbox, run).pop().unwrap();
        fs::remove_file(sandbox.run_dir(run).join("seal.json")).unwrap();
        fs::remove_file(log).unwrap();
        sandbox.run(&format!("killrun -n {run}"));
        sandbox.ok(&format!("summary -n {run}")).prints("seal.json is missing").prints("Verdict: unknown");
    }
}

#[test]
fn second_zero_is_evidence_too() {
    let sandbox = with_failing_runs();
    for run in RUNS {
        let file = format!("home/runs/{run}/replays/1/replay.json");
        let mut replay: Value = serde_json::from_str(&sandbox.read(&file)).unwrap();
        replay["origin"] = (replay["origin"].as_i64().unwrap() + 9_000_000).into();
        sandbox.write(&file, serde_json::to_vec_pretty(&replay).unwrap());
        assert_eq!(summary(&sandbox, run)["verdict"], "unknown", "{run}");
        let unsealed = crate::stored::with_stored_runs();
        fs::remove_dir_all(unsealed.run_dir(run).join("replays")).unwrap();
        assert_eq!(summary(&unsealed, run)["verdict"], "unknown", "{run}");
    }
}

#[test]
fn a_run_of_the_first_format_has_no_seal_but_its_gaps_show() {
    type Edit = fn(&str) -> String;
    let harms: [(Edit, &str); 3] = [
        (|log| log.replacen("job_started", "job_sta", 1), "1 damaged line"),
        (|log| log.split_inclusive('\n').filter(|line| !line.contains("\"seq\":3,")).collect(), "lacks 1 event"),
        (|log| log[..200].to_owned(), "damaged line"),
    ];
    for (run, (harm, reason)) in
        ["simulated", "scheduled", "imported"].into_iter().flat_map(|run| harms.map(|harm| (run, harm)))
    {
        let (sandbox, log) = (crate::stored::with_stored_runs(), format!("home/runs/{run}/events/{run}.jsonl"));
        sandbox.write(&log, harm(&sandbox.read(&log)));
        let checks = summary(&sandbox, run)["checks"].as_array().unwrap().clone();
        assert!(checks.iter().all(|check| check["verdict"] == "unknown"), "{checks:?}");
        assert!(checks.last().unwrap()["detail"].as_str().unwrap().contains(reason), "{checks:?}");
    }
}

#[test]
fn a_line_with_impossible_job_numbers_is_no_crash() {
    let sandbox = scenario("{}", "SUBMIT 0 1 1 0");
    sandbox.ok("simulate -n t -p plan.yaml -f workload.def");
    let summarize = |event: Value| {
        let line = json!({"format": 1, "source": "x", "seq": 0, "at": 0, "event": event});
        fs::write(sandbox.run_dir("t").join("events/x.jsonl"), format!("{line}\n")).unwrap();
        sandbox.run("summary -n t --json")
    };
    let jobs = json!({"first": u64::MAX, "count": 2, "planned": 0, "work": 1, "width": 1});
    assert_eq!(summarize(json!({"jobs_submitted": jobs})).exits(0).json()["jobs"]["submitted"], 2);
    let lost = json!({"jobs_lost": {"first": 0, "count": 1_u64 << 60}});
    summarize(lost).exits(3).warns("jobs takes about");
}
