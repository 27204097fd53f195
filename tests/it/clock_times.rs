//! `AT TIME ZONE` makes a clock time of an instant, and an instant of a clock time.

use crate::sandbox::Sandbox;

const BERLIN: &str = "AT TIME ZONE 'Europe/Berlin'";
/// What it makes of noon on that day as an instant, and as a clock time.
const AS_INSTANT: &str = "2024-07-01 14:00:00\n";
const AS_CLOCK: &str = "2024-07-01 10:00:00\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.csv", "t,zone\n2024-07-01T12:00:00Z,Europe/Berlin\n");
    sandbox
}

#[track_caller]
fn check(sql: &str, expected: &str) {
    assert_eq!(sandbox().run(&["query", sql]).succeeds().stdout, expected, "{sql}");
}

#[test]
fn what_an_expression_gives_decides() {
    let clocks = [
        "TIMESTAMP '2024-07-01 12:00'",
        "'2024-07-01T12:00'::TIMESTAMP",
        "(DATE '2024-07-01' + INTERVAL 12 HOUR)",
        "t AT TIME ZONE 'UTC'",
        "timezone('UTC', t)",
        "date_trunc('hour', t AT TIME ZONE 'UTC')",
        "((t AT TIME ZONE 'UTC')::DATE + INTERVAL 12 HOUR)",
        "(CASE WHEN t > '2000-01-01' THEN t AT TIME ZONE 'UTC' END)",
    ];
    let instants = [
        "t",
        "TIMESTAMP '2024-07-01 14:00+02'",
        "TIMESTAMP '2024-07-01T12:00Z'",
        "TIMESTAMPTZ '2024-07-01 12:00'",
        "'2024-07-01 12:00'::TIMESTAMPTZ",
        "coalesce(t, TIMESTAMP '2000-01-01')",
        "(t + (DATE '2000-01-01' - TIMESTAMP '2000-01-01'))",
        "t AT TIME ZONE zone AT TIME ZONE zone",
        "to_utc_timestamp(t AT TIME ZONE zone, zone)",
    ];
    for (times, expected) in [(&clocks[..], AS_CLOCK), (&instants[..], AS_INSTANT)] {
        for time in times {
            check(
                &format!("SELECT {time} {BERLIN} FROM 'in' UNION SELECT {time} AT TIME ZONE zone FROM 'in'"),
                expected,
            );
        }
    }
}

#[test]
fn a_clock_time_stays_one_from_query_to_query() {
    let with = "WITH local AS (SELECT t AT TIME ZONE 'UTC' AS c, t FROM 'in')";
    for sql in [
        format!("SELECT c {BERLIN} FROM local"),
        format!("SELECT max(c) {BERLIN} FROM local"),
        format!("SELECT first_value(c) OVER () {BERLIN} FROM local"),
        format!("SELECT (SELECT c FROM local) {BERLIN}"),
        format!("SELECT c {BERLIN} FROM (SELECT c FROM local GROUP BY ROLLUP (c)) WHERE c IS NOT NULL"),
        format!("SELECT c {BERLIN} FROM (SELECT c FROM local UNION SELECT NULL) WHERE c IS NOT NULL"),
        format!("SELECT c {BERLIN} FROM local a FULL JOIN local b USING (c)"),
        format!("SELECT c {BERLIN} FROM (VALUES (TIMESTAMP '2024-07-01 12:00')) v (c)"),
    ] {
        check(&format!("{with} {sql}"), AS_CLOCK);
    }
    let mixed = "(SELECT TIMESTAMP '2024-07-01 12:00' AS c UNION ALL SELECT t FROM 'in')";
    check(&format!("SELECT c {BERLIN} FROM {mixed}"), &AS_INSTANT.repeat(2));
}

#[test]
fn and_from_key_to_row_and_job_to_job() {
    let sandbox = sandbox();
    let config = |key: &str| {
        format!(
            r#"[jobs.days]
            input = "in"
            output = "out/days"
            format = "csv"
            header = true
            fields = ["t timestamp"]
            key = ["{key} AS c"]
            reduce = "aggregate"
            emit = ["c", "c {BERLIN} AS back"]
            [jobs.next]
            output = "out/next"
            sql = "SELECT c {BERLIN} FROM days""#
        )
    };
    for (key, expected) in [("t AT TIME ZONE 'UTC'", AS_CLOCK), ("t", AS_INSTANT)] {
        sandbox.config(&config(key)).once().succeeds();
        assert_eq!(sandbox.output("out/days"), format!("2024-07-01 12:00:00\t{expected}"));
        assert_eq!(sandbox.output("out/next"), expected);
    }
}

#[test]
fn giving_a_literal_an_offset_changes_the_job() {
    let sandbox = sandbox();
    for (offset, rows) in [("", 1), ("+00", 0)] {
        let condition = format!("t > TIMESTAMP '2024-07-01 12:00{offset}' {BERLIN}");
        sandbox
            .job(&format!("format = 'csv'\nheader = true\nfields = ['t timestamp']\nwhere = {condition:?}"));
        sandbox.once().succeeds();
        assert_eq!(sandbox.output("out").lines().count(), rows);
    }
}
