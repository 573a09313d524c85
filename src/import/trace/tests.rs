use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::engine::model::Span;
use crate::engine::model::trace::TraceJob;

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
    format!("{:#}", load(text, Purpose::Schedule).unwrap_err())
}

#[test]
fn swf_takes_the_requested_width_and_cuts_the_run_time() {
    let trace = load(SWF, Purpose::Schedule).unwrap();
    assert_eq!(rows(&trace), ["1 0 2 100 200", "2 5 3 200 200"]);
    assert_eq!((trace.nodes, &*trace.users[0]), (Some(4), "7"));
    assert_eq!([trace.jobs[0].user, trace.jobs[1].user], [Some(0), None]);
    assert_eq!(trace.notes, ["cut 1 run time to the requested time, which was shorter"]);
    assert_eq!(
        rows(&load(&SWF.replace(' ', "\t").replace('\n', "\r\n\r\n"), Purpose::Schedule).unwrap()),
        rows(&trace)
    );
    assert_eq!(rows(&load(&SWF.replace('\n', "\r"), Purpose::Schedule).unwrap()), rows(&trace));
}

#[test]
fn swf_says_what_it_dropped_and_why() {
    let flawed =
        ["3 0 0 9 5 0 0 1 9", "4 0 0 9 1 0 0 5 9", "5 0 0 9 -1 0 0 0 9", "6 0 0 0 1 0 0 1 9", "7 0 0 9 1 0 0 1 -1"];
    let more = flawed.iter().chain(&["8 -1 0 9 1 0 0 1 9", "1 9 0 9.5 1 0 0 1 10"]);
    let text = more.fold(SWF.to_owned(), |text, record| text + record + " 0 0 0 0 0 0 0 0 0\n");
    let trace = load(&text, Purpose::Schedule).unwrap();
    assert_eq!(rows(&trace)[2..], ["3 0 1 9 9", "4 0 5 9 9", "7 0 1 9 9", "8 9 1 9.5 10"]);
    let notes = [
        "gave new ids, from 8, to 1 record with the id of an earlier one",
        "cut 1 run time to the requested time, which was shorter",
        "took the run time as the request of 1 job without one",
    ];
    assert_eq!(trace.notes, notes);
    let causes = ["no nodes or processors (job 5)", "no run time (job 6)", "no submit time (job 8)"];
    assert_eq!(trace.warnings, causes.map(|cause| format!("dropped 1 of 9 records: {cause}")));
    let stated = parse(text.as_bytes(), "t", &Options { only_stated_requests: true, ..Options::default() }).unwrap();
    assert!(
        stated.jobs.len() == 5 && stated.notes.contains(&"dropped 1 of 9 records: no requested time (job 7)".into())
    );
}

#[test]
fn the_parts_of_a_checkpointed_job_are_not_counted_again() {
    let record = |run, status| format!("1 0 0 {run} 2 -1 -1 2 200 -1 {status} 7 1 1 1 1 -1 -1\n");
    let whole_and_parts = [record(100, 1), record(60, 2), record(40, 3)].concat();
    assert_eq!(rows(&load(&whole_and_parts, Purpose::Schedule).unwrap()), ["1 0 2 100 200"]);
    let only_parts = [record(50, 2), record(30, 2), record(20, 3)].concat();
    assert_eq!(load(&only_parts, Purpose::Schedule).unwrap().jobs.len(), 3);
}

#[test]
fn swf_goes_by_place_under_any_heading_and_between_any_delimiters() {
    let records = SWF.lines().skip(2).map(|line| Vec::from_iter(line.split_whitespace()));
    let names = "Job Number|Submit Time|Wait Time|Run Time|Processors|CPU|Memory|Asked|Walltime|Mem|Status|User ID";
    for delimiter in ["\t", ",", ";", " ", ", "] {
        let lines = records.clone().map(|fields| fields.join(delimiter) + "\n");
        let text = format!("Jobs of March\n{}\n{}", names.replace('|', delimiter), lines.collect::<String>());
        assert_eq!(rows(&load(&text, Purpose::Schedule).unwrap()), ["1 0 2 100 200", "2 5 3 200 200"], "{text}");
    }
    let wide_table = format!("nodes,walltime,submit{}\n2,90,5{}\n", ",x".repeat(15), ",1".repeat(15));
    assert_eq!(rows(&load(&wide_table, Purpose::Schedule).unwrap()), ["1 5 2 90 90"]);
}

