//! SQL's operators: through seeded random edits, each gives what SQLite gives for the files as they are.

use std::collections::BTreeMap;

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::sandbox::Sandbox;

const TABLES: &str = r#"
[tables.a]
input = "in/a"
format = "csv"
fields = ["k int", "x int", "y int"]
[tables.b]
input = "in/b"
format = "csv"
fields = ["k int", "x int", "y int"]
"#;

/// Runs the queries as the jobs of one config, after each of some edits.
fn agree(seed: u64, queries: &[impl AsRef<str>]) {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
    let job =
        |(number, sql): (usize, &str)| format!("[jobs.q{number}]\noutput = 'q{number}'\nsql = \"{sql}\"\n");
    let queries = || queries.iter().map(AsRef::as_ref).enumerate();
    sandbox.config(&format!("{TABLES}{}", String::from_iter(queries().map(job)))).mkdir("in/a").mkdir("in/b");
    let mut files = BTreeMap::<String, String>::new();
    for round in 0..8 {
        for _ in 0..if round == 0 { 4 } else { random.usize(1..3) } {
            let name = format!("in/{}/{}", random.choice(["a", "b"]).unwrap(), random.u8(..2));
            let mut text = files.remove(&name).unwrap_or_default();
            match random.u8(..5) {
                0 if round > 0 => text.clear(),
                1 => text = text.lines().filter(|_| random.bool()).map(|line| format!("{line}\n")).collect(),
                _ => (0..random.usize(1..7)).for_each(|_| text += &row(&mut random)),
            }
            files.insert(name.clone(), text.clone());
            sandbox.write("next", text).rename("next", name);
        }
        sandbox.once().succeeds();
        let database = load(&files);
        for (number, sql) in queries() {
            let mut rows: Vec<_> = sandbox.output(&format!("q{number}")).lines().map(String::from).collect();
            rows.sort();
            assert_eq!(rows, answer(&database, sql), "round {round} of {sql} on {files:?}");
        }
    }
}

fn row(random: &mut fastrand::Rng) -> String {
    let mut cell = |values| if random.u8(..6) == 0 { String::new() } else { random.u8(..values).to_string() };
    // A row of nothing but separators would be blank.
    Some(format!("{},{},{}\n", cell(3), cell(5), cell(2))).filter(|row| row != ",,\n").unwrap_or_default()
}

fn load(files: &BTreeMap<String, String>) -> Connection {
    let database = Connection::open_in_memory().unwrap();
    database
        .execute_batch("CREATE TABLE a (k int, x int, y int); CREATE TABLE b (k int, x int, y int)")
        .unwrap();
    for (name, text) in files {
        for line in text.lines() {
            let cells = line.split(',').map(|cell| cell.parse::<i64>().ok());
            let insert = format!("INSERT INTO {} VALUES (?, ?, ?)", &name[3..4]);
            database.execute(&insert, rusqlite::params_from_iter(cells)).unwrap();
        }
    }
    database
}

fn answer(database: &Connection, sql: &str) -> Vec<String> {
    let mut statement = database.prepare(sql).unwrap();
    let columns = 0..statement.column_count();
    let spell = |value: ValueRef| match value {
        ValueRef::Null => String::new(),
        ValueRef::Integer(int) => int.to_string(),
        text => text.as_str().unwrap().into(),
    };
    let line = |row: &rusqlite::Row| {
        Ok(Vec::from_iter(columns.clone().map(|it| spell(row.get_ref_unwrap(it)))).join("\t"))
    };
    let mut rows: Vec<_> = statement.query_map([], line).unwrap().map(Result::unwrap).collect();
    rows.sort();
    rows
}

#[test]
fn joins_follow_edits() {
    let mut queries = Vec::new();
    for on in [
        "a.k = b.k",
        "a.k = b.k AND a.x < b.x",
        "a.x > b.x + 1",
        "a.k IS NOT DISTINCT FROM b.k AND a.y = b.y",
    ] {
        for kind in ["INNER", "LEFT", "FULL"] {
            queries.push(format!("SELECT a.k, a.x, b.k, b.y FROM a {kind} JOIN b ON {on}"));
        }
        let exists = format!("EXISTS (SELECT 1 FROM b WHERE {on})");
        queries.push(format!("SELECT * FROM a WHERE {exists}"));
        queries.push(format!("SELECT * FROM a WHERE NOT {exists}"));
        queries.push(format!("SELECT x, CASE WHEN {exists} THEN 1 ELSE 0 END FROM a"));
    }
    agree(1, &queries);
}

