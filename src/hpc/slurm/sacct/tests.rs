use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Attempt, Reader};
use crate::engine::model::{Span, Time};
use crate::hpc::slurm::{State, sdiag, sinfo, squeue};

fn read_in(text: &str, zone: TimeZone) -> (Vec<Attempt>, Vec<String>) {
    let mut reader = Reader::new(text.as_bytes(), "file", zone).unwrap();
    (reader.by_ref().map(Result::unwrap).collect(), reader.warnings())
}

fn read(text: &str) -> Vec<Attempt> {
    let (attempts, warnings) = read_in(text, TimeZone::UTC);
    assert_eq!(warnings, [""; 0]);
    attempts
}

#[test]
fn each_attempt_of_a_requeued_job_keeps_its_own_steps() {
    let attempts = read(include_str!("../../../../tests/fixtures/slurm-22.05/sacct-duplicates.txt"));
    let [first, second] = attempts.iter().filter(|attempt| attempt.id.as_str() == "15").collect::<Vec<_>>()[..] else {
        panic!("job 15 ran twice");
    };
    assert_eq!((&first.state, first.steps.peak_memory), (&Some(State::NodeFail), None));
    assert_eq!((&second.state, second.steps.peak_memory), (&Some(State::Completed), Some(1612 << 10)));
    assert_eq!((&*first.node_list, &*second.node_list), ("n1", "n2"));
    assert_eq!(second.start.unwrap() - second.submit.unwrap(), Span::secs(121));
}

#[test]
fn local_times_agree_with_epoch_times() {
    let local = read(include_str!("../../../../tests/fixtures/slurm-22.05/sacct.txt"));
    let epoch = read(include_str!("../../../../tests/fixtures/slurm-22.05/sacct-epoch.txt"));
    assert_eq!(local[0].submit, Some(Time::from_seconds(1_798_210_815.0)));
    for attempt in &local[..10] {
        let twin = epoch.iter().find(|twin| twin.id == attempt.id).unwrap();
        assert_eq!((attempt.submit, attempt.start, attempt.end), (twin.submit, twin.start, twin.end));
    }
}

#[test]
fn the_hour_that_repeats_is_settled_by_order_and_elapsed_time() {
    let text = "JobID|Submit|Start|End|Elapsed
        1|2024-10-27T02:50:00|2024-10-27T02:10:00|2024-10-27T02:20:00|00:10:00
        2|2024-10-27T01:50:00|2024-10-27T02:30:00|2024-10-27T02:30:00|01:00:00
        3|2024-10-27T01:50:00|2024-10-27T02:30:00|2024-10-27T03:10:00|00:40:00";
    let (attempts, _) = read_in(text, TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap());
    let minutes = |from: Option<Time>, to: Option<Time>| (to.unwrap() - from.unwrap()).seconds() / 60.0;
    let spans: Vec<_> = attempts.iter().map(|it| (minutes(it.submit, it.start), minutes(it.start, it.end))).collect();
    assert_eq!(spans, [(20.0, 10.0), (40.0, 60.0), (100.0, 40.0)]);
}

#[test]
fn memory_requests_are_per_node_per_cpu_or_whole() {
    let attempts =
        read("JobID|NNodes|AllocCPUS|ReqMem\n1|2|8|4Gn\n2|2|8|4Gc\n3|2|8|4G\n4|2|8|0n\n5|2|8|0?\n6|2|8|1.5G");
    let gib: Vec<_> = attempts.iter().map(|attempt| Some(attempt.memory? as f64 / f64::from(1 << 30))).collect();
    assert_eq!(gib, [Some(8.0), Some(32.0), Some(4.0), None, None, Some(1.5)]);
}

#[test]
fn raw_columns_and_resource_lists_stand_in_for_the_usual_ones() {
    let header = "JobIDRaw|ElapsedRaw|TimelimitRaw|AllocTRES|UserCPU|SystemCPU|ExitCode";
    let attempt = &read(&format!("{header}\n7|90|5|cpu=4,gres/gpu:a100=2,mem=1G,node=1|01:00|00:30.500|1:9"))[0];
    assert_eq!((attempt.elapsed, attempt.time_limit), (Some(Span::secs(90)), Some(Span::secs(300))));
    assert_eq!((attempt.cpus, attempt.gpus, attempt.nodes, attempt.memory), (Some(4), Some(2), Some(1), Some(1 << 30)));
    assert_eq!((attempt.cpu_allocated, attempt.cpu_used), (Some(Span::secs(360)), Some(Span::millis(90_500))));
    assert_eq!(attempt.exit, Some((1, 9)));
}

