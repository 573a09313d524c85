use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::trace::TraceJob;

const CSV: &str = "id,submit,nodes,walltime,requests\n7,0,2,90,60;120\n8,5,1,30,40\n";
const SWF: &str = "; MaxNodes: 2\n; MaxProcs: 4\n\
    1  0 9 100  2 1.5 -1 -1 200 -1 1  7 1 1 1 1 1 1\n\
    2  5 9 300  2  -1 -1  3 200 -1 0 -1 1 1 1 1 1 1\n";

const SACCT: &str = "JobID|User|State|Submit|Elapsed|Timelimit|NNodes|NCPUS\n\
    5|u1|FAILED|2024-03-01T08:00:10|00:10:00|01:00:00|2|8\n\
    6_1|u2|COMPLETED|2024-03-01T08:00:00|00:00:30|1-00:00:00|1|1\n";

fn load(text: &str, purpose: Purpose) -> Result<Trace> {
    parse(
        text.as_bytes(),
        "t",
        &Options { purpose, zone: text.contains("JobID").then_some(TimeZone::UTC), ..Options::default() },
    )
}

/// Each job as `id submit nodes walltime request`.
fn rows(trace: &Trace) -> Vec<String> {
    let row = |job: &TraceJob| {
        let TraceJob { submit, nodes, walltime, request, .. } = job;
        format!("{} {} {nodes} {} {}", job.name(), submit.seconds(), walltime.seconds(), request.seconds())
    };
    trace.jobs.iter().map(row).collect()
}

fn refusal(text: &str) -> String {
    format!("{:#}", load(text, Purpose::Batch).unwrap_err())
}

#[test]
fn swf_takes_the_requested_width_and_cuts_the_run_time() {
    let trace = load(SWF, Purpose::Batch).unwrap();
    assert_eq!(rows(&trace), ["1 0 2 100 200", "2 5 3 200 200"]);
    assert_eq!((trace.nodes, &*trace.users[0]), (Some(4), "7"));
    assert_eq!([trace.jobs[0].user, trace.jobs[1].user], [Some(0), None]);
    assert_eq!(trace.notes, ["cut 1 run time to the requested time, which was shorter"]);
    assert_eq!(rows(&load(&SWF.replace(' ', "\t").replace('\n', "\r\n\r\n"), Purpose::Batch).unwrap()), rows(&trace));
    assert_eq!(rows(&load(&SWF.replace('\n', "\r"), Purpose::Batch).unwrap()), rows(&trace));
}

#[test]
fn swf_says_what_it_dropped_and_why() {
    let flawed =
        ["3 0 0 9 5 0 0 1 9", "4 0 0 9 1 0 0 5 9", "5 0 0 9 -1 0 0 0 9", "6 0 0 0 1 0 0 1 9", "7 0 0 9 1 0 0 1 -1"];
    let more = flawed.iter().chain(&["8 -1 0 9 1 0 0 1 9", "1 9 0 9.5 1 0 0 1 10"]);
    let text = more.fold(SWF.to_owned(), |text, record| text + record + " 0 0 0 0 0 0 0 0 0\n");
    let trace = load(&text, Purpose::Batch).unwrap();
    assert_eq!(rows(&trace)[2..], ["3 9 1 9.5 10"]);
    let notes = [
        "gave new ids, from 3, to 1 record with the id of an earlier one",
        "dropped 2 of 9 records: wider than the machine's 4 nodes (the first is job 3)",
        "dropped 1 of 9 records: no nodes or processors (job 5)",
        "dropped 1 of 9 records: no run time above 0 (job 6)",
        "dropped 1 of 9 records: no requested time, which --requests can supply (job 7)",
        "dropped 1 of 9 records: no submit time (job 8)",
    ];
    assert_eq!(trace.notes[..6], notes);
    assert_eq!(load(&text, Purpose::BatchWithNewRequests).unwrap().jobs.len(), 4);
    assert_eq!(load(&text, Purpose::Tasks).unwrap().jobs.len(), 6);
}

