//! Random queries, through random edits, give what DuckDB gives. `compare.py` can run any number more.

use std::process::Command;

#[test]
fn random_queries_agree_with_duckdb() {
    let python = || Command::new("python3");
    if !python().args(["-c", "import duckdb"]).output().is_ok_and(|output| output.status.success()) {
        assert!(std::env::var_os("CI").is_none(), "Python has no duckdb");
        return eprintln!("skipped: Python has no duckdb");
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/queries/compare.py");
    let arguments = ["-B", script, env!("CARGO_BIN_EXE_mrstream"), "--seeds", "0", "5"];
    let output = python().args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}