#[test]
fn surplus_pipes_go_to_the_column_that_explains_them() {
    let attempts = read("JobID|JobName|State|Constraints|AllocCPUS\n1|a|b|FAILED||2\n2|c|FAILED|intel|amd|4");
    let seen: Vec<_> = attempts.iter().map(|attempt| (&*attempt.name, attempt.cpus)).collect();
    assert_eq!(seen, [("a|b", Some(2)), ("c", Some(4))]);
}

#[test]
fn heterogeneous_components_and_joined_files_stay_apart() {
    let attempts = read("JobID|MaxRSS\n8+0|\n8+0.0|1K\n8+1|\n8+1.0|2K\nmaxrss|jobid\n4K|9.0\n|9");
    let seen: Vec<_> = attempts.iter().map(|attempt| (attempt.id.as_str(), attempt.steps.peak_memory)).collect();
    assert_eq!(seen, [("8+0", Some(1024)), ("8+1", Some(2048)), ("9", Some(4096))]);
}

#[test]
fn faults_are_counted_by_kind_with_the_first_one_named() {
    let text = "JobID|State|Elapsed\n1|SOME_NEW_STATE|soon\n2.0|FAILED|00:01\nx|FAILED|00:01\n3|FAI";
    let (attempts, warnings) = read_in(text, TimeZone::UTC);
    assert_eq!((attempts.len(), &attempts[0].state), (1, &Some(State::Other("SOME_NEW_STATE".into()))));
    assert_eq!(
        warnings,
        [
            "file: 2 unreadable lines skipped (the first at line 4: `x` is not a job id)",
            "file: 1 unreadable cell taken as unknown (line 2: Elapsed is `soon`)",
            "file: 1 step skipped for want of a job's own row nearby (line 3: job 2)",
        ]
    );
}

#[test]
fn padded_columns_read_as_parsable_ones_do() {
    let padded = include_str!("../../../../tests/fixtures/slurm-22.05/sacct-padded.txt");
    let parsable = include_str!("../../../../tests/fixtures/slurm-22.05/sacct-padded-as-parsable.txt");
    let trimmed: String = padded.lines().map(|line| format!("{}\r", line.trim_end())).collect();
    for text in [padded, &trimmed] {
        assert_eq!(format!("{:?}", read(text)), format!("{:?}", read(parsable)));
    }
}

#[test]
fn files_that_overlap_give_each_attempt_once_with_its_own_steps() {
    let parsable = "JobID|Start|MaxRSS\n7|1709280000|\n7.0|1709280000|9K\n7|1709290000|\n7.0|1709290000|1K\n";
    let padded = "JobID      Start MaxRSS\n----- ---------- ------\n7     1709280000\n7.0   1709280000     9K\n";
    let (attempts, warnings) = read_in(&format!("{parsable}{padded}"), TimeZone::UTC);
    assert_eq!(attempts.iter().map(|it| it.steps.peak_memory).collect::<Vec<_>>(), [Some(9 << 10), Some(1 << 10)]);
    assert_eq!(warnings, ["file: 1 repeated job counted once (line 8: job 7)"]);
}

