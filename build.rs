//! Records the commit being built, so that `find-versions` can tell builds apart.

use std::path::Path;
use std::process::Command;

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| text.trim().to_owned())
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=EPUMGMT_COMMIT");
    // An unpacked crate may sit inside someone else's repository.
    if std::env::var_os("EPUMGMT_COMMIT").is_some() || !Path::new(".git").exists() {
        return;
    }
    if let Some(commit) = git(&["rev-parse", "--short=12", "HEAD"]) {
        println!("cargo::rustc-env=EPUMGMT_COMMIT={commit}");
    }
    if let Some(reflog) = git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|path| Path::new(path).exists()) {
        println!("cargo::rerun-if-changed={reflog}");
    }
}
