//! A job's rows as Prometheus' gauges.

use std::fs::File;
use std::process::Command;

use crate::observe::lines;
use crate::sandbox::{CONFIG, Daemon, Process, Sandbox, http, installed};

fn sandbox(job: &str, sql: &str, metrics: &str) -> Sandbox {
    let (sandbox, table) =
        (Sandbox::new(), "input = 'in'\nformat = 'jsonl'\nfields = ['host', 'ms decimal', 'at timestamp']");
    sandbox.mkdir("in").config(&format!(
        "[tables.t]\n{table}\n[jobs.{job}]\noutput = 'out'\nsql = '{sql}'\nmetrics = {metrics}\n"
    ));
    sandbox
}

fn results(scrape: &str) -> Vec<&str> {
    scrape.lines().filter(|line| line.starts_with("mrstream_result_")).collect()
}

#[test]
fn each_row_has_its_series_for_as_long_as_it_is_there() {
    let sql =
        r#"SELECT host AS "the host", count(*), max(ms) AS worst, max("at") AS seen FROM t GROUP BY host"#;
    let sandbox = sandbox("web-hosts", sql, "['count(*)', 'WORST', 'seen']");
    sandbox
        .write("in/a", r#"{"host":"a\"} 1\n\\","ms":2.5,"at":"1970-01-01 00:01:00"}"#)
        .write("in/b", "{}\n{}\n");
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    let scrape = daemon.get("/metrics").1;
    let labels = r#"{the_host="a\"} 1\n\\"}"#;
    let expected = [
        r#"mrstream_result_web_hosts_count{the_host=""} 2"#.to_owned(),
        format!("mrstream_result_web_hosts_count{labels} 1"),
        format!("mrstream_result_web_hosts_seen{labels} 60"),
        format!("mrstream_result_web_hosts_worst{labels} 2.5"),
    ];
    assert_eq!(results(&scrape), expected);
    if installed("promtool") {
        let scrape = File::open(sandbox.write("scrape", scrape).path("scrape")).unwrap();
        let run = Process::spawn(Command::new("promtool").args(["check", "metrics"]).stdin(scrape)).wait();
        // It has read them all, and objects only to the name that the query chose.
        assert_eq!(
            run.stderr.lines().filter(|line| !line.contains("\"_count\" suffix")).count(),
            0,
            "{run:?}"
        );
    }
    sandbox.remove("in/a").sync().succeeds();
    assert_eq!(results(&daemon.get("/metrics").1), expected[..1]);
}

#[test]
fn too_many_rows_or_rows_that_cannot_be_told_apart_export_nothing_and_warn() {
    let sandbox = sandbox("job", "SELECT host, ms FROM t", "['ms']");
    let daemon = sandbox.daemon();
    let exported = |hosts: &str| {
        let rows = hosts.lines().map(|host| format!("{{\"host\":\"{host}\",\"ms\":1}}\n"));
        sandbox.write("staged", String::from_iter(rows)).rename("staged", "in/a").sync().succeeds();
        let scrape = daemon.get("/metrics").1;
        assert_eq!(
            scrape.contains("mrstream_job_result_exported{job_name=\"job\"} 0"),
            results(&scrape).is_empty()
        );
        results(&scrape).len()
    };
    assert_eq!([0..1000, 0..1001, 0..1002, 0..3].map(|hosts| exported(&lines(hosts))), [1000, 0, 0, 3]);
    assert_eq!(daemon.log().matches("exports no `metrics`").count(), 1);
    assert!(daemon.log().contains("it has 1,001 rows"));
    assert_eq!(["a\na", "a", &"a".repeat(1025)].map(exported), [0, 1, 0]);
    assert!(
        daemon.log().contains("two rows have the labels {host=\"a\"}") && daemon.log().contains("over 1 KiB")
    );
}

#[test]
fn only_a_client_that_may_read_rows_gets_them() {
    let (sandbox, token) = (sandbox("job", "SELECT count(*) AS n FROM t", "'n'"), "0123456789abcdef");
    let daemon = Daemon::start(sandbox.command(&["--config", CONFIG]).env("MRSTREAM_TOKEN", token));
    sandbox.sync().succeeds();
    let scrape = daemon.get("/metrics").1;
    assert!(
        results(&scrape).is_empty() && scrape.contains("mrstream_job_result_exported{job_name=\"job\"} 0")
    );
    let answer = http().get(daemon.url("/metrics")).header("Authorization", format!("Bearer {token}")).call();
    assert_eq!(results(&answer.unwrap().body_mut().read_to_string().unwrap()), ["mrstream_result_job_n 0"]);
}

#[test]
fn columns_that_cannot_be_gauges_or_labels_are_refused() {
    for (sql, metrics, message) in [
        ("SELECT host, ms FROM t", "['mss']", "the output has no column `mss`; did you mean `ms`?"),
        ("SELECT host, ms FROM t", "['host']", "`host` is text"),
        ("SELECT host AS __name__, ms FROM t", "['ms']", "rename it with AS"),
        (r#"SELECT host AS "a b", host AS a_b, ms FROM t"#, "['ms']", "rename it with AS"),
        (
            "SELECT 1 AS b_c",
            "['b_c']\n[jobs.a_b]\noutput = 'other'\nsql = 'SELECT 1 AS c'\nmetrics = ['c']",
            "job `a` has the gauge",
        ),
    ] {
        sandbox("a", sql, metrics).once().exits(2).says(message);
    }
}
