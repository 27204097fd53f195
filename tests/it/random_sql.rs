//! Random queries over randomly edited files, beside DuckDB. `compare.py --help` says how to run many more.

use std::process::Command;

use crate::sandbox::python_has;

#[test]
fn random_queries_agree_with_duckdb_through_random_edits() {
    if !python_has("duckdb") {
        return;
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/random_sql/compare.py");
    let arguments = ["-B", script, env!("CARGO_BIN_EXE_mrstream"), "--queries", "90"];
    assert!(Command::new("python3").args(arguments).status().unwrap().success());
}
