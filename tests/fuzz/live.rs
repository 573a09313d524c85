//! What a live run reads of Kubernetes, and of its workers' output.

use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Input, write};
use crate::engine::analysis::HistoryBuilder;
use crate::engine::model::event::EventSink;
use crate::engine::model::{Span, Time, WorkerId};
use crate::live::log_tail::Facts;
use crate::live::worker::{Hosted, Transcript};
use crate::plan::framework::Framework;
use crate::pool::kubernetes::pod::Pod;
use crate::pool::kubernetes::pods::Pods;
use crate::store::event_log::EventLog;
use crate::store::log_reader::LogReader;

pub fn pods(input: Input<'_>) -> Result<()> {
    let (object, container): (Value, _) = (serde_json::from_slice(input.0)?, input.choose([None, Some("worker")]));
    let kubectl = serde_json::from_value(json!({"context": "", "namespace": ""}))?;
    let pods = Pods::of_deployment(kubectl, &object, container.map(str::to_owned));
    black_box(pods.change(json!({"type": "DELETED", "object": object}).to_string().as_bytes())?);
    Pod::read(&object, container).map(drop).context("no pod")
}

/// However the output is cut into pieces, it makes the same events.
pub fn transcript(input: Input<'_>) -> Result<()> {
    static HOSTED: LazyLock<[Hosted; 3]> = LazyLock::new(|| {
        [Framework::Celery, Framework::Rq, Framework::Sidekiq].map(|framework| Hosted {
            command: String::new(),
            patterns: framework.patterns(),
            printed_ends: framework.patterns(),
            patience: Span::secs(1),
            takes_numbers: true,
            is_celery: framework == Framework::Celery,
        })
    });
    let logged = |piece: usize| -> Result<Vec<u8>> {
        let file = write("transcript/w1.jsonl", "");
        fs::remove_file(&file)?;
        let (hosted, log) =
            (input.choose(HOSTED.each_ref()).clone(), EventLog::new(Path::new("transcript"), "w1".into()));
        let mut transcript = Transcript::new(hosted, "abc".into(), WorkerId::new("w1"), log, Span::ZERO)?;
        [input.0, b"\n"].concat().chunks(piece).for_each(|piece| transcript.read(piece, Time::ZERO));
        transcript.break_off(Time::ZERO, None);
        transcript.finish(false)?;
        Ok(fs::read(file).unwrap_or_default())
    };
    assert_eq!(logged(7)?, logged(usize::MAX)?);
    let (mut reader, mut history, mut facts) =
        (LogReader::new("transcript".into()), HistoryBuilder::default(), Facts::default());
    reader.read_new(|record| {
        history.record(record.at, record.event.clone());
        facts.learn(record.at, record.event);
    })?;
    assert!(reader.damage(false).is_empty());
    black_box((facts.awaited_retries(), facts.running_attempts()));
    ensure!(!history.finish().jobs.is_empty(), "no job");
    Ok(())
}