#[test]
fn operators_that_share_a_key_follow_edits() {
    agree(
        2,
        &[
            "SELECT a.k, a.x, b.x, c.y FROM a JOIN b ON a.k = b.k JOIN a c ON c.k = b.k",
            "SELECT a.k, b.x, c.x FROM a LEFT JOIN b ON a.k = b.k FULL JOIN b c ON c.k = a.k AND c.y = 1",
            "SELECT * FROM a LEFT JOIN (SELECT k, sum(x) s FROM b GROUP BY k HAVING count(*) > 1) t ON a.k = t.k",
            "SELECT * FROM (SELECT y, k, min(x) FROM a GROUP BY y, k) s FULL JOIN \
             (SELECT k, y, max(x) FROM b GROUP BY k, y) t ON s.k = t.k AND s.y = t.y",
            "SELECT * FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.x <> a.x) \
             AND NOT EXISTS (SELECT 1 FROM a c WHERE c.k = a.k AND c.x > a.x)",
            "SELECT * FROM a WHERE k IN (SELECT b.k FROM b JOIN a c ON b.k = c.k AND b.y = 1)",
            "SELECT * FROM (SELECT k, count(*), min(x) FROM a GROUP BY k) t JOIN b ON t.k = b.k AND b.y = 1",
            "SELECT x, (SELECT count(*) FROM b), (SELECT max(x) FROM a) FROM a",
            "WITH t AS (SELECT k, sum(x) s FROM a GROUP BY k) SELECT * FROM t JOIN t u ON t.k = u.k AND t.s > 2",
            "SELECT * FROM (SELECT k, x, rank() OVER (PARTITION BY k ORDER BY x DESC NULLS LAST) r FROM a) t \
             JOIN b ON t.k = b.k WHERE r = 1",
        ],
    );
}

#[test]
fn aggregates_limits_and_sets_follow_edits() {
    agree(
        3,
        &[
            "SELECT k, count(*), count(x), sum(x), min(x), max(y), count(DISTINCT x) FROM a GROUP BY k",
            "SELECT count(*), sum(x), max(x) FROM a WHERE k = 1",
            "SELECT n, count(*) FROM (SELECT count(*) n FROM a GROUP BY k, y) t GROUP BY n",
            "SELECT k, string_agg(x, '-' ORDER BY y DESC NULLS FIRST, x) FROM a GROUP BY k",
            "SELECT DISTINCT k, y FROM b",
            "SELECT k, x FROM a ORDER BY x DESC NULLS FIRST, k NULLS LAST LIMIT 3 OFFSET 2",
            "SELECT count(*), sum(x) FROM (SELECT x FROM a ORDER BY x NULLS FIRST LIMIT 4) t",
            "SELECT k FROM a UNION ALL SELECT x FROM b UNION ALL SELECT 7",
            "SELECT k, y FROM a EXCEPT SELECT k, y FROM b",
            "SELECT k, y FROM a INTERSECT SELECT k, y FROM b",
            "SELECT x FROM a WHERE x NOT IN (SELECT x FROM b WHERE k = 1)",
        ],
    );
}

#[test]
fn several_values_are_compared_at_once() {
    let tests = [
        "(k, x) IN (SELECT k, x FROM b)",
        "(k, y) NOT IN (SELECT k, y FROM b WHERE b.x > a.x)",
        "(k, y) IN ((0, 1), (2, NULL), (x, 0))",
        "(k, y) <> (1, x)",
        "(k, y, x) <= (1, 1, 2)",
        "(k, x) > (1, y)",
    ];
    let uses =
        |test| [format!("SELECT * FROM a WHERE {test}"), format!("SELECT *, CAST({test} AS INT) FROM a")];
    agree(6, tests.map(uses).as_flattened());
}