#[test]
fn other_peoples_tables_are_read_by_their_headings() {
    let tables = [
        "job_id,user,node_num,gpu_num,cpu_num,state,submit_time,start_time,end_time,duration,queue,gpu_time\n\
         1,u,2,16,8,FAILED,2023-05-17 11:00:00+08:00,2023-05-17 11:00:10+08:00,2023-05-17 11:01:40+08:00,100,10,1\n\
         3,u,1,0,4,CANCELLED,2023-05-17 11:00:01+08:00,,2023-05-17 11:00:09+08:00,8,,\n\
         2,u,1,0,4,COMPLETED,2023-05-17 03:00:05Z,2023-05-17 03:00:05Z,2023-05-17 03:00:35Z,30,0,0\n\
         4,u,1,0,4,RUNNING,2023-05-17 11:00:06+08:00,2023-05-17 11:00:09+08:00,,8,,\n",
        "jobid,Submit Time,Start Time,End Time,# Nodes\n\
         1,13/3/2026 23:59:58,14/3/2026 0:00:00,14/3/2026 0:01:30,2E+00\n2,14/3/2026 0:00:03,14/3/2026 1:00,14/3/2026 1:00:30,1\n",
        "job,arrival_ms,num_nodes,Run time (min)\n1,0,2,1.5\n2,5000,1,0.5\n",
        "id;created_at;nodes_req;elapsed\n1;1700000000000;2,00E+00;0 days 00:01:30\n2;1700000005000;1;00:00:30\n",
        "job_id,submission_time,requested_number_of_resources,requested_time,final_state,starting_time,execution_time\n\
         1,0,2,-1,COMPLETED_SUCCESSFULLY,0,90\n3,1,9,-1,REJECTED,,\n2,5,1,30,COMPLETED_WALLTIME_REACHED,5,30.0001\n",
    ];
    for text in tables {
        assert_eq!(rows(&load(text, Purpose::Schedule).unwrap()), ["1 0 2 90 90", "2 5 1 30 30"], "{text}");
    }
}

#[test]
fn a_run_time_that_disagrees_with_its_start_and_end_gets_a_warning() {
    let trace = load("submit,nodes,start,stop,walltime\n0,1,5,95,3600\n", Purpose::Schedule).unwrap();
    assert!(trace.warnings[0].starts_with("the `walltime` of 1 job is not the time from start to end"));
}

#[test]
fn counts_of_days_are_told_from_seconds() {
    let read = |headings: &str, cells: &str| {
        rows(
            &load(&format!("nodes,submit,start,end{headings}\n1,45717.5,45717.5,{cells}\n"), Purpose::Schedule)
                .unwrap(),
        )
    };
    assert_eq!([read("", "45717.75"), read(",duration", "45717.75,21600")], [["1 0 1 21600 21600"]; 2]);
    assert_eq!(read("", "45817.5"), ["1 45717.5 1 100 100"]);
    assert_eq!(read(",duration", "45717.75,0.25"), ["1 45717.5 1 0.25 0.25"]);
    assert!(refusal("submit,nodes,walltime\n45717.5,1,100\n45717.75,1,100\n").contains("save them as dates"));
    let named = load("submit_days,nodes,walltime\n45717.5,1,100\n45717.75,1,100\n", Purpose::Schedule).unwrap();
    assert_eq!(rows(&named), ["1 0 1 100 100", "2 21600 1 100 100"]);
}

#[test]
fn only_a_missing_column_is_suggested_and_a_list_of_processors_is_no_size() {
    let text = "jobID,submission_time,requested_number_of_processors,execution_time,note,cause,usr,allocated_processors\n\
                1,0,4,9,,,,0-3\n2,0,1,9,,,,17\n";
    let trace = load(text, Purpose::ScheduleWithNewRequests).unwrap();
    assert_eq!(rows(&trace), ["1 0 4 9 0", "2 0 1 9 0"]);
    let notes = [
        "ignored the column `usr`; did you mean `user`?",
        "ignored the columns `note`, `cause`, `allocated_processors`",
    ];
    assert_eq!((trace.notes, trace.warnings), (notes.map(String::from).to_vec(), vec![]));
}

#[test]
fn a_heading_names_the_unit_of_its_times_however_it_is_spelt() {
    for heading in
        ["durationMs", "latencyMs", "DURATIONMS", "latency (ms), last 7 days", "task_ms_p95", "name,durationMs"]
    {
        let text =
            format!("{}\n{}1500\n", heading.replace(", ", " "), if heading.starts_with("name") { "a," } else { "" });
        let trace = load(&text, Purpose::RunTimes).unwrap();
        assert_eq!(trace.jobs[0].walltime, Span::millis(1500), "{heading}");
        assert!(trace.notes.iter().any(|note| note.ends_with("as milliseconds")), "{:?}", trace.notes);
    }
    let unnamed = load("latency over 7 days\n15\n", Purpose::RunTimes).unwrap();
    assert_eq!((unnamed.jobs[0].walltime, &*unnamed.notes[0]), (Span::secs(15), "read the run times as seconds"));
}

