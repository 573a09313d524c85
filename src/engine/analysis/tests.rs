use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::history::JobState;
use super::verdict::Verdict;
use super::waits::Waits;
use super::{History, HistoryBuilder, Summary, series};
use crate::engine::model::event::{AttemptKey, EndCause, Ending, Event, EventSink, Outcome, StepKind, Submission};
use crate::engine::model::limits::Limits;
use crate::engine::model::run::{Price, RunInfo, Source};
use crate::engine::model::{JobId, Span, Time, WorkerId};

/// A run's events, at whole seconds.
#[derive(Clone, Debug, Default)]
struct Story(Vec<(Time, Event)>);

fn at(second: i64) -> Time {
    Time::ZERO + Span::secs(second)
}

impl Story {
    fn and(mut self, second: i64, event: Event) -> Self {
        self.0.push((at(second), event));
        self
    }

    fn submit(self, second: i64, first: u64, count: u64) -> Self {
        self.and(second, Event::JobsSubmitted(Submission::new(JobId(first), count, at(second), Span::secs(10))))
    }

    fn attempt(self, job: u64, worker: &str, start: i64, end: Option<(i64, Outcome)>) -> Self {
        let attempt = AttemptKey { job: JobId(job), worker: Some(WorkerId::new(worker)), serial: self.0.len() as u32 };
        let story = self.and(start, Event::JobStarted { attempt: attempt.clone(), request: None });
        match end {
            Some((end, outcome)) => story.and(end, Event::JobEnded { attempt, outcome, exit_code: None }),
            None => story,
        }
    }

    fn complete(self, job: u64, worker: &str, start: i64, end: i64) -> Self {
        self.attempt(job, worker, start, Some((end, Outcome::Completed)))
    }

    fn worker(self, name: &str, start: i64, end: Option<(i64, EndCause)>) -> Self {
        let story = self.and(start, Event::WorkerStarted { worker: WorkerId::new(name), host: None });
        match end {
            Some((end, cause)) => story.and(end, Event::WorkerEnded { worker: WorkerId::new(name), cause }),
            None => story,
        }
    }

    fn ends(self, second: i64, ending: Ending) -> Self {
        self.and(second, Event::ReplayEnded(ending))
    }

    fn history(&self) -> History {
        let mut builder = HistoryBuilder::default();
        self.0.iter().cloned().for_each(|(at, event)| builder.record(at, event));
        builder.finish()
    }

    fn summary_within(&self, limits: Limits) -> Summary {
        let price = Some(Price { per_hour: 36.0, minimum: Span::secs(60), free_if_reclaimed_within: Span::ZERO });
        Summary::of(&RunInfo { limits, price, ..RunInfo::new(None, Source::Live, String::new()) }, &self.history())
    }

    fn summary(&self) -> Summary {
        self.summary_within(Limits::default())
    }
}

/// One job that waits 5 s and runs 10 s, on a worker that lives 100 s and costs 1.
fn sound() -> Story {
    let story = Story::default().worker("w1", 0, Some((100, EndCause::Teardown)));
    story.submit(0, 0, 1).complete(0, "w1", 5, 15).ends(20, Ending::Finished)
}

fn not_passing(summary: &Summary) -> Vec<(&'static str, Verdict)> {
    summary.checks.iter().map(|check| (check.name, check.verdict)).filter(|check| check.1 != Verdict::Pass).collect()
}

#[test]
fn each_check_of_counts_can_fail_alone() {
    let step = Event::StepIssued { step: 0, kind: StepKind::Kill, planned: at(1), lag: Span::ZERO };
    let cases = [
        (
            "max_lost",
            sound().submit(0, 7, 1).and(9, Event::JobsLost { first: JobId(7), count: 1, cause: None }),
            "job 7",
        ),
        ("max_unfinished", sound().submit(0, 7, 3), "jobs 7-9"),
        ("max_failed", sound().submit(0, 7, 1).attempt(7, "w1", 1, Some((2, Outcome::Failed))), "job 7"),
        ("max_leaked", sound().and(100, Event::TornDown { leaked: Some(vec!["w9".into()]) }), "w9"),
        ("max_duplicated", sound().complete(0, "w1", 6, 16), "job 0"),
        (
            "failed_steps",
            sound().and(1, step).and(1, Event::StepFailed { step: 0, cause: "no".into() }),
            "KILL at 1 s: no",
        ),
        ("replay_cut_short", sound().ends(30, Ending::Deadline), "the replay reached its deadline at 30 s"),
    ];
    let limits = || Limits { max_duplicated: Some(0), ..Limits::default() };
    assert_eq!(sound().summary_within(limits()).verdict, Verdict::Pass);
    for (name, story, detail) in cases {
        let summary = story.summary_within(limits());
        assert_eq!((summary.verdict, not_passing(&summary)), (Verdict::Fail, vec![(name, Verdict::Fail)]));
        assert_eq!(summary.checks.iter().find_map(|check| check.detail.as_deref()), Some(detail));
    }
}

