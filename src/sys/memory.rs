//! Refuses work that cannot fit in memory.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use anyhow::Result;
use rustix::process::{Resource, getrlimit};

use super::exit::Exit;

/// Less than this is not worth asking about.
const TRIFLE: u64 = 32 << 20;

/// Call before taking `bytes` more. `work` completes "… takes about 3 GB of memory".
pub fn require(bytes: u64, work: impl Display) -> Result<()> {
    let gigabytes = |bytes: u64| format!("{:.2} GB", bytes as f64 / 1e9);
    match (bytes > TRIFLE).then(room).flatten() {
        Some((room, bound)) if bytes > room => Err(Exit::Environment.because(format!(
            "{work} takes about {} of memory, and {bound} leaves {}; use less input, or allow more memory",
            gigabytes(bytes),
            gigabytes(room)
        ))),
        _ => Ok(()),
    }
}

/// How many more bytes this process can have, and what bounds that.
pub fn room() -> Option<(u64, &'static str)> {
    let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
    let (own, machine) = (read("/proc/self/status"), read("/proc/meminfo"));
    let left = |limit: Option<u64>, used: &str| Some(limit?.saturating_sub(field(&own, used).unwrap_or(0)));
    let free = field(&machine, "MemAvailable:").map(|free| free + field(&machine, "SwapFree:").unwrap_or(0));
    let bounds = [
        (left(getrlimit(Resource::As).current, "VmSize:"), "`ulimit -v`"),
        (left(getrlimit(Resource::Data).current, "VmData:"), "`ulimit -d`"),
        (left(cgroup_limit(&read("/proc/self/cgroup"), Path::new("/sys/fs/cgroup")), "VmRSS:"), "the cgroup's limit"),
        (free, "this machine"),
    ];
    bounds.into_iter().filter_map(|(room, bound)| Some((room?, bound))).min()
}

/// The bytes in a line such as `VmRSS:  1024 kB`.
fn field(text: &str, name: &str) -> Option<u64> {
    let kibibytes = text.lines().find_map(|line| line.strip_prefix(name))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// The least limit of the process's group and of those above it, in either version of cgroups.
fn cgroup_limit(membership: &str, root: &Path) -> Option<u64> {
    let limits = membership.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group: &Path| fs::read_to_string(mount.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit).min()
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_cgroup_above_the_process_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in
            [("a/memory.max", "700\n"), ("a/b/memory.max", "max\n"), ("memory/memory.limit_in_bytes", "900\n")]
        {
            fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            fs::write(root.path().join(file), limit).unwrap();
        }
        let limits =
            ["0::/a/b\n", "4:memory:/unseen\n1:cpu:/a\n", "0::/\n"].map(|groups| cgroup_limit(groups, root.path()));
        assert_eq!(limits, [Some(700), Some(900), None]);
    }
}
