//! Finding a job among many, and seeing what is wrong with it or with the daemon.

use rustix::process::Signal;
use serde_json::json;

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

    for stop in ["#summary a", "#sync", "#to-sql", "#filter", "#jobs [aria-current]", "#column"] {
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

    browser.evaluate("scrollTo(0, 1000)");
    browser.has_in_view("#summary a");
    browser.click("#summary a");
    browser.lists("#name", &[&name(250)]);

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
        browser.shows("#summary", "1 of 2 jobs failed");
        browser.has_focus_on("#sync");
        browser.shows("#failure", "is missing");
        browser.shows("#outages", "failing for");
        browser.go_to("job=next");
        browser.shows("#failure", "It waits for job job, which has failed");
        assert!(sandbox.mrstream(&["status"]).stdout.contains("next: waits for job `job`"));
        browser.click("#failure a");
        browser.lists("#name", &["job"]);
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
    browser.call("Page.reload", json!({}));
    browser.gives(
        "!document.querySelector('#login').hidden && document.querySelector('#refusal').innerText",
        "",
    );
    browser.submit("#token", tokens[0]);
    browser.shows("#rows", "apple");
    browser.click("#download");
    eventually(|| sandbox.list("saved") == ["job.txt"]);
    assert_eq!(sandbox.read("saved/job.txt"), "apple\n");

    sandbox.write(CONFIG, sandbox.read(CONFIG).replace("127.0.0.1:0", &daemon.address));
    browser.evaluate("scrollTo(0, 1000)");
    daemon.stop(Signal::TERM).succeeds();
    browser.shows("#summary", "No answer from the daemon");
    browser.has_in_view("#summary .badge");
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

#[test]
fn a_failure_shows_its_group_and_its_stage_and_a_test_its_rows() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.config(
        "[tables.t]\ninput = 'in'\nfields = ['shop', 'n int']\n\
         [jobs.shares]\nsql = 'SELECT shop, 100 / sum(n) AS share FROM t GROUP BY shop'\n\
         [tests.positive]\nsql = 'SELECT * FROM t WHERE n < 0'",
    );
    let daemon = sandbox.write("in/a", "west 5\neast many\n").daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    browser.shows("#jobs", "passing, 1 rejected");
    // WCAG's ratio of each badge's text to its tint over the page, in both schemes.
    let contrast = "Math.min(...[...document.querySelectorAll('.badge')].map((badge) => { \
        const canvas = new OffscreenCanvas(1, 1).getContext('2d'), style = getComputedStyle(badge); \
        const light = (...colours) => { \
          for (const colour of colours) (canvas.fillStyle = colour), canvas.fillRect(0, 0, 1, 1); \
          const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((it) => ((it / 255 + 0.055) / 1.055) ** 2.4); \
          return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05 }; \
        const ratio = light(style.color) / light(getComputedStyle(document.body).backgroundColor, style.backgroundColor); \
        return Math.max(ratio, 1 / ratio) })) >= 4.5";
    for scheme in ["dark", "light"] {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        browser.call("Emulation.setEmulatedMedia", features);
        browser.gives(contrast, true);
    }

    sandbox.write("in/b", "west -5\n").sync().exits(1);
    browser.shows("#failure", "sum(n) = 0, for shop = 'west'");
    browser.lists("#heading .badge", &["failed"]);
    browser.lists("#graph .stage.failed .mark", &["failed"]);
    browser.gives("document.querySelectorAll('#graph circle.failed').length", 2);
    browser.shows("#summary", "1 of 2 jobs failed, 1 test failing");
    browser.gives(contrast, true);
    browser.go_to("job=positive");
    browser.shows("#failure", "The test fails");
    browser.lists("#rows tbody tr", &["1 west -5"]);

    browser.go_to("job=shares");
    sandbox.remove("in/b").sync().exits(3);
    browser.shows("#heading .badge", "current");
    browser.lists("#graph .failed", &[]);
}

#[test]
fn a_table_that_is_being_read_shows_its_progress_at_the_top() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.config(
        "memory = '32MiB'\n[tables.t]\ninput = 'in'\n[jobs.job]\nfrom = 't'\n\
         map = { command = ['sh', '-c', 'until [ -e go ]; do sleep 0.1; done; head -n 1; cat >/dev/null'] }",
    );
    let daemon = sandbox.write("in/a", format!("{:>999}\n", "x").repeat(20_000)).daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    browser.shows("#progress", "of 19 MiB read");
    browser.has_in_view("#progress .meter");
    browser.gives(r"/^ingesting [1-9]?\d%$/.test(document.querySelector('#heading .badge').innerText)", true);
    browser.lists("#graph .table .mark", &["at work"]);
    sandbox.write("go", "").sync().succeeds();
    browser.gives("document.querySelector('#progress').checkVisibility()", false);
    let input = daemon.json("/api/v1/jobs/job")["inputs"][0].take();
    assert!(
        input["seconds"].as_f64() > Some(0.0) && input["pending_bytes"] == 0 && input["at_work"] == false
    );
}

#[test]
fn a_graph_of_many_stages_can_be_read_on_a_phone() {
    if !installed("chromium") {
        return;
    }
    let step = |sql, n| {
        format!(
            "SELECT a_rather_long_name_of_a_column_to_group_by + max(n) % {n} AS \
                                 a_rather_long_name_of_a_column_to_group_by, max(n) AS n FROM ({sql}) \
                                 GROUP BY a_rather_long_name_of_a_column_to_group_by"
        )
    };
    let sql =
        (2..23).fold("SELECT n AS a_rather_long_name_of_a_column_to_group_by, n FROM t".to_owned(), step);
    let sandbox = Sandbox::new();
    sandbox.config(&format!("[tables.t]\ninput = 'in'\nfields = ['n int']\n[jobs.job]\nsql = '{sql}'"));
    let daemon = sandbox.write("in/a", lines(0..9)).daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    browser.resize(390, 800);
    browser.shows("#graph-remark", "22 stages");
    browser.shows("#graph .mark", "bottleneck");
    let is_whole = "(it) => it.scrollWidth <= it.clientWidth && it.getBoundingClientRect().right <= 390";
    browser.gives(
        &format!("[...document.querySelectorAll('#graph :is(.words > *, li)')].every({is_whole})"),
        true,
    );
    let middle = |selector| {
        format!(
            "((box) => box.y + box.height / 2)(document.querySelector('{selector}').getBoundingClientRect())"
        )
    };
    browser.gives(&format!("Math.abs({} - {}) < 2", middle("circle.output"), middle("li.output")), true);
}
