//! The Horizontal Pod Autoscaler's controller, and what it remembers from one sync to the next.

use std::collections::VecDeque;

use super::autoscaler::{Autoscaler, Cluster};
use super::behavior::{Behavior, Direction};
use super::demand::{self, Pods};
use super::quantity::Quantity;
use super::reason::{Limit, Reason};
use crate::engine::model::{Span, Time};

#[derive(Default)]
pub struct Hpa {
    /// Each ends with the latest demand. Before it stand the earlier ones that are higher, or lower, than all since.
    highs: VecDeque<(u32, Time)>,
    lows: VecDeque<(u32, Time)>,
    /// Whether the last sync got as far as a demand.
    has_demanded: bool,
    steps_up: Vec<(u32, Time)>,
    steps_down: Vec<(u32, Time)>,
}

impl Hpa {
    /// `read` gives a metric by its index, unless it fails. The size is absent if the sync got to none.
    pub fn sync(
        &mut self,
        (autoscaler, cluster): (&Autoscaler, &Cluster),
        now: Time,
        (current, pods): (u32, Pods),
        read: impl FnMut(usize) -> Option<f64>,
    ) -> Option<(u32, Reason)> {
        if self.highs.is_empty() {
            self.remember(current, now);
        }
        self.has_demanded = false;
        let (min, max, behavior) = (autoscaler.min.max(1), autoscaler.max, autoscaler.behavior.as_ref());
        let (size, reason) = if current == 0 {
            return None;
        } else if !(min..=max).contains(&current) {
            (current.clamp(min, max), Reason::OutOfBounds)
        } else {
            let (index, value, demand) = highest_demand(autoscaler, cluster, current, pods, read)?;
            let goal = self.stabilize(behavior, cluster, now, current, demand);
            let (reach, limit) = self.reach(behavior, now, current, goal);
            let (size, limit) = match reach {
                _ if goal < min && reach <= min => (min, Some(Limit::Minimum)),
                _ if goal > max && reach >= max => (max, Some(Limit::Maximum)),
                _ => (reach, (reach != goal).then_some(limit)),
            };
            (size, Reason::Metric { index, value, demand, goal, limit })
        };
        if let Some(behavior) = behavior.filter(|_| size != current) {
            self.note_step(behavior, now, current, size);
        }
        Some((size, reason))
    }

    /// For a sync at `at` that was left out, as it would have gone like the one before.
    pub fn repeat(&mut self, at: Time) {
        if self.has_demanded {
            self.highs.back_mut().into_iter().chain(self.lows.back_mut()).for_each(|latest| latest.1 = at);
        }
    }

    /// After a sync that changed nothing: whether no window or period that runs out could make a later one differ.
    pub fn is_at_rest(&self, behavior: Option<&Behavior>, now: Time) -> bool {
        let longest =
            |behavior: &Behavior| behavior.longest_period(Direction::Up).max(behavior.longest_period(Direction::Down));
        let is_spent = |&(_, at): &(u32, Time)| behavior.is_none_or(|behavior| now - at >= longest(behavior));
        let has_one_demand = self.highs.len() == 1 && self.lows.len() == 1;
        !self.has_demanded || (has_one_demand && self.steps_up.iter().chain(&self.steps_down).all(is_spent))
    }

    fn remember(&mut self, demand: u32, now: Time) {
        while self.highs.pop_back_if(|&mut (size, _)| size <= demand).is_some() {}
        while self.lows.pop_back_if(|&mut (size, _)| size >= demand).is_some() {}
        self.highs.push_back((demand, now));
        self.lows.push_back((demand, now));
    }

    fn stabilize(
        &mut self,
        behavior: Option<&Behavior>,
        cluster: &Cluster,
        now: Time,
        current: u32,
        demand: u32,
    ) -> u32 {
        self.remember(demand, now);
        self.has_demanded = true;
        let extreme = |demands: &mut VecDeque<(u32, Time)>, window: Span| {
            while demands.len() > 1 && demands.pop_front_if(|&mut (_, at)| now - at >= window).is_some() {}
            demands[0].0
        };
        let (up, down) = behavior.map_or((None, None), |rules| (rules.scale_up.window, rules.scale_down.window));
        let lowest = extreme(&mut self.lows, up.unwrap_or_default());
        let highest = extreme(&mut self.highs, down.unwrap_or(cluster.stabilization));
        // Without `behavior`, the highest demand is the goal on the way up too.
        if behavior.is_some() { current.clamp(lowest, highest) } else { highest }
    }

    /// How near to `goal` one step gets, and what would stop it short.
    fn reach(&self, behavior: Option<&Behavior>, now: Time, current: u32, goal: u32) -> (u32, Limit) {
        let Some(behavior) = behavior else { return (goal.min(current.saturating_mul(2).max(4)), Limit::Doubling) };
        let moved = |steps: &[(u32, Time)], period: Span| -> i64 {
            steps.iter().filter(|&&(_, at)| now - at < period).map(|&(pods, _)| i64::from(pods)).sum()
        };
        let size_before = |period| i64::from(current) - moved(&self.steps_up, period) + moved(&self.steps_down, period);
        if goal > current {
            (goal.min(behavior.limit(Direction::Up, current, size_before)), Limit::ScaleUpPolicy)
        } else {
            (goal.max(behavior.limit(Direction::Down, current, size_before)), Limit::ScaleDownPolicy)
        }
    }

    /// A step takes the place of one that its own direction no longer needs, even if the other direction would.
    fn note_step(&mut self, behavior: &Behavior, now: Time, from: u32, to: u32) {
        let (steps, direction) =
            if to > from { (&mut self.steps_up, Direction::Up) } else { (&mut self.steps_down, Direction::Down) };
        let (step, needed_for) = ((to.abs_diff(from), now), behavior.longest_period(direction));
        match steps.iter_mut().rfind(|(_, at)| now - *at >= needed_for) {
            Some(outdated) => *outdated = step,
            None => steps.push(step),
        }
    }
}

/// The metric that asks for most, its value, and that size. While any fails, the pool may grow but not shrink.
fn highest_demand(
    autoscaler: &Autoscaler,
    cluster: &Cluster,
    current: u32,
    pods: Pods,
    mut read: impl FnMut(usize) -> Option<f64>,
) -> Option<(usize, f64, u32)> {
    let own =
        autoscaler.behavior.as_ref().map_or([None; 2], |rules| [rules.scale_down.tolerance, rules.scale_up.tolerance]);
    let [down, up] = own.map(|own| own.map_or(cluster.tolerance, |own| own.0));
    let (mut highest, mut has_failed) = (None::<(usize, f64, u32)>, false);
    for (index, metric) in autoscaler.metrics.iter().enumerate() {
        let ask = |value| {
            Some((value, demand::of(metric.target, Quantity(value).milli(), current, pods, &(1.0 - down..=1.0 + up))?))
        };
        match read(index).and_then(ask) {
            Some((value, demand)) if highest.is_none_or(|(.., most)| demand > most) => {
                highest = Some((index, value, demand))
            }
            Some(_) => {}
            None => has_failed = true,
        }
    }
    highest.filter(|&(.., demand)| !has_failed || demand >= current)
}
