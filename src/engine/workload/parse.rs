//! Reads a workload file. Every line is understood or refused; none is skipped.

use strum::IntoEnumIterator;

use super::fault::{Fault, Field, Target, VictimCount, Victims};
use super::words::Words;
use super::{Action, Batch, Draft, Step, Workload, fault, usual_line};
use crate::engine::model::event::StepKind;
use crate::engine::model::wording::suggestion;
use crate::engine::model::{JobId, Span, Time};

pub const MAX_SIZE_MIB: u64 = 1024;
pub const MAX_JOBS: u64 = 20_000_000;
const MAX_LINE_BYTES: usize = 4096;
/// The largest integer that every JSON reader holds exactly.
const MAX_JOB_ID: u64 = (1 << 53) - 1;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadWorkload(String);

/// Takes a file piece by piece, so that its text need not be held.
#[derive(Default)]
pub struct Reader<'a> {
    /// Names the text in errors.
    origin: &'a str,
    draft: Draft,
    line: u32,
    /// The line of each SUBMIT.
    batch_lines: Vec<u32>,
    /// Whether a SUBMIT's ids were not all above those before, which end here.
    may_overlap: bool,
    ids_end: u64,
}

/// The job ids of one SUBMIT line.
struct Ids {
    first: u64,
    count: u32,
    line: u32,
}

impl Workload {
    /// `origin` names the text in errors.
    pub fn parse(text: &str, origin: &str) -> Result<Self, BadWorkload> {
        let mut reader = Reader::new(origin);
        reader.read(text)?;
        reader.finish()
    }
}

impl<'a> Reader<'a> {
    pub fn new(origin: &'a str) -> Self {
        Self { origin, ..Self::default() }
    }

    fn refuse(&self, line: u32, cause: &str) -> BadWorkload {
        BadWorkload(format!("{}:{line}: {cause}", self.origin))
    }

