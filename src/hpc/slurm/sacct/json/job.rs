//! One job of `sacct --json`. Up to 22.05 a number is plain and a state is a string; later releases wrap many numbers
//! in objects, and make lists of states.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::engine::model::{Span, Time};
use crate::hpc::slurm::sacct::attempt::{Asked, Attempt, Names, Steps};
use crate::hpc::slurm::values::MIB;
use crate::hpc::slurm::{JobRef, State, values};

/// Slurm's marks for "no value" and "unlimited" in 32 bits.
const UNSET: [u64; 2] = [0xffff_fffe, 0xffff_ffff];
/// Set in a memory request of the old layout that is for each CPU.
const PER_CPU: u64 = 1 << 63;

/// `7`, `"7"` or `{"set": true, "infinite": false, "number": 7}`.
#[derive(Clone, Copy, Default)]
struct Number(Option<u64>);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let is_absent = value["set"] == false || value["infinite"] == true;
        let number = value.get("number").unwrap_or(&value);
        let whole = || number.as_f64().filter(|number| *number >= 0.0).map(|number| number as u64);
        let number = number.as_u64().or_else(whole).or_else(|| number.as_str()?.parse().ok());
        Ok(Self(number.filter(|number| !is_absent && !UNSET.contains(number) && *number < u64::MAX - 1)))
    }
}

impl Number {
    fn count(self) -> Option<u32> {
        u32::try_from(self.0?).ok()
    }

    fn positive(self) -> Option<u32> {
        self.count().filter(|count| *count > 0)
    }

    fn seconds(self) -> Option<Span> {
        Some(Span::secs(self.count()?.into()))
    }

    fn instant(self) -> Option<Time> {
        Some(Time::ZERO + Span::secs(self.positive()?.into()))
    }
}

/// Defines a part in which any field may be missing or `null`.
macro_rules! parts {
    ($($name:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty),* $(,)? })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct $name {
            $($(#[$attribute])* #[serde(deserialize_with = "or_default")] $field: $kind),*
        }
    )*};
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