#[test]
fn csv_reads_the_same_however_it_was_saved() {
    let variants = [
        CSV.to_owned(),
        CSV.replace('\n', "\r\n"),
        CSV.replace('\n', "\r"),
        CSV.replace("90", "00:01:30").replace("40", "0:00:40"),
        CSV.replace(',', "\t").replace("90", "90,00"),
        CSV.replace(',', " , ").to_uppercase(),
        format!("Jobs of March,,,,\n\n{},,,,\n", CSV.trim_end().replace('\n', "\n\n") + "\n"),
        "\"Job ID\";Submit;Nodes;Walltime;Requests;\n7;0;2.0;1m30s;\"1m;2m\";\n8;5;1;30;40;".into(),
        "requests,walltime,nodes,submit,id,note\n60;120,90,2,0,7,\"a,\nb\"\n40,30,1,5,8\n".into(),
    ];
    for text in variants {
        let trace = load(&text, Purpose::Batch).unwrap();
        assert_eq!(rows(&trace), ["7 0 2 90 60", "8 5 1 30 40"], "{text}");
        assert_eq!(trace.jobs[0].extra.as_ref().unwrap().later_requests, [Span::secs(120)], "{text}");
    }
}

#[test]
fn csv_has_users_priorities_and_resources_for_tasks() {
    let text = "id,submit,walltime,user,priority,cpus,mem,gpus\na1,0,9,bio,-3,0.5,100,\n4,0,9,bio,,1,2,3\n";
    let trace = load(text, Purpose::Tasks).unwrap();
    assert_eq!(rows(&trace), ["a1 0 1 9 0", "4 0 1 9 0"]);
    let extra = trace.jobs[0].extra.as_ref().unwrap();
    assert_eq!((trace.jobs[0].id.0, extra.priority, trace.users.len()), (5, Some(-3), 1));
    assert_eq!(extra.resources, [("cpu".into(), 0.5), ("memory".into(), 100.0)].into());
    let notes = load(&text.replacen("bio", "Bio", 1), Purpose::Tasks).unwrap().notes;
    assert_eq!(notes, ["`Bio` and `bio` differ only in letter case, and count as two users"]);
}

#[test]
fn bad_input_names_the_line_and_the_cause() {
    let cases = [
        (format!("{CSV}9,0,1,soon,5"), "t:4: walltime: `soon` is not a duration"),
        (
            format!("Title\r\n{CSV}\n9,0,1,,5\n").replace('\n', "\r\n").replace("\r\r", "\r"),
            "t:6: walltime: the cell is empty",
        ),
        (format!("{CSV}7,0,1,5,5\n"), "t:4: id: `7` is also the id of an earlier job"),
        (format!("{CSV}9,0,1,5,9;9\n"), "strictly increasing"),
        (format!("{CSV}9,0,1.5,5,9\n"), "not a count of nodes"),
        (format!("{CSV}Total,5,3,120,\n"), "row of totals"),
        (CSV.replace("requests", "note").replace("60;", "\""), "t:2: a quote is not closed"),
        (format!("{CSV}9,-1,1,5,9\n"), "negative"),
        (format!("{CSV}9,0,1,5,9,10\n"), "6 cells under 5 headings"),
        (format!("{CSV}\"9,0,1,5,9\n10,0,1,5,9\n"), "t:4: a quote is not closed"),
        (CSV.replace("walltime", "waltime"), "did you mean `walltime`?"),
        (CSV.replace("requests", "runtime"), "two columns both mean `walltime`"),
        (CSV.replace('\n', "\r").replace("30", "x"), "t:3: walltime"),
        (
            CSV.replace(',', ";").replace("90;60;120", "5.400;60"),
            "t:2: walltime: `5.400` may mean 5400 or 5 and a fraction",
        ),
        (CSV.replace("90", "\"5,400\""), "t:2: walltime: `5,400` may mean 5400"),
        (CSV.replace("90", "1:30"), "t:2: walltime: `1:30` is not a duration"),
        (CSV.replace("7,0", "7,2024-03-01 08:00"), "or a Unix time"),
        (CSV.replace("60;120", &"1;".repeat(101)), "limit of 100 requests"),
        (CSV.replace("requests", &",".repeat(1000)), "t:1: the header has more than the limit of 1000 columns"),
        (CSV.replace("requests", "user").replace("40", &"u/".repeat(129)), "limit of 256 bytes"),
        (
            format!("{CSV}9,0,1,5,\"{}", "x\n".repeat(1 << 20)),
            "t:4: this row is longer than the limit of 1 MiB; a quote",
        ),
        (format!("{SWF}3 0 0 9 1\n"), "t:5: an SWF record has 18 fields, and this line has 5"),
        (SWF.replace("300", "3OO"), "t:4: field 4 (run time): `3OO` is not"),
        (SWF.replace("300", "1e300"), "up to 100 years"),
        ("; MaxProcs: 4\n".into(), "t has no jobs"),
        ("JobID|State|Elapsed\n1|COMPLETED|00:01:00\n".into(), "no Submit column"),
        ("hello\n".into(), "t:1: this is not SWF, CSV or `sacct -P` output"),
        (String::new(), "the file is empty"),
        (CSV.to_owned() + &"x".repeat(2 << 20), "t:4: this row is longer than the limit of 1 MiB"),
    ];
    for (text, cause) in cases {
        assert!(refusal(&text).contains(cause), "{}", refusal(&text));
    }
}

