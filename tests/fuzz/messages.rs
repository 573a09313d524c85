//! Event logs, and what comes from brokers, workers and scaling programs.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::sync::LazyLock;

use anyhow::Result;

use super::{Input, write};
use crate::engine::control::policy::command::Answer;
use crate::engine::model::patterns::Patterns;
use crate::evidence::celery::event::CeleryEvent;
use crate::evidence::read_event;
use crate::plan::framework::Framework;
use crate::queue::{JobMessage, MessageFormat, celery};
use crate::store::log_reader::LogReader;

pub fn messages(input: Input<'_>) -> Result<()> {
    static PATTERNS: LazyLock<[Patterns; 3]> =
        LazyLock::new(|| [Framework::Celery, Framework::Rq, Framework::Sidekiq].map(Framework::patterns));
    let body = celery::unwrap(input.0).unwrap_or(input.0.to_vec());
    black_box(Vec::from_iter(CeleryEvent::all_in(&body).into_iter().map(CeleryEvent::news)));
    black_box(serde_json::from_slice::<Answer>(&body).is_ok());
    if let Ok(Some(job)) = JobMessage::read(&body) {
        assert_eq!(JobMessage::read(&MessageFormat::Epumgmt.write(&job)?)?, Some(job));
    }
    if !body.starts_with(b"{") {
        black_box(PATTERNS[body.len() % PATTERNS.len()].read(&input.text()));
    }
    event_log(input)
}

/// The log's reader has a fast path, which must read what the JSON parser does.
fn event_log(input: Input<'_>) -> Result<()> {
    // The first line never takes that path.
    let log = [b"\n", input.0, b"\n"].concat();
    let (mut reader, mut read) = (LogReader::new(write("events/w1.jsonl", &log).with_file_name("")), Vec::new());
    reader.read_new(|record| read.push(format!("{record:?}")))?;
    black_box(reader.damage(true));
    let lines = log.split(|&byte| byte == b'\n').filter(|line| str::from_utf8(line).is_ok());
    let (records, mut seen) = (lines.filter_map(|line| read_event(line).unwrap()), BTreeSet::new());
    let records = Vec::from_iter(records.filter(|record| seen.insert((record.source.clone(), record.seq))));
    assert_eq!(read, Vec::from_iter(records.iter().map(|record| format!("{record:?}"))));
    for record in records {
        let line = record.to_line()?;
        assert_eq!(read_event(&line)?.unwrap().to_line()?, line);
    }
    Ok(())
}
