//! The change feed, and chains that pass changes on.

use std::collections::BTreeMap;

use regex::Regex;
use rustix::process::Signal;
use serde_json::Value;

use crate::sandbox::{Process, Run, Sandbox, eventually};

pub const COUNT: &str = "key = ['line']\nreduce = 'aggregate'\nemit = ['line AS word', 'count(*) AS n']";

/// Keeps a copy of a job's rows by its feed alone.
pub struct Follower {
    job: String,
    pub cursor: String,
    rows: BTreeMap<String, i64>,
}

impl Follower {
    pub fn of(job: &str) -> Self {
        Self { job: job.into(), cursor: "0".into(), rows: BTreeMap::new() }
    }

    /// Returns these columns of its rows, as sorted lines.
    #[track_caller]
    pub fn catch_up(&mut self, sandbox: &Sandbox, columns: &[&str]) -> String {
        let lines = sandbox.mrstream(&["changes", &self.job, "--since", &self.cursor]).succeeds().stdout;
        let mut seen = Vec::new();
        for change in lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let (generation, diff) =
                (change["generation"].as_u64().unwrap(), change["diff"].as_i64().unwrap());
            assert!(
                diff != 0
                    && seen
                        .iter()
                        .all(|it: &(_, _, _)| (it.0, &it.2) != (generation, &change["row"].to_string()))
            );
            seen.push((generation, diff > 0, change["row"].to_string()));
            *self.rows.entry(change["row"].to_string()).or_default() += diff;
            self.cursor = change["cursor"].as_str().unwrap().into();
        }
        assert!(seen.is_sorted_by_key(|it| (it.0, it.1)), "{lines}");
        let line = |(row, &count): (&String, &i64)| {
            let row: Value = serde_json::from_str(row).unwrap();
            let cells = columns.iter().map(|it| row[it].as_str().map_or(row[it].to_string(), String::from));
            (cells.collect::<Vec<_>>().join("\t") + "\n").repeat(count.try_into().unwrap())
        };
        let mut lines: Vec<_> = self.rows.iter().map(line).collect();
        lines.sort();
        lines.concat()
    }
}

