//! Workloads from what was measured: curves, percentiles, histograms and stored runs.

use super::{assert_near, column, generate, jobs_between};
use crate::sandbox::{Ran, Sandbox, shipped};

fn in_steps(text: &str, step: f64) -> Vec<f64> {
    let steps = column(text, "SUBMIT", 1).into_iter().fold(0.0, f64::max) / step;
    (0..=steps as u32).map(|index| jobs_between(text, f64::from(index) * step, f64::from(index + 1) * step)).collect()
}

fn with_file(content: &str, flags: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("f", content);
    sandbox.run(&format!("generate-workload-definition {flags}"))
}

/// The time within which each of `shares` of 40,000 jobs end.
fn quantiles<const N: usize>(file: &str, job_time: &str, shares: [f64; N]) -> [f64; N] {
    let ran = with_file(file, &format!("--arrivals burst:1:1 --duration 40000 --job-time '{job_time}'")).exits(0);
    let mut times = column(&ran.stdout, "SUBMIT", 3);
    times.sort_by(f64::total_cmp);
    shares.map(|share| times[((times.len() - 1) as f64 * share) as usize])
}

#[test]
fn each_step_of_a_curve_gets_its_jobs() {
    let cases = [
        ("counts", "load-counts.csv", 300.0, [400.0, 1600.0, 0.0, 900.0]),
        ("rates", "load-grafana.csv", 60.0, [600.0, 2550.0, 0.0, 900.0]),
        ("rates", "load-prometheus.json", 60.0, [300.0, 1230.0, 0.0, 900.0]),
    ];
    for (form, file, step, jobs) in cases {
        let flags = format!("--arrivals '{form}:{}' --job-time 1", shipped(&format!("tests/fixtures/traces/{file}")));
        assert_eq!(in_steps(&generate(&flags), step), jobs);
        assert_eq!(in_steps(&generate(&format!("{flags} --load-factor 2.5")), step), jobs.map(|jobs| jobs * 2.5));
        let cut = generate(&format!("{flags} --duration {}", step * 1.5));
        assert_eq!(in_steps(&cut, step), [jobs[0], jobs[1] / 2.0]);
        let kills = column(&generate(&format!("{flags} --kill-rate 1/s")), "KILL", 1);
        assert_near(kills[kills.len() - 1], 4.0 * step, 0.05);
    }
}

#[test]
fn a_gap_has_no_jobs_and_moves_none() {
    let sparse = r#"{"MetricDataResults": [{"Id": "m1", "Values": [7, 5, 3, 2], "Timestamps":
        ["2025-04-07T08:35:00Z", "2025-04-07T08:20:00Z", "2025-04-07T08:05:00Z", "2025-04-07T08:00:00Z"]}]}"#;
    for file in [sparse, "t,n\n0,2\n300,3\n600,NaN\n900,\n1200,5\n2100,7\n"] {
        let ran = with_file(file, "--arrivals counts:f --job-time 1").exits(0);
        assert_eq!(in_steps(&ran.stdout, 300.0), [2.0, 3.0, 0.0, 0.0, 5.0, 0.0, 0.0, 7.0]);
        ran.warns("warning: f: values are missing for 20m of its 40m, in 2 gaps, the first at 10m");
    }
}

#[test]
fn a_curve_takes_a_window_a_step_and_fractions() {
    let jobs = |file, flags: &str| in_steps(&with_file(file, &format!("--job-time 1 {flags}")).exits(0).stdout, 60.0);
    assert_eq!(jobs("0,2\n60,3\n", "--arrivals counts:f@2m.."), [0.0, 0.0, 2.0, 3.0]);
    assert_eq!(jobs("0,2\n120,3\n", "--arrivals counts:f --curve-step 1m"), [2.0, 0.0, 3.0]);
    assert_eq!(jobs("0,0.25\n60,0.25\n120,0.25\n180,0.25\n", "--arrivals counts:f").iter().sum::<f64>(), 1.0);
    assert_eq!(jobs("0,1\n59.5,1\n120.5,1\n180,1\n", "--arrivals rates:f").iter().sum::<f64>(), 240.0);
}

