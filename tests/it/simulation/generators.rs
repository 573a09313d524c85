//! `generate-workload-definition`.

mod recorded;

use super::assert_near;
use crate::sandbox::Sandbox;

fn generate(flags: &str) -> String {
    Sandbox::new().ok(&format!("generate-workload-definition {flags}")).stdout
}

/// One numeric field of each line with this keyword. Field 1 is the second.
fn column(text: &str, keyword: &str, field: usize) -> Vec<f64> {
    let lines = text.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    lines.filter(|words| words[0] == keyword).map(|words| words[field].parse().unwrap()).collect()
}

fn jobs_between(text: &str, from: f64, until: f64) -> f64 {
    let batches = column(text, "SUBMIT", 1).into_iter().zip(column(text, "SUBMIT", 2));
    batches.filter(|(at, _)| (from..until).contains(at)).map(|(_, count)| count).sum()
}

#[test]
fn lists_print_as_the_original_tool_printed_them() {
    let flags = "--kill-controller=90 --kill-seconds=60,120 --kill-counts=1,12 --submit-seconds=0,120 \
                 --submit-counts=5,5 --submit-sleep=300,600";
    let expected = "KILL_CONTROLLER 90 1\nKILL 60 1\nKILL 120 12\nSUBMIT 0 5 300 0\nSUBMIT 120 5 600 5\n";
    assert_eq!(generate(flags), expected);
}

#[test]
fn poisson_arrivals_have_their_rate_and_exponential_gaps() {
    let text = generate("--arrivals poisson:1/10s --job-time uniform:10:30 --duration 2d");
    let (seconds, sleeps) = (column(&text, "SUBMIT", 1), column(&text, "SUBMIT", 3));
    assert_near(seconds.len() as f64, 17_280.0, 0.03);
    let long_gaps = seconds.windows(2).filter(|pair| pair[1] - pair[0] > 10.0).count();
    assert_near(long_gaps as f64 / seconds.len() as f64, (-1.0_f64).exp(), 0.03);
    assert_near(sleeps.iter().sum::<f64>() / sleeps.len() as f64, 20.0, 0.01);
    assert!(sleeps.iter().all(|sleep| (10.0..=30.0).contains(sleep)));
}

#[test]
fn a_ramp_rises_and_a_day_peaks() {
    let ramp = generate("--arrivals ramp:0:8/s --job-time 1 --duration 4000");
    assert_near(jobs_between(&ramp, 0.0, 2000.0), 4000.0, 0.05);
    assert_near(jobs_between(&ramp, 2000.0, 4000.0), 12_000.0, 0.05);
    let (daily, hour) = (generate("--arrivals daily:300/h:1500/h:10h --job-time 1 --duration 2d"), 3600.0);
    assert_near(jobs_between(&daily, 33.0 * hour, 35.0 * hour), 2986.0, 0.07);
    assert_near(jobs_between(&daily, 21.0 * hour, 23.0 * hour), 614.0, 0.12);
}

#[test]
fn a_window_confines_arrivals_and_is_their_whole_duration() {
    let rush = generate("--arrivals poisson:1/s --arrivals ramp:0:8/s@1h..2h --job-time 1 --duration 3h");
    for (from, until, jobs) in [(0.0, 3600.0, 3600.0), (3600.0, 5400.0, 5400.0), (7200.0, 10_800.0, 3600.0)] {
        assert_near(jobs_between(&rush, from, until), jobs, 0.06);
    }
    assert_eq!(
        generate("--arrivals burst:2:1m@90.. --job-time 5 --duration 3m"),
        "SUBMIT 90 2 5 0\nSUBMIT 150 2 5 2\n"
    );
    let refused = |form| {
        Sandbox::new().run(&format!("generate-workload-definition --arrivals {form} --job-time 1 --duration 1h"))
    };
    refused("poisson:1/s@2h..").exits(1).warns("begins at 2h, but the workload lasts only 1h");
    refused("poisson:1/s@9..3").exits(2).warns("ends before it begins");
}

#[test]
fn bursts_follow_listed_jobs_in_their_ids() {
    let flags = "--arrivals burst:20:5m --job-time 30 --duration 10m --first-batchid 100 \
                 --submit-seconds 7 --submit-counts 2 --submit-sleep 1";
    assert_eq!(generate(flags), "SUBMIT 7 2 1 100\nSUBMIT 0 20 30 102\nSUBMIT 300 20 30 122\n");
    let spread = generate("--arrivals burst:20:5m:1m --job-time 30 --duration 10m");
    assert_eq!((jobs_between(&spread, 300.0, 360.0), spread.lines().count()), (20.0, 40));
}