    /// `lines` must not stop within a line, unless the file does.
    pub fn read(&mut self, mut lines: &str) -> Result<(), BadWorkload> {
        while !lines.is_empty() {
            self.line += 1;
            let length = if let Some((Batch { at, count, sleep, first }, length)) = usual_line::read(lines) {
                self.take(Step { at, action: Action::Submit { count, sleep, first } })?;
                length
            } else {
                let (step, length) = parse_line(lines).map_err(|cause| self.refuse(self.line, &cause))?;
                step.map_or(Ok(()), |step| self.take(step))?;
                length
            };
            lines = &lines[length..];
        }
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self, step: Step) -> Result<(), BadWorkload> {
        if let Action::Submit { count, first, .. } = step.action {
            self.batch_lines.push(self.line);
            self.may_overlap |= first.0 < self.ids_end;
            self.ids_end = first.0 + u64::from(count);
        }
        self.draft.push(step);
        if self.draft.workload.job_count > MAX_JOBS {
            return Err(self.refuse(self.line, &format!("the workload has more than the limit of {MAX_JOBS} jobs")));
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Workload, BadWorkload> {
        if self.draft.workload.step_count == 0 {
            return Err(BadWorkload(format!("{} has no events; add a line such as `SUBMIT 0 5 30 0`", self.origin)));
        }
        if let Some((line, cause)) = self.may_overlap.then(|| self.find_overlap()).flatten() {
            return Err(self.refuse(line, &cause));
        }
        drop(self.batch_lines);
        Ok(self.draft.finish())
    }

    fn find_overlap(&self) -> Option<(u32, String)> {
        let batches = self.draft.workload.batches().zip(&self.batch_lines).filter(|(batch, _)| batch.count > 0);
        let mut ids =
            Vec::from_iter(batches.map(|(batch, &line)| Ids { first: batch.first.0, count: batch.count, line }));
        ids.sort_unstable_by_key(|ids| (ids.first, ids.line));
        let end = |ids: &Ids| ids.first + u64::from(ids.count);
        let [low, high] = ids.array_windows().find(|[low, high]| end(low) > high.first)?;
        let (line, other, unused) = (low.line.max(high.line), low.line.min(high.line), ids.iter().map(end).max()?);
        Some((line, format!("job id {} is also used on line {other}; make first_id {unused} here", high.first)))
    }
}

/// The step on the first line of the text, if it has one, and that line's length with its end.
fn parse_line(text: &str) -> Result<(Option<Step>, usize), String> {
    let mut words = Words::new(text);
    let step = words.next().map(|keyword| parse_step(keyword, &mut words)).transpose();
    words.next_line();
    if words.offset() > MAX_LINE_BYTES {
        return Err(format!("the line is longer than the limit of {MAX_LINE_BYTES} bytes; is this a workload file?"));
    }
    Ok((step?, words.offset()))
}

fn parse_step(keyword: &str, words: &mut Words<'_>) -> Result<Step, String> {
    let is_meant = |kind: &StepKind| <&str>::from(kind).eq_ignore_ascii_case(keyword);
    let kind = StepKind::iter().find(is_meant).ok_or_else(|| unknown_keyword(keyword))?;
    Fields(words).step(kind).map_err(|cause| format!("{cause}; the form is `{kind} second {}`", form(kind)))
}

fn form(kind: StepKind) -> String {
    match fault::definition(kind) {
        Some(fault) => fault.fields.iter().map(|field| field.name()).collect::<Vec<_>>().join(" "),
        None => "count sleep first_id".to_owned(),
    }
}

fn unknown_keyword(keyword: &str) -> String {
    let names: Vec<&str> = StepKind::iter().map(Into::into).collect();
    let fix = match suggestion(keyword, names.iter().copied()) {
        _ if keyword.contains('\0') => "; the file is not UTF-8 text, so save it as UTF-8".to_owned(),
        _ if keyword.contains([',', ';']) => "; separate the fields with spaces".to_owned(),
        none if none.is_empty() => format!("; a line starts with {} or `#`", names.join(", ")),
        nearest => nearest,
    };
    format!("unknown keyword `{}`{fix}", keyword.chars().take(40).collect::<String>().escape_debug())
}

struct Fields<'a, 'text>(&'a mut Words<'text>);

impl Fields<'_, '_> {
    fn step(mut self, kind: StepKind) -> Result<Step, String> {
        let at = Time::ZERO + self.span("second")?;
        let action = match kind {
            StepKind::Submit => {
                let (count, sleep) = (self.count()?, self.span("sleep")?);
                Action::Submit { count, sleep, first: JobId(self.whole("first_id", MAX_JOB_ID - MAX_JOBS)?) }
            }
            fault => Action::Fault(self.fault(fault)?),
        };
        match self.0.next() {
            Some(extra) => Err(format!("`{}` is one field too many", extra.escape_debug())),
            None => Ok(Step { at, action }),
        }
    }

    fn fault(&mut self, kind: StepKind) -> Result<Fault, String> {
        let mut fault = Fault::new(kind);
        for field in fault.definition().fields {
            match field {
                Field::Count => fault.target.count = self.victim_count()?,
                Field::IgnoredCount => _ = self.0.clone().next().map(|_| self.count()).transpose()?,
                Field::Length(name) => fault.length = self.span(name)?,
                Field::OptionalLength if self.0.clone().next().is_none() => {}
                Field::OptionalLength => fault.length = self.span("length")?,
                Field::Delay => fault.delay = self.span("delay")?,
                Field::Name => fault.name = Some(Box::leak(Box::new(self.word("name")?.to_owned()))),
                Field::Victims => fault.target = self.target(fault.target.count)?,
            }
        }
        Ok(fault)
    }

    fn word(&mut self, name: &str) -> Result<&str, String> {
        self.0.next().ok_or_else(|| format!("{name} is missing"))
    }

    fn span(&mut self, name: &str) -> Result<Span, String> {
        self.word(name)?.parse().map_err(|cause| format!("{name}: {cause}"))
    }

    fn whole(&mut self, name: &str, limit: u64) -> Result<u64, String> {
        let word = self.word(name)?;
        match word.parse() {
            Ok(number) if number <= limit => Ok(number),
            _ if word.bytes().all(|byte| byte.is_ascii_digit()) => {
                Err(format!("{name} {word} is above the limit of {limit}"))
            }
            _ => Err(format!("{name} `{}` is not a whole number, 0 or more", word.escape_debug())),
        }
    }

    fn count(&mut self) -> Result<u32, String> {
        self.whole("count", MAX_JOBS).map(|count| count as u32)
    }

    fn victim_count(&mut self) -> Result<VictimCount, String> {
        let Some(percent) = self.0.clone().next().and_then(|word| word.strip_suffix('%')) else {
            return self.count().map(VictimCount::Workers);
        };
        self.0.next();
        match percent.parse() {
            Ok(percent @ 0.0..=100.0) => Ok(VictimCount::Percent(percent)),
            _ => Err(format!("count `{}%` is not a share from 0% to 100%", percent.escape_debug())),
        }
    }

    fn target(&mut self, count: VictimCount) -> Result<Target, String> {
        let victims = if self.is_at_optional() { Victims::default() } else { self.victims()? };
        let optional = self.is_at_optional() && self.0.next().is_some();
        Ok(Target { count, victims, optional })
    }

    fn is_at_optional(&self) -> bool {
        self.0.clone().next().is_some_and(|word| word.eq_ignore_ascii_case("optional"))
    }

    fn victims(&mut self) -> Result<Victims, String> {
        let Some(word) = self.0.next() else { return Ok(Victims::default()) };
        word.parse()
            .map_err(|_| format!("victims are oldest, newest, random, busiest or idle, not `{}`", word.escape_debug()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn refusal(text: &str) -> String {
        Workload::parse(text, "w.def").unwrap_err().to_string()
    }

    #[test]
    fn a_file_as_people_type_it_reads_like_a_clean_one() {
        let clean = Workload::parse("SUBMIT 0 5 300 0\nKILL 60 1\nKILL_CONTROLLER 90.5 1\n", "").unwrap();
        for text in [
            "# title\r\n\r\n  submit\t0\t5 5m 0  # five jobs\r\nKill 60\u{a0}1\r\n\u{feff}kill_controller 90.5",
            "KILL_CONTROLLER 90.5 1\rKILL 1m 1 OLDEST\rSUBMIT 0 5 300 0\r",
        ] {
            assert_eq!(Workload::parse(text, "").unwrap(), clean);
        }
    }

    #[test]
    fn steps_of_one_instant_keep_their_order_and_fire_once_each() {
        let text = "KILL 5 1\nSUBMIT 5 1 1 1\nKILL 5 1\nSUBMIT 5 1 1 0\n";
        assert_eq!(Workload::parse(text, "").unwrap().to_string(), text);
    }

    #[test]
    fn refusals_give_the_line_the_cause_and_the_fix() {
        let cases = [
            ("\nSUBMT 0 1 1 0", "w.def:2: unknown keyword `SUBMT`; did you mean `SUBMIT`?"),
            ("SUBMIT,0,1,1,0", "separate the fields with spaces"),
            ("SUBMIT 0 1 1", "first_id is missing; the form is `SUBMIT second count sleep first_id`"),
            ("KILL -1 1", "it is negative"),
            ("KILL 1 1.5", "count `1.5` is not a whole number"),
            ("KILL 1 101%", "count `101%` is not a share from 0% to 100%"),
            ("KILL 1 1 all", "victims are oldest"),
            ("SLOW 1 1 10", "delay is missing; the form is `SLOW second count length delay [victims] [optional]`"),
            ("FAULT 1", "name is missing; the form is `FAULT second name [length]`"),
            ("NO_CAPACITY 1 1 1", "one field too many"),
            ("SUBMIT 0 99999999999 1 0", "above the limit of 20000000"),
            ("SUBMIT 0 20000000 1 0\nSUBMIT 0 1 1 20000000", "w.def:2: the workload has more than the limit"),
            ("SUBMIT 0 5 1 0\nSUBMIT 9 5 1 4", "w.def:2: job id 4 is also used on line 1; make first_id 9 here"),
            ("# nothing", "has no events"),
        ];
        for (text, message) in cases {
            assert!(refusal(text).contains(message), "{}", refusal(text));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn whatever_is_accepted_prints_and_reads_back(
            text in r"((SUBMIT|kill|KILL_CONTROLLER|RECLAIM|PAUSE|NO_CAPACITY|PARTITION|SLOW|BROKER_DOWN|KILL_JOB|FAULT|\PC{0,4})( ([0-9]{1,3}|0\.[0-9]{1,7}|2m|2.5%|idle|optional|\PC{0,2})){1,4}\r?\n){1,2}"
        ) {
            if let Ok(workload) = Workload::parse(&text, "") {
                prop_assert_eq!(Workload::parse(&workload.to_string(), "").unwrap(), workload);
            }
        }

        #[test]
        fn a_usual_line_reads_as_it_does_word_by_word(
            line in r"SUBMIT( [0-9]{1,10}(\.[0-9]{0,7})? ([0-9]{1,8}|9{7,17})){2}\r?\n"
        ) {
            let read = |line: &str| Workload::parse(line, "").map_err(|refusal| refusal.to_string());
            prop_assert_eq!(read(&line), read(&line.to_lowercase()));
        }
    }
}
