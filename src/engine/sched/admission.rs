//! What happens to a trace's jobs before any scheduler sees them.

use crate::engine::model::Span;
use crate::engine::model::event::{Event, EventSink, JobDetail, Submission};
use crate::engine::model::trace::{Trace, TraceJob};

/// Records for how long jobs were held before they arrived. A job that could never run fails when it arrives, with the
/// cause that `misfit` gives, and is taken out of the trace.
pub fn admit(trace: &mut Trace, misfit: impl Fn(&TraceJob) -> Option<String>, sink: &mut dyn EventSink) {
    let Trace { jobs, users, .. } = trace;
    jobs.retain(|job| {
        if job.held() > Span::ZERO {
            sink.record(job.submit, Event::JobHeld { job: job.id, length: job.held() });
        }
        let Some(cause) = misfit(job) else { return true };
        let label = job.extra.as_ref().and_then(|extra| extra.label.clone());
        let submission = Submission {
            width: job.nodes,
            user: job.user.map(|user| users[user as usize].clone()),
            detail: label.is_some().then(|| Box::new(JobDetail { label, ..JobDetail::default() })),
            ..Submission::new(job.id, 1, job.submit, job.walltime)
        };
        sink.record(job.submit, Event::JobsSubmitted(submission));
        sink.record(job.submit, Event::JobFailed { job: job.id, cause });
        false
    });
}
