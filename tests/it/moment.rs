//! Connected jobs move from one moment of their input to the next together.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::sandbox::{Daemon, Sandbox, eventually};

/// The total of all amounts, and each row's share of it. The shares are then added up, and a reducer notes every sum
/// that is ever published.
fn shares(total_keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!(
        r#"
settle = "20ms"

[jobs.total]
input = "in"
output = "out/total"
fields = ["name", "amount int"]
key = ["'all'"]
reduce = "aggregate"
emit = ["'all'", "sum(amount)"]
{total_keys}

[jobs.share]
input = "in"
output = "out/share"
fields = ["name", "amount int"]
on_bad_record = "skip"
key = ["'all'"]
emit = ["name", "amount", "other.total"]
join = {{ input = "out/total", fields = ["label", "total int"], key = ["label"] }}

[jobs.witness]
input = "out/share"
output = "out/witness"
reduce = {{ command = ["awk", "{{ sum += $2; total = $3 }} END {{ print sum, total >> \"seen\" }}"] }}

[jobs.apart]
input = "other"
output = "out/apart"
"#
    ));
    sandbox.write("in/a", "a\t1\n").write("other/a", "1\n");
    sandbox
}

/// Checks that the shares of every generation came to the whole. Returns how many different totals there were.
fn check_whole(sandbox: &Sandbox) -> usize {
    let seen = sandbox.read("seen");
    let sums: BTreeSet<_> = seen.lines().map(|line| line.split_once(' ').unwrap()).collect();
    assert!(sums.iter().all(|(sum, total)| sum == total), "{sums:?}");
    sums.len()
}

fn job(daemon: &Daemon, name: &str) -> serde_json::Value {
    daemon.json(&format!("/api/v1/jobs/{name}"))
}

#[test]
fn a_share_is_never_of_an_earlier_total() {
    let sandbox = shares("");
    let daemon = sandbox.daemon();
    for (generation, amount) in [(1, 1), (2, 10), (3, 7)] {
        sandbox.write("staged", format!("a\t{amount}\n")).rename("staged", "in/a");
        eventually(|| sandbox.output("out/share") == format!("a\t{amount}\t{amount}\n"));
        sandbox.sync().succeeds();
        assert_eq!(job(&daemon, "share")["generation"], generation);
    }
    assert_eq!(check_whole(&sandbox), 3);
}

#[test]
fn jobs_agree_on_a_log_that_never_holds_still() {
    let sandbox = shares("");
    let (daemon, is_done) = (sandbox.daemon(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (0..20_000).take_while(|_| !is_done.load(Relaxed)) {
                sandbox.append("in/a", format!("r{number}\t1\n"));
                if number % 50 == 0 {
                    sandbox.write("staged", "x\t1\n").rename("staged", format!("in/new-{number}"));
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        });
        eventually(|| job(&daemon, "share")["generation"].as_u64() >= Some(6));
        is_done.store(true, Relaxed);
    });
    sandbox.sync().succeeds();
    assert!(check_whole(&sandbox) >= 5);
}

#[test]
fn jobs_agree_on_a_file_that_changes_whenever_it_is_read() {
    let longer = "(cat ./in/a; echo x) > ./new";
    let other = "tr xy yx < ./in/a > ./new";
    for change in [
        format!("{longer}; mv ./new ./in/a"),
        format!("{other}; cat ./new > ./in/a"),
        "echo x >> ./in/a".to_owned(),
        "if [ -e ./in/a ]; then mv ./in/a ./in/b; else mv ./in/b ./in/a; fi".to_owned(),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in/a", "x\n").config(&format!(
            "[jobs.first]\ninput = 'in'\noutput = 'first'\nmap = {{ command = ['sh', '-c', 'cat; {change}'] }}\n\
             [jobs.both]\ninput = ['in', 'first']\noutput = 'both'\nfields = ['word']"
        ));
        for _ in 0..2 {
            sandbox.once().succeeds();
            let first = sandbox.output("first").replace('\t', "");
            assert_eq!(sandbox.output("both"), first.repeat(2), "{change}");
            assert!(!first.is_empty(), "{change}");
        }
    }
}

