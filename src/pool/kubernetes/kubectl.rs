//! The one way in which `kubectl` is run: always with the plan's context and namespace.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::task::{JoinHandle, spawn_local};

use crate::engine::model::wording::{printable, shortened};
use crate::plan::pool::kubernetes::KubernetesPlan;
use crate::sys::detached::end_with_parent;
use crate::sys::exit::{Exit, OrExit};
use crate::sys::secret::redact;

const TIMEOUT: Duration = Duration::from_secs(60);
/// Longer lines come in pieces. No object of Kubernetes is as long.
const LONGEST_LINE: u64 = 4 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kubectl {
    pub context: String,
    pub namespace: String,
    /// `KUBECONFIG` as the launch had it. In another shell the same context may be another cluster.
    kubeconfig: Option<String>,
}

/// A `kubectl` that prints until it is dropped.
pub struct Stream {
    child: Child,
    output: BufReader<ChildStdout>,
    complaints: JoinHandle<Vec<u8>>,
    line: Vec<u8>,
}

impl Kubectl {
    pub fn new(plan: &KubernetesPlan, working_dir: &Path) -> Self {
        let absolute = |files: String| {
            let files = files.split(':').filter(|file| !file.is_empty());
            Vec::from_iter(files.map(|file| working_dir.join(file).display().to_string())).join(":")
        };
        let kubeconfig = std::env::var("KUBECONFIG").ok().map(absolute);
        Self { context: plan.context.clone(), namespace: plan.namespace.clone(), kubeconfig }
    }

    fn spawn(&self, words: &[&str], stdin: Stdio) -> Result<Child> {
        // To kubectl, an empty one means the current one.
        anyhow::ensure!(
            !self.context.is_empty() && !self.namespace.is_empty(),
            "the pool needs a context and a namespace"
        );
        let mut command = Command::new("kubectl");
        command.args([format!("--context={}", self.context), format!("--namespace={}", self.namespace)]).args(words);
        command.env_remove("KUBECONFIG").envs(self.kubeconfig.iter().map(|files| ("KUBECONFIG", files)));
        // A user's preferences may add flags, such as one that asks before each deletion.
        command.env("KUBERC", "off").stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        // What a dead driver was about to create must not appear after the teardown.
        end_with_parent(command.as_std_mut(), Signal::KILL);
        command
            .spawn()
            .context("cannot run `kubectl`, which a kubernetes pool needs on the PATH")
            .or_exit(Exit::Environment)
    }

    pub async fn run(&self, words: &[&str]) -> Result<Vec<u8>> {
        self.feed(words, &[]).await
    }

    pub async fn feed(&self, words: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut child = self.spawn(words, Stdio::piped())?;
        let mut stdin = child.stdin.take().context("kubectl has no input")?;
        // One that stops reading says why.
        let fed = async move { _ = stdin.write_all(input).await };
        let finished = tokio::time::timeout(TIMEOUT, async { tokio::join!(fed, child.wait_with_output()).1 }).await;
        let cause = match finished {
            Ok(Ok(output)) if output.status.success() => return Ok(output.stdout),
            Ok(output) => complaint(&output?.stderr),
            Err(_) => format!("no answer in {} s", TIMEOUT.as_secs()),
        };
        Err(Exit::Environment.because(format!("`kubectl {}` failed in {self}: {cause}", words[0])))
    }

    /// `what` is a list of kinds, or one kind and a name.
    pub async fn get(&self, what: &[&str]) -> Result<Vec<Value>> {
        objects(&self.run(&[&["get", "--output=json"], what].concat()).await?)
    }

    pub fn stream(&self, words: &[&str]) -> Result<Stream> {
        let mut child = self.spawn(words, Stdio::null())?;
        let (output, mut errors) = child.stdout.take().zip(child.stderr.take()).context("kubectl has no output")?;
        let complaints = spawn_local(async move {
            let mut text = Vec::new();
            _ = errors.read_to_end(&mut text).await;
            text
        });
        Ok(Stream { child, output: BufReader::new(output), complaints, line: Vec::new() })
    }
}

impl std::fmt::Display for Kubectl {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "namespace `{}` of context `{}`", self.namespace, printable(&self.context))
    }
}

impl Stream {
    /// `None` at the end. Loses nothing if it is cancelled.
    pub async fn next_line(&mut self) -> Result<Option<Vec<u8>>> {
        (&mut self.output).take(LONGEST_LINE).read_until(b'\n', &mut self.line).await?;
        if !self.line.is_empty() {
            return Ok(Some(std::mem::take(&mut self.line)));
        }
        match self.child.wait().await?.success() {
            true => Ok(None),
            false => anyhow::bail!("{}", complaint(&(&mut self.complaints).await?)),
        }
    }
}

/// Those that kubectl printed, one after another or in a list.
pub fn objects(output: &[u8]) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for document in serde_json::Deserializer::from_slice(output).into_iter::<Value>() {
        let mut document = document.context("kubectl printed something other than JSON")?;
        match document.get_mut("items").and_then(Value::as_array_mut) {
            Some(items) => all.append(items),
            None => all.push(document),
        }
    }
    Ok(all)
}

/// Without the lines of kubectl's own log, which repeat it.
fn complaint(stderr: &[u8]) -> String {
    let is_logged = |line: &str| line.starts_with(['E', 'W', 'I']) && line.chars().nth(1).is_some_and(char::is_numeric);
    let text = String::from_utf8_lossy(stderr);
    let lines = text.lines().filter(|line| !is_logged(line) && !line.is_empty()).take(6);
    Vec::from_iter(lines.map(|line| printable(&shortened(&redact(line), 500)))).join("\n  ")
}
