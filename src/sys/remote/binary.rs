//! Gets the epumgmt binary onto another machine, and checks that it runs there.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;

use super::{Agent, Script, Unfit, Word};
use crate::sys::exit::{Exit, OrExit};
use crate::sys::secret::SecretUrl;

const TRANSFER_TIMEOUT: Duration = Duration::from_secs(900);
/// More at once would only make the first worker later.
static UPLOADS: Semaphore = Semaphore::const_new(8);

/// ELF's number for each architecture, and what `uname -m` calls it.
const ARCHITECTURES: [(u16, &str); 4] = [(62, "x86_64"), (183, "aarch64"), (21, "ppc64le"), (243, "riscv64")];

#[derive(Clone, Debug)]
pub enum Binary {
    Copied(PathBuf),
    Downloaded { url: SecretUrl, sha256: String },
    Installed(String),
}

/// `None` for an architecture that is not in our list.
async fn architecture(path: &Path) -> Result<Option<&'static str>> {
    let mut header = Vec::new();
    let read = async { tokio::fs::File::open(path).await?.take(20).read_to_end(&mut header).await };
    read.await.with_context(|| format!("cannot read the binary {}", path.display()))?;
    let [0x7f, b'E', b'L', b'F', .., low, high] = header[..] else {
        bail!("{} is not a Linux binary; make one with scripts/build-static and name it in pool.binary", path.display())
    };
    Ok(ARCHITECTURES.iter().find(|(number, _)| *number == u16::from_le_bytes([low, high])).map(|(_, name)| *name))
}

impl Binary {
    /// Refuses what can be seen to be wrong before any machine is asked for.
    pub async fn check(&self) -> Result<()> {
        match self {
            Self::Copied(path) => architecture(path).await.map(drop).or_exit(Exit::Usage),
            Self::Downloaded { .. } | Self::Installed(_) => Ok(()),
        }
    }

    /// Its path on the machine.
    pub fn word(&self) -> Word {
        match self {
            Self::Installed(path) => path.into(),
            Self::Copied(_) | Self::Downloaded { .. } => Word::Inside("epumgmt".to_owned()),
        }
    }

    /// Makes the run's folder, and does all of the installing that the machine can do by itself.
    pub fn install_script(&self, script: Script) -> Result<Script> {
        let mut script = script.line("prepare");
        if let Self::Downloaded { url, sha256 } = self {
            script = script.call("download", [url.expose(), &sha256.to_lowercase()])?;
        }
        script.call("try_binary", [self.word()])
    }

    /// Safe to repeat.
    pub async fn install(&self, agent: &Agent) -> Result<()> {
        if let Self::Copied(path) = self {
            let question = Script::default().line(r#"prepare; uname -m; [ -x "$dir/epumgmt" ] || echo "$dir""#);
            let answer = agent.run(&question).await?.text().into_owned();
            if let [theirs, dir] = answer.lines().collect::<Vec<_>>()[..] {
                if let Some(ours) = architecture(path).await?.filter(|&ours| ours != theirs) {
                    let fix = "build one with scripts/build-static, and name it in pool.binary";
                    let cause = format!("{} is {theirs}, but {} is for {ours}; {fix}", agent.shell, path.display());
                    return Err(Unfit(cause).into());
                }
                let _turn = UPLOADS.acquire().await?;
                let copied = tokio::time::timeout(TRANSFER_TIMEOUT, upload(agent, path, dir)).await;
                copied.unwrap_or_else(|late| Err(late.into())).context("the binary could not be copied")?;
            }
        }
        agent.run_within(&self.install_script(Script::default())?, TRANSFER_TIMEOUT).await.map(drop)
    }
}

async fn upload(agent: &Agent, path: &Path, dir: &str) -> Result<()> {
    let file = tokio::fs::File::open(path).await?;
    // A connection that breaks looks like the end of the file, hence the length.
    let receive = r#"cd "$1" && cat >.$$ && [ $(wc -c <.$$) -eq $2 ] && chmod +x .$$ && mv .$$ epumgmt"#;
    let length = file.metadata().await?.len().to_string();
    let mut child = agent.shell.spawn(&agent.sh().args(["-c", receive, "sh", dir, &length]))?;
    let mut stdin = child.stdin.take().context("ssh has no input")?;
    let send =
        async move { tokio::io::copy_buf(&mut tokio::io::BufReader::with_capacity(1 << 20, file), &mut stdin).await };
    let (sent, output) = tokio::join!(send, child.wait_with_output());
    let output = output?;
    if !output.status.success() {
        bail!("{}: {}", agent.shell, String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(sent.map(drop)?)
}
