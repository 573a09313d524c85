//! The real clock of live processes.

use jiff::Timestamp;

use crate::engine::model::{Span, Speed, Time};

/// Microseconds since the Unix epoch, which every process of a run stamps its events with.
pub fn now() -> Time {
    Time(Timestamp::now().as_microsecond())
}

pub async fn sleep_until(wall: Time) {
    // Timers do not count a suspend, so a long wait looks at the clock again now and then.
    while let left @ 1.. = (wall - now()).0 {
        tokio::time::sleep(Span(left.min(1_000_000)).duration()).await;
    }
}

/// Converts between the real clock and workload time.
#[derive(Clone, Copy, Debug)]
pub struct WorkloadClock {
    pub origin: Time,
    pub speed: Speed,
}

impl WorkloadClock {
    pub fn now(self) -> Time {
        self.workload_time(now())
    }

    pub fn workload_time(self, wall: Time) -> Time {
        Time::ZERO + self.speed.to_workload(wall - self.origin)
    }

    pub fn wall_time(self, workload: Time) -> Time {
        self.origin + self.speed.to_real(workload - Time::ZERO)
    }
}
