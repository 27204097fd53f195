//! Reading a result: the table and the ways through it, the chart, the changes and the graph.

use serde_json::Value;

use super::browser::Browser;
use crate::sandbox::{Sandbox, eventually, installed};

#[test]
fn every_row_can_be_reached_found_and_saved() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::with_job(
        "fields = ['word', 'n int']\nreducers = 3\npartition = 'n // 1500 * 2'\noutput_format = 'csv'",
    );
    let rows = |separator| (1..=2050).map(move |n| format!("w{n:04}{separator}{n}\n"));
    let daemon = sandbox.write("in/a", String::from_iter(rows(' '))).daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    let first = "#rows tbody tr:first-child";
    browser.lists("#rows thead th", &["#", "word text", "n int"]);
    browser.has_in_view(first);
    browser.shows("#chart", "largest 14 of 100 rows of this page");

    browser.focus("#next");
    browser.press("Enter");
    browser.lists(first, &["101 w0101 101"]);
    browser.has_focus_on("#next");
    browser.click("#last");
    browser.lists("#range", &["2,001–2,050 of 2,050"]);
    browser.submit("#row", "1499");
    browser.lists("#rows tbody tr:nth-child(-n + 2)", &["1,499 w1499 1499", "1,500 w1500 1500"]);
    browser.evaluate("history.back()");
    browser.lists(first, &["2,001 w2001 2001"]);

    browser.submit("#sought", "w1777");
    browser.lists("#rows tbody tr", &["1 w1777 1777"]);
    browser.submit("#sought", "W17");
    browser.shows("#rows", "No row has this key");
    browser.click("#rows a");
    browser.lists("#range", &["100 rows"]);
    browser.lists(first, &["1 w1700 1700"]);

    browser.gives("document.querySelector('#rows').scrollTop = 500", 500);
    browser.click("#parts tr:nth-child(3) a");
    browser.lists(first, &["1 w1500 1500"]);
    browser.has_in_view(first);
    browser.click("#parts tr:nth-child(2) a");
    browser.shows("#rows", "This part has no rows");
    browser.go_to("job=job&part=0&offset=1400");
    browser.lists("#rows tbody tr:last-child", &["1,499 w1499 1499"]);
    browser.go_to("job=job&part=7");
    browser.shows("#scope", "There is no part 7");

    browser.click("#download");
    eventually(|| sandbox.list("saved") == ["job.csv"]);
    assert_eq!(sandbox.read("saved/job.csv"), format!("word,n\n{}", String::from_iter(rows(','))));
    assert_eq!(browser.errors, [] as [Value; 0]);
}

#[test]
fn text_stays_text_and_numbers_stay_exact() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::with_job(
        r#"format = 'csv'
        fields = ['name', 'n int']
        emit = ['name AS "<i>name</i>"', 'n']
        output_header = true
        changes = 5
        [jobs.'第二']
        input = 'other'
        output = 'other-out'
        reduce = { command = ['sh', '-c', 'cat; echo "reporter:counter:<u>,big,9007199254740993" >&2'] }"#,
    );
    let sentence = "很长的句子".repeat(300);
    let daemon = sandbox.write("in/a", "apple,1\n").write("other/a", format!("{sentence}\t77\n")).daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    browser.lists("#rows tr", &["# <i>name</i> text n int", "1 apple 1"]);
    browser.shows("#summary", "Every output is current");

    let (row, name) = ("<script>window.ran = true</script>", "<script><img src=x onerror=ran=true>.txt");
    let lines = format!("\"two\nlines\",9007199254740993\n{row},3\n<u>plum</u>,many\n");
    sandbox.write("staged", lines).rename("staged", format!("in/{name}"));
    browser.lists("#rows tbody tr", &[&format!("1 {row} 3"), "2 apple 1", "3 two↵lines 9007199254740993"]);
    browser.lists("#range", &["3 rows"]);
    browser.shows("#changes", "9007199254740993");
    for panel in ["#changes", "#chart"] {
        browser.shows(panel, row);
    }
    sandbox.write("in/0", "x,y\n".repeat(1234));
    browser.lists("#rejects h4", &["in/0 1,234 records", &format!("in/{name} 1 record")]);
    browser.shows("#rejects", "<u>plum</u>,many");
    browser.shows("#heading .badge", "1,235 rejected");
    browser.shows("#summary", "with rejects");
    browser.submit("#sought", row);
    browser.shows("#scope", row);
    browser.gives("!window.ran && !document.querySelector('main :is(script, img, u), #rows i')", true);

    browser.resize(360, 640);
    browser.click("#menu");
    browser.has_in_view("#jobs a:nth-child(2)");
    browser.click("#jobs a:nth-child(2)");
    browser.lists("#rows tbody .number", &["77"]);
    browser.has_in_view("#rows tbody .number");
    browser.shows("#counters", "<u>.big\t9,007,199,254,740,993");
    browser.gives("document.documentElement.scrollWidth <= 360", true);

    assert_eq!(browser.errors, [] as [Value; 0]);
    assert!(browser.requests.len() > 20);
    assert_eq!(browser.requests.iter().find(|url| !url.starts_with(&daemon.url("/"))), None);
}

