use crate::frontend::sql::logical::Logical;
use crate::frontend::sql::passes;
use crate::frontend::sql::tests::{check, refusal};

/// Plans are easier to read without the columns that nothing uses.
fn pruned(plan: &mut Logical, _: &[f64]) {
    passes::prune::run(plan);
}

#[test]
fn a_plan_follows_the_text() {
    let cases = "
        -- Groups are matched by position, alias and expression.
        SELECT x + 1 AS n, k, sum(x) FILTER (WHERE k > 0) AS x FROM a GROUP BY n, 2 HAVING x > 1 ORDER
        BY (a.x + 1) DESC
        output $4, $1, $3 by $4 desc, $1, $3
          project $1, $3, $4
            filter $3 > 1
              group ($4, $1) $3 := sum($5)
                project $1, $4 := $2 + 1, $5 := CASE WHEN $1 > 0 THEN $2 END
                  scan a: $1 := #0, $2 := #1

        -- A right join is a left join and USING merges columns.
        SELECT * FROM b RIGHT JOIN c USING (k)
        output $4, $2, $3, $5, $6 by $4, $2, $3, $5, $6
          project $2, $3, $4, $5, $6
            left join () if $1 = $4
              scan c: $4 := #0, $5 := #1, $6 := #2
              scan b: $1 := #0, $2 := #1, $3 := #2

        -- EXCEPT ALL repeats rows by the difference of counts.
        SELECT price FROM b EXCEPT ALL SELECT z FROM c
        output $8 by $8
          repeat $13 times
            filter $13 > 0
              project $8, $13 := $11 - $12
                group ($8) $11 := count($9), $12 := count($10)
                  union $8, $9, $10: ($1, $4, $5), ($3, $6, $7)
                    project $1, $4 := 1, $5 := CAST(NULL AS INT)
                      scan b: $1 := #2
                    project $3 := CAST($2 AS DECIMAL), $6 := CAST(NULL AS INT), $7 := 1
                      scan c: $2 := #1

        -- Grouping sets read their input once.
        SELECT x, grouping(x), count(*) FROM a GROUP BY ROLLUP (x)
        share 0 ($3)
          scan a: $3 := #1
        output $10, $1, $2 by $10, $1, $2
          project $1, $2, $10
            union $10, $2, $1: ($4, $6, $5), ($9, $8, $7)
              project $4, $6, $5 := 0
                group ($4) $6 := count()
                  shared 0: $4 := #0
              project $8, $7 := 1, $9 := CAST(NULL AS INT)
                group () $8 := count()
                  shared 0:

        -- A range frame has its ends as columns.
        SELECT sum(z) OVER (ORDER BY day DESC RANGE INTERVAL 2 DAY PRECEDING) FROM c
        output $3 by $3
          project $3
            window by $5 desc: $3 := sum($1) range $4..peers
              project $1, $4 := $2 + INTERVAL '2 days', $5 := CAST($2 AS TIMESTAMP)
                scan c: $1 := #1, $2 := #2

        -- A scalar subquery fails only where it is used.
        SELECT CASE WHEN x > 0 THEN (SELECT y FROM b) END FROM a
        output $5 by $5
          project $5 := CASE WHEN $1 > 0 THEN CASE WHEN $3 > 1 THEN error('(SELECT y FROM b) gives more than one row; aggregate them, or add LIMIT 1') ELSE $4 END END
            left join ()
              scan a: $1 := #1
              group () $3 := count(), $4 := min($2)
                scan b: $2 := #1

        -- A recursion has its anchor's types.
        WITH RECURSIVE n (i) AS (SELECT 1.0 UNION SELECT k FROM c JOIN n ON z = i) FROM n
        share 0 ($6)
          recursion 0 distinct $6: ($1), ($5)
            project $1 := 1.0
              values : ()
            project $5 := CAST($2 AS DECIMAL)
              filter $3 = $4
                inner join ()
                  scan c: $2 := #0, $3 := #1
                  working 0: $4 := #0
        output $7 by $7
          shared 0: $7 := #0";
    check(pruned, cases);
}

