//! What a job needs of nodes, and what a node has room for.

use super::node_set::NodeSet;

/// How many generic resources, such as `gpu`, are counted.
pub const MOST_GRES: usize = 4;

/// Signed, since a replay of the real past may put more on a node than the configuration says it has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Room {
    pub cpus: i32,
    /// How many jobs are on the node.
    pub jobs: i32,
    pub memory: i64,
    pub gres: [i32; MOST_GRES],
}

/// Each node, with the CPUs that a job has on it.
pub type Placement = Vec<(usize, i32)>;

#[derive(Clone, Debug)]
pub struct Need {
    /// The nodes of its partition that have its features.
    pub eligible: NodeSet,
    pub nodes: usize,
    pub most_nodes: usize,
    pub cpus: i32,
    /// The CPUs on each node: exactly if `is_even`, and otherwise at least.
    pub each: i32,
    /// What an uneven job's CPUs on a node are a multiple of.
    pub task: i32,
    pub is_even: bool,
    pub is_whole: bool,
    pub picks_least_loaded: bool,
    pub memory_per_node: i64,
    pub memory_per_cpu: i64,
    pub gres: [i32; MOST_GRES],
}

impl Room {
    /// `sign` is 1 to give `held` back, and -1 to take it.
    pub fn change(&mut self, held: &Self, sign: i32) {
        self.cpus += sign * held.cpus;
        self.jobs -= sign;
        self.memory += i64::from(sign) * held.memory;
        self.gres.iter_mut().zip(held.gres).for_each(|(free, held)| *free += sign * held);
    }
}

impl Need {
    /// How many CPUs the job could use on a node with this room; zero if it cannot run there.
    #[inline]
    pub fn offer(&self, room: &Room) -> i32 {
        let memory = room.memory - self.memory_per_node;
        if room.cpus < self.each
            || memory < self.memory_per_cpu * i64::from(self.each)
            || (self.is_whole && room.jobs > 0)
            || self.gres.iter().zip(room.gres).any(|(needed, free)| *needed > free.max(0))
        {
            return 0;
        }
        let has_memory_for_all = memory >= self.memory_per_cpu * i64::from(room.cpus);
        let cpus = if has_memory_for_all { room.cpus } else { (memory / self.memory_per_cpu) as i32 };
        if self.task > 1 { cpus - cpus % self.task } else { cpus }
    }

    /// What it takes, though not all that it takes, for a job to fit on nodes that offer this much.
    pub fn could_do_with(&self, nodes: usize, cpus: i64) -> bool {
        nodes >= self.nodes && cpus >= self.cpus.into()
    }

    /// The same, of these rooms.
    pub fn could_fit<'a>(&self, rooms: impl Iterator<Item = &'a Room>) -> bool {
        let (mut nodes, mut cpus) = (0, 0);
        rooms.map(|room| self.offer(room)).filter(|offer| *offer > 0).any(|offer| {
            (nodes, cpus) = (nodes + 1, cpus + i64::from(offer));
            self.could_do_with(nodes, cpus)
        })
    }
}