const SHOPS: &str = r#"
[tables.orders]
input = "orders"
fields = ["day date", "shop int", "amount decimal"]
[tables.shops]
input = "shops"
fields = ["id int", "city"]
[jobs.revenue]
output = "revenue"
changes = 3
sql = "SELECT city, sum(amount) AS total FROM orders JOIN shops ON shop = id GROUP BY city"
[jobs.best]
output = "best"
sql = "SELECT max(total) FROM revenue"
[jobs.daily]
output = "daily"
sql = "SELECT day, sum(amount) AS total, count(*) AS n FROM orders GROUP BY day"
"#;

#[test]
fn a_query_has_its_chart_its_changes_and_its_graph() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.config(SHOPS).write("shops/a", "1 Cork\n2 Faro\n");
    let daemon = sandbox.write("orders/a", "2026-01-01 1 10\n2026-01-02 2 30\n2026-01-05 2 10\n").daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/#job=revenue"));
    browser.lists("#chart li", &["Cork 10", "Faro 40"]);
    browser
        .gives("[...document.querySelectorAll('.bars i')].map((it) => it.style.width)", &["25%", "100%"][..]);
    browser.shows("#changes", "No row has changed");

    sandbox.write("orders/b", "2026-01-05 1 10\n").sync().succeeds();
    browser.lists("#changes tbody tr", &["Generation 2 1 removed, 1 added", "− Cork 10", "+ Cork 20"]);
    browser.lists("#rows .fresh", &["1 Cork 20"]);
    sandbox.remove("orders/b").sync().succeeds();
    browser.lists("#changes :is(.removed, .added)", &["− Cork 20", "+ Cork 10", "− Cork 10", "+ Cork 20"]);

    let stages = daemon.json("/api/v1/jobs/revenue")["stages"].take();
    let stages = stages.as_array().unwrap();
    let titles: Vec<_> = stages.iter().map(|stage| stage["title"].as_str().unwrap()).collect();
    browser.lists("#graph .stage b", &titles);
    browser.lists("#graph li:not(.stage) b", &["orders", "shops", "revenue", "best"]);
    browser.shows("#graph li.stage", "5 rows");
    browser.lists("#graph .mark", &["bottleneck"]);
    browser.gives("document.querySelectorAll('#graph path').length", stages.len() + 3);
    browser.click("#graph .job a");
    browser.lists("#graph li:not(.stage) b", &["revenue", "best"]);
    browser.lists("#rows tbody tr", &["1 40"]);
    browser.gives("document.querySelector('#chart').checkVisibility()", false);

    browser.go_to("job=daily");
    let line = "document.querySelector('#chart .line').getAttribute('d')";
    browser.gives(line, "M0.00 66.67L25.00 0.00L100.00 66.67");
    browser.click("#chart [value=n]");
    browser.gives(line, "M0.00 0.00L25.00 0.00L100.00 0.00");
    assert_eq!(browser.errors, [] as [Value; 0]);
}
