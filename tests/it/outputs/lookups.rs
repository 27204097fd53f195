//! `get`, and rows by key and by page, with and without a daemon.

use serde_json::json;

use crate::sandbox::Sandbox;

const FIELDS: &str = "fields = ['k int', 'name']\n";

/// Three rows for each of 2,000 keys.
fn published(keys: &str) -> Sandbox {
    let sandbox = Sandbox::with_job(&format!("{FIELDS}{keys}"));
    let rows = (0..6000i32).map(|row| format!("{} {}\n", row / 3 - 5, ["a", "b&c", "d"][row as usize % 3]));
    sandbox.write("in/a", String::from_iter(rows)).once().succeeds();
    sandbox
}

#[test]
fn get_finds_rows_by_their_leading_keys_in_every_format() {
    let formats = [
        "",
        "partition = 'hash'\nreducers = 3",
        "output_format = 'jsonl'\npart_size = '4KiB'",
        "output_by = ['name']",
    ];
    for keys in formats.into_iter().chain(cfg!(feature = "parquet").then_some("output_format = 'delta'")) {
        let sandbox = published(&format!("key = ['k DESC', 'name']\n{keys}"));
        let check = || {
            let mut rows: Vec<_> = sandbox.get(&["-2"]).lines().map(String::from).collect();
            rows.sort();
            assert_eq!(rows, ["-2\ta", "-2\tb&c", "-2\td"], "{keys}");
            assert_eq!(sandbox.get(&["1500", "b&c"]), "1500\tb&c\n");
            assert_eq!(sandbox.get(&["1500", "b"]), "");
        };
        check();
        let _daemon = sandbox.daemon();
        sandbox.sync().succeeds();
        check();
    }
}

#[test]
fn a_row_that_is_found_has_its_number() {
    let sandbox = published("key = ['k']\nemit = ['row_number()', 'dense_rank()', 'name']\nreducers = 2");
    assert_eq!(sandbox.get(&["1700"]), "5116\t1706\ta\n5117\t1706\tb&c\n5118\t1706\td\n");
}

#[test]
fn an_interval_is_found_as_it_is_printed() {
    let sandbox =
        Sandbox::with_job("fields = ['n int']\nkey = ['INTERVAL (n) DAY']\nemit = ['INTERVAL (n) DAY']");
    sandbox.write("in/a", "1\n2\n").once().succeeds();
    assert_eq!(sandbox.get(&["2 days"]), "2 days\n");
}

#[test]
fn a_key_that_does_not_fit_is_refused() {
    let sandbox = published("key = ['k']\nreduce = 'aggregate'\nemit = ['k', 'count(*)']");
    let check = || {
        sandbox.mrstream(&["get", "job", "x"]).exits(2).says("\"x\" is no int");
        sandbox.mrstream(&["get", "job", "1", "3"]).exits(2).says("found by 1 key");
    };
    check();
    let daemon = sandbox.daemon();
    check();
    for (query, message) in [
        ("key=x", "is no int"),
        ("offset=-1", "whole number"),
        ("limit=10001", "10,000 at most"),
        ("limit=1&limit=2", "twice"),
        ("keys=1", "no parameter `keys`"),
    ] {
        let (status, body) = daemon.get(&format!("/api/v1/jobs/job/rows?{query}"));
        assert!(status == 400 && body.contains(message), "{query}: {status} {body}");
    }
    assert_eq!(daemon.get("/api/v1/jobs/jab/rows").0, 404);
}

#[test]
fn pages_are_typed_and_start_anywhere() {
    let sandbox = published("emit = ['row_number() AS n', 'name', 'k / 2 AS n']\nreducers = 3");
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    let page = |query: &str| daemon.json(&format!("/api/v1/jobs/job/rows?{query}"));
    let columns = ["n", "name", "n_2"];
    let rows = json!([[6000, "d", 997]]);
    assert_eq!(
        page("offset=5999"),
        json!({"generation": 1, "columns": columns, "rows": rows, "more": false})
    );
    for offset in (0..5000).step_by(499) {
        let page = page(&format!("offset={offset}&limit=600"));
        let numbers = page["rows"].as_array().unwrap().iter().map(|row| row[0].as_u64().unwrap());
        assert!(numbers.eq(offset + 1..=offset + 600) && page["more"] == true, "{offset}");
    }
    assert_eq!(page("offset=6000")["rows"], json!([]));
    assert_eq!(page("key=0&offset=1&limit=1")["rows"], json!([[17, "b&c", 0]]));
}

#[test]
fn a_scripts_lines_are_found_without_running_it() {
    let script = "reduce = { command = ['sh', '-c', 'echo ran >> runs; tr a-z A-Z'] }\nreducers = 2";
    let sandbox = Sandbox::with_job(script);
    sandbox.write("in/a", "a\t1\nab\t2\nb\t3\nb\t4\n").once().succeeds();
    let (runs, daemon) = (sandbox.read("runs"), sandbox.daemon());
    assert_eq!(sandbox.get(&["A"]), "A\t1\n");
    let page = json!({"generation": 1, "columns": ["line"], "rows": [["B\t3"]], "more": true});
    assert_eq!(daemon.json("/api/v1/jobs/job/rows?offset=2&limit=1"), page);
    assert_eq!(sandbox.read("runs"), runs);
}

#[test]
#[cfg(feature = "parquet")]
fn parquet_is_printed_and_previewed_as_text() {
    let sandbox = published("output_format = 'parquet'\nreducers = 2");
    let rows = sandbox.cat();
    assert!(rows.starts_with("-5\ta\n-5\tb&c\n") && rows.lines().count() == 6000);
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    assert!(sandbox.cat() == rows);
    let preview = json!({"generation": 1, "lines": ["-5\ta", "-5\tb&c"], "more": true});
    assert_eq!(daemon.json("/api/v1/jobs/job/preview?lines=2"), preview);
}

#[test]
fn rows_are_those_of_the_output_while_the_state_is_ahead() {
    let sandbox = published("on_bad_record = 'fail'");
    sandbox.write("in/b", "7 new\nbad row\n").once().exits(1);
    assert_eq!(sandbox.get(&["7"]), "7\ta\n7\tb&c\n7\td\n");
    let _daemon = sandbox.daemon();
    sandbox.sync().exits(1);
    assert_eq!(sandbox.get(&["7"]), "7\ta\n7\tb&c\n7\td\n");
}
