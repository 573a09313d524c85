//! Queued jobs, indexed so that the first of at most some width and request is found without reading the rest.

use super::allowance::Allowance;
use super::attempts::Job;
use super::order::Order;
use crate::engine::model::Span;

pub struct Backlog {
    order: Order,
    /// One for each width that is waiting, narrowest first.
    lanes: Vec<Lane>,
    pushes: u64,
}

struct Lane {
    width: u32,
    jobs: Tree,
}

/// A treap: a search tree by rank, kept shallow by being a heap by `lot`.
type Tree = Option<Box<Node>>;

struct Node {
    job: Box<Job>,
    lot: u64,
    /// The shortest request here or below.
    shortest: Span,
    before: Tree,
    after: Tree,
}

impl Backlog {
    pub fn new(order: Order) -> Self {
        Self { order, lanes: Vec::new(), pushes: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    pub fn push(&mut self, job: Box<Job>) {
        let (rank, width) = (self.order.rank(&job), job.width);
        let index = self.lanes.binary_search_by_key(&width, |lane| lane.width).unwrap_or_else(|index| {
            self.lanes.insert(index, Lane { width, jobs: None });
            index
        });
        self.pushes += 1;
        let node = Node { lot: scramble(self.pushes), shortest: job.request, job, before: None, after: None };
        let jobs = &mut self.lanes[index].jobs;
        let (before, after) = split(jobs.take(), &|job| self.order.rank(job) < rank);
        *jobs = join(join(before, Some(Box::new(node))), after);
    }

    /// Removes the first job that may start.
    pub fn take_first(&mut self, allowance: Allowance) -> Option<Box<Job>> {
        let lanes = self.lanes.iter().take_while(|lane| lane.width <= allowance.idle).enumerate();
        let rank_of_first =
            |lane: &Lane| first(&lane.jobs, allowance.longest(lane.width)).map(|job| self.order.rank(job));
        let (_, index) = lanes.filter_map(|(index, lane)| Some((rank_of_first(lane)?, index))).min()?;
        let Lane { width, jobs } = &mut self.lanes[index];
        let job = remove_first(jobs, allowance.longest(*width));
        if jobs.is_none() {
            self.lanes.remove(index);
        }
        job
    }
}

/// Spreads a counter evenly over all values. Only the shape of a tree depends on it.
fn scramble(counter: u64) -> u64 {
    let mixed = counter.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ (mixed >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn holds(tree: &Tree, longest: Span) -> bool {
    tree.as_ref().is_some_and(|node| node.shortest <= longest)
}

impl Node {
    fn refresh(&mut self) {
        let below = self.before.iter().chain(&self.after).map(|node| node.shortest);
        self.shortest = below.fold(self.job.request, Span::min);
    }
}

fn first(tree: &Tree, longest: Span) -> Option<&Job> {
    let mut node = tree.as_ref().filter(|node| node.shortest <= longest)?;
    loop {
        node = match &node.before {
            Some(before) if before.shortest <= longest => before,
            _ if node.job.request <= longest => return Some(&node.job),
            _ => node.after.as_ref()?,
        };
    }
}

fn remove_first(tree: &mut Tree, longest: Span) -> Option<Box<Job>> {
    let node = tree.as_mut()?;
    let job = if holds(&node.before, longest) {
        remove_first(&mut node.before, longest)
    } else if node.job.request > longest {
        remove_first(&mut node.after, longest)
    } else {
        let Node { job, before, after, .. } = *tree.take()?;
        *tree = join(before, after);
        return Some(job);
    };
    node.refresh();
    job
}

fn split(tree: Tree, goes_before: &impl Fn(&Job) -> bool) -> (Tree, Tree) {
    let Some(mut node) = tree else { return (None, None) };
    if goes_before(&node.job) {
        let after;
        (node.after, after) = split(node.after.take(), goes_before);
        node.refresh();
        (Some(node), after)
    } else {
        let before;
        (before, node.before) = split(node.before.take(), goes_before);
        node.refresh();
        (before, Some(node))
    }
}

fn join(before: Tree, after: Tree) -> Tree {
    let mut root = match (before, after) {
        (None, only) | (only, None) => return only,
        (Some(mut root), Some(after)) if root.lot > after.lot => {
            root.after = join(root.after.take(), Some(after));
            root
        }
        (before, Some(mut root)) => {
            root.before = join(before, root.before.take());
            root
        }
    };
    root.refresh();
    Some(root)
}
