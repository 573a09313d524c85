//! Input past a limit is refused by every reader, with the limit named and in little memory.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use rustix::process::Signal;

use crate::sandbox::{BINARY, Ran, Sandbox, wait_until};

/// Each reads `input`. With it are the exit code of a refusal, and an opening after which the reader wants more.
const READERS: [(&str, i32, &str); 14] = [
    ("simulate -f input", 1, ""),
    ("simulate -p input -f workload.def", 2, ""),
    ("experiment -p input", 1, ""),
    ("pools -f input", 1, ""),
    ("schedule -f input --nodes 1 --scheduler fcfs", 1, "; MaxProcs: 1\n"),
    ("schedule -f input --nodes 1 --scheduler easy", 1, "id,submit,nodes,walltime,requests\n"),
    ("whitespace --sacct input", 1, "JobID|State\n"),
    ("import -n a --sacct input", 1, "JobID|State|Start|End\n"),
    ("import -n a --torque-log input", 1, ""),
    ("import -n a --torque-accounting input", 1, ""),
    ("import -n a --legacy var", 1, ""),
    ("monitor --sdiag input", 1, ""),
    ("monitor --squeue input", 1, ""),
    ("monitor --sinfo input", 1, ""),
];

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("workload.def", "SUBMIT 0 1 1 0");
    std::fs::create_dir_all(sandbox.path("var/runlogs/a/i-1")).unwrap();
    std::os::unix::fs::symlink(sandbox.path("input"), sandbox.path("var/runlogs/a/i-1/ioncontainer.log")).unwrap();
    sandbox
}

/// With 256 MiB for data.
fn run_capped(sandbox: &Sandbox, line: &str) -> Ran {
    let mut shell = sandbox.prepare(Command::new("sh"));
    shell.args(["-c", &format!("ulimit -d 262144 && exec \"$0\" {line}"), BINARY]).output().unwrap().into()
}

#[test]
fn one_endless_line_is_refused() {
    let sandbox = sandbox();
    for (line, code, opening) in READERS {
        // The hole after the text reads as zeros, and takes no room on the disk.
        sandbox.write("input", opening.to_owned() + &"x".repeat(1 << 17));
        File::options().write(true).open(sandbox.path("input")).unwrap().set_len(200 << 20).unwrap();
        run_capped(&sandbox, line).exits(code).warns("than the limit of").warns(" MiB");
    }
}

#[test]
fn an_endless_device_is_refused() {
    let sandbox = sandbox();
    for (line, code, _) in READERS.into_iter().filter(|(line, ..)| line.contains("input")) {
        let ran = run_capped(&sandbox, &line.replace("input", "/dev/zero")).exits(code).warns("/dev/zero");
        assert!(ran.stderr.contains("than the limit of") || ran.stderr.contains("is not text"), "{}", ran.stderr);
    }
}

#[test]
fn a_huge_file_is_refused_unread() {
    let sandbox = sandbox();
    File::create(sandbox.path("input")).unwrap().set_len(65 << 30).unwrap();
    for (line, code, _) in READERS {
        run_capped(&sandbox, line).exits(code).warns("larger than the limit of");
    }
}

#[test]
fn a_gzip_bomb_is_refused() {
    let packed = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let (sandbox, mebibyte) = (sandbox(), packed(&(" ".repeat((1 << 16) - 1) + "\n").repeat(16)));
    for (line, code, opening) in READERS {
        sandbox.write("input", [packed(opening), mebibyte.repeat(4096)].concat());
        run_capped(&sandbox, line).exits(code).warns("than the limit of");
    }
}

