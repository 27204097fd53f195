//! `[tables]`, `from`, and where a job's SQL comes from.

use crate::sandbox::Sandbox;

const SALES: &str = "[tables.sales]\ninput = 'in'\nformat = 'csv'\nfields = ['shop', 'amount int']\n";

fn sales(rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config(&format!("{SALES}{rest}")).write("in/a.csv", "x,1\ny,20\n").write("in/b.csv", "x,9\n");
    sandbox
}

#[test]
fn keyed_script_and_sql_jobs_read_tables_and_each_other_by_name() {
    let sandbox = sales(
        "[jobs.joined]\nfrom = 'Sales'\noutput = 'joined'\nkey = 'shop'\nemit = ['shop', 'other.total - amount']\n\
         join = { from = 'totals', key = 'shop' }\n\
         [jobs.top]\noutput = 'top'\nsql_file = 'top.sql'\n\
         [jobs.loud]\nfrom = 'top'\noutput = 'loud'\nmap = { command = ['tr', 'a-z', 'A-Z'] }\n\
         [jobs.totals]\nfrom = 'sales'\noutput = 'totals'\nkey = 'shop'\nreduce = 'aggregate'\n\
         emit = ['shop', 'sum(amount) AS total']\n",
    );
    sandbox.write(
        "top.sql",
        "\u{feff}-- The best shop.\r\nSELECT shop, total FROM totals ORDER BY total DESC LIMIT 1;\r\n",
    );
    sandbox.once().succeeds();
    assert_eq!(["joined", "loud"].map(|it| sandbox.output(it)), ["x\t9\nx\t1\ny\t0\n", "Y\t20\n"]);
    sandbox.write("in/b.csv", "x,99\n").once().succeeds();
    assert_eq!(["joined", "loud"].map(|it| sandbox.output(it)), ["x\t99\nx\t1\ny\t0\n", "X\t100\n"]);
}

#[test]
fn jobs_can_be_added_over_a_kept_table_after_its_files_have_gone() {
    let sandbox = sales("on_delete = 'keep'\n");
    sandbox.once().succeeds();
    sandbox.remove("in/a.csv").write("in/c.csv", "z,5\n").config(&format!(
        "{SALES}on_delete = 'keep'\n[jobs.keyed]\nfrom = 'sales'\noutput = 'keyed'\n\
         [jobs.all]\noutput = 'all'\nsql = 'SELECT * FROM sales'\n\
         [jobs.origin]\noutput = 'origin'\nsql = 'SELECT file, line FROM sales WHERE amount > 5'\n"
    ));
    sandbox.once().succeeds();
    assert_eq!(["keyed", "all"].map(|it| sandbox.output(it)), ["x\t1\nx\t9\ny\t20\nz\t5\n"; 2]);
    assert_eq!(sandbox.output("origin"), "a.csv\ty,20\nb.csv\tx,9\n");
}

#[test]
fn a_kept_table_writes_no_parts_and_its_rows_are_still_printed_and_counted() {
    let sandbox = sales("on_delete = 'keep'\n");
    sandbox.once().succeeds();
    sandbox.remove("in/a.csv").write("in/c.csv", "z,5\n").once().succeeds().says("4 rows from 3 files");
    assert!(!sandbox.path(".mrstream/jobs/tables/sales/part-r-00000").exists());
    assert_eq!(sandbox.counters(".mrstream/jobs/tables/sales")["REDUCE_OUTPUT_RECORDS"], 4);
    let rows = "x\t1\tx,1\ta.csv\nx\t9\tx,9\tb.csv\ny\t20\ty,20\ta.csv\nz\t5\tz,5\tc.csv\n";
    assert_eq!(sandbox.mrstream(&["cat", "sales"]).succeeds().stdout, rows);
    assert_eq!(sandbox.mrstream(&["get", "sales", "z"]).succeeds().stdout, "z\t5\tz,5\tc.csv\n");
    sandbox.remove(".mrstream/jobs/jobs/sales").once().exits(2).says("the only copy");
}

#[test]
fn a_sql_job_has_rejects_counters_changes_and_look_ups() {
    let sandbox = sales(
        "[jobs.j]\noutput = 'out'\nchanges = 2\noutput_format = 'csv'\noutput_by = ['shop']\n\
         sql = 'SELECT shop, sum(180 // amount) AS n FROM sales GROUP BY shop ORDER BY n DESC'\n",
    );
    sandbox.once().succeeds();
    sandbox.write("in/c.csv", "y,none\ny,90\n").once().exits(3).says("c.csv:1: ").says("is not an int");
    assert_eq!(sandbox.output("out/shop=y"), "n\n11\n");
    let counters = sandbox.counters("out");
    assert_eq!(["MAP_INPUT_RECORDS", "REJECTED_RECORDS"].map(|name| counters[name]), [5, 1]);
    assert_eq!(sandbox.mrstream(&["get", "j", "200"]).succeeds().stdout, "x\t200\n");
    let change =
        |diff, n| format!("{{\"generation\":2,\"diff\":{diff},\"row\":{{\"shop\":\"y\",\"n\":{n}}}}}\n");
    assert_eq!(
        crate::feed::steady(&sandbox.mrstream(&["changes", "j", "--last", "1"]).succeeds().stdout),
        change(-1, 9) + &change(1, 11)
    );
}

