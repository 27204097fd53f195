//! Finding a job among many, and seeing what is wrong with it or with the daemon.

use rustix::process::Signal;

use super::browser::Browser;
use crate::observe::lines;
use crate::sandbox::{CONFIG, Daemon, Sandbox, eventually, installed};

#[test]
fn one_of_300_jobs_is_a_few_keys_away() {
    if !installed("chromium") {
        return;
    }
    let name = |number| format!("a-long-name-that-many-jobs-start-with-{number:03}");
    let job = |number| {
        let input = if number == 250 { "missing" } else { "in" };
        format!("[jobs.{}]\ninput = '{input}'\noutput = 'out/{number}'\n", name(number))
    };
    let sandbox = Sandbox::new();
    let daemon = sandbox.config(&String::from_iter((0..300).map(job))).write("in/a", "apple\n").daemon();
    sandbox.sync().exits(1);
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    browser.shows("#summary", "1 of 300 jobs failed");
    browser.lists("#jobs a:nth-child(-n + 2) b", &[&name(250), &name(0)]);
    browser.gives(
        "[...document.querySelectorAll('#jobs b')].every((it) => it.scrollWidth <= it.clientWidth)",
        true,
    );
    assert!(daemon.get("/api/v1/jobs").1.len() < 300 * 200);

    for stop in ["#sync", "#filter", "#jobs [aria-current]", "#match"] {
        browser.press("Tab");
        browser.has_focus_on(stop);
    }
    browser.focus("#jobs [aria-current]");
    ["End", "ArrowUp", "Enter"].into_iter().for_each(|key| browser.press(key));
    browser.lists("#name", &[&name(298)]);
    browser.has_focus_on("main");
    browser.has_in_view("#rows tbody tr");
    browser.gives("document.title", format!("{} · 1 of 300 jobs failed · mrstream", name(298)));

    browser.resize(360, 640);
    browser.press("/");
    browser.write("-17");
    browser.gives("document.querySelectorAll('#jobs a').length", 10);
    ["ArrowDown", "ArrowDown", "Enter"].into_iter().for_each(|key| browser.press(key));
    browser.lists("#name", &[&name(171)]);
    browser.has_in_view("#rows tbody tr");

    browser.go_to("job=nobody");
    browser.shows("#failure [role=alert]", "There is no such job");
    browser.gives("document.querySelector('#rows').checkVisibility()", false);
}

#[test]
fn a_slow_reducer_a_wait_and_each_outage_are_told() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::with_job(
        "reduce = { command = ['sh', '-c', 'until [ -e go ]; do sleep 0.1; done; head -n 1; cat >/dev/null'] }\n\
         [jobs.next]\ninput = 'out'\noutput = 'next'",
    );
    let daemon = sandbox.write("in/a", lines(0..50_000).replace('\n', &format!("{:>40}", "\n"))).daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    browser.shows("#roles .reducer", "bottleneck");
    browser
        .gives(r"/^publishing [1-9]\d?%$/.test(document.querySelector('#heading .badge').innerText)", true);
    sandbox.write("go", "").write("in/a", "apple\n");
    browser.lists("#rows tbody tr", &["1 apple"]);

    for outages in 1..=2 {
        sandbox.rename("in", "away");
        browser.focus("#sync");
        browser.press("Enter");
        browser.shows("#synced", "a job has failed");
        browser.has_focus_on("#sync");
        browser.shows("#failure", "is missing");
        browser.shows("#outages", "failing for");
        browser.go_to("job=next");
        browser.shows("#failure", "It waits for job `job`, which has failed");
        assert!(sandbox.mrstream(&["status"]).stdout.contains("next: waits for job `job`"));
        browser.go_to("job=job");
        sandbox.rename("away", "in").sync().succeeds();
        browser.gives("document.querySelectorAll('#outages .good').length", outages);
    }
    let job = daemon.json("/api/v1/jobs/job");
    let restarts = [0, 1].map(|outage| job["outages"][outage]["restarts"].as_u64().unwrap());
    assert!(restarts.iter().all(|&restarts| restarts > 0) && job["restarts"] == restarts.iter().sum::<u64>());
}

#[test]
fn the_page_outlasts_its_daemon_and_its_token() {
    if !installed("chromium") {
        return;
    }
    let (sandbox, tokens) = (Sandbox::with_job(""), ["0123456789abcdef", "fedcba9876543210"]);
    let start = |token| Daemon::start(sandbox.command(&["--config", CONFIG]).env("MRSTREAM_TOKEN", token));
    sandbox.write("in/a", "apple\n");
    let daemon = start(tokens[0]);
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    browser.shows("#login", "needs its token");
    for refusal in ["That is not the token.", "That is not the token (try 2)."] {
        browser.submit("#token", "wrong");
        browser.shows("#login [role=alert]", refusal);
        browser.has_focus_on("#token");
    }
    browser.submit("#token", tokens[0]);
    browser.shows("#rows", "apple");
    browser.click("#download");
    eventually(|| sandbox.list("saved") == ["job.txt"]);
    assert_eq!(sandbox.read("saved/job.txt"), "apple\n");

    sandbox.write(CONFIG, sandbox.read(CONFIG).replace("127.0.0.1:0", &daemon.address));
    daemon.stop(Signal::TERM).succeeds();
    browser.shows("#notices", "The last answer came at");
    browser.shows("#rows", "apple");
    browser.gives(
        "document.getAnimations().length + document.querySelectorAll('main button:enabled').length",
        0,
    );

    let _daemon = start(tokens[1]);
    browser.shows("#login [role=alert]", "no longer accepted");
    browser.has_focus_on("#token");
    browser.submit("#token", tokens[1]);
    browser.shows("#summary", "Every output is current");
    browser.gives("document.querySelector('#plots .line').getAttribute('d').match(/M/g).length", 2);
}
