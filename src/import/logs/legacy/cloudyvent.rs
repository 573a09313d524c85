//! The events in the original's logs: any prefix, a marker, then a JSON object.

use std::borrow::Cow;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Deserialize;
use serde_json::Value;

use crate::engine::model::Time;
use crate::hpc::torque::clock::{at_offset, offset_between};

const MARKER: &str = "CLOUDYVENT_JSON:";

#[derive(Deserialize)]
pub(super) struct Cloudyvent<'a> {
    #[serde(borrow)]
    pub eventname: Cow<'a, str>,
    timestamp: Utc,
    #[serde(borrow)]
    pub extra: Option<Extra<'a>>,
}

#[derive(Deserialize)]
struct Utc {
    year: i16,
    month: i8,
    day: i8,
    hour: i8,
    minute: i8,
    second: i8,
    #[serde(default)]
    microsecond: i32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Extra<'a> {
    #[serde(borrow)]
    pub batchid: Cow<'a, str>,
    jobid: Value,
    work_amount: Value,
    pub iaas_id: Option<String>,
    pub node_id: Option<String>,
    pub node_ids: Vec<String>,
    pub public_ip: Option<String>,
}

impl<'a> Cloudyvent<'a> {
    /// Absent for a line without the marker.
    pub fn parse(line: &'a str) -> Option<serde_json::Result<Self>> {
        line.split_once(MARKER).map(|(_, json)| serde_json::from_str(json))
    }

    pub fn at(&self) -> Option<Time> {
        let Utc { year, month, day, hour, minute, second, microsecond } = self.timestamp;
        let utc = DateTime::new(year, month, day, hour, minute, second, microsecond.checked_mul(1000)?).ok()?;
        at_offset(utc, Offset::UTC)
    }
}

/// The zone of the machine that wrote `line`, whose prefix is the local time of an event at `at`.
pub(super) fn machine_offset(line: &str, at: Time) -> Option<Offset> {
    offset_between(line.get(..19)?.parse().ok()?, at)
}

/// The producer took these from a URL, so they may be text.
impl Extra<'_> {
    pub fn job(&self) -> Option<u64> {
        self.jobid.as_u64().or_else(|| self.jobid.as_str()?.parse().ok())
    }

    pub fn work_seconds(&self) -> Option<f64> {
        self.work_amount.as_f64().or_else(|| self.work_amount.as_str()?.parse().ok())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_event_reads_whole_or_not_at_all(prefix in r"\PC{0,30}", second in 0..60_i64, job: u32, cut in 1..150_usize) {
            let date = format!(r#""year": 1970, "month": 1, "day": 2, "hour": 0, "minute": 0, "second": {second}"#);
            let json = format!(r#"{{"eventname": "job_end", "timestamp": {{{date}}}, "extra": {{"jobid": "{job}"}}}}"#);
            let line = format!("{prefix}{MARKER} {json}");
            let event = Cloudyvent::parse(&line).unwrap().unwrap();
            prop_assert_eq!(event.at(), Some(Time::ZERO + crate::engine::model::Span::secs(86_400 + second)));
            prop_assert_eq!(event.extra.unwrap().job(), Some(job.into()));
            prop_assert_eq!(machine_offset(&format!("{prefix}é"), Time::ZERO), None);
            let torn = &line[..line.len() - cut.min(json.len())];
            prop_assert!(Cloudyvent::parse(torn).unwrap().is_err());
        }
    }
}
