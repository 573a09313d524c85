//! Reads a line of `server_logs/YYYYMMDD`, from Torque 2.5 to 6.1: `time;type;daemon;class;object;text`.

use super::TorqueId;
use super::record::{Change, Facts, Line, Record, Unreadable, deletion_by, is_stamped, wall_time};

const EXIT: &str = "Exit_status=";
const ENQUEUE: &str = "enqueuing into";
const MESSAGES: [(&str, Change); 5] = [
    ("Job Queued", Change::Queued),
    (ENQUEUE, Change::Queued),
    ("Job Run", Change::Started),
    ("Job Rerun", Change::Rerun),
    ("Job deleted", Change::Deleted),
];

pub fn parse(line: &str) -> Result<Line, Unreadable> {
    let mut fields = line.splitn(6, ';');
    let mut field = || fields.next().ok_or(Unreadable);
    let (stamp, kind, daemon, class, object, text) = (field()?, field()?, field()?, field()?, field()?, field()?);
    // The type is hexadecimal in old versions and decimal in new ones.
    if u32::from_str_radix(kind, 16).is_err() {
        return Err(Unreadable);
    }
    let mut record = if class == "Job" { record(object, text)? } else { None };
    if let Some(Record { change: Change::Exited(_), facts, .. }) = &mut record
        && daemon.starts_with("Server@")
    {
        facts.get_or_insert_default().is_pbs = true;
    }
    Ok(Line { wall: wall_time(stamp)?, record })
}

/// Whether a line that cannot be read may have told of a job. Messages about other things may have several lines.
pub fn may_be_of_job(line: &str) -> bool {
    line.contains(";Job;") || line.contains(EXIT) || is_stamped(line) && line.split(';').count() < 5
}

fn record(object: &str, text: &str) -> Result<Option<Record>, Unreadable> {
    if let Some(id) = text.strip_prefix("job_id: ") {
        // A cut in the number would name another job, so only an id with its server counts.
        // Its name may be cut too, so it tells nothing of which server it is.
        let record = Record::new(id, Change::Queued, None).filter(|_| id.contains('.'));
        return Ok(record.map(|record| Record { server: None, ..record }));
    }
    let (Some(_), Some(change)) = (TorqueId::parse(object), change(text)?) else { return Ok(None) };
    let owner = text.split_once(", owner = ").and_then(|(_, rest)| rest.split_once('@'));
    let facts = owner.map(|(user, _)| Facts { user: Some(user.to_owned()), ..Facts::default() });
    Ok(Record::new(object, change, facts))
}

fn change(text: &str) -> Result<Option<Change>, Unreadable> {
    if let Some(rest) = text.strip_prefix(EXIT) {
        let status = rest.split(' ').next().unwrap_or_default().parse().map_err(|_| Unreadable)?;
        return Ok(Some(Change::Exited(status)));
    }
    // A restarted server enqueues its exiting (5) and complete (6) jobs too.
    if text.starts_with(ENQUEUE) && (text.contains(", state 5 ") || text.contains(", state 6 ")) {
        return Ok(None);
    }
    if text.starts_with("dequeuing from") && text.ends_with("state COMPLETE") {
        return Ok(Some(Change::Purged));
    }
    let mut deletions = ["Job deleted at request of ", "Job to be deleted at request of "].into_iter();
    if let Some(requestor) = deletions.find_map(|start| text.strip_prefix(start)) {
        return Ok(Some(deletion_by(requestor)));
    } else if text.starts_with("Job deleted, execution node") || text.starts_with("Job deleted as result of") {
        return Ok(Some(Change::Aborted));
    }
    match MESSAGES.iter().find(|(start, _)| text.starts_with(start)) {
        Some(&(_, change)) => Ok(Some(change)),
        None if EXIT.starts_with(text) || MESSAGES.iter().any(|(start, _)| start.starts_with(text)) => Err(Unreadable),
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;
    use proptest::prelude::*;

    use super::*;

    const EXITED: &str = "12/25/2026 08:13:51.378;16;PBS_Server.3365;Job;3.head;Exit_status=271 resources_used.cput=0";

    fn change_of(line: &str) -> Option<(String, Change)> {
        parse(line).unwrap().record.map(|record| (record.id.to_string(), record.change))
    }

    #[test]
    fn every_prefix_from_2_5_to_6_1_reads() {
        let prefixes = [(";0008;PBS_Server", 0), (";000d;PBS_Server.12", 0), (".250;256;PBS_Server.2640", 250_000_000)];
        for (prefix, nanos) in prefixes {
            let line = parse(&format!("07/04/2011 17:01:41{prefix};Job;9.h;Job Run at request of a;b")).unwrap();
            assert_eq!(line.wall, date(2011, 7, 4).at(17, 1, 41, nanos));
            assert_eq!(line.record.unwrap().change, Change::Started);
        }
    }

    #[test]
    fn only_whole_messages_about_jobs_count() {
        let cases = [
            ("Job;perform_commit_work;job_id: 5.h", Some(("5", Change::Queued))),
            ("Job;4[2].h;enqueuing into batch, state 2 hop 1", Some(("4[2]", Change::Queued))),
            ("Job;5.h;enqueuing into batch, state 6 hop 1", None),
            ("Job;5.h;Job Queued at request of u@h, owner = u@h, job name = Job Run", Some(("5", Change::Queued))),
            ("Job;5.h;Exit_status=-11 resources_used.mem=0", Some(("5", Change::Exited(-11)))),
            ("Job;5.h;dequeuing from route, state QUEUED", None),
            ("Job;5.h;Job Modified at request of Exit_status=0", None),
            ("Job;NULL;Job Run at request of u@h", None),
            ("Svr;5.h;Job Run at request of u@h", None),
        ];
        for (rest, expected) in cases {
            let found = change_of(&format!("12/25/2026 08:13:51;0008;PBS_Server;{rest}"));
            assert_eq!(found, expected.map(|(id, change)| (id.to_owned(), change)), "{rest}");
        }
    }

    #[test]
    fn a_line_cut_before_its_status_is_unreadable() {
        for end in 0..=EXITED.find('=').unwrap() + 1 {
            assert_eq!(parse(&EXITED[..end]), Err(Unreadable), "{}", &EXITED[..end]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn damage_before_the_status_never_turns_a_failure_into_success(at in 0..55usize, junk in "\\PC{0,6}") {
            let line = format!("{}{junk}{}", &EXITED[..at], &EXITED[at + 1..]);
            if let Ok(Line { record: Some(record), .. }) = parse(&line) {
                prop_assert_eq!(record.change, Change::Exited(271));
            }
        }
    }
}
