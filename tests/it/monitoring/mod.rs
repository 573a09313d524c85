//! `monitor` and `whitespace`.

mod awkward_sacct;
mod daemon;
mod flags;
mod history;
mod prometheus;
mod real_slurm;
mod saved_output;
mod status;
mod usage;
mod whitespace;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::sandbox::{Ran, Running, Sandbox, shipped, wait_for};

fn recording(name: &str) -> String {
    shipped(&format!("tests/fixtures/slurm-22.05/{name}"))
}

/// Runs `whitespace` on this sacct output.
fn whitespace(sacct: impl AsRef<[u8]>, options: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("sacct.txt", sacct);
    sandbox.run(&format!("whitespace --sacct sacct.txt {options}"))
}

fn report(sacct: &str) -> Value {
    whitespace(sacct, "--state all --top all --json").exits(0).json()
}

/// One field of every entry of a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

/// A monitor that samples every second and serves on a port of its own.
struct Monitor {
    process: Running,
    address: String,
}

impl Monitor {
    fn start(sandbox: &Sandbox, options: &str) -> Self {
        let process = sandbox.start(&format!("monitor --interval 1s --listen 127.0.0.1:0 {options}"));
        let address = wait_for("the monitor to listen", || {
            let said = process.stderr();
            assert!(!said.starts_with("error: "), "{said}");
            Some(said.split_once("Serving http://")?.1.split_once("/\n")?.0.to_owned())
        });
        Self { process, address }
    }

    /// The whole response, with its status line.
    fn get_from(&self, host: &str, path: &str) -> String {
        get(&self.address, host, path).unwrap()
    }

    fn get(&self, path: &str) -> String {
        self.get_from(&self.address, path)
    }

    fn metric(&self, series: &str) -> Option<f64> {
        metric(&self.get("/metrics"), series)
    }

    #[track_caller]
    fn wait_for_metric(&self, series: &str, wanted: impl Fn(f64) -> bool) -> f64 {
        wait_for(series, || self.metric(series).filter(|value| wanted(*value)))
    }
}

fn get(address: &str, host: &str, path: &str) -> std::io::Result<String> {
    let (mut stream, mut response) = (TcpStream::connect(address)?, String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes())?;
    stream.read_to_string(&mut response).map(|_| response)
}

fn metric(metrics: &str, series: &str) -> Option<f64> {
    metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

/// The single samples of one series in the sandbox's history, oldest first.
fn samples(sandbox: &Sandbox, series: &str) -> Vec<f64> {
    let db = rusqlite::Connection::open(sandbox.path("home/monitor/local.sqlite")).unwrap();
    let query = "SELECT total FROM points JOIN series ON series = id WHERE name = ?1 AND step_s = 0 ORDER BY at";
    db.prepare(query).unwrap().query_map([series], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
