//! Reads the five kinds of line that make up nearly all of a long log, several times faster than the JSON parser.
//!
//! It takes only the very bytes that our writer gives them. Any other line is left to the parser.

use super::event_log::Record;
use crate::engine::model::event::{AttemptKey, Event, Outcome, StepKind, Submission};
use crate::engine::model::scanner::Scanner;
use crate::engine::model::{JobId, Span, Time, WorkerId};

impl<'a> Scanner<'a> {
    #[inline(always)]
    fn number<T: TryFrom<u64>>(&mut self, key: &str) -> Option<T> {
        self.skip(key)?;
        let first = *self.0.first()?;
        self.digits(18).filter(|&(_, count)| first != b'0' || count == 1)?.0.try_into().ok()
    }

    /// Seconds, with one to six decimals.
    #[inline(always)]
    fn span(&mut self, key: &str) -> Option<Span> {
        let whole = self.number::<i64>(key).filter(|&whole| whole < 100_000_000)?;
        self.skip(".")?;
        Some(Span(whole * 1_000_000 + self.decimals()? as i64))
    }

    /// Text without escapes. `key` ends in its opening quote.
    #[inline(always)]
    fn name(&mut self, key: &str) -> Option<&'a str> {
        self.skip(key)?;
        let (name, rest) = self.0.split_at(self.0.iter().position(|&byte| matches!(byte, b'"' | b'\\' | ..b' '))?);
        self.0 = rest;
        self.skip("\"")?;
        str::from_utf8(name).ok()
    }

    fn attempt(&mut self) -> Option<AttemptKey> {
        let job = JobId(self.number(r#"{"attempt":{"job":"#)?);
        let worker =
            if self.0.starts_with(br#","node""#) { Some(WorkerId::new(self.name(r#","node":""#)?)) } else { None };
        let serial = self.number(r#","serial":"#)?;
        self.skip("}").map(|()| AttemptKey { job, worker, serial })
    }

    fn event(&mut self) -> Option<Event> {
        if self.skip(r#""job_started":"#).is_some() {
            let attempt = self.attempt()?;
            let request = if self.0.starts_with(b",") { Some(self.span(r#","request":"#)?) } else { None };
            Some(Event::JobStarted { attempt, request })
        } else if self.skip(r#""job_ended":"#).is_some() {
            let attempt = self.attempt()?;
            self.skip(r#","outcome":"completed""#)?;
            let exit_code = self.skip(r#","exit_code":0"#).map(|()| 0);
            Some(Event::JobEnded { attempt, outcome: Outcome::Completed, exit_code })
        } else if self.skip(r#""step_issued":"#).is_some() {
            let (step, planned) = (self.number(r#"{"step":"#)?, Time(self.number(r#","kind":"SUBMIT","planned":"#)?));
            Some(Event::StepIssued { step, kind: StepKind::Submit, planned, lag: self.span(r#","lag":"#)? })
        } else if self.skip(r#""step_done":"#).is_some() {
            Some(Event::StepDone { step: self.number(r#"{"step":"#)? })
        } else {
            let (first, count) = (JobId(self.number(r#""jobs_submitted":{"first":"#)?), self.number(r#","count":"#)?);
            let (planned, work) = (Time(self.number(r#","planned":"#)?), self.span(r#","work":"#)?);
            let width = self.number(r#","width":"#)?;
            let user = if self.0.starts_with(b",") { Some(self.name(r#","user":""#)?.into()) } else { None };
            Some(Event::JobsSubmitted(Submission { width, user, ..Submission::new(first, count, planned, work) }))
        }
    }
}

/// The first line of the text, and its length with the newline.
pub(super) fn read(text: &[u8]) -> Option<(Record<'_>, usize)> {
    let mut rest = Scanner(text);
    let (format, source) = (rest.number(r#"{"format":"#)?, rest.name(r#","source":""#)?.into());
    let (seq, at) = (rest.number(r#","seq":"#)?, Time(rest.number(r#","at":"#)?));
    let replay = if rest.0.starts_with(br#","replay""#) { Some(rest.number(r#","replay":"#)?) } else { None };
    rest.skip(r#","event":{"#)?;
    let event = rest.event()?;
    rest.skip("}}}\n")?;
    Some((Record { format, source, seq, at, replay, event }, text.len() - rest.0.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines() -> Vec<Vec<u8>> {
        let attempt =
            |worker: Option<&str>| AttemptKey { job: JobId(70), worker: worker.map(WorkerId::new), serial: 1 };
        let submission = Submission::new(JobId(70), 2, Time(1_500_000), Span(60_250_000));
        let events = [
            Event::StepIssued { step: 3, kind: StepKind::Submit, planned: Time(1_500_000), lag: Span(1234) },
            Event::StepDone { step: 3 },
            Event::JobsSubmitted(submission.clone()),
            Event::JobsSubmitted(Submission { user: Some("张伟".into()), ..submission }),
            Event::JobStarted { attempt: attempt(Some("w1")), request: None },
            Event::JobStarted { attempt: attempt(None), request: Some(Span::secs(3600)) },
            Event::JobEnded { attempt: attempt(Some("w1")), outcome: Outcome::Completed, exit_code: Some(0) },
            Event::JobEnded { attempt: attempt(None), outcome: Outcome::Completed, exit_code: None },
        ];
        let line = |(event, seq): (Event, u64)| {
            Record::new("driver-1", seq, Time(1_798_218_976_188_520), (seq > 3).then_some(1), event).to_line().unwrap()
        };
        events.into_iter().zip(0..).map(line).collect()
    }

    #[test]
    fn it_takes_what_the_writer_writes_and_never_differs_from_the_parser() {
        for line in lines() {
            assert_eq!(read(&line.repeat(2)).map(|(_, length)| length), Some(line.len()), "{}", line.escape_ascii());
            for place in 0..line.len() {
                let changes = b"09.-e\"\\,} \x01\xff".map(|byte| [vec![byte], vec![byte, line[place]]]);
                for change in changes.into_iter().flatten().chain([vec![], vec![line[place]], vec![b'9'; 12]]) {
                    let changed = [&line[..place], &change, &line[place + 1..]].concat();
                    let Some((record, length)) = read(&changed) else { continue };
                    let parsed = serde_json::from_slice::<Record<'_>>(&changed[..length]);
                    assert_eq!(format!("Ok({record:?})"), format!("{parsed:?}"), "{}", changed.escape_ascii());
                }
            }
        }
    }
}