#[test]
fn a_replacement_that_is_ready_before_its_victim_dies_leaves_nothing_to_recover_from() {
    let recovery = |replaced_at: i64| {
        let ready = |name: &str| Event::WorkerReady { worker: WorkerId::new(name) };
        let kill = Event::StepIssued { step: 0, kind: StepKind::Kill, planned: at(10), lag: Span::ZERO };
        let victim =
            Story::default().worker("old", -5, Some((12, EndCause::Killed))).and(-5, ready("old")).and(10, kill);
        let story = victim.worker("new", 10, None).and(replaced_at, ready("new")).submit(0, 0, 9);
        story.ends(60, Ending::Deadline).summary().elasticity.unwrap().faults[0].recovery_s
    };
    assert_eq!([11, 20].map(recovery), [Some(0.0), Some(8.0)]);
}

#[test]
fn each_limit_passes_at_its_value_and_fails_just_below() {
    let cases = [
        ("mean_wait", 5.0),
        ("p50_wait", 5.0),
        ("p95_wait", 5.0),
        ("p99_wait", 5.0),
        ("max_wait", 5.0),
        ("max_makespan", 15.0),
        ("max_cost", 1.0),
    ];
    for (name, value) in cases {
        let within =
            |limit: f64| sound().summary_within(serde_json::from_value(serde_json::json!({name: limit})).unwrap());
        assert_eq!(within(value).verdict, Verdict::Pass, "{name}");
        assert_eq!(not_passing(&within(value - 0.001)), [(name, Verdict::Fail)]);
    }
}

#[test]
fn a_services_instance_costs_its_own_price_and_is_no_worker() {
    let with_head = |price_per_hour| {
        let started = Event::ServiceInstanceStarted { service: "head".into(), price_per_hour };
        sound().and(-60, started).and(120, Event::ServiceInstanceEnded { service: "head".into() }).summary()
    };
    assert_eq!((with_head(Some(40.0)).cost, with_head(None).cost), (Some(3.0), None));
    assert_eq!(with_head(Some(40.0)).workers.launched, Some(1));
}

#[test]
fn missing_evidence_is_unknown_and_never_a_pass() {
    let interrupted = Story::default().submit(0, 0, 1).ends(5, Ending::Interrupted).summary();
    assert_eq!(
        not_passing(&interrupted),
        [("max_unfinished", Verdict::Unknown), ("replay_cut_short", Verdict::Unknown)]
    );
    assert_eq!(Story::default().summary().verdict, Verdict::Unknown);

    let limits = Limits { p95_wait: Some(Span::secs(1)), ..Limits::default() };
    let no_jobs = Story::default().ends(5, Ending::Finished).summary_within(limits);
    assert_eq!(not_passing(&no_jobs), [("p95_wait", Verdict::Unknown)]);
    assert_eq!(sound().summary().workers.leaked, None);
}

#[test]
fn an_end_without_a_start_leaves_the_waits_unknown() {
    let attempt = AttemptKey { job: JobId(1), worker: None, serial: 0 };
    let story =
        sound().submit(0, 1, 1).and(15, Event::JobEnded { attempt, outcome: Outcome::Completed, exit_code: None });
    let limits = Limits { max_wait: Some(Span::secs(9)), max_turnaround: Some(Span::secs(15)), ..Limits::default() };
    assert_eq!(not_passing(&story.summary_within(limits)), [("max_wait", Verdict::Unknown)]);
}

