//! A follower of the feed either goes on exactly, or is told to start again.

use std::fs;

use serde_json::Value;

use crate::feed::{COUNT, Follower, cursor};
use crate::observe::STATE;
use crate::sandbox::{CONFIG, Daemon, Process, Sandbox, eventually, http};

const COLUMNS: &[&str] = &["word", "n"];

fn publish(sandbox: &Sandbox, words: &[&str]) {
    words
        .iter()
        .for_each(|word| _ = sandbox.write(format!("in/{word}"), format!("{word}\n")).once().succeeds());
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, cursor: &str, why: &str) {
    let run = sandbox.mrstream(&["changes", "job", "--since", cursor]).exits(2).says(why).says("since 0");
    assert_eq!(run.stdout, "");
}

/// The cursor that an answer leads to, and the generation of each of its lines.
#[track_caller]
fn ask(daemon: &Daemon, query: &str) -> (String, Vec<u64>) {
    let response = http().get(daemon.url(&format!("/api/v1/jobs/job/changes?{query}"))).call().unwrap();
    assert_eq!(response.status(), 200, "{query}");
    let cursor = response.headers()["Mrstream-Cursor"].to_str().unwrap().to_owned();
    (cursor, generations(&response.into_body().read_to_string().unwrap()))
}

fn generations(lines: &str) -> Vec<u64> {
    lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["generation"].as_u64().unwrap())
        .collect()
}

#[test]
fn a_cursor_is_refused_once_the_state_and_the_output_were_deleted() {
    for (keys, why) in [("changes = 9", "another change log"), ("", "keeps no changes")] {
        let sandbox = Sandbox::with_job(&format!("{COUNT}\n{keys}"));
        publish(&sandbox, &["a"]);
        let old = cursor(&sandbox, 1);
        assert_eq!(sandbox.mrstream(&["changes", "job", "--since", &old]).succeeds().stdout, "");
        sandbox.remove(".mrstream").remove("out").remove("in/a");
        for word in ["b", "c"] {
            publish(&sandbox, &[word]);
            assert_refused(&sandbox, &old, why);
            assert_refused(&sandbox, "1", "`job`");
        }
        let daemon = sandbox.daemon();
        let route = format!("/api/v1/jobs/job/changes?since={}&wait=3600", old.replace("-1", "-2"));
        assert_eq!(daemon.get(&route).0, 410);
    }
}

#[test]
fn one_who_follows_is_stopped_by_another_log_at_the_same_generation() {
    let sandbox = Sandbox::with_job(&format!("{COUNT}\nchanges = 9"));
    publish(&sandbox, &["a"]);
    let follower =
        Process::spawn(&mut sandbox.command(&["changes", "-c", CONFIG, "job", "--since", "0", "--follow"]));
    eventually(|| !follower.printed().is_empty());
    sandbox.rename("out", "old-out").rename(".mrstream", "old-state").remove("in/a");
    publish(&sandbox, &["b"]);
    assert_eq!(follower.wait().exits(2).says("since 0").stdout.lines().count(), 1);
}

#[test]
fn the_last_generations_are_given_as_far_as_they_are_kept() {
    let sandbox = Sandbox::with_job(&format!("{COUNT}\nchanges = 3"));
    let last = |count| generations(&sandbox.mrstream(&["changes", "job", "--last", count]).succeeds().stdout);
    assert!(last("2").is_empty());
    publish(&sandbox, &["a", "b"]);
    assert_eq!([last("0"), last("1"), last("9")], [vec![], vec![2], vec![1, 2]]);
    publish(&sandbox, &["c", "d", "e", "f"]);
    assert_eq!([last("2"), last("9")], [vec![5, 6], vec![4, 5, 6]]);
    sandbox.mrstream(&["changes", "job", "--last", "1", "--since", "0"]).exits(2);
    sandbox.mrstream(&["changes", "job"]).exits(2).says("--since");

    let (daemon, end) = (sandbox.daemon(), cursor(&sandbox, 6));
    let since = [4, 6].map(|generation| format!("since={}", cursor(&sandbox, generation)));
    let expected = [&[][..], &[5, 6], &[5, 6], &[], &[6; 6]];
    for (query, lines) in ["last=0", "last=2", &since[0], &since[1], "since=0"].into_iter().zip(expected) {
        assert_eq!(ask(&daemon, query), (end.clone(), lines.to_vec()), "{query}");
    }
}