#[test]
fn a_curve_that_is_no_load_is_refused() {
    let counter = r#"{"data": {"result": [{"metric": {"__name__": "jobs_total"}, "values": [[0, "9"], [60, "12"]]}]}}"#;
    let cases = [
        ("0,5 req/s\n60,5 req/s\n", "read it with rates:FILE"),
        ("0,5\n60,-1\n", "no load is negative"),
        ("0,5\n", "one sample"),
        ("0,5\n60,5\n150,5\n", "some 1m and some 1m30s apart; say how long a value holds with --curve-step"),
        ("0,5\n60,5\n120,5\n180,5\n181,5\n", "some 1s and some 1m apart"),
        (counter, "`jobs_total` is a counter"),
    ];
    for (file, cause) in cases {
        with_file(file, "--arrivals counts:f --job-time 1").exits(1).warns(cause);
    }
}

#[test]
fn the_load_factor_multiplies_every_source_of_jobs_and_no_fault() {
    let all = |text: &str| jobs_between(text, 0.0, f64::MAX);
    let random = "--arrivals poisson:1/s --job-time 1 --duration 1h --kill-rate 1/m";
    let (plain, heavy) = (generate(random), generate(&format!("{random} --load-factor 2.5")));
    assert_near(all(&heavy), 9000.0, 0.04);
    assert_eq!(column(&plain, "KILL", 1), column(&heavy, "KILL", 1));
    let bursts = generate("--arrivals burst:3:1m --job-time 1 --duration 4m --load-factor 2.5");
    assert_eq!(in_steps(&bursts, 60.0), [8.0, 7.0, 8.0, 7.0]);
    assert_eq!(
        generate("--submit-seconds 0 --submit-counts 4 --submit-sleep 1 --load-factor 2.5"),
        "SUBMIT 0 10 1 0\n"
    );

    let alternating = (0..1000).map(|second| format!("{second},1,{}\n", 10 + second % 2 * 80));
    let trace = format!("submit,nodes,walltime\n{}", String::from_iter(alternating));
    for factor in [0.5, 2.5] {
        let text = with_file(&trace, &format!("--trace f --load-factor {factor}")).exits(0).stdout;
        let work: f64 =
            column(&text, "SUBMIT", 2).iter().zip(column(&text, "SUBMIT", 3)).map(|(n, time)| n * time).sum();
        assert_eq!(jobs_between(&text, 0.0, 1000.0), 1000.0 * factor);
        assert_near(work, 50_000.0 * factor, 0.08);
    }
}

#[test]
fn job_times_have_the_percentiles_that_were_given() {
    let [least, p50, p95, p99, most] = quantiles("", "p50=2s,p95=9s,p99=40s", [0.0, 0.5, 0.95, 0.99, 1.0]);
    [(p50, 2.0), (p95, 9.0), (p99, 40.0)].into_iter().for_each(|(found, given)| assert_near(found, given, 0.1));
    assert!(least > 0.0 && (100.0..220.0).contains(&most), "{least} {most}");
    let [least, p90, most] = quantiles("", "max=1m, P90=500ms, min=0.1", [0.0, 0.9, 1.0]);
    assert_eq!((least, most), (0.1, 60.0));
    assert_near(p90, 0.5, 0.1);
}

