//! What must hold for every plan and workload.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::engine::analysis::series;
use crate::engine::analysis::series::Series;
use crate::engine::model::Span;
use crate::engine::model::event::{Ending, Outcome};
use crate::plan::PlanFile;

/// With a lag of the metrics.
fn behavior() -> impl Strategy<Value = String> {
    let rules = || {
        (0..90, select(vec!["Pods, value: 1", "Percent, value: 50"]), 1..90).prop_map(|(window, rate, period)| {
            format!("{{stabilizationWindowSeconds: {window}, policies: [{{type: {rate}, periodSeconds: {period}}}]}}")
        })
    };
    let behavior = prop_oneof![
        Just("behavior: null".to_owned()),
        (0..90).prop_map(|window| format!("stabilization: {window}")),
        (rules(), rules()).prop_map(|(up, down)| format!("behavior: {{scaleUp: {up}, scaleDown: {down}}}")),
    ];
    (behavior, select(vec![0, 0, 4, 50])).prop_map(|(behavior, lag)| format!("{behavior}, lag: {lag}"))
}

fn policy() -> impl Strategy<Value = String> {
    let (span, metric) = (|| select(vec![1, 7, 15, 40]), || select(vec!["waiting", "jobs"]));
    let elastic = prop_oneof![
        (0..4, 0..2).prop_map(|(high, low)| format!("queue-length, high_water: {high}, low_water: {low}")),
        span().prop_map(|after| format!("torque-on-demand, terminate_after: {after}")),
        (0..30, 1..3).prop_map(|(cooldown, by)| format!("sensor, cooldown: {cooldown}, scale_up_by: {by}")),
        (metric(), span(), span(), behavior(), 0..90, 0..2).prop_map(|(metric, period, poll, behavior, cooldown, above)| {
            format!(
                "keda, metric: {metric}, target: 2, period: {period}, polling_interval: {poll}, \
                 {behavior}, cooldown: {cooldown}, activation: {above}"
            )
        }),
        (span(), 1..3, 1..4, select(vec!["null", "{}", "{above: 1, points: 2}"])).prop_map(|(period, up, down, wake)| {
            format!("aws-backlog, job_time: 30, period: {period}, scale_out_points: {up}, scale_in_points: {down}, wake: {wake}")
        }),
        (0..60, 0..3, 0..3).prop_map(|(idle, resumes, suspends)| {
            format!("slurm-idle, idle_time: {idle}, resume_rate: {resumes}, suspend_rate: {suspends}")
        }),
    ];
    prop_oneof![
        1 => (0..3).prop_map(|n| format!("preserve-n, n: {n}")),
        2 => (span(), behavior()).prop_map(|(period, behavior)| format!("hpa, period: {period}, {behavior}, max: 9")),
        9 => (elastic, 0..2, 2..9).prop_map(|(policy, min, max)| format!("{policy}, min: {min}, max: {max}")),
    ]
}

fn plan() -> impl Strategy<Value = Plan> {
    let delay = || select(vec!["0", "0", "1", "uniform:0:3"]);
    let pool = (1..4, 2..8, select(vec!["0", "10", "exponential:15"])).prop_map(|(slots, cap, boot)| {
        format!("pool: {{slots: {slots}, max_nodes: {cap}, boot: '{boot}', ready_timeout: 30}}")
    });
    let controller = (policy(), select(vec![0.7, 1.0, 5.0, 20.0]), 0..20, select(vec!["drain", "kill"]));
    let controller = controller.prop_map(|(policy, interval, outage, scale_in)| {
        format!(
            "controller: {{interval: {interval}, restart_after: {outage}, scale_in: {scale_in}, missing_after: 45, \
             policy: {{type: {policy}}}}}"
        )
    });
    let delays = [delay(), delay(), delay(), delay(), delay()].prop_map(|[a, b, c, d, e]| {
        format!("simulation: {{launch: '{a}', dispatch: '{b}', overhead: '{c}', redelivery: '{d}', shutdown: '{e}'}}")
    });
    (pool, controller, delays).prop_map(|(pool, controller, delays)| {
        PlanFile::parse(format!("{pool}\n{controller}\n{delays}\n"), "").unwrap().plan
    })
}

fn workload() -> impl Strategy<Value = Workload> {
    let victims = select(vec!["oldest", "newest", "random", "busiest", "idle"]);
    let step = (0..11_u8, 0..120_u32, 0..7_u32, 0..70_u32, victims);
    proptest::collection::vec(step, 1..25).prop_map(|steps| {
        let line = |(index, (kind, at, count, length, victims)): (usize, (u8, u32, u32, u32, &str))| {
            let at = at * 5;
            match kind {
                0 => format!("KILL {at} {count} {victims}\n"),
                1 => format!("KILL_CONTROLLER {at} 1\n"),
                2 => format!("RECLAIM {at} {count} {length} {victims}\n"),
                3 => format!("PAUSE {at} {count} {length} {victims}\n"),
                4 => format!("NO_CAPACITY {at} {length}\n"),
                _ => format!("SUBMIT {at} {count} {length} {}\n", index * 10),
            }
        };
        Workload::parse(&steps.into_iter().enumerate().map(line).collect::<String>(), "").unwrap()
    })
}