#[test]
fn an_attempt_without_an_end_may_be_a_second_completion() {
    let summary =
        sound().attempt(0, "w1", 6, None).summary_within(Limits { max_duplicated: Some(0), ..Limits::default() });
    assert_eq!(not_passing(&summary), [("max_duplicated", Verdict::Unknown)]);
}

#[test]
fn an_attempt_that_is_killed_when_it_is_due_to_end_may_have_completed() {
    let verdict = |killed_after: i64, outcome: Outcome, more: &[(i64, Event)]| {
        let story = sound().submit(0, 1, 1).attempt(1, "w2", 20, Some((20 + killed_after, outcome)));
        let story = more.iter().cloned().fold(story, |story, (second, event)| story.and(second, event));
        let limits = Limits { max_duplicated: Some(0), max_killed_without_fault: None, ..Limits::default() };
        story.complete(1, "w1", 60, 70).summary_within(limits).verdict
    };
    let (pass, unknown, worker) = (Verdict::Pass, Verdict::Unknown, || WorkerId::new("w2"));
    assert_eq!([9, 10, 11].map(|after| verdict(after, Outcome::Killed, &[])), [pass, unknown, unknown]);
    let paused = |after: i64| verdict(30, Outcome::Killed, &[(20 + after, Event::WorkerPaused { worker: worker() })]);
    assert_eq!([9, 10].map(paused), [pass, unknown]);
    let alone = |after: i64| verdict(after, Outcome::Retried, &[(20 + after, Event::JobKilled { worker: worker() })]);
    assert_eq!([alone(9), alone(10), verdict(10, Outcome::Retried, &[])], [pass, unknown, pass]);
}

#[test]
fn a_late_fault_has_tested_nothing_if_the_jobs_had_moved_on() {
    let verdict = |kind, planned, lag| {
        let step = Event::StepIssued { step: 0, kind, planned: at(planned), lag: Span::millis(lag) };
        sound().and(planned, step).summary().verdict
    };
    assert_eq!([verdict(StepKind::Kill, 12, 4000), verdict(StepKind::Pause, 6, 4000)], [Verdict::Unknown; 2]);
    assert_eq!([verdict(StepKind::Kill, 6, 4000), verdict(StepKind::Kill, 15, 20)], [Verdict::Pass; 2]);
}

#[test]
fn a_job_that_a_scaler_kills_long_after_a_pause_is_not_the_pauses() {
    let id = || WorkerId::new("w2");
    let killed = |woke: i64| {
        let story = sound().worker("w2", 0, Some((9, EndCause::ScaledIn))).attempt(0, "w2", 1, None);
        let story = story.and(2, Event::WorkerPaused { worker: id() }).and(woke, Event::WorkerWoke { worker: id() });
        story.summary_within(Limits { max_killed_without_fault: Some(0), ..Limits::default() }).verdict
    };
    assert_eq!([killed(3), killed(12)], [Verdict::Fail, Verdict::Pass]);
}

#[test]
fn a_job_that_never_started_has_no_wait() {
    let summary = sound().submit(0, 1, 1).summary();
    assert_eq!((summary.jobs.submitted, summary.jobs.started, summary.wait_s.mean), (2, 1, Some(5.0)));
}

#[test]
fn a_job_whose_worker_is_killed_keeps_both_attempts_and_its_first_wait() {
    let story = Story::default().worker("w1", 0, Some((8, EndCause::Killed))).worker("w2", 0, None).submit(0, 0, 1);
    let story = story.complete(0, "w2", 12, 22).attempt(0, "w1", 2, None);
    let history = story.history();
    let attempts: Vec<_> =
        history.attempts.iter().map(|attempt| (attempt.start, attempt.end, attempt.outcome)).collect();
    assert_eq!(attempts, [(at(2), at(8), Outcome::Killed), (at(12), at(22), Outcome::Completed)]);
    assert_eq!((story.summary().wait_s.max, story.summary().jobs.duplicated), (Some(2.0), 0));
    assert_eq!(series::queued(&history).points(), [(at(0), 1), (at(2), 0), (at(8), 1), (at(12), 0)]);
}

#[test]
fn waits_count_from_the_planned_time_however_late_the_submit() {
    let late = Story::default().and(9, Event::JobsSubmitted(Submission::new(JobId(0), 1, at(2), Span::ZERO)));
    assert_eq!(late.complete(0, "w1", 10, 11).summary().wait_s.max, Some(8.0));
}

