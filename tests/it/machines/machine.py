"""A stand-in for a machine: an sshd on a loopback address, in a process namespace of its own."""

import email
import ipaddress
import json
import os
import shlex
import subprocess
from pathlib import Path

# A machine's PATH is one folder, in which these names are only ever stand-ins.
POWER = ["shutdown", "poweroff", "halt", "reboot", "systemctl", "init", "telinit", "loginctl"]
STAND_INS = {name: 'touch "$MACHINE/off"' for name in POWER} | {
    "sudo": 'shift; exec "$@"',
    "cloud-init": """case $1 in
        query) basename "$MACHINE" ;;
        status) until [ -e "$MACHINE/booted" ]; do sleep 0.1; done ;;
    esac""",
    "tail": 'while [ -e "$MACHINE/stall" ]; do touch "$MACHINE/stalled"; sleep 0.1; done; exec /usr/bin/tail "$@"',
    "uname": 'if [ "$1" = -m ] && [ -n "$ARCH" ]; then echo "$ARCH"; else exec /bin/uname "$@"; fi',
}

SKEW_SOURCE = """
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && getenv("SKEW")) time->tv_sec += atoi(getenv("SKEW"));
    return result;
}
"""


def write_script(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)


def make_key(path: Path) -> str:
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class Rack:
    """What all machines share: their programs, their SSH port, and the client's key and configuration."""

    def __init__(self, folder: Path, ssh_port: int, variables: dict[str, str]) -> None:
        self.folder, self.ssh_port = folder, ssh_port
        programs = folder / "bin"
        self.variables = variables | {"PATH": str(programs)}
        programs.mkdir()
        for name, text in STAND_INS.items():
            write_script(programs / name, f"#!/bin/sh\n{text}\n")
        for program in Path("/usr/bin").iterdir():
            if program.name not in STAND_INS:
                (programs / program.name).symlink_to(program)
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-o", folder / "skew.so", "-"], input=SKEW_SOURCE.encode(), check=True
        )
        make_key(folder / "client")
        (folder / "ssh_config").write_text(
            f"Port {ssh_port}\nIdentityFile {folder}/client\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"UserKnownHostsFile {folder}/known_hosts\nGlobalKnownHostsFile none\nStrictHostKeyChecking yes\n"
            "KexAlgorithms curve25519-sha256\n"
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)


class Machine:
    def __init__(self, rack: Rack, name: str, address: str, variables: dict[str, str], user_data: bytes = b"") -> None:
        assert ipaddress.ip_address(address).is_loopback
        self.folder = folder = rack.folder / name
        (folder / "home").mkdir(parents=True)
        self.host_key = make_key(folder / "host")
        variables = rack.variables | variables | {"MACHINE": str(folder), "HOME": str(folder / "home")}
        if "SKEW" in variables:
            variables["LD_PRELOAD"] = str(rack.folder / "skew.so")
        enter = shlex.join(["/usr/bin/env", "-i", *(f"{name}={value}" for name, value in variables.items())])
        login = f'cd {folder}/home && exec {enter} sh -c "$SSH_ORIGINAL_COMMAND"'
        write_script(folder / "login", f"#!/bin/sh\nwhile [ -e {folder}/hung ]; do sleep 0.1; done\n{login}\n")
        (folder / "sshd_config").write_text(
            f"ListenAddress {address}:{rack.ssh_port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\nUsePAM no\n"
            f"AuthorizedKeysFile {rack.folder}/client.pub\nPasswordAuthentication no\nPermitUserRC no\n"
            f"SetEnv HOME={folder}/home\nForceCommand {folder}/login\n"
        )
        boot = [f"/usr/sbin/sshd -D -e -f {folder}/sshd_config &"]
        boot += [f"{enter} {script}" for script in self.unpack(user_data)]
        boot += [f": >{folder}/booted", "wait"]
        as_user = ["--user", "--map-current-user"] if os.geteuid() else []
        namespace = ["unshare", *as_user, "--pid", "--fork", "--kill-child", "--mount-proc"]
        with (folder / "console").open("w") as console:
            command = [*namespace, "/bin/sh", "-c", "\n".join(boot)]
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=console, stderr=console, cwd=folder
            )

    def unpack(self, user_data: bytes) -> list[Path]:
        """The scripts in the order in which cloud-init runs them: boot hooks, then the others by name.

        Of a #cloud-config, which must be JSON here, only runcmd is carried out.
        """
        scripts = []
        for part in email.message_from_bytes(user_data).walk():
            name, content = str(part.get_filename()), part.get_payload(decode=True)
            text = content.decode() if isinstance(content, bytes) else ""
            if text.startswith("#cloud-config"):
                name, text = "runcmd", "\n".join(["#!/bin/sh", *json.loads(text.split("\n", 1)[1])["runcmd"]])
            if text.startswith("#!"):
                write_script(self.folder / name, text)
                scripts.append((part.get_content_type() != "text/cloud-boothook", self.folder / name))
        return [path for _, path in sorted(scripts)]

    def wants_off(self) -> bool:
        return (self.folder / "off").exists()

    def destroy(self) -> None:
        """The namespace's first process dies with this one, and takes all the others with it."""
        self.process.kill()
        self.process.wait()
