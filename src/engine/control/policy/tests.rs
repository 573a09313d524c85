//! Each policy, against the worked examples of the system that it stands for.

use super::*;
use crate::plan::PlanFile;

#[derive(Clone, Copy)]
enum Is {
    Booting,
    Busy,
    /// Ready since second 0, and idle since this second.
    Idle(i64),
}
use Is::{Booting, Busy, Idle};

fn at(second: i64) -> Time {
    Time::ZERO + Span::secs(second)
}

fn plan(keys: &str) -> anyhow::Result<PolicyPlan> {
    Ok(PlanFile::parse(format!("controller:\n  policy: {{{keys}}}"), "p.yaml")?.plan.controller.policy)
}

/// A policy in a controller that started at second 0 and ticks every second.
struct Ticking(Box<dyn Policy>);

impl Ticking {
    fn new(keys: &str) -> Self {
        Self(plan(keys).unwrap().start().unwrap())
    }

    fn decide(&mut self, second: i64, waiting: u64, pool: &[Is]) -> Decision {
        let ids: Vec<WorkerId> = (0..pool.len()).map(|index| WorkerId::new(format!("w{index}"))).collect();
        let worker = |(id, &is)| Worker {
            id,
            busy: matches!(is, Busy).into(),
            first_seen: at(if matches!(is, Booting) { 1 } else { 0 }),
            ready_since: (!matches!(is, Booting)).then_some(at(0)),
            idle_since: if let Idle(since) = is { at(since) } else { Time::NEVER },
        };
        let workers: Vec<Worker<'_>> = ids.iter().zip(pool).map(worker).collect();
        let situation = Situation {
            acknowledged: 0,
            now: at(second),
            started: at(0),
            previous: (second > 0).then(|| at(second - 1)),
            interval: Span::secs(1),
            waiting,
            running: workers.iter().map(|worker| u64::from(worker.busy)).sum(),
            slots: 1,
            workers: &workers,
            draining: 0,
            target: None,
            seed: 0,
        };
        self.0.decide(&situation).0
    }

    /// The size that the decision leads to.
    fn size(&mut self, second: i64, waiting: u64, pool: &[Is]) -> usize {
        match self.decide(second, waiting, pool) {
            Decision::Size(size) => size as usize,
            Decision::Change { launch, remove } => pool.len() + launch as usize - remove.len(),
        }
    }
}

#[test]
fn queue_length_moves_one_worker_at_a_time_within_its_bounds() {
    let size = |waiting, pool: &[Is]| Ticking::new("type: queue-length, max: 4").size(0, waiting, pool);
    assert_eq!(size(50, &[Busy; 2]), 3);
    assert_eq!(size(50, &[Busy, Busy, Booting]), 3);
    assert_eq!(size(50, &[Busy; 4]), 4);
    assert_eq!(size(10, &[Busy; 2]), 2);
    assert_eq!(size(1, &[Busy; 2]), 1);
    assert_eq!(size(1, &[Busy]), 1);
    assert_eq!(size(1, &[]), 1);
    assert_eq!(Ticking::new("type: queue-length, min: 2").size(0, 0, &[]), 2);
}

#[test]
fn torque_on_demand_launches_for_the_jobs_that_no_worker_is_coming_for() {
    let pool = [Busy, Booting, Booting, Idle(0), Idle(0)];
    assert_eq!(
        Ticking::new("type: torque-on-demand").decide(0, 10, &pool),
        Decision::Change { launch: 6, remove: vec![] }
    );
    assert_eq!(Ticking::new("type: torque-on-demand, max: 7").size(0, 10, &pool), 7);
}

#[test]
fn torque_on_demand_times_a_free_worker_from_when_it_was_first_ready() {
    let (mut policy, pool) = (Ticking::new("type: torque-on-demand"), [Busy, Idle(299)]);
    assert_eq!(policy.size(299, 0, &pool), 2);
    assert_eq!(policy.decide(300, 0, &pool), Decision::Change { launch: 0, remove: vec![WorkerId::new("w1")] });
    assert_eq!(Ticking::new("type: torque-on-demand, min: 2").size(300, 0, &pool), 2);
}