#[test]
fn what_padded_columns_cut_is_read_as_far_as_it_goes_with_a_warning() {
    let text = "\
JobID           CPUTime   TotalCPU     MaxRSS        NodeList
------------ ---------- ---------- ---------- ---------------
12345678     128-00:00:00 15-18:14:+            n[001-008,010-+
12345678.ba+ 128-00:00:00 15-18:14:+ 123456789+            n001
12345679_10+   00:00:01   00:00:01                       n001";
    let (attempts, warnings) = read_in(text, TimeZone::UTC);
    let [job] = &attempts[..] else { panic!("{attempts:?}") };
    assert_eq!((job.cpu_allocated, job.cpu_used), ("128d".parse().ok(), "15d18h14m".parse().ok()));
    assert_eq!((job.steps.peak_memory, &*job.node_list), (None, ""));
    assert_eq!(
        warnings,
        [
            "file: 1 unreadable line skipped (line 5: the id `12345679_10+` is cut short; use sacct -P)",
            "file: 2 rows cut short by padded columns, which sacct -P avoids (the first at line 3: TotalCPU is `15-18:14:+`)",
        ]
    );
}

#[test]
fn what_a_spreadsheet_took_for_numbers_keeps_its_meaning() {
    let attempts = read("JobID,User,ExitCode,MaxRSS\n7,u1,124:00:00,\n7.batch,,0:00,1K\n7,,0:00,2K\n7,u1,0:09,");
    let seen: Vec<_> = attempts.iter().map(|attempt| (attempt.exit, attempt.steps.peak_memory)).collect();
    assert_eq!(seen, [(Some((124, 0)), Some(2048)), (Some((0, 9)), None)]);
}

#[test]
fn options_that_lose_figures_are_named() {
    for (cells, option) in
        [("0.10G|Unknown", "--units"), ("|Ystday 19:39", "SLURM_TIME"), ("|2024-03-01", "SLURM_TIME")]
    {
        let (attempts, warnings) = read_in(&format!("JobID|ReqMem|End\n1|{cells}"), TimeZone::UTC);
        assert!(attempts[0].end.is_none() && warnings[0].contains(option), "{warnings:?}");
    }
}

#[test]
fn a_cell_may_hold_line_breaks_and_delimiters_in_any_column() {
    let command = "sbatch --wrap cd $JOBID &&\nsort a | uniq | wc\n12\n./b";
    for place in 0..=4 {
        for (delimiter, quote, end) in [("|", "", ""), ("|", "", "|"), (",", "\"", ""), (";", "\"", "")] {
            let line = |cells: [&str; 4], prose: &str| {
                let mut cells = cells.to_vec();
                cells.insert(place, prose);
                cells.join(delimiter) + end + "\n"
            };
            let text = line(["JobID", "State", "AllocCPUS", "JobName"], "SubmitLine")
                + &line(["1", "FAILED", "2", "a"], &format!("{quote}{command}{quote}"))
                + &line(["2", "TIMEOUT", "4", "b"], "sbatch c");
            let attempts = read(&text);
            let seen: Vec<_> = attempts.iter().map(|it| (&*it.submit_line, it.cpus, &*it.name)).collect();
            assert_eq!(seen, [(command, Some(2), "a"), ("sbatch c", Some(4), "b")], "{text}");
        }
    }
}

#[test]
fn a_row_that_is_cut_short_or_followed_by_junk_spoils_no_other() {
    let text = "JobID|SubmitLine|AllocCPUS\n1|sbatch a\n2|sbatch b|2\nConnection closed\n3|sbatch c|3\nx|y|4";
    let (attempts, warnings) = read_in(text, TimeZone::UTC);
    assert_eq!(attempts.iter().map(|it| it.cpus).collect::<Vec<_>>(), [Some(2), Some(3)]);
    assert_eq!(warnings, ["file: 3 unreadable lines skipped (the first at line 2: 2 cells where the header has 3)"]);
}

#[test]
fn a_late_date_settles_the_early_ones_without_losing_a_row() {
    let rows: String = (1..9000).map(|id| format!("{id},3/1/2026 14:05\n")).collect();
    let attempts = read(&format!("JobID,Submit\n{rows}9000,3/13/2026 0:00"));
    assert_eq!((attempts.len(), attempts[0].submit), (9000, Some(Time::from_seconds(1_772_373_900.0))));
}

#[test]
fn the_json_of_a_real_cluster_tells_what_its_table_does() {
    let facts = |text| {
        let mut facts: Vec<String> = (read(text).into_iter())
            .map(|it| {
                let times = ([it.submit, it.eligible, it.start, it.end], [it.elapsed, it.suspended]);
                let usage = (it.cpu_used.map(|used| used.0 / 10_000), it.steps.peak_memory, it.steps.most_tasks);
                let indexes: Vec<u32> = it.id.indexes().collect();
                let names = (it.id.base(), indexes, it.cluster, it.user, it.name, it.node_list);
                format!("{names:?} {times:?} {usage:?} {:?}", (it.state, it.nodes, it.cpus, it.memory))
            })
            .collect();
        facts.sort();
        facts
    };
    let table = facts(include_str!("../../../../tests/fixtures/slurm-22.05/sacct-held.txt"));
    assert_eq!(facts(include_str!("../../../../tests/fixtures/slurm-22.05/sacct-held.json")), table);
    assert_eq!(table.len(), 10);
}

#[test]
fn json_reads_with_wrapped_numbers_as_a_bare_list_and_joined() {
    let job = r#"{"job_id": 9, "name": "a \"}]\\", "array": {"job_id": 7, "task_id": {"set": true, "number": 0}},
        "state": {"current": ["PENDING", "REQUEUED"]}, "time": {"limit": {"set": false, "infinite": true, "number": 0},
        "eligible": 1000000000, "start": 1000000000, "end": 1000000090, "elapsed": 60},
        "tres": {"allocated": [{"type": "cpu", "count": 2}, {"type": "gres", "name": "gpu:a100", "count": 4}]},
        "steps": [{"step": {"id": "9.0"}, "tasks": {"count": 2}, "tres": {"requested": {"total": [
            {"type": "cpu", "name": "", "count": 90000}, {"type": "gres", "name": "gpuutil", "count": 40}]}}}]}"#;
    for text in
        [format!("[{job}]"), format!("sacct: a warning\n{{\"jobs\": []}}{{\"errors\": [{{}}], \"jobs\": [{job}]}}")]
    {
        let [it] = &read(&text)[..] else { panic!("{text}") };
        assert_eq!((it.id.as_str(), &*it.name, &it.state), ("7_0", "a \"}]\\", &Some(State::Requeued)));
        assert_eq!((it.time_limit, it.start), (None, Some(Time::from_seconds(1_000_000_030.0))));
        assert_eq!((it.gpus, it.steps.gpu_percent, it.steps.most_tasks), (Some(4), Some(40), Some(2)));
        assert_eq!(it.cpu_used, Some(Span::secs(90)));
    }
}

