//! The SQL box.

use serde_json::Value;

use super::browser::Browser;
use crate::observe::lines;
use crate::sandbox::{CONFIG, Daemon, Sandbox, eventually, installed};

const SHOP: &str = r#"
[tables.orders]
input = "in"
fields = ["city", "amount int"]
[views.large]
sql = "SELECT * FROM orders WHERE amount > 10"
[jobs.revenue]
sql = "SELECT city, sum(amount) AS total FROM orders GROUP BY city"
"#;

fn open(orders: &str) -> (Sandbox, Daemon, Browser) {
    let sandbox = Sandbox::new();
    let daemon = sandbox.config(SHOP).write("in/a", orders).daemon();
    sandbox.sync().succeeds();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    browser.shows("#rows", "total");
    browser.click("#to-sql");
    browser.has_focus_on("#sql");
    (sandbox, daemon, browser)
}

fn run(browser: &mut Browser, sql: &str) {
    browser.focus("#sql");
    browser.write(sql);
    browser.click("#run");
}

#[test]
fn a_query_is_written_from_names_follows_its_jobs_and_becomes_one() {
    if !installed("chromium") {
        return;
    }
    let (sandbox, daemon, mut browser) = open("Cork 10\nFaro 30\n");
    browser.gives(
        "[...document.querySelectorAll('#names .relation')].map((it) => it.value + ' ' + it.title).sort()",
        &["large view", "orders table", "revenue job"][..],
    );
    browser.click("#names [value=revenue]");
    browser.lists("#names .field", &["city text", "total int"]);
    browser.call("Input.insertText", serde_json::json!({ "text": " WHERE city <> '''' ORDER BY tot" }));
    browser.shows("#hint", "Tab: total");
    browser.press("Tab");
    browser.gives(
        "document.querySelector('#sql').value",
        "SELECT * FROM revenue WHERE city <> '''' ORDER BY total",
    );
    browser.click("#run");
    browser.lists("#chart li", &["Cork 10", "Faro 30"]);

    sandbox.write("in/b", "Cork 50\n");
    browser.lists("#rows tbody tr", &["1 Faro 30", "2 Cork 60"]);
    browser.click("#follow");
    sandbox.write("in/c", "Hull 1\n");
    browser.shows("#jobs", "3 rows");
    browser.shows("#account", "revenue at generation 2");
    browser.call("Page.reload", serde_json::json!({}));
    browser.lists("#rows tbody tr", &["1 Hull 1", "2 Faro 30", "3 Cork 60"]);

    for (name, sql, rows) in [
        ("kept", None, "Hull\t1\nFaro\t30\nCork\t60\n"),
        ("v1.2", Some("SELECT city\nFROM large; -- \"all\""), "Cork\nFaro\n"),
    ] {
        if let Some(sql) = sql {
            run(&mut browser, sql);
            browser.lists("#rows tbody tr", &["1 Cork", "2 Faro"]);
        } else {
            browser.click("#keep");
        }
        browser.submit("#job-name", "Revenue");
        browser.shows("#objection", "taken");
        browser.write(name);
        browser.shows("#config", name);
        sandbox.append(
            CONFIG,
            browser.evaluate("document.querySelector('#config').textContent").as_str().unwrap(),
        );
        sandbox.mrstream(&["reload"]).succeeds();
        sandbox.sync().succeeds();
        assert_eq!(sandbox.output(&format!("out/{name}")), rows);
    }
    sandbox.write("in/d", "Kiel 99\n");
    browser.shows("#rows", "Kiel");
    browser.resize(390, 800);
    browser.gives("document.documentElement.scrollWidth <= 390", true);
    assert_eq!(browser.errors, [] as [Value; 0]);
    assert_eq!(browser.requests.iter().find(|url| !url.starts_with(&daemon.url("/"))), None);
}

#[test]
fn a_mistake_is_pointed_at() {
    if !installed("chromium") {
        return;
    }
    let (_sandbox, _daemon, mut browser) = open("Cork 0\n");
    run(&mut browser, "SELECT\n'😀<b>', totl FROM revenue");
    browser.shows("#mistake", "did you mean `total`?");
    browser.shows("#mistake", "Line 2");
    browser.lists("#mistake :is(mark, pre b)", &["totl"]);
    browser.gives(
        "((it) => it.value.slice(it.selectionStart, it.selectionEnd))(document.activeElement)",
        "totl",
    );
    run(&mut browser, "SELECT 1 / total FROM revenue");
    browser.shows("#mistake", "division by zero");
    run(&mut browser, "SELECT total FROM revenue");
    browser.lists("#rows tbody tr", &["1 0"]);
    browser.lists("#mistake *", &[]);
}

#[test]
fn a_long_answer_is_paged_sorted_filtered_and_saved_whole() {
    if !installed("chromium") {
        return;
    }
    let (sandbox, _daemon, mut browser) =
        open(&String::from_iter(lines(0..10_050).lines().map(|n| format!("c{n} {n}\n"))));
    run(&mut browser, "SELECT total, total FROM revenue ORDER BY city DESC;");
    browser.lists("#range", &["1–100 of 10,050"]);
    browser.click("#last");
    browser.lists("#rows tbody tr:last-child", &["10,050 0 0"]);
    browser.click("#download");
    eventually(|| sandbox.list("saved") == ["result.csv"]);
    assert_eq!(sandbox.read("saved/result.csv").lines().count(), 10_051);
    browser.filter("total_2", "<", "2");
    browser.lists("#rows tbody tr", &["1 1 1", "2 0 0"]);
    assert_eq!(browser.errors, [] as [Value; 0]);
}

#[test]
fn a_scripts_lines_are_sorted_by_their_pieces_and_a_table_of_parts_is_read() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::with_job("reduce = { command = ['cat'] }\n[tables.parts]\ninput = 'out'");
    let daemon = sandbox.write("in/a", "a\t9\nb\t10\nc\t2\n").daemon();
    sandbox.sync().succeeds();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    browser.click("#rows [value='column 2']");
    browser.lists("#rows tbody tr", &["1 b 10", "2 a 9", "3 c 2"]);
    browser.filter("column 2", "<", "10");
    browser.lists("#rows tbody tr", &["1 a 9", "2 c 2"]);
    browser.go_to("sql=SELECT count(*) FROM parts");
    browser.lists("#rows tbody tr", &["1 3"]);
}