#[test]
fn a_size_is_used_or_named() {
    let read = |headings: &str, cells: &str, unit| {
        let text = format!("submit,walltime,{headings}\n0,9,{cells}\n");
        parse(text.as_bytes(), "t", &Options { unit, ..Options::default() }).map_err(|error| error.to_string())
    };
    let in_cpus = [
        ("cpus", "32"),
        ("NCPUS", "32"),
        ("num_cores", "32"),
        ("Processors", "32"),
        ("nodes,cpus", "2,16"),
        ("node_num,cpu_num", "3,32"),
        ("ntasks,cpus_per_task", "8,4"),
        ("tasks", "32"),
    ];
    for (headings, cells) in in_cpus {
        assert_eq!(read(headings, cells, Unit::Cpus).unwrap().jobs[0].nodes, 32, "{headings}");
    }
    assert!(read("cpus", "32", Unit::Nodes).unwrap_err().contains("give the machine's size as --cpus"));
    assert!(read("nnodes", "2", Unit::Cpus).unwrap_err().contains("give the machine's size as --nodes"));
    assert!(read("mem,vcpus", "1,8", Unit::Cpus).unwrap_err().contains("if `vcpus` is the size"));
    assert!(
        read("nodes,gres", "1,gpu:8", Unit::Nodes).unwrap().warnings[0].contains("`gres`, which looks like a size")
    );
    for size in
        "threads np ranks PEs hosts machines instances replicas workers num_threads mpiRanks nworkers".split(' ')
    {
        let refusal = read(&format!("nodes,{size}"), "1,64", Unit::Cpus).unwrap_err();
        assert!(refusal.contains(&format!("`{size}` looks like a size")), "{refusal}");
        for (known, unit) in [("nodes,priority", Unit::Nodes), ("nodes,cpus", Unit::Cpus)] {
            let warnings = read(&format!("{known},{size}"), "1,1,64", unit).unwrap().warnings;
            assert!(warnings[0].contains("looks like a size"), "{size}");
        }
    }
    assert!(read("nodes,ntasks", "1,8", Unit::Cpus).unwrap().warnings[0].contains("and not `ntasks`"));
    assert_eq!(read("nodes,cpu_time,TotalCPU,nodelist,requests", "1,5,5,n1,9", Unit::Nodes).unwrap().warnings, [""; 0]);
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
        let trace = load(&text, Purpose::Schedule).unwrap();
        assert_eq!(rows(&trace), ["7 0 2 90 60", "8 5 1 30 40"], "{text}");
        assert_eq!(trace.jobs[0].extra.as_ref().unwrap().later_requests, [Span::secs(120)], "{text}");
    }
}

#[test]
fn csv_has_users_priorities_and_resources_for_tasks() {
    let text = "id,submit,walltime,user,priority,cpus,mem,gpus\na1,0,9,bio,-3,0.5,100,\n4,0,9,bio,,1,2,3\n";
    let options = Options { purpose: Purpose::Tasks, has_cluster: true, ..Options::default() };
    let trace = parse(text.as_bytes(), "t", &options).unwrap();
    assert_eq!(rows(&trace), ["a1 0 1 9 0", "4 0 1 9 0"]);
    let extra = trace.jobs[0].extra.as_ref().unwrap();
    assert_eq!((trace.jobs[0].id.0, extra.priority, trace.users.len()), (5, Some(-3), 1));
    assert_eq!(extra.resources, [("cpu".into(), 0.5), ("memory".into(), 100.0)].into());
    let notes = parse(text.replacen("bio", "Bio", 1).as_bytes(), "t", &options).unwrap().notes;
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
        (CSV.replace("walltime,requests", "WALLTIME_SECONDS,RUNTIME_SECONDS"), "call it `time_limit`"),
        (CSV.replace('\n', "\r").replace("30", "x"), "t:3: walltime"),
        (
            CSV.replace(',', ";").replace("90;60;120", "5.400;60"),
            "t:2: walltime: `5.400` may mean 5400 or 5 and a fraction",
        ),
        (CSV.replace("90", "\"5,400\""), "t:2: walltime: `5,400` may mean 5400"),
        (CSV.replace("90", "1:30"), "t:2: walltime: `1:30` is not a duration"),
        (CSV.replace("7,0", "7,2024-03-01 08:00"), "t:3: some submits are dates, and others plain seconds"),
        (CSV.replace("7,0", "7,3/1/2024").replace("8,5", "8,3/2/2024"), "say which with --dates"),
        (CSV.replace("7,0", "7,45691.99305").replace("8,5", "8,45692.0069"), "a spreadsheet's counts of days"),
        ("submit,nodes,duration,time_limit\n0,1,3000,60\n".into(), "as in `time_limit_min`"),
        ("{\"status\": \"success\"}".into(), "rates:FILE"),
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
        ("hello\n".into(), "t:1: this is not SWF, CSV, sacct's output or PBS accounting"),
        (String::new(), "the file is empty"),
        (CSV.to_owned() + &"x".repeat(2 << 20), "t:4: this row is longer than the limit of 1 MiB"),
    ];
    for (text, cause) in cases {
        assert!(refusal(&text).contains(cause), "{}", refusal(&text));
    }
}

