//! What cloud-init does on a new instance. It is the same for a whole run, so a launch request can be repeated.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::engine::model::{Span, Time};
use crate::plan::pool::ec2::Ec2Plan;
use crate::pool::remote_workers::RemoteWorkers;
use crate::sys::exit::Exit;
use crate::sys::remote::{Script, Shell};

/// EC2's limit, before base64.
const MAX_BYTES: usize = 16 * 1024;
const BOUNDARY: &str = "==epumgmt-part==";
pub const AWAIT_CLOUD_INIT: &str = "cloud-init status --wait >/dev/null || true";
const POWER_OFF: &str = "shutdown -h now || poweroff -f";

/// A boot hook runs early in every boot, so neither a reboot nor a hanging script gets round it. `shutdown +MINUTES`
/// would not do: it needs systemd-logind, which is not up by then.
fn lifetime_hook(expires: Time) -> String {
    let wait = format!("while [ \"$(date +%s)\" -le {} ]; do sleep 2; done", expires.0 / 1_000_000);
    format!("#!/bin/sh\nsetsid sh -c '{wait}; {POWER_OFF}' </dev/null >/dev/null 2>&1 &\n")
}

/// The instance ends with its worker, however that ends. It waits in the background for cloud-init to finish, which
/// runs the `runcmd` of a `#cloud-config` after the scripts.
pub(super) fn worker_script(remote: &RemoteWorkers) -> Result<String> {
    let script = Script::default().line(AWAIT_CLOUD_INIT).line("node=$(cloud-init query v1.instance_id) || exit");
    let (script, command) = remote.command(remote.access.binary()?.install_script(script)?, Span::ZERO)?;
    let script = script.call("set --", command)?.line(r#"kept=yes; start "$node" 0 0 "$@" "$node" && await "$node""#);
    let program = remote.access.agent(Shell::Local, ".epumgmt".to_owned()).boot_program(&script)?;
    Ok(format!("#!/bin/sh\ncd \"${{HOME:-/root}}\" || exit\n{{ (\n{program}); {POWER_OFF}; }} >epumgmt.log 2>&1 &\n"))
}

pub fn compose(plan: &Ec2Plan, expires: Time, worker_script: Option<String>) -> Result<String> {
    // cloud-init finds the type of plain text from its first line.
    let parts = [
        ("cloud-boothook", "1-lifetime", Some(lifetime_hook(expires))),
        ("plain", "2-plan", plan.user_data.clone()),
        ("x-shellscript", "3-worker", worker_script),
    ];
    let mut text = format!("Content-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\nMIME-Version: 1.0\n\n");
    for (kind, name, content) in parts {
        let Some(mut content) = content else { continue };
        text += &format!("--{BOUNDARY}\nContent-Type: text/{kind}; charset=\"utf-8\"\n");
        if !content.is_ascii() {
            content = BASE64_STANDARD.encode(content);
            text += "Content-Transfer-Encoding: base64\n";
        }
        text += &format!("Content-Disposition: attachment; filename=\"{name}\"\n\n{content}\n");
    }
    text += &format!("--{BOUNDARY}--\n");
    if text.len() > MAX_BYTES {
        let cause = format!("the user data comes to {} bytes, and EC2 takes {MAX_BYTES}", text.len());
        return Err(Exit::Usage.because(format!("{cause}; shorten `user_data`")));
    }
    Ok(text)
}
