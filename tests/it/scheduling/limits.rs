//! Hostile sizes, with too little memory to hold them.

use std::io::Write;
use std::process::Command;

use crate::sandbox::{BINARY, Ran, Sandbox};

const CSV: &str = "id,submit,nodes,walltime,requests";
const SWF: &str = "; MaxProcs: 4";
const SACCT: &str = "JobID|State|Submit|Elapsed|NNodes";
const EASY: &str = "epumgmt schedule --scheduler easy --nodes 4";

fn capped(sandbox: &Sandbox, script: &str) -> Ran {
    let script = format!("ulimit -v 400000; epumgmt() {{ '{BINARY}' \"$@\"; }}; {script}");
    sandbox.prepare(Command::new("sh")).args(["-c", &script]).output().unwrap().into()
}

#[test]
fn an_endless_line_or_row_is_refused() {
    let sandbox = Sandbox::new();
    for header in [CSV, SWF, SACCT] {
        let script = format!("(echo '{header}'; yes 1 | tr -d '\\n') | {EASY} -f -");
        capped(&sandbox, &script).exits(1).warns("longer than the limit of");
    }
    let script = format!("(echo '{CSV}'; echo '1,0,1,5,\"'; yes some text) | {EASY} -f -");
    capped(&sandbox, &script).exits(1).warns("standard input:2: this row is longer than the limit of 1 MiB");
    capped(&sandbox, "yes 1 | tr -d '\\n' | epumgmt request-sequence -f -").exits(1).warns("longer than the limit of");
    capped(&sandbox, "yes '# more' | epumgmt pools -f -").exits(1).warns("limit of 16 MiB");
    capped(&sandbox, "yes '# more' | epumgmt experiment -p - -o plot.svg").exits(1).warns("limit of 1 MiB");
}

#[test]
fn a_gzip_bomb_is_refused() {
    let pack = |text: &str| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        packer.write_all(text.as_bytes()).unwrap();
        packer.finish().unwrap()
    };
    let (sandbox, mebibyte) = (Sandbox::new(), pack(&(" ".repeat(1023) + "\n").repeat(1024)));
    for header in [CSV, SWF, SACCT] {
        sandbox.write("bomb.gz", [pack(&format!("{header}\n")), mebibyte.repeat(2000)].concat());
        capped(&sandbox, &format!("{EASY} -f bomb.gz")).exits(1).warns("it unpacks to more than the limit");
    }
}

#[test]
fn more_jobs_than_memory_holds_are_refused() {
    let ran = capped(&Sandbox::new(), "yes 1 | epumgmt request-sequence -f -");
    ran.exits(3).warns("reading more than").warns("`ulimit -v` leaves");
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("{CSV}\n{}", String::from_iter((0..20).map(|id| format!("{id},0,1,5,5\n")))));
    sandbox.write("load.csv", "0,9000000\n60,9000000\n");
    let generate = "epumgmt generate-workload-definition --job-time 1 --arrivals";
    for (line, work) in [
        (format!("{EASY} -f t.csv --load-factor 1000000"), "replaying 20000000 jobs takes about"),
        (format!("{generate} counts:load.csv"), "generating up to 18000000 events takes about"),
        (format!("{generate} poisson:1/s --duration 100 --load-factor 200000"), "generating up to 20000000 events"),
    ] {
        capped(&sandbox, &line).exits(3).warns(work);
    }
    capped(&sandbox, &format!("{generate} counts:load.csv --load-factor 2")).exits(1).warns("the limit is 20000000");
}

#[test]
fn huge_counts_are_refused_or_cost_nothing() {
    let sandbox = Sandbox::new();
    let run = |line: &str| capped(&sandbox, &format!("epumgmt {line}"));
    sandbox.write("wide.csv", format!("{CSV}\n1,0,4000000000,5,5\n2,0,4000000000,5,5\n"));
    for scheduler in ["fcfs", "easy", "conservative", "reservation", "speculative", "greedy"] {
        let ran = run(&format!("schedule -f wide.csv --nodes 4000000000 --scheduler {scheduler} --json"));
        assert_eq!(ran.exits(0).json()["makespan_s"], 10.0, "{scheduler}");
    }
    for scheduler in ["drf", "pools"] {
        let line = format!("schedule -f wide.csv --scheduler {scheduler} --nodes");
        run(&format!("{line} 4000000000")).exits(2).warns("at most 1000000 nodes");
        run(&format!("{line} 4")).exits(0).prints("it has 4000000000 tasks, and the whole cluster has room for 4");
    }
    sandbox.write("wider.csv", format!("{CSV}\n1,0,99999999999,5,5\n"));
    run("schedule -f wider.csv --nodes 4 --scheduler easy").exits(1).warns("wider.csv:2: nodes: `99999999999` is not");
    let requests = Vec::from_iter((1..=101).map(|limit| limit.to_string())).join(",");
    run(&format!("schedule -f wide.csv --scheduler easy --requests {requests}"))
        .exits(2)
        .warns("limit of 100 requests");

    sandbox.write("state.yaml", "nodes: [{cpu: 1}]\njobs: [{id: j, user: a, tasks: 4000000000, cpu: 1, memory: 0}]");
    run("pools -f state.yaml").exits(0).warns("it has 4000000000 tasks");
    sandbox.write("state.yaml", format!("nodes: [{{cpu: 1}}]\nusers: {{a: {{group: {}a}}}}", "a/".repeat(100_000)));
    run("pools -f state.yaml").exits(1).warns("limit of 256 bytes");

    let experiment = |count: u64, strategies: usize| {
        let strategies = "hpc, ".repeat(strategies);
        let rest = "nodes: 4\nseeds: 10000\nwidths: [full]\nschedulers: [{scheduler: easy}]";
        sandbox
            .write("x.yaml", format!("jobs: [{{count: {count}, walltime: 1h}}]\nstrategies: [{strategies}]\n{rest}"));
        run("experiment -p x.yaml").exits(2)
    };
    experiment(4_000_000_000, 1).warns("x.yaml:1: jobs: must count from 1 to 1000000");
    experiment(1, 101).warns("must be at most 1000000");
}
