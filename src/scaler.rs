//! Starts policies, and runs the user's own program for the `command` policy.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use crate::engine::control::policy::command::{Answer, CommandPlan, question};
use crate::engine::control::policy::{Decision, Policy, PolicyPlan, Situation, Wake};
use crate::engine::model::scaling::Restraint;
use crate::engine::model::{Span, Time};

const MAX_ANSWER_MIB: u64 = 4;

/// `None` if the scaling is someone else's.
pub fn start(plan: &PolicyPlan) -> Option<Box<dyn Policy>> {
    start_with_patience(plan, u32::MAX)
}

/// A program that fails `patience` times in a row is not asked again.
pub fn start_with_patience(plan: &PolicyPlan, patience: u32) -> Option<Box<dyn Policy>> {
    let PolicyPlan::Command(plan) = plan else { return plan.start() };
    let (plan, state) = (plan.clone(), Value::Null);
    Some(Box::new(Scaler {
        plan,
        patience,
        failures: 0,
        program: None,
        state,
        size: None,
        restraint: None,
        notice: None,
    }))
}

struct Scaler {
    plan: CommandPlan,
    patience: u32,
    failures: u32,
    program: Option<Program>,
    state: Value,
    /// The size that the last good answer asked for, which holds until the next.
    size: Option<u32>,
    restraint: Option<Restraint>,
    notice: Option<String>,
}

impl Scaler {
    /// The decision, and for how long it is promised to stand.
    fn ask(&mut self, situation: &Situation<'_>) -> Result<(Decision, Span), String> {
        let program = match self.program.take() {
            Some(program) => program,
            None => Program::start(&self.plan).map_err(cannot_run)?,
        };
        let text = program.exchange(question(situation, &self.state), &self.plan)?;
        let garbled = |cause: String| format!("gave an answer that cannot be used: {cause}");
        let answer: Answer = serde_json::from_slice(&text).map_err(|error| garbled(error.to_string()))?;
        let decision = self.plan.decision(&answer, situation).map_err(garbled)?;
        // After a failure it is dropped instead, as a late answer would be taken for the next.
        self.program = Some(program);
        self.restraint = self.plan.restraint(&answer, situation);
        self.state = answer.state;
        Ok((decision, answer.quiet_s.unwrap_or_default()))
    }
}

impl Policy for Scaler {
    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake) {
        let hold = Decision::Size(self.size.unwrap_or(situation.size().clamp(self.plan.min, self.plan.max)));
        if self.failures >= self.patience {
            return (hold, Wake { at: Time::NEVER, on_load: false });
        }
        let period = self.plan.period;
        let next = Wake { at: period.map_or(situation.now, |period| situation.next_beat(period)), on_load: true };
        if period.is_some_and(|period| situation.beat(period).is_none()) {
            return (hold, next);
        }
        match self.ask(situation) {
            Ok((decision, quiet)) => {
                self.failures = 0;
                self.size = if let Decision::Size(size) = decision { Some(size) } else { None };
                (decision, Wake { at: next.at.max(situation.now + quiet), ..next })
            }
            Err(cause) => {
                self.failures += 1;
                let sequel = if self.failures == self.patience { ", and the program is not asked again" } else { "" };
                self.notice = Some(format!("the command policy's program {cause}; the pool keeps its size{sequel}"));
                (hold, next)
            }
        }
    }

    fn restraint(&self, _: &Situation<'_>) -> Option<Restraint> {
        self.restraint
    }

    fn take_notice(&mut self) -> Option<String> {
        self.notice.take()
    }
}

fn cannot_run(error: io::Error) -> String {
    format!("cannot be run: {error}")
}

/// A process group for the user's program, and a thread that talks to it so that a wait can time out.
struct Program {
    /// Leads the group, and kills it when its input closes: the program cannot outlive a controller that is killed.
    guard: Child,
    questions: Sender<String>,
    answers: Receiver<Result<Vec<u8>, String>>,
}

impl Program {
    fn start(plan: &CommandPlan) -> io::Result<Self> {
        let mut guard = shell("read -r _; kill -s KILL 0");
        let guard = guard.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()?;
        let mut command = shell(&plan.command);
        command.process_group(Pid::from_child(&guard).as_raw_pid());
        let ((questions, asked), (answered, answers)) = (mpsc::channel::<String>(), mpsc::channel());
        let (program, keep_running) = (Self { guard, questions, answers }, plan.keep_running);
        std::thread::Builder::new().spawn(move || {
            let mut running = None;
            for question in asked {
                let answer = if keep_running {
                    answer_line(&mut command, &mut running, &question)
                } else {
                    answer_whole(&mut command, &question)
                };
                _ = answered.send(answer);
            }
            _ = running.map(|mut child: Child| child.wait());
        })?;
        Ok(program)
    }

    fn exchange(&self, question: String, plan: &CommandPlan) -> Result<Vec<u8>, String> {
        _ = self.questions.send(question);
        let hint = if plan.keep_running { " (it must print one line for each line, and flush it)" } else { "" };
        let answer = self.answers.recv_timeout(plan.timeout.duration());
        answer.map_err(|_| format!("gave no answer within its timeout of {}{hint}", plan.timeout))?
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // The guard is not yet reaped, so the group's id is still ours.
        _ = kill_process_group(Pid::from_child(&self.guard), Signal::KILL);
        _ = self.guard.wait();
    }
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// Sends the question, then reads to the end of a line or, having closed the input, to the end of the output.
fn converse(child: &mut Child, question: &str, one_line: bool) -> Result<Vec<u8>, String> {
    // A program that does not read its question may still answer it.
    _ = child.stdin.as_mut().map(|input| input.write_all(question.as_bytes()));
    child.stdin.take_if(|_| !one_line);
    let (mut answer, limit) = (Vec::new(), MAX_ANSWER_MIB << 20);
    if let Some(output) = &mut child.stdout {
        let mut output = BufReader::new(output.take(limit + 1));
        if one_line { output.read_until(b'\n', &mut answer) } else { output.read_to_end(&mut answer) }
            .map_err(cannot_run)?;
        if !output.buffer().trim_ascii().is_empty() {
            return Err("printed more than one line for one question".into());
        }
    }
    if answer.len() as u64 > limit {
        return Err(format!("printed more than the limit of {MAX_ANSWER_MIB} MiB"));
    }
    Ok(answer)
}

fn answer_whole(command: &mut Command, question: &str) -> Result<Vec<u8>, String> {
    let mut child = command.spawn().map_err(cannot_run)?;
    let answer = converse(&mut child, question, false);
    if answer.is_err() {
        _ = child.kill();
    }
    match (child.wait().map_err(cannot_run)?, answer?) {
        (status, _) if !status.success() => Err(format!("failed ({status})")),
        (_, answer) if answer.is_empty() => Err("printed nothing".into()),
        (_, answer) => Ok(answer),
    }
}

fn answer_line(command: &mut Command, running: &mut Option<Child>, question: &str) -> Result<Vec<u8>, String> {
    let child = match running {
        Some(child) => child,
        None => running.insert(command.spawn().map_err(cannot_run)?),
    };
    match converse(child, question, true)? {
        answer if answer.is_empty() => Err(format!("ended without an answer ({})", child.wait().map_err(cannot_run)?)),
        answer => Ok(answer),
    }
}
