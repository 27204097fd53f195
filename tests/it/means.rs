//! A mean has all the digits of its sum over its count.

use crate::sandbox::Sandbox;

const ROWS: &str = "k,x,n\na,59.91386821,1\na,59.91386823,1\nb,0.1,0\nb,0.2,1\nb,0.4,1\n";

fn query(sql: &str) -> String {
    Sandbox::new().write("in/a.csv", ROWS).run(&["query", sql]).succeeds().stdout
}

#[test]
fn in_groups_windows_and_keyed_jobs() {
    let expected = "a\t59.91386822\t1\nb\t0.2333333333333333333333333333\t0.6666666666666666666666666667\n";
    assert_eq!(query("SELECT k, avg(x), avg(n) FROM 'in' GROUP BY k"), expected);
    assert_eq!(query("SELECT k, sum(x) / count(x), sum(n) / count(n) FROM 'in' GROUP BY k"), expected);
    for frame in ["", "ORDER BY x ROWS BETWEEN 5 PRECEDING AND 5 FOLLOWING"] {
        let window = format!("WINDOW w AS (PARTITION BY k {frame})");
        assert_eq!(
            query(&format!("SELECT DISTINCT k, avg(x) OVER w, avg(n) OVER w FROM 'in' {window}")),
            expected
        );
    }
    let keys = "format = 'csv'\nheader = true\nfields = ['k', 'x decimal', 'n int']
                key = ['k']\nreduce = 'aggregate'\nemit = ['k', 'avg(DISTINCT x)', 'mean(n)']";
    let sandbox = Sandbox::with_job(keys);
    sandbox.write("in/a.csv", ROWS).once().succeeds();
    assert_eq!(sandbox.output("out"), expected);
}

#[test]
fn it_lies_among_the_values() {
    let sql = "SELECT x FROM 'in' t WHERE x > (SELECT avg(x) FROM 'in' u WHERE u.k = t.k)";
    assert_eq!(query(sql), "0.4\n59.91386823\n");
    assert_eq!(
        query("SELECT median(x), quantile_cont(x, 0.001) FROM 'in' WHERE k = 'a'"),
        "59.91386822\t59.91386821002\n"
    );
}
