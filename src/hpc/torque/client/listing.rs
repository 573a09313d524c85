//! Reads `qstat -x` and `pbsnodes -x`. Torque does not escape `&` there, so one stranger's job can make the whole
//! document invalid XML; elements are therefore found by their tags.

use anyhow::{Result, bail};

use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time};
use crate::hpc::torque::TorqueId;

#[derive(Debug, PartialEq)]
pub struct Job {
    pub id: TorqueId,
    /// A member of an array has `-INDEX` after the array's name.
    pub name: String,
    /// A letter, such as `Q`, `R` or `C`.
    pub state: String,
    /// The node that runs the script.
    pub node: Option<String>,
    pub starts: u32,
    /// Of the latest attempt.
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub exit_status: Option<i32>,
}

#[derive(Debug, PartialEq)]
pub struct Node {
    pub name: String,
    /// Such as `down` and `offline`.
    pub states: Vec<String>,
    pub jobs: Vec<TorqueId>,
    /// When its mom last reported.
    pub reported: Option<Time>,
    pub note: String,
}

fn elements<'a>(document: &'a str, tag: &str) -> Result<Vec<&'a str>> {
    // Older versions print nothing for no jobs.
    if !document.trim().is_empty() && !document.contains("</Data>") {
        bail!("it does not end with </Data>");
    }
    Ok(document.split(&format!("<{tag}>")).skip(1).collect())
}

fn field<'a>(element: &'a str, tag: &str) -> Option<&'a str> {
    element.split_once(&format!("<{tag}>"))?.1.split('<').next()
}

fn epoch(text: &str) -> Option<Time> {
    text.parse::<u32>().ok().map(|at| Time::ZERO + Span::secs(at.into()))
}

pub fn jobs(document: &str, prefix: &str) -> Result<Vec<Job>> {
    let job = |element: &str| {
        let name = field(element, "Job_Name").filter(|name| name.starts_with(prefix))?;
        let field = |tag: &str| field(element, tag).unwrap_or_default();
        Some(Job {
            id: TorqueId::parse(field("Job_Id")).filter(|id| !id.is_whole_array())?,
            name: name.to_owned(),
            state: field("job_state").to_owned(),
            node: field("exec_host").split_once('/').map(|(node, _)| node.to_owned()),
            starts: field("start_count").parse().unwrap_or(0),
            started: epoch(field("start_time")),
            ended: epoch(field("comp_time")).or(epoch(field("mtime"))),
            exit_status: field("exit_status").parse().ok(),
        })
    };
    Ok(elements(document, "Job")?.into_iter().filter_map(job).collect())
}

pub fn nodes(document: &str) -> Result<Vec<Node>> {
    if document.trim().is_empty() {
        bail!("it is empty");
    }
    let node = |element: &str| {
        let list = |tag: &str| field(element, tag).unwrap_or_default().split(',');
        let mut jobs: Vec<TorqueId> =
            list("jobs").filter_map(|slot| TorqueId::parse(slot.split_once('/')?.1)).collect();
        jobs.shared_sort();
        jobs.dedup();
        Some(Node {
            name: field(element, "name")?.to_owned(),
            states: list("state").map(str::to_owned).collect(),
            jobs,
            reported: list("status").find_map(|pair| epoch(pair.strip_prefix("rectime=")?)),
            note: field(element, "note").unwrap_or_default().to_owned(),
        })
    };
    Ok(elements(document, "Node")?.into_iter().filter_map(node).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const COMPLETED: &str = include_str!("../../../../tests/fixtures/torque-6.1/qstat-t-x-completed.xml");
    const BUSY: &str = include_str!("../../../../tests/fixtures/torque-6.1/pbsnodes-a-x-busy.xml");

    #[test]
    fn the_recorded_jobs_read() {
        let jobs = jobs(COMPLETED, "").unwrap();
        let brief = |job: &Job| format!("{} {} {} {:?}", job.id, job.state, job.starts, job.exit_status);
        let expected = "0 C 1 Some(0);1 C 1 Some(0);2 C 1 Some(3);3 C 1 Some(271);4[1] C 1 Some(0);4[2] C 1 Some(0);\
            4[3] C 1 Some(0);5 C 0 None;6 C 2 Some(0);7 C 2 Some(0);8 R 1 None";
        assert_eq!(jobs.iter().map(brief).collect::<Vec<_>>().join(";"), expected);
        let member = &jobs[4];
        assert_eq!((member.name.as_str(), member.node.as_deref()), ("arr-1", Some("worker2")));
        assert_eq!((member.started, member.ended), (epoch("1798211623"), epoch("1798211628")));
    }

    #[test]
    fn the_recorded_nodes_read() {
        let node = &nodes(BUSY).unwrap()[1];
        assert_eq!(node.jobs.iter().map(ToString::to_string).collect::<Vec<_>>(), ["3", "4[1]"]);
        assert_eq!((node.name.as_str(), node.reported), ("worker2", epoch("1798211621")));
        assert_eq!(node.states, ["job-exclusive"]);
    }

    #[test]
    fn another_job_with_an_ampersand_hides_nothing() {
        assert_eq!(jobs(&COMPLETED.replace("sleep3", "a&b"), "arr").unwrap().len(), 3);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_listing_that_was_cut_short_is_refused(end in 1..COMPLETED.trim_end().len()) {
            prop_assert!(jobs(&COMPLETED[..end], "").is_err());
        }
    }
}
