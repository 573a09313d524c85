//! Drives bench.py, whose machines are real SSH servers on loopback addresses.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::sandbox::{BINARY, Sandbox, provided, shipped, wait_until};
use crate::services::free_ports;

pub struct Bench {
    process: Child,
    dir: TempDir,
    pub port: u16,
}

impl Bench {
    pub fn start(moto_port: Option<u16>) -> Self {
        let (dir, port) = (TempDir::with_prefix("epu-").unwrap(), free_ports());
        let mut command = Command::new("python3");
        command.args(["-B", &shipped("tests/it/machines/bench.py")]).arg(dir.path()).args([&port.to_string(), BINARY]);
        command.args(moto_port.map(|port| port.to_string())).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut process, mut greeting) = (command.spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut greeting).unwrap();
        let bench = Self { process, dir, port };
        assert_eq!(greeting, "ready\n");
        bench
    }

    pub fn post(&self, path: &str, request: Value) -> Value {
        let (mut stream, body) = (TcpStream::connect(("127.0.0.1", self.port)).unwrap(), request.to_string());
        write!(stream, "POST /{path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        serde_json::from_str(answer.split_once("\r\n\r\n").expect("the bench failed").1).unwrap()
    }

    /// Boots a machine whose host key the SSH configuration knows. `variables` may set its SKEW and ARCH.
    pub fn add_host(&self, address: &str, mut variables: Value) {
        variables["address"] = json!(address);
        self.post("host", variables);
        wait_until("sshd", || TcpStream::connect((address, self.port + 1)).is_ok());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// A plan with the shared broker. JSON is YAML too.
    pub fn plan(&self, mut pool: Value, workers: u32) -> Value {
        pool["ssh"] = json!({"config": self.path("ssh_config")});
        pool["binary"] = json!({"installed": BINARY});
        json!({
            "queue": {"type": "amqp", "url": provided("EPUMGMT_TEST_AMQP_URL")},
            "pool": pool,
            "controller": {"interval": 0.2, "restart_after": 1, "policy": {"type": "preserve-n", "n": workers}},
        })
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        // This closes its input, upon which it destroys its machines.
        _ = self.process.wait();
    }
}

/// The workers that the pool itself lists, oldest first.
pub fn workers(sandbox: &Sandbox, run: &str) -> Vec<Value> {
    sandbox.ok(&format!("find-workers -n {run} --json")).json()["workers"].as_array().unwrap().clone()
}

/// For jobs that were submitted to idle workers whose clocks are 5 s off. Uncorrected, some would start before they
/// were submitted, and others 5 s after.
#[track_caller]
pub fn assert_prompt_starts(sandbox: &Sandbox, run: &str, jobs: usize) {
    let attempts = sandbox.ok(&format!("export -n {run} --table attempts")).csv();
    let first = attempts.iter().filter(|attempt| attempt["job"].parse::<usize>().unwrap() < jobs);
    let mut starts: Vec<f64> = first.map(|attempt| attempt["start_s"].parse().unwrap()).collect();
    starts.sort_by(f64::total_cmp);
    assert!(starts[..jobs].iter().all(|start| (-0.5..3.5).contains(start)), "{starts:?}");
}