#[test]
fn a_refusal_points_at_its_cause() {
    let cases = [
        ("SELECT «nmae» FROM a", "unknown column `nmae`; did you mean `name`?"),
        ("SELECT\n  'é', «b.prize» FROM b", "`b` has no column `prize`; did you mean `price`?"),
        ("SELECT «q» FROM a", "unknown column `q`; there are k, x, name"),
        ("SELECT «t.x» FROM a", "there is no table `t` in FROM"),
        ("FROM «aa»", "unknown table `aa`; did you mean `a`?"),
        ("SELECT «k» FROM a, b", "`k` is ambiguous; write a.k or b.k"),
        ("SELECT «lowr»(nmae) FROM a", "unknown function `lowr`; did you mean `lower`?"),
        (
            "SELECT «x + name» FROM a",
            "`+` needs int here, but `name` is text; write CAST(name AS INT); text is joined with ||",
        ),
        ("SELECT * FROM a WHERE «x»", "WHERE needs a condition, but this is int; compare it with something"),
        ("SELECT sum(x), «x» FROM a", "`x` must be in GROUP BY, or inside an aggregate such as min"),
        (
            "SELECT (SELECT y FROM b WHERE y = «x») FROM a GROUP BY k",
            "`x` must be in GROUP BY, or inside an aggregate such as min",
        ),
        (
            "SELECT grouping(«q») FROM (SELECT NULL AS p, NULL AS q) GROUP BY CUBE (p, q)",
            "grouping cannot tell one bare NULL from another; cast it to a type",
        ),
        ("SELECT * FROM a WHERE «sum(x)» > 1", "WHERE cannot use an aggregate; test it in HAVING"),
        (
            "SELECT rank() OVER () AS r FROM a WHERE «r» = 1",
            "WHERE cannot use a window function; test it in QUALIFY",
        ),
        ("SELECT sum(«max(x)») FROM a", "an aggregate cannot use an aggregate"),
        (
            "SELECT «sum(name)» FROM a",
            "sum needs a number, but its argument is text; declare the field as int or decimal, or use CAST",
        ),
        ("SELECT «rank»() FROM a", "rank() needs OVER (ORDER BY ...)"),
        ("SELECT x FROM a ORDER BY «2»", "ORDER BY takes positions from 1 to 1"),
        ("SELECT DISTINCT x FROM a ORDER BY «k»", "with DISTINCT, ORDER BY can only use what is selected"),
        ("SELECT («SELECT k, y FROM b»)", "this subquery must give one column, but gives 2"),
        (
            "SELECT x FROM a UNION «SELECT day FROM c»",
            "column 1 is date here, but int in the rows before; CAST one of them",
        ),
        ("FROM a JOIN b USING («x»)", "the right side of the join has no column `x`"),
        ("FROM a LEFT JOIN «b»", "this join needs ON or USING; for all pairs, write CROSS JOIN"),
        ("FROM a LIMIT -«1»", "LIMIT needs a constant whole number that is not negative"),
        (
            "SELECT «random»()",
            "random() is refused, since the output must depend on the input alone; write a constant",
        ),
        ("FROM (FROM (SELECT x + «FROM» a))", "expected an expression, found `FROM`"),
        ("SELECT x FROM a «WHERE»", "expected an expression at the end"),
        ("SELECT * FROM (SELECT x FROM a WHERE x IN (1, 2 «GROUP» BY x) t", "expected ), found `GROUP`"),
        ("SELECT «1_000»", "a number has only digits, a point and an exponent"),
        ("FROM range(1, 9, «0»)", "the step must be a constant other than 0"),
        ("SELECT (k, x) = («1, 2, 3») FROM a", "this must have 2 values, but has 3"),
        ("SELECT «»'x", "unterminated string literal"),
        ("SELECT 1; «SELECT» 2", "there can be only one query; name the earlier ones with WITH"),
        ("«DELETE FROM a»", "only queries are supported: SELECT, VALUES and WITH"),
        ("«SELECT» x INTO t FROM a", "INTO is not supported"),
        ("«FROM a» FOR UPDATE", "only ORDER BY, LIMIT and OFFSET may end a query"),
        ("FROM «a» TABLESAMPLE (10)", "`a TABLESAMPLE (10)` is not supported"),
        ("FROM a «POSITIONAL» JOIN b ON true", "POSITIONAL JOIN is not supported"),
        (
            "SELECT «sum(x)» IGNORE NULLS OVER () FROM a",
            "only lag, lead, first_value, last_value, nth_value take IGNORE NULLS or RESPECT NULLS",
        ),
        (
            "SELECT «sum(x)» OVER (GROUPS 1 PRECEDING) FROM a",
            "GROUPS frames are not supported; use ROWS or RANGE",
        ),
    ];
    for (marked, message) in cases {
        let (text, place) = (marked.replace(['«', '»'], ""), marked.split(['«', '»']).nth(1).unwrap());
        assert_eq!(refusal(&text), (place, message.into()), "{text}");
    }
}