#[test]
fn sacct_makes_a_job_of_each_allocation_that_ran() {
    let text = "JobID|User|State|Submit|Elapsed|Timelimit|NNodes|NCPUS\n\
        5|bio|REQUEUED|2024-03-01T08:00:10|00:10:00|01:00:00|2|8\n\
        5.batch||CANCELLED|2024-03-01T08:00:10|00:10:00||1|4\n\
        5|bio|TIMEOUT|2024-03-01T08:30:00|01:00:20|01:00:00|2|8\n\
        6_1|bio|COMPLETED|2024-03-01T08:00:00|00:00:30|UNLIMITED|1|1\n\
        7|bio|RUNNING|2024-03-01T08:00:00|00:00:30|01:00:00|1|1\n\
        8|bio|CANCELLED by 0|2024-03-01T08:00:00|00:00:00|01:00:00|1|1\n";
    let trace = load(text, Purpose::Batch).unwrap();
    assert_eq!(rows(&trace), ["5 10 2 600 3600", "5/2 1800 2 3600 3600", "6_1 0 1 30 30"]);
    let notes = trace.notes.join("\n");
    for said in ["2024-03-01 08:00:00", "running (job 7)", "above 0 (job 8)", "cut 1 run", "1 job without one"] {
        assert!(notes.contains(said), "{notes}");
    }
    let by_cpus = parse(text.as_bytes(), "t", &Options { unit: Unit::Cpus, ..Options::default() }).unwrap();
    assert_eq!(by_cpus.jobs[0].nodes, 8);
}

#[test]
fn sacct_jobs_that_share_nodes_get_a_warning_or_their_cpus() {
    let read =
        |purpose, nodes| parse(SACCT.as_bytes(), "t", &Options { purpose, nodes, ..Options::default() }).unwrap();
    let whole = read(Purpose::Batch, Some(3));
    assert!(whole.warnings[0].contains("1 to 4 CPUs a node") && whole.warnings[0].ends_with("--cpus 12"));
    assert!(whole.notes.iter().any(|note| note.contains("as completed the 1 job")));
    let shared = read(Purpose::Tasks, None);
    assert_eq!((shared.jobs[0].nodes, shared.jobs[0].extra.as_ref().unwrap().resources["cpu"]), (2, 4.0));
    assert!(shared.warnings.is_empty());
}

#[test]
fn a_job_that_is_too_wide_is_narrowed_or_its_work_is_counted() {
    let read = |narrow| parse(CSV.as_bytes(), "t", &Options { nodes: Some(1), narrow, ..Options::default() }).unwrap();
    assert_eq!((rows(&read(false)), read(false).dropped_work), (vec!["8 5 1 30 40".into()], 180.0 / 210.0));
    let narrowed = read(true);
    assert_eq!((&*rows(&narrowed)[0], narrowed.dropped_work), ("7 0 1 180 120", 0.0));
    assert_eq!(narrowed.jobs[0].extra.as_ref().unwrap().later_requests, [Span::secs(240)]);
}

