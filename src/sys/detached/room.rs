//! Keeps what unattended processes print from filling a disk.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

/// Of one log, before it is cut.
pub const HEAD_BYTES: u64 = 15 << 20;
/// Left for event logs and for others, unless the disk is small.
const RESERVE_BYTES: u64 = 256 << 20;

/// Whether the disk that `file` is on can take more output.
pub fn has_room(file: &File) -> bool {
    rustix::fs::fstatvfs(file).map_or(true, |disk| {
        disk.f_bavail.saturating_mul(disk.f_frsize)
            >= RESERVE_BYTES.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 20)
    })
}

/// For a process without a keeper, whose standard error is a file that it and its children append to.
pub fn trim_own_log() -> io::Result<()> {
    const NOTE: &[u8] = b"\n[epumgmt: the output is cut here]\n";
    const TAIL_BYTES: u64 = 1 << 20;
    let mut log = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    if log.metadata()?.len() > HEAD_BYTES + TAIL_BYTES {
        log.set_len(HEAD_BYTES)?;
        log.write_all(NOTE)?;
    }
    Ok(())
}