#[test]
fn two_tables_agree_on_a_file_that_is_replaced_without_pause() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "0 0\n").config(
        "[tables.one]\ninput = 'in'\nfields = ['n int', '_']\n[tables.other]\ninput = 'in/*'\nfields = ['_', 'n int']\n\
         [jobs.apart]\noutput = 'out'\nsql = 'SELECT one.n - other.n FROM one, other'",
    );
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (1..10_000_000).take_while(|_| !is_done.load(Relaxed)) {
                sandbox.write("staged", format!("{number} {number}\n")).rename("staged", "in/a");
            }
        });
        let runs = Vec::from_iter((0..10).map(|_| (sandbox.once(), sandbox.output("out"))));
        is_done.store(true, Relaxed);
        for (run, rows) in runs {
            run.succeeds();
            assert!(["0\n", ""].contains(&&*rows), "{rows}");
        }
    });
    sandbox.once().succeeds();
    assert_eq!(sandbox.output("out"), "0\n");
}

#[test]
fn two_inputs_of_one_job_agree_too() {
    let sandbox = Sandbox::with_job(
        r#"fields = ["n int"]
key = ["n"]
emit = ["n", "other.n"]
join = { kind = "left", input = "in", fields = ["n int"], key = ["n"] }

[jobs.witness]
input = "out"
output = "witness"
reduce = { command = ["awk", "$1 != $2 { print >> \"unmatched\" }"] }"#,
    );
    let daemon = sandbox.write("unmatched", "").daemon();
    let mut number = 0;
    eventually(|| {
        for _ in 0..20 {
            number += 1;
            sandbox.append("in/a", format!("{number}\n"));
            std::thread::sleep(Duration::from_millis(1));
        }
        job(&daemon, "job")["generation"].as_u64() >= Some(6)
    });
    sandbox.sync().succeeds();
    assert_eq!(sandbox.output("out").lines().count(), number);
    assert_eq!(sandbox.read("unmatched"), "");
}

#[test]
fn the_readers_of_a_failed_job_wait_and_unconnected_jobs_go_on() {
    let sandbox = shares("on_bad_record = 'fail'");
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();

    sandbox.write("in/b", "b\t3\nc\tmany\n").write("other/b", "2\n").sync().exits(1);
    assert_eq!(sandbox.output("out/share"), "a\t1\t1\n");
    assert_eq!(sandbox.output("out/apart"), "1\n2\n");
    for name in ["share", "witness"] {
        let job = job(&daemon, name);
        assert_eq!((&job["state"], &job["generation"]), (&"waiting".into(), &1.into()));
        assert_eq!(job["waiting_for"], "job `total`, which has failed");
    }
    assert!(sandbox.mrstream(&["status"]).stdout.contains("share: waits for job `total`, which has failed"));
    assert!(daemon.get("/metrics").1.contains("mrstream_job_waiting{job_name=\"share\"} 1\n"));

    sandbox.write("staged", "b\t3\n").rename("staged", "in/b");
    eventually(|| job(&daemon, "witness")["state"] == "current");
    assert_eq!(sandbox.output("out/share"), "a\t1\t4\nb\t3\t4\n");
    assert!(job(&daemon, "share")["waiting_for"].is_null());
    assert_eq!(check_whole(&sandbox), 2);
}

#[test]
fn a_single_run_publishes_nothing_behind_a_failed_job() {
    let sandbox = shares("on_bad_record = 'fail'");
    sandbox.once().succeeds();
    let run = sandbox.write("in/b", "b\t3\nc\tmany\n").once().exits(1);
    run.says("waiting for job `total`").says("1 job up to date, 2 waiting and 1 failed");
    assert_eq!(sandbox.output("out/share"), "a\t1\t1\n");

    sandbox.write("in/b", "b\t3\n").once().succeeds();
    assert_eq!(sandbox.output("out/share"), "a\t1\t4\nb\t3\t4\n");
}
