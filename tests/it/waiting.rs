//! What a job waits for, what it does not, and what it says meanwhile.

use serde_json::Value;

use crate::observe::lines;
use crate::sandbox::{Daemon, Sandbox, eventually};

/// While the file `hold` exists, it notes its start and waits.
const HELD: &str = r#"{ command = ["sh", "-c", "[ -e ./hold ] && echo >> ./starts; while [ -e ./hold ]; do sleep 0.05; done; cat"] }"#;

fn hold(sandbox: &Sandbox) -> &Sandbox {
    sandbox.sync().succeeds();
    sandbox.write("hold", "").write("starts", "")
}

fn drop_in(sandbox: &Sandbox, path: &str, text: &str) {
    sandbox.write("staged", text).rename("staged", path);
}

#[track_caller]
fn in_state(daemon: &Daemon, job: &str, state: &str) -> Value {
    let report = || daemon.json(&format!("/api/v1/jobs/{job}"));
    eventually(|| report()["state"] == state);
    report()
}

fn chain(first: &str, second: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "a\n").mkdir("more").config(&format!(
        "rescan = '50ms'\n[jobs.first]\ninput = 'in'\noutput = 'first'\n{first}\n\
         [jobs.second]\ninput = ['first', 'more']\noutput = 'second'\n{second}\n\
         [jobs.third]\ninput = 'second'\noutput = 'third'"
    ));
    sandbox
}

#[test]
fn a_job_with_new_files_waits_with_its_lag_for_the_round_of_one_that_reads_it() {
    let sandbox = chain("", &format!("reduce = {HELD}"));
    let daemon = sandbox.daemon();
    // Not in the input of `first`: a rescan may come before a file's event, which then counts as a new change.
    drop_in(hold(&sandbox), "more/b", "b\n");
    eventually(|| !sandbox.read("starts").is_empty());
    assert!(in_state(&daemon, "third", "waiting")["lag_seconds"].as_f64() > Some(0.0));
    // Rescans that are overdue are no sign of a change.
    eventually(|| daemon.json("/api/v1/jobs/second")["lag_seconds"].as_f64() > Some(0.5));
    assert_eq!(in_state(&daemon, "first", "current")["lag_seconds"], 0.0);

    drop_in(&sandbox, "in/c", "c\n");
    let first = in_state(&daemon, "first", "waiting");
    assert_eq!(first["waiting_for"], "job `second`, which shares its rounds");
    assert!(first["lag_seconds"].as_f64() > Some(0.0));

    sandbox.remove("hold").sync().succeeds();
    for job in ["first", "second", "third"] {
        eventually(|| in_state(&daemon, job, "current")["lag_seconds"] == 0.0);
    }
    assert_eq!(sandbox.output("third").lines().count(), 3);
}

#[test]
fn the_jobs_that_read_one_wait_with_its_lag_while_it_ingests() {
    let sandbox = chain(&format!("map = {HELD}"), "");
    let daemon = sandbox.daemon();
    drop_in(hold(&sandbox), "in/b", "b\n");
    for job in ["second", "third"] {
        assert!(in_state(&daemon, job, "waiting")["lag_seconds"].as_f64() > Some(0.0));
    }
    sandbox.remove("hold");
}

#[test]
fn scripts_that_sleep_hold_up_no_unrelated_update() {
    // The larger input is too much for a script's least share, and little enough for a light one.
    for (step, rows, started) in [("map", 1, 5), ("reduce", 1, 5), ("map", 100_000, 2)] {
        let (sandbox, sleeper) =
            (Sandbox::new(), |n| format!("[jobs.s{n}]\ninput = 'slow'\noutput = 's{n}'\n{step} = {HELD}\n"));
        sandbox.mkdir("slow").mkdir("in").config(&format!(
            "memory = '256MiB'\nthreads = 1\n{}[jobs.plain]\ninput = 'in'\noutput = 'plain'\n\
             [jobs.script]\ninput = 'in'\noutput = 'script'\nmap = {{ command = ['cat'] }}",
            String::from_iter((0..5).map(sleeper))
        ));
        let _daemon = sandbox.daemon();
        drop_in(hold(&sandbox), "slow/a", &lines(0..rows));
        eventually(|| sandbox.read("starts").len() >= started);
        drop_in(&sandbox, "in/a", "a\n");
        eventually(|| ["plain", "script"].iter().all(|output| sandbox.output(output).trim_end() == "a"));
        sandbox.remove("hold");
    }
}
