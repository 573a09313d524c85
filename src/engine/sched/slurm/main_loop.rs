//! Slurm's main loop: starts jobs in order, until each partition has one that must wait.

use super::pass::Pass;

/// A pass that is not `full` stops at `default_queue_depth`.
pub fn run(pass: &mut Pass, is_full: bool) {
    let (model, queue, loops) = (pass.model, pass.queue, &pass.model.config.loops);
    let depth = if is_full { usize::MAX } else { loops.queue_depth.saturating_add(1) };
    // Jobs that are passed over count towards the depths, so they can be left out only where no depth is reached.
    let may_skip = queue.len() <= depth.min(loops.partition_depth);
    let mut usable = pass.machine.up.clone();
    let mut is_closed = vec![false; model.partitions.len()];
    let mut seen = vec![0; model.partitions.len()];
    let (mut walk, mut tried, mut starts) = (queue.walk(pass.priorities), 0, 0);
    while tried < depth
        && starts < loops.most_starts
        && let Some(turn) = walk.next()
    {
        let kind = &model.kinds[turn.kind];
        seen[kind.partition] += 1;
        if seen[kind.partition] > loops.partition_depth {
            walk.skip_kind();
            continue;
        }
        tried += 1;
        if !is_closed[kind.partition] {
            let mut among = kind.need.eligible.clone();
            among.keep(&usable);
            let counters = &pass.machine.counters;
            let is_allowed = counters.allow(&kind.rules, kind.limit);
            let placement = is_allowed.then(|| pass.machine.place(&kind.need, &among)).flatten();
            let is_allowed = is_allowed && counters.allow_nodes(&kind.rules, placement.as_ref());
            if let Some(placement) = placement.filter(|_| is_allowed) {
                pass.place(turn.job, placement);
                starts += 1;
                continue;
            }
            if (is_allowed || loops.stops_at_limits) && pass.may_reserve(&turn) {
                is_closed[kind.partition] = true;
                usable.remove(&model.partitions[kind.partition]);
                let mut waiting = model.partitions.iter().zip(&queue.in_partition).filter(|(_, jobs)| **jobs > 0);
                if !waiting.any(|(nodes, _)| nodes.meets(&usable)) {
                    return;
                }
            }
        }
        if may_skip {
            walk.skip_kind();
        }
    }
}
