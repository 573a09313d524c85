//! The settings that may be behind a failed check, each with a change that would show it.

use serde_yaml::Value;

use super::change::{Change, assignment};
use crate::engine::analysis::History;
use crate::engine::analysis::findings::Cause;
use crate::engine::control::controller::ScaleIn;
use crate::engine::control::kubernetes::autoscaler::Kind;
use crate::engine::control::policy::PolicyPlan;
use crate::engine::model::Span;
use crate::engine::model::delivery::{Ack, Comeback, Delivery, OnJobKill};
use crate::engine::model::scaling::Limit;
use crate::engine::model::wording::duration;
use crate::engine::workload::{Action, Step};
use crate::plan::framework::Framework;
use crate::plan::queue::Shelf;
use crate::plan::settings::Assignment;
use crate::plan::{Plan, PlanFile, manifest};

/// What a timeout or a period is lowered to.
const SHORT: Span = Span::secs(5);
const MANIFEST: &str = "controller.policy.manifest";
/// The keys under a manifest's triggers or metrics that say how much load a pod is to have.
const TARGETS: [&str; 7] =
    ["value", "averageValue", "averageUtilization", "queueLength", "listLength", "pendingEntriesCount", "threshold"];
const UNLIMITED_STEPS: &str =
    "{stabilizationWindowSeconds: 0, selectPolicy: Max, policies: [{type: Pods, value: 1000, periodSeconds: 15}]}";

/// A key of some policies, whether it is a time, what it is multiplied by, and what is wrong if that helps.
type Dial = (&'static str, bool, f64, &'static str);

const TOO_LAX: &str = "The scaler lets too much load build up before it adds workers.";
const TOO_LATE: &str = "The scaler sees the load too late.";
const TOO_TIMID: &str = "The scaler adds too few workers at a time.";
const TOO_HASTY: &str = "The scaler removes workers too soon.";
const QUICKER: [Dial; 15] = [
    ("target", false, 0.5, TOO_LAX),
    ("target", false, 0.1, TOO_LAX),
    ("activation", false, 0.0, TOO_LAX),
    ("high_water", false, 0.2, TOO_LAX),
    ("scale_up_threshold", false, 0.5, TOO_LAX),
    ("acceptable_delay", true, 0.1, TOO_LAX),
    ("polling_interval", true, 0.1, TOO_LATE),
    ("lag", true, 0.0, TOO_LATE),
    ("scale_out_points", false, 0.1, TOO_LATE),
    ("scale_up_by", false, 5.0, TOO_TIMID),
    ("resume_rate", false, 0.0, TOO_TIMID),
    ("cooldown", true, 0.1, "The scaler waits too long between its steps."),
    ("idle_time", true, 6.0, TOO_HASTY),
    ("terminate_after", true, 6.0, TOO_HASTY),
    ("period", true, 0.2, TOO_LATE),
];
const TOO_SLOW: &str = "The scaler keeps idle workers for too long.";
const THRIFTIER: [Dial; 7] = [
    ("target", false, 2.0, "The scaler adds workers for too little load."),
    ("acceptable_delay", true, 2.0, "The scaler adds workers for too little load."),
    ("cooldown", true, 0.1, TOO_SLOW),
    ("stabilization", true, 0.1, TOO_SLOW),
    ("scale_in_points", false, 0.1, TOO_SLOW),
    ("idle_time", true, 0.1, TOO_SLOW),
    ("terminate_after", true, 0.1, TOO_SLOW),
];

#[derive(Clone)]
pub struct Suspect {
    pub cause: Cause,
    /// A sentence that is true if the change helps.
    pub headline: String,
    pub change: Change,
}

fn suspect(cause: Cause, headline: &str, set: Vec<Assignment>) -> Suspect {
    Suspect { cause, headline: headline.to_owned(), change: Change::setting(set) }
}

