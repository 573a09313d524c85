mod reference;
mod requests;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use self::reference::Reference;
use super::{Order, Scheduler, Settings, Simultaneous};
use crate::engine::analysis::history::JobState;
use crate::engine::analysis::series::Series;
use crate::engine::analysis::{History, HistoryBuilder};
use crate::engine::model::event::Outcome;
use crate::engine::model::trace::{Trace, TraceJob, TraceJobExtra};
use crate::engine::model::{JobId, Span, Time};

const NODES: i64 = 8;
/// Times are small multiples of this, so that events often coincide and speculation finds holes worth a try.
const TICK: i64 = 600;

#[derive(Clone, Copy, Debug)]
struct Spec {
    submit: i64,
    width: i64,
    walltime: i64,
    request: i64,
}

/// `slack` is how far a request may exceed the walltime, in ticks. A negative slack gets the job killed.
fn jobs(slack: std::ops::Range<i64>) -> impl Strategy<Value = Vec<Spec>> {
    let job = (0..40_i64, 1..=NODES, 1..12_i64, slack).prop_map(|(submit, width, walltime, slack)| Spec {
        submit: submit * TICK,
        width,
        walltime: walltime * TICK,
        request: (walltime + slack).max(1) * TICK,
    });
    prop::collection::vec(job, 1..40).prop_map(|mut jobs| {
        jobs.sort_by_key(|job| job.submit);
        jobs
    })
}

fn settings(schedulers: &'static [Scheduler]) -> impl Strategy<Value = Settings> {
    let orders = select(&[Order::Arrival, Order::Shortest, Order::SmallestArea, Order::LargestArea][..]);
    let modes = select(&[Simultaneous::PerEvent, Simultaneous::AllAtOnce][..]);
    (select(schedulers), orders, modes, 1..12_usize).prop_map(|(scheduler, order, simultaneous, batch_size)| Settings {
        scheduler,
        nodes: NODES as u32,
        order,
        simultaneous,
        batch_size,
        resubmit_factor: Some(1.5),
    })
}

fn schedule(jobs: &[Spec], settings: &Settings) -> History {
    let extra = TraceJobExtra { distribution: "uniform:10m:2h".parse().ok(), ..TraceJobExtra::default() };
    let jobs = jobs.iter().zip(0..).map(|(job, id)| TraceJob {
        id: JobId(id),
        submit: Time::ZERO + Span::secs(job.submit),
        walltime: Span::secs(job.walltime),
        request: Span::secs(job.request),
        nodes: job.width as u32,
        user: None,
        extra: Some(Box::new(extra.clone())),
    });
    let mut builder = HistoryBuilder::default();
    super::run(Trace { jobs: jobs.collect(), ..Trace::default() }, settings, None, &mut builder).unwrap();
    builder.finish()
}

fn starts(jobs: &[Spec], settings: &Settings) -> Vec<i64> {
    schedule(jobs, settings).attempts.iter().map(|attempt| attempt.start.seconds() as i64).collect()
}

const ALL: [Scheduler; 6] = [
    Scheduler::Fcfs,
    Scheduler::Easy,
    Scheduler::Conservative,
    Scheduler::Greedy,
    Scheduler::Reservation,
    Scheduler::Speculative,
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_machine_is_never_oversubscribed(jobs in jobs(-6..12), settings in settings(&ALL)) {
        let history = schedule(&jobs, &settings);
        let changes = history.attempts.iter().flat_map(|attempt| {
            let width = jobs[attempt.job.0 as usize].width;
            [(attempt.start, width), (attempt.end, -width)]
        });
        prop_assert!(Series::from_changes(changes).peak() <= NODES);
    }

    #[test]
    fn attempts_follow_the_submit_and_each_other_until_one_completes(jobs in jobs(-6..12), settings in settings(&ALL)) {
        let history = schedule(&jobs, &settings);
        prop_assert_eq!(history.jobs.len(), jobs.len());
        for (job, spec) in history.jobs.iter().zip(&jobs) {
            prop_assert_eq!((job.state, job.completions), (JobState::Completed, 1));
            let (mut submitted, walltime) = (Time::ZERO + Span::secs(spec.submit), Span::secs(spec.walltime));
            for attempt in history.attempts_of(job) {
                prop_assert!(attempt.start >= submitted);
                prop_assert_eq!(attempt.end - attempt.start, walltime.min(history.grant_of(attempt).request));
                prop_assert_eq!(attempt.outcome == Outcome::Completed, walltime <= history.grant_of(attempt).request);
                submitted = attempt.end;
            }
        }
    }

    #[test]
    fn starts_equal_those_of_the_plain_reference(jobs in jobs(0..5), settings in settings(&ALL[..4])) {
        prop_assert_eq!(starts(&jobs, &settings), Reference::run(&jobs, &settings).starts);
    }

    /// From the moment when a job is first in the queue, only what runs already may hold it up.
    #[test]
    fn easy_never_delays_the_head_of_the_queue(jobs in jobs(0..8), settings in settings(&[Scheduler::Easy])) {
        let settings = Settings { order: Order::Arrival, ..settings };
        let starts = starts(&jobs, &settings);
        for (head, job) in jobs.iter().enumerate() {
            let first_at = starts[..head].iter().copied().fold(job.submit, i64::max);
            // Per event, a later job may start at that instant and yet before this one is first.
            let per_event = settings.simultaneous == Simultaneous::PerEvent && starts[..head].contains(&first_at);
            let holders: Vec<usize> = (0..jobs.len())
                .filter(|&other| other != head && starts[other] <= first_at)
                .filter(|&other| starts[other] < first_at || other < head || per_event)
                .filter(|&other| starts[other] + jobs[other].walltime > first_at)
                .collect();
            let planned_end = |other: &usize| starts[*other] + jobs[*other].request;
            let has_room = |at: &i64| {
                let held = holders.iter().filter(|other| planned_end(other) > *at).map(|&other| jobs[other].width);
                held.sum::<i64>() + job.width <= NODES
            };
            let promised = holders.iter().map(planned_end).chain([first_at]).filter(has_room).min().unwrap();
            prop_assert!(starts[head] <= promised, "job {head} was due by {promised}, and started at {}", starts[head]);
        }
    }

    #[test]
    fn conservative_moves_runs_of_like_jobs_as_it_would_one_by_one(
        mut jobs in jobs(0..8),
        settings in settings(&[Scheduler::Conservative]),
    ) {
        for run in jobs.chunks_mut(7) {
            let Spec { width, request, .. } = run[0];
            for job in run {
                *job = Spec { submit: job.submit / 4, width: 1 + width / 2, request, walltime: job.walltime.min(request) };
            }
        }
        prop_assert_eq!(starts(&jobs, &settings), Reference::run(&jobs, &settings).starts);
    }

    #[test]
    fn conservative_never_delays_a_booking(jobs in jobs(0..8), settings in settings(&[Scheduler::Conservative])) {
        let promises = Reference::run(&jobs, &settings).promises;
        prop_assert!(starts(&jobs, &settings).iter().zip(promises).all(|(start, promise)| *start <= promise));
    }

    #[test]
    fn with_exact_requests_no_later_job_changes_a_conservative_start(
        jobs in jobs(0..1),
        settings in settings(&[Scheduler::Conservative]),
    ) {
        let earlier = &jobs[..jobs.len().div_ceil(2)];
        prop_assert_eq!(&starts(&jobs, &settings)[..earlier.len()], starts(earlier, &settings));
    }
}
