//! What a pass asks of the queue.

use crate::engine::model::Span;

/// Which jobs may start: those that fit in the idle nodes, and need only the spare ones or only this much time.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub idle: u32,
    pub spare: u32,
    pub time: Span,
}

impl Allowance {
    pub const ANY_TIME: Span = Span(i64::MAX);

    pub fn any_that_fits(idle: u32) -> Self {
        Self { idle, spare: idle, time: Self::ANY_TIME }
    }

    pub fn longest(self, width: u32) -> Span {
        if width <= self.spare { Self::ANY_TIME } else { self.time }
    }

    /// Has no branches, since those of a pass would mostly be mispredicted.
    pub fn admits(self, width: u32, request: Span) -> bool {
        width <= std::hint::select_unpredictable(request <= self.time, self.idle, self.idle.min(self.spare))
    }
}
