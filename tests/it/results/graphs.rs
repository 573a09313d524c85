use std::fs;
use std::process::Command;

use super::{labels, store, with_demo};
use crate::sandbox::{Ran, Sandbox};

const FIVE: [&str; 5] = ["stacked-vms", "job-tts", "job-rate", "node-info", "controller"];

#[track_caller]
fn assert_shows(sandbox: &Sandbox, file: &str, wanted: &[&str]) {
    let svg = sandbox.read(file);
    let labels = labels(&svg);
    assert!(wanted.iter().all(|label| labels.contains(label)), "{file} should show {wanted:?}: {labels:?}");
}

#[test]
fn every_graph_has_units_a_legend_and_the_faults() {
    let sandbox = with_demo();
    let written = sandbox.ok("generate-graph -t svg").warns("Using the latest run").stdout;
    assert!(written.starts_with(&FIVE.map(|graph| format!("./demo-amqp-{graph}-0.svg\n")).concat()), "{written}");
    let shows = |graph: &str, wanted: &[&str]| assert_shows(&sandbox, &format!("demo-amqp-{graph}-0.svg"), wanted);
    for graph in ["stacked-vms", "job-rate", "controller"] {
        shows(graph, &["Time (s)", "Worker kill", "Controller down"]);
    }
    shows("stacked-vms", &["Submitted", "Completed", "Queued jobs", "Running jobs", "Running workers"]);
    shows("job-rate", &["Jobs per second", "Completed, in bins of 2s"]);
    shows("job-tts", &["Time from submission (s)", "Job id", "Last start of a job that ran again"]);
    shows("node-info", &["Time from request (s)", "Machine started", "Ready for jobs"]);
    shows("timeline", &["i-0000a001", "i-0000a004", "Killed"]);
    // The last job ends at 235 s and the outage at 275 s.
    shows("controller", &["Running controllers", "Controller killed", "250"]);
}

#[test]
fn a_name_takes_the_first_unused_number_in_either_spelling_of_the_command() {
    let sandbox = with_demo();
    sandbox.write("demo-amqp-job-tts-1.eps", "mine");
    sandbox.ok("-a generate-graph -n demo-amqp -r job-tts -t eps -w amqp").prints("demo-amqp-job-tts-0.eps");
    sandbox.ok("generate-graph --graphname JOB-TTS --graphtype EPS --workloadtype torque").prints("job-tts-2.eps");
    assert_eq!(sandbox.read("demo-amqp-job-tts-1.eps"), "mine");
    let eps = sandbox.read("demo-amqp-job-tts-0.eps");
    assert_eq!(eps, sandbox.read("demo-amqp-job-tts-2.eps"));
    assert!(eps.starts_with("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 540 "));
    assert!(!eps.contains("image") && !eps.contains("font"));
}

#[test]
fn the_output_is_a_file_for_one_graph_and_a_folder_otherwise() {
    let sandbox = with_demo();
    sandbox.ok("generate-graph -r job-tts -o 'paper/my waits.png'");
    assert_eq!(load_png(&sandbox, "paper/my waits.png").0.width, 1800);
    sandbox.ok("generate-graph -r job-tts -t svg -o paper").prints("paper/demo-amqp-job-tts-0.svg");
    sandbox.ok("generate-graph -t eps -o new").prints("new/demo-amqp-controller-0.eps");
    sandbox.run("generate-graph -o one.png").exits(2).warns("choose it with -r");
    sandbox.run("generate-graph -r job-tts -t svg -o one.png").exits(2).warns("contradicts");
    sandbox.run("generate-graph -r job-tts -o one.pdf").exits(2).warns(".png, .svg or .eps");
    sandbox.run("generate-graph -r job-tts -o 'paper/my waits.png/x.svg'").exits(3).warns("cannot write");
    sandbox.run("generate-graph -r stacked").exits(2).warns("stacked-vms");
    sandbox.ok("generate-graph -r job-tts -t svg -w redis");
    sandbox.run("report -o one.png").exits(2).warns("use `epumgmt generate-graph`");
    sandbox.run("generate-graph -w condor").exits(2).warns("torque");
    sandbox.run("generate-graph -n demo-amq").exits(1).warns("did you mean `demo-amqp`");
}

