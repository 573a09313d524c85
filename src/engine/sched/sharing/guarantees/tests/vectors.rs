//! The cases of Storm's tests and documentation, and the rules that they leave out.

use super::{load, whole_order};
use crate::engine::model::{Span, Time};
use crate::engine::sched::sharing::guarantees::Strategy::{Classic, Fifo, Score};
use crate::engine::sched::sharing::guarantees::{ClusterState, Job, Load, Reason, Strategy};

fn units(count: f64) -> Load {
    load(100.0 * count, 1000.0 * count)
}

fn job(user: usize, priority: i64, uptime: i64) -> Job {
    Job { user, priority, submitted: Time::ZERO - Span::secs(uptime), tasks: 1, task: units(1.0) }
}

fn all_waiting(nodes: Vec<Load>, guarantees: &[Load], jobs: Vec<Job>) -> ClusterState {
    let count = jobs.len();
    let mut cluster = ClusterState::new(nodes, guarantees.iter().copied(), jobs);
    (0..count).for_each(|job| cluster.submit(job));
    cluster
}

#[test]
fn utilization_stays_finite_without_a_guarantee() {
    let used = load(100.0, 400.0).times(3);
    let utilization = used.against(load(400.0, 1000.0));
    assert_eq!((utilization.cpu, utilization.memory, utilization.average()), (Some(0.75), Some(1.2), Some(0.975)));
    let without_memory = used.against(load(400.0, 0.0));
    assert_eq!((without_memory.rank(), without_memory.average()), (8.988465674311579e307, None));
    assert_eq!(used.against(Load::default()).rank(), f64::MAX);
    assert_eq!(Load::default().against(Load::default()).rank(), f64::MAX);
}

#[test]
fn a_queue_is_by_priority_and_then_oldest_first() {
    let jobs = [(20, 2), (30, 8), (30, 16), (20, 16), (30, 24), (0, 2), (0, 8), (15, 16), (8, 16), (9, 24)];
    let cluster = all_waiting(vec![], &[units(1.0)], jobs.map(|(priority, uptime)| job(0, priority, uptime)).into());
    assert_eq!(
        Vec::from_iter(cluster.users[0].queue.waiting().iter().map(|job| job + 1)),
        [7, 6, 9, 10, 8, 4, 1, 5, 3, 2]
    );
}

#[test]
fn scores_are_those_of_the_documentation() {
    let jobs = vec![job(0, 1, 0), job(0, 10, 0), job(1, 1, 0), job(1, 10, 0)];
    let cluster = all_waiting(vec![load(300.0, 4000.0)], &[load(100.0, 1000.0), load(200.0, 1500.0)], jobs);
    assert_eq!(whole_order(&cluster, Score), [(2, -0.125), (0, 0.0), (3, 0.25), (1, f64::MAX)]);
}

/// Four nodes of one unit are filled by the first four jobs, and the others arrive one by one. `A20` is a job of user A
/// with priority 20, and `A20x2` has two tasks. Returns the victims of each arrival, by their place in `jobs`.
fn victims_with(strategy: Strategy, guarantees: [f64; 3], jobs: &str, uptimes: &[i64]) -> Vec<Vec<usize>> {
    let parse = |(name, &uptime): (&str, &i64)| {
        let (priority, tasks) = name[1..].split_once('x').unwrap_or((&name[1..], "1"));
        let user = usize::from(name.as_bytes()[0] - b'A');
        Job { tasks: tasks.parse().unwrap(), ..job(user, priority.parse().unwrap(), uptime) }
    };
    let jobs: Vec<Job> = jobs.split(' ').zip(uptimes).map(parse).collect();
    let count = jobs.len();
    let mut cluster = ClusterState::new(vec![units(1.0); 4], guarantees.map(units).into_iter(), jobs);
    (0..4).for_each(|job| cluster.submit(job));
    assert_eq!(cluster.pass(strategy, Time::ZERO).started, [0, 1, 2, 3]);
    let arrive = |job| {
        cluster.submit(job);
        let pass = cluster.pass(strategy, Time::ZERO);
        assert_eq!(pass.started, Vec::from_iter((!pass.evictions.is_empty()).then_some(job)));
        pass.evictions.iter().map(|eviction| eviction.victim).collect()
    };
    (4..count).map(arrive).collect()
}

/// Each job is younger than the one before.
fn victims(strategy: Strategy, guarantees: [f64; 3], jobs: &str) -> Vec<Vec<usize>> {
    victims_with(strategy, guarantees, jobs, &[70, 60, 50, 40, 30, 20, 10])
}

#[test]
fn a_guarantee_evicts_those_who_are_above_theirs() {
    for strategy in [Classic, Score] {
        assert_eq!(victims(strategy, [2.0, 1.0, 2.0], "A10 B10 B20 C29 A20"), [[2]]);
        assert_eq!(victims(strategy, [2.0, 0.0, 1.0], "B10 B20 C29 C29 A10x2"), [[1, 0]]);
        assert_eq!(victims(strategy, [3.0, 0.0, 1.0], "B10 B20 C29 C29 A10 A10 A10"), [[1], [0], [3]]);
    }
}