#[test]
fn job_times_follow_a_histogram_in_any_of_its_forms() {
    let buckets = [("1", 50), ("2.5", 50), ("10", 90), ("60", 100), ("+Inf", 100)];
    let each = |row: &dyn Fn(&str, u32) -> String, gap| buckets.map(|(le, count)| row(le, count)).join(gap);
    let exposed = |pod| each(&|le, n| format!("task_seconds_bucket{{pod=\"{pod}\",le=\"{le}\"}} {n}\n"), "");
    let answer = |value: &dyn Fn(u32) -> String| {
        format!(
            r#"{{"data":{{"result":[{}]}}}}"#,
            each(&|le, n| format!(r#"{{"metric":{{"le":"{le}"}},{}}}"#, value(n)), ",")
        )
    };
    let forms = [
        format!("# TYPE task_seconds histogram\n{}{}task_seconds_count 200\n", exposed("a"), exposed("b")),
        "task_milliseconds_bucket{le=\"1000\"} 50\ntask_milliseconds_bucket{le=\"2500\"} 50\n\
         task_milliseconds_bucket{le=\"10000\"} 90\ntask_milliseconds_bucket{le=\"60000\"} 100\n"
            .into(),
        answer(&|n| format!(r#""value":[1744012800,"{n}"]"#)),
        answer(&|n| format!(r#""values":[[0,"{n}"],[60,"NaN"],[120,"0"]]"#)),
        format!("le,count\n{}", each(&|le, n| format!("{le},{n}"), "\n")),
        format!("le,count,remark\n{}", each(&|le, n| format!("{le},{n},checked"), "\n")),
        each(&|le, n| format!("{le};{n}").replace('.', ","), "\n"),
        format!("Time,{}\n2025-04-07 08:00:00,{}\n", each(&|le, _| le.into(), ","), each(&|_, n| n.to_string(), ",")),
    ];
    for file in &forms {
        let found = quantiles(file, "histogram:f", [0.25, 0.7, 0.95, 1.0]);
        found.into_iter().zip([0.5, 6.25, 35.0, 60.0]).for_each(|(found, given)| assert_near(found, given, 0.05));
    }
    assert_eq!(quantiles("duration_ms\n500\n500\n500\n9000\n", "histogram:f", [0.0, 0.7, 0.8]), [0.5, 0.5, 9.0]);

    let run = |file: &str, choice: &str| {
        with_file(file, &format!("--arrivals burst:1:1 --duration 9 --job-time histogram:f{choice}"))
    };
    run("le,count\n1,90\n+Inf,100\n", "").exits(0).warns("10% of the jobs are in the +Inf bucket, beyond 1s");
    run("le,count\n1,90\n5,10\n+Inf,0\n", "").exits(1).warns("each must count all jobs up to its bound");
    run("le,count\n1,0\n+Inf,0\n", "").exits(1).warns("its buckets count no jobs");
    let two = forms[0].clone() + &forms[1];
    run(&two, "").exits(1).warns("it has 2 histograms");
    run(&two, "#task_seconds").exits(0);
}

#[test]
fn the_answers_of_a_real_prometheus_give_back_the_jobs_that_it_counted() {
    let recorded = |name| std::fs::read_to_string(shipped(&format!("tests/fixtures/prometheus/{name}"))).unwrap();
    let day = with_file(&recorded("rates.json"), "--arrivals rates:f --job-time 1").exits(0).stdout;
    assert_near(jobs_between(&day, 0.0, 86_400.0), 34_443.0, 0.001);
    with_file(&recorded("counter.json"), "--arrivals counts:f --job-time 1").exits(1).warns("as a counter's do");

    assert_near(quantiles(&recorded("times.json"), "histogram:f", [0.5])[0], 2.97, 0.1);
    let run = |name, choice: &str| {
        with_file(&recorded(name), &format!("--arrivals burst:1:1 --duration 9 --job-time histogram:f{choice}"))
    };
    run("times.json", "").exits(0).warns("under 0.1% of the jobs are in the +Inf bucket");
    run("metrics.txt", "").exits(1).warns("it has 3 histograms");
    run("metrics.txt", "#http_request").exits(0).warns("jobs take 0.05s on average");
    run("metrics.txt", "#gc_pauses").exits(0);
}

#[test]
fn a_stored_run_gives_its_jobs_back() {
    let (sandbox, jobs) = (Sandbox::new(), "SUBMIT 0 3 30 0\nSUBMIT 45.5 2 7.25 3\n");
    sandbox.write("w.def", format!("{jobs}KILL 10 1 optional\n"));
    sandbox.ok("simulate -n past -f w.def");
    assert_eq!(sandbox.ok("generate-workload-definition --from-run past").stdout, jobs);
    let doubled = sandbox.ok("simulate --generate '--from-run past:1 --load-factor 2' --json").json();
    assert_eq!(doubled["jobs"]["completed"], 10);
    sandbox.run("generate-workload-definition --from-run past:2").exits(1).warns("has no replay 2");
}

#[test]
fn buckets_say_which_unit_they_were_read_in_and_a_bound_may_have_two_spellings() {
    let series = [("+Inf", 100), ("250", 20), ("250.0", 30), ("1000", 40), ("1000.0", 60)]
        .map(|(bound, count)| format!(r#"{{"metric":{{"le":"{bound}"}},"value":[1,"{count}"]}}"#));
    let file = format!(r#"{{"data":{{"resultType":"vector","result":[{}]}}}}"#, series.join(","));
    let run = |unit: &str| with_file(&file, &format!("--arrivals burst:1:1 --duration 9 --job-time histogram:f{unit}"));
    run("").exits(0).warns("taken as seconds, and jobs take 6m15s on average").warns("histogram:f@ms");
    run("@ms").exits(0).warns("as milliseconds; jobs take 0.375s on average");
    assert_eq!(quantiles("1500\n", "histogram:f@ms", [0.5]), [1.5]);
}

#[test]
fn a_time_beside_a_count_is_drawn_that_often() {
    let tallies = [
        "duration,count\n100,10\n1,600\n5,90\n1,300\n7,0\n",
        "Last week\n\nJobs;Run time (ms)\n900;1000\n90;5000\n10;100000\n;\n",
        "duration,Count of jobs,share\n1,900,0.9\n5,90,0.09\n100,10,0.01\nGrand Total,1000,1\n",
        "task,duration,count\nmail,1,900\nresize,5,90\nreport,100,10\n",
        ",latency,frequency\n0,1s,0.9\n1,5s,0.09\n2,00:01:40,0.01\n",
    ];
    for file in tallies {
        let found = quantiles(file, "histogram:f", [0.0, 0.89, 0.91, 0.985, 0.995, 1.0]);
        assert_eq!(found, [1.0, 1.0, 5.0, 5.0, 100.0, 100.0], "{file}");
    }
    for jobs in
        ["duration,cpu_count\n1,64\n5,1\n", "duration,file_count\n1,64\n5,1\n", "submit,n,duration\n0,64,1\n0,1,5\n"]
    {
        assert_eq!(quantiles(jobs, "histogram:f", [0.45, 0.55]), [1.0, 5.0], "{jobs}");
    }

    let run = |file: &str| with_file(file, "--arrivals burst:1:1 --duration 9 --job-time histogram:f");
    run(tallies[0]).exits(0).warns("jobs take 2.35s on average");
    run("bucket,count\n1,50\n5,40\n").exits(1).warns("f:1: `bucket` may mean several things");
    run("duration,count\n1,50\n5,-1\n").exits(1).warns("f:3: `-1` is not a count");
    run("duration,count\n").exits(1).warns("has no jobs");
    run("duration,count\n1,0\n").exits(1).warns("counts no jobs");
    run("task_seconds{quantile=\"0.5\"} 2\n").exits(1).warns("as in --job-time p50=2s");
}

#[test]
fn the_note_on_rates_says_which_unit_was_used() {
    let run = |heading: &str| with_file(&format!("Time,{heading}\n0,2\n60,4\n"), "--arrivals rates:f --job-time 1");
    run("jobs/min (prod)").exits(0).warns("has 6 jobs").warns("its unit is jobs per 1m");
    run("GET /m").exits(0).warns("has 360 jobs").warns("taken as jobs per second");
}
