"""How late the driver's events are, with 100 local workers and 200 events a second."""

from benchmarks.harness import Bench

WORKERS = 100
EVENTS_PER_SECOND = 200
SECONDS = 30


def run(bench: Bench) -> None:
    (bench.folder / "plan.yaml").write_text(f"controller: {{policy: {{n: {WORKERS}}}}}\n")
    events = EVENTS_PER_SECOND * SECONDS
    # Jobs of 0.4 s keep 80 workers busy. One event a second is a KILL.
    lines = [
        f"KILL {n / EVENTS_PER_SECOND} 1"
        if n % EVENTS_PER_SECOND == 99
        else f"SUBMIT {n / EVENTS_PER_SECOND} 1 0.4 {n}"
        for n in range(events)
    ]
    (bench.folder / "workload.def").write_text("\n".join(lines))
    summary = bench.epumgmt("run -p plan.yaml -f workload.def --json").json()
    bench.report("workers at once", summary["nodes"]["peak"], at_least=WORKERS)
    bench.report("jobs completed", summary["jobs"]["completed"], at_least=events - SECONDS)
    bench.report("lag p50", summary["lag_ms"]["p50"], "ms")
    bench.report("lag p99", summary["lag_ms"]["p99"], "ms", at_most=5)
    bench.report("wait p50", summary["wait_s"]["p50"] * 1000, "ms")
    bench.report("the demo, from start to report", bench.epumgmt("run").wall_s, "s")