#[test]
fn sql_as_programs_write_it_is_understood() {
    agree(
        7,
        &[
            "SELECT ALL + - + 2 * - - count(ALL + x) y, - min(DISTINCT - 3) + CAST(NULL AS INTEGER) FROM a AS t",
            "SELECT DISTINCT - t.k AS x FROM (a t CROSS JOIN b AS u) GROUP BY t.k, u.x, t.k HAVING NOT NULL IS NOT NULL",
            "SELECT k AS x, x AS k FROM a WHERE NOT (NULL) BETWEEN NULL AND - x OR x NOTNULL AND k NOT IN ()",
            "SELECT * FROM a LEFT JOIN b ON NULL = NULL WHERE coalesce(nullif(a.k, 1), NULL, 7) NOT IN (0, + 2)",
            "SELECT min(NULL), count(NULL), - NULL, CASE NULL WHEN NULL THEN 1 END, CAST(NULL IN () AS INT) FROM b",
            "SELECT CASE WHEN x > (SELECT avg(x) FROM a) THEN k * 2 ELSE (SELECT count(*) FROM a t WHERE t.x < a.x) END, \
             x, x FROM a ORDER BY 3, 1, 2",
            "SELECT k FROM a INTERSECT SELECT x FROM b UNION ALL SELECT y FROM a EXCEPT SELECT y + 2 FROM b UNION SELECT 9",
        ],
    );
}

#[test]
fn windows_follow_edits() {
    let total = "PARTITION BY k ORDER BY x DESC NULLS FIRST, y NULLS LAST";
    let mut queries = vec![
        format!("SELECT k, x, y, row_number() OVER ({total}), ntile(3) OVER ({total}) FROM a"),
        format!("SELECT k, x, y, lag(x) OVER ({total}), lead(y, 2, -1) OVER ({total}) FROM a"),
        "SELECT x, rank() OVER (ORDER BY x NULLS LAST), dense_rank() OVER (ORDER BY x NULLS LAST) FROM b".into(),
        "SELECT * FROM (SELECT k, x, dense_rank() OVER (PARTITION BY k ORDER BY x NULLS LAST) r FROM a) t WHERE r <= 2".into(),
        "SELECT k, x, sum(x) OVER (PARTITION BY k), max(y) OVER (), count(*) OVER (PARTITION BY k) FROM a".into(),
    ];
    for frame in [
        "1 PRECEDING AND 1 FOLLOWING",
        "UNBOUNDED PRECEDING AND 2 PRECEDING",
        "1 FOLLOWING AND UNBOUNDED FOLLOWING",
    ] {
        let calls =
            |over: String| format!("sum(y) OVER ({over}), min(x) OVER ({over}), count(*) OVER ({over})");
        let (rows, range) = (format!("{total} ROWS BETWEEN {frame}"), format!("RANGE BETWEEN {frame}"));
        let values = format!(
            "first_value(x) OVER ({rows}), last_value(y) OVER ({rows}), string_agg(x, '') OVER ({rows})"
        );
        queries.push(format!("SELECT k, x, y, {}, {values} FROM a", calls(rows)));
        queries.push(format!("SELECT x, {} FROM b", calls(format!("ORDER BY x NULLS LAST {range}"))));
        queries.push(format!("SELECT x, {} FROM b", calls(format!("ORDER BY x DESC NULLS FIRST {range}"))));
    }
    agree(4, &queries);
}

#[test]
fn recursions_follow_edits() {
    agree(
        5,
        &[
            "WITH RECURSIVE r (s, t) AS (SELECT k, x FROM a UNION SELECT s, x FROM r JOIN b ON t = k) SELECT * FROM r",
            "WITH RECURSIVE r (n) AS (SELECT x FROM a UNION ALL SELECT n + 1 FROM r WHERE n < 5) \
             SELECT n, count(*) FROM r GROUP BY n",
            "WITH RECURSIVE r (n, d) AS (SELECT 0, 0 UNION ALL SELECT m, d + 1 FROM r \
             JOIN (SELECT k, min(x) m FROM b GROUP BY k) t ON n = k WHERE d < 4) SELECT * FROM r LEFT JOIN a ON n = k",
        ],
    );
}
