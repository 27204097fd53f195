//! Values that cannot be computed: which fail a SQL job, and what it says.

use crate::sandbox::Sandbox;

const TABLES: &str = r#"
[tables.a]
input = "in/a"
fields = ["k int", "y int"]
[tables.b]
input = "in/b"
fields = ["k int", "x int"]
[tables.c]
input = "in/c"
fields = ["k int"]
"#;

fn job(sql: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("{TABLES}[jobs.j]\noutput = 'out'\nsql = '''{sql} '''"));
    sandbox.mkdir("in/a").mkdir("in/b").mkdir("in/c");
    sandbox
}

/// Runs each query over the same rows. It gives these lines, or fails and says all of these.
fn check(cases: &[(&str, Result<&str, &[&str]>)]) {
    for (sql, expected) in cases {
        let sandbox = job(sql);
        sandbox.write("in/a/1", "1 10\n3 30\n").write("in/b/1", "1 5\n2 0\n2 1\n").write("in/c/1", "1\n2\n");
        let run = sandbox.once();
        match expected {
            Ok(rows) => {
                assert_eq!(run.code, 0, "{sql}: {}", run.stderr);
                assert_eq!(sandbox.output("out").replace('\t', " ").replace('\n', ";"), *rows, "{sql}");
            }
            Err(pieces) => {
                assert_eq!(run.code, 1, "{sql}: {}", run.stderr);
                assert!(pieces.iter().all(|piece| run.stderr.contains(piece)), "{sql}: {}", run.stderr);
            }
        }
    }
}

const THE_ZERO: Result<&str, &[&str]> = Err(&["10 / x", "x = 0, at in/b/1:2: division by zero; divide by"]);

#[test]
fn a_failure_that_the_result_needs_fails_the_job_and_names_its_row() {
    check(&[
        ("SELECT 10 / x FROM b", THE_ZERO),
        ("SELECT k FROM b WHERE 10 / x > 1", THE_ZERO),
        ("SELECT count(*) FROM b UNION ALL SELECT sum(10 / x) FROM b", THE_ZERO),
        ("SELECT count(*) FROM b WHERE 10 / x > 1", THE_ZERO),
        ("SELECT count(*) FROM b GROUP BY 10 / x HAVING count(*) > 1", THE_ZERO),
        ("SELECT k FROM b ORDER BY 10 / x LIMIT 1", THE_ZERO),
        ("SELECT k FROM b WHERE 10 / x > 1 QUALIFY row_number() OVER (ORDER BY k) = 1", THE_ZERO),
        ("SELECT sum(10 / x) OVER (ORDER BY k) FROM b", THE_ZERO),
        ("SELECT k FROM c WHERE k IN (SELECT k FROM b WHERE 10 / x = 2)", THE_ZERO),
        ("SELECT c.k FROM c LEFT JOIN b ON b.k = c.k AND 10 / x = 2 WHERE b.k IS NULL", THE_ZERO),
        (
            "WITH RECURSIVE r (n) AS (SELECT 10 / x FROM b UNION SELECT n FROM r) SELECT count(*) FROM r",
            THE_ZERO,
        ),
        ("SELECT k, sum(k) / min(x) FROM b GROUP BY k", Err(&["sum(k) / min(x)", "min(x) = 0", "for k = 2"])),
        ("SELECT k, sum(9223372036854775807 - x) FROM b GROUP BY k", Err(&["does not fit", "for k = 2"])),
        ("SELECT (SELECT x FROM b WHERE b.k = c.k) FROM c", Err(&["more than one row", "k = 2"])),
        ("SELECT k FROM c WHERE k NOT IN (SELECT k FROM b WHERE 10 / x = 2)", THE_ZERO),
        ("SELECT k FROM a WHERE k NOT IN (SELECT nullif(k, 2) FROM b WHERE 10 / x = 2)", THE_ZERO),
        ("SELECT y FROM b LEFT JOIN a ON 10 / x = y AND b.k > 0", THE_ZERO),
        (
            "SELECT p.x / q.x FROM b p JOIN b q USING (k) WHERE p.x = 1",
            Err(&["p.x / q.x", "p.x = 1, q.x = 0"]),
        ),
        ("SELECT SUM(b.k) / min(b.x) FROM b", Err(&["SUM(b.k) / min(b.x)"])),
        ("SELECT y FROM b LEFT JOIN a ON 10 // x = y AND b.k > 0", Err(&["j: 10 // x, where "])),
        ("SELECT y + (SELECT x FROM b) FROM a", Err(&["j: y + (SELECT ...), where ", "more than one row"])),
        (
            "SELECT CASE WHEN x = 0 THEN error('none') ELSE x END FROM b",
            Err(&["THEN error('none') ELSE x END, where x = 0"]),
        ),
        ("SELECT * FROM (VALUES (1 / 0))", Err(&["1 / 0", "division by zero"])),
    ]);
}

