//! What holds for any trace under `drf` and `pools`.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::guarantees::{Load, Strategy};
use super::{Hold, NodeGroup, Setup, Sharer, User, replay};
use crate::engine::analysis::history::JobState;
use crate::engine::analysis::series::Series;
use crate::engine::analysis::{History, HistoryBuilder};
use crate::engine::model::event::Outcome;
use crate::engine::model::resources::Scalar;
use crate::engine::model::trace::{Trace, TraceJob, TraceJobExtra};
use crate::engine::model::{JobId, Span, Time};

const USERS: [&str; 3] = ["u1", "u2", "u3"];

fn random_case(seed: u64) -> (Trace, Setup) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut number = |from: u32, to: u32| random.random_range(from..=to);
    let nodes = |_| {
        let resources = format!("cpus:{};cpus(lab):{};mem:{}", number(1, 6), number(0, 2), number(2, 8));
        NodeGroup { count: number(1, 3), resources: resources.parse().unwrap() }
    };
    let hold = [Hold::WithinShare, Hold::Always, Hold::Never][seed as usize % 3];
    let mut setup = Setup { hold, ..Setup::new((0..2).map(nodes).collect()) };
    for name in USERS {
        let guarantee = Load { cpu: Scalar::units(number(0, 6).into()), memory: Scalar::units(number(0, 6).into()) };
        let group = (number(0, 1) == 1).then(|| "lab".into());
        setup.users.insert(name.into(), User { weight: number(1, 3).into(), group, guarantee });
    }
    let job = |id| {
        let resources =
            [("cpu", number(1, 4)), ("memory", number(0, 4))].map(|(name, amount)| (name.into(), amount.into()));
        let extra =
            TraceJobExtra { priority: Some(number(0, 2).into()), resources: resources.into(), ..Default::default() };
        TraceJob {
            id: JobId(id),
            submit: Time::ZERO + Span::secs(number(0, 60).into()),
            walltime: Span::secs(number(0, 20).into()),
            request: Span::ZERO,
            nodes: number(1, 4),
            user: Some(number(0, 2)),
            extra: Some(Box::new(extra)),
        }
    };
    (Trace { jobs: (0..40).map(job).collect(), users: USERS.map(Into::into).into(), ..Trace::default() }, setup)
}

fn assert_sound(history: &History, context: &str) {
    for job in &history.jobs {
        let attempts = history.attempts_of(job);
        let Some((last, earlier)) = attempts.split_last() else {
            let cause = &history.failure_causes[&job.id];
            assert!(cause.contains("fits no node") || cause.contains("has room for"), "{context}: {cause}");
            continue;
        };
        assert_eq!((job.state, last.end - last.start), (JobState::Completed, job.work), "{context}");
        assert!(earlier.iter().all(|attempt| attempt.outcome == Outcome::Evicted), "{context}");
        assert!(attempts[0].start >= job.submitted && attempts.is_sorted_by(|a, b| a.end <= b.start), "{context}");
    }
    for (name, &capacity) in &history.cluster.as_ref().unwrap().capacity {
        let in_use = Series::from_changes(history.attempts.iter().flat_map(|attempt| {
            let amount = history.details[&attempt.job].resources.get(name).map_or(0, |&amount| amount as i64);
            [(attempt.start, amount), (attempt.end, -amount)]
        }));
        assert!(in_use.peak() as f64 <= capacity, "{context}: too much {name} in use");
    }
}

#[test]
fn every_job_that_fits_completes_within_the_capacity() {
    let guarantees =
        [Strategy::Classic, Strategy::Score, Strategy::Fifo].map(|strategy| (Sharer::Guarantees, strategy));
    for (sharer, strategy) in guarantees.into_iter().chain([(Sharer::Drf, Strategy::Classic)]) {
        let (mut completed, mut attempts) = (0, 0);
        for seed in 0..100 {
            let (trace, setup) = random_case(seed);
            let mut builder = HistoryBuilder::default();
            replay(sharer, &trace, &Setup { strategy, ..setup }, &mut builder).unwrap();
            let history = builder.finish();
            assert_eq!(history.jobs.len(), trace.jobs.len());
            assert_sound(&history, &format!("{sharer:?}, {strategy}, seed {seed}"));
            completed += history.jobs.iter().filter(|job| job.state == JobState::Completed).count();
            attempts += history.attempts.len();
        }
        assert!(completed > 2000, "only {completed} jobs fitted");
        assert_eq!(attempts > completed, sharer == Sharer::Guarantees, "only pools evict");
    }
}
