//! What users write in YAML.

use std::hint::black_box;
use std::path::{Component, Path};

use anyhow::{Result, ensure};

use super::{Input, any_accepts};
use crate::engine::model::{JobId, Span, Speed};
use crate::engine::workload::Workload;
use crate::plan::cluster::ClusterFile;
use crate::plan::manifest::{self, Manifest};
use crate::plan::masking::Masking;
use crate::plan::references::Values;
use crate::plan::settings::{self, Assignment};
use crate::plan::yaml::{Document, value_at};
use crate::plan::{Plan, PlanFile};
use crate::queue::{Call, JobMessage, MessageFormat};
use crate::study::experiment::Experiment;

fn refuse_outside_files(document: &Document) -> Result<()> {
    for section in ["pool.manifest", "controller.policy.manifest"].map(|path| value_at(document.root(), path)) {
        for file in [section, &section["file"]].into_iter().filter_map(|file| file.as_str()) {
            let is_inside = Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
            ensure!(is_inside && !file.starts_with('-'), "{file} is not in the scratch folder");
        }
    }
    Ok(())
}

fn assignments(texts: &[String]) -> Vec<Assignment> {
    texts.iter().filter_map(|text| text.parse().ok()).collect()
}

pub fn plan(input: Input<'_>) -> Result<()> {
    let (text, settings) = input.text_and_settings();
    refuse_outside_files(&Document::parse(&text, "input")?)?;
    let mut file = PlanFile::parse(text, "input")?;
    black_box(file.document.refuse_blanks().is_ok());
    for assignment in assignments(&settings) {
        let mut document = file.document.clone();
        document.set(&assignment.key, assignment.value.clone())?;
        refuse_outside_files(&document)?;
        black_box(settings::describe(std::slice::from_ref(&assignment)));
        file = file.with(&[assignment])?;
        // A run stores this text.
        PlanFile::parse(file.text.clone(), "stored").unwrap();
    }
    black_box(input.choose([Masking::Patterns, Masking::Arguments]).text(file.document.root()));
    black_box((file.check_live().is_ok(), manifest::patches(&file.document)?));
    use_plan(&file.plan)?;
    file.filled(&Values::from([("broker.url".to_owned(), "amqp://a b".to_owned())])).map(drop)
}

fn use_plan(plan: &Plan) -> Result<()> {
    let workload = Workload::parse("SUBMIT 0 5 30 0\nKILL 5 1\n", "workload")?;
    black_box((plan.workload_flaw(&workload), plan.rules(Speed::REAL), plan.deadline(&workload, Speed::REAL)));
    let (job, retries) = (&plan.job, plan.delivery().retries);
    let (args, kwargs) = (job.args.clone().into(), job.kwargs.clone().into());
    let call = Call { task: job.task.clone(), args, kwargs, retries, seed: 0 };
    let format = match job.message() {
        Some(template) => MessageFormat::Template(template, call),
        None => MessageFormat::Line(call),
    };
    let second = Span::secs(1);
    format.write(&JobMessage { run: "run".into(), replay: 1, job: JobId(7), sleep: second, work: second }).map(drop)
}

pub fn manifest(input: Input<'_>) -> Result<()> {
    let (text, settings) = input.text_and_settings();
    let mut manifest = Manifest::parse(&text, "input", input.choose([None, None, None, Some("worker")]))?;
    let changes = assignments(&settings);
    manifest.set(changes.iter().map(|change| (change.key.as_str(), &change.value)))?;
    black_box(manifest.scaling()?.find("queue").ok());
    let section = serde_json::json!({"type": "kubernetes", "manifest": {"file": "input", "text": text}});
    let plan = match input.choose([true, false, true]) {
        true => serde_json::json!({"pool": section, "controller": {"policy": {"type": "kubernetes"}}}),
        false => serde_json::json!({"controller": {"policy": section}}),
    };
    PlanFile::parse(plan.to_string(), "plan").map(drop)
}

pub fn cluster_or_experiment(input: Input<'_>) -> Result<()> {
    let file = input.file();
    any_accepts([
        ClusterFile::read(&file).and_then(|cluster| cluster.jobs()).map(drop),
        Experiment::read(&file, None).map(drop),
    ])
}