#[test]
fn older_generations_go_when_a_name_or_a_type_of_a_column_changes() {
    let keys = |emit| format!("changes = 9\nfields = ['n int']\nemit = ['{emit}']");
    let sandbox = Sandbox::with_job(&keys("n"));
    publish(&sandbox, &["1", "2"]);
    for emit in ["n AS m", "CAST(n AS text) AS m"] {
        let mut follower = Follower::of("job");
        follower.catch_up(&sandbox, &[]);
        sandbox.job(&keys(emit)).once().succeeds();
        assert_refused(&sandbox, &follower.cursor, "columns change");
        assert_eq!(sandbox.mrstream(&["changes", "job", "--last", "9"]).succeeds().stdout, "");
        assert_eq!(Follower::of("job").catch_up(&sandbox, &["m"]), "1\n2\n");
    }
}

/// Flips a byte of a row in the file of the log that has `text`.
fn flip(sandbox: &Sandbox, text: &str) {
    let files = sandbox.list(format!("{STATE}/changes"));
    let mut files = files.iter().map(|name| sandbox.path(format!("{STATE}/changes/{name}")));
    let flipped = files.any(|path| {
        let mut bytes = fs::read(&path).unwrap();
        let place = memchr::memmem::find(&bytes, text.as_bytes());
        place.inspect(|&place| bytes[place] ^= 1).is_some_and(|_| fs::write(&path, bytes).is_ok())
    });
    assert!(flipped, "{text}");
}

fn kept_job(changes: u32) -> Sandbox {
    let sandbox = Sandbox::with_job(&format!("{COUNT}\nchanges = {changes}\non_delete = 'keep'"));
    publish(&sandbox, &["apple", "pear"]);
    sandbox.remove("in/apple");
    sandbox
}

#[test]
fn a_damaged_log_starts_again_at_the_next_run_and_costs_no_kept_row() {
    // In the base, in a generation, and in the index.
    for text in ["apple", "pear", "word\u{4}text"] {
        let sandbox = kept_job(9);
        let old = cursor(&sandbox, 1);
        flip(&sandbox, text);
        assert_eq!(Follower::of("job").catch_up(&sandbox, COLUMNS), "apple\t1\npear\t1\n");
        if text != "apple" {
            assert_refused(&sandbox, &old, "`job`");
        }
        sandbox.once().succeeds().says("the change log starts again");
        assert_refused(&sandbox, &old, "another change log");

        let mut follower = Follower::of("job");
        follower.catch_up(&sandbox, COLUMNS);
        publish(&sandbox, &["fig"]);
        assert_eq!(follower.catch_up(&sandbox, COLUMNS), "apple\t1\nfig\t1\npear\t1\n");
    }
}

#[test]
fn a_daemon_starts_the_log_again_whether_it_or_a_follower_meets_the_damage() {
    for is_read in [false, true] {
        let sandbox = kept_job(1);
        let (daemon, mut follower) = (sandbox.daemon(), Follower::of("job"));
        sandbox.sync().succeeds();
        flip(&sandbox, "apple");
        if is_read {
            follower.catch_up(&sandbox, COLUMNS);
            eventually(|| daemon.log().contains("the change log starts again"));
        }
        for word in ["b", "c", "d"] {
            sandbox
                .write("in/.new", format!("{word}\n"))
                .rename("in/.new", format!("in/{word}"))
                .sync()
                .succeeds();
            if is_read {
                assert_eq!(follower.catch_up(&sandbox, COLUMNS), sandbox.output("out"));
            }
        }
        assert_eq!(daemon.log().matches("the change log starts again").count(), 1);
        assert_eq!(Follower::of("job").catch_up(&sandbox, COLUMNS), "apple\t1\nb\t1\nc\t1\nd\t1\npear\t1\n");
    }
}

#[test]
fn a_log_of_format_1_keeps_its_plain_numbers_until_its_columns_change() {
    for is_renamed_first in [false, true] {
        let (sandbox, mut follower) = (Sandbox::new(), Follower::of("totals"));
        let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/format-2.tar.gz");
        let mut tar = std::process::Command::new("tar");
        Process::spawn(tar.args(["-xzf", archive]).current_dir(sandbox.root())).wait().succeeds();
        follower.catch_up(&sandbox, &[]);
        assert_eq!(follower.cursor, "2");
        if !is_renamed_first {
            sandbox.write("in/plum.csv", "plum,5,0.25,1970-01-01\n").once().succeeds();
            assert!(follower.catch_up(&sandbox, &["name", "n"]).contains("plum\t2\n"));
            assert!(follower.cursor.parse::<u64>().unwrap() > 2);
        }
        sandbox.write(CONFIG, sandbox.read(CONFIG).replacen("AS latest", "AS renamed", 1));
        sandbox.mrstream(&["--once", "--job", "totals"]).succeeds().says("its columns have changed");
        sandbox.mrstream(&["changes", "totals", "--since", &follower.cursor]).exits(2).says("since 0");
    }
}