#[test]
fn faults_come_at_their_rates_and_change_no_job() {
    let jobs = "--arrivals poisson:1/h --job-time exponential:5m --duration 20d --seed 3";
    let faults =
        "--kill-rate 6/h --kill-controller-rate 2/h --reclaim-rate 3/h --pause-rate 4/h --no-capacity-rate 5/h";
    let text = generate(&format!("{jobs} {faults} --victims busiest"));
    for (keyword, rate) in
        [("KILL", 6.0), ("KILL_CONTROLLER", 2.0), ("RECLAIM", 3.0), ("PAUSE", 4.0), ("NO_CAPACITY", 5.0)]
    {
        assert_near(column(&text, keyword, 1).len() as f64, rate * 480.0, 0.1);
    }
    assert!(text.contains(" 1 120 busiest optional\n"));
    assert!(text.lines().filter(|line| line.starts_with("SUBMIT")).eq(generate(jobs).lines()));
}

#[test]
fn the_seed_decides_the_workload_here_and_in_a_simulation() {
    let flags = "--arrivals poisson:3/m --job-time lognormal:1m:0.5 --duration 1h --kill-rate 5/h";
    let (sandbox, text) = (Sandbox::new(), generate(&format!("{flags} --seed 4")));
    assert_ne!(text, generate(&format!("{flags} --seed 5")));
    sandbox.write("workload.def", text);
    let simulate = |source: &str| sandbox.ok(&format!("simulate {source} --seed 4 --json")).stdout;
    assert_eq!(simulate("-f workload.def"), simulate(&format!("--generate '{flags}'")));
}

#[test]
fn traces_are_replayed_from_their_first_submission() {
    let sandbox = Sandbox::new();
    let swf =
        |id, submit, time, nodes| format!("{id} {submit} 0 {time} {nodes} -1 -1 {nodes} 900 -1 1 1 1 1 1 1 -1 -1\n");
    sandbox.write("t.swf", [swf(1, 1000, 60, 4), swf(3, 1500, 10, 1), swf(2, 1030, 45, 2)].concat());
    let generate = |flags: &str| sandbox.ok(&format!("generate-workload-definition --trace {flags}")).stdout;
    assert_eq!(generate("t.swf"), "SUBMIT 0 1 60 0\nSUBMIT 30 1 45 1\nSUBMIT 500 1 10 2\n");
    assert_eq!(generate("t.swf --job-per-node --duration 100"), "SUBMIT 0 4 60 0\nSUBMIT 30 2 45 4\n");
    assert!(column(&generate("t.swf --kill-rate 1/s"), "KILL", 1).iter().any(|at| (490.0..500.0).contains(at)));
    sandbox.write(
        "sacct.txt",
        "JobID|Submit|Start|End|Elapsed|NNodes|State\n\
         7|2024-03-31T01:59:00|2024-03-31T03:00:00|2024-03-31T03:02:00|00:02:00|1|COMPLETED\n\
         8|2024-03-31T03:01:00|2024-03-31T03:01:00|2024-03-31T03:01:30|00:00:30|1|COMPLETED\n",
    );
    assert_eq!(generate("sacct.txt --zone Europe/Berlin"), "SUBMIT 0 1 120 0\nSUBMIT 120 1 30 1\n");
}

#[test]
fn bad_flags_name_the_cause() {
    let cases = [
        ("--kill-seconds 1,2 --kill-counts 1", 1, "equally long"),
        ("", 1, "no events were asked for"),
        ("--arrivals poisson:5 --job-time 1 --duration 1", 2, "`5` is not a rate"),
        ("--arrivals poisson:1/0 --job-time 1 --duration 1", 2, "is not a rate"),
        ("--arrivals poison:5/s --job-time 1 --duration 1", 2, "did you mean `poisson`"),
        ("--arrivals ramp:5/s --job-time 1 --duration 1", 2, "write ramp:FROM_RATE:TO_RATE"),
        ("--arrivals burst:5:0 --job-time 1 --duration 1", 2, "EVERY must be above 0"),
        ("--arrivals poisson:5/s --job-time 1", 2, "--duration"),
        ("--arrivals poisson:1000/s --job-time 1 --duration 9d", 1, "the limit is 20000000"),
        ("--arrivals poisson:0 --job-time 1 --duration 9d", 1, "gives no events"),
        ("--kill-rate 1/h", 2, "--duration"),
        ("--kill-rate 1/h --duration 1h --load-factor 2", 2, "--load-factor multiplies jobs"),
        ("--arrivals poisson:1/s --job-time 1 --duration 1h --load-factor 0", 2, "write a number from"),
        ("--arrivals poisson:1/s --job-time 1 --duration 1h --zone UTC", 2, "--zone and --dates are for"),
        (
            "--arrivals poisson:1/s --job-time p50=9s,p95=2s --duration 1h",
            2,
            "p95 is 2s, which is less than the 9s of p50",
        ),
        ("--arrivals poisson:1/s --job-time p50=9s --duration 1h", 2, "at least two percentiles"),
        ("--arrivals poisson:1/s --job-time p50=1,p150=9 --duration 1h", 2, "`p150=9` is not a percentile"),
        ("--trace missing.swf", 1, "cannot read missing.swf"),
    ];
    for (flags, code, message) in cases {
        Sandbox::new().run(&format!("generate-workload-definition {flags}")).exits(code).warns(message);
    }
}
