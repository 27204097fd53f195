//! The JSON API, and who may use it.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use ureq::http::Request;

use crate::sandbox::{CONFIG, Daemon, Process, Sandbox, http};

const TOKEN: &str = "a-token-that-is-long-enough";

/// Every route that shows data or changes state.
const GUARDED: [&str; 4] =
    ["GET /api/v1/status", "GET /api/v1/jobs/job", "GET /api/v1/jobs/job/preview", "POST /api/v1/sync"];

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
    let sandbox = Sandbox::with_job("fields = ['n int']");
    let daemon = sandbox.write("in/a", "1\nx\n").daemon();
    sandbox.sync().exits(3);
    check(&daemon.json("/api/v1/status"));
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
fn a_mistaken_request_is_told_why() {
    let sandbox = Sandbox::with_job("");
    let daemon = sandbox.daemon();
    for (path, code, advice) in [
        ("/api/v1/jobs/jbo", 404, "did you mean `job`?"),
        ("/api/v1/jobs/job/preview?lines=1001", 400, "1000 at most"),
        ("/api/v1/jobs/job/preview?lines=-1", 400, "invalid digit"),
        ("/api/v1/jobs/job/preview?rows=1", 400, "expected `lines` or `part`"),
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