#[test]
fn scale_in_lowers_the_workers_but_is_no_kill() {
    let story = Story::default().worker("w1", -5, Some((10, EndCause::ScaledIn)));
    let story = story.worker("w2", 4, Some((20, EndCause::Killed))).worker("w3", 20, Some((200, EndCause::Teardown)));
    let summary = story.submit(0, 0, 1).complete(0, "w3", 25, 30).summary();
    assert_eq!((summary.workers.launched, summary.workers.killed, summary.workers.peak), (Some(3), Some(1), Some(2)));
    assert_eq!(summary.workers.node_seconds, Some(10.0 + 16.0 + 10.0));
    assert!((summary.cost.unwrap() - (60.0 + 60.0 + 180.0) / 100.0).abs() < 1e-9);
}

#[test]
fn an_outage_lasts_from_the_first_kill_to_the_next_start_or_the_end() {
    let story =
        sound().and(0, Event::ControllerStarted).and(3, Event::ControllerKilled).and(4, Event::ControllerKilled);
    let story = story.and(8, Event::ControllerStarted).and(18, Event::ControllerKilled);
    let controller = story.summary().controller;
    assert_eq!((controller.kills, controller.down_s), (Some(3), Some(5.0 + 2.0)));
    assert_eq!(series::controllers(&story.history()).points(), [(at(0), 1), (at(3), 0), (at(8), 1), (at(18), 0)]);
}

#[test]
fn a_job_that_ends_after_the_deadline_stays_unfinished() {
    let summary = Story::default().submit(0, 0, 1).complete(0, "w1", 1, 50).ends(30, Ending::Deadline).summary();
    assert_eq!((summary.jobs.completed, summary.jobs.unfinished, summary.verdict), (0, 1, Verdict::Fail));
}

#[test]
fn a_series_has_a_point_for_each_change_however_long_the_run() {
    let history = Story::default().submit(0, 0, 1).complete(0, "w1", 1, 3_000_000_000).history();
    assert_eq!(series::running(&history).points(), [(at(1), 1), (at(3_000_000_000), 0)]);
}

