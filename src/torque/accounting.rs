//! Reads a line of `server_priv/accounting/YYYYMMDD`: `time;type;id;key=value …`.

use super::TorqueId;
use super::clock::offset_between;
use super::record::{Change, Facts, Line, Record, Unreadable, wall_time};
use crate::model::{Span, Time};

pub fn parse(line: &str) -> Result<Line, Unreadable> {
    let mut fields = line.splitn(4, ';');
    let mut field = || fields.next().ok_or(Unreadable);
    let (wall, kind, id, text) = (wall_time(field()?)?, field()?, field()?, field()?);
    let (facts, status) = read_facts(text);
    // Digits that were cut off leave a time that no zone can explain.
    let is_whole = |epoch: Option<Time>| epoch.is_some_and(|epoch| offset_between(wall, epoch).is_some());
    let change = match (kind, status) {
        ("Q", _) => Change::Queued,
        ("S", _) if is_whole(facts.started) => Change::Started,
        ("R", _) => Change::Rerun,
        ("E", Some(status)) if is_whole(facts.ended) => Change::Exited(status),
        ("D", _) => Change::Deleted,
        ("A", _) => Change::Aborted,
        ("C" | "T", _) => return Ok(Line { wall, record: None }),
        _ => return Err(Unreadable),
    };
    let facts = matches!(change, Change::Started | Change::Exited(_)).then(|| Box::new(facts));
    Ok(Line { wall, record: Some(Record { id: TorqueId::parse(id).ok_or(Unreadable)?, change, facts }) })
}

fn read_facts(text: &str) -> (Facts, Option<i32>) {
    let (mut facts, mut status) = (Facts::default(), None);
    // A job that never ran has `start=0`.
    let epoch =
        |value: &str| value.parse::<u32>().ok().filter(|&at| at > 0).map(|at| Time::ZERO + Span::secs(at.into()));
    for (key, value) in text.split(' ').filter_map(|pair| pair.split_once('=')) {
        match key {
            // A job's name comes later, and may hold anything.
            "user" if facts.user.is_none() => facts.user = Some(value.to_owned()),
            "ctime" => facts.created = epoch(value),
            "start" => facts.started = epoch(value),
            "end" => facts.ended = epoch(value),
            "Exit_status" => status = value.parse().ok(),
            "exec_host" => {
                let mut hosts: Vec<&str> = value.split('+').filter_map(|slot| Some(slot.split_once('/')?.0)).collect();
                facts.host = hosts.first().map(ToString::to_string);
                hosts.sort_unstable();
                hosts.dedup();
                facts.nodes = u32::try_from(hosts.len()).ok().filter(|&count| count > 0);
            }
            _ => {}
        }
    }
    (facts, status)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ENDED: &str = "12/25/2026 08:13:43;E;2.head;user=u1 jobname=user=x ctime=1798211620 start=1798211621 \
        exec_host=n2/0+n2/1+n1/0-3 end=1798211623 Exit_status=3";

    #[test]
    fn an_end_record_tells_the_whole_attempt() {
        let record = parse(ENDED).unwrap().record.unwrap();
        let epoch = |seconds| Some(Time::from_seconds(seconds));
        let facts = Facts {
            user: Some("u1".into()),
            created: epoch(1_798_211_620.0),
            started: epoch(1_798_211_621.0),
            ended: epoch(1_798_211_623.0),
            host: Some("n2".into()),
            nodes: Some(2),
        };
        assert_eq!((record.change, record.facts), (Change::Exited(3), Some(Box::new(facts))));
    }

    #[test]
    fn a_record_that_lost_its_time_or_status_is_unreadable() {
        for end in 0..ENDED.len() {
            assert_eq!(parse(&ENDED[..end]), Err(Unreadable), "{}", &ENDED[..end]);
        }
        assert_eq!(parse("12/25/2026 08:13:41;S;2.head;ctime=1798211620 start=17982116"), Err(Unreadable));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn damage_before_the_status_never_changes_it(at in 0..ENDED.len() - "Exit_status=3".len() - 1, junk in "\\PC{0,6}") {
            let line = format!("{}{junk}{}", &ENDED[..at], &ENDED[at + 1..]);
            if let Ok(Line { record: Some(Record { change: Change::Exited(status), .. }), .. }) = parse(&line) {
                prop_assert_eq!(status, 3);
            }
        }
    }
}
