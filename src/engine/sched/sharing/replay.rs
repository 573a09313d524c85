//! Replays a trace under a scheduler that shares the cluster between users.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::drf::Drf;
use super::guarantees::{self, ClusterState, DEFAULT_PRIORITY, Load, Strategy};
use super::policy::{Decisions, Policy, Request, run};
use super::setup::{Setup, Sharer};
use crate::engine::model::cluster::{Cluster, NO_USER};
use crate::engine::model::event::{Event, EventSink, JobDetail, Submission};
use crate::engine::model::resources::{Resources, Scalar};
use crate::engine::model::trace::{Trace, TraceJob};
use crate::engine::model::{Span, Time};
use crate::engine::sched::ClockOverflow;

impl Policy for (ClusterState, Strategy) {
    fn submit(&mut self, job: usize) {
        self.0.submit(job);
    }

    fn finish(&mut self, _: Time, job: usize) {
        self.0.remove(job);
    }

    fn decide(&mut self, now: Time) -> Decisions {
        let pass = self.0.pass(self.1, now);
        Decisions { evicted: pass.evictions.iter().map(|eviction| eviction.victim).collect(), started: pass.started }
    }
}

/// A job that could never run fails when it is submitted, with the cause.
pub fn replay(sharer: Sharer, trace: &Trace, setup: &Setup, sink: &mut dyn EventSink) -> Result<(), ClockOverflow> {
    let users = Setup::users_of(trace);
    let mut setup = setup.clone();
    let start = trace.jobs.iter().map(|job| job.submit).min().unwrap_or_default();
    if setup.whole_nodes && sharer == Sharer::Guarantees {
        // Without any guarantee, users would be served in order of name.
        let nodes = Scalar::thousandths((i64::from(setup.node_count()) * 1000 / users.len().max(1) as i64).max(1));
        setup.other_users.guarantee = Load { cpu: nodes, memory: nodes };
        sink.record(
            start,
            Event::Notice("without --cluster, each user is guaranteed an equal part of the machine".into()),
        );
    }
    sink.record(
        start,
        Event::ClusterDescribed(Box::new(Cluster { dropped_work: trace.dropped_work, ..setup.describe(&users) })),
    );

    let mut jobs: Vec<&TraceJob> = trace.jobs.iter().collect();
    jobs.sort_by_key(|job| job.id);
    let mut admission =
        Admission { sharer, setup: &setup, users: &users, unstated: setup.smallest_node(), notices: [].into() };
    let mut requests = Vec::with_capacity(jobs.len());
    jobs.retain(|job| match admission.submit(job, job.user.map(|user| &trace.users[user as usize]), sink) {
        Ok(request) => {
            requests.push(request);
            true
        }
        Err(cause) => {
            sink.record(job.submit, Event::JobFailed { job: job.id, cause });
            false
        }
    });
    admission.notices.into_iter().for_each(|notice| sink.record(start, Event::Notice(notice.into())));

    match sharer {
        Sharer::Drf => run(&mut Drf::new(&setup, &users, &requests), &jobs, sink),
        Sharer::Guarantees => {
            let job = |&Request { user, priority, submitted, tasks, ref task }: &Request| guarantees::Job {
                user,
                priority,
                submitted,
                tasks,
                task: Load::of(task),
            };
            let guarantees = users.iter().map(|name| setup.user(name).guarantee);
            let cluster = ClusterState::new(setup.loads(), guarantees, requests.iter().map(job).collect());
            run(&mut (cluster, setup.strategy), &jobs, sink)
        }
    }
}

/// Turns the trace's jobs into requests.
struct Admission<'a> {
    sharer: Sharer,
    setup: &'a Setup,
    users: &'a [&'a str],
    /// What a task takes if neither its job nor the cluster says.
    unstated: Resources,
    notices: BTreeSet<&'static str>,
}

impl Admission<'_> {
    fn submit(&mut self, job: &TraceJob, user: Option<&Arc<str>>, sink: &mut dyn EventSink) -> Result<Request, String> {
        let task = self.task_of(job);
        let scalars = task.iter().filter(|_| !self.setup.whole_nodes).flat_map(Resources::scalars);
        let detail = JobDetail {
            label: job.extra.as_ref().and_then(|extra| extra.label.clone()),
            resources: scalars.map(|(name, amount)| (name.to_owned(), amount.times(job.nodes).value())).collect(),
            ..JobDetail::default()
        };
        let detail = (detail != JobDetail::default()).then(|| Box::new(detail));
        let submission = Submission::new(job.id, 1, job.submit, job.walltime);
        sink.record(
            job.submit,
            Event::JobsSubmitted(Submission { width: job.nodes, user: user.cloned(), detail, ..submission }),
        );
        if job.request > Span::ZERO && job.walltime > job.request {
            self.notices.insert("drf and pools set no time limits, so jobs that outlast their request are not killed");
        }

        let (task, name) = (task?, user.map_or(NO_USER, |name| name));
        let misfit = match self.sharer {
            _ if job.nodes == 0 => Some("it has no tasks".into()),
            _ if task.is_empty() => Some("its tasks ask for no cpu and no memory".into()),
            Sharer::Drf => self.setup.misfit_in_offers(&task, job.nodes, &self.setup.user(name).role(name)),
            Sharer::Guarantees => self.setup.misfit_under_guarantees(Load::of(&task), job.nodes),
        };
        let priority = job.extra.as_ref().and_then(|extra| extra.priority).unwrap_or(DEFAULT_PRIORITY);
        let user = self.users.partition_point(|other| *other < name);
        misfit.map_or(Ok(Request { user, priority, submitted: job.submit, tasks: job.nodes, task }), Err)
    }

    fn task_of(&mut self, job: &TraceJob) -> Result<Resources, String> {
        let defaults = self.setup.task.as_ref();
        let stated = job.extra.as_ref().map(|extra| &extra.resources).filter(|stated| !stated.is_empty());
        let task = match stated {
            Some(stated) => {
                let mut amounts: BTreeMap<&str, Scalar> = defaults.iter().flat_map(|task| task.scalars()).collect();
                for (name, &amount) in stated {
                    amounts.insert(name, Scalar::new(amount).map_err(|cause| format!("its {name} of {cause}"))?);
                }
                Resources::of_scalars(amounts)
            }
            None => defaults.unwrap_or(&self.unstated).clone(),
        };
        let counted = (self.sharer == Sharer::Guarantees).then(|| Load::of(&task).resources());
        let Some(reduced) = counted.filter(|reduced| *reduced != task) else { return Ok(task) };
        // It could never run, whichever resources are counted.
        self.setup.misfit_on_whole_nodes(&task, 1).map_or(Ok(()), Err)?;
        self.notices.insert("pools know only cpu and memory, and ignore the other resources that jobs ask for");
        Ok(reduced)
    }
}
