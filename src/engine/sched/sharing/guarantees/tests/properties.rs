//! What holds after any pass.

use std::cmp::Reverse;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{load, whole_order};
use crate::engine::model::{Span, Time};
use crate::engine::sched::sharing::guarantees::{ClusterState, Job, Load, Strategy, classic, scored};

const JOBS: usize = 24;

fn random_cluster(random: &mut ChaCha8Rng) -> (ClusterState, Vec<Load>) {
    let mut number = |from: u32, to: u32| random.random_range(from..=to);
    let nodes: Vec<Load> = (0..number(1, 5)).map(|_| load(number(2, 8).into(), number(2, 8).into())).collect();
    let guarantees: Vec<Load> = (0..4).map(|_| load(number(0, 7).into(), number(0, 7).into())).collect();
    let job = |_| Job {
        user: number(0, 3) as usize,
        priority: number(0, 3).into(),
        submitted: Time::ZERO - Span::secs(number(0, 9).into()),
        tasks: number(1, 3),
        task: load(number(0, 3).into(), number(1, 3).into()),
    };
    (ClusterState::new(nodes.clone(), guarantees.into_iter(), (0..JOBS).map(job).collect()), nodes)
}

fn assert_conserved(cluster: &ClusterState, nodes: &[Load]) {
    let mut on_nodes = vec![Load::default(); nodes.len()];
    let mut by_users = vec![Load::default(); cluster.users.len()];
    for (job, placement) in cluster.jobs.iter().zip(&cluster.placements).filter(|(_, placement)| !placement.is_empty())
    {
        assert_eq!(placement.iter().map(|&(_, tasks)| tasks).sum::<u32>(), job.tasks);
        placement.iter().for_each(|&(node, tasks)| on_nodes[node] = on_nodes[node] + job.task.times(tasks));
        by_users[job.user] = by_users[job.user] + job.request();
    }
    assert!(nodes.iter().zip(&on_nodes).all(|(size, &used)| size.contains(used)));
    assert_eq!(on_nodes.into_iter().fold(cluster.nodes.total_free, |sum, used| sum + used), cluster.nodes.total);
    assert_eq!(Vec::from_iter(cluster.users.iter().map(|tenant| tenant.used)), by_users);
}

#[test]
fn every_pass_ends_conserves_resources_and_reports_what_it_changed() {
    for strategy in [Strategy::Classic, Strategy::Score, Strategy::Fifo] {
        let mut evictions = 0;
        for seed in 0..300 {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            let (mut cluster, nodes) = random_cluster(&mut random);
            let mut present = 0;
            for job in 0..JOBS {
                cluster.submit(job);
                present += 1;
                let ending = random.random_range(0..JOBS);
                if cluster.is_running(ending) {
                    cluster.remove(ending);
                    present -= 1;
                }
                let before = cluster.placements.clone();
                let pass = cluster.pass(strategy, Time::ZERO);
                assert_conserved(&cluster, &nodes);
                assert_eq!(
                    cluster
                        .users
                        .iter()
                        .map(|tenant| tenant.running.len() + tenant.queue.waiting().len())
                        .sum::<usize>(),
                    present
                );
                let moved = || (0..JOBS).filter(|&job| before[job] != cluster.placements[job]);
                let mut victims = Vec::from_iter(pass.evictions.iter().map(|eviction| eviction.victim));
                victims.sort_unstable();
                assert_eq!(victims, Vec::from_iter(moved().filter(|&job| !before[job].is_empty())), "seed {seed}");
                assert_eq!(pass.started, Vec::from_iter(moved().filter(|&job| cluster.is_running(job))), "seed {seed}");
                evictions += victims.len();
            }
        }
        assert!(evictions > 300, "{strategy} made only {evictions} evictions");
    }
}