#[test]
fn the_sensor_steps_outside_its_cooldown_and_within_its_bounds() {
    let mut policy = Ticking::new("type: sensor, scale_up_by: 2, scale_down_by: 9, max: 5");
    assert_eq!(policy.size(0, 0, &[Busy; 2]), 4);
    assert_eq!(policy.size(59, 0, &[Busy; 4]), 4);
    assert_eq!(policy.size(60, 0, &[Busy; 4]), 5);
    assert_eq!(policy.size(120, 0, &[Busy, Idle(0), Idle(0), Idle(0), Idle(0)]), 5);
    assert_eq!(policy.size(121, 0, &[Idle(0); 5]), 1);
    assert_eq!(Ticking::new("type: sensor, min: 0").size(0, 1, &[]), 1);
}

#[test]
fn the_hpa_tolerates_a_tenth_and_at_most_doubles() {
    let keys = "type: hpa, metric: waiting, target: 100";
    assert_eq!(Ticking::new(keys).size(0, 4 * 105, &[Busy; 4]), 4);
    let mut policy = Ticking::new(keys);
    assert_eq!(policy.size(0, 4 * 300, &[Busy; 4]), 8);
    assert_eq!(policy.size(14, 4 * 300, &[Busy; 8]), 8);
    assert_eq!(policy.size(15, 4 * 300, &[Busy; 8]), 12);
    assert_eq!(Ticking::new(keys).size(0, 9000, &[Busy]), 4);
    assert_eq!(Ticking::new("type: hpa, target: 50").size(0, 0, &[Busy, Busy, Busy, Idle(0)]), 6);
}

#[test]
fn a_window_or_a_rate_of_its_own_gives_an_hpa_the_other_algorithm() {
    let growth = |keys: &str| {
        let mut policy = Ticking::new(&format!("type: hpa, metric: waiting, target: 5, max: 20, {keys}"));
        [0, 15, 30, 45].map(|second| policy.size(second, 100, &[]))
    };
    assert_eq!(growth(""), [4, 8, 16, 20]);
    for keys in ["behavior: {}", "stabilization: 5m", "scale_up_workers: 4", "scale_up_percent: 100"] {
        assert_eq!(growth(keys), [5, 10, 20, 20], "{keys}");
    }
    assert_eq!(growth("scale_up_workers: 2, scale_up_percent: 0"), [3, 5, 7, 9]);
}

#[test]
fn a_lag_shows_the_autoscaler_the_queue_as_it_was() {
    let grows_at = |lag: u32| {
        let mut policy = Ticking::new(&format!("type: hpa, metric: waiting, target: 1, lag: {lag}"));
        (0..99).find(|&second| policy.size(second, if second < 10 { 0 } else { 9 }, &[]) > 1)
    };
    assert_eq!([0, 5, 6, 40].map(grows_at), [15, 15, 30, 60].map(Some));
}

#[test]
fn the_hpa_scales_down_to_the_highest_recommendation_in_its_window() {
    let mut policy = Ticking::new("type: hpa, metric: waiting, target: 1");
    let sizes: Vec<usize> = [8, 6]
        .into_iter()
        .chain([3; 20])
        .zip(0..)
        .map(|(waiting, beat)| policy.size(15 * beat, waiting, &[Busy; 8]))
        .collect();
    assert_eq!(sizes[..20], [8; 20]);
    assert_eq!(sizes[20..], [6, 3]);
}

#[test]
fn keda_leaves_zero_at_a_poll_and_returns_after_its_cooldown() {
    let mut policy = Ticking::new("type: keda");
    assert_eq!(policy.size(0, 0, &[]), 0);
    assert_eq!(policy.size(29, 23, &[]), 0);
    assert_eq!([30, 45].map(|second| policy.size(second, 23, &[])), [4, 5]);
    let zero_at = (46..400).find(|&second| policy.size(second, 0, &[Busy; 5]) == 0);
    assert_eq!(zero_at, Some(330));
    assert_eq!(Ticking::new("type: keda, activation: 3").size(0, 3, &[]), 0);
}

#[test]
fn keda_keeps_busy_workers_only_if_it_counts_running_jobs() {
    let last_size = |keys| {
        let mut policy = Ticking::new(keys);
        (0..=300).map(|second| policy.size(second, 0, &[Busy])).fold(0, |_, size| size)
    };
    assert_eq!(last_size("type: keda"), 0);
    assert_eq!(last_size("type: keda, metric: jobs"), 1);
}

