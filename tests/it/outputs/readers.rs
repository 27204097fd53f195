//! pyarrow, DuckDB and deltalake find in each format the values that went in.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{Process, Sandbox};

const FIELDS: &str = "format = 'jsonl'
fields = ['name', 'n int', 'price decimal', 'x float', 'ok boolean', 'day date', 'seen timestamp']\n";
const ROWS: &str = r#"{"name": "a/b \"c\",\n张 100%", "n": -9223372036854775808, "price": -12345678901234567.0123456789, "x": 0.1, "ok": true, "day": "1969-12-31", "seen": "2024-01-05T10:00:00.000001+02:00"}
{"name": "plain", "n": 7, "price": 3, "x": -1e300, "ok": false, "day": "2024-02-29", "seen": "1900-01-01 00:00:00"}
{"n": 0}
"#;

/// As Python prints them, in its order.
fn expected() -> Value {
    json!([
        [
            "a/b \"c\",\n张 100%",
            "-9223372036854775808",
            "-12345678901234567.0123456789",
            "0.1",
            "True",
            "1969-12-31",
            "2024-01-05 08:00:00.000001"
        ],
        ["plain", "7", "3", "-1e+300", "False", "2024-02-29", "1900-01-01 00:00:00"],
        [null, "0", null, null, null, null, null],
    ])
}

/// The rows by reader, or by version. `None` without the readers.
fn read(sandbox: &Sandbox, format: &str, versions: &[&str]) -> Option<BTreeMap<String, Value>> {
    let has_readers =
        "from importlib.util import find_spec as f; assert f('duckdb') and f('pyarrow') and f('deltalake')";
    let found =
        Command::new("python3").args(["-c", has_readers]).output().is_ok_and(|it| it.status.success());
    if !crate::skip::can_run(found, "Python lacks duckdb, pyarrow or deltalake") {
        return None;
    }
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("readers.py"), format]).arg(sandbox.path("out")).args(versions);
    Some(serde_json::from_str(&Process::spawn(&mut python).wait().succeeds().stdout).unwrap())
}

fn check(format: &str, keys: &str) {
    let sandbox = Sandbox::with_job(&format!("{FIELDS}output_format = '{format}'\n{keys}"));
    sandbox.write("in/a", ROWS).once().succeeds();
    for (reader, rows) in read(&sandbox, format, &[]).unwrap_or_default() {
        assert_eq!(rows, expected(), "{reader} on {format} with {keys}");
    }
}

#[test]
fn lines_are_read() {
    check("csv", "reducers = 2\noutput_compression = 'gzip'");
    check("excel", "");
    check("jsonl", "output_compression = 'zstd'");
}

#[test]
#[cfg(feature = "parquet")]
fn parquet_is_read() {
    check("parquet", "reducers = 5");
    check("parquet", "output_by = ['name']\noutput_compression = 'zstd'");
}

#[test]
#[cfg(feature = "parquet")]
fn a_delta_table_is_read_with_folders_of_any_type() {
    check("delta", "output_by = ['n', 'price', 'x', 'ok', 'seen']");
}

#[test]
#[cfg(feature = "parquet")]
fn a_delta_table_has_a_version_for_each_generation_and_a_short_log() {
    let sandbox = Sandbox::with_job(&format!("{FIELDS}output_format = 'delta'\noutput_by = ['name', 'day']"));
    let _daemon = sandbox.write("in/a", ROWS).daemon();
    sandbox.sync().succeeds();
    let has_version = |version: u64| sandbox.path(format!("out/_delta_log/{version:020}.json")).exists();
    for version in 1..=21 {
        sandbox.write("in/.b", format!("{{\"name\": \"z\", \"n\": {version}}}\n")).rename("in/.b", "in/b");
        sandbox.sync().succeeds();
        assert!(has_version(version) && !has_version(version + 1), "{:?}", sandbox.list("out/_delta_log"));
    }
    assert!(has_version(10) && !has_version(9));
    let Some(tables) = read(&sandbox, "delta", &["10", "19"]) else { return };
    for (table, version) in [("deltalake", "21"), ("10", "10"), ("19", "19")] {
        let mut rows = expected();
        rows.as_array_mut().unwrap().insert(2, json!(["z", version, null, null, null, null, null]));
        assert_eq!(tables[table], rows);
    }
}

#[test]
#[cfg(feature = "parquet")]
fn a_decimal_of_ten_places_and_the_largest_fit() {
    let (sandbox, largest) =
        (Sandbox::with_job(&format!("{FIELDS}output_format = 'parquet'")), "9".repeat(28));
    sandbox
        .write("in/a", format!("{{\"price\": -0.0000000002}}\n{{\"price\": {largest}}}\n"))
        .once()
        .succeeds();
    for rows in read(&sandbox, "parquet", &[]).unwrap_or_default().values() {
        assert_eq!([&rows[0][2], &rows[1][2]], ["-0.0000000002", &largest]);
    }
}
