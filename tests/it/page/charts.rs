//! What a chart draws, and what it takes for labels.

use serde_json::Value;

use super::browser::Browser;
use crate::sandbox::{Sandbox, installed};

const SALES: &str = r#"
[tables.t]
input = "in"
fields = ["day date", "store int", "amount int"]
[jobs.monthly]
sql = "SELECT year(day) AS year, month(day) AS month, sum(amount) AS total FROM t GROUP BY ALL"
[jobs.stores]
sql = "SELECT day, store, sum(amount) AS total FROM t GROUP BY ALL"
[jobs.texts]
sql = "SELECT CAST(day AS TEXT) AS d, sum(amount) AS total FROM t GROUP BY ALL ORDER BY total"
[jobs.wide]
sql = """WITH g AS (SELECT store, count(*) AS n, min(amount) a, max(amount) b, sum(amount) c FROM t GROUP BY 1)
         SELECT n * 10 AS n, store, a, b, c, b - a AS d, c / n AS e FROM g"""
[jobs.keyed]
from = "t"
key = ["store"]
reduce = "aggregate"
emit = ["sum(amount) + 1 AS total", "store"]
[jobs.words]
sql = "SELECT CAST(store AS TEXT) AS word FROM t"
"#;

#[test]
fn groups_label_and_aggregates_are_drawn() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    let daemon =
        sandbox.config(SALES).write("in/a", "2025-12-01 7 40\n2026-01-01 9 10\n2026-02-01 7 20\n").daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    let paths = |kind| {
        format!("[...document.querySelectorAll('#chart .{kind}')].map((it) => it.getAttribute('d')).join()")
    };
    for (job, when) in [("monthly", "2026-01"), ("texts", "2026-01-01")] {
        browser.go_to(&format!("job={job}"));
        browser.lists("#name, #chart h3", &[job, "total"]);
        browser.gives(&paths("line"), "M0.00 0.00L50.00 75.00L100.00 50.00");
        browser.hover("#chart svg");
        browser.lists("#chart output", &[&format!("{when} 10")]);
    }

    browser.go_to("job=stores");
    browser.lists("#chart .legend span", &["7", "9"]);
    browser.hover("h1");
    browser.gives(&paths("line"), "M0.00 0.00L100.00 50.00");
    browser.gives(&paths("spot"), "M50.00 75.00h0");

    for (view, bars) in [
        ("job=wide", ["9 10", "7 20"]),
        ("job=wide&chart=c", ["9 10", "7 60"]),
        ("job=keyed", ["7 61", "9 11"]),
        ("sql=SELECT max(amount), store FROM t GROUP BY store", ["9 10", "7 40"]),
    ] {
        browser.go_to(view);
        browser.lists("#chart li", &bars);
    }
    browser.go_to("job=words");
    browser.shows("#chart", "no column is a number");
    assert_eq!(browser.errors, [] as [Value; 0]);
}
