//! Jobs that read the same files, or the same job's rows, read them once and stay apart in all else.

#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::ops::Range;

use rustix::process::Signal;

use crate::memory::{MEMORY, assert_within_bound};
use crate::opens::Opens;
use crate::sandbox::{Daemon, Reject, Sandbox, eventually};

const TABLE: &str = "[tables.t]\ninput = 'in'\nformat = 'csv'\nfields = ['n int', 'shop', 'note']\n";

/// Jobs that use other fields each, of which some aggregate and some keep rows.
fn jobs(from: &str, numbers: Range<usize>) -> String {
    let job = |job: usize| {
        let keys = match job % 4 {
            0 => format!("sql = 'SELECT shop, sum(n + {job}) FROM {from} GROUP BY shop'"),
            1 => format!("sql = 'SELECT n, note FROM {from} WHERE n % 997 = {job}'"),
            2 => format!("from = '{from}'\nkey = 'n % {job}'\nreduce = 'aggregate'\nemit = ['count(*)']"),
            _ => format!("sql = 'SELECT count(*), max(length(note)) + {job} FROM {from}'"),
        };
        format!("[jobs.j{job}]\noutput = 'out/j{job}'\n{keys}\n")
    };
    numbers.map(job).collect()
}

fn rows(numbers: Range<usize>) -> String {
    numbers.map(|n| format!("{n},s{},{n:0100}\n", n % 7)).collect()
}