#[test]
fn a_few_bytes_that_stand_for_too_much_are_refused() {
    let aliases = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let arrays = (1..99).map(|id| format!("{id}_[0-3999999]|PENDING|Unknown|Unknown\n"));
    let (plan, sacct) = ("simulate -p input -f workload.def", "import -n a --sacct input");
    let names = |count: u32| Vec::from_iter((0..count).map(|number| format!("x{number}"))).join(",");
    let twin = "schedule --scheduler slurm --slurm-conf slurm.conf -f input";
    let (database, curve) = (
        &format!("{twin} --associations input"),
        "generate-workload-definition --duration 1m --job-time 1 --arrivals rates:input",
    );
    let (sweep, set) = ("sweep -f workload.def --set \"$(cat input)\"", "simulate -f workload.def --set $(cat input)");
    let cases = [
        (twin, "JobID|Submit|End|NCPUS|NodeList\n1|1709280000||1|n[0-100000]".into(), 1, "limit of 100000 nodes"),
        (database, format!("add user {0} account={0} partition={0}", names(300)), 1, "limit of 1000000 associations"),
        (curve, format!("t,job,{}\n1,{}{}", names(9999), "x".repeat(99_999), ",1".repeat(9999)), 1, "limit of 4096"),
        (sweep, format!("pool.slots={}", "1..99999,".repeat(999)), 2, "limit of 100000 values"),
        (set, "a.".repeat(50_000) + "a=1", 2, "limit of 128 parts"),
        ("simulate -f input", "SUBMIT 0 99999999999 1 0".to_owned(), 1, "limit of 20000000"),
        (plan, format!("a0: &a0 {}\n{}", "x".repeat(9999), aliases.collect::<String>()), 2, "limit of 64 MiB"),
        (plan, "[".repeat(500_000), 2, "limit of 128"),
        (plan, "- ".repeat(500_000), 2, "recursion limit"),
        (sacct, format!("JobID|State|Start|End\n{}", arrays.collect::<String>()), 1, "limit of 50000000"),
        ("monitor --sdiag input", format!("{{\"a\": [{}0]}}", "0,".repeat(5 << 20)), 1, "limit of 8 MiB"),
    ];
    let sandbox = sandbox();
    sandbox.write("slurm.conf", "NodeName=n1\nPartitionName=p Nodes=n1\n");
    for (line, input, code, message) in cases {
        sandbox.write("input", input);
        run_capped(&sandbox, line).exits(code).warns(message);
    }
}

#[test]
fn jobs_within_the_limit_that_cannot_fit_in_memory_are_refused_before_they_start() {
    let sandbox = sandbox();
    sandbox.write("workload.def", "SUBMIT 0 20000000 1 0");
    for line in ["simulate -f workload.def", "simulate -n a -f workload.def", "sweep -f workload.def"] {
        run_capped(&sandbox, line).exits(3).warns("simulating 20000000 jobs takes about").warns("`ulimit -d` leaves");
    }
}

#[test]
fn memory_that_runs_out_all_the_same_is_an_error_and_no_crash() {
    let sandbox = sandbox();
    sandbox.write("input", "KILL 0 0\n".repeat(6_000_000));
    run_capped(&sandbox, "simulate -f input").exits(3).warns("not enough memory");
}

#[test]
fn a_run_that_is_stopped_while_it_is_stored_leaves_no_folder() {
    let sandbox = sandbox();
    // The scaler never answers, so the run is never done.
    sandbox.write("plan.yaml", "controller: {policy: {type: command, command: 'touch asked; read a; read b', keep_running: true, timeout: 1h}}");
    let folders = || std::fs::read_dir(sandbox.path("home/runs")).unwrap().count();
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let running = sandbox.start("simulate -n a -p plan.yaml -f workload.def");
        wait_until("the scaler's first question", || std::fs::remove_file(sandbox.path("asked")).is_ok());
        sandbox.ok("list");
        assert_eq!(folders(), 1);
        running.signal(signal);
        if signal == Signal::KILL {
            running.finish();
            sandbox.ok("list");
        } else {
            running.finish().exits(5);
        }
        assert_eq!(folders(), 0);
    }
}

#[test]
fn a_node_set_that_is_named_again_and_again_is_expanded_once() {
    let (sandbox, sets) = (sandbox(), vec!["many"; 2000].join(","));
    let nodes = "NodeName=m[1-10000] CPUs=4\nNodeSet=many Nodes=m[1-10000]";
    sandbox.write("slurm.conf", format!("{nodes}\nPartitionName=main Default=YES Nodes={sets}\n"));
    sandbox.write("jobs.txt", "JobID|Submit|ElapsedRaw|TimelimitRaw|NCPUS\n1|1800000000|60|5|4\n");
    let line = "schedule --scheduler slurm -f jobs.txt --slurm-conf slurm.conf --slurm-version 22.05";
    run_capped(&sandbox, line).exits(0).prints("1 completed");
}
