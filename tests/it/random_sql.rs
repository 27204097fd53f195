//! Random queries over randomly edited files, beside DuckDB. `compare.py --help` says how to run many more.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Command;

use serde::Deserialize;

use crate::sandbox::{BINARY, Sandbox, python_has};

#[test]
fn random_queries_agree_with_duckdb_and_with_a_fresh_run_through_random_edits() {
    if !python_has("duckdb") {
        return;
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/random_sql/compare.py");
    // These seeds have a large table, and each share of expressions that fail.
    let arguments = ["-B", script, BINARY, "--seed", "22", "--queries", "90"];
    assert!(Command::new("python3").args(arguments).status().unwrap().success());
}

#[test]
fn random_windows_and_quantiles_of_a_long_series_agree_through_edits_all_along_it() {
    if python_has("duckdb") {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/random_sql/series.py");
        let arguments = ["-B", script, BINARY, "--seeds", "3", "--rounds", "4"];
        assert!(Command::new("python3").args(arguments).status().unwrap().success());
    }
}

#[test]
fn random_joins_that_seek_agree_with_duckdb_through_edits_all_along_their_order() {
    if python_has("duckdb") {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/random_sql/ranges.py");
        assert!(
            Command::new("python3").args(["-B", script, BINARY, "--seeds", "4"]).status().unwrap().success()
        );
    }
}

/// Made by `compare.py BINARY --queries 180 --record answers.jsonl.gz`.
const RECORDED: &[u8] = include_bytes!("random_sql/answers.jsonl.gz");

#[derive(Deserialize)]
struct Trial {
    config: String,
    rounds: Vec<Round>,
}

/// The lines of each file, and of each job's output.
#[derive(Deserialize)]
struct Round {
    files: BTreeMap<String, Vec<String>>,
    answers: BTreeMap<String, Vec<String>>,
}

#[test]
fn random_queries_give_duckdbs_recorded_answers() {
    let text = |lines: &[String]| String::from_iter(lines.iter().map(|line| format!("{line}\n")));
    let mut compared = 0;
    for line in BufReader::new(flate2::read::GzDecoder::new(RECORDED)).lines() {
        let Trial { config, rounds } = serde_json::from_str(&line.unwrap()).unwrap();
        let (sandbox, mut before) = (Sandbox::new(), BTreeMap::<String, Vec<String>>::new());
        sandbox.config(&config).mkdir("in/a").mkdir("in/b").mkdir("in/c");
        for Round { files, answers } in rounds {
            before.keys().filter(|path| !files.contains_key(*path)).for_each(|path| _ = sandbox.remove(path));
            for (path, lines) in &files {
                match before.get(path).and_then(|known| lines.strip_prefix(&known[..])) {
                    Some(more) => sandbox.append(path, text(more)),
                    None => sandbox.write(path, text(lines)),
                };
            }
            let run = sandbox.once();
            assert!(matches!(run.code, 0 | 3), "{}", run.stderr);
            for (job, rows) in answers {
                assert_eq!(
                    sandbox.output(&format!("out/{job}")),
                    text(&rows),
                    "{job} of {config} over {files:?}"
                );
                compared += 1;
            }
            before = files;
        }
    }
    assert_eq!(compared, 180 * 4);
}
