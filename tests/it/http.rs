//! The JSON API, and who may use it.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use ureq::http::Request;

use crate::feed::steady;
use crate::observe::{job_figure, watched};
use crate::sandbox::{CONFIG, Daemon, Process, Sandbox, eventually, http};

const TOKEN: &str = "a-token-that-is-long-enough";

/// Every route that shows data or changes state.
pub const GUARDED: [&str; 8] = [
    "POST /api/v1/sync",
    "GET /api/v1/status",
    "GET /api/v1/jobs",
    "GET /api/v1/jobs/job",
    "GET /api/v1/jobs/job/preview",
    "GET /api/v1/jobs/job/rows",
    "GET /api/v1/jobs/job/changes?since=0",
    "GET /api/v1/jobs/job/download",
];

fn status_of(daemon: &Daemon, route: &str, headers: &[(&str, &str)]) -> u16 {
    let (method, path) = route.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(daemon.url(path));
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    http().run(request.body(()).unwrap()).unwrap().status().as_u16()
}

#[test]
fn the_status_describes_what_is_published() {
    let sandbox = Sandbox::with_job("fields = ['n int']\ncounters = { big = 'n > 5' }");
    let daemon = sandbox.write("in/a", "7\nx\n10\n2\n").daemon();
    let answer = http().post(daemon.url("/api/v1/sync")).send_empty().unwrap().into_body().read_to_string();
    assert_eq!(answer.unwrap(), r#"{"outcome":"rejects"}"#);

    let job = daemon.json("/api/v1/status")["jobs"][0].take();
    let reject = &sandbox.rejects("out")[0];
    let expected = json!({
        "name": "job", "output": sandbox.path("out"), "state": "current", "ready": true, "error": null,
        "generation": 1, "pending_files": 0, "input_files": 1, "input_bytes": 9, "output_rows": 3,
        "counters": { "big": 2 }, "rejected": 1,
        "rejects": [{ "file": reject.file, "line": 2, "cause": reject.cause, "text": "x" }],
        "parts": [{ "name": "part-r-00000", "rows": 3, "bytes": 7 }],
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&job[key], value, "{key}");
    }
}

#[test]
fn the_manual_names_every_field_of_the_status() {
    fn check(value: &Value) {
        for (key, value) in value.as_object().into_iter().flatten() {
            assert!(include_str!("../../docs/http.md").contains(&format!("`{key}`")), "{key}");
            check(&value[0]);
        }
    }
    let sandbox = Sandbox::new();
    sandbox.config(
        "[tables.t]\ninput = 'in'\nfields = ['n int']\n[jobs.job]\noutput = 'out'\nsql = 'SELECT n FROM t'",
    );
    let daemon = sandbox.daemon();
    sandbox.sync().exits(1);
    sandbox.write("in/a", "1\nx\n").sync().exits(3);
    ["status", "jobs", "jobs/job"]
        .into_iter()
        .for_each(|route| check(&daemon.json(&format!("/api/v1/{route}"))));
}

#[test]
fn a_preview_runs_through_the_parts_and_says_whether_there_is_more() {
    let sandbox = Sandbox::with_job("fields = ['n int']\nreducers = 4\npartition = 'n % 2 * 2'");
    let daemon = sandbox.write("in/a", "1\n2\n3\n4\n").daemon();
    sandbox.sync().succeeds();
    for (query, lines, more) in [
        ("", &["2", "4", "1", "3"][..], false),
        ("?lines=2", &["2", "4"], true),
        ("?lines=4", &["2", "4", "1", "3"], false),
        ("?part=1&lines=1", &["1"], true),
        ("?part=9", &[], false),
    ] {
        let preview = daemon.json(&format!("/api/v1/jobs/job/preview{query}"));
        assert_eq!(preview, json!({ "generation": 1, "lines": lines, "more": more }), "{query}");
    }
}

#[test]
fn rows_are_found_by_the_text_of_any_cell() {
    let sandbox = Sandbox::with_job("format = 'csv'\nfields = ['name', 'n int']");
    let daemon = sandbox.write("in/a", "Ärger,1\n\"say \"\"är\"\"\",\nplum,210\n").daemon();
    sandbox.sync().succeeds();
    for (query, rows, more) in [
        ("%C3%A4R", json!([["say \"är\"", null], ["Ärger", 1]]), false),
        ("1&limit=1", json!([["plum", 210]]), true),
        ("1&offset=1", json!([["Ärger", 1]]), false),
        ("1&key=plum", json!([["plum", 210]]), false),
        ("%22", json!([["say \"är\"", null]]), false),
        ("null", json!([]), false),
        ("%2C", json!([]), false),
    ] {
        let page = daemon.json(&format!("/api/v1/jobs/job/rows?contains={query}"));
        assert_eq!((&page["rows"], &page["more"]), (&rows, &json!(more)), "{query}");
    }
}

#[test]
fn a_limit_samples_each_sign_of_each_generation() {
    let sandbox = Sandbox::with_job("changes = 5");
    for lines in ["a\nb\n", "c\nd\n", "c\nd\ne\nf\n"] {
        sandbox.write("in/a", lines).once().succeeds();
    }
    let line = |(generation, diff, line)| {
        format!("{{\"generation\":{generation},\"diff\":{diff},\"row\":{{\"line\":\"{line}\"}}}}\n")
    };
    let expected = [(2, -1, "a"), (2, 1, "c"), (3, 1, "e")].map(line).concat();
    assert_eq!(steady(&sandbox.daemon().get("/api/v1/jobs/job/changes?last=2&limit=1").1), expected);
}

#[test]
fn a_download_is_one_file_with_every_row_whatever_the_parts_are() {
    let kinds = [
        ("txt", "output_header = true\noutput_separator = ','\nreducers = 3"),
        ("csv", "output_format = 'excel'\nreducers = 9"),
        ("csv.gz", "output_format = 'csv'\noutput_compression = 'gzip'\nreducers = 9"),
        ("csv", "output_format = 'csv'\noutput_by = ['k']"),
        ("jsonl.zst", "output_format = 'jsonl'\noutput_compression = 'zstd'\nreducers = 2"),
        ("parquet", "output_format = 'parquet'"),
        ("parquet", "output_format = 'delta'\noutput_by = ['k']\nreducers = 2"),
    ];
    let job = |(number, (_, keys)): (usize, &(&str, &str))| {
        format!(
            "[jobs.'第{number}']\ninput = 'in'\noutput = 'out{number}'\nfields = ['k', 'n int']\n{keys}\n"
        )
    };
    let sandbox = Sandbox::new();
    let daemon = sandbox.config(&String::from_iter(kinds.iter().enumerate().map(job))).daemon();
    assert_eq!(daemon.get("/api/v1/jobs/%E7%AC%AC0/download").0, 503);
    sandbox.write("staged/a", "b 2\na 1\nb 2\nc 3\n").rename("staged", "in").sync().succeeds();
    for (number, (ending, keys)) in kinds.into_iter().enumerate() {
        let name = format!("%E7%AC%AC{number}");
        let response = http().get(daemon.url(&format!("/api/v1/jobs/{name}/download"))).call().unwrap();
        let disposition = response.headers()["Content-Disposition"].to_str().unwrap();
        assert!(disposition.ends_with(&format!("UTF-8''{name}.{ending}")), "{disposition}");
        assert_eq!(response.headers()["Mrstream-Generation"], "1");
        let file = format!("saved{number}.{ending}");
        sandbox.write(&file, response.into_body().read_to_vec().unwrap());
        let read = sandbox.run(&["query", &format!("SELECT k, n + 0 FROM '{file}'")]).succeeds();
        assert_eq!(read.stdout, "a\t1\nb\t2\nb\t2\nc\t3\n", "{keys}");
    }
}

#[test]
fn rejects_are_counted_by_file_and_cut_between_characters() {
    let sandbox = Sandbox::with_job("fields = ['n int']");
    let daemon =
        sandbox.write("in/a", "x\n".repeat(1234)).write("in/b", format!("1\n{}", "张".repeat(400))).daemon();
    sandbox.sync().exits(3);
    let job = daemon.json("/api/v1/jobs/job");
    let [a, b] = [0, 1].map(|file| &job["rejects_by_file"][file]);
    assert_eq!(json!([a["file"], a["rejected"], b["file"], b["rejected"]]), json!(["in/a", 1234, "in/b", 1]));
    assert_eq!([&job, a].map(|it| it["rejects"].as_array().unwrap().len()), [100, 3]);
    assert_eq!(b["rejects"][0]["text"], "张".repeat(341));
}

#[test]
fn a_deleted_output_or_part_is_published_again_without_a_rescan() {
    let (sandbox, daemon) = watched("");
    sandbox.write("in/a", "apple\n").sync().succeeds();
    for deleted in ["out", "out/part-r-00000"] {
        let generation = job_figure(&daemon, "generation");
        sandbox.remove(deleted);
        eventually(|| job_figure(&daemon, "generation") > generation);
        assert_eq!(sandbox.output("out"), "apple\n");
    }
}

#[test]
fn stages_are_metered_by_their_numbers() {
    let (sandbox, sql) = (Sandbox::new(), "SELECT k, count(*) AS n FROM t GROUP BY ALL ORDER BY n");
    sandbox.config(&format!(
        "[tables.t]\ninput = 'in'\nfields = ['k']\n[jobs.job]\noutput = 'out'\nsql = '{sql}'"
    ));
    let daemon = sandbox.write("in/a", "a\nb\nb\nc\n").daemon();
    sandbox.sync().succeeds();
    sandbox.write("in/b", "a\n").sync().succeeds();

    let stages = daemon.json("/api/v1/jobs/job")["stages"].take();
    let figures = [0, 1].map(|at| {
        json!([stages[at]["updates"], stages[at]["rows"], stages[at]["from_stages"], stages[at]["at_work"]])
    });
    assert_eq!(figures, [json!([2, 5, [], false]), json!([2, 6, [0], false])]);
    let labels = r#"{job_name="job",stage="1"}"#;
    let scrape = daemon.get("/metrics").1;
    let value = |name| {
        scrape.lines().find_map(|line| line.strip_prefix(&format!("mrstream_stage_{name}_total{labels} ")))
    };
    assert_eq!([value("updates"), value("rows")], [Some("2"), Some("5")]);
    assert!(value("seconds").unwrap().parse::<f64>().unwrap() > 0.0);
}

#[test]
fn a_mistaken_request_is_told_why() {
    let sandbox = Sandbox::with_job("");
    let daemon = sandbox.daemon();
    for (path, code, advice) in [
        ("/api/v1/jobs/jbo", 404, "did you mean `job`?"),
        ("/api/v1/jobs/job/preview?lines=1001", 400, "1000 at most"),
        ("/api/v1/jobs/job/preview?lines=-1", 400, "`lines` must be a whole number"),
        ("/api/v1/jobs/job/preview?rows=1", 400, "no parameter `rows`; there are lines, part"),
        ("/api/v1/jobs/job/rows?contains=a&format=text", 400, "needs format=json"),
        ("/api/v1/jobs/job/changes?since=0&limit=-1", 400, "`limit` must be a whole number"),
        ("/api/v1/jobs/job/changes", 400, "`since` is missing"),
        ("/api/v1/jobs/job/changes?since=0&since=1", 400, "`since` is given twice"),
        ("/api/v1/jobs/job/changes?since=0&last=1", 400, "`since` cannot go with `last`"),
        ("/api/v1/jobs/job/changes?since=a-b", 400, "`since` must be 0, or a cursor"),
        ("/api/v1/jobs/job/changes?since=0&wait=nan", 400, "`wait` must be from 0 to 3600"),
        ("/api/v1/nothing", 404, "try / or /api/v1/status"),
        ("/nothing", 404, "try / or /api/v1/status"),
    ] {
        let (status, body) = daemon.get(path);
        let body: Value = serde_json::from_str(&body).unwrap();
        assert!(
            status == code && body["error"].as_str().unwrap().contains(advice),
            "{path}: {status} {body}"
        );
    }
    assert_eq!(status_of(&daemon, "GET /api/v1/sync", &[]), 405);
}

#[test]
fn other_web_pages_are_refused() {
    let sandbox = Sandbox::with_job("");
    let daemon = sandbox.daemon();
    let (own, other_port) = (daemon.url(""), "http://127.0.0.1:1");
    for route in GUARDED.into_iter().chain(["GET /metrics", "GET /"]) {
        let status = |name, value| status_of(&daemon, route, &[(name, value)]);
        for host in ["localhost", "LOCALHOST:8000", "127.0.0.1:8000", "[::1]:8000"] {
            assert_eq!(status("Host", host), 200, "{route} {host}");
        }
        for host in ["site.example", "localhost.site.example:80", "127.0.0.1.site.example"] {
            assert_eq!(status("Host", host), 403, "{route} {host}");
        }
        assert_eq!(status("Origin", &own), 200, "{route}");
        for origin in ["http://site.example", "null", other_port] {
            assert_eq!(status("Origin", origin), 403, "{route} {origin}");
        }
    }
}

#[track_caller]
fn assert_guarded_by(daemon: &Daemon, token: &str) {
    let (right, short) = (format!("Bearer {token}"), format!("Bearer {}", &token[..token.len() - 1]));
    for route in GUARDED {
        assert_eq!(status_of(daemon, route, &[]), 401, "{route}");
        for wrong in [&short, "Bearer ", token] {
            assert_eq!(status_of(daemon, route, &[("Authorization", wrong)]), 401, "{route} {wrong}");
        }
        let named = [("Authorization", right.as_str()), ("Host", "jobs.example")];
        assert_eq!(status_of(daemon, route, &named), 200, "{route}");
        let foreign = [("Authorization", right.as_str()), ("Origin", "http://site.example")];
        assert_eq!(status_of(daemon, route, &foreign), 403, "{route}");
    }
    for route in ["GET /", "GET /metrics", "GET /healthz", "GET /readyz"] {
        assert_eq!(status_of(daemon, route, &[("Host", "jobs.example")]), 200, "{route}");
    }
    assert!(!daemon.log().contains(token));
}

#[test]
fn beyond_loopback_a_token_is_made_and_required() {
    let sandbox = Sandbox::new();
    sandbox.mkdir("in").config("listen = '0.0.0.0:0'\n[jobs.job]\ninput = 'in'\noutput = 'out'");
    let mut daemon = sandbox.daemon();
    let path = sandbox.path(".mrstream/jobs/daemon.json");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let contact: Value = serde_json::from_str(&sandbox.read(path)).unwrap();
    daemon.address = daemon.address.replace("0.0.0.0", "127.0.0.1");
    assert_eq!(contact["address"], daemon.address);

    sandbox.sync().succeeds();
    assert_guarded_by(&daemon, contact["token"].as_str().unwrap());
}

#[test]
fn a_chosen_token_is_required_even_on_loopback_and_may_not_be_weak() {
    let sandbox = Sandbox::with_job("");
    let mut command = sandbox.command(&["--config", CONFIG]);
    for weak in ["", "secret"] {
        Process::spawn(command.env("MRSTREAM_TOKEN", weak)).wait().exits(2).says("at least 16");
    }
    let daemon = Daemon::start(command.env("MRSTREAM_TOKEN", TOKEN));
    sandbox.sync().succeeds();
    assert_guarded_by(&daemon, TOKEN);
}
