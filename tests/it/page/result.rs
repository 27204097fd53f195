//! Reading a result: the table and the ways through it, the chart, the changes and the graph.

use serde_json::Value;

use super::browser::Browser;
use crate::observe::lines;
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
    browser.shows("#chart", "largest 14 of 2,050 rows");
    browser.lists("#chart li:first-child", &["w2050 2,050"]);

    browser.focus("#next");
    browser.press("Enter");
    browser.lists(first, &["101 w0101 101"]);
    browser.has_focus_on("#next");
    browser.click("#last");
    browser.lists("#range", &["1,951–2,050 of 2,050"]);
    browser.submit("#row", "1499");
    browser.lists("#rows tbody tr:nth-child(-n + 2)", &["1,499 w1499 1499", "1,500 w1500 1500"]);
    browser.evaluate("history.back()");
    browser.lists(first, &["1,951 w1951 1951"]);
    browser.submit("#row", "9999");
    browser.lists("#range", &["1,951–2,050 of 2,050"]);

    browser.submit("#sought", "1777");
    browser.lists("#rows tbody tr", &["1 w1777 1777"]);
    browser.submit("#sought", "W17");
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
    browser.lists("#rows tbody tr", &[&format!("1 {row} 3")]);
    browser.gives("!window.ran && !document.querySelector('main :is(script, img, u), #rows i')", true);

    browser.resize(360, 640);
    browser.click("#menu");
    browser.has_in_view("#jobs a:nth-child(2)");
    browser.click("#jobs a:nth-child(2)");
    browser.lists("#rows tbody .number", &["77"]);
    browser.has_in_view("#rows tbody .number");
    browser.filter("column 2", ">", "100");
    browser.shows("#rows", "No row matches");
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
    browser.lists("#changes tbody tr", &["Generation 2 1 removed, 1 added", "→ Cork 10 20"]);
    browser.lists("#rows .fresh", &["1 Cork 20"]);
    sandbox.remove("orders/b").sync().succeeds();
    browser.lists("#changes .changed", &["→ Cork 20 10", "→ Cork 10 20"]);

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
    browser.shows("#chart", "no chart of a single row");

    browser.go_to("job=daily");
    let line = "document.querySelector('#chart .line').getAttribute('d')";
    browser.gives(line, "M0.00 66.67L25.00 0.00L100.00 66.67");
    browser.click("#chart [value=n]");
    browser.gives("location.hash", "#job=daily&chart=n");
    browser.gives(line, "M0.00 0.00L25.00 0.00L100.00 0.00");
    assert_eq!(browser.errors, [] as [Value; 0]);
}

#[test]
fn sorting_filtering_and_downloading_go_by_the_whole_result() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::with_job(
        r#"format = 'csv'
        null = ['']
        fields = ['word', 'n int', 'day date']
        emit = ['''word AS "it's ""odd"""''', 'n', 'day']"#,
    );
    let rows = (1..=300).map(|n| format!("w{n},{},2026-01-{:02}\n", n * 7 % 300, n % 30 + 1));
    let daemon = sandbox.write("in/a", String::from_iter(rows) + "o'clock,,\n").daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    let first = "#rows tbody tr:first-child";
    for (order, row) in [("descending", "1 w257 299 2026-01-18"), ("ascending", "1 w300 0 2026-01-01")] {
        browser.click("#rows [value=n]");
        browser.lists(&format!("#rows [aria-sort={order}]"), &["n int"]);
        browser.lists(first, &[row]);
    }
    browser.shows("#chart", "301 rows");
    browser.click("#last");
    browser.lists("#rows tbody tr:last-child", &["301 o'clock NULL NULL"]);

    browser.filter("n", "≥", "150");
    browser.lists("#scope b", &["150 rows of 301"]);
    browser.lists("#range", &["1–100 of 150"]);
    browser.filter("day", "is", "2026-01-18");
    browser.lists("#rows tbody .number", &["179", "209", "239", "269", "299"]);
    sandbox.write("in/b", "late,200,2026-01-18\n");
    browser.lists("#rows .fresh", &["2 late 200 2026-01-18"]);
    browser.filter("n", "≥", "269");
    browser.lists("#scope b", &["2 rows of 302"]);
    browser.click("#download");
    eventually(|| sandbox.list("saved") == ["job.csv"]);
    assert_eq!(
        sandbox.read("saved/job.csv"),
        "\"it's \"\"odd\"\"\",n,day\nw167,269,2026-01-18\nw257,299,2026-01-18\n"
    );
    browser.click("#scope .aside");
    browser.shows("#account", "job at generation");
    browser.lists("#rows tbody .number", &["269", "299"]);

    browser.go_to("job=job");
    for (test, value, count) in
        [("contains", "W3", "12 rows"), ("is", "w3", "1 row"), ("is", "' OR true --", "0 rows")]
    {
        browser.filter("it's \"odd\"", test, value);
        browser.lists("#scope b", &[&format!("{count} of 302")]);
    }
    browser.go_to(r#"job=job&filters=[["n","null"],["n","; DROP"]]&contains='"#);
    browser.lists("#rows tbody tr", &["1 o'clock NULL NULL"]);
    assert_eq!(browser.errors, [] as [Value; 0]);
}