#[test]
fn a_graph_without_data_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("old/runlogs/idle/epucontrollerkill_logs/log", "EPU_CONTROLLER_START 2011-07-07 18:01:40\n");
    sandbox.ok("import -n idle --legacy old");
    store(&sandbox, "one", ["7|u1|COMPLETED|0|0|0"]);
    // One job is enough for the graph of waits.
    for (run, graphs) in [("idle", FIVE.len()), ("one", FIVE.len() + 1)] {
        assert_eq!(sandbox.ok(&format!("generate-graph -n {run} -t svg")).stdout.lines().count(), graphs);
    }
    assert_shows(&sandbox, "idle-stacked-vms-0.svg", &["No job was submitted"]);
    assert_shows(&sandbox, "idle-job-tts-0.svg", &["No job was submitted"]);
    assert_shows(&sandbox, "idle-job-rate-0.svg", &["No job completed"]);
    assert_shows(&sandbox, "one-job-tts-0.svg", &["First start", "7"]);
    assert_shows(&sandbox, "one-node-info-0.svg", &["This run has no record of workers being requested"]);
    assert_shows(&sandbox, "one-controller-0.svg", &["This run has no record of a controller"]);
    let help = sandbox.ok("generate-graph --help").stdout;
    let named = help.lines().filter_map(|line| Some(line.trim().strip_prefix("- ")?.split_once(':')?.0));
    let others: Vec<&str> = named.filter(|graph| !FIVE.contains(graph)).collect();
    assert!(others.contains(&"timeline"), "{help}");
    for graph in others {
        sandbox.ok(&format!("generate-graph -n idle -t svg -r {graph}"));
    }
}

#[test]
fn a_job_that_never_started_is_not_drawn_as_a_wait_of_zero() {
    let sandbox = Sandbox::new();
    store(&sandbox, "stuck", ["1|u1|PENDING|0||", "2_7|u1|PENDING|5||"]);
    sandbox.ok("generate-graph -r job-tts -o stuck.svg");
    assert_shows(&sandbox, "stuck.svg", &["Never started (2)", "2_7"]);
    assert!(!labels(&sandbox.read("stuck.svg")).contains(&"First start"));
}

#[test]
fn many_jobs_over_years_make_small_pictures() {
    let sandbox = Sandbox::new();
    let row = |job: u64| {
        let (submit, wait) = (job * 5000, job * job % 7919);
        format!("{job}|u1|COMPLETED|{submit}|{}|{}", submit + wait, submit + wait + job * 31 % 20_000)
    };
    store(&sandbox, "many", (0..20_000).map(row));
    for file in sandbox.ok("generate-graph -t svg").stdout.lines() {
        assert!(sandbox.read(file).len() < 400_000, "{file}");
    }
    assert_shows(&sandbox, "many-stacked-vms-0.svg", &["Time (days)", "20,000"]);
}

#[test]
fn a_stretch_of_a_run_is_drawn_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("workload.def", "SUBMIT 0 900 1 0\nKILL 1000 1\nPAUSE 7230 1 20\nSUBMIT 7200 2 50 900\n");
    sandbox.ok("simulate -n long -f workload.def --set 'controller.policy={type: preserve-n, n: 1}'");
    sandbox.ok("generate-graph -t svg --from 2h --to 2h5m");
    assert_shows(&sandbox, "long-stacked-vms-0.svg", &["2h1m", "Worker paused", "Paused"]);
    assert_shows(&sandbox, "long-job-rate-0.svg", &["Completed, in bins of 2s"]);
    for graph in ["waits", "job-tts", "timeline"] {
        let svg = sandbox.read(&format!("long-{graph}-0.svg"));
        assert!(svg.contains("data-job=\"901\"") && !svg.contains("data-job=\"899\""), "{graph}");
        assert!(!labels(&svg).iter().any(|label| ["Worker kill", "w1", "800"].contains(label)), "{graph}");
    }
    assert_shows(&sandbox, "long-node-info-0.svg", &["Nothing in this stretch of time"]);
    sandbox.run("generate-graph --to soon").exits(2).warns("not a duration");
}

#[test]
fn faults_that_last_are_shaded_and_named() {
    let sandbox = Sandbox::new();
    let faults = "PARTITION 100 1 200\nSLOW 400 1 200 1\nBROKER_DOWN 700 200\nMETRICS_DOWN 1000 200\nKILL_JOB 1301 1";
    sandbox.write("workload.def", format!("SUBMIT 0 60 50 0\n{faults}\n"));
    sandbox.write("plan.yaml", "queue: {type: amqp}\ncontroller: {policy: {type: preserve-n, n: 2}}");
    sandbox.run("simulate -n all -p plan.yaml -f workload.def");
    let svg = |graph: &str| sandbox.ok(&format!("generate-graph -n all -r {graph} -t svg -o -")).stdout;
    let (waits, timeline) = (svg("waits"), svg("timeline"));
    for name in ["Partition", "Slow network", "Broker down", "Metrics down"] {
        assert_eq!(labels(&waits).iter().filter(|label| **label == name).count(), 2, "{name}: legend and band");
        assert!(labels(&timeline).contains(&name), "{name}");
    }
    assert!(labels(&waits).contains(&"Job kill"));
}

