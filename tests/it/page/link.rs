//! The page at the far end of a slow link, and behind a reverse proxy.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::{Value, json};

use super::browser::Browser;
use crate::sandbox::{CONFIG, Daemon, Process, Sandbox, eventually, installed};

#[test]
fn on_a_slow_link_the_rows_of_a_busy_job_follow_late() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::with_job("key = []\nreduce = 'aggregate'\nemit = ['count(*)']");
    let daemon = sandbox.write("in/a", "x\n").daemon();
    let mut browser = Browser::open(&sandbox, "about:blank");
    // Rows are slowest, so several newer generations are heard of while each answer is on its way.
    let rules = [(daemon.url("/api/v1/jobs/job/rows*"), 2500), (String::new(), 300)].map(|(urls, latency)| {
        json!({ "urlPattern": urls, "latency": latency, "downloadThroughput": 50_000, "uploadThroughput": 50_000 })
    });
    let link = json!({ "offline": false, "matchedNetworkConditions": rules });
    browser.call("Network.emulateNetworkConditionsByRule", link);
    browser.call("Page.navigate", json!({ "url": daemon.url("/") }));
    browser.lists("#rows tbody .number", &["1"]);

    let figures = "['#rows tbody .number', '#heading dl div:nth-last-child(4) dd']\
                   .map((it) => +document.querySelector(it).innerText)";
    let (mut seen, mut most_behind) = (vec![1], 0);
    eventually(|| {
        sandbox.append("in/a", "x\n").sync().succeeds();
        let [count, generation]: [i64; 2] = serde_json::from_value(browser.evaluate(figures)).unwrap();
        seen.extend((seen.last() != Some(&count)).then_some(count));
        most_behind = most_behind.max(generation - count);
        seen.len() > 2
    });
    assert!(seen.is_sorted() && most_behind > 0, "{seen:?}");
    browser.lists("#rows tbody .number", &[sandbox.output("out").trim()]);
}

#[test]
fn the_page_works_under_a_path_behind_nginx_as_the_manual_sets_it_up() {
    if !installed("chromium") || !installed("nginx") {
        return;
    }
    let sandbox = Sandbox::with_job("");
    let token = "0123456789abcdef";
    let mut command = sandbox.write("in/a", "apple\n").command(&["--config", CONFIG]);
    let daemon = Daemon::start(command.env("MRSTREAM_TOKEN", token));
    let manual = include_str!("../../../docs/http.md").split_once("```nginx\n").unwrap().1;
    let location = manual.split_once("```").unwrap().0.replace("127.0.0.1:9464", &daemon.address);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let scratch =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path {it};"));
    let http = format!("access_log off; {} server {{ listen {address}; {location} }}", scratch.join(" "));
    let settings = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}";
    sandbox.write("proxy/nginx.conf", format!("{settings} http {{ {http} }}"));
    let _nginx = Process::spawn(
        Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(sandbox.path("proxy")),
    );
    eventually(|| TcpStream::connect(address).is_ok());

    let base = format!("http://{address}/mrstream");
    let mut browser = Browser::open(&sandbox, &base);
    browser.submit("#token", token);
    browser.shows("#rows", "apple");
    // Those of being refused without the token.
    browser.errors.clear();
    sandbox.write("in/b", "pear\n");
    browser.click("#sync");
    browser.shows("#synced", "Rescanned at");
    browser.shows("#rows", "pear");
    browser.click("#download");
    eventually(|| sandbox.list("saved") == ["job.txt"]);
    assert_eq!(sandbox.read("saved/job.txt"), "apple\npear\n");
    assert_eq!(browser.errors, [] as [Value; 0]);
    assert_eq!(
        browser.requests.iter().find(|url| !url.starts_with(&base) && !url.starts_with("blob:")),
        None
    );

    drop(daemon);
    browser.shows("#notices", "The daemon is away");
}
