//! Agreement with queueing theory.

use super::assert_near;
use crate::sandbox::Sandbox;

/// The chance that a job must wait in an M/M/c queue, with `load` in erlangs.
fn erlang_c(servers: u32, load: f64) -> f64 {
    let blocking = (1..=servers).fold(1.0, |blocking, k| load * blocking / (f64::from(k) + load * blocking));
    blocking / (1.0 - load / f64::from(servers) * (1.0 - blocking))
}

#[test]
fn poisson_load_agrees_with_erlang_c() {
    assert_near(erlang_c(2, 1.0), 1.0 / 3.0, 1e-12);
    // Four jobs a minute of a minute each: four erlangs, in 115,000 jobs for each pool.
    let line = "sweep --generate '--arrivals poisson:4/m --job-time exponential:1m --duration 5d' --seeds 4 \
                --set controller.policy.n=6,7 --json";
    let sweep = Sandbox::new().ok(line).json();
    for (servers, setting) in [6, 7].into_iter().zip(sweep["settings"].as_array().unwrap()) {
        let (waits, decay) = (erlang_c(servers, 4.0), (f64::from(servers) - 4.0) / 60.0);
        assert_near(setting["mean_wait_s"]["mean"].as_f64().unwrap(), waits / decay, 0.07);
        assert_near(setting["p95_wait_s"]["mean"].as_f64().unwrap(), (waits / 0.05).ln() / decay, 0.07);
    }
}