/// Jobs with any number of attempts, which may overlap and may lack an end, on workers that may die.
fn stories() -> impl Strategy<Value = Story> {
    let outcome = prop::sample::select(vec![Outcome::Completed, Outcome::Failed, Outcome::Killed, Outcome::Timeout]);
    let attempt = (0..3usize, 0..12i64, prop::option::of((0..6i64, outcome)));
    let job = (0..12i64, prop::collection::vec(attempt, 0..4), prop::bool::weighted(0.2), prop::bool::weighted(0.2));
    let life = prop::option::of((0..30i64, prop::sample::select(vec![EndCause::Killed, EndCause::ScaledIn])));
    let controller = prop::collection::vec((0..30i64, any::<bool>()), 0..5);
    (prop::collection::vec(job, 0..12), [life.clone(), life.clone(), life], controller).prop_map(
        |(jobs, lives, ups)| {
            let names = ["w1", "w2", "w3"];
            let mut story =
                names.iter().zip(lives).fold(Story::default(), |story, (name, end)| story.worker(name, 0, end));
            for ((submitted, attempts, is_lost, is_failed), job) in jobs.into_iter().zip(0..) {
                story = story.submit(submitted, job, 1);
                for (id, wait, end) in attempts {
                    let start = submitted + wait;
                    story = story.attempt(job, names[id], start, end.map(|(length, how)| (start + length, how)));
                }
                story
                    .0
                    .extend(is_lost.then_some((at(35), Event::JobsLost { first: JobId(job), count: 1, cause: None })));
                story.0.extend(is_failed.then(|| (at(35), Event::JobFailed { job: JobId(job), cause: "gone".into() })));
            }
            let change = |is_up| if is_up { Event::ControllerStarted } else { Event::ControllerKilled };
            story.0.extend(ups.into_iter().map(|(second, is_up)| (at(second), change(is_up))));
            story.ends(40, Ending::Finished)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_order_of_events_does_not_matter(
        (story, shuffled) in stories().prop_flat_map(|story| (Just(story.clone()), Just(story.0).prop_shuffle())),
    ) {
        let shuffled = Story(shuffled);
        prop_assert_eq!(serde_json::json!(story.summary()), serde_json::json!(shuffled.summary()));
        let attempts = |history: super::History| {
            let each = history.attempts.iter();
            Vec::from_iter(each.map(|it| (it.job, it.start..it.end, history.grant_of(it), it.exit_code(), it.outcome)))
        };
        prop_assert_eq!(attempts(story.history()), attempts(shuffled.history()));
    }

    #[test]
    fn every_job_is_counted_once(story in stories()) {
        let jobs = story.summary().jobs;
        let count = |is: fn(&Event) -> bool| story.0.iter().filter(|(_, event)| is(event)).count() as u64;
        prop_assert_eq!(jobs.submitted, count(|event| matches!(event, Event::JobsSubmitted(_))));
        prop_assert_eq!(jobs.attempts, count(|event| matches!(event, Event::JobStarted { .. })));
        prop_assert_eq!(jobs.submitted, jobs.completed + jobs.failed + jobs.unfinished + jobs.lost);
        prop_assert!(jobs.duplicated <= jobs.completed && jobs.completed <= jobs.started);
    }

    #[test]
    fn series_agree_with_counting_at_each_second(story in stories()) {
        let history = story.history();
        let (queued, running, completed) = (series::queued(&history), series::running(&history), series::completed(&history));
        for now in (0..40).map(at) {
            let runs = |attempt: &&super::history::Attempt| (attempt.start..attempt.end).contains(&now);
            let open = history.jobs.iter().filter(|job| (job.submitted..job.settled).contains(&now));
            let waiting = open.filter(|job| !history.attempts_of(job).iter().any(|attempt| runs(&attempt)));
            let done = history.jobs.iter().filter(|job| job.state == JobState::Completed && job.settled <= now);
            let counted = [waiting.count(), history.attempts.iter().filter(runs).count(), done.count()];
            prop_assert_eq!([queued.at(now), running.at(now), completed.at(now)], counted.map(|count| count as i64));
        }
    }

    #[test]
    fn a_percentile_is_the_least_wait_that_covers_its_share(seconds in prop::collection::vec(0..500i64, 1..300)) {
        let waits = Waits::of(seconds.iter().copied().map(Span::secs).collect());
        for (percent, found) in [(50, waits.p50), (95, waits.p95), (99, waits.p99), (100, waits.max)] {
            let covers = |wait: &&i64| seconds.iter().filter(|other| other <= wait).count() * 100 >= percent * seconds.len();
            prop_assert_eq!(found, seconds.iter().filter(covers).min().map(|&wait| wait as f64));
        }
    }
}

#[test]
fn a_live_run_says_when_its_workers_have_other_slots_than_the_plan() {
    let note = |slots: u32, at_once: u64, submitted_early: bool| {
        let story = (0..12).fold(Story::default(), |story, job| {
            let start = 10 * (job / at_once) as i64;
            story.submit(if submitted_early { -1 } else { start }, job, 1).complete(job, "w1", start, start + 10)
        });
        let mut builder = HistoryBuilder::default();
        story.0.into_iter().for_each(|(at, event)| builder.record(at, event));
        let info = RunInfo { slots, ..RunInfo::new(None, Source::Live, String::new()) };
        super::concurrency::note(&info, &builder.finish())
    };
    assert!(note(1, 4, true).unwrap().starts_with("pool.slots is 1, but a worker ran 4 jobs at once"));
    assert!(note(4, 2, true).unwrap().contains("no worker ran more than 2 jobs at once"));
    assert_eq!([note(2, 2, true), note(4, 2, false)], [None, None]);
}

#[test]
fn a_job_whose_first_start_is_unseen_has_no_wait_and_a_note() {
    let attempt = AttemptKey { job: JobId(1), worker: Some(WorkerId::new("w1")), serial: 99 };
    let story = sound().submit(0, 1, 1).and(9, Event::JobEnded { attempt, outcome: Outcome::Retried, exit_code: None });
    let summary = story.complete(1, "w1", 16, 18).summary();
    assert_eq!(summary.wait_s.max, Some(5.0));
    assert!(summary.notes[0].starts_with("the waits leave out job 1"), "{:?}", summary.notes);
}