/// The lines without their cursors, which are random.
pub fn steady(lines: &str) -> String {
    Regex::new(r#""cursor":"[a-z0-9]{6}-\d+","#).unwrap().replace_all(lines, "").into_owned()
}

/// The cursor of a generation in the present log of `job`, which has rows.
pub fn cursor(sandbox: &Sandbox, generation: u64) -> String {
    let mut follower = Follower::of("job");
    follower.catch_up(sandbox, &[]);
    format!("{}-{generation}", follower.cursor.split_once('-').unwrap().0)
}

fn since(sandbox: &Sandbox, generation: u64) -> Run {
    let since = if generation == 0 { "0".into() } else { cursor(sandbox, generation) };
    sandbox.mrstream(&["changes", "job", "--since", &since])
}

fn changes(sandbox: &Sandbox, generation: u64) -> String {
    steady(&since(sandbox, generation).succeeds().stdout)
}

#[test]
fn a_change_is_a_line_for_each_row_with_removals_first() {
    let sandbox = Sandbox::with_job(&format!("{COUNT}\nchanges = 2"));
    sandbox.write("in/1", "b\na\nb\n").once().succeeds();
    sandbox.write("in/2", "b\n\"\n").once().succeeds();
    let expected = r#"{"generation":2,"diff":-1,"row":{"word":"b","n":2}}
{"generation":2,"diff":1,"row":{"word":"\"","n":1}}
{"generation":2,"diff":1,"row":{"word":"b","n":3}}
"#;
    assert_eq!(changes(&sandbox, 1), expected);
    assert_eq!(changes(&sandbox, 2), "");
    since(&sandbox, 3).exits(2).says("not yet at");

    for name in ["in/3", "in/4"] {
        sandbox.write(name, "c\n").once().succeeds();
    }
    assert_eq!(changes(&sandbox, 2).lines().count(), 3);
    since(&sandbox, 1).exits(2).says("since 0");
    assert_eq!(Follower::of("job").catch_up(&sandbox, &["word", "n"]), sandbox.output("out"));
}

#[test]
fn the_present_rows_need_no_log_and_equal_ones_come_together() {
    let sandbox = Sandbox::with_job("fields = ['k', 'v']\nkey = ['k']\nemit = ['v']");
    assert_eq!(changes(&sandbox, 0), "");
    sandbox.write("in/1", "a x\nb y\nc x\n").once().succeeds();
    let expected = "{\"generation\":1,\"diff\":2,\"row\":{\"v\":\"x\"}}\n{\"generation\":1,\"diff\":1,\"row\":{\"v\":\"y\"}}\n";
    assert_eq!(changes(&sandbox, 0), expected);
    sandbox.write("in/2", "d z\n").once().succeeds();
    since(&sandbox, 1).exits(2).says("keeps no changes");
    let following = sandbox.mrstream(&["changes", "job", "--since", "0", "--follow"]);
    assert_eq!(following.exits(2).says("keeps no changes").stdout, "");
}

#[test]
fn the_feed_goes_on_across_rebuilds_and_a_lost_output() {
    let (sandbox, mut follower) = (Sandbox::with_job(&format!("{COUNT}\nchanges = 9")), Follower::of("job"));
    let mut check = |columns: &[&str]| {
        if sandbox.once().succeeds().stderr.contains("its columns have changed") {
            follower = Follower::of("job");
        }
        assert_eq!(follower.catch_up(&sandbox, columns), sandbox.output("out"));
    };
    sandbox.write("in/1", "a\nb\nb\n");
    check(&["word", "n"]);
    sandbox.write("in/2", "c\n").mrstream(&["reset", "job"]).succeeds();
    check(&["word", "n"]);
    let shown = [changes(&sandbox, 0), changes(&sandbox, 1)];
    sandbox.remove("out").remove("in/2");
    assert_eq!([changes(&sandbox, 0), changes(&sandbox, 1)], shown);
    check(&["word", "n"]);
    sandbox.job("changes = 9\nreducers = 2\nreduce = { command = ['uniq', '-c'] }").remove("out");
    sandbox.write("in/1", "b\nb\n");
    check(&["line"]);
    sandbox.job("changes = 9\nemit = ['row_number() AS n', 'line']").append("in/1", "a\n");
    check(&["n", "line"]);
    sandbox.append("in/1", "A\n");
    check(&["n", "line"]);
    assert!(follower.cursor.ends_with("-6"));
}

#[test]
fn a_follower_is_told_of_each_generation_and_outlasts_the_daemon() {
    let sandbox = Sandbox::with_job(&format!("{COUNT}\nchanges = 9"));
    let daemon = sandbox.write("in/1", "a\n").daemon();
    sandbox.sync().succeeds();
    let args = ["changes", "--config", crate::sandbox::CONFIG, "job", "--since", "0", "--follow"];
    let follower = Process::spawn(&mut sandbox.command(&args));
    eventually(|| follower.printed().contains(r#""word":"a""#));

    let first = cursor(&sandbox, 1);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| daemon.get(&format!("/api/v1/jobs/job/changes?since={first}&wait=60")));
        sandbox.write("in/.2", "b\n").rename("in/.2", "in/2");
        let line = "{\"generation\":2,\"diff\":1,\"row\":{\"word\":\"b\",\"n\":1}}\n";
        assert_eq!(steady(&waiting.join().unwrap().1), line);
    });
    for (query, code) in
        [("", 400), ("since=-1", 400), ("since=1&wait=-1", 400), ("since=1&x=1", 400), ("since=7", 410)]
    {
        assert_eq!(daemon.get(&format!("/api/v1/jobs/job/changes?{query}")).0, code, "{query}");
    }
    daemon.stop(Signal::KILL);
    sandbox.write("in/3", "c\n").once().succeeds();
    eventually(|| follower.printed().lines().count() == 3);
}

const CHAIN: &str = "[jobs.first]\ninput = 'in'\noutput = 'first'\nfields = ['k', 'v']\nreducers = 2
[jobs.second]\ninput = 'first'\noutput = 'second'\nfields = ['k', 'v int']\nkey = []\nreduce = 'aggregate'
emit = ['sum(v)']\ncounters = { large = 'v > 1' }";