/// The dry run with every user scored and sorted again at every step.
fn plain_order(cluster: &ClusterState, strategy: Strategy) -> Vec<usize> {
    let mut users: Vec<_> =
        cluster.users.iter().map(|tenant| (0.0, tenant.queue.waiting(), Load::default(), tenant.guarantee)).collect();
    let (mut left, mut order) = (cluster.nodes.total, Vec::new());
    loop {
        users.retain(|(_, queue, ..)| !queue.is_empty());
        for (score, queue, taken, guarantee) in &mut users {
            let wanted = *taken + cluster.jobs[queue[0]].request();
            let cpu = (wanted.cpu.value() - guarantee.cpu.value()) / left.cpu.value();
            let memory = (wanted.memory.value() - guarantee.memory.value()) / left.memory.value();
            *score = if left.cpu.min(left.memory).value() > 0.0 { cpu.max(memory) } else { f64::MAX };
            if strategy == Strategy::Fifo && *score >= 0.0 {
                queue.sort_by_key(|&job| (Reverse(cluster.jobs[job].submitted), job));
                *score = (Time::ZERO - cluster.jobs[queue[0]].submitted).seconds();
            }
        }
        users.sort_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, queue, taken, _)) = users.first_mut() else { return order };
        let job = queue.remove(0);
        (*taken, left) = (*taken + cluster.jobs[job].request(), left - cluster.jobs[job].request());
        order.push(job);
    }
}

#[test]
fn the_order_of_all_jobs_is_that_of_a_plain_dry_run() {
    for seed in 0..500 {
        let (mut cluster, _) = random_cluster(&mut ChaCha8Rng::seed_from_u64(seed));
        (0..JOBS).for_each(|job| cluster.submit(job));
        for strategy in [Strategy::Score, Strategy::Fifo] {
            let order = whole_order(&cluster, strategy).into_iter().map(|(job, _)| job);
            assert_eq!(Vec::from_iter(order), plain_order(&cluster, strategy), "{strategy}, seed {seed}");
        }
    }
}

/// The lowest average; among ties, the largest guarantee and then the first name.
fn next_user(cluster: &ClusterState, candidates: impl DoubleEndedIterator<Item = usize> + Clone) -> Option<usize> {
    let lowest = candidates.clone().map(|user| cluster.users[user].average).min_by(f64::total_cmp)?;
    let guaranteed = |&user: &usize| {
        let share = cluster.users[user].guarantee.against(cluster.nodes.total);
        share.cpu.unwrap_or(0.0) + share.memory.unwrap_or(0.0)
    };
    let tied = candidates.filter(|&user| cluster.users[user].average - lowest < classic::TIE);
    tied.rev().max_by(|a, b| guaranteed(a).total_cmp(&guaranteed(b)))
}

/// The classic pass with every waiting job tried in its turn.
fn plain_classic_pass(cluster: &mut ClusterState) {
    let mut pending: Vec<Vec<usize>> = cluster.users.iter().map(|tenant| tenant.queue.waiting()).collect();
    let mut evicting_turns = [0; JOBS];
    while let Some(user) = next_user(cluster, (0..pending.len()).filter(|&user| !pending[user].is_empty())) {
        let job = pending[user].remove(0);
        let may_evict = evicting_turns[job] < classic::MOST_EVICTING_TURNS;
        let users = classic::above_guarantee(cluster);
        let victims = classic::attempt(cluster, &users, job, may_evict).unwrap_or_default();
        evicting_turns[job] += u32::from(!victims.is_empty());
        for victim in victims {
            let queue = &mut pending[cluster.jobs[victim].user];
            queue.push(victim);
            queue.sort_by_key(|&job| cluster.place(job));
        }
    }
}

#[test]
fn a_pass_that_skips_jobs_ends_as_one_that_tries_them_all() {
    for strategy in [Strategy::Classic, Strategy::Score, Strategy::Fifo] {
        for seed in 0..300 {
            let [mut cluster, mut plain] = [(); 2].map(|()| random_cluster(&mut ChaCha8Rng::seed_from_u64(seed)).0);
            // Few shapes, so that there are like jobs to skip.
            for job in cluster.jobs.iter_mut().chain(&mut plain.jobs).filter(|_| seed % 2 == 0) {
                (job.task, job.priority) = (load(1.0, 2.0), job.priority % 2);
            }
            for first in (0..JOBS).step_by(4) {
                for cluster in [&mut cluster, &mut plain] {
                    (first..first + 4).for_each(|job| cluster.submit(job));
                    cluster.remove(first / 2);
                }
                let pass = cluster.pass(strategy, Time::ZERO);
                if strategy == Strategy::Classic {
                    plain_classic_pass(&mut plain);
                } else {
                    let order = whole_order(&plain, strategy);
                    scored::place_in_order(&mut plain, &order);
                }
                assert_eq!(pass.evictions, plain.outcome().evictions, "{strategy}, seed {seed}");
                assert_eq!(cluster.placements, plain.placements, "{strategy}, seed {seed}");
            }
        }
    }
}
