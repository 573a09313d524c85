//! Slurm's backfill loop: books nodes for jobs in order, and starts those that disturb no booking.

use rustc_hash::FxHashMap;

use super::bookings::Bookings;
use super::config::{Backfill, Version};
use super::kind::Kind;
use super::node_set::NodeSet;
use super::pass::Pass;
use crate::engine::model::{Span, Time};

/// What a pass counts jobs by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tally {
    User(usize),
    Partition(usize),
    Association(usize),
    UserInPartition(usize, usize),
    ArrayBookings(u64),
    PartitionBookings(usize),
}

enum Fate {
    Started,
    Booked,
    /// Neither.
    Left,
}

struct Planner<'s, 'p, 'a> {
    pass: &'s mut Pass<'p, 'a>,
    settings: &'a Backfill,
    bookings: Bookings,
    counts: FxHashMap<Tally, usize>,
    tests: usize,
    free: NodeSet,
}

fn round_down(time: Time, step: Span) -> Time {
    Time(time.0 - time.0.rem_euclid(step.0))
}

/// Every pass plans afresh, so bookings matter only to the jobs behind them that could start now. The pass therefore
/// ends once there is none, which spares most of the work and changes no start.
pub fn run(pass: &mut Pass) {
    let (model, queue, now) = (pass.model, pass.queue, pass.now);
    let Some(settings) = &model.config.loops.backfill else { return };
    let window = round_down(now, settings.resolution)..round_down(now + settings.window, settings.resolution);
    let (bookings, mut walk) = (Bookings::new(window, &pass.machine.up), queue.walk(pass.priorities));
    let mut planner =
        Planner { pass, settings, bookings, counts: FxHashMap::default(), tests: 0, free: NodeSet::default() };
    let mut hopeful: Vec<usize> = queue.kinds().collect();
    let (mut is_done, mut starts) = (vec![false; hopeful.len()], 0);
    loop {
        while hopeful.last().is_some_and(|&kind| is_done[hopeful.len() - 1] || !planner.may_start(&model.kinds[kind])) {
            hopeful.pop();
        }
        let is_spent = planner.tests >= settings.most_tests || starts >= settings.most_starts;
        let Some(turn) = walk.next().filter(|_| !hopeful.is_empty() && !is_spent) else { return };
        let kind = &model.kinds[turn.kind];
        is_done[turn.line] = turn.is_last_of_kind;
        if planner.pass.machine.placement(turn.job).is_some() {
            continue;
        }
        if !planner.is_considered(kind) {
            is_done[turn.line] = true;
            walk.skip_kind();
            continue;
        }
        planner.caps(kind).for_each(|(tally, _)| *planner.counts.entry(tally).or_default() += 1);
        let may_book = kind.may_reserve
            && planner.pass.may_reserve(&turn)
            && planner.count(Tally::PartitionBookings(kind.partition)) < settings.bookings_per_partition;
        let array = kind.request.array.map(Tally::ArrayBookings);
        match planner.try_job(turn.job, kind, may_book) {
            Fate::Started => starts += 1,
            Fate::Booked => {
                for tally in array.into_iter().chain([Tally::PartitionBookings(kind.partition)]) {
                    *planner.counts.entry(tally).or_default() += 1;
                }
            }
            // The rest of an array is not tried once a task has found no place.
            Fate::Left => planner.counts.extend(array.map(|array| (array, usize::MAX))),
        }
        if planner.bookings.records > settings.most_slots {
            return;
        }
    }
}

impl Planner<'_, '_, '_> {
    fn count(&self, tally: Tally) -> usize {
        self.counts.get(&tally).copied().unwrap_or(0)
    }

    fn caps(&self, kind: &Kind) -> impl Iterator<Item = (Tally, usize)> + use<> {
        let caps = [
            (Tally::User(kind.user), self.settings.per_user),
            (Tally::Partition(kind.partition), self.settings.per_partition),
            (Tally::Association(kind.association), self.settings.per_association),
            (Tally::UserInPartition(kind.user, kind.partition), self.settings.per_user_and_partition),
        ];
        caps.into_iter().filter(|(_, most)| *most < usize::MAX)
    }

    /// Once false, it stays so for the pass.
    fn is_considered(&self, kind: &Kind) -> bool {
        let array = kind.request.array.map(|id| (Tally::ArrayBookings(id), self.settings.bookings_per_array));
        self.caps(kind).chain(array).all(|(tally, most)| self.count(tally) < most)
            && self.pass.machine.counters.allow(&kind.rules, kind.limit)
    }

    /// Once false, it stays so for the pass.
    fn may_start(&self, kind: &Kind) -> bool {
        let (machine, end) = (&*self.pass.machine, self.pass.now + kind.limit);
        let free =
            kind.need.eligible.and(&machine.open).filter(|&it| self.bookings.first[it] > end && machine.up.has(it));
        kind.need.could_fit(free.map(|node| &machine.rooms[node])) && self.is_considered(kind)
    }

    fn try_job(&mut self, job: usize, kind: &Kind, may_book: bool) -> Fate {
        let (now, need, resolution) = (self.pass.now, &kind.need, self.settings.resolution);
        let (mut next_try, mut is_counted) = (Some(now), false);
        while let Some(from) = next_try.filter(|from| may_book || *from == now) {
            next_try = self.bookings.free_during(&need.eligible, from, from + kind.limit, &mut self.free);
            if self.free.len() < need.nodes {
                continue;
            }
            self.tests += usize::from(!std::mem::replace(&mut is_counted, true));
            let machine = &mut *self.pass.machine;
            let latest = next_try.unwrap_or(now + self.settings.window);
            let at_once = machine.place(need, &self.free).map(|placement| (now, placement));
            let found = at_once.or_else(|| may_book.then(|| machine.place_later(need, &self.free, now, latest))?);
            let Some((start, placement)) = found.map(|(start, placement)| (start.max(from), placement)) else {
                continue;
            };
            if next_try.is_some_and(|later| start > later) {
                continue;
            }
            if start > now + self.settings.window || !machine.counters.allow_nodes(&kind.rules, Some(&placement)) {
                break;
            }
            if start == now {
                self.pass.place(job, placement);
                return Fate::Started;
            }
            let rounds_up = self.pass.model.config.version >= Version(24, 11);
            let end = start + kind.limit + if rounds_up { resolution - Span(1) } else { Span::ZERO };
            let time = round_down(start, resolution)..round_down(end, resolution);
            if self.bookings.overlaps(&time, &placement) {
                // With the nodes that are free from `start`, only the rounding can still overlap.
                next_try = Some(if start > from { start } else { time.start + resolution });
                continue;
            }
            self.bookings.book(time.start..time.end.max(time.start + resolution), &placement);
            return Fate::Booked;
        }
        Fate::Left
    }
}