fn events(trial: Trial<'_>, every_tick: bool) -> Vec<(Time, Event)> {
    let mut events = Vec::new();
    let scenario = trial.scenario();
    let mut simulation = Simulation::new(&scenario, &mut events);
    simulation.every_tick = every_tick;
    simulation.run().unwrap();
    events
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn skipped_ticks_would_have_changed_nothing(plan in plan(), workload in workload(), seed in 0..9_u64) {
        let trial = Trial { plan: &plan, workload: &workload, seed };
        let (skipping, ticking) = (events(trial, false), events(trial, true));
        prop_assert_eq!(skipping.iter().zip(&ticking).find(|(a, b)| a != b), None);
        prop_assert_eq!(skipping.len(), ticking.len());
    }

    #[test]
    fn stepping_changes_nothing(plan in plan(), workload in workload(), stride in 1..90_i64) {
        let (trial, mut stepped) = (Trial { plan: &plan, workload: &workload, seed: 0 }, Vec::new());
        let scenario = trial.scenario();
        let mut simulation = Simulation::new(&scenario, &mut stepped);
        simulation.start().unwrap();
        let ending = (0..).find_map(|step| simulation.run_until(Time::ZERO + Span::secs(step * stride)).unwrap());
        simulation.finish(ending.unwrap());
        prop_assert_eq!(stepped, events(trial, false));
    }

    #[test]
    fn jobs_are_conserved_the_cap_holds_and_the_run_ends(plan in plan(), workload in workload(), seed in 0..9_u64) {
        let trial = Trial { plan: &plan, workload: &workload, seed };
        let mut builder = HistoryBuilder::default();
        events(trial, false).into_iter().for_each(|(at, event)| builder.record(at, event));
        let (history, pool) = (builder.finish(), plan.pool.shared());
        let summary = Summary::of(&trial.info(None), &history);
        // Without a log, the builder gets shorthands in place of events.
        prop_assert_eq!(format!("{:?}", trial.summary().unwrap()), format!("{summary:?}"));
        let Summary { jobs, ending, .. } = summary;

        prop_assert_eq!(jobs.submitted, workload.job_count());
        prop_assert_eq!(jobs.completed + jobs.unfinished, jobs.submitted);
        prop_assert!(history.end() <= plan.deadline(&workload, Speed::REAL));
        prop_assert!(ending == Some(Ending::Deadline) || (ending == Some(Ending::Finished) && jobs.unfinished == 0));
        prop_assert!(jobs.duplicated == 0 || history.workers.iter().any(|worker| !worker.pauses.is_empty()));
        for job in &history.jobs {
            for attempt in history.attempts_of(job) {
                let worker = history.worker_of(attempt).unwrap();
                prop_assert!(attempt.start >= job.submitted.max(worker.ready.unwrap()) && attempt.end <= worker.ended.unwrap().0);
                prop_assert!(attempt.outcome != Outcome::Completed || attempt.end - attempt.start >= job.work);
            }
        }

        let lives = history.workers.iter().map(|worker| worker.requested.unwrap()..worker.ended.unwrap().0);
        prop_assert!(Series::overlapping(lives).peak() <= pool.max_nodes.into());
        for index in 0..history.workers.len() as u32 {
            let attempts = history.attempts.iter().filter(|attempt| history.grant_of(attempt).worker == Some(index));
            prop_assert!(Series::overlapping(attempts.map(|attempt| attempt.start..attempt.end)).peak() <= pool.slots.into());
        }
    }

    #[test]
    fn a_pool_that_is_held_at_its_size_finishes_every_job(workload in workload(), n in 1..5, slots in 1..3) {
        let text = format!("pool: {{slots: {slots}, boot: 10}}\ncontroller: {{policy: {{n: {n}}}}}");
        let plan = PlanFile::parse(text, "").unwrap().plan;
        let summary = Trial { plan: &plan, workload: &workload, seed: 0 }.summary().unwrap();
        prop_assert_eq!((summary.ending, summary.jobs.completed), (Some(Ending::Finished), workload.job_count()));
    }

    /// Kiefer and Wolfowitz's recursion: each job takes the server that is free first.
    #[test]
    fn a_fixed_pool_is_an_exact_first_come_first_served_queue(
        jobs in proptest::collection::vec((0..3000_i64, 0..20_000_i64), 1..80), n in 1..5_usize, slots in 1..4_usize
    ) {
        let (mut text, mut expected, mut free_at, mut now) = (String::new(), Vec::new(), vec![Span::ZERO; n * slots], Span::ZERO);
        for (id, (gap, length)) in jobs.into_iter().enumerate() {
            now += Span::millis(gap);
            text += &format!("SUBMIT {now} 1 {length}ms {id}\n");
            let server = free_at.iter_mut().min().unwrap();
            expected.push(Some((*server - now).max(Span::ZERO)));
            *server = now.max(*server) + Span::millis(length);
        }
        let plan = PlanFile::parse(format!("pool: {{slots: {slots}}}\ncontroller: {{policy: {{n: {n}}}}}"), "").unwrap().plan;
        let (workload, mut builder) = (Workload::parse(&text, "").unwrap(), HistoryBuilder::default());
        Simulation::new(&Trial { plan: &plan, workload: &workload, seed: 0 }.scenario(), &mut builder).run().unwrap();
        let history = builder.finish();
        prop_assert_eq!(history.jobs.iter().map(|job| history.wait_of(job)).collect::<Vec<_>>(), expected);
        prop_assert!(series::running(&history).peak() <= (n * slots) as i64);
    }
}
