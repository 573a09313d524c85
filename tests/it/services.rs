//! A throw-away server of a test's own, for tests that fill, stop or restart it.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};

use tempfile::TempDir;

use crate::sandbox::{Ran, shipped};

const PORTS_EACH: u16 = 40;

/// Below the kernel's range for outgoing connections, and apart from other test processes' as far as can be told.
pub fn free_ports() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    loop {
        let block = ((std::process::id() % 250) as u16 * 37 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 250;
        let first = 10_000 + block * PORTS_EACH;
        if (first..first + PORTS_EACH).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok()) {
            return first;
        }
    }
}

pub struct Service {
    name: &'static str,
    /// The server's own folder, with its `env` file, pid files and logs.
    pub dir: PathBuf,
    pub port: u16,
    _parent: TempDir,
}

impl Service {
    /// Runs `scripts/services/NAME-up.sh` with these variables set.
    pub fn start(name: &'static str, settings: &[(&str, &str)]) -> Self {
        let parent = TempDir::with_prefix("epu-").unwrap();
        // munged insists that everyone may enter the folders above its socket.
        std::fs::set_permissions(parent.path(), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        let service = Self { name, dir: parent.path().join(name), port: free_ports(), _parent: parent };
        let mut up = script(&format!("{name}-up.sh"), &service.dir);
        Ran::from(up.env("BASE_PORT", service.port.to_string()).envs(settings.iter().copied()).output().unwrap())
            .exits(0);
        service
    }

    /// Runs bash with the server's environment, `$D` for its folder and the functions of `lib.sh`.
    pub fn bash(&self, commands: &str) -> Ran {
        let prelude = r#"D=$1; . "$2"; [[ ! -f $D/env ]] || . "$D/env"; cd "$D"; "#;
        let mut bash = Command::new("bash");
        bash.args(["-c", &format!("{prelude}{commands}"), "bash"])
            .arg(&self.dir)
            .arg(shipped("scripts/services/lib.sh"));
        bash.output().unwrap().into()
    }

    /// A variable of the server's `env` file.
    pub fn variable(&self, name: &str) -> String {
        self.bash(&format!("printf %s \"${name}\"")).exits(0).stdout
    }
}

fn script(name: &str, argument: &Path) -> Command {
    let mut command = Command::new(shipped(&format!("scripts/services/{name}")));
    command.arg(argument);
    command
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = match self.name {
            "slurm" => script("slurm-down.sh", &self.dir).output(),
            name => script(&format!("{name}-up.sh"), Path::new("down")).arg(&self.dir).output(),
        };
    }
}