#[test]
fn sacct_makes_one_job_of_the_attempts_that_ran() {
    let text = "JobID|User|State|Submit|Elapsed|Timelimit|NNodes|NCPUS\n\
        5|bio|REQUEUED|2024-03-01T08:00:10|00:10:00|01:00:00|2|8\n\
        5.batch||CANCELLED|2024-03-01T08:00:10|00:10:00||1|4\n\
        5|bio|TIMEOUT|2024-03-01T08:30:00|01:00:20|01:00:00|2|8\n\
        6_1|bio|COMPLETED|2024-03-01T08:00:00|00:00:30|UNLIMITED|1|1\n\
        7|bio|RUNNING|2024-03-01T08:00:00|00:00:30|01:00:00|1|1\n\
        8|bio|CANCELLED by 0|2024-03-01T08:00:00|00:00:00|01:00:00|1|1\n\
        9|bio|FAILED|2024-03-01T08:00:00|00:00:00|01:00:00|1|1\n";
    let trace = load(text, Purpose::Schedule).unwrap();
    assert_eq!(rows(&trace), ["5 10 2 4200 4200", "6_1 0 1 30 30", "9 0 1 0 3600"]);
    let notes = trace.notes.join("\n");
    for said in ["2024-03-01 08:00:00", "running (job 7)", "never started (job 8)", "cut 1 run", "1 job without one"] {
        assert!(notes.contains(said), "{notes}");
    }
    let by_cpus = parse(text.as_bytes(), "t", &Options { unit: Unit::Cpus, ..Options::default() }).unwrap();
    assert_eq!(by_cpus.jobs[0].nodes, 8);
}

#[test]
fn sacct_jobs_that_share_nodes_get_a_warning_or_their_cpus() {
    let read = |has_cluster, nodes| {
        parse(SACCT.as_bytes(), "t", &Options { has_cluster, nodes, ..Options::default() }).unwrap()
    };
    let whole = read(false, Some(3));
    assert!(whole.warnings[0].contains("1 to 4 CPUs a node") && whole.warnings[0].ends_with("--cpus 12"));
    assert!(whole.notes.iter().any(|note| note.contains("as completed the 1 job")));
    let shared = read(true, None);
    assert_eq!((shared.jobs[0].nodes, shared.jobs[0].extra.as_ref().unwrap().resources["cpu"]), (2, 4.0));
    assert!(shared.warnings.is_empty());
}

#[test]
fn a_job_that_is_too_wide_is_kept_or_narrowed() {
    let read = |narrow| parse(CSV.as_bytes(), "t", &Options { nodes: Some(1), narrow, ..Options::default() }).unwrap();
    assert_eq!(rows(&read(false))[0], "7 0 2 90 60");
    let narrowed = read(true);
    assert_eq!(rows(&narrowed)[0], "7 0 1 180 120");
    assert_eq!(narrowed.jobs[0].extra.as_ref().unwrap().later_requests, [Span::secs(240)]);
}

#[test]
fn a_history_may_be_a_column_or_any_trace() {
    let histories = [
        "90\n30\n",
        "Run time\r\n\r\n1m30s\r\n\"30\"\r\n# done\r\n",
        "duration_ms\n90000\nNaN\n30000\n",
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
            prop_assert_eq!(&rows(&load(&text, Purpose::Schedule).unwrap()), &expected);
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
        match load(&text, Purpose::Schedule) {
            Err(error) => prop_assert!(error.to_string().starts_with('t') || error.to_string().starts_with("cannot read t")),
            Ok(Trace { jobs, .. }) => for (index, job) in jobs.iter().enumerate() {
                prop_assert!(job.walltime >= Span::ZERO && job.request > Span::ZERO && job.submit.0 >= 0);
                prop_assert!(job.nodes > 0);
                prop_assert!(jobs[..index].iter().all(|earlier| earlier.id != job.id));
            },
        }
    }
}