#[test]
fn aws_moves_capacity_in_proportion_to_the_backlog_once_its_alarm_goes_off() {
    let mut policy = Ticking::new("type: aws-backlog, acceptable_delay: 60s, job_time: 5s");
    assert_eq!([0, 60, 119, 120].map(|second| policy.size(second, 240, &[Busy; 8])), [8, 8, 8, 20]);
    assert_eq!(policy.size(180, 220, &[Busy; 20]), 20);
    let shrunk_at = (4..30).find(|minute| policy.size(60 * minute, 24, &[Busy; 20]) == 2);
    assert_eq!(shrunk_at, Some(18));
}

#[test]
fn aws_stays_at_zero_unless_an_alarm_on_the_queue_wakes_it() {
    let sizes = |policy: &mut Ticking| [0, 60, 120, 180, 240].map(|second| policy.size(second, 240, &[]));
    let mut recipe = Ticking::new("type: aws-backlog, min: 0");
    assert_eq!(sizes(&mut recipe), [0; 5]);
    assert!(recipe.0.take_notice().unwrap().contains("controller.policy.wake") && recipe.0.take_notice().is_none());
    assert_eq!(sizes(&mut Ticking::new("type: aws-backlog, min: 0, wake: {}")), [1; 5]);
    assert_eq!(sizes(&mut Ticking::new("type: aws-backlog, min: 0, wake: {points: 3, size: 2}")), [0, 0, 2, 2, 2]);
    assert_eq!(sizes(&mut Ticking::new("type: aws-backlog, min: 0, wake: {above: 240}")), [0; 5]);
}

#[test]
fn slurm_suspends_a_node_after_its_idle_time_and_cannot_use_it_at_once() {
    let mut policy = Ticking::new("type: slurm-idle, max: 1");
    assert_eq!(policy.size(1599, 0, &[Idle(1000)]), 1);
    assert_eq!(policy.size(1600, 0, &[Idle(1000)]), 0);
    assert_eq!(policy.size(1629, 1, &[]), 0);
    assert_eq!(policy.size(1630, 1, &[]), 1);
}

#[test]
fn slurm_limits_resumes_and_suspends_by_the_minute() {
    let mut policy = Ticking::new("type: slurm-idle");
    assert_eq!(policy.size(0, 1000, &[]), 300);
    assert_eq!(policy.size(60, 1000, &[Booting; 300]), 300);
    assert_eq!(policy.size(61, 1000, &[Booting; 300]), 600);
    assert_eq!(policy.size(700, 0, &[Idle(0); 100]), 40);
    assert_eq!(policy.size(759, 0, &[Idle(0); 40]), 40);
    assert_eq!(policy.size(760, 0, &[Idle(0); 40]), 0);
}

#[test]
fn impossible_settings_are_refused_with_their_key() {
    let cases = [
        ("type: slurm-idle, min: 3, max: 2", "policy.min: 3 is above max, 2"),
        ("type: hpa, min: 0", "policy.min: an HPA cannot scale from 0"),
        ("type: hpa, target: .nan", "policy.target"),
        ("type: hpa, behavior: {scaleUp: {policies: []}}", "policy.behavior.scaleUp: `policies` is empty"),
        ("type: hpa, behavior: {scale_down: {}}", "did you mean `scaleDown`"),
        ("type: keda, behavior: {scaleDown: {stabilizationWindowSeconds: 3601}}", "at most 3600"),
        ("type: keda, stabilization: 0, behavior: {scaleDown: {stabilizationWindowSeconds: 9}}", "keep one"),
        ("type: keda, target: 0", "policy.target"),
        ("type: keda, polling_interval: 0", "policy.polling_interval"),
        ("type: keda, metric: utilization", "policy.metric"),
        ("type: aws-backlog, job_time: 0", "policy.job_time"),
        ("type: sensor, scale_down_threshold: 90", "policy.scale_down_threshold"),
        ("type: command", "policy.command: name the program"),
        ("type: keda, cooldwn: 1", "did you mean `cooldown`"),
    ];
    for (keys, message) in cases {
        let refusal = plan(keys).unwrap_err().to_string();
        assert!(refusal.contains(message), "{refusal}");
    }
}
