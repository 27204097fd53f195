//! Rows that are computed a block at a time give what they give one by one.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::sandbox::Sandbox;

const ROWS: u64 = 1500;
const FIELDS: &str = r#"["k int", "n int", "x decimal", "y decimal", "f float", "d date", "s"]"#;
const VALUES: [(&str, &str); 7] = [
    ("1 2 3 ", "-9223372036854775808"),
    ("0 1 -7 42 1000000 ", "9223372036854775807"),
    ("0 0.05 -1.5 17 24.00 99999.99 ", "1234567890123456.789012345678"),
    ("1 0.07 2.5 -0.001", "0.0000000000000001"),
    ("0 -0 0.1 -2.5 1e-9 123456.789 ", "1e300"),
    ("1994-01-01 1995-12-31 1996-02-29 ", "19970102"),
    ("a b ab \"a,b\" é ", "\"a\"\"\""),
];
const CONDITIONS: [&str; 10] = [
    "true",
    "n > 0 AND x < 20 AND d >= DATE '1995-01-01'",
    "x BETWEEN 0.05 AND y OR s = 'ab'",
    "NOT (s IN ('a', 'é') OR n IN (1, 42))",
    "n <> 0 AND 1 / n < x",
    "k = 1 OR x / y > 1 // n",
    "x * y > n AND s <> 'b' AND s < 'c'",
    "f * 2 > f + 1 OR f IS NULL",
    "s LIKE 'a%' AND year(d) = 1995",
    "n + n > n - k",
];
const TERMS: [&str; 11] = [
    "n",
    "n * k",
    "x",
    "x * (1 - y)",
    "x + n",
    "f",
    "f - f * f",
    "CASE WHEN n > 0 THEN y END",
    "CASE WHEN k = 1 THEN n * 2 WHEN x IS NULL THEN k ELSE 0 END",
    "CASE WHEN s = 'a' THEN x - y ELSE 0.5 END",
    "coalesce(x, y * 2, 0)",
];

/// Each job's output, and why it rejects records.
fn results(rows: &[u8]) -> Vec<(String, Vec<String>)> {
    let mut config = format!("[tables.t]\ninput = 'in'\nformat = 'csv'\nfields = {FIELDS}\n");
    let jobs = CONDITIONS.iter().cycle().zip(TERMS.iter().flat_map(|term| [term; 2])).enumerate();
    for (number, (condition, term)) in jobs.clone() {
        // What makes a keyed job reject a record would fail a SQL job.
        let [condition, term] =
            [condition, term].map(|it| if number % 2 == 0 { format!("try({it})") } else { it.to_string() });
        let calls = format!(
            "count(*); count({term}); avg({term}); min({term}); max({term}); arg_max(s, {term}); median({term}); min(s)"
        );
        let calls = Vec::from_iter(calls.split("; "));
        let keys = match number % 4 {
            0 => format!("sql = \"SELECT k, s, {} FROM t WHERE {condition} GROUP BY ALL\"", calls.join(", ")),
            1 => format!(
                "from = 't'\nwhere = \"{condition}\"\nkey = ['{term} DESC', 'd']\nemit = ['{term}', 's']"
            ),
            2 => {
                format!("sql = \"SELECT {term}, d, s FROM t WHERE {condition} ORDER BY d DESC NULLS FIRST\"")
            }
            _ => format!(
                "from = 't'\nwhere = \"{condition}\"\nkey = ['k']\nreduce = 'aggregate'\nemit = {calls:?}"
            ),
        };
        config += &format!("[jobs.j{number}]\noutput = 'out/{number}'\n{keys}\n");
    }
    let sandbox = Sandbox::new();
    sandbox.config(&config).write("in/a.csv", rows).once().exits(3);
    let result = |output: String| {
        let rejects = sandbox.rejects(&output).into_iter().filter(|reject| reject.line <= ROWS);
        (sandbox.output(&output), rejects.map(|reject| reject.cause).collect())
    };
    jobs.map(|(number, _)| result(format!("out/{number}"))).collect()
}

#[test]
fn blocks_give_what_rows_give() {
    for (seed, rarity) in [(1, 100), (2, 5000)] {
        let mut random = Rng::with_seed(seed);
        let mut value = |&(usual, rare): &(&'static str, &'static str)| match random.usize(..rarity) {
            0 => rare,
            _ => random.choice(Vec::from_iter(usual.split(' '))).unwrap(),
        };
        let rows: String =
            (0..ROWS).map(|_| Vec::from_iter(VALUES.iter().map(&mut value)).join(",") + "\n").collect();
        let rows = rows + "bad\n";
        // One line that does not decode sends its whole chunk the general way.
        let [blocks, general] = [&b""[..], b"\xFF\n"].map(|end| results(&[rows.as_bytes(), end].concat()));
        assert!(blocks.iter().all(|(output, _)| !output.is_empty()));
        assert_eq!(blocks, general);
    }
}

#[test]
fn groups_add_up_whether_they_are_few_or_many_and_their_keys_short_or_long() {
    let sandbox = Sandbox::with_job(
        "fields = ['k', 'n int']\nkey = ['k']\nreduce = 'aggregate'\nemit = ['k', 'sum(n)', 'max(n)']",
    );
    let (mut random, mut expected) = (Rng::with_seed(3), BTreeMap::new());
    for groups in [3000, 1 << 40] {
        let row = |_| {
            let (group, n) = (random.u64(..groups), random.i64(-99..99));
            let key = format!("{group:0width$}", width = group as usize % 20);
            let (sum, max) = expected.entry(key.clone()).or_insert((0, n));
            (*sum, *max) = (*sum + n, n.max(*max));
            format!("{key} {n}\n")
        };
        sandbox.write(format!("in/{groups}"), String::from_iter((0..40_000).map(row)));
    }
    sandbox.once().succeeds();
    let rows = expected.iter().map(|(key, (sum, max))| format!("{key}\t{sum}\t{max}\n"));
    assert!(sandbox.output("out") == String::from_iter(rows));
}
