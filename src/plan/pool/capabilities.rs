//! What a pool can do, as a value. Code outside a pool goes by this, and not by the pool's type.

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// Whether the workers are the run's: none is older than it, and teardown ends them.
    pub owns_workers: bool,
    /// Whether it knows its workers, and what they print, without their heartbeats. Teardown then counts what is left.
    pub sees_workers: bool,
    /// Whether they follow the plan, and have the names that it gives them.
    pub instructs_workers: bool,
    /// Whether it has a `Launcher`, without which none of our policies can scale it.
    pub launches: bool,
    pub kill: Result<(), Lack>,
    /// Draining, pausing and waking.
    pub signal: Result<(), Lack>,
    /// What pausing takes beyond that.
    pub pause: Result<(), Lack>,
    pub is_on_this_machine: bool,
    /// Whether the workers' machines can be logged in to, to read their clocks and logs.
    pub can_log_in: bool,
    /// Whether a machine may have several workers.
    pub shares_machines: bool,
    /// Whether a machine costs money from its launch until it is released.
    pub rents_machines: bool,
    /// How others get to see the broker's password, if they do.
    pub password_warning: Option<&'static str>,
}

/// Why something cannot be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// The plan could add these commands.
    Commands(&'static str),
    /// It takes a pool, queue or worker like this.
    Setup(&'static str),
}

impl Lack {
    pub const OWNERSHIP: Self = Self::Setup("a pool that epumgmt owns");
}