fn bytes_read(daemon: &Daemon) -> usize {
    let figures = std::fs::read_to_string(format!("/proc/{}/io", daemon.id())).unwrap();
    figures.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

fn generation(daemon: &Daemon, job: &str) -> Option<u64> {
    serde_json::from_str::<serde_json::Value>(&daemon.get(&format!("/api/v1/jobs/{job}")).1).ok()?["generation"].as_u64()
}

/// What the promise covers of an output.
fn shown(sandbox: &Sandbox, output: &str) -> (String, Vec<Reject>, BTreeMap<String, i64>) {
    let mut counters = sandbox.counters(output);
    counters.retain(|name, _| !name.starts_with("COMBINE_"));
    (sandbox.output(output), sandbox.rejects(output), counters)
}

/// Checks the outputs of some jobs against those that each gives alone, in a first run.
#[track_caller]
fn assert_as_alone(sandbox: &Sandbox, numbers: Range<usize>) {
    for job in numbers {
        let (alone, output) = (Sandbox::new(), format!("out/j{job}"));
        std::os::unix::fs::symlink(sandbox.path("in"), alone.path("in")).unwrap();
        alone.config(&format!("{TABLE}{}", jobs("t", job..job + 1))).once();
        assert_eq!(shown(sandbox, &output), shown(&alone, &output), "{output}");
    }
}

#[test]
fn many_jobs_read_a_table_once_and_within_the_memory() {
    let (sandbox, text) = (Sandbox::new(), rows(0..40_000));
    sandbox.write("in/a", &text).config(&format!("{MEMORY}\n{TABLE}{}", jobs("t", 0..12)));
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    let first = bytes_read(&daemon);
    assert!(first < 2 * text.len(), "{first} of {}", text.len());

    // An append has the old bytes hashed.
    sandbox.append("in/a", rows(0..10)).sync().succeeds();
    assert!(bytes_read(&daemon) - first < 2 * text.len());
    assert_within_bound(&daemon);
    assert_as_alone(&sandbox, 0..4);
}

#[test]
fn small_files_share_runs_though_each_job_has_little_memory() {
    let sandbox = Sandbox::new();
    (0..200).for_each(|file| _ = sandbox.write(format!("in/{file}"), rows(file..file + 1)));
    let job = |job| {
        format!("[jobs.j{job}]\noutput = 'j{job}'\nsql = 'SELECT n + {job}, count(*) FROM t GROUP BY 1'\n")
    };
    sandbox.config(&format!("{MEMORY}\n{TABLE}{}", String::from_iter((0..20).map(job)))).once().succeeds();
    let last_run = sandbox.list(".mrstream/jobs/jobs/j0/runs").pop().unwrap();
    assert!(last_run.trim_end_matches(".run").parse::<u64>().unwrap() < 50, "{last_run}");
}

#[test]
fn jobs_with_different_histories_each_get_what_they_would_alone() {
    let sandbox = Sandbox::new();
    let run = |count| sandbox.config(&format!("{TABLE}{}", jobs("t", 0..count))).once().exits(3);
    sandbox.write("in/a", rows(0..3000) + "bad,s1,x\n7,s0,open").write("in/z.gz", "no gzip");
    run(2);
    sandbox.write("in/b", rows(0..50)).append("in/a", " end\n");
    run(3);
    run(4);
    sandbox
        .append("in/a", "worse,s1,x\n8,s1,last")
        .rename("in/b", "in/c")
        .write("in/d", "")
        .write("in/y.gz", "nor this");
    run(4);
    assert_as_alone(&sandbox, 0..4);
    sandbox.write("in/a", rows(5..2000)).write("in/c", rows(0..50)).remove("in/y.gz");
    run(4);
    assert_as_alone(&sandbox, 0..4);
}

#[test]
fn jobs_that_refuse_blocks_or_take_none_share_a_parse_with_those_that_do() {
    let keys = [
        "key = 'shop'\nreduce = 'aggregate'\nemit = ['shop', 'sum(n)']",
        "key = 'shop'\nreduce = 'aggregate'\nemit = ['shop', 'sum(9000 // (n - 2500))']",
        "where = '1 // (n % 1700) = 1'\nemit = ['n', 'file']",
        "counters = { even = 'n % 2 = 0' }\nwhere = 'n < 9'\nemit = ['line']",
        "explode = 'words(shop) AS word'\nkey = 'word'\nreduce = 'aggregate'\nemit = ['word', 'count(*)']",
        "key = 'note'\nreduce = 'distinct'",
        "key = 'shop'\nreduce = { command = ['wc', '-c'] }",
    ];
    let job = |job: usize| format!("[jobs.j{job}]\nfrom = 't'\noutput = 'j{job}'\n{}\n", keys[job]);
    let run = |jobs: Range<usize>| {
        let sandbox = Sandbox::new();
        sandbox.write("in/a", rows(0..4000) + "bad,s1,x\n" + &rows(0..9000));
        sandbox.config(&format!("{TABLE}{}", String::from_iter(jobs.map(job)))).once().exits(3);
        sandbox
    };
    let together = run(0..keys.len());
    for (job, keys) in keys.iter().enumerate() {
        assert!(
            shown(&together, &format!("j{job}")) == shown(&run(job..job + 1), &format!("j{job}")),
            "{keys}"
        );
    }
}

#[test]
fn followers_read_the_rows_of_a_kept_table_once() {
    let read = |followers| {
        let sandbox = Sandbox::new();
        sandbox
            .write("in/a", rows(0..40_000))
            .config(&format!("{TABLE}on_delete = 'keep'\n{}", jobs("t", 0..followers)));
        let daemon = sandbox.daemon();
        sandbox.sync().succeeds();
        let first = bytes_read(&daemon);
        sandbox.write("staged", rows(0..3)).rename("staged", "in/b").sync().succeeds();
        assert!(bytes_read(&daemon) - first < first / 8, "a new file costs only that file");
        (first, sandbox.output("out/j0"))
    };
    let (one, many) = (read(1), read(12));
    assert!(many.0 < one.0 * 3 / 2, "{} and {}", one.0, many.0);
    assert_eq!(one.1, many.1);
}

#[test]
fn a_job_that_fails_or_hangs_holds_up_no_other_reader_of_its_table() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", rows(1..100)).config(&format!(
        "{TABLE}{}[jobs.fails]\noutput = 'fails'\nsql = 'SELECT CAST(note AS int) FROM t'\n\
         [jobs.hangs]\ninput = 'in'\noutput = 'hangs'\n\
         map = {{ command = ['sh', '-c', 'while [ -e ./hold ]; do sleep 0.05; done; cat'] }}",
        jobs("t", 0..4)
    ));
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    sandbox.write("hold", "");
    for (file, published) in [("in/b", 2), ("in/c", 3)] {
        sandbox.write("staged", "1,s1,word\n").rename("staged", file);
        eventually(|| (0..4).all(|job| generation(&daemon, &format!("j{job}")) == Some(published)));
    }
    assert_eq!([generation(&daemon, "fails"), generation(&daemon, "hangs")], [Some(1); 2]);
    sandbox.remove("hold").sync().exits(1);
    assert_eq!(sandbox.output("hangs").lines().count(), 101);
    assert_as_alone(&sandbox, 0..4);
}

#[test]
fn a_job_whose_runs_cannot_be_written_fails_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", rows(0..100)).config(&format!("{TABLE}{}", jobs("t", 0..4)));
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    sandbox.remove(".mrstream/jobs/jobs/j0/runs").write(".mrstream/jobs/jobs/j0/runs", "no folder");
    sandbox.write("staged", rows(0..9)).rename("staged", "in/b").sync().exits(1);
    assert_eq!(generation(&daemon, "j0"), Some(1));
    assert_as_alone(&sandbox, 1..4);
}

#[test]
fn a_reload_that_adds_or_removes_a_reader_leaves_the_others_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", rows(0..100)).config(&format!("{TABLE}{}", jobs("t", 0..3)));
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    let opens = Opens::of(&sandbox, "in");
    for (numbers, opened) in [(0..4, 1), (1..4, 0)] {
        sandbox.config(&format!("{TABLE}{}", jobs("t", numbers.clone())));
        daemon.signal(Signal::HUP);
        eventually(|| {
            (0..4).all(|job| generation(&daemon, &format!("j{job}")) == numbers.contains(&job).then_some(1))
        });
        sandbox.sync().succeeds();
        assert_eq!(opens.files().len(), opened);
        assert_eq!(generation(&daemon, "j1"), Some(1));
    }
}