#[test]
fn a_history_may_be_a_column_or_any_trace() {
    let histories = [
        "90\n30\n",
        "Run time\r\n\r\n1m30s\r\n\"30\"\r\n# done\r\n",
        "name,runtime\na,90\nb,30\n",
        "JobID|Elapsed\n1|00:01:30\n2|00:00:30\n",
        CSV,
    ];
    for text in histories {
        let walltimes: Vec<_> = load(text, Purpose::RunTimes).unwrap().jobs.iter().map(|job| job.walltime).collect();
        assert_eq!(walltimes, [Span::secs(90), Span::secs(30)], "{text}");
    }
    assert!(load("90\nabc\n", Purpose::RunTimes).unwrap_err().to_string().starts_with("t:2: `abc`"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_format_reads_back_the_jobs_that_were_written(
        jobs in prop::collection::vec((0..1_000_000_000_u64, 1..5000_u32, 1..86_400_u32), 1..6),
        delimiter in "[,;\t]",
        gap in "[ \t]{1,30}",
        end in "\n|\r\n|\r|\n\n",
    ) {
        let write = |header: &str, row: &dyn Fn(usize, u64, u32, u32) -> String| {
            let rows = jobs.iter().enumerate().map(|(id, &(submit, nodes, run))| row(id + 1, submit, nodes, run));
            Vec::from_iter([header.to_owned()].into_iter().chain(rows)).join(&end)
        };
        let clock = |run: u32| format!("{:02}:{:02}:{:02}", run / 3600, run / 60 % 60, run % 60);
        let plain = write("", &|id, submit, nodes, run| format!("{id} {submit} {nodes} {run} {run}"));
        let expected: Vec<&str> = plain.split(&end).skip(1).collect();
        let csv = write("id,submit,nodes,walltime", &|id, submit, nodes, run| format!("{id},{submit},{nodes},{run}"));
        let swf = write(";a:b", &|id, submit, nodes, run| format!("{id} {submit} 0 {run} {nodes} 0 0 -1 {run} 0 1 1"));
        for text in [csv.replace(',', &delimiter), swf.replace(' ', &gap)] {
            prop_assert_eq!(&rows(&load(&text, Purpose::Batch).unwrap()), &expected);
        }
        let sacct = write("JobID|Elapsed", &|id, _, _, run| format!("{id}|{}", clock(run)));
        for text in [sacct, write("Run time", &|_, _, _, run| clock(run))] {
            let runs = load(&text, Purpose::RunTimes).unwrap().jobs.into_iter().map(|job| job.walltime);
            prop_assert!(runs.eq(jobs.iter().map(|job| Span::secs(job.2.into()))));
        }
    }

    #[test]
    fn a_damaged_trace_is_refused_or_is_fit_to_schedule(
        sample in prop::sample::select(&[CSV, SWF, SACCT][..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[-0-9.,;:|e\" \r\n]{0,3}|9{19}|nan"), 1..4),
    ) {
        let mut text = sample.to_owned();
        for (place, replacement) in edits {
            let at = place.index(text.len());
            text.replace_range(at..=at, &replacement);
        }
        match load(&text, Purpose::Batch) {
            Err(error) => prop_assert!(error.to_string().starts_with('t') || error.to_string().starts_with("cannot read t")),
            Ok(Trace { jobs, nodes, .. }) => for (index, job) in jobs.iter().enumerate() {
                prop_assert!(job.walltime > Span::ZERO && job.request > Span::ZERO && job.submit.0 >= 0);
                prop_assert!((1..=nodes.unwrap_or(u32::MAX)).contains(&job.nodes));
                prop_assert!(jobs[..index].iter().all(|earlier| earlier.id != job.id));
            },
        }
    }
}