parts! {
    Job {
        job_id: Number, name: String, cluster: String, user: String, account: String, partition: String,
        association: Association, array: Array, het: Het, state: Value, kill_request_user: Value, exit_code: ExitCode,
        time: Option<Times>, allocation_nodes: Number, nodes: String, required: Required, tres: Resources,
        submit_line: String, steps: Vec<Step>, qos: Value, constraints: Value, reservation: Value,
    }
    Association { user: String }
    Array { job_id: Number, task_id: Number, task: String }
    Het { job_id: Number, job_offset: Number }
    ExitCode { return_code: Number, signal: Signal }
    Signal { #[serde(alias = "signal_id")] id: Number }
    Times {
        submission: Number, eligible: Number, start: Number, end: Number, elapsed: Number, suspended: Number,
        limit: Number, total: CpuTime, user: CpuTime, system: CpuTime,
    }
    CpuTime { seconds: Number, microseconds: Number }
    Required { #[serde(rename = "CPUs")] cpus: Number, memory: Value, memory_per_cpu: Number, memory_per_node: Number }
    Resources { allocated: Vec<Resource>, requested: Vec<Resource> }
    Resource { #[serde(rename = "type")] kind: String, name: String, count: Number }
    Step { step: StepName, tasks: Tasks, time: Times, tres: StepResources }
    StepName { id: Value }
    Tasks { count: Number }
    StepResources {
        /// Despite its name, this is what the table calls TRESUsageIn.
        requested: Usage,
    }
    Usage { max: Vec<Resource>, total: Vec<Resource> }
}

fn amount(list: &[Resource], kind: &str, name: &str) -> Option<u64> {
    list.iter().find(|it| it.kind == kind && it.name == name)?.count.0
}

/// As a table has it: `cpu=2,mem=4096,gres/gpu=1`.
fn as_text(list: &[Resource]) -> String {
    let item = |Resource { kind, name, count }: &Resource| {
        Some(format!("{kind}{}{name}={}", if name.is_empty() { "" } else { "/" }, count.0?))
    };
    list.iter().filter_map(item).collect::<Vec<_>>().join(",")
}

fn gpus(list: &[Resource]) -> Option<u64> {
    let typed = list.iter().filter(|it| it.kind == "gres" && it.name.starts_with("gpu:"));
    amount(list, "gres", "gpu").or_else(|| typed.filter_map(|it| it.count.0).reduce(u64::saturating_add))
}

impl CpuTime {
    fn span(&self) -> Option<Span> {
        let whole = Span::secs(self.seconds.0?.try_into().ok()?);
        Some(whole + Span(self.microseconds.0.unwrap_or(0).try_into().ok()?))
    }
}

impl Times {
    fn cpu_used(&self) -> Option<Span> {
        self.total.span().max(self.user.span().zip(self.system.span()).map(|(user, system)| user + system))
    }
}

impl Step {
    fn figures(&self) -> Steps {
        let Usage { max, total } = &self.tres.requested;
        let tasks = self.tasks.count.count();
        let estimate = || Some(amount(max, "mem", "")?.saturating_mul(tasks.unwrap_or(1).max(1).into()));
        let peak_memory = amount(total, "mem", "").filter(|bytes| *bytes > 0).or_else(estimate);
        let cpu_time = amount(total, "cpu", "").and_then(|millis| Some(Span::millis(millis.try_into().ok()?)));
        // `"7.0"`, `0`, or `{"job_id": 7, "step_id": "0"}`.
        let id = self.step.id.get("step_id").unwrap_or(&self.step.id);
        let is_of_srun = id.as_str().and_then(|id| id.rsplit('.').next()).map_or(id.is_number(), Steps::is_of_srun);
        Steps {
            peak_memory,
            most_tasks: tasks.filter(|_| is_of_srun),
            gpu_percent: amount(total, "gres", "gpuutil").and_then(|percent| percent.try_into().ok()),
            cpu_time,
            measured: Some(peak_memory.is_some() || cpu_time.is_some()),
            ..Steps::default()
        }
    }
}

impl Job {
    /// As the table's JobID has it.
    fn id(&self) -> Option<JobRef> {
        let Self { array, het, .. } = self;
        let text = match (array.job_id.positive(), array.task_id.count(), het.job_id.positive().zip(het.job_offset.0)) {
            (Some(job), None | Some(0), _) if !array.task.is_empty() => format!("{job}_[{}]", task_list(&array.task)?),
            (Some(job), Some(task), _) => format!("{job}_{task}"),
            (_, _, Some((job, offset))) => format!("{job}+{offset}"),
            _ => self.job_id.0?.to_string(),
        };
        JobRef::parse(&text)
    }

    /// A list holds the base state and then its flags, of which these few are the state that the table shows.
    fn state(&self) -> Option<State> {
        let current = self.state.get("current").unwrap_or(&self.state);
        let words = current.as_array().map_or(std::slice::from_ref(current), Vec::as_slice);
        let states: Vec<State> = words.iter().filter_map(Value::as_str).map(State::parse).collect();
        let is_telling = |state: &&State| matches!(state, State::Requeued | State::Resizing | State::Completing);
        states.iter().find(is_telling).or(states.first()).cloned()
    }

    fn memory(&self, nodes: Option<u32>, cpus: Option<u32>) -> Option<u64> {
        let Required { memory, memory_per_cpu, memory_per_node, .. } = &self.required;
        let old = memory.as_u64().or_else(|| Some(memory.as_i64()?.cast_unsigned())).filter(|mib| *mib < u64::MAX - 1);
        let per_cpu = memory_per_cpu.0.filter(|mib| *mib > 0).or(old.and_then(|mib| mib.checked_sub(PER_CPU)));
        let times = |mib: Option<u64>, count: Option<u32>| mib?.checked_mul(count?.into());
        let mib = [&self.tres.requested, &self.tres.allocated].into_iter().find_map(|list| amount(list, "mem", ""));
        let mib = mib.or_else(|| times(per_cpu, cpus)).or_else(|| times(memory_per_node.0.or(old), nodes))?;
        mib.checked_mul(MIB).filter(|bytes| *bytes > 0)
    }
}

/// The database keeps an array's waiting tasks as a mask in hexadecimal, and some releases print that.
fn task_list(text: &str) -> Option<String> {
    let Some(mask) = text.strip_prefix("0x") else { return Some(text.to_owned()) };
    let mut runs: Vec<(usize, usize)> = Vec::new();
    for (place, digit) in mask.chars().rev().enumerate() {
        let bits = digit.to_digit(16)?;
        for index in (0..4).filter(|bit| bits >> bit & 1 == 1).map(|bit| place * 4 + bit) {
            match runs.last_mut() {
                Some((_, last)) if *last + 1 == index => *last = index,
                _ => runs.push((index, index)),
            }
        }
    }
    Some(runs.iter().map(|(first, last)| format!("{first}-{last}")).collect::<Vec<_>>().join(","))
}

pub fn read(text: &[u8], names: &mut Names) -> Result<Attempt, String> {
    let job: Job = serde_json::from_slice(text).map_err(|cause| format!("{cause} of the job"))?;
    let id = job.id().ok_or("it has no `job_id`")?;
    let time = job.time.as_ref().ok_or("it has no `time`, so it is not from sacct")?;
    let (elapsed, suspended, end) = (time.elapsed.seconds(), time.suspended.seconds(), time.end.instant());
    let (eligible, mut start) = (time.eligible.instant(), time.start.instant());
    // The layout of 21.08 gives the eligible time as the start.
    if start == eligible
        && let (Some(shown), Some(end), Some(elapsed)) = (start, end, elapsed)
    {
        start = Some(shown.max(end - elapsed - suspended.unwrap_or_default()));
    }
    let lists = [&job.tres.allocated, &job.tres.requested];
    let count = |find: &dyn Fn(&[Resource]) -> Option<u64>| lists.into_iter().find_map(|it| find(it)?.try_into().ok());
    let nodes = job.allocation_nodes.positive().or_else(|| count(&|list| amount(list, "node", "")));
    let cpus = count(&|list| amount(list, "cpu", "")).or(job.required.cpus.count());
    let mut steps = Steps::default();
    job.steps.iter().for_each(|step| steps.add(step.figures()));
    // Some releases sum the steps' CPU times only for the table.
    let of_steps = job.steps.iter().filter_map(|step| step.time.cpu_used()).reduce(|sum, more| sum + more);
    let small = |number: Number| u8::try_from(number.0?).ok();
    let (code, signal) = (small(job.exit_code.return_code), small(job.exit_code.signal.id));
    let state = job.state();
    // Up to 23.02, the return code is 0 whatever the job exited with.
    let code = code.filter(|code| *code > 0 || state != Some(State::Failed));
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let asked = Asked {
        qos: text(&job.qos),
        constraints: text(&job.constraints),
        reservation: text(&job.reservation["name"]),
        cpus: job.required.cpus.positive(),
        tres: as_text(&job.tres.requested),
        allocated_tres: as_text(&job.tres.allocated),
        ..Asked::default()
    };
    Ok(Attempt {
        asked: Some(Box::new(asked)),
        id,
        cluster: names.share(&job.cluster),
        user: names.share(if job.user.is_empty() { &job.association.user } else { &job.user }),
        account: names.share(&job.account),
        partition: names.share(&job.partition),
        state,
        cancelled_by_root: job.kill_request_user == "root",
        exit: code.or(signal).map(|_| (code.unwrap_or(0), signal.unwrap_or(0))),
        submit: time.submission.instant(),
        eligible,
        start,
        end,
        elapsed,
        suspended,
        time_limit: time.limit.positive().map(|minutes| Span::secs(i64::from(minutes) * 60)),
        nodes,
        cpus,
        gpus: count(&gpus).or(Some(0)),
        memory: job.memory(nodes, cpus),
        cpu_allocated: cpus.zip(elapsed).map(|(cpus, elapsed)| Span(elapsed.0.saturating_mul(cpus.into()))),
        cpu_used: time.cpu_used().max(of_steps),
        steps,
        node_list: if values::is_blank(&job.nodes) { String::new() } else { job.nodes },
        name: job.name,
        submit_line: job.submit_line,
    })
}