#[test]
fn a_row_that_is_dropped_cannot_fail() {
    check(&[
        ("SELECT k FROM b WHERE 10 / x > 1 AND x <> 0", Ok("1;2;")),
        ("SELECT k FROM b WHERE 10 / x > 5 OR x = 0", Ok("2;2;")),
        ("SELECT k FROM b WHERE 10 / x > 1 AND nullif(x, 0) > 0", Ok("1;2;")),
        ("SELECT x FROM a JOIN b USING (k) WHERE 10 / x > 1", Ok("5;")),
        ("SELECT x FROM a LEFT JOIN b ON 10 / x > 1 AND a.k = b.k", Ok("5;;")),
        ("SELECT r FROM (SELECT k, 10 / x AS r FROM b) JOIN a USING (k)", Ok("2;")),
        ("SELECT r FROM (SELECT k, sum(10 / x) AS r FROM b GROUP BY k) JOIN a USING (k)", Ok("2;")),
        ("SELECT sum(10 / x) FROM b GROUP BY k HAVING min(x) > 0", Ok("2;")),
        ("SELECT sum(10 / x) FILTER (WHERE x > 0) FROM b", Ok("12;")),
        ("SELECT (SELECT sum(10 / x) FROM b WHERE b.k = a.k) FROM a", Ok("2;;")),
        (
            "SELECT r FROM (SELECT k, 10 / x AS r, x FROM b) QUALIFY rank() OVER (ORDER BY x DESC) = 1",
            Ok("2;"),
        ),
        (
            "SELECT n FROM (SELECT k, rank() OVER (PARTITION BY k ORDER BY 10 / x) AS n FROM b) JOIN a USING (k)",
            Ok("1;"),
        ),
        ("SELECT CASE WHEN x > 0 THEN (SELECT count(*) FROM a WHERE y / x > 2) END FROM b", Ok("1;2;;")),
        (
            "SELECT CASE WHEN x > 0 THEN (SELECT y FROM a WHERE y / x > 2 ORDER BY y LIMIT 1) END FROM b",
            Ok("10;30;;"),
        ),
        ("SELECT k FROM c WHERE k IN (SELECT k FROM b WHERE 10 / x > 1)", Ok("1;2;")),
        ("SELECT k FROM c WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = c.k AND c.k / x > 0)", Ok("")),
        ("SELECT k FROM a WHERE k NOT IN (SELECT k FROM b WHERE 10 / x = 2)", Ok("3;")),
        ("SELECT k IN (SELECT k FROM b WHERE 10 / x = 2 AND x < y) FROM a", Ok("false;true;")),
        ("SELECT nullif(k, 3) IN (SELECT k FROM b WHERE 10 / x = 2) FROM a", Ok("true;;")),
        ("SELECT x, y FROM b LEFT JOIN a ON 10 // x = y AND x <> 0", Ok("0 ;1 10;5 ;")),
        ("SELECT x, y FROM a FULL JOIN b ON x <> 0 AND y = 10 // x", Ok("0 ;1 10;5 ; 30;")),
        ("SELECT x FROM b WHERE NOT EXISTS (SELECT 1 FROM a WHERE 10 // x = y AND x <> 0)", Ok("0;5;")),
        ("SELECT try(10 / x), try(CAST('a' || x AS INT)) FROM b", Ok("2 ;10 ; ;")),
    ]);
}

#[test]
fn the_outcome_does_not_depend_on_the_order_of_arrival() {
    let sandbox = job("SELECT k FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND a.y / b.x > 0)");
    sandbox.write("in/a/1", "1 -5\n").write("in/b/match", "1 -1\n").once().succeeds();
    sandbox.write("in/b/zero", "1 0\n").once().succeeds();
    sandbox
        .remove("in/b/match")
        .once()
        .exits(1)
        .says("a.y / b.x")
        .says("a.y = -5, b.x = 0")
        .says("for k = 1");
    assert_eq!(sandbox.output("out"), "1\n");
    sandbox.remove("in/b/zero").once().succeeds();
    assert_eq!(sandbox.output("out"), "");
}

#[test]
fn a_failure_is_taken_back_after_the_query_has_been_put_in_other_words() {
    let sums = "SELECT k, sum(x) AS old FROM b GROUP BY k";
    let quotients = format!("SELECT k, 10 / old AS r FROM ({sums}) QUALIFY rank() OVER (ORDER BY k) < 9");
    let over_job = "SELECT k, 10 / n AS r FROM (SELECT k, old.s AS n FROM sums old) QUALIFY rank() OVER (ORDER BY k) < 9";
    for (quotients, more) in [
        (&*quotients, ""),
        (over_job, "[jobs.sums]\noutput = 'sums'\nsql = 'SELECT k, sum(x) AS s FROM b GROUP BY k'"),
    ] {
        let sandbox = job(&format!("SELECT r FROM ({quotients}) JOIN c USING (k)"));
        let config = format!("{}\n{more}", sandbox.read("jobs.toml"));
        sandbox.write("jobs.toml", &config).write("in/b/1", "1 5\n2 0\n").write("in/c/1", "1\n");
        sandbox.once().succeeds();
        sandbox.write("jobs.toml", config.replace("old", "fresh")).write("in/b/2", "2 1\n").once().succeeds();
        sandbox.write("in/c/2", "2\n").once().succeeds();
        assert_eq!(sandbox.output("out"), "2\n10\n");
    }
}