/// How jobs are handed out, taken back and tried again. A timeout is raised against duplicates, and else lowered.
pub fn delivery(plan: &Plan, steps: &[Step], is_on_duplicates: bool) -> Vec<Suspect> {
    let Delivery { lease, timeout, limit, ack, reserve, comeback, grace, retries, on_job_kill, .. } = plan.delivery();
    let length = |step: &Step| match step.action {
        Action::Submit { sleep, .. } => (sleep, Span::ZERO),
        Action::Fault(fault) => (Span::ZERO, fault.length),
    };
    let (job, fault) =
        steps.iter().map(length).fold(Default::default(), |a: (Span, Span), b| (a.0.max(b.0), a.1.max(b.1)));
    let above = |time: Span| Span::secs(((time.seconds() * 1.1 / 60.0) as i64 + 1) * 60);
    let (outlasting, hidden) = (above(job.times((reserve + 1).into()) + fault), plan.visibility_timeout());
    let briefest =
        if matches!(comeback, Comeback::AfterDeath(_)) { SHORT } else { Span::secs(job.seconds() as i64) + SHORT };
    let grace_key = match plan.controller.policy {
        PolicyPlan::Kubernetes(_) if plan.controller.policy.model().map(|model| model.grace) == grace => {
            let spec = if plan.has_single_use_workers() { "spec.jobTargetRef" } else { "Deployment.spec" };
            format!("{MANIFEST}.{spec}.template.spec.terminationGracePeriodSeconds")
        }
        _ => "worker.grace".to_owned(),
    };
    let time = |key: &str, time: Span| assignment(key, time.to_string());
    let lease_of = |lease: Span| match plan.queue.capabilities().shelf {
        Shelf::Embedded => time("queue.lease", lease),
        // A broker waits for two.
        Shelf::Amqp => time("queue.heartbeat", lease.times(0.5)),
        _ => time("queue.visibility_timeout", lease),
    };
    let kills_jobs = steps.iter().filter_map(|step| step.action.fault()).any(|fault| fault.definition().needs_a_job());
    let (hides, is_killing) = (comeback != Comeback::AtDeath, plan.controller.scale_in == Some(ScaleIn::Kill));
    // To Celery, 0 means no limit.
    let least_prefetch = u32::from(ack == Ack::Late || plan.framework() == Some(Framework::Celery));
    let of_delivery = [
        (
            ack == Ack::Early,
            "Jobs are acknowledged as they start, and so die with their worker.",
            assignment("worker.ack", "late"),
        ),
        (
            grace.is_some_and(|grace| grace < job),
            "Workers that are told to leave are killed before their jobs end.",
            time(&grace_key, above(job)),
        ),
        (
            reserve > least_prefetch - u32::from(ack == Ack::Late),
            "Workers hold jobs that they cannot start yet.",
            assignment("worker.prefetch", least_prefetch),
        ),
        (
            hides && is_on_duplicates && hidden < outlasting,
            "The queue hands a job out again while its worker still has it.",
            time("queue.visibility_timeout", outlasting),
        ),
        (
            hides && !is_on_duplicates && hidden > briefest,
            "A dead worker's jobs stay hidden for too long.",
            time("queue.visibility_timeout", briefest),
        ),
        (
            is_on_duplicates && lease.is_some_and(|lease| lease < fault),
            "The queue takes a job from a silent worker that then completes it.",
            lease_of(above(fault)),
        ),
        (
            !is_on_duplicates && fault > SHORT && lease.is_some_and(|lease| lease > SHORT + SHORT),
            "A silent worker keeps its jobs for too long.",
            lease_of(SHORT + Span::secs(1)),
        ),
        (
            timeout.is_some_and(|timeout| timeout < outlasting),
            "The broker takes jobs back before they can end.",
            time("queue.consumer_timeout", outlasting),
        ),
        (
            kills_jobs && ack == Ack::Late && on_job_kill != OnJobKill::Requeue && plan.framework().is_some(),
            "A job whose process is killed does not go back to the queue.",
            assignment("worker.on_job_kill", "requeue"),
        ),
        (limit.is_some(), "The queue drops a job that comes back too often.", assignment("queue.delivery_limit", 1000)),
        (
            retries.count > 0 && retries.delay > SHORT,
            "A job waits too long for its retry.",
            time("job.retry_delay", SHORT),
        ),
        (
            plan.simulation.redelivery.mean() > SHORT,
            "A dead worker's jobs take too long to come back.",
            assignment("simulation.redelivery", 0),
        ),
    ];
    let of_jobs = (
        retries.failure_rate > 0.0 || kills_jobs,
        "Jobs fail, and run out of retries.",
        assignment("job.retries", retries.count + 5),
    );
    let of_scaler =
        (is_killing, "The scaler kills workers that have jobs.", assignment("controller.scale_in", "drain"));
    let all = of_delivery
        .into_iter()
        .map(|it| (Cause::Delivery, it))
        .chain([(Cause::Job, of_jobs), (Cause::Scaler, of_scaler)]);
    all.filter(|(_, it)| it.0).map(|(cause, (_, headline, set))| suspect(cause, headline, vec![set])).collect()
}

pub fn boot(plan: &Plan) -> Option<Suspect> {
    let delays = [("pool.boot", plan.pool.shared().boot.mean()), ("simulation.launch", plan.simulation.launch.mean())];
    let total: Span = delays.iter().map(|delay| delay.1).sum();
    let set = delays.iter().filter(|delay| delay.1 > total.times(0.05)).map(|delay| assignment(delay.0, 0));
    let headline = format!("New workers come too late, as each needs about {} to start.", duration(total.seconds()));
    let change = Change::called("workers that start at once", set.collect());
    (total > Span::ZERO).then_some(Suspect { cause: Cause::Boot, headline, change })
}