#[test]
fn a_gantt_chart_of_too_many_jobs_is_as_full_as_the_cluster_was() {
    let sandbox = Sandbox::new();
    // Each job holds the whole machine for a quarter of the time until the next.
    let job = |id: u32| format!("{id} {} -1 25 4 -1 -1 4 25 -1 1 1 1 1 1 1 -1 -1\n", id * 100);
    sandbox.write("trace.swf", "; MaxProcs: 4\n".to_owned() + &(1..=2000).map(job).collect::<String>());
    sandbox.ok("schedule -n thin -f trace.swf --scheduler easy");
    let fullness = |flags: &str| {
        sandbox.ok(&format!("generate-graph -r gantt -o gantt.png {flags}"));
        let (size, pixels) = load_png(&sandbox, "gantt.png");
        // Well inside the frame.
        let inside = |index: &usize| (200..1600).contains(&(index % size.width as usize));
        let rows = 180 * size.width as usize..920 * size.width as usize;
        let is_blue = |index: &usize| pixels[3 * index + 2] > pixels[3 * index].saturating_add(20);
        rows.clone().filter(inside).filter(is_blue).count() as f64 / rows.filter(inside).count() as f64
    };
    for flags in ["", "--from 1000 --to 5000"] {
        assert!((0.22..0.28).contains(&fullness(flags)), "{flags}: {}", fullness(flags));
    }
    assert!(sandbox.ok("generate-graph -r gantt -t svg -o - --to 5000").stdout.contains("data-job=\"40\""));
}

/// Its size, and its pixels as red, green and blue.
fn load_png(sandbox: &Sandbox, name: &str) -> (png::OutputInfo, Vec<u8>) {
    let mut reader =
        png::Decoder::new(std::io::Cursor::new(fs::read(sandbox.path(name)).unwrap())).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    (reader.next_frame(&mut pixels).unwrap(), pixels)
}

#[test]
fn a_mark_names_its_job_and_its_worker() {
    let sandbox = with_demo();
    let svg = |graph: &str| sandbox.ok(&format!("generate-graph -r {graph} -t svg -o -")).stdout;
    let timeline = svg("timeline");
    for attempt in sandbox.ok("export --table attempts").csv() {
        let mark = format!("data-job=\"{}\" data-worker=\"{}\"", attempt["job"], attempt["node"]);
        assert!(timeline.contains(&mark), "{mark}");
    }
    assert!(svg("waits").contains("data-job=\"11\"") && svg("node-info").contains("data-worker=\"i-0000a004\""));
}

/// How much of each of 12 by 8 parts of a picture is inked.
fn ink((size, pixels): (png::OutputInfo, Vec<u8>)) -> Vec<f64> {
    let (width, height) = (size.width as usize, size.height as usize);
    let mut parts = vec![0.0; 12 * 8];
    for (index, pixel) in pixels.chunks(3).enumerate() {
        let darkness = 1.0 - f64::from(*pixel.iter().min().unwrap()) / 255.0;
        parts[index / width * 8 / height * 12 + index % width * 12 / width] +=
            darkness * 96.0 / (width * height) as f64;
    }
    parts
}

#[test]
#[ignore = "needs Ghostscript; run scripts/test"]
fn ghostscript_draws_the_eps_as_the_png_looks() {
    let sandbox = with_demo();
    for graph in FIVE {
        sandbox.ok(&format!("generate-graph -r {graph} -o g.eps"));
        sandbox.ok(&format!("generate-graph -r {graph} -o g.png"));
        let mut gs = Command::new("gs");
        gs.args("-q -dSAFER -dEPSCrop -sDEVICE=png16m -r240 -dGraphicsAlphaBits=4 -o gs.png g.eps".split(' '));
        assert_eq!(Ran::from(gs.current_dir(sandbox.path("")).output().unwrap()).exits(0).stdout, "");
        let (ours, theirs) = (ink(load_png(&sandbox, "g.png")), ink(load_png(&sandbox, "gs.png")));
        let difference: f64 = ours.iter().zip(&theirs).map(|(ours, theirs)| (ours - theirs).abs()).sum();
        assert!(difference < 0.3 * ours.iter().sum::<f64>(), "{graph}: {ours:.3?} {theirs:.3?}");
    }
}
