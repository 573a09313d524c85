//! Reads a line of Torque's or PBS's `server_priv/accounting/YYYYMMDD`: `time;type;id;key=value …`.

use super::clock::offset_between;
use super::record::{Change, Facts, Line, Record, Unreadable, deletion_by, is_stamped, wall_time};
use crate::engine::model::{Span, Time};

/// Checkpoints, changes of attributes and size, moves, licences, provisioning and reservations.
const OTHER_KINDS: &str = "CTasuceMLPpUYBFKk";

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
        // PBS names no requestor when it deletes a job whose node is down.
        ("D", _) if text.starts_with("Job deleted") => Change::Aborted,
        ("D", _) => deletion_by(text.strip_prefix("requestor=").unwrap_or_default()),
        ("A", _) if is_reservation(id) => return Ok(Line { wall, record: None }),
        ("A", _) => Change::Aborted,
        ("z", _) => Change::Suspended,
        ("r", _) => Change::Resumed,
        _ if kind.len() == 1 && OTHER_KINDS.contains(kind) => return Ok(Line { wall, record: None }),
        _ => return Err(Unreadable),
    };
    let facts = match change {
        Change::Started | Change::Exited(_) => Some(facts),
        Change::Queued if facts.user.is_some() => Some(Facts { started: None, ended: None, ..facts }),
        _ => None,
    };
    Ok(Line { wall, record: Some(Record::new(id, change, facts).ok_or(Unreadable)?) })
}

/// Whether a line that cannot be read may have told of a job: it is no title, prompt, or record of an unknown type.
pub fn may_be_of_job(line: &str) -> bool {
    let is_of_other_kind = match Vec::from_iter(line.splitn(4, ';'))[..] {
        [_, kind, id, _] => kind.len() == 1 && !"QSREDAzr".contains(kind) || is_reservation(id),
        _ => false,
    };
    line.contains("Exit_status=") || !is_of_other_kind && (is_stamped(line) || line.contains("time="))
}

/// `R12.server`, or with `S` or `M` for standing and maintenance ones.
fn is_reservation(id: &str) -> bool {
    id.strip_prefix(['R', 'S', 'M']).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// PBS quotes a value that holds spaces.
fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let (key, tail) = rest.split_once('=')?;
        let quoted = tail.strip_prefix('"').and_then(|inner| inner.split_once("\" "));
        // A quote that is never closed in its own value must not swallow the times.
        let quoted = quoted.filter(|(value, _)| !value.contains("time="));
        let (value, tail) = quoted.or_else(|| tail.split_once(' ')).unwrap_or((tail, ""));
        rest = tail;
        Some((key.rsplit(' ').next()?, value))
    })
}

fn read_facts(text: &str) -> (Facts, Option<i32>) {
    let (mut facts, mut status) = (Facts::default(), None);
    let (mut parts, mut chunks, mut distinct_hosts) = (0, None, None);
    let mut cray = Cray::default();
    // A job that never ran has `start=0`.
    let epoch =
        |value: &str| value.parse::<u32>().ok().filter(|&at| at > 0).map(|at| Time::ZERO + Span::secs(at.into()));
    let count = |value: &str| value.parse::<u32>().ok().filter(|&count| count > 0);
    for (key, value) in pairs(text) {
        match key {
            // A job's name comes later, and may hold anything.
            "user" if facts.user.is_none() => facts.user = Some(value.to_owned()),
            "ctime" => facts.created = epoch(value),
            "etime" => facts.eligible = epoch(value),
            "start" => facts.started = epoch(value),
            "end" => facts.ended = epoch(value),
            "Exit_status" => status = value.parse().ok(),
            "exec_vnode" | "run_count" | "Resource_List.place" => facts.is_pbs = true,
            "exec_host" => {
                let places = value.split('+').filter_map(|place| place.split_once('/'));
                let mut hosts: Vec<&str> = places.clone().map(|(host, _)| host).collect();
                (facts.host, parts) = (hosts.first().map(ToString::to_string), hosts.len());
                hosts.sort_unstable();
                hosts.dedup();
                facts.nodes = u32::try_from(hosts.len()).ok().filter(|&count| count > 0);
                facts.cpus = facts.cpus.max(places.map(|(_, list)| slots(list)).reduce(u32::saturating_add));
            }
            "exec_gpus" => facts.gpus = facts.gpus.max(u32::try_from(value.split('+').count()).ok()),
            "unique_node_count" => distinct_hosts = count(value),
            "Resource_List.nodect" => chunks = count(value),
            "Resource_List.ncpus" | "Resource_List.procs" => facts.cpus = facts.cpus.max(count(value)),
            "Resource_List.ngpus" | "Resource_List.gpus" => facts.gpus = facts.gpus.max(count(value)),
            "Resource_List.nodes" => {
                facts.cpus = facts.cpus.max(in_nodes_request(value, "ppn="));
                facts.gpus = facts.gpus.max(in_nodes_request(value, "gpus="));
            }
            "Resource_List.mppwidth" => cray.tasks = count(value),
            "Resource_List.mppdepth" => cray.cpus_per_task = count(value),
            "Resource_List.mppnppn" => cray.tasks_per_node = count(value),
            "Resource_List.mppnodect" => cray.nodes = count(value),
            "Resource_List.walltime" => facts.time_limit = walltime(value).filter(|limit| *limit > Span::ZERO),
            "resources_used.walltime" => facts.time_used = walltime(value),
            _ => {}
        }
    }
    // Several of the chunks that `nodect` counts may share a host, so it stands in only where not all hosts are named.
    facts.nodes = distinct_hosts.or(chunks.filter(|chunks| *chunks as usize > parts)).or(facts.nodes);
    if let Some(tasks) = cray.tasks {
        facts.cpus = Some(tasks.saturating_mul(cray.cpus_per_task.unwrap_or(1)));
        facts.nodes = cray.nodes.or(cray.tasks_per_node.map(|each| tasks.div_ceil(each)));
    }
    (facts, status)
}

/// A job's size on a Cray, where the usual fields tell only of the login node that runs its script.
#[derive(Default)]
struct Cray {
    tasks: Option<u32>,
    cpus_per_task: Option<u32>,
    tasks_per_node: Option<u32>,
    nodes: Option<u32>,
}

/// The CPUs in Torque's `0-3,8` or in PBS's `0*8`.
fn slots(list: &str) -> u32 {
    let size = |item: &str| match (item.split_once('*'), item.split_once('-')) {
        (Some((_, count)), _) => count.parse().ok(),
        (_, Some((first, last))) => last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1),
        _ => Some(1),
    };
    list.split(',').filter_map(size).fold(0, u32::saturating_add)
}

/// The total of a property in Torque's `2:ppn=8:gpus=1+node7:ppn=4`.
fn in_nodes_request(request: &str, property: &str) -> Option<u32> {
    let total = |part: &str| {
        let each: u32 = part.split(':').find_map(|item| item.strip_prefix(property))?.parse().ok()?;
        Some(each.saturating_mul(part.split(':').next()?.parse().unwrap_or(1)))
    };
    request.split('+').filter_map(total).reduce(u32::saturating_add)
}

/// `[[[DD:]HH:]MM:]SS`.
fn walltime(text: &str) -> Option<Span> {
    let mut units = [1, 60, 3600, 86_400].into_iter();
    text.rsplit(':').map(|part| Some(Span::secs(i64::from(part.parse::<u32>().ok()?) * units.next()?))).sum()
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
            cpus: Some(6),
            ..Facts::default()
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