const RECORDINGS: [&str; 8] = [
    include_str!("../../../../tests/fixtures/slurm-22.05/sacct-held.txt"),
    include_str!("../../../../tests/fixtures/accounting/sacct-jobs.json"),
    include_str!("../../../../tests/fixtures/slurm-22.05/sacct-padded.txt"),
    include_str!("../../../../tests/fixtures/slurm-22.05/sacct-while-running.txt"),
    include_str!("../../../../tests/fixtures/slurm-22.05/sdiag-under-load.txt"),
    include_str!("../../../../tests/fixtures/slurm-22.05/squeue.txt"),
    include_str!("../../../../tests/fixtures/slurm-22.05/squeue-format.txt"),
    include_str!("../../../../tests/fixtures/slurm-22.05/sinfo-nodes.txt"),
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_order_of_columns_reads_any_name(
        order in Just(vec![0, 1, 2, 3, 4]).prop_shuffle(),
        name in "[a-zé|,;<=][a-zé|,;<=\" ]{0,10}[a-z|]",
        seconds in 0..90_000_000_i64,
        end in "\\|?",
    ) {
        let elapsed = format!("{}-{:02}:{:02}:{:02}", seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
        let line = |cells: [&str; 5]| order.iter().map(|&place| cells[place]).collect::<Vec<_>>().join("|") + &end;
        let header = line(["jobid", "JOBNAME", "State", "Elapsed", "ncpus"]);
        let attempts = read(&format!("{header}\r\n{}\r\n", line(["7_3", &name, "TIMEOUT", &elapsed, "6"])));
        prop_assert_eq!(&attempts[0].name, &name);
        prop_assert_eq!(attempts[0].cpu_allocated, Some(Span::secs(seconds * 6)));
    }

    #[test]
    fn no_damage_makes_a_parser_panic_or_invent_rows(
        recording in 0..RECORDINGS.len(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[|\"\n\t:._\\[é09 -]{0,3}|9{20}"), 1..30),
    ) {
        let mut pieces: Vec<String> = RECORDINGS[recording].chars().map(String::from).collect();
        edits.into_iter().for_each(|(place, text)| *place.get_mut(&mut pieces) = text);
        let text = pieces.concat();
        let rows = [
            Reader::new(text.as_bytes(), "file", TimeZone::UTC).map(Iterator::count),
            squeue::parse(&text, &TimeZone::UTC).map(|listed| listed.rows.len()),
            sinfo::parse(&text).map(|listed| listed.rows.len()),
            sdiag::parse(&text, &TimeZone::UTC).map(|found| found.rpcs_by_type.len()),
        ];
        prop_assert!(rows.into_iter().flatten().all(|rows| rows < text.lines().count()));
    }
}

#[test]
fn a_name_in_the_last_column_may_have_line_breaks() {
    for end in ["", "|"] {
        let text =
            format!("JobID|State|JobName{end}\n1|FAILED|a\nb|c\nd{end}\n1.0|FAILED|e\nf{end}\n2|FAILED|g\nh{end}\n");
        assert_eq!(Vec::from_iter(read(&text).into_iter().map(|it| it.name)), ["a\nb|c\nd", "g\nh"]);
    }
}
