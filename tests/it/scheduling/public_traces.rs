//! KTH-SP2 from the Parallel Workloads Archive. The per-event figures are those of pyss; the others come from a
//! separate simulator.

use super::{assert_near, attempts};
use crate::sandbox::{Sandbox, provided};

/// The flags, the sum of waits, the mean bounded slowdown, the makespan, and the sum of id × start modulo 10^9 + 7.
const KTH: [(&str, f64, f64, f64, u64); 6] = [
    ("fcfs", 10_075_905_909.0, 6_814.973_310, 29_379_608.0, 713_117_395),
    ("easy", 194_720_954.0, 92.576_540, 29_363_626.0, 367_286_363),
    ("conservative", 208_211_808.0, 88.997_275, 29_363_626.0, 3_750_598),
    ("easy --simultaneous per-instant", 194_655_880.0, 92.687_654, 29_363_626.0, 403_465_626),
    ("conservative --simultaneous per-instant", 208_373_805.0, 88.966_564, 29_363_626.0, 277_950_100),
    ("easy --requests exact", 180_218_700.0, 71.722_385, 29_363_626.0, 90_145_581),
];

#[test]
#[ignore = "needs EPUMGMT_PUBLIC_DATA"]
fn public_data_kth_matches_to_the_checksum() {
    let sandbox = Sandbox::new();
    let trace = format!("{}/swf/KTH-SP2-1996-2.swf.gz", provided("EPUMGMT_PUBLIC_DATA"));
    for (index, (flags, waits, slowdown, makespan, checksum)) in KTH.into_iter().enumerate() {
        let stated = if flags.contains("--requests") { "" } else { "--requests stated" };
        let ran = sandbox.ok(&format!("schedule -n kth{index} -f '{trace}' {stated} --json --scheduler {flags}"));
        let summary = ran.prints("dropped 8 of 28489 records").prints("cut 475 run times").json();
        assert_eq!(summary["jobs"]["completed"], 28_481);
        assert_near(&summary["wait_s"]["mean"], waits / 28_481.0, 1e-6, flags);
        assert_near(&summary["makespan_s"], makespan, 0.0, flags);
        assert_near(&summary["batch"]["mean_bounded_slowdown"], slowdown, 1e-6, flags);
        assert_near(&summary["batch"]["utilization"], if index == 0 { 0.685_240 } else { 0.685_613 }, 1e-6, flags);
        let jobs = attempts(&sandbox, &format!("kth{index}"));
        let sum: u64 = jobs.iter().map(|(id, runs)| id.parse::<u64>().unwrap() * runs[0][0] as u64).sum();
        assert_eq!(sum % 1_000_000_007, checksum, "{flags}");
    }
}

#[test]
#[ignore = "needs EPUMGMT_PUBLIC_DATA"]
fn public_data_ctc_keeps_its_six_jobs_without_a_request_unless_told_not_to() {
    let trace = format!("{}/swf/CTC-SP2-1996-3.1-cln.swf.gz", provided("EPUMGMT_PUBLIC_DATA"));
    for (flag, jobs) in [("", 77_205), ("--requests stated", 77_199)] {
        let summary = Sandbox::new().ok(&format!("schedule -f '{trace}' --scheduler easy --json {flag}")).json();
        assert_eq!(summary["jobs"]["completed"], jobs);
    }
}
