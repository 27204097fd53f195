//! What the other users of a machine can see.

#![cfg(target_os = "linux")]

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value;

use crate::http::GUARDED;
use crate::sandbox::{Daemon, Process, Sandbox, installed};
use crate::skip::can_run;

const OWNER: u32 = 61_001;
const OTHER: u32 = 61_002;

fn can_be_others() -> bool {
    can_run(rustix::process::geteuid().is_root(), "only root can act as other users")
        && installed("curl")
        && installed("setpriv")
}

/// It may still reach the binary and the sandbox, which are root's.
fn daemon_of_owner(sandbox: &Sandbox) -> Daemon {
    let (user, group) = (format!("--reuid={OWNER}"), format!("--regid={OWNER}"));
    let rights = ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"];
    sandbox.daemon_after(&[&["setpriv", "--clear-groups", &user, &group], &rights[..]].concat(), "true")
}

fn token(sandbox: &Sandbox) -> String {
    let path = sandbox.path(".mrstream/jobs/daemon.json");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let contact: Value = serde_json::from_str(&sandbox.read(path)).unwrap();
    format!("Authorization: Bearer {}", contact["token"].as_str().unwrap())
}

/// The status code and the body that `user` gets.
fn ask_as(user: u32, daemon: &Daemon, route: &str, header: &str) -> (u16, String) {
    let (method, path) = route.split_once(' ').unwrap();
    let mut curl = Command::new("curl");
    curl.args(["-qsg", "-X", method, "-H", header, "-w", "%{http_code}", &daemon.url(path)]);
    let curl = curl.env_clear().current_dir("/").uid(user).gid(user);
    let mut body = Process::spawn(curl).wait().succeeds().stdout;
    (body.split_off(body.len() - 3).parse().unwrap(), body)
}

#[test]
fn on_loopback_only_the_owner_and_root_need_no_token() {
    if !can_be_others() {
        return;
    }
    let has_ipv6 = can_run(std::net::TcpListener::bind("[::1]:0").is_ok(), "there is no IPv6 loopback");
    for listen in ["127.0.0.1:0", "127.0.0.2:0"].into_iter().chain(has_ipv6.then_some("[::1]:0")) {
        let sandbox = Sandbox::new();
        sandbox.config(&format!("listen = '{listen}'\n[jobs.job]\ninput = 'in'\noutput = 'out'"));
        let daemon = daemon_of_owner(sandbox.write("in/a", "a\n"));
        sandbox.sync().succeeds();
        for route in GUARDED {
            let codes = [0, OWNER, OTHER].map(|user| ask_as(user, &daemon, route, "Accept: */*").0);
            assert_eq!(codes, [200, 200, 401], "{listen} {route}");
            assert_eq!(ask_as(OTHER, &daemon, route, &token(&sandbox)).0, 200, "{listen} {route}");
        }
    }
}

#[test]
fn what_is_open_to_all_has_nothing_from_rows_or_queries() {
    if !can_be_others() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.config(
        r#"[tables.t]
        input = "in"
        fields = ["k", "n int"]
        [jobs.query]
        output = "query"
        sql = "SELECT k, count(*) FILTER (WHERE k <> 'secret-literal') AS n FROM t GROUP BY k ORDER BY n"
        [jobs.script]
        input = "in"
        output = "script"
        counters = { named = "true" }
        map = { command = ["awk", '{ print "reporter:counter:seen," $1 ",1" > "/dev/stderr"; print }'] }"#,
    );
    let daemon = daemon_of_owner(sandbox.write("in/secret-file", "secret-row 1\nbad secret-reject\n"));
    sandbox.sync().exits(3);
    for route in ["GET /", "GET /healthz", "GET /readyz", "GET /metrics"] {
        let (code, body) = ask_as(OTHER, &daemon, route, "Accept: */*");
        assert!(code == 200 && !body.contains("secret"), "{route}: {code} {body}");
    }
    let scrape = |user, header: &str| ask_as(user, &daemon, "GET /metrics", header).1;
    assert!(scrape(OTHER, "Accept: */*").contains(r#"counter="named"} 2"#));
    for trusted in [scrape(OWNER, "Accept: */*"), scrape(OTHER, &token(&sandbox))] {
        assert!(trusted.contains(r#"counter="seen.secret-row"} 1"#) && !trusted.contains("secret-literal"));
    }
}
