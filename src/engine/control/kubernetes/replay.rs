//! What an autoscaler would have done on recorded metrics.

use std::ops::Range;

use super::autoscaler::{Autoscaler, Cluster};
use super::reason::{Change, Reason};
use super::scaler::{Pods, Scaler, Stored};
use crate::engine::model::trace::curve::Sample;
use crate::engine::model::{Span, Time};

/// Second 0 is the first sync, at which all pods are ready.
pub struct Replay<'a> {
    pub autoscaler: &'a Autoscaler,
    pub cluster: Cluster,
    /// For each of its metrics. One fails before its first sample.
    pub curves: &'a [Vec<Sample>],
    pub replicas: u32,
    pub end: Time,
    /// For how long a new pod is not ready.
    pub ready_after: Span,
    /// When someone else set the size, in order.
    pub by_hand: &'a [(Time, u32)],
    /// When the controllers were down, in order and apart.
    pub outages: &'a [Range<Time>],
}

/// A Deployment's pods, oldest first: when each batch becomes ready, and its size.
struct Batches(Vec<(Time, u32)>);

impl Batches {
    fn at(&mut self, now: Time) -> Pods {
        let (ready, unready) = self.0.split_at(self.0.partition_point(|&(ready_at, _)| ready_at <= now));
        let [count, unready_count] = [ready, unready].map(|batches| batches.iter().map(|&(_, size)| size).sum());
        self.0.splice(..ready.len(), [(Time::ZERO, count)]);
        Pods { ready: count, unready: unready_count, terminating: 0 }
    }

    fn follow(&mut self, Change { from, to, .. }: Change, ready_at: Time) {
        let mut surplus = from.saturating_sub(to);
        for (_, size) in self.0.iter_mut().rev() {
            let removed = surplus.min(*size);
            (*size, surplus) = (*size - removed, surplus - removed);
        }
        self.0.push((ready_at, to.saturating_sub(from)));
        self.0.retain(|&(_, size)| size > 0);
    }
}

impl Replay<'_> {
    pub fn run(&self) -> Vec<(Time, Change)> {
        let start = |stored| Scaler::new(self.autoscaler.clone(), self.cluster, stored);
        let mut scaler = start(Stored { replicas: self.replicas, created: Time::ZERO, last_active: None });
        let (mut pods, mut changes) = (Batches(vec![(Time::ZERO, self.replicas)]), Vec::new());
        let (mut by_hand, mut outages) = (self.by_hand.iter().peekable(), self.outages.iter().peekable());
        let (mut poll, mut last_poll, mut sync) = (Time::ZERO, Time::ZERO, Time::ZERO);
        let mut readings = vec![None; self.curves.len()];
        loop {
            let now = poll.min(sync).min(by_hand.peek().map_or(Time::NEVER, |&&(at, _)| at));
            if now > self.end {
                return changes;
            }
            if let Some(outage) = outages.next_if(|outage| outage.start <= now) {
                scaler = start(scaler.stored(last_poll));
                (poll, sync) = (outage.end, outage.end + self.cluster.period);
                continue;
            }
            readings.iter_mut().zip(self.curves).for_each(|(reading, curve)| *reading = self.read(curve, now));
            let change = if let Some(&(_, size)) = by_hand.next_if(|&&(at, _)| at == now) {
                scaler.resize((size, Reason::ByHand))
            } else if now == poll {
                (last_poll, poll) = (now, self.autoscaler.polling_interval().map_or(Time::NEVER, |every| now + every));
                scaler.poll(now, pods.at(now), &readings)
            } else {
                sync = now + self.cluster.period;
                scaler.sync(now, pods.at(now), &readings)
            };
            if let Some(change) = change {
                // No pod is ready in the instant in which it is made, and a sync looks an instant after a poll.
                pods.follow(change, now + self.ready_after.max(Span(1)));
                changes.push((now, change));
            }
        }
    }

    fn read(&self, curve: &[Sample], now: Time) -> Option<f64> {
        let measured = (now - self.cluster.lag).max(Time::ZERO);
        curve[..curve.partition_point(|sample| sample.at <= measured)].last()?.value
    }
}