#[test]
fn a_chain_by_path_counts_the_rows_of_the_parts_and_places_its_rejects_there() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.config(CHAIN).write("in/1", "a 1\nc 2\n").daemon();
    let state = |code| {
        sandbox.sync().exits(code);
        let (files, counters) =
            (daemon.json("/api/v1/jobs/second")["input_files"].clone(), sandbox.counters("second"));
        (sandbox.output("second"), files.as_u64().unwrap(), counters["MAP_INPUT_RECORDS"], counters["large"])
    };
    assert_eq!(state(0), ("3\n".into(), 2, 2, 1));
    sandbox.write("in/2", "a x\nd 4\n");
    assert_eq!(state(3), ("7\n".into(), 2, 4, 2));
    assert!(sandbox.read("second/_REJECTED").starts_with("first/part-r-00000\t2\t"));
    sandbox.remove("in/2");
    assert_eq!(state(0), ("3\n".into(), 2, 2, 1));
    sandbox.write("in/1", "a 1\n");
    assert_eq!(state(0), ("1\n".into(), 2, 1, 0));
}

/// Each way for records to get weights: from another job, and from a stage of a query.
fn weighted_jobs() -> [String; 2] {
    let query = "[tables.t]\ninput = 'in'\nfields = ['k', 'v int']\n[jobs.second]\noutput = 'second'\n\
                 sql = 'SELECT k, sum(v) AS total FROM t GROUP BY k ORDER BY total, k'";
    let chain = "[jobs.first]\ninput = 'in'\noutput = 'first'\nfields = ['k', 'v int']\nemit = ['k', 'v']\n\
                 [jobs.second]\nfrom = 'first'\noutput = 'second'\nkey = ['k']\nreduce = 'aggregate'\nemit = ['sum(v)']";
    [chain.into(), query.into()]
}

fn replace_keys(sandbox: &Sandbox, round: usize) {
    let rows = (0..1500).map(|key| format!("{round:02}-{key} 1\n"));
    sandbox.write("in/.next", String::from_iter(rows)).rename("in/.next", "in/rows");
}

fn run_bytes(sandbox: &Sandbox) -> u64 {
    let runs = sandbox.path(".mrstream/jobs/jobs/second/runs").read_dir().into_iter().flatten().flatten();
    runs.flat_map(|run| run.metadata()).map(|run| run.len()).sum()
}

#[test]
fn weights_that_cancel_are_compacted_away_in_the_background() {
    for config in weighted_jobs() {
        let sandbox = Sandbox::new();
        let daemon = sandbox.config(&config).mkdir("in").daemon();
        let bytes = || daemon.json("/api/v1/jobs/second")["run_bytes"].as_u64().unwrap();
        let round = |round| {
            replace_keys(&sandbox, round);
            sandbox.sync().succeeds();
            bytes()
        };
        let sizes = Vec::from_iter((0..7).map(round));
        eventually(|| bytes() < 4 * sizes[0]);
        assert_eq!(sandbox.output("second").lines().count(), 1500);
    }
}

#[test]
fn weights_that_cancel_are_compacted_away_by_single_runs() {
    for config in weighted_jobs() {
        let sandbox = Sandbox::new();
        sandbox.config(&config);
        let round = |round| {
            replace_keys(&sandbox, round);
            sandbox.once().succeeds();
            run_bytes(&sandbox)
        };
        let sizes = Vec::from_iter((0..7).map(round));
        assert!(sizes.iter().all(|&size| size < 6 * sizes[0]), "{sizes:?}");
    }
}

#[test]
fn a_scripts_lines_have_a_feed() {
    let scripts = ["map = { command = ['rev'] }\nemit = ['line']", "reduce = { command = ['uniq', '-c'] }"];
    for keys in scripts {
        let (sandbox, mut follower) =
            (Sandbox::with_job(&format!("{keys}\nchanges = 3")), Follower::of("job"));
        for (name, text) in [("in/1", "ab\nab\ncd\n"), ("in/2", "ab\n"), ("in/1", "ef\n")] {
            sandbox.write(name, text).once().succeeds();
            let mut lines = Vec::from_iter(sandbox.output("out").lines().map(|line| format!("{line}\n")));
            lines.sort();
            assert_eq!(follower.catch_up(&sandbox, &["line"]), lines.concat(), "{keys}");
        }
    }
}