#[test]
fn no_long_row_is_skipped_on_the_way_back() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::with_job("");
    let daemon = sandbox.write("in/a", lines(0..50).replace('\n', &("x".repeat(200_000) + "\n"))).daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    for (range, button) in [
        ("1–21", "#last"),
        ("30–50", "#previous"),
        ("9–29", "#previous"),
        ("1–8", "#next"),
        ("9–29", "#first"),
    ] {
        browser.lists("#range", &[&format!("{range} of 50")]);
        browser.click(button);
    }
}

#[test]
fn changes_have_their_true_counts_and_a_way_to_the_rest() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::with_job("fields = ['id int', 'state']\nchanges = 3");
    let write = |count, state: &str| {
        let rows = lines(0..count).replace('\n', &format!(" {state}\n"));
        sandbox.write("staged", rows).rename("staged", "in/a");
    };
    write(31, "new");
    let daemon = sandbox.daemon();
    sandbox.sync().succeeds();
    write(31, "paid");
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    let listed = "document.querySelectorAll('#changes .changed').length";
    browser
        .lists("#changes tbody tr:nth-child(-n + 2)", &["Generation 2 31 removed, 31 added", "→ 0 new paid"]);
    browser.gives(listed, 20);
    browser.click("#changes [value=more]");
    browser.gives(listed, 31);
    write(1100, "sent");
    browser.shows("#changes", "31 removed, 1,100 added");
    browser.click("#changes [value=save]");
    eventually(|| sandbox.list("saved") == ["job-changes.jsonl"]);
    assert_eq!(sandbox.read("saved/job-changes.jsonl").lines().count(), 3 * 31 + 1100);
}

#[test]
fn nested_values_are_shown_found_and_followed_as_json() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.config(
        "[tables.t]\ninput = 'in'\nfields = ['word', 'n int']\n[jobs.job]\nchanges = 2\n\
         sql = \"SELECT word, list({'n': n, 'of': word} ORDER BY n) AS items FROM t GROUP BY word\"",
    );
    let daemon = sandbox.write("in/a", "a]} 9007199254740993\nb 1\n").daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    let rows = [r#"1 a]} [{"n":9007199254740993,"of":"a]}"}]"#, r#"2 b [{"n":1,"of":"b"}]"#];
    browser.lists("#rows tbody tr", &rows);
    sandbox.write("in/b", "b 2\n");
    browser.lists("#changes ins", &[r#"[{"n":1,"of":"b"},{"n":2,"of":"b"}]"#]);
    browser.submit("#sought", r#""n":9"#);
    browser.lists("#rows tbody tr", &rows[..1]);
    browser.click("#rows [value=items]");
    browser.lists("#rows[aria-busy=false] [aria-sort] span", &["items"]);
    browser.lists("#rows tbody tr", &rows[..1]);
    assert_eq!(browser.errors, [] as [Value; 0]);
}

#[test]
fn a_job_that_uses_the_clock_says_when_its_rows_hold() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    let daemon = sandbox.config("[jobs.job]\ntick = '1h'\nsql = 'SELECT now() AS at_time'").daemon();
    let mut browser = Browser::open(&sandbox, "about:blank");
    browser.call("Emulation.setTimezoneOverride", serde_json::json!({ "timezoneId": "UTC" }));
    browser.call("Page.navigate", serde_json::json!({ "url": daemon.url("/") }));
    browser.shows("#heading", "As of");
    let time = "document.querySelector('#rows tbody .value')?.innerText.slice(-8)";
    browser.gives(&format!("document.querySelector('#heading').innerText.includes({time})"), true);
}