fn turn(file: &PlanFile, dials: &[Dial]) -> Vec<Suspect> {
    let keys = file.plan.controller.policy.keys();
    let turned = |&(key, is_time, factor, headline): &Dial| {
        let path = format!("controller.policy.{key}");
        let old = keys.get(key)?.as_f64().or_else(|| file.default_of(&path)?.as_f64())?;
        let new = (old * factor * 1e3).round() / 1e3;
        let (new, value): (f64, Value) = match () {
            () if is_time => (new, Span::from_seconds(new).to_string().into()),
            () if keys[key].is_u64() || new.fract() == 0.0 => (new.ceil(), (new.ceil() as u64).into()),
            () => (new, new.into()),
        };
        (new != old).then(|| suspect(Cause::Scaler, headline, vec![assignment(&path, value)]))
    };
    dials.iter().filter_map(turned).collect()
}

/// What would make the pool cost less.
pub fn thriftier_scaling(file: &PlanFile) -> Vec<Suspect> {
    turn(file, &THRIFTIER)
}

/// What would make it grow sooner.
pub fn quicker_scaling(file: &PlanFile, history: &History) -> Vec<Suspect> {
    // What the controller's record points to comes first, as the first that passes is reported.
    [beyond_dials(file, history), turn(file, &QUICKER)].concat()
}

fn beyond_dials(file: &PlanFile, history: &History) -> Vec<Suspect> {
    let (controller, mut suspects) = (&file.plan.controller, Vec::new());
    let mut add = |applies: bool, headline: &str, set: Vec<Assignment>| {
        suspects.extend((applies && !set.is_empty()).then(|| suspect(Cause::Scaler, headline, set)));
    };
    let (keys, short) = (controller.policy.keys(), || SHORT.to_string());
    add(controller.interval > SHORT, TOO_LATE, vec![assignment("controller.interval", "1s")]);
    add(
        history.decisions.iter().any(|(_, decided)| decided.given_up > 0) && controller.missing_after > SHORT,
        "The controller waits too long before it replaces a silent worker.",
        vec![assignment("controller.missing_after", short())],
    );
    add(
        keys["min"] == 0 && keys.get("wake").is_some_and(|wake| wake.is_null()),
        "Nothing lifts the group from zero.",
        vec![assignment("controller.policy.wake", serde_yaml::Mapping::new())],
    );
    let Some(model) = controller.policy.model() else { return suspects };
    let manifest = manifest::of_policy(&file.document);
    let behavior = match (&manifest, &model.autoscaler.kind) {
        (None, _) => "controller.policy".to_owned(),
        (Some(_), Kind::Hpa) => format!("{MANIFEST}.spec"),
        (Some(_), _) => format!("{MANIFEST}.spec.advanced.horizontalPodAutoscalerConfig"),
    };
    let shorthands = ["scale_up_workers", "scale_up_percent"].into_iter().filter(|&key| !keys[key].is_null());
    let unlimited = assignment(
        &format!("{behavior}.behavior.scaleUp"),
        serde_yaml::from_str::<Value>(UNLIMITED_STEPS).unwrap_or_default(),
    );
    add(
        history.held_back().any(|(_, limit, _)| matches!(limit, Limit::Rate | Limit::Stabilization)),
        TOO_TIMID,
        shorthands.map(|key| assignment(&format!("controller.policy.{key}"), Value::Null)).chain([unlimited]).collect(),
    );
    let Some(scaler) = manifest.as_ref().and_then(|manifest| manifest.scaler()) else { return suspects };
    let polls_seldom = model.autoscaler.polling_interval().is_some_and(|every| every > SHORT);
    add(polls_seldom, TOO_LATE, vec![assignment(&format!("{MANIFEST}.spec.pollingInterval"), short())]);
    for factor in [0.5, 0.1] {
        let mut lowered = Vec::new();
        ["spec.triggers", "spec.metrics"]
            .into_iter()
            .for_each(|path| lower_targets(path, scaler.at(path), factor, &mut lowered));
        add(true, TOO_LAX, lowered);
    }
    suspects
}

fn lower_targets(path: &str, value: &Value, factor: f64, lowered: &mut Vec<Assignment>) {
    let mut descend = |key: &str, inner: &Value| lower_targets(&format!("{path}.{key}"), inner, factor, lowered);
    match value {
        Value::Sequence(items) => items.iter().zip(0..).for_each(|(item, place)| descend(&format!("{place}"), item)),
        Value::Mapping(keys) => keys.iter().for_each(|(key, inner)| descend(key.as_str().unwrap_or_default(), inner)),
        _ if TARGETS.contains(&path.rsplit('.').next().unwrap_or_default()) => {
            let old = value.as_f64().or_else(|| value.as_str()?.parse().ok());
            // Several of these keys take only whole numbers.
            let new = old.map(|old| (old * factor).ceil()).filter(|&new| Some(new) < old);
            lowered.extend(new.map(|new| assignment(&format!("{MANIFEST}.{path}"), new as u64)));
        }
        _ => {}
    }
}