#[test]
fn a_user_at_their_guarantee_evicts_only_their_own_lesser_job() {
    let jobs = "A20 A20 B10 C29 A29 A10";
    assert_eq!(victims(Classic, [2.0, 1.0, 1.0], jobs), [vec![], vec![0]]);
    // The newer scheduler takes from the tail, where the younger of the two is. Storm's own test expects the same.
    assert_eq!(victims(Score, [2.0, 1.0, 1.0], jobs), [vec![], vec![1]]);
}

#[test]
fn only_classic_evicts_for_a_user_who_is_less_far_above() {
    let jobs = "A20 B10 B10 C29 C10 A20";
    assert_eq!(victims(Classic, [0.7, 1.0, 0.25], jobs), [vec![3], vec![4]]);
    assert_eq!(victims(Score, [0.7, 1.0, 0.25], jobs), [vec![3], vec![]]);
}

#[test]
fn fifo_evicts_the_oldest_excess() {
    let victims = victims_with(Fifo, [2.0, 0.0, 0.0], "A20 B10 B20 C29 C29 B29", &[250, 200, 300, 201, 15, 10]);
    assert_eq!(victims, [[2], [3]]);
}

#[test]
fn only_the_newer_strategies_evict_without_a_guarantee() {
    assert_eq!(victims(Classic, [0.0; 3], "B10 B10 B10 B10 A10"), [[0; 0]]);
    assert_eq!(victims(Score, [0.0; 3], "B10 B10 B10 B10 A10"), [[3]]);
}

#[test]
fn evictions_that_do_not_suffice_are_undone() {
    for strategy in [Classic, Score] {
        assert_eq!(victims(strategy, [3.0, 3.0, 0.0], "B10 B10 B10 C10 A10x3"), [[0; 0]], "{strategy}");
    }
}

#[test]
fn the_larger_guarantee_wins_a_tie() {
    let mut cluster = all_waiting(vec![units(1.0)], &[units(1.0), units(2.0)], vec![job(0, 1, 9), job(1, 29, 0)]);
    assert_eq!(cluster.pass(Classic, Time::ZERO).started, [1]);
}

#[test]
fn equal_thirds_do_not_evict_each_other() {
    // 5/3 against 4/3 + 1/3, which floats do not find equal.
    let jobs = (0..10).map(|index| job(index / 5, 29, 0)).collect();
    let mut cluster = ClusterState::new(vec![units(9.0)], [units(3.0); 2].into_iter(), jobs);
    (0..9).for_each(|job| cluster.submit(job));
    cluster.pass(Classic, Time::ZERO);
    cluster.submit(9);
    assert_eq!(cluster.pass(Classic, Time::ZERO).evictions, []);
}

/// User B's small jobs fill `nodes` nodes, and the last of them in B's queue are one on each node.
fn scattered(nodes: usize) -> ClusterState {
    let small = (0..2 * nodes).map(|index| Job { task: units(0.5), ..job(1, index as i64 % 2, 0) });
    let jobs = small.chain([job(0, 1, 0)]).collect();
    let mut cluster = ClusterState::new(vec![units(1.0); nodes], [units(1.0), units(0.0)].into_iter(), jobs);
    (0..2 * nodes).for_each(|job| cluster.resume(job, vec![(job / 2, 1)]));
    cluster.submit(2 * nodes);
    cluster
}

#[test]
fn score_gives_up_after_five_tries() {
    // The first try after evictions follows two of them, and each later try one more.
    assert!(scattered(4).pass(Score, Time::ZERO).started.contains(&8));
    assert_eq!(scattered(5).pass(Score, Time::ZERO).started, [0; 0]);
}

#[test]
fn a_victim_that_gets_its_own_place_back_was_not_evicted() {
    let mut cluster = scattered(2);
    // Jobs 3, 1 and 2 make way. Job 2 then takes the room that job 1 had.
    let evicted: Vec<usize> =
        cluster.pass(Classic, Time::ZERO).evictions.iter().map(|eviction| eviction.victim).collect();
    assert_eq!((evicted, &cluster.placements[2]), (vec![3, 1, 2], &vec![(0, 1)]));

    let jobs = vec![job(0, 1, 0), job(1, 1, 0), Job { task: units(0.5), ..job(1, 2, 0) }];
    let mut cluster = ClusterState::new(vec![units(1.0), units(0.5)], [units(1.0), units(0.0)].into_iter(), jobs);
    cluster.resume(1, vec![(0, 1)]);
    cluster.resume(2, vec![(1, 1)]);
    cluster.submit(0);
    let pass = cluster.pass(Classic, Time::ZERO);
    assert_eq!((pass.started, pass.evictions.len(), pass.evictions[0].victim), (vec![0], 1, 1));
    assert!(matches!(pass.evictions[0].reason, Reason::WithinGuarantee { .. }));
}