#[test]
fn a_key_must_be_computable_whichever_join_comes_first() {
    for large in ["a", "b", "c"] {
        let sandbox = job("SELECT count(*) FROM a, b, c WHERE 10 // b.x = a.y AND b.k = c.k AND b.k < 9");
        let padding = if large == "c" { "1\n" } else { "1 2\n" }.repeat(3000);
        sandbox.write("in/a/1", "1 2\n").write("in/b/1", "1 5\n9 0\n").write("in/c/1", "1\n");
        sandbox.write(format!("in/{large}/padding"), padding).once().succeeds();
        sandbox.write("in/b/2", "7 0\n").once().exits(1).says("10 // b.x").says("in/b/2:1");
        sandbox.remove("in/b/2").once().succeeds();
    }
}

#[test]
fn a_kept_tables_row_is_named_by_its_values_and_file() {
    let sandbox = job("SELECT count(*) FROM b UNION ALL SELECT sum(k / x) FROM b");
    let config = sandbox.read("jobs.toml").replace("[tables.c]", "on_delete = 'keep'\n[tables.c]");
    sandbox.write("jobs.toml", &config).write("in/b/day", "4 2\n7 0\n");
    sandbox.once().exits(1).says("k = 7, x = 0").says("'day'");
    sandbox.remove("in/b/day").write("jobs.toml", config.replace("k / x", "try(k / x)")).once().succeeds();
    assert_eq!(sandbox.output("out"), "2\n2\n");
}

#[test]
fn a_keyed_job_rejects_the_record_at_its_first_failure() {
    let sandbox = Sandbox::with_job("fields = ['x int']\nwhere = '10 / x > 1 AND x <> 0'");
    sandbox.write("in/1", "5\n0\n").once().exits(3).says("in/1:2");
}

#[test]
fn a_frame_may_hold_more_values_than_fit_in_memory() {
    let running = "SELECT k, count(DISTINCT y) OVER (PARTITION BY k ORDER BY y) AS n FROM a";
    let sandbox = job(&format!("SELECT k, max(n), sum(n) FROM ({running}) GROUP BY k"));
    sandbox.write("jobs.toml", format!("memory = '32MiB'\n{}", sandbox.read("jobs.toml")));
    sandbox.write("in/a/1", String::from_iter((0..30_000).map(|y| format!("1 {y}\n")))).once().succeeds();
    sandbox.write("in/a/2", "1 -1\n1 5\n").once().succeeds();
    assert_eq!(sandbox.output("out"), format!("1\t30001\t{}\n", 30_001 * 30_002 / 2 + 7));
}

#[test]
fn a_query_that_only_selects_from_an_ordered_one_keeps_its_order() {
    check(&[
        ("SELECT x FROM (SELECT * FROM b ORDER BY k DESC, x DESC) WHERE x < 9", Ok("1;0;5;")),
        ("WITH s AS (SELECT x FROM b ORDER BY -x) SELECT x + 1 FROM (FROM s) LIMIT 2", Ok("6;2;")),
        ("SELECT x FROM (SELECT x FROM b ORDER BY x DESC) ORDER BY x", Ok("0;1;5;")),
        ("SELECT DISTINCT x FROM (SELECT x FROM b ORDER BY x DESC)", Ok("0;1;5;")),
    ]);
}

#[test]
fn a_row_whose_computed_texts_are_too_long_together_fails_at_once() {
    let texts = Vec::from_iter((0..40).map(|n| format!("repeat('x', 16000000 + k + {n})"))).join(", ");
    check(&[(&format!("SELECT DISTINCT {texts} FROM c"), Err(&["twice max_line", "in/c/1:1"]))]);
}

#[test]
fn operators_of_other_dialects_and_computed_columns_are_named_plainly() {
    Sandbox::new().run(&["query", "SELECT 7 glob 2"]).exits(2).says("is not supported").says("write LIKE");
    let sandbox = job("SELECT k FROM a WHERE k NOT IN (SELECT x FROM b)");
    let explained = sandbox.mrstream(&["explain", "j"]).succeeds().stdout;
    assert!(explained.contains("OR k IS NULL") && !explained.contains('"'), "{explained}");
}

#[test]
fn a_message_follows_its_file_through_a_rename() {
    for sql in ["SELECT 10 // x FROM b", "SELECT sum(10 // x) FROM b", "SELECT k FROM b WHERE 10 // x > 1"] {
        let sandbox = job(sql);
        sandbox.write("in/b/old", "1 5\n2 0\n").once().exits(1).says("in/b/old:2");
        sandbox.append("in/b/old", "3 1\n").once().exits(1).says("in/b/old:2");
        sandbox.rename("in/b/old", "in/b/new").once().exits(1).says("in/b/new:2");
        sandbox.rename("in/b/new", "in/b/newer").once().exits(1).says("in/b/newer:2");
    }
}