#[test]
fn explain_calls_columns_as_the_query_does() {
    let sandbox = sales(
        "[jobs.j]\noutput = 'out'\nsql = 'SELECT upper(shop) AS name, sum(amount) AS total FROM sales GROUP BY 1 \
         ORDER BY total DESC LIMIT 1'\n",
    );
    let story = sandbox.mrstream(&["explain", "j"]).succeeds().stdout;
    for part in ["STAGE 1  group by name", "(X, 10)", "STAGE 2  first 1 by total, name", "(Y, 20)"] {
        assert!(story.contains(part), "{part} in {story}");
    }
}

#[test]
fn a_table_that_outgrows_another_rebuilds_nothing() {
    let sandbox = sales(
        "[tables.shops]\ninput = 'shops'\nfields = ['shop']\n\
         [jobs.j]\noutput = 'out'\nsql = 'SELECT count(*) FROM sales JOIN shops USING (shop)'\n",
    );
    sandbox.write("shops/a", "x\n").once().succeeds().says("from 3 files");
    let again = sandbox.write("shops/b", "y\n".repeat(1000)).once().succeeds();
    assert!(!again.stderr.contains("rebuil"), "{again:?}");
    assert_eq!(sandbox.output("out"), "1002\n");
}

#[test]
fn a_table_says_what_a_bad_record_does_unless_the_job_does() {
    for (own, code) in [("", 0), ("on_bad_record = 'fail'", 1)] {
        let sandbox =
            sales(&format!("on_bad_record = 'skip'\n[jobs.j]\noutput = 'out'\nfrom = 'sales'\n{own}"));
        sandbox.write("in/c.csv", "z,lots\n").once().exits(code);
    }
}

#[test]
fn a_mistake_in_a_query_is_underlined_however_its_string_is_written() {
    let spellings = [
        "sql = 'SELECT shop, amuont FROM sales'",
        r#"sql = "SELECT \"shop\",\t'\u00e9é\U0001F600',\namuont FROM sales""#,
        "sql = '''\r\nSELECT shop, -- \\n\r\n  amuont\r\nFROM sales'''",
        "sql = \"\"\"\nSELECT \\\n   shop, amuont FROM sales\"\"\"",
        "sql_file = 'q.sql'",
    ];
    for spelling in spellings {
        let sandbox = sales(&format!("[jobs.j]\noutput = 'out'\n{spelling}\n"));
        let run = sandbox.write("q.sql", "SELECT\n  amuont FROM sales").mrstream(&["check"]).exits(2);
        let [message, line, marks] = run.stderr.lines().collect::<Vec<_>>()[..] else { panic!("{run:?}") };
        let marked: String =
            line.chars().zip(marks.chars()).filter(|it| it.1 == '^').map(|it| it.0).collect();
        assert_eq!(marked, "amuont", "{}", run.stderr);
        assert_eq!(message.starts_with("error: q.sql:2: "), spelling.contains("q.sql"), "{message}");
    }
}

#[test]
fn keys_that_would_be_ignored_and_names_that_are_unknown_are_refused() {
    let mistakes = [
        ("", "missing key `input`"),
        ("from = 'sale'", "did you mean `sales`?"),
        ("from = 'j'", "cycle"),
        ("from = 'sales'\nheader = true", "jobs.j.header: `from` already says"),
        ("from = 'sales'\nmax_iterations = 5", "only a job with `sql`"),
        ("sql = 'SELECT * FROM sale'", "did you mean `sales`?"),
        ("sql = \"SELECT * FROM 'in'\"", "mrstream infer"),
        ("sql = 'SELECT 1'\ninput = 'in'", "under a [tables.NAME] line"),
        ("sql = 'SELECT 1'\nwhere = 'true'", "jobs.j.where: a SQL job"),
        ("sql = 'SELECT 1'\nsql_file = 'q.sql'", "leave out one"),
        ("sql_file = 'q.sql'", "q.sql: cannot read the query"),
        ("from = 'sales'\n[tables.J]\ninput = 'in'", "only in letter case"),
        ("from = 'sales'\n[tables.unused]\ninput = 'in'\nfields = ['a inr']", "tables.unused.fields"),
    ];
    for (keys, message) in mistakes {
        sales(&format!("[jobs.j]\noutput = 'out'\n{keys}\n")).mrstream(&["check"]).exits(2).says(message);
    }
}
