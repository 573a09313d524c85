//! No flag is ignored, and pages show what users typed only when asked to.

use super::daemon::cluster;
use super::{Monitor, metric};
use crate::sandbox::Sandbox;

const SECRET: &str = "hunter2";

/// Its accounting has one job, which timed out before any page was begun, and that job's script.
fn cluster_with_a_script() -> Sandbox {
    let sandbox = cluster("echo Server thread count: 3");
    let row = "7|u1|TIMEOUT|$(($(date +%s) - 600))|8|01:00:00|00:00:01";
    let answers = format!(
        "#!/bin/sh\ncase \"$*\" in *batch-script*) printf -- '--\\n#!/bin/sh\\n./run --token {SECRET}\\n';;
        *) echo 'JobID|User|State|End|NCPUS|Elapsed|TotalCPU'; echo \"{row}\";; esac"
    );
    sandbox.write("bin/sacct", answers);
    sandbox.ok("monitor --once --record");
    sandbox
}

/// One in which it is about noon, so that "today" holds the job.
fn zone() -> String {
    format!("--zone Etc/GMT{:+}", jiff::Timestamp::now().as_second() / 3600 % 24 - 12)
}

#[test]
fn written_pages_show_scripts_only_if_asked_wherever_the_flag_stands() {
    let sandbox = cluster_with_a_script();
    let cases = [
        ("monitor pages site", false),
        ("monitor --no-scripts pages site", false),
        ("monitor --scripts pages site", true),
        ("monitor pages site --no-scripts", false),
        ("monitor pages site --scripts", true),
        ("whitespace --since 1h --html site/whitespace-today.html", false),
        ("whitespace --since 1h --html site/whitespace-today.html --scripts", true),
    ];
    for (line, shows) in cases {
        sandbox.ok(&format!("{line} {}", zone()));
        let page = sandbox.read("site/whitespace-today.html");
        assert!(page.contains("TIMEOUT") && page.contains(SECRET) == shows, "{line}: {page}");
    }
    assert!(sandbox.ok("whitespace --since 1h --html page.html").stdout.contains(SECRET));
    sandbox.ok("monitor --no-whitespace pages site");
    assert!(!sandbox.path("site/whitespace.html").exists() && sandbox.path("site/day.html").exists());
}

#[test]
fn served_pages_show_scripts_only_if_asked() {
    for (flag, shows) in [("", false), ("--scripts", true)] {
        let sandbox = cluster_with_a_script();
        let page = Monitor::start(&sandbox, &format!("{flag} {}", zone())).get("/whitespace-today.html");
        assert!(page.contains("TIMEOUT") && page.contains(SECRET) == shows, "{page}");
    }
}

#[test]
fn a_page_of_a_saved_file_shows_command_lines_only_if_asked() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sacct",
        format!("JobID|NCPUS|Elapsed|TotalCPU|SubmitLine\n1|2|01:00|00:01|sbatch --export=PW={SECRET}"),
    );
    let page = |flag: &str| sandbox.ok(&format!("whitespace --sacct sacct --html - {flag}")).stdout;
    assert!(page("").starts_with("<!") && !page("").contains(SECRET) && page("--scripts").contains(SECRET));
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    let sandbox = cluster_with_a_script();
    let cases = [
        ("monitor --probe debug pages site", "--probe"),
        ("monitor --json pages site", "--json"),
        ("monitor --scripts pages site --no-scripts", "--scripts"),
        ("monitor --scripts --no-whitespace", "--scripts"),
        ("monitor --once mark x", "--once"),
        ("monitor --no-scripts changes", "--no-scripts"),
        ("monitor --sdiag file unmark 1", "--sdiag"),
        ("monitor --once --listen 127.0.0.1:0", "--listen"),
        ("monitor --json --no-whitespace", "--no-whitespace"),
        ("monitor --once --history file", "--history"),
        ("monitor --once --interval 5m", "--interval"),
        ("monitor --squeue file --timeout 5s", "--timeout"),
        ("whitespace --sacct file --env A=b", "--env"),
        ("whitespace --sacct file --squeue file", "--squeue"),
        ("whitespace --sacct file --sinfo file --csv users", "--sinfo"),
        ("whitespace --csv nodes --since 7d", "--since"),
        ("whitespace --dates day-first", "--dates"),
        ("whitespace --html - --json", "--json"),
    ];
    for (line, flag) in cases {
        let refusal = sandbox.run(line).exits(2).stderr;
        assert!(refusal.contains(&format!("{flag} has no effect")), "{line}: {refusal}");
    }
    assert!(sandbox.ok("monitor --env A=b mark x").stderr.contains("warning: --env has no effect"));
    assert_eq!(sandbox.ok("monitor --json changes").json()["changes"][0]["text"], "x");
}

#[test]
fn the_table_of_nodes_follows_the_selected_users_and_partitions() {
    let sandbox = Sandbox::new();
    sandbox.write("sacct", "JobID|User|Partition\n");
    sandbox.write(
        "sinfo",
        "NODELIST|PARTITION|STATE|CPUS(A/I/O/T)|CPU_LOAD\nn1|a*|mixed|8/0/0/8|1\nn2|b|mixed|8/0/0/8|2\n",
    );
    sandbox.write("squeue", "JOBID|USER|STATE|NODELIST\n7|u1|RUNNING|n1\n8|u2|RUNNING|n2\n9|u3|RUNNING|n2\n");
    for (flag, wanted) in [("--partition a", "7 (u1)"), ("--user u2", "8 (u2)")] {
        let rows =
            sandbox.ok(&format!("whitespace --sacct sacct --sinfo sinfo --squeue squeue --csv nodes {flag}")).csv();
        assert_eq!(rows.iter().map(|row| &row["jobs"]).collect::<Vec<_>>(), [wanted]);
    }
}

#[test]
fn a_job_whose_nodes_are_booting_is_waiting() {
    let sandbox = cluster("true");
    let listed =
        "echo 'JOBID|USER|STATE'; case \"$*\" in *CONFIGURING*) echo '1|u1|CONFIGURING';; esac; echo '2|u1|PENDING'";
    sandbox.write("bin/squeue", format!("#!/bin/sh\n{listed}"));
    assert_eq!(metric(&sandbox.ok("monitor --metrics").stdout, r#"slurm_jobs{state="pending"}"#), Some(2.0));
}

#[test]
fn control_bytes_in_names_reach_no_metric_table_or_page() {
    let (sandbox, name) = (Sandbox::new(), "u\u{1b}[2J\u{7}\u{9b}\"\\");
    sandbox.write("squeue", format!("JOBID|USER|STATE\n1|{name}|RUNNING"));
    sandbox.write(
        "sacct",
        format!("JobID|User|State|NCPUS|Elapsed|TotalCPU|JobName\n1|{name}|{name}|2|01:00|00:01|{name}"),
    );
    let report = "whitespace --sacct sacct --state all";
    for line in ["monitor --squeue squeue --metrics", &format!("{report} --csv"), &format!("{report} --html -")] {
        let printed = sandbox.ok(line).stdout;
        assert!(printed.contains("[2J") && !printed.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{line}: {printed}");
    }
    let series = "slurm_user_jobs{user=\"u\u{fffd}[2J\u{fffd}\u{fffd}\\\"\\\\\",state=\"running\"}";
    assert_eq!(metric(&sandbox.ok("monitor --squeue squeue --metrics").stdout, series), Some(1.0));
}
